"""PatchMatch stereo (Bleyer et al. 2011) for one photo against eight others, one in each SIMD lane.

Each cell of a grid over the photo holds a plane: its inverse depth, and that value's slopes along the photo's columns
and rows. Windows lie on their planes, and heed only pixels of about their centre's colour, so edges stay where they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..camera.view import View
from ..core.gather import interpolate, stacked
from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH, fill, least, load, most, total
from ..core.values import Array
from ..core.vectors import Vector

SIDE, SPACING = 5, 2  # a window's taps along each side, and the pixels between them
UNLIKE = 60  # levels, summed over the channels, at which a tap counts a quarter
NOISE = 2.0  # levels squared, added to both variances: a plain window matches nothing
BRIGHTNESS = 40  # levels between two windows' means that halve their match
_REACH = SIDE // 2 * SPACING + 0.01
_NEIGHBOURS = 4
P = np.array([1.6, 4, 0.5, 1.1, 80, 0.4, 8, 0, 60, 2, 2], f32)


class Sources(NamedTuple):
    pixels: Array
    layout: Array
    warps: Array  # flat (14, WIDTH): from (column, row, 1, inverse depth) to a homogeneous pixel; the last pixel

    @staticmethod
    def of(view: View, others: Sequence[View], details: Sequence[Array]) -> Sources:
        warps, to_centres = np.zeros((14, WIDTH), f32), np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        for lane, other in enumerate(others):
            turn = other.calibration @ other.rotation @ view.rotation.T @ np.linalg.inv(view.calibration)
            warp = to_centres @ np.column_stack([turn, other.projection @ np.append(view.centre, 1)])
            warps[:, lane] = *warp.ravel(), other.width - 1.01, other.height - 1.01
        return Sources(*stacked(details), warps.ravel())


@inline
def _window(colours: Array, detail: Array, x: int, y: int, taps: Array, P: Array) -> tuple[int, float, float]:
    """Fill `taps` with offsets, weights and weighted deviations. Returns their count, variance and mean."""
    height, width = detail.shape
    count, mass, mean, variance = 0, f32(0), f32(0), f32(0)
    red, green, blue = np.int32(colours[y, x, 0]), np.int32(colours[y, x, 1]), np.int32(colours[y, x, 2])
    for j in range(SIDE):
        row = np.uint32(min(max(y + (j - SIDE // 2) * SPACING, 0), height - 1))
        for i in range(SIDE):
            column = np.uint32(min(max(x + (i - SIDE // 2) * SPACING, 0), width - 1))
            unlike = abs(colours[row, column, 0] - red) + abs(colours[row, column, 1] - green)
            far = f32(unlike + abs(colours[row, column, 2] - blue)) * (f32(1) / P[8])
            weight, value = f32(1) / (f32(1) + far * far) ** 2, f32(detail[row, column] & 255)
            taps[count, 0], taps[count, 1] = np.int32(column) - x, np.int32(row) - y
            taps[count, 2], taps[count, 3] = weight, value
            if weight > f32(0.03):
                count, mass, mean = count + 1, mass + weight, mean + weight * value
    mean /= mass
    for k in range(count):
        weight, value = taps[k, 2] / mass, taps[k, 3] - mean
        taps[k, 2], taps[k, 3] = weight, weight * value
        variance += weight * value * value
    return count, variance, mean


@inline
def _axis(warps: Array, axis: int, x: float, y: float, plane: Vector) -> tuple[Any, Any, Any]:
    """One homogeneous coordinate in the sources, and its slopes."""
    at = 4 * WIDTH * axis
    across, down, shift = load(warps, at), load(warps, at + WIDTH), load(warps, at + 3 * WIDTH)
    value = across * x + down * y + load(warps, at + 2 * WIDTH) + shift * plane[0]
    return value, across + shift * plane[1], down + shift * plane[2]


@inline
def _score(plane: Vector, x: float, y: float, taps: Array, window: tuple[int, float, float], sources: Sources, P: Array) -> float:
    """The sum of each source's ZNCC to the fourth power, so that one which is blocked adds next to nothing."""
    (count, variance, own), (pixels, layout, warps) = window, sources
    u, ux, uy = _axis(warps, 0, x, y, plane)
    v, vx, vy = _axis(warps, 1, x, y, plane)
    w, wx, wy = _axis(warps, 2, x, y, plane)
    shrink = fill(1) / most(w, 1e-6)
    u, v = u * shrink, v * shrink
    ux, uy, vx, vy = (ux - u * wx) * shrink, (uy - u * wy) * shrink, (vx - v * wx) * shrink, (vy - v * wy) * shrink
    wide, tall = (most(ux, 0 - ux) + most(uy, 0 - uy)) * _REACH, (most(vx, 0 - vx) + most(vy, 0 - vy)) * _REACH
    area = ux * vy - uy * vx
    seen = (u > wide) * (v > tall) * (load(warps, 12 * WIDTH) > u + wide) * (load(warps, 13 * WIDTH) > v + tall)
    seen = seen * (area > 0.1) * (w > 1e-6)
    u, v, ux, uy, vx, vy = u * seen, v * seen, ux * seen, uy * seen, vx * seen, vy * seen
    if not abs(total(u + v + ux + uy + vx + vy)) > 0:  # none sees it, or a NaN would be looked up
        return f32(0)
    mean = square = product = fill(0)
    for k in range(count):
        i, j = taps[k, 0], taps[k, 1]
        value = interpolate(pixels, layout, u + ux * i + uy * j, v + vx * i + vy * j) - own
        weighted = value * taps[k, 2]
        mean, square, product = mean + weighted, square + weighted * value, product + value * taps[k, 3]
    product, off = most(product, 0), mean * (1 / BRIGHTNESS)
    match = product * product / ((square - mean * mean + P[9]) * (variance + P[9]))
    match = most(match - P[7], 0) * (1 / (1 - P[7]))
    return total(match * match * seen * least(area * P[10], 1) / (off * off + 1))


