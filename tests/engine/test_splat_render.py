import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y

from setpiece.camera.view import View
from setpiece.core.simd import WIDE
from setpiece.splats import adam, loss, projection, tiles
from setpiece.splats.fine_tuning import CROP_PIXELS, random_crop
from setpiece.splats.model import RATES, Model
from setpiece.splats.render import NEAR, Render
from setpiece.splats.table import HARMONICS, LOGIT, ROTATION, SCALE, in_blocks, in_rows, splats_of, take


def random_scene(seed, degree, count=120):
    """Rows of splats of all sizes: in, beside and behind an off-centre frame that no tile size divides."""
    rng = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    view = View(75, 45, np.array([60.0, 66, 35, 24]), np.column_stack([turn, [0.1, -0.2, 3]]))
    positions = rng.normal(0, 1.1, (count, 3))
    positions[np.abs(view.project(positions)[1]) < 0.5] = 0
    parts = (
        positions + rng.normal(0, 0.05, (count, 3)),
        rng.uniform(-4.5, -0.7, (count, 3)),
        rng.normal(size=(count, 4)),
        rng.normal(1, 3, count),
        rng.normal(size=(count, 3)),
        rng.normal(0, 0.3, (count, 3 * (degree + 1) ** 2 - 3)),
    )
    return np.column_stack(parts).astype(np.float32), view


def columns(rows):
    positions, scales, rotations, logits, colours = rows.tensor_split([SCALE, ROTATION, LOGIT, HARMONICS], 1)
    return positions, scales.exp(), rotations, logits[:, 0].sigmoid(), colours.reshape(len(rows), -1, 3)


def harmonics(directions, count):
    polar, azimuth = np.arccos(directions[:, 2]), np.arctan2(directions[:, 1], directions[:, 0])
    columns = []
    for degree, order in [(d, m) for d in range(4) for m in range(-d, d + 1)][:count]:
        value = sph_harm_y(degree, abs(order), polar, azimuth)
        columns.append(value.real if order == 0 else 2**0.5 * (value.imag if order < 0 else value.real))
    return torch.tensor(np.stack(columns, 1))


def plain_render(rows, view):
    """The image, and each splat's weight in each pixel."""
    positions, scales, rotations, opacities, terms = columns(rows)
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
    basis = harmonics(sight / np.linalg.norm(sight, axis=1, keepdims=True), terms.shape[1])
    colours = ((terms * basis[..., None]).sum(1) + 0.5).clamp(min=0)

    pixels = torch.stack(torch.meshgrid(torch.arange(view.width), torch.arange(view.height), indexing="xy"), 2) + 0.5
    image, clear = 0, torch.ones(view.height, view.width).double()
    weights = torch.zeros(len(rows), *clear.shape).double()
    for i in points[:, 2].argsort():
        if points[i, 2] > NEAR:
            offset = pixels - (slopes[i] * focal + centre)
            alpha = (opacities[i] * torch.exp(-0.5 * (offset @ inverse[i] * offset).sum(2))).clamp(max=0.99)
            alpha = alpha * (alpha > 1 / 255) * (clear > tiles.OPAQUE)
            weights[i] = (alpha * clear).detach()
            image, clear = image + colours[i, :, None, None] * alpha * clear, clear * (1 - alpha)
    return torch.cat([image, clear[None]]), weights


@pytest.mark.parametrize("degree", range(4))
def test_values_gradients_and_usage_equal_plain_torch(degree):
    rows, view = random_scene(degree, degree)
    leaf = torch.tensor(rows).double().requires_grad_()
    ours, (plain, weights) = Render(in_blocks(rows), view), plain_render(leaf, view)
    misses = np.abs(ours.image - plain.detach().numpy())
    assert plain[3].min() < 0.01
    assert misses.max() < 5e-3  # a pixel can fall on either side of the faintest alpha
    assert misses.mean() < 1e-5

    by_image = np.zeros((5, *ours.padded.shape[1:]), np.float32)
    by_image[:, : view.height, : view.width] = slopes = np.random.default_rng(0).normal(size=(5, *weights.shape[1:]))
    gradient, usage = (in_rows(table, len(rows)) for table in ours.backward(by_image))
    (wanted,) = torch.autograd.grad((plain * torch.tensor(slopes[:4])).sum(), leaf)
    gradient, cuts = np.where(usage[:, :1] > 0, gradient, 0), [SCALE, ROTATION, LOGIT, HARMONICS]
    for got, part in zip(np.split(gradient, cuts, 1), np.split(wanted.numpy(), cuts, 1), strict=True):
        assert np.linalg.norm(got - part) <= 3e-3 * np.linalg.norm(part)
    np.testing.assert_allclose(usage[:, 1], (weights.numpy() * slopes[4]).sum((1, 2)), atol=0.03)
    assert (usage[:, 0] > weights.sum((1, 2)).numpy() - 0.03).all()  # it also counts a square's pixels past the frame


