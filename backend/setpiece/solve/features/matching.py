"""The features that two photos share: nearest descriptors, then local agreement, then one epipolar geometry."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pycolmap

from ...core.arrays import Bools, Float32, Float64, Int32, Int64, unit
from ...core.kernels import inline, kernel
from .detect import Features

MIN_MATCHES = 12  # seven fit any epipolar geometry
EPIPOLAR_ERROR = 2.0  # working pixels; leaves room for distortion that is not yet known

_RATIO = 0.9  # loose, since the test of local agreement follows
_DIMENSIONS = 64
_RUN = 64  # columns that one maximum rules out together
_BLOCK = 128  # rows of similarities at a time, which then stay in the cache
_SAME_SPOT = 6.0  # working pixels: a runner-up this close is the same point, found twice
_NEIGHBOURHOOD = 90.0  # working pixels
_SUPPORTERS = 2
_SHIFT_SLACK = 0.35  # of the distance to a neighbour; allows for slant that SIFT's frames do not show
_WARP_SLACK = 0.5  # between two neighbours' local warps, relative to their size


@dataclass(frozen=True)
class Matches:
    candidates: Int32  # (n, 2) sites in the first and the second photo, whose surroundings agree
    fits: Bools  # (n,) those that also fit one epipolar geometry
    fundamental: Float64  # (3, 3), from a point in the first to a line in the second

    @cached_property
    def sites(self) -> Int32:
        return self.candidates[self.fits]


def match(first: Features, second: Features, axes: Float32) -> Matches | None:
    if min(len(first.xy), len(second.xy)) < MIN_MATCHES:
        return None
    a, b = nearest(unit(first.descriptors @ axes), unit(second.descriptors @ axes), second.xy)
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
    return Matches(np.column_stack([first.sites[a], second.sites[b]]), found["inlier_mask"], found["F"])


def ransac(error: float, trials: int) -> pycolmap.RANSACOptions:
    options = pycolmap.RANSACOptions()
    options.max_error, options.min_num_trials, options.max_num_trials = error, 20, trials
    options.confidence, options.dyn_num_trials_multiplier, options.random_seed = 0.999, 1.5, 0
    return options


def principal_axes(sample: Float32) -> Float32:
    """(128, 64): the directions in which descriptors differ most. Matching along these alone takes half the time."""
    return np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -_DIMENSIONS:])


def nearest(rows: Float32, columns: Float32, xy: Float64) -> tuple[Int64, Int32]:
    """Indices of unit vectors that are each other's nearest, and clearly nearer than a column elsewhere in `xy`."""
    best, scores = np.empty(len(rows), np.int32), np.empty((len(rows), 2), np.int32)
    column_best = np.zeros(len(columns), np.int32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        # Positive floats sort as their bits do, and only a maximum of integers compiles to vector instructions.
        _best_two((rows[block] @ columns.T).view(np.int32), xy, best[block], scores[block], column_best)
    distances = np.maximum(1 - scores.view(np.float32), 0)
    clear = np.flatnonzero((distances[:, 0] < _RATIO**2 * distances[:, 1]) & (scores[:, 0] == column_best[best]))
    clear = clear[np.argsort(distances[clear, 0], kind="stable")]
    return clear, best[clear]


def _one_to_one(first: Features, second: Features, a: Int64, b: Int32) -> tuple[Int64, Int32]:
    """The earliest match of each site."""
    keep = np.sort(np.unique(first.sites[a], return_index=True)[1])
    keep = keep[np.unique(second.sites[b[keep]], return_index=True)[1]]
    return a[keep], b[keep]


@inline
def _raise_to(column_best: Int32, values: Int32, start: int, stop: int) -> int:
    """Raises a run of `column_best` to `values`, and returns the highest of those."""
    highest = values[start]
    for column in range(np.uint64(start), np.uint64(stop)):
        column_best[column], highest = max(column_best[column], values[column]), max(highest, values[column])
    return highest


@kernel
def _best_two(similarity: Int32, xy: Float64, best: Int32, scores: Int32, column_best: Int32) -> None:
    """Per row of `similarity`: its best column, that score, and the best score at another spot of `xy`."""
    width = similarity.shape[1]
    highest = np.empty(-(-width // _RUN), np.int32)
    for row in range(len(similarity)):
        values, top_run = similarity[row], 0
        for run in range(len(highest)):
            highest[run] = _raise_to(column_best, values, run * _RUN, min(run * _RUN + _RUN, width))
            top_run = run if highest[run] > highest[top_run] else top_run
        at, runner_up = top_run * _RUN, 0
        while values[at] != highest[top_run]:
            at += 1
        for run in range(len(highest)):
            for column in range(run * _RUN, min(run * _RUN + _RUN, width) if highest[run] > runner_up else 0):
                if (
                    values[column] > runner_up
                    and abs(xy[column, 0] - xy[at, 0]) + abs(xy[column, 1] - xy[at, 1]) > _SAME_SPOT
                ):
                    runner_up = values[column]
        best[row], scores[row, 0], scores[row, 1] = at, values[at], runner_up


@inline
def _supports(first: Float64, second: Float64, warps: Float64, one: int, other: int) -> bool:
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
def _agreement(first: Float64, second: Float64, warps: Float64, agree: Bools) -> None:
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
