import inspect
import sys

import gsplat
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from setpiece.camera.view import View
from setpiece.splats import projection, tiles
from setpiece.splats.render import NEAR, Gaussians, _with_gsplat, device_for, render


def random_scene(seed, degree, count=120):
    """Splats of all sizes: in, beside and behind an off-centre frame that no tile size divides."""
    rng = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    view = View(75, 45, np.array([60.0, 66, 35, 24]), np.column_stack([turn, [0.1, -0.2, 3]]))
    positions = rng.normal(0, 1.1, (count, 3))
    positions[np.abs(view.project(positions)[1]) < 0.5] = 0
    positions += rng.normal(0, 0.05, (count, 3))
    parts = (
        positions,
        np.exp(rng.uniform(-4.5, -0.7, (count, 3))),
        rng.normal(size=(count, 4)),
        rng.uniform(0, 1.2, count).clip(max=1),
        rng.normal(size=(count, 3)),
        rng.normal(0, 0.3, (count, (degree + 1) ** 2 - 1, 3)),
    )
    return Gaussians(*(torch.tensor(part, dtype=torch.float32, requires_grad=True) for part in parts)), view


def harmonics(directions, count):
    polar, azimuth = np.arccos(directions[:, 2]), np.arctan2(directions[:, 1], directions[:, 0])
    columns = []
    for degree, order in [(d, m) for d in range(4) for m in range(-d, d + 1)][:count]:
        value = sph_harm_y(degree, abs(order), polar, azimuth)
        columns.append(value.real if order == 0 else 2**0.5 * (value.imag if order < 0 else value.real))
    return torch.tensor(np.stack(columns, 1))


def plain_render(gaussians, view):
    positions, scales, rotations, opacities, base, rest = (tensor.double() for tensor in gaussians)
    pose, focal, centre = torch.tensor(view.world_to_camera), torch.tensor(view.lens[:2]), torch.tensor(view.lens[2:])
    size = torch.tensor([view.width, view.height])
    points = positions @ pose[:, :3].T + pose[:, 3]
    slopes = points[:, :2] / points[:, 2:]
    held = slopes.clamp((-0.15 * size - centre) / focal, (1.15 * size - centre) / focal)
    jacobian = (
        torch.cat([torch.eye(2).expand(len(held), 2, 2), -held[..., None]], 2)
        * focal[:, None]
        / points[:, 2, None, None]
    )
    unit = torch.nn.functional.normalize(rotations)
    cross = torch.linalg.cross(torch.eye(3).double()[None], unit[:, None, 1:])
    axes = torch.eye(3) + 2 * unit[:, 0, None, None] * cross + 2 * cross @ cross
    footprint = jacobian @ pose[:, :3] @ (axes * scales[:, None])
    inverse = torch.linalg.inv(footprint @ footprint.mT + 0.3 * torch.eye(2))
    sight = positions.detach().numpy() - view.centre
    basis = harmonics(sight / np.linalg.norm(sight, axis=1, keepdims=True), rest.shape[1] + 1)
    colours = ((torch.cat([base[:, None], rest], 1) * basis[..., None]).sum(1) + 0.5).clamp(min=0)

    pixels = torch.stack(torch.meshgrid(torch.arange(view.width), torch.arange(view.height), indexing="xy"), 2) + 0.5
    image, clear = 0, torch.ones(view.height, view.width).double()
    for i in points[:, 2].argsort():
        if points[i, 2] > NEAR:
            offset = pixels - (slopes[i] * focal + centre)
            alpha = (opacities[i] * torch.exp(-0.5 * (offset @ inverse[i] * offset).sum(2))).clamp(max=0.99)
            alpha = alpha * (alpha > 1 / 255) * (clear > 1e-4)
            image, clear = image + colours[i, :, None, None] * alpha * clear, clear * (1 - alpha)
    return torch.cat([image, clear[None]])