def test_projection_equals_gsplat():
    from gsplat.cuda._torch_impl import _fully_fused_projection, _quat_scale_to_covar_preci, _spherical_harmonics

    rows, view = random_scene(7, 3)
    positions, scales, rotations, opacities, terms = columns(torch.tensor(rows))
    table = in_blocks(rows)
    flat, shown = np.zeros((len(table), tiles.COLUMNS, WIDE), np.float32), np.empty(len(table), bool)
    camera = np.vstack([view.world_to_camera, view.lens, [*view.centre, NEAR]]).astype(np.float32)
    projection.project(0, len(table), camera, view.width, view.height, table, flat, shown)

    pose = torch.tensor(np.vstack([view.world_to_camera, [0, 0, 0, 1]]))[None].float()
    covariances = _quat_scale_to_covar_preci(rotations, scales, compute_preci=False)[0]
    lens = torch.tensor(view.calibration)[None].float()
    _, centres, depths, conics, _ = _fully_fused_projection(positions, covariances, pose, lens, view.width, view.height)
    colours = (_spherical_harmonics(3, positions - torch.tensor(view.centre).float(), terms) + 0.5).clamp(min=0)
    wanted = torch.column_stack([centres[0], depths[0], conics[0], opacities, colours]).numpy()
    got = in_rows(flat, len(rows))
    drawn = got[:, tiles.RIGHT] > 0
    assert drawn.sum() > 50
    np.testing.assert_allclose(got[drawn, : tiles.LEFT], wanted[drawn], rtol=2e-3, atol=1e-4)


def test_broken_splats_are_passed_over():
    rows, view = random_scene(1, 0)
    whole = Render(in_blocks(rows[4:]), view).image
    rows[0, 0], rows[1, 1], rows[2, SCALE:ROTATION], rows[3, ROTATION:LOGIT] = np.nan, np.inf, np.inf, 0
    assert np.array_equal(Render(in_blocks(rows), view).image, whole)


@pytest.mark.parametrize("count", [1, 15, 16, 33])
def test_a_table_keeps_its_rows(count):
    rng = np.random.default_rng(count)
    rows, chosen = rng.random((count, 5), np.float32), rng.integers(count, size=21)
    assert np.array_equal(in_rows(in_blocks(rows), count), rows)
    assert np.array_equal(take(in_blocks(rows), chosen), in_blocks(rows[chosen]))


def test_the_loss_equals_plain_torch():
    rng = np.random.default_rng(0)
    image, gains = (torch.tensor(rng.random(shape, np.float32), requires_grad=True) for shape in ((4, 32, 32), 3))
    photo, backdrop = rng.integers(0, 256, (4, 30, 43), np.uint8), rng.random((2, 3))
    photo[3] %= loss.IGNORED + 1
    got, by_image, by_gains = loss.photo_loss(
        image.detach().numpy(), photo, (5, 2, 32, 24), gains.detach().numpy(), backdrop
    )

    y, kind = torch.tensor(photo[:3, 2:26, 5:37] / 255), torch.tensor(photo[3, 2:26, 5:37])
    plain, clear = torch.tensor(backdrop)[..., None, None], image[3, :24]
    behind = torch.where(kind == loss.SURFACE, plain[0], torch.where(kind == loss.OUTLINE, plain[1], y))
    x, y = (
        torch.where(kind < loss.IGNORED, z, 0.5) for z in (image[:3, :24] * gains[:, None, None] + clear * behind, y)
    )
    a, b, squares, product = (torch.nn.functional.avg_pool2d(each, 8) for each in (x, y, x * x + y * y, x * y))
    light = (2 * a * b + 1e-4) / (a * a + b * b + 1e-4)
    ssim = light * (2 * (product - a * b) + 9e-4) / (squares - a * a - b * b + 9e-4)
    distance = ((x - y) ** 2 + loss.SOFTNESS**2).sqrt().mean()
    carving = loss.CARVING * (((kind >= loss.GAP) & (kind < loss.IGNORED)) * (1 - clear)).mean()
    wanted = ((1 - loss.SSIM_SHARE) * distance + loss.SSIM_SHARE * (1 - ssim.mean()) + carving) * 24 * 32 / (30 * 43)
    assert got == pytest.approx(wanted.item(), rel=1e-5)
    for ours, expected in zip((by_image[:4], by_gains), torch.autograd.grad(wanted, (image, gains)), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-8)


def test_each_splat_takes_adams_steps_when_it_is_shown_and_rests_otherwise():
    rng, rows = np.random.default_rng(0), random_scene(3, 1, 20)[0]
    rows[:, LOGIT], rows[:, HARMONICS:] = 0, 0  # unsure splats, which nothing lays flat
    model = Model(splats_of(rows), np.full(len(rows), 10.0), 1, 0)
    start, slopes, shown = in_rows(model.table, 20).copy(), rng.normal(size=(5, *rows.shape)), rng.random((5, 20)) < 0.6
    for slope, seen in zip(slopes, shown, strict=True):
        model.step(in_blocks(slope), in_blocks(np.column_stack([seen, seen])), 0.5, 100)
    rates = np.repeat(RATES, [3, 3, 4, 1, 3, 9, 0]) * np.ones((20, 1))
    rates[:, :SCALE] *= np.exp(rows[:, SCALE, None])
    for splat, got in enumerate(in_rows(model.table, 20)):
        moved = torch.zeros(rows.shape[1], dtype=torch.double)
        plain = torch.optim.Adam([moved], 0.5, adam.BETAS)
        for slope in slopes[shown[:, splat], splat]:
            moved.grad = torch.tensor(slope)
            plain.step()
        np.testing.assert_allclose(got, start[splat] + moved.numpy() * rates[splat], atol=1e-5)


def test_crops_are_whole_windows_that_reach_all_of_the_photo():
    rng = np.random.default_rng(0)
    for width, height in [(16, 16), (800, 533), *rng.integers(16, 2000, (5, 2))]:
        covered = np.zeros((height, width), bool)
        for _ in range(300):
            left, top, across, down = random_crop(View(width, height, np.ones(4), np.eye(3, 4)), rng)
            assert min(left, top) >= 0 and left + across <= width and top + down <= height
            assert across % loss.WINDOW == down % loss.WINDOW == 0 < across * down < 1.1 * CROP_PIXELS
            covered[top : top + down, left : left + across] = True
        assert covered[2:-2, 2:-2].all()
