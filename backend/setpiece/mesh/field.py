"""The signed distance to the surface on which the depth maps agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..camera.maps import DepthMap
from ..core.kernels import kernel, project
from ..core.threads import spread
from ..core.values import Array

BAND_CELLS, BAND_ERRORS = 2.0, 3.0  # a depth speaks for this many cells around it, or this many of its errors
CELL_ERRORS = 1.5  # cells are no finer than this many errors, which keeps unsure walls smooth
LEAST_ERROR = 0.0015  # cameras are never exact, so no pixel may outvote the rest on its own word
SEEN_THROUGH = 0.4  # the weight of a ray that only passes by, against one that ends nearby


class Votes(NamedTuple):
    distance: Array  # positive in free space; NaN where no map sees
    support: Array  # the share of the vote for a surface nearby
    dissent: Array  # the root mean square of the maps' distances


@dataclass(frozen=True)
class Field:
    maps: Sequence[DepthMap]
    cell_pixels: float

    def cell_sizes(self, depth_map: DepthMap) -> Array:
        """(h, w): the size of cell that each pixel can fill."""
        return depth_map.depth * np.maximum(self.cell_pixels / depth_map.view.focal, CELL_ERRORS * depth_map.error)

    def at(self, points: Array, cells: Array) -> Votes:
        """For points (n, 3) in cells of these sizes."""
        points, cells = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(cells, np.float32)
        sums = np.zeros((len(points), 4), np.float32)
        for m in self.maps:
            pixels = m.depth, m.error, m.normal, m.trusted
            spread(_vote, len(points), points, cells, m.view.projection, m.view.lens, *pixels, self.cell_pixels, sums)
        distance, weight, near, square = (sums / (sums[:, 1:2] + np.float32(1e-30))).T
        return Votes(np.where(weight > 0, distance, np.nan), near, np.sqrt(square))


@kernel
def _vote(
    start: int, stop: int, points: Array, cells: Array, projection: Array, lens: Array,
    depths: Array, errors: Array, normals: Array, trusted: Array, cell_pixels: float, sums: Array,
) -> None:  # fmt: skip
    """Add one map's weighted distance, weight, weight if the surface is near, and weighted square to `sums` (n, 4)."""
    height, width = depths.shape
    for i in range(start, stop):
        column, row, depth = project(projection, points[i, 0], points[i, 1], points[i, 2])
        if not (depth > 0 and 0 <= column < width and 0 <= row < height):
            continue
        x, y = np.uint32(column), np.uint32(row)
        if not trusted[y, x]:
            continue
        # The distance to the pixel's own plane, which is exact on a slope where the nearest pixel's depth is not.
        nx, ny, nz = normals[y, x, 0] / (127 * lens[0]), normals[y, x, 1] / (127 * lens[1]), normals[y, x, 2] / 127
        facing = nx * (x + 0.5 - lens[2]) + ny * (y + 0.5 - lens[3]) + nz
        surface, error = depths[y, x], errors[y, x]
        distance = (facing + nx * (column - x - 0.5) + ny * (row - y - 0.5)) * depth - facing * surface
        own_band = depth * max(BAND_CELLS * cell_pixels / lens[0], BAND_ERRORS * error)
        band = max(BAND_CELLS * cells[i], own_band)
        if distance < -band or depth - surface > 2.5 * band:
            continue
        weight = -facing / (depth * depth * (error * error + LEAST_ERROR**2))
        weight *= SEEN_THROUGH if distance > band else min(1.0, 2.05 + 2 * distance / band)
        sums[i, 0] += weight * min(distance, band)
        sums[i, 1] += weight
        sums[i, 3] += weight * min(distance, band) ** 2
        sums[i, 2] += weight if abs(distance) < 0.5 * own_band and abs(depth - surface) < 1.5 * own_band else 0.0