@pytest.mark.parametrize("degree", range(4))
def test_values_and_gradients_equal_plain_torch(degree):
    gaussians, view = random_scene(degree, degree)
    ours, plain = render(gaussians, view), plain_render(gaussians, view)
    assert plain[3].min() < 0.01
    assert (ours - plain).abs().max() < 5e-3  # a pixel can fall on either side of the faintest alpha
    assert (ours - plain).abs().mean() < 1e-5

    weights = torch.randn(ours.shape, generator=torch.Generator().manual_seed(0))
    for got, wanted in zip(
        *(torch.autograd.grad((image * weights).sum(), gaussians) for image in (ours, plain)), strict=True
    ):
        assert (got - wanted).norm() <= 3e-3 * wanted.norm()


def test_projection_equals_gsplat():
    from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci, _spherical_harmonics

    gaussians, view = random_scene(7, 3)
    positions, scales, rotations, _, base, rest = (tensor.detach() for tensor in gaussians)
    flat = np.empty((len(positions), tiles.COLUMNS), np.float32)
    camera = np.vstack([view.world_to_camera, view.lens, [*view.centre, NEAR]]).astype(np.float32)
    projection.project(0, len(flat), camera, view.width, view.height, *(t.detach().numpy() for t in gaussians), flat)

    pose = torch.tensor(np.vstack([view.world_to_camera, [0, 0, 0, 1]]))[None].float()
    covariances = _quat_scale_to_covar_preci(rotations, scales, compute_preci=False)[0]
    lens = torch.tensor(view.calibration)[None].float()
    _, centres, depths, conics, _ = _fully_fused_projection(positions, covariances, pose, lens, view.width, view.height)
    sight = positions - torch.tensor(view.centre).float()
    colours = (_spherical_harmonics(3, sight, torch.cat([base[:, None], rest], 1)) + 0.5).clamp(min=0)
    wanted = torch.column_stack([centres[0], conics[0], colours, depths[0]]).numpy()
    drawn = flat[:, tiles.RIGHT] > 0
    assert drawn.sum() > 50
    np.testing.assert_allclose(np.delete(flat[drawn, :10], tiles.OPACITY, 1), wanted[drawn], rtol=2e-3, atol=1e-4)


def test_broken_splats_are_passed_over():
    gaussians, view = random_scene(1, 0)
    whole = render(Gaussians(*(tensor[4:] for tensor in gaussians)), view)
    with torch.no_grad():
        gaussians.positions[0, 0] = gaussians.scales[1, 1] = torch.nan
        gaussians.scales[2], gaussians.rotations[3] = torch.inf, 0
    assert torch.equal(render(gaussians, view), whole)


def test_the_call_fits_gsplats_signature_and_a_missing_compiler_is_named(monkeypatch):
    gaussians, view = random_scene(2, 1)
    signature = inspect.signature(gsplat.rasterization)

    def without_a_compiler(*arguments, **options):
        given = signature.bind(*arguments, **options).arguments
        shapes = {name: tuple(given[name].shape) for name in ("quats", "scales", "colors", "viewmats", "Ks")}
        assert shapes == {
            "quats": (120, 4),
            "scales": (120, 3),
            "colors": (120, 4, 3),
            "viewmats": (1, 4, 4),
            "Ks": (1, 3, 3),
        }
        assert (given["width"], given["height"], given["sh_degree"]) == (75, 45, 1)
        raise AttributeError("'NoneType' object has no attribute 'CameraModelType'")

    monkeypatch.setattr(gsplat, "rasterization", without_a_compiler)
    with pytest.raises(RuntimeError, match="could not compile"):
        _with_gsplat(gaussians, view)


def test_without_gsplat_a_cuda_job_draws_on_the_cpu_and_nothing_fails(monkeypatch):
    assert [device_for(torch.device(kind)).type for kind in ("cuda", "mps", "cpu")] == ["cuda", "cpu", "cpu"]
    monkeypatch.setitem(sys.modules, "gsplat", None)
    assert device_for(torch.device("cuda")).type == "cpu"
