"""The bundle adjuster against SciPy and dense algebra, and each residual's Jacobian against differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from test_lenses import colmap, every_model, random_lens

from setpiece.camera.intrinsics import FOCAL, PARAMETERS, to_intrinsics, to_lens
from setpiece.camera.models import MODELS
from setpiece.core.arrays import unit
from setpiece.solve.bundle.adjuster import Adjuster
from setpiece.solve.bundle.depth import Depth
from setpiece.solve.bundle.layout import lay_out
from setpiece.solve.bundle.observations import Tracks
from setpiece.solve.bundle.prior import Prior
from setpiece.solve.bundle.reconstruction import LensPrior, Reconstruction
from setpiece.solve.bundle.reprojection import Reprojection
from setpiece.solve.bundle.residual import BY_CAMERA, BY_POINT
from setpiece.solve.bundle.unknowns import CENTRE, FREE, LENS, POSE, Unknowns, camera_values, stepped
from setpiece.solve.photos.adjusting import adjuster
from setpiece.solve.photos.finish import turn_deviations

PLAIN = 1e6  # a loss scale that leaves plain squares
HELD = np.zeros((1, PARAMETERS))


def projected(recon, seen):
    """The plain reference, by pycolmap."""
    points = recon.anchors + recon.points / recon.inverse_depths[:, None] if len(recon.anchors) else recon.points
    local = np.einsum("nij,nj->ni", recon.rotations[seen.camera], points[seen.point]) + recon.poses[seen.camera, :, 3]
    pixels = np.empty((len(seen), 2))
    for index, intrinsics in enumerate(recon.lenses):
        own = recon.lens_of[seen.camera] == index
        pixels[own] = colmap(to_lens(intrinsics, 640, 480)).img_from_cam(local[own])
    return pixels


def true_scene(seed, noise=0.0, cameras=4, count=30, model=MODELS[0], lenses=1, reach=None):
    """With `reach`, each point is seen by so many cameras of a ring, which are numbered at random."""
    rng = np.random.default_rng(seed)
    priors = [LensPrior(to_intrinsics(random_lens(model, rng)), (640, 480), False) for _ in range(lenses)]
    recon = Reconstruction.empty(priors, np.arange(cameras) % lenses)
    recon.poses[:, :, :3] = Rotation.from_rotvec(rng.uniform(-0.5, 0.5, (cameras, 3))).as_matrix()
    recon.poses[:, :, 3], recon.placed[:] = rng.uniform([-0.5, -0.5, 4], [0.5, 0.5, 5], (cameras, 3)), True
    point, camera = np.indices((count, reach or cameras), np.int32).reshape(2, -1)
    camera = rng.permutation(cameras).astype(np.int32)[(camera + point) % cameras] if reach else camera
    tracks = Tracks(camera, point, np.zeros((len(point), 2)), np.ones(len(point)), np.ones(len(point)), count)
    recon = recon.over(tracks, rng.uniform(-1.2, 1.2, (count, 3)))
    tracks.xy[:] = rng.normal(projected(recon, tracks), noise)
    return recon


def anchored(recon, rng):
    anchors = rng.normal([0, 0, -4], 0.3, recon.points.shape)
    offsets = recon.points - anchors
    return replace(recon, anchors=anchors, points=unit(offsets), inverse_depths=1 / np.linalg.norm(offsets, axis=1))


def linearised(residual, recon):
    columns = np.arange(BY_CAMERA + LENS.stop + recon.corrections.shape[1])
    residual.linearise(
        recon, columns, rows := np.empty((len(residual.camera), residual.size, len(columns)), np.float32)
    )
    return rows.astype(float)


def check_jacobian(residual, recon, errors):
    """`errors` gives the residual's (n, size) errors in some plain way."""
    rows, points = linearised(residual, recon), np.arange(len(recon.points))
    np.testing.assert_allclose(rows[..., 0], errors(recon), atol=1e-4)
    np.testing.assert_allclose(residual.losses(recon), (errors(recon) ** 2).sum(axis=1), rtol=1e-4, atol=1e-8)
    for column in range(1, rows.shape[2]):
        step = 1e-6 * np.eye(rows.shape[2])[column]
        moves, shifts = (
            np.tile(step[BY_CAMERA:], (len(recon.poses), 1)),
            np.tile(step[BY_POINT:BY_CAMERA], (len(points), 1)),
        )
        after, before = (errors(stepped(recon, sign * moves, points, sign * shifts)) for sign in (1, -1))
        np.testing.assert_allclose(rows[..., column], (after - before) / 2e-6, atol=1e-3, rtol=1e-4, err_msg=column)


@every_model
@pytest.mark.parametrize("form", ["positions", "inverse depths", "anisotropic"])
def test_the_jacobian_of_reprojection(model, form):
    recon, rng = true_scene(0, 2.0, model=model), np.random.default_rng(1)
    recon = anchored(recon, rng) if form == "inverse depths" else recon
    seen = replace(recon.tracks, weight=rng.uniform(0.5, 2, len(recon.tracks)))
    roots = rng.normal(size=(len(seen), 2, 2)) if form == "anisotropic" else None
    mixing = np.eye(2) * seen.weight[:, None, None] if roots is None else roots
    check_jacobian(
        Reprojection(seen, PLAIN, roots),
        recon,
        lambda at: np.einsum("nij,nj->ni", mixing, projected(at, seen) - seen.xy),
    )


