"""The features that two photos share: nearest descriptors, then local agreement, then one epipolar geometry."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pycolmap

from ..core.kernels import f32, inline, kernel
from ..core.values import Array
from .features import Features
from .sift import DESCRIPTOR_LENGTH

MIN_MATCHES = 12  # seven fit any epipolar geometry
EPIPOLAR_ERROR = 2.0  # working pixels; leaves room for distortion that is not yet known

_RATIO = 0.9  # loose, since the test of local agreement follows
_BLOCK = 256  # rows of similarities at a time, which then stay in the cache
_SAME_SPOT = 6.0  # working pixels: a runner-up this close is the same point, found twice
_NEIGHBOURHOOD = 90.0  # working pixels
_SUPPORTERS = 2
_SHIFT_SLACK = 0.35  # of the distance to a neighbour; allows for slant that SIFT's frames do not show
_WARP_SLACK = 0.5  # between two neighbours' local warps, relative to their size


@dataclass(frozen=True)
class Matches:
    sites: Array  # (m, 2) int32, in the first and the second photo
    fundamental: Array  # (3, 3), from a point in the first to a line in the second


def match(first: Features, second: Features) -> Matches | None:
    if min(len(first.xy), len(second.xy)) < MIN_MATCHES:
        return None
    a, b = nearest(first, second)
    a, b = _one_to_one(first, second, a, b)
    order = np.argsort(first.xy[a, 0], kind="stable")
    a, b = a[order], b[order]
    agree = np.zeros(len(a), np.bool_)
    _agreement(first.xy[a], second.xy[b], second.frames[b] @ np.linalg.inv(first.frames[a]), agree)
    a, b = a[agree], b[agree]
    if len(a) < MIN_MATCHES:
        return None
    found = pycolmap.estimate_fundamental_matrix(first.xy[a], second.xy[b], ransac(EPIPOLAR_ERROR, 1000), False)
    if found is None or found["num_inliers"] < MIN_MATCHES:
        return None
    return Matches(np.column_stack([first.sites[a], second.sites[b]])[found["inlier_mask"]], found["F"])


def ransac(error: float, trials: int) -> pycolmap.RANSACOptions:
    options = pycolmap.RANSACOptions()
    options.max_error, options.min_num_trials, options.max_num_trials = error, 20, trials
    options.confidence, options.dyn_num_trials_multiplier, options.random_seed = 0.999, 1.5, 0
    return options


def nearest(first: Features, second: Features) -> tuple[Array, Array]:
    """Indices of features that are each other's nearest, and clearly nearer than any at another spot."""
    rows, columns = first.descriptors.astype(np.float32), second.descriptors.astype(np.float32)
    best, scores = np.empty(len(rows), np.int32), np.empty((len(rows), 2), np.float32)
    column_best = np.zeros(len(columns), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        _best_two(rows[block] @ columns.T, second.xy, best[block], scores[block], column_best)
    distances = np.maximum(DESCRIPTOR_LENGTH**2 - scores, 0)
    clear = np.flatnonzero((distances[:, 0] < _RATIO**2 * distances[:, 1]) & (scores[:, 0] == column_best[best]))
    clear = clear[np.argsort(distances[clear, 0], kind="stable")]
    return clear, best[clear]


def _one_to_one(first: Features, second: Features, a: Array, b: Array) -> tuple[Array, Array]:
    """The earliest match of each site."""
    keep = np.sort(np.unique(first.sites[a], return_index=True)[1])
    keep = keep[np.unique(second.sites[b[keep]], return_index=True)[1]]
    return a[keep], b[keep]


@kernel
def _best_two(similarity: Array, xy: Array, best: Array, scores: Array, column_best: Array) -> None:
    """Per row of `similarity`: its best column, that score, and the best score at another spot of `xy`."""
    for row in range(len(similarity)):
        values = similarity[row]
        for column in range(len(values)):
            column_best[column] = max(column_best[column], values[column])
        top, runner_up, at = f32(-1), f32(-1), 0
        for column in range(len(values)):
            value = values[column]
            if value > runner_up:
                apart = abs(xy[column, 0] - xy[at, 0]) + abs(xy[column, 1] - xy[at, 1]) > _SAME_SPOT
                if value > top:
                    runner_up = top if apart else runner_up
                    top, at = value, column
                elif apart:
                    runner_up = value
        best[row], scores[row, 0], scores[row, 1] = at, top, runner_up


@inline
def _supports(first: Array, second: Array, warps: Array, one: int, other: int) -> bool:
    dx, dy = first[other, 0] - first[one, 0], first[other, 1] - first[one, 1]
    if not 9 < dx * dx + dy * dy < _NEIGHBOURHOOD**2:
        return False
    miss = reach = difference = size = 0.0
    for axis in range(2):
        expected = warps[one, axis, 0] * dx + warps[one, axis, 1] * dy
        miss += (second[other, axis] - second[one, axis] - expected) ** 2
        reach += expected**2
        for column in range(2):
            difference += (warps[one, axis, column] - warps[other, axis, column]) ** 2
            size += warps[one, axis, column] ** 2
    return miss < _SHIFT_SLACK**2 * reach + 2 and difference < _WARP_SLACK**2 * size


@kernel
def _agreement(first: Array, second: Array, warps: Array, agree: Array) -> None:
    """Marks the matches whose (2, 2) local warps predict where nearby matches go. `first` is sorted by x."""
    start = 0
    for one in range(len(first)):
        while first[start, 0] < first[one, 0] - _NEIGHBOURHOOD:
            start += 1
        supporters, other = 0, start
        while supporters < _SUPPORTERS and other < len(first) and first[other, 0] < first[one, 0] + _NEIGHBOURHOOD:
            supporters += _supports(first, second, warps, one, other)
            other += 1
        agree[one] = supporters == _SUPPORTERS
