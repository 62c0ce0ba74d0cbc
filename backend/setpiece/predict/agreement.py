"""Holds each depth map to the others: which of its pixels are fit to build on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..camera.covisibility import Covisibility
from ..camera.maps import DepthMap
from ..core.arrays import Bools, Float32, Float64, Floats
from ..core.kernels import kernel, project
from ..core.paged import PagedList
from ..core.threads import each

NEAR_WITNESSES, FAR_WITNESSES = 7, 5  # the nearest photos tend to make the same mistake
# Errors are shares of the depth. A pixel this sure stands unless others see through it; the rest need a second view.
SURE, HOPELESS = 0.006, 0.05
SECONDED = 0.7  # the support that the rest need; a witness as sure as the pixel itself gives 1


@kernel
def _testify(
    points: Floats, error: Float32, projection: Float64, their_depth: Float32, their_error: Float32,
    their_background: Bools, support: Float32, doubt: Float32,
) -> None:  # fmt: skip
    """Add another map's word to `support` where it puts the surface at the point, and to `doubt` where beyond it."""
    for y in range(error.shape[0]):
        for x in range(error.shape[1]):
            column, row, depth = project(projection, points[y, x, 0], points[y, x, 1], points[y, x, 2])
            if not (depth > 0 and 0 <= column < their_depth.shape[1] and 0 <= row < their_depth.shape[0]):
                continue
            theirs = their_error[int(row), int(column)]
            gap = their_depth[int(row), int(column)] / depth - 1
            weight = error[y, x] / (error[y, x] + theirs) * 2
            if their_background[int(row), int(column)]:
                doubt[y, x] += 1
            elif abs(gap) < min(0.004 + 1.5 * (error[y, x] + theirs), 0.03):
                support[y, x] += weight
            elif gap > 0.01 + 3 * theirs:
                doubt[y, x] += weight


def witnesses(index: int, covisibility: Covisibility, points: Floats) -> list[int]:
    sample = points[:: len(points) // 16 + 1, :: points.shape[1] // 16 + 1].reshape(-1, 3)
    sight = sample - covisibility.centres[index]

    def shared(other: int) -> float:
        theirs = sample - covisibility.centres[other]
        cosine = (sight * theirs).sum(1) / (np.linalg.norm(sight, axis=1) * np.linalg.norm(theirs, axis=1))
        return float(covisibility.views[other].shows(sample) @ (1 + cosine))

    ranked = sorted(((shared(other), other) for other in covisibility.nearby(index, sample)), key=lambda pair: -pair[0])
    others = [other for share, other in ranked if share > 0]
    rest = others[NEAR_WITNESSES:]
    return others[:NEAR_WITNESSES] + rest[:: len(rest) // FAR_WITNESSES + 1]


def cross_check(maps: Sequence[DepthMap]) -> Sequence[DepthMap]:
    covisibility = Covisibility([m.view for m in maps])

    def checked(index: int) -> DepthMap:
        own = maps[index]
        points = own.view.lift(own.depth)
        support, doubt = np.zeros((2, *own.depth.shape), np.float32)
        others = witnesses(index, covisibility, points)
        for other in map(maps.__getitem__, others):
            _testify(
                points, own.error, other.view.projection, other.depth, other.error, other.background, support, doubt
            )
        stands = (own.error < SURE) | (support > min(0.3 * len(others), SECONDED))
        return replace(own, trusted=own.trusted & stands & (own.error < HOPELESS) & (doubt < 0.7 + support))

    return PagedList(each(checked, range(len(maps))))
