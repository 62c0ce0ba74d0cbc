"""The solver's kernels against plain references."""

import cv2
import numpy as np
import pytest
from scipy.sparse import coo_matrix, csgraph
from scipy.spatial import cKDTree
from test_bundle import true_scene

from setpiece.core.arrays import unit
from setpiece.core.kernels import invert
from setpiece.solve.features import patches
from setpiece.solve.features.detect import Features, WorkingImage, detect
from setpiece.solve.features.matching import Matches, match, nearest, principal_axes
from setpiece.solve.features.sift import sift
from setpiece.solve.features.tracks import join
from setpiece.solve.photos.triangulate import triangulate


def texture(seed, side=256):
    chance = np.random.default_rng(seed)
    layers = [chance.normal(size=(side // step,) * 2) for step in (4, 8, 16)]
    noise = sum(cv2.resize(layer, (side, side), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return (128 + 25 * noise).clip(0, 255).astype(np.uint8)


def picture(grey):
    return WorkingImage(grey, np.dstack([grey] * 3), grey.shape[::-1], 1.0)


def warped(grey, affine):
    """`affine` (2, 3) has pixel corners at whole numbers."""
    between_centres = affine.copy()
    between_centres[:, 2] += affine[:, :2] @ [0.5, 0.5] - 0.5
    return cv2.warpAffine(grey, between_centres, grey.shape[::-1], flags=cv2.INTER_LANCZOS4)


def test_inversion_agrees_with_numpy():
    root = np.random.default_rng(0).normal(size=(6, 9))
    invert(inverse := root @ root.T)
    assert np.allclose(inverse, np.linalg.inv(root @ root.T))


@pytest.mark.parametrize("seed", range(3))
def test_triangulation_finds_points_despite_a_wrong_observation(seed):
    truth = true_scene(seed, cameras=5)
    wrong = np.arange(0, len(truth.inlier), 7)
    truth.tracks.xy[wrong] += 40
    triangulate(model := truth.over(truth.tracks), 2.0)
    assert np.array_equal(np.flatnonzero(~model.inlier), wrong)
    assert np.allclose(model.points, truth.points, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_nearest_descriptors_agree_with_sorting(seed):
    chance = np.random.default_rng(seed)
    columns = unit(chance.random((333, 16), np.float32))
    rows = unit(columns[chance.integers(333, size=200)] + 0.25 * chance.random((200, 16), np.float32))
    xy = chance.uniform(0, 40, (333, 2))
    distances = np.linalg.norm(rows[:, None] - columns, axis=2)
    best = distances.argmin(axis=1)
    elsewhere = np.where(np.abs(xy[best, None] - xy).sum(axis=2) > 6, distances, np.inf).min(axis=1)
    expected = (distances.min(axis=1) < 0.9 * elsewhere) & (distances.argmin(axis=0)[best] == np.arange(200))
    assert 50 < expected.sum() < 200
    assert dict(zip(*nearest(rows, columns, xy), strict=True)) == {row: best[row] for row in np.flatnonzero(expected)}


def test_sift_finds_the_blobs_that_opencv_finds():
    grey = texture(0)
    xy, frames, _ = sift(grey.astype(np.float32), 5000)
    reference = [k for k in cv2.SIFT.create(enable_precise_upscale=True).detect(grey) if k.size > 4.5]
    inner = [k for k in reference if min(k.pt) > 20 and max(k.pt) < 236]
    distances, index = cKDTree(xy).query([np.add(k.pt, 0.5) for k in inner])
    assert (distances < 1).mean() > 0.8
    assert np.median(distances) < 0.2
    assert np.median(np.linalg.norm(frames[index, 0], axis=1) / [k.size for k in inner]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("angle", "zoom"), [(10, 1.0), (75, 1.3), (200, 0.7)])
def test_features_match_across_turns_and_zooms(angle, zoom):
    affine = cv2.getRotationMatrix2D((128, 128), angle, zoom)
    first, second, other = (detect(picture(grey)) for grey in (texture(0), warped(texture(0), affine), texture(1)))
    axes = principal_axes(first.descriptors.astype(np.float32))
    sites = match(first, second, axes).sites
    errors = np.linalg.norm(first.xy[sites[:, 0]] @ affine[:, :2].T + affine[:, 2] - second.xy[sites[:, 1]], axis=1)
    assert (errors < 1).sum() > max(150, 0.9 * len(errors))
    assert match(first, other, axes) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_patch_is_followed_through_a_warp_and_a_change_of_exposure(seed):
    chance = np.random.default_rng(seed)
    affine = np.eye(2, 3) + chance.uniform(-1, 1, (2, 3)) * [0.1, 0.1, 5]
    pyramids = patches.stack([picture(texture(seed)), picture(warped(texture(seed), affine) // 2 + 20)])
    template, values = np.empty(patches.TEMPLATE_SHAPE, np.float32), np.empty(patches.SIDE**2, np.float32)
    errors = []
    for xy in chance.uniform(60, 190, (20, 2)):
        expected, photos = affine @ [*xy, 1], np.arange(2, dtype=np.int32)
        assert patches.prepare(pyramids, photos[0], np.column_stack([np.eye(2), xy]), template) > 0
        warp = np.column_stack([np.eye(2), expected + chance.uniform(-1, 1, 2)])
        assert patches.follow(pyramids, photos[1], template, warp, values) > 0.95
        errors.append(np.linalg.norm(warp[:, 2] - expected))
    assert np.median(errors) < 0.05
    assert np.isnan(patches.prepare(pyramids, photos[0], np.array([[1.0, 0, 3], [0, 1, 100]]), template))


def numbered_features(photos, count):
    xy = np.indices((photos, count)).transpose(1, 2, 0).astype(float)
    return [Features(own, np.tile(np.eye(2), (count, 1, 1)), np.zeros((count, 128)), np.arange(count)) for own in xy]


def fitting(sites):
    return Matches(np.array(sites), np.ones(len(sites), bool), np.eye(3))


def test_tracks_are_the_connected_sets_of_consistent_matches():
    chance = np.random.default_rng(0)
    pairs = [(a, b) for a in range(5) for b in range(a + 1, 5)]
    matches = {pair: fitting(np.repeat(chance.permutation(50)[:10, None], 2, 1)) for pair in pairs}
    tracks = join(numbered_features(5, 50), matches)
    links = np.concatenate([found.sites + np.multiply(pair, 50) for pair, found in matches.items()])
    labels = csgraph.connected_components(coo_matrix((np.ones(len(links)), links.T), (250, 250)), directed=False)[1]
    nodes = (tracks.xy @ [50, 1]).astype(int)
    assert sorted(nodes) == sorted(set(links.ravel()))
    assert len(set(zip(tracks.point, labels[nodes], strict=True))) == tracks.count == len(set(labels[nodes]))


def test_a_match_that_would_put_a_track_twice_in_one_photo_gives_way():
    same, crossed = fitting([[0, 0], [1, 1]]), fitting([[0, 1]])
    tracks = join(numbered_features(3, 2), {(0, 1): same, (1, 2): same, (0, 2): crossed})
    assert tracks.camera.tolist() == [0, 1, 2] * 2
    assert tracks.xy[:, 1].tolist() == tracks.point.tolist()
