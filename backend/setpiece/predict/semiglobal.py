"""Semi-global aggregation of a full plane sweep (Hirschmüller 2008): the network's first guess at depth."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from ..core.arrays import Float32, Int16
from ..core.kernels import f32, inline, kernel
from .costs import match
from .stereo import Level

# Penalties on costs from 0 to 510, tuned on procedural scenes. A jump is cheaper across an edge in the picture.
STEP, JUMP, EDGE_CONTRAST = 150, 1500, 0.1
CUES = 7
_WALL = 10000  # beyond the first and the last plane

i16 = np.int16


def sweep(level: Level) -> tuple[Float32, Float32]:
    """The best disparity (h, w), and (h, w, CUES) signs of whether it is right, each of a size near one."""
    height, width = level.grey.shape
    costs = match(level, level.tilt[None], np.arange(level.planes))
    # Planes go last, so that a pixel's costs lie side by side in vector registers.
    volume = cv2.transpose(np.add(costs[:, 0], costs[:, 1], dtype=i16).reshape(len(costs), -1))
    volume = volume.reshape(height, width, -1)
    plane, cues = np.empty((height, width), f32), np.empty((height, width, CUES), f32)
    _choose(volume, aggregate(volume, level.grey), plane, cues)
    return plane + level.tilt, cues


@kernel
def aggregate(volume: Int16, grey: Float32) -> Int16:
    """The sum of the cheapest paths from left, right, above and below, for costs (h, w, planes) int16."""
    height, width, planes = volume.shape
    total = np.zeros_like(volume)
    for sign in (1, -1):
        # Each path has its last pixel's costs and room for the next, less their least, between two walls.
        paths = np.full((width + 1, 2, planes + 2), _WALL, i16)
        paths[:, :, 1:-1] = 0
        for down in range(height):
            y = down if sign > 0 else height - 1 - down
            paths[width, 0, 1:-1] = 0
            for along in range(width):
                x = along if sign > 0 else width - 1 - along
                beside, above = grey[y, x - sign if along else x], grey[y - sign if down else y, x]
                _extend(volume, total, y, x, paths, width, along & 1, abs(grey[y, x] - beside))
                _extend(volume, total, y, x, paths, x, down & 1, abs(grey[y, x] - above))
    return total


@inline
def _extend(volume: Int16, total: Int16, y: int, x: int, paths: Int16, path: int, last: int, contrast: float) -> None:
    jump, least = i16(STEP + (JUMP - STEP) / (1 + contrast / EDGE_CONTRAST)), i16(_WALL)
    before, after = paths[path, last], paths[path, 1 - last, 1:]
    for d in range(volume.shape[2]):
        after[d] = i16(volume[y, x, d] + min(min(before[d + 1], jump), i16(min(before[d], before[d + 2]) + STEP)))
        least = min(least, after[d])
    for d in range(volume.shape[2]):
        total[y, x, d] += after[d]
        after[d] -= least


@inline
def _least(costs: Int16) -> Any:
    least = i16(_WALL)
    for d in range(len(costs)):
        least = min(least, costs[d])
    return least


@inline
def _first(costs: Int16, value: int) -> int:
    first = i16(_WALL)
    for d in range(len(costs)):
        first = min(first, i16(d) if costs[d] == value else i16(_WALL))
    return np.int64(first)  # type: ignore[return-value]


@kernel
def _choose(volume: Int16, total: Int16, plane: Float32, cues: Float32) -> None:
    height, width, planes = volume.shape
    for y in range(height):
        for x in range(width):
            raw, summed = volume[y, x], total[y, x]
            least, least_raw = _least(summed), _least(raw)
            best = _first(summed, least)
            rival = min(_least(summed[: max(best - 2, 0)]), _least(summed[best + 3 :]))
            below, above = summed[max(best - 1, 0)] - least, summed[min(best + 1, planes - 1)] - least
            plane[y, x] = best + (below - above) / (2 * max(below, above) + 1e-6)
            near = raw[max(best - 1, 0)] - raw[min(best + 1, planes - 1)]
            wide = raw[max(best - 2, 0)] + raw[min(best + 2, planes - 1)] - 2 * raw[best]
            cues[y, x, 0] = raw[best] / 128 - 2
            cues[y, x, 1] = (least - 4 * raw[best]) / 400
            cues[y, x, 2] = np.sqrt(f32(rival - least)) / 16 - 1
            cues[y, x, 3] = (raw[best] - least_raw) / 100
            cues[y, x, 4] = wide / 200
            cues[y, x, 5] = near / 100
            cues[y, x, 6] = min(best, planes - 1 - best) < 2
