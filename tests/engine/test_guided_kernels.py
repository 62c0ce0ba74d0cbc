import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

from setpiece.pretrained.chunks import LARGEST_CHUNK, chunk_size, grid
from setpiece.pretrained.corrections import CORRECTION_SIGMAS, basis, fit_corrections
from setpiece.pretrained.similarity import Similarity, fit_similarity
from setpiece.solve.guided.correlation import NOISE, correlate, tally


def test_correlation_equals_plain_sums_and_is_zero_off_the_picture():
    rng = np.random.default_rng(0)
    pixels, contrast = rng.random((20, 24, 3), np.float32), rng.random((20, 24), np.float32)
    templates, centres = rng.normal(size=(3, 5, 5, 3)).astype(np.float32), np.array([[10, 9], [1, 2], [25, 18]])
    windows = sliding_window_view(pixels, (5, 5), (0, 1))
    for template, (x, y), found in zip(
        templates, centres, correlate(pixels, contrast, templates, centres, 4), strict=True
    ):
        scores = np.einsum("yxcij,ijc->yx", windows, template) / 25 / (contrast[2:-2, 2:-2] + NOISE)
        np.testing.assert_allclose(found, np.pad(scores, 12)[y + 6 : y + 15, x + 6 : x + 15], atol=1e-5)


def test_the_tally_equals_shifted_sums():
    rng = np.random.default_rng(0)
    votes, offsets = rng.random((5, 9, 9), np.float32), rng.integers(-8, 9, (4, 5, 2))
    padded = np.pad(votes, [(0, 0), (10, 10), (10, 10)])
    plain = [sum(padded[n, 12 + y : 17 + y, 12 + x : 17 + x] for n, (x, y) in enumerate(trial)) for trial in offsets]
    np.testing.assert_allclose(tally(votes, offsets, 2), plain, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_similarity_is_found_from_cameras_on_a_line_despite_a_wild_one(seed):
    rng = np.random.default_rng(seed)
    rotations, centres = Rotation.random(4, rng).as_matrix(), np.outer(range(4), rng.normal(size=3))
    poses = np.concatenate([rotations, -rotations @ centres[..., None]], axis=2)
    true = Similarity(rng.uniform(0.1, 10), Rotation.random(None, rng).as_matrix(), rng.normal(0, 5, 3))
    targets = true.moved(poses)
    targets[1, :, :3] = targets[1, [1, 2, 0], :3]
    np.testing.assert_allclose(fit_similarity(poses, targets, true.scale, 1).moved(poses), true.moved(poses), atol=1e-9)
    targets[2, :, :3] = targets[2, [2, 0, 1], :3]
    assert fit_similarity(poses, targets, true.scale, 1) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_smooth_error_of_depth_is_found_among_outliers(seed):
    rng, shares = np.random.default_rng(seed), grid(20, 20)
    true = basis(shares) @ (rng.normal(size=len(CORRECTION_SIGMAS)) * CORRECTION_SIGMAS) + 2
    misses = true + rng.normal(0, 0.005, 400) + (rng.random(400) < 0.2) * rng.normal(0, 1, 400)
    assert np.abs(basis(shares) @ fit_corrections(shares, misses, 0.01) - true).mean() < 0.003


def test_chunks_fit_the_free_memory():
    class Model:
        def bytes_for(self, count):
            return 100 * count

    assert [chunk_size(Model(), free) for free in (0, 1000, 10**9)] == [4, 8, LARGEST_CHUNK]