@inline
def _random(seed: int) -> float:
    """From -1 to 1."""
    mixed = (seed * 0x2C1B3C6D) & 0xFFFFFFFF
    mixed = ((mixed ^ mixed >> 15) * 0x297A2D39) & 0xFFFFFFFF
    return f32((mixed ^ mixed >> 15) & 0xFFFF) * f32(2**-15) - f32(1)


@inline
def _jolted(plane: Vector, kind: int, seed: int, pixel: float, P: Array) -> Vector:
    """A leap in depth, a tilt or a nudge. `pixel` is the change of inverse depth that moves a point by its width."""
    a, b, c = _random(seed), _random(seed + 1), _random(seed + 2)
    if kind == 0:
        return plane[0] + a * abs(a) * pixel * P[4], plane[1] * abs(b), plane[2] * abs(c)
    if kind == 1:
        return plane[0], plane[1] + a * pixel * P[5], plane[2] + b * pixel * P[5]
    return plane[0] + a * abs(a) * pixel * f32(3), plane[1], plane[2]


@kernel
def search(
    colours: Array, detail: Array, focal: float, sources: Sources, planes: Array, offers: Array, scores: Array, turn: int, P: Array
) -> int:  # fmt: skip
    """One sweep that improves `planes` (h, w, 3) and their `scores` (h, w) in place, from the top on even turns.

    A score of -1 is not yet known, and a cell with NaN is left alone. `offers` holds another plane to try, or zeros.
    """
    height, width = scores.shape
    zoom_x, zoom_y = f32(detail.shape[1] / width), f32(detail.shape[0] / height)
    taps, sign = np.empty((SIDE * SIDE, 4), f32), 1 - 2 * (turn & 1)
    evals = 0
    for cell in range(scores.size):
        row, column = divmod(cell if sign > 0 else scores.size - 1 - cell, width)
        best, top = (planes[row, column, 0], planes[row, column, 1], planes[row, column, 2]), scores[row, column]
        if np.isnan(top):
            continue
        x, y = f32(column + 0.5) * zoom_x, f32(row + 0.5) * zoom_y
        centre_x, centre_y, window = f32(int(x) + 0.5), f32(int(y) + 0.5), (0, f32(0), f32(0))
        moved = False
        for trial in range(0 if top < 0 else 1, _NEIGHBOURS + 5):
            plane, pixel, seed = best, best[0] / f32(focal), ((cell * 16 + trial) * 16 + turn) * 3
            if trial == 1:
                plane = offers[row, column, 0], offers[row, column, 1], offers[row, column, 2]
            elif 2 <= trial < 2 + _NEIGHBOURS:
                step = sign if trial < 4 else int(_random(seed) * P[6])
                r, c = (row - step, column) if trial & 1 else (row, column - step)
                if not (0 <= r < height and 0 <= c < width and scores[r, c] > f32(0.7) * top):
                    continue
                across, down = planes[r, c, 1], planes[r, c, 2]
                plane = planes[r, c, 0] + across * f32(column - c) * zoom_x + down * f32(row - r) * zoom_y, across, down
            elif trial:
                if top > P[0] and not moved:
                    break
                plane = _jolted(best, trial - 2 - _NEIGHBOURS, seed, pixel, P)
            change = abs(plane[0] - best[0]) + (abs(plane[1] - best[1]) + abs(plane[2] - best[2])) * f32(_REACH / 2)
            if not plane[0] > 0 or (0 < trial < 2 + _NEIGHBOURS and change < P[2] * pixel * max(top, f32(1))):
                continue
            if not window[0]:
                window = _window(colours, detail, int(x), int(y), taps, P)
            if window[1] < P[1]:
                top = f32(np.nan)
                break
            centred = plane[0] + plane[1] * (centre_x - x) + plane[2] * (centre_y - y), plane[1], plane[2]
            score = _score(centred, centre_x, centre_y, taps, window, sources, P)
            evals += 1
            if score > top:
                best, top, moved = plane, score if trial else score * P[3], trial > 0
        planes[row, column, 0], planes[row, column, 1], planes[row, column, 2] = best
        scores[row, column] = top
    return evals