@every_model
def test_the_jacobian_of_depth(model):
    recon, rng = true_scene(0, 2.0, model=model), np.random.default_rng(1)
    seen, recon.corrections = replace(recon.tracks, weight=np.full(120, 30.0)), rng.normal(0, 0.05, (4, 5))
    planes, basis = rng.normal([1.5, 0, 0], [0.1, 0.01, 0.01], (120, 3)), rng.normal(size=(120, 5))

    def errors(at):
        depths = (at.poses[seen.camera, 2, :3] * at.points[seen.point]).sum(axis=1) + at.poses[seen.camera, 2, 3]
        mapped = planes[:, 0] + (planes[:, 1:] * (projected(at, seen) - seen.xy)).sum(axis=1)
        return 30 * (np.log(depths) - mapped - (basis * at.corrections[seen.camera]).sum(axis=1))[:, None]

    check_jacobian(Depth(seen, planes, basis, PLAIN), recon, errors)


def test_the_jacobians_of_priors():
    recon, rng = true_scene(0), np.random.default_rng(1)
    unknowns, focal = Unknowns.none(recon), LENS.start + FOCAL
    unknowns.sigmas[:, CENTRE], unknowns.means[:, CENTRE], unknowns.sigmas[:, focal], unknowns.means[:, focal] = (
        2,
        1,
        0.1,
        6,
    )
    prior = Prior.on_cameras(unknowns, np.arange(4))
    assert len(prior.camera) == 4 * 3 + 1  # the lens is shared

    def errors(at):
        values = np.hstack([at.centres, at.centres, at.lenses[at.lens_of]])[prior.camera, prior.column - BY_CAMERA]
        return ((values - prior.mean) / prior.sigma)[:, None]

    check_jacobian(prior, recon, errors)
    on_points = Prior.on_points(np.arange(30), [0, 1, 2], means := rng.normal(size=(30, 3)), 0.5)
    check_jacobian(on_points, recon, lambda at: (at.points - means).reshape(-1, 1) / 0.5)
    on_depths = Prior.on_points(np.arange(30), [2], 0.3, 0.5)
    check_jacobian(on_depths, anchored(recon, rng), lambda at: (at.inverse_depths[:, None] - 0.3) / 0.5)


