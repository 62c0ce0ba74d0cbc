from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from setpiece.camera.view import Picture
from setpiece.cli.warm import corner_photo, corner_views
from setpiece.predict import costs, semiglobal
from setpiece.predict.stereo import Stereo
from setpiece.predict.thin_plate import STENCILS, fit_plate


@pytest.fixture(scope="module")
def corner():
    views = corner_views(4, 148, 100)
    first, reference, *others = (Picture(view, corner_photo(view)[0]) for view in views)
    depth = corner_photo(views[1])[1]
    return Stereo(reference, (first, *others), views[1], views[1].lift(depth).reshape(-1, 3)).level(1), depth


def plain_costs(level, disparity):
    def mean(image):
        return ndimage.uniform_filter(image, 5, mode="nearest")

    rows, columns = np.indices(disparity.shape) + 0.5
    ours, found = level.grey.astype(float), []
    for source, warp in zip(level.sources, level.warps, strict=True):
        u, v, w = np.einsum("ij,jyx->iyx", warp, [columns, rows, np.ones_like(rows), disparity])
        theirs = ndimage.map_coordinates(source.astype(float), [v / w - 0.5, u / w - 0.5], order=1, mode="nearest")
        both, one, other = (
            mean(a * b) - mean(a) * mean(b) + costs.NOISE for a, b in ((ours, theirs), (ours, ours), (theirs, theirs))
        )
        inside = (abs(u / w - source.shape[1] / 2) < source.shape[1] / 2 + 0.1) & (
            abs(v / w - len(source) / 2) < len(source) / 2 + 0.1
        )
        found.append(np.ma.array((1 - both / np.sqrt(one * other)).clip(0, 1), mask=~inside))
    ranked = np.ma.sort(np.ma.array(found), axis=0)
    return np.sqrt([part.mean(0).filled(costs.UNSEEN) for part in (ranked[:2], ranked)]) * 255


def test_costs_equal_plain_zncc(corner):
    level, depth = corner
    offsets = np.array([-9, 0, 2.5])
    got = costs.match(level, level.unit / depth[None], offsets)
    wanted = [plain_costs(level, level.unit / depth + offset) for offset in offsets]
    assert np.quantile(abs(got - np.array(wanted)), 0.999) < 1
    assert np.median(got[1]) < 0.6 * np.median(got[0])


def test_costs_ignore_exposure(corner):
    level, depth = corner
    dimmed = replace(level, sources=tuple(source * 0.6 - 0.1 for source in level.sources))
    one, other = (costs.match(each, level.unit / depth[None], np.zeros(1)).astype(int) for each in (level, dimmed))
    assert np.median(abs(one - other)) <= 2


def test_aggregation_equals_the_plain_recurrence():
    rng = np.random.default_rng(0)
    volume, grey = rng.integers(0, 511, (7, 9, 20), np.int16), rng.random((7, 9), np.float32) * 0.2
    steps, wanted = abs(np.arange(20) - np.arange(20)[:, None]), np.zeros(volume.shape, int)
    for turn in range(4):
        for line, shades, total in zip(*(np.rot90(array, turn) for array in (volume, grey, wanted)), strict=True):
            path = np.zeros(20, int)
            for cost, contrast, out in zip(line, abs(np.diff(shades, prepend=0)), total, strict=True):
                jump = int(
                    semiglobal.STEP + (semiglobal.JUMP - semiglobal.STEP) / (1 + contrast / semiglobal.EDGE_CONTRAST)
                )
                path = (
                    cost + (path + np.select([steps == 0, steps == 1], [0, semiglobal.STEP], jump)).min(1) - path.min()
                )
                out += path
    assert abs(semiglobal.aggregate(volume, grey) - wanted).max() <= 1


def test_the_sweep_finds_the_walls(corner):
    level, depth = corner
    assert (abs(semiglobal.sweep(level)[0] - level.unit / depth) < 1).mean() > 0.85


@pytest.mark.parametrize("shape", [(5, 8), (8, 5)])
def test_the_plate_has_the_right_gradients(shape):
    torch.manual_seed(0)
    parts = torch.randn(shape), torch.rand(shape) + 0.1, torch.rand(len(STENCILS), *shape) + 0.1
    assert torch.autograd.gradcheck(fit_plate, [part.double().requires_grad_() for part in parts], fast_mode=True)


def test_the_plate_carries_a_plane_across_what_is_not_trusted():
    rows, columns = torch.meshgrid(torch.arange(20.0), torch.arange(30.0), indexing="ij")
    plane, trust = 5 + 0.3 * rows - 0.1 * columns, torch.full((20, 30), 1e-12)
    trust[[2, 4, 9], [3, 11, 5]] = 1
    stiffness = torch.tensor([1, 1, 1, 0, 0.0])[:, None, None].expand(-1, 20, 30)
    assert (fit_plate(plane * (trust == 1), trust, stiffness) - plane).abs().max() < 1e-3
