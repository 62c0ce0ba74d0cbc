"""Fisheye and 360° photos: their lenses are found unasked, and their plates are true pinhole pictures."""

from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import Image
from test_lenses import both_forms, centres
from test_solve import LENS, as_photos, corner_poses, photograph, quiet, seen_along, worst_error

from setpiece.camera.intrinsics import sphere, to_lens
from setpiece.camera.lens import to_rays
from setpiece.camera.models import equirectangular
from setpiece.options import Options
from setpiece.pipeline.running import reconstruct
from setpiece.schema import Lens, with_sides
from setpiece.solve.photos.cameras import solve

SPHERE = to_lens(sphere(1024, 512), 1024, 512)
ACTION = Lens.of("OPENCV_FISHEYE", 480, 360, 230, 230, 240, 180, 0, 0, 0, 0)
CIRCULAR = Lens.of("OPENCV_FISHEYE", 480, 480, 160, 160, 240, 240, -0.04, 0, 0, 0)
TAG = b"<GPano:ProjectionType>equirectangular</GPano:ProjectionType>"


def through(lens, pose):
    rays = to_rays(lens, centres(lens))[0].astype(np.float32)
    return seen_along(rays, pose) * ((rays[..., 2] > -0.03) | (lens == SPHERE))


@both_forms
def test_a_sphere_agrees_with_pycolmap_all_round(optics):
    rays = np.random.default_rng(0).normal(size=(2000, 3))
    pixels = pycolmap.Camera(model="EQUIRECTANGULAR", width=1024, height=512, params=[1024, 512]).img_from_cam(rays)
    np.testing.assert_allclose(optics.to_pixels(SPHERE, rays), pixels, atol=1e-8)
    found, valid = optics.to_rays(SPHERE, pixels)
    assert valid.all()
    np.testing.assert_allclose(found, rays / np.linalg.norm(rays, axis=1, keepdims=True), atol=1e-8)


def test_the_derivatives_of_a_sphere():
    rays = np.random.default_rng(0).normal(size=(3, 50))
    seen = equirectangular.project((), *rays)
    for axis, step in enumerate(1e-6 * np.eye(3)[..., None]):
        after, before = (equirectangular.project((), *(rays + sign * step)) for sign in (1, -1))
        np.testing.assert_allclose(seen.du[axis], (after.u - before.u) / 2e-6, atol=1e-6)
        np.testing.assert_allclose(seen.dv[axis], (after.v - before.v) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("lens", [ACTION, CIRCULAR, SPHERE], ids=["action", "circular", "untagged sphere"])
def test_a_wide_lens_is_found_unasked(lens, tmp_path):
    poses = corner_poses(5)
    solved = solve(as_photos(tmp_path, [through(lens, pose) for pose in poses]), quiet)
    (found,) = solved.lenses
    assert (found.model, found.fx) == (lens.model, pytest.approx(lens.fx, rel=0.01))
    assert len(solved.placed) == 5 and worst_error(solved, poses) < 0.3


def test_a_strong_barrel_is_no_fisheye(tmp_path):
    lens = replace(LENS, k1=-0.15)
    (found,) = solve(as_photos(tmp_path, [photograph(pose, lens) for pose in corner_poses(5)]), quiet).lenses
    assert (found.model, found.k1) == ("OPENCV", pytest.approx(-0.15, abs=0.01))


@pytest.mark.parametrize(("lens", "sides"), [(SPHERE, 5), (CIRCULAR, 4)], ids=["sphere", "circular"])
def test_each_plate_shows_what_its_camera_sees_also_beside_plain_photos(lens, sides, tmp_path):
    poses = corner_poses(6)
    for number, pose in enumerate(poses):
        picture = Image.fromarray(photograph(pose) if number % 2 else through(lens, pose))
        picture.save(tmp_path / f"{number}.jpg", quality=95, xmp=TAG if lens == SPHERE else b"")
    photos, options = sorted(tmp_path.glob("*.jpg")), Options(only=("cameras",))
    scene = reconstruct(photos, tmp_path / "result", options)
    assert scene.format == 2 and [len(camera.sides) for camera in scene.cameras] == [sides, 0] * 3
    for side in with_sides([camera := scene.cameras[2]]):
        turn = np.array(side.world_to_camera)[:, :3] @ np.array(camera.world_to_camera)[:, :3].T
        width, height, focal, *centre = vars(side.pinhole).values()
        true = photograph(turn @ poses[2], Lens(width, height, focal, focal, *centre))
        plate, inner = np.asarray(Image.open(tmp_path / "result" / side.plate).convert("L")), np.s_[20:-20, 20:-20]
        assert np.corrcoef(true[inner].ravel(), plate[inner].ravel())[0, 1] > 0.9, side.name
    again = reconstruct(photos, tmp_path / "again", replace(options, cameras=tmp_path / "result"))
    assert [one.world_to_camera for one in again.cameras] == [one.world_to_camera for one in scene.cameras]
    assert [lens.model for lens in again.lenses] == [lens.model for lens in scene.lenses]