def test_the_robust_weights_give_the_gradient_of_the_loss():
    recon = true_scene(0, 3.0)
    residual, none = Reprojection(recon.tracks, 2.0), np.zeros((4, LENS.stop))
    rows, shift = linearised(residual, recon), np.tile([1e-6, 0, 0], (30, 1))
    after, before = (residual.losses(stepped(recon, none, np.arange(30), sign * shift)) for sign in (1, -1))
    np.testing.assert_allclose(2 * (rows[..., 0] * rows[..., BY_POINT]).sum(axis=1), (after - before) / 2e-6, atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_a_step_and_its_covariance_equal_dense_algebra_whatever_is_held_or_shared(seed):
    cameras, count, rng = (5, 100)[seed % 2], (20, 300)[seed % 2], np.random.default_rng(seed)
    recon = true_scene(seed, 0.5, cameras, count, lenses=(1, 3, 4, cameras)[seed // 2], reach=4)
    unknowns = replace(Unknowns.none(recon), points=seed != 2)
    unknowns.sigmas[:, POSE] = 0.3 * (rng.random((cameras, 6)) < 0.9)
    unknowns.sigmas[:, LENS] = 0.1 * (rng.random((len(recon.lenses), PARAMETERS)) < 0.3)[recon.lens_of]
    unknowns.groups[:2, CENTRE], unknowns.sigmas[:2, CENTRE] = 0, 0.3
    residuals, names = [Reprojection(recon.tracks, 1.0)], unknowns.names
    known = np.unique(names[names >= 0])
    numbers = np.where(names >= 0, known.searchsorted(names), -1)
    dense, errors = [], []
    for one in (*residuals, Prior.on_cameras(unknowns, np.arange(cameras))):
        for rows, camera, point in zip(linearised(one, recon), one.camera, one.point, strict=True):
            by_camera, by_point = np.zeros((one.size, len(known) + 1)), np.zeros((one.size, count + 1, 3))
            by_camera[:, numbers[camera]], by_point[:, point] = rows[:, BY_CAMERA:], rows[:, BY_POINT:BY_CAMERA]
            dense.append(np.hstack([by_camera[:, :-1], by_point[:, : count * unknowns.points].reshape(one.size, -1)]))
            errors.append(rows[:, 0])
    covariance = np.linalg.inv((jacobian := np.vstack(dense)).T @ jacobian)
    step = -covariance @ (jacobian.T @ np.concatenate(errors))
    shifts = step[len(known) :].reshape(-1, 3)
    expected = stepped(recon, np.append(step[: len(known)], 0)[numbers], np.arange(len(shifts)), shifts)

    bundle, slots = Adjuster(recon, residuals, unknowns), np.arange(LENS.stop)
    wanted = np.pad(covariance[: len(known), : len(known)], (0, 1))[np.ix_(*[numbers[:3].ravel()] * 2)]
    np.testing.assert_allclose(bundle.covariance(np.arange(3), slots).reshape(wanted.shape), wanted, atol=2e-5)
    bundle.step()
    np.testing.assert_allclose(*(camera_values(one, np.arange(cameras)) for one in (recon, expected)), atol=1e-4)
    np.testing.assert_allclose(recon.rotations, expected.rotations, atol=1e-4)
    np.testing.assert_allclose(recon.points, expected.points, atol=1e-4)


def test_the_band_follows_the_cameras_that_share_points_in_any_order():
    seen = true_scene(0, cameras=1000, count=3000, reach=5).tracks
    names = np.column_stack([np.arange(6000).reshape(-1, 6), np.full(1000, 6000)])
    layout = lay_out(names, seen.camera.astype(np.int64), seen.point)
    assert (layout.own, layout.shared) == (6000, 1)
    assert layout.band <= 6 * 3 * 5


def test_photos_reach_the_minimum_and_covariance_that_scipy_finds():
    recon, sigmas = true_scene(0, noise=0.3, count=20), np.array([0.5, 0.01, 30, 30, 0.1, 0.1, 0.01, 0.01])

    def residuals(x):
        at, poses = replace(recon.copy(), points=x[32:].reshape(-1, 3)), x[8:32].reshape(-1, 6)
        at.lenses[0, :8], at.poses[:, :, 3] = x[:8], poses[:, 3:]
        at.poses[:, :, :3] = Rotation.from_rotvec(poses[:, :3]).as_matrix()
        return np.append(projected(at, at.tracks) - at.tracks.xy, (x[:8] - recon.priors[0].intrinsics[:8]) / sigmas)

    poses = np.hstack([Rotation.from_matrix(recon.rotations).as_rotvec(), recon.poses[:, :, 3]])
    start = np.concatenate([recon.lenses[0, :8], poses.ravel(), recon.points.ravel()])
    reference = least_squares(residuals, start, x_scale="jac", ftol=1e-6)
    recon.points += 0.03
    recon.lenses[0, FOCAL] += 0.1
    bundle = adjuster(recon, np.pad(sigmas, (0, PARAMETERS - 8))[None], PLAIN)
    assert bundle.adjust(30, 1e-9) == pytest.approx(2 * reference.cost, rel=1e-3)
    scales = np.linalg.norm(reference.jac, axis=0)
    deviations = np.linalg.norm(np.linalg.pinv(reference.jac / scales, 1e-5), axis=1) / scales
    found = bundle.covariance(np.arange(1), LENS.start + np.arange(8))[0, :, 0].diagonal() ** 0.5
    assert found == pytest.approx(deviations[:8], rel=0.03)


@every_model
def test_inverse_depths_find_a_shared_lens_and_leave_held_cameras_alone(model):
    truth = anchored(true_scene(0, cameras=5, model=model), rng := np.random.default_rng(0))
    recon, unknowns = truth.copy(), Unknowns.none(truth)
    unknowns.sigmas[2:, POSE] = unknowns.sigmas[:, LENS.start + FOCAL] = FREE
    recon.poses[2:, :, 3] += rng.normal(0, 0.02, (3, 3))
    recon.lenses[:, FOCAL] += 0.05
    Adjuster(recon, [Reprojection(recon.tracks, PLAIN)], unknowns).adjust(30, 1e-9)
    np.testing.assert_array_equal(recon.poses[:2], truth.poses[:2])
    np.testing.assert_allclose(recon.poses, truth.poses, atol=1e-4)
    np.testing.assert_allclose(recon.lenses, truth.lenses, atol=1e-4)


def test_a_local_adjustment_moves_only_its_own_photos():
    recon = (truth := true_scene(1)).copy()
    recon.poses[2, :, 3] += 0.05
    adjuster(recon, moving=np.arange(4) == 2).adjust(30, 1e-9)
    assert np.array_equal(np.delete(recon.poses, 2, 0), np.delete(truth.poses, 2, 0))
    assert np.array_equal(recon.lenses, truth.lenses)
    assert np.allclose(recon.poses, truth.poses, atol=1e-5)


def test_the_deviation_of_a_turn_is_what_noise_causes():
    truth, errors = true_scene(2), []
    for seed in range(60):
        noisy = truth.copy()
        noisy.tracks = replace(truth.tracks, xy=np.random.default_rng(seed).normal(truth.tracks.xy))
        adjuster(noisy, HELD, PLAIN).adjust(5)
        turn, true_turn = (one.rotations[1] @ one.rotations[0].T for one in (noisy, truth))
        errors.append(Rotation.from_matrix(turn @ true_turn.T).magnitude() ** 2)
    assert turn_deviations(truth, HELD, PLAIN, truth.placed)[0, 1] == pytest.approx(np.sqrt(np.mean(errors)), rel=0.2)
