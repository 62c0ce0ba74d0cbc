"""Gives each piece of surface to the one photo that shows it best, so that merged splats hold no duplicates."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ..camera.covisibility import Covisibility
from ..camera.maps import UNKNOWN, DepthMap
from ..core.arrays import Bools, Float32, Float64
from ..core.kernels import kernel, project
from ..core.paged import PagedList
from ..core.threads import each

GUESSED = 4.0  # how much worse an untrusted pixel ranks: it only fills what no photo is sure of
WILD = 0.1  # of the depth: an unmatched pixel with a larger likely error would float, and is left to the distant shell
FAVOUR = 1.5  # of the first photo over the last, so that near ties do not break a surface into confetti
_NO_CLAIM = 1e30  # worse than any depth, and yet not the background


def _coarseness(depth_map: DepthMap) -> Float32:
    """(h, w): how large a pixel is on the surface, worsened by doubt. Infinite for the background."""
    slant = cv2.blur(np.sqrt(depth_map.stretch / np.float32(32)), (15, 15))
    unsure = cv2.blur(np.minimum(depth_map.error * np.float32(depth_map.view.focal), 20), (15, 15))
    size = depth_map.depth / np.float32(depth_map.view.focal) * slant * (1 + 0.1 * unsure)
    size[depth_map.error >= UNKNOWN] = _NO_CLAIM
    return np.where(depth_map.background, np.inf, np.where(depth_map.trusted, size, size * GUESSED)).astype(np.float32)


@kernel
def _cede(
    points: Float32, error: Float32, trusted: Bools, rank: Float32, projection: Float64,
    their_depth: Float32, their_error: Float32, their_rank: Float32, kept: Bools,
) -> None:  # fmt: skip
    """Clear `kept` where another map has the surface at a better rank, or sees past a guess."""
    for y in range(rank.shape[0]):
        for x in range(rank.shape[1]):
            if not kept[y, x]:
                continue
            column, row, depth = project(projection, points[y, x, 0], points[y, x, 1], points[y, x, 2])
            if not (depth > 0 and 1 <= column < their_rank.shape[1] - 1 and 1 <= row < their_rank.shape[0] - 1):
                continue
            there = np.uint32(row), np.uint32(column)
            gap, slack = their_depth[there] / depth - 1, min(0.008 + 3 * (error[y, x] + their_error[there]), 0.15)
            better_there = abs(gap) < slack and their_rank[there] < rank[y, x]
            seen_past = their_rank[there] == np.inf or (gap > slack and their_rank[there] < 2 * rank[y, x])
            if better_there or (seen_past and not trusted[y, x]):
                kept[y, x] = False


def owned_pixels(maps: Sequence[DepthMap]) -> Sequence[Bools]:
    """For each map, (h, w) bool."""
    covisibility, ranks = Covisibility([m.view for m in maps]), PagedList(each(_coarseness, maps))
    places = np.argsort(np.argsort([np.median(rank[::8, ::8]) for rank in ranks], kind="stable"))
    ranks = PagedList(
        rank * np.float32(FAVOUR ** (place / len(maps))) for rank, place in zip(ranks, places, strict=True)
    )

    def owned(index: int) -> Bools:
        own, rank = maps[index], ranks[index]
        points, kept = own.view.lift(own.depth), ~own.background & ((own.error < WILD) | (own.opacity > 127))
        sample = points[::16, ::16].reshape(-1, 3)
        for rival in covisibility.nearby(index, sample):
            if (other := maps[rival]).view.shows(sample).any():
                theirs = other.view.projection, other.depth, other.error, ranks[rival]
                _cede(points, own.error, own.trusted, rank, *theirs, kept)
        return kept

    return PagedList(each(owned, range(len(maps))))
