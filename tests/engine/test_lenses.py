"""The lens models against pycolmap, and the maps between a picture and its plate."""

import numpy as np
import pycolmap
import pytest

from setpiece.camera import kernels
from setpiece.camera import lens as plain
from setpiece.camera.intrinsics import to_intrinsics, to_lens
from setpiece.camera.models import MODELS
from setpiece.camera.undistort import in_picture, in_plate, overscan, overscanned
from setpiece.errors import InputError
from setpiece.schema import Lens

both_forms = pytest.mark.parametrize("optics", [plain, kernels])
every_model = pytest.mark.parametrize("model", [model for model in MODELS if model.TERMS], ids=lambda model: model.NAME)
seeds = pytest.mark.parametrize("seed", range(4))


def random_lens(model, rng):
    terms = rng.normal(0, [0.003 if role.name == "TANGENTIAL" else 0.03 for role in model.TERMS.values()])
    return Lens.of(model.NAME, 640, 480, *rng.normal([560, 560, 320, 240], 10), *terms)


def colmap(lens):
    params = [lens.fx, lens.fy, lens.cx, lens.cy, *lens.terms]
    return pycolmap.Camera(model=lens.model, width=lens.width, height=lens.height, params=params)


def centres(frame):
    return np.dstack(np.meshgrid(np.arange(frame.width), np.arange(frame.height))) + 0.5


@every_model
def test_the_table_of_terms_is_colmaps(model):
    def terms(name):
        camera = pycolmap.Camera.create_from_model_name(1, name, 100, 64, 64)
        return [camera.params_info.split(", ")[index] for index in camera.extra_params_idxs()]

    assert terms(model.NAME) == list(model.TERMS)
    for name in model.SPECIAL_CASES:
        special = pycolmap.Camera.create_from_model_name(1, name, 100, 64, 64)
        special.params = [*special.params[: len(special.params) - len(terms(name))], *[0.1] * len(terms(name))]
        padded = [*[0.1] * len(terms(name)), *[0] * (len(model.TERMS) - len(terms(name)))]
        ray = np.array([[0.3, -0.2, 1]])
        assert plain.to_pixels(Lens.of(model.NAME, 64, 64, 100, 100, 32, 32, *padded), ray) == pytest.approx(
            special.img_from_cam(ray)
        )


@both_forms
@every_model
@seeds
def test_pixels_and_rays_agree_with_pycolmap(optics, model, seed):
    lens = random_lens(model, rng := np.random.default_rng(seed))
    pixels = np.vstack([rng.uniform(0, [640, 480], (200, 2)), [lens.cx, lens.cy], [0, 0]])
    rays, valid = optics.to_rays(lens, pixels)
    assert valid.all()
    np.testing.assert_allclose(np.linalg.norm(rays, axis=1), 1)
    np.testing.assert_allclose(rays[:, :2] / rays[:, 2:], colmap(lens).cam_from_img(pixels), atol=1e-7)
    points = rays * rng.uniform(0.1, 100, (len(rays), 1))
    np.testing.assert_allclose(optics.to_pixels(lens, points), colmap(lens).img_from_cam(points), atol=1e-8)


@every_model
@seeds
def test_a_lens_survives_the_solvers_form_and_turns_with_its_picture(model, seed):
    lens = random_lens(model, rng := np.random.default_rng(seed))
    rays = rng.normal([0, 0, 1], [0.25, 0.25, 0], (50, 3))
    pixels = plain.to_pixels(lens, rays)
    np.testing.assert_allclose(plain.to_pixels(to_lens(to_intrinsics(lens, 2.5), 640, 480, 2.5), rays), pixels)
    turned = plain.to_pixels(plain.turned(lens), rays[:, [1, 0, 2]] * [-1, 1, 1])
    np.testing.assert_allclose(turned, np.column_stack([480 - pixels[:, 1], pixels[:, 0]]))


@both_forms
def test_a_fisheye_sees_behind_itself_and_a_pinhole_does_not(optics):
    fisheye, angles = Lens.of("OPENCV_FISHEYE", 900, 900, 200, 200, 450, 450, 0, 0, 0, 0), np.radians([10, 90, 125])
    rays = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    np.testing.assert_allclose((pixels := optics.to_pixels(fisheye, rays))[:, 0], 450 + 200 * angles)
    np.testing.assert_allclose(optics.to_rays(fisheye, pixels)[0], rays, atol=1e-8)
    assert np.isnan(optics.to_pixels(Lens(900, 900, 200, 200, 450, 450), rays[2:])).all()


@both_forms
def test_a_strong_distortion_is_inverted_into_the_corners(optics):
    lens = Lens(1920, 1080, 700, 700, 960, 540, -0.25, 0.09)
    rays, valid = optics.to_rays(lens, pixels := centres(lens)[::49, ::101])
    assert valid.all()
    np.testing.assert_allclose(optics.to_pixels(lens, rays), pixels, atol=1e-5)


@both_forms
@pytest.mark.parametrize("k1", [-0.15, -0.4])
def test_pixels_past_a_fold_have_no_ray_and_rays_past_it_no_pixel(optics, k1):
    lens, fold = Lens(1920, 1080, 1100, 1100, 960, 540, k1), (-3 * k1) ** -0.5
    reach = np.linspace(0, 2, 401)
    rays, valid = optics.to_rays(lens, np.column_stack([960 + 1100 * reach, np.full(401, 540)]))
    assert np.array_equal(valid, reach < 2 / 3 * fold)
    assert np.isfinite(rays).all()
    pixels = optics.to_pixels(lens, np.column_stack([3 * reach, 0 * reach, np.ones(401)]))
    assert np.array_equal(np.isfinite(pixels[:, 0]), 3 * reach < fold)


@pytest.mark.parametrize(
    ("lens", "lost"),
    [
        (Lens(192, 128, 150, 150, 90, 70, -0.15, 0.02, 0.001, 0.002), 0),
        (Lens(480, 270, 175, 175, 240, 135, -0.25, 0.09), 0),
        (Lens(1920, 1080, 1100, 1100, 960, 540, -0.15), 0.001),
        (Lens.of("OPENCV_FISHEYE", 240, 240, 70, 70, 120, 120, 0, 0, 0, 0), 0.4),
    ],
)
def test_the_maps_equal_the_lens_wherever_it_has_a_ray_and_lead_outside_elsewhere(lens, lost):
    plate, some = overscanned(lens, overscan([lens])), np.s_[:: lens.height // 100, :: lens.width // 100]
    places, (rays, valid) = in_plate(lens, plate), plain.to_rays(lens, centres(lens)[some])
    assert np.isfinite(places).all()
    assert (places == places.min()).all(axis=2).mean() <= lost + 1e-4
    inside = valid & (rays[..., 2] > 0.1)
    np.testing.assert_allclose(places[some][inside], plain.on_plate(rays, plate)[inside], atol=0.01)
    assert (places[some][~valid] < 0).all()
    ahead = np.dstack([centres(plate) - [plate.cx, plate.cy], np.full((plate.height, plate.width), plate.focal)])
    expected = np.nan_to_num(plain.to_pixels(lens, ahead[some]), nan=-1e4)
    np.testing.assert_allclose(in_picture(lens, plate)[some], expected, atol=0.01)


def test_a_model_from_a_later_release_is_refused_by_name():
    with pytest.raises(InputError, match="EUCM"):
        plain.to_rays(Lens.of("EUCM", 64, 64, 50, 50, 32, 32, 0.5, 1), np.zeros((1, 2)))
