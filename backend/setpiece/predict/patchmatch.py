"""PatchMatch stereo (Bleyer et al. 2011) for one photo against eight others, one in each SIMD lane.

Each cell of a grid over the photo holds a plane: its inverse depth, and that value's slopes along the photo's columns
and rows. Windows lie on their planes and heed only pixels of about their centre's colour, so edges stay where they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..camera.matchable import Matchable
from ..camera.view import View
from ..core.arrays import Float32, Int64, UInt8, UInt16
from ..core.gather import addresses, interpolate
from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH, fill, least, load, most, total
from ..core.vectors import Vector

SIDE = 5  # a window's taps along each side
UNLIKE = 60  # levels, summed over the channels, at which a tap counts a quarter
NOISE = 2.0  # levels squared, added to both variances
PLAIN = 4.0  # a window with less variance is not searched
BRIGHTNESS = 40  # levels between two windows' means that halve their match
GOOD = 1.6  # a score that needs no random trials, unless a neighbour has just bettered it
LOYALTY = 1.1  # the network's plane stays unless another scores this many times as much
LEAP, TILT, NUDGE = 80, 0.4, 3  # the largest random changes, in pixels, and for the tilt in pixels per pixel
FARTHEST = 8  # cells to the two random neighbours
# The trials of a cell, in order. The neighbours are the two just visited and two random ones.
_OWN, _OFFER, _NEAR, _FAR, _LEAP, _TILT, _NUDGE = 0, 1, 2, 4, 6, 7, 8

Tile = tuple[int, int, int, int]  # left, top, width and height, in cells


class Sources(NamedTuple):
    images: Int64  # as `addresses` gives them
    warps: Float32  # flat (14, WIDTH): a column from `warp` in each lane

    @staticmethod
    def of(photos: Sequence[Matchable], warps: Sequence[Float32]) -> Sources:
        lanes = np.zeros((14, WIDTH), f32)
        lanes[:, : len(warps)] = np.transpose(warps)
        return Sources(addresses([photo.detail for photo in photos]), lanes.ravel())


def warp(view: View, other: View) -> Float32:
    """(14,): from (column, row, 1, inverse depth) to a homogeneous pixel of `other`, and then its last pixel."""
    to_centres = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    return np.array([*(to_centres @ view.warp_to(other)).ravel(), other.width - 1.01, other.height - 1.01], f32)


@inline
def _window(colours: UInt8, detail: UInt16, x: int, y: int, spacing: int, taps: Float32) -> tuple[int, float, float]:
    """Fill `taps` with offsets, weights and weighted deviations. Returns their count, variance and mean."""
    height, width = detail.shape
    count, mass, mean, variance = 0, f32(0), f32(0), f32(0)
    red, green, blue = np.int32(colours[y, x, 0]), np.int32(colours[y, x, 1]), np.int32(colours[y, x, 2])
    for j in range(SIDE):
        row = np.uint32(min(max(y + (j - SIDE // 2) * spacing, 0), height - 1))
        for i in range(SIDE):
            column = np.uint32(min(max(x + (i - SIDE // 2) * spacing, 0), width - 1))
            unlike = abs(colours[row, column, 0] - red) + abs(colours[row, column, 1] - green)
            far = f32(unlike + abs(colours[row, column, 2] - blue)) * f32(1 / UNLIKE)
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
def _axis(warps: Float32, axis: int, x: float, y: float, plane: Vector) -> tuple[Any, Any, Any]:
    """One homogeneous coordinate in the sources, and its slopes."""
    at = 4 * WIDTH * axis
    across, down, shift = load(warps, at), load(warps, at + WIDTH), load(warps, at + 3 * WIDTH)
    value = across * x + down * y + load(warps, at + 2 * WIDTH) + shift * plane[0]
    return value, across + shift * plane[1], down + shift * plane[2]


@inline
def _score(
    plane: Vector, x: float, y: float, reach: float, taps: Float32, window: tuple[int, float, float], sources: Sources
) -> float:
    """The sum of each source's ZNCC to the fourth power, so that one which is blocked adds next to nothing."""
    (count, variance, own), (images, warps) = window, sources
    u, ux, uy = _axis(warps, 0, x, y, plane)
    v, vx, vy = _axis(warps, 1, x, y, plane)
    w, wx, wy = _axis(warps, 2, x, y, plane)
    shrink = fill(1) / most(w, 1e-6)
    u, v = u * shrink, v * shrink
    ux, uy, vx, vy = (ux - u * wx) * shrink, (uy - u * wy) * shrink, (vx - v * wx) * shrink, (vy - v * wy) * shrink
    wide, tall = (most(ux, 0 - ux) + most(uy, 0 - uy)) * reach, (most(vx, 0 - vx) + most(vy, 0 - vy)) * reach
    area = ux * vy - uy * vx
    seen = (u > wide) * (v > tall) * (load(warps, 12 * WIDTH) > u + wide) * (load(warps, 13 * WIDTH) > v + tall)
    seen = seen * (area > 0.1) * (w > 1e-6)
    u, v, ux, uy, vx, vy = u * seen, v * seen, ux * seen, uy * seen, vx * seen, vy * seen
    if not abs(total(u + v + ux + uy + vx + vy)) > 0:  # none sees it, or a NaN would be looked up
        return f32(0)
    mean = square = product = fill(0)
    for k in range(count):
        i, j = taps[k, 0], taps[k, 1]
        value = interpolate(images, u + ux * i + uy * j, v + vx * i + vy * j) - own
        weighted = value * taps[k, 2]
        mean, square, product = mean + weighted, square + weighted * value, product + value * taps[k, 3]
    product, off = most(product, 0), mean * (1 / BRIGHTNESS)
    match = product * product / ((square - mean * mean + NOISE) * (variance + NOISE))
    return total(match * match * seen * least(area * 2, 1) / (off * off + 1))


@inline
def _random(seed: int) -> float:
    """From -1 to 1."""
    mixed = (seed * 0x2C1B3C6D) & 0xFFFFFFFF
    mixed = ((mixed ^ mixed >> 15) * 0x297A2D39) & 0xFFFFFFFF
    return f32((mixed ^ mixed >> 15) & 0xFFFF) * f32(2**-15) - f32(1)


@inline
def _jolted(plane: Vector, trial: int, seed: int, pixel: float) -> Vector:
    """`pixel` is the change of inverse depth that moves a point by its width."""
    a, b, c = _random(seed), _random(seed + 1), _random(seed + 2)
    if trial == _LEAP:
        return plane[0] + a * abs(a) * pixel * f32(LEAP), plane[1] * abs(b), plane[2] * abs(c)
    if trial == _TILT:
        return plane[0], plane[1] + a * pixel * f32(TILT), plane[2] + b * pixel * f32(TILT)
    return plane[0] + a * abs(a) * pixel * f32(NUDGE), plane[1], plane[2]


@inline
def plane_at(planes: Float32, row: int, column: int, right: float, down: float) -> Vector:
    """A cell's plane, so many pixels from its centre."""
    along_x, along_y = planes[row, column, 1], planes[row, column, 2]
    return planes[row, column, 0] + along_x * f32(right) + along_y * f32(down), along_x, along_y


@kernel
def search(
    colours: UInt8, detail: UInt16, focal: float, sources: Sources, planes: Float32, offers: Float32, scores: Float32,
    tile: Tile, spacing: int, turn: int,
) -> None:  # fmt: skip
    """One sweep that improves a tile of `planes` (h, w, 3) and their `scores` (h, w), from the top on even turns.

    A score of -1 is not yet known. A cell with infinity is settled, and one with NaN has nothing to match.
    `offers` holds another plane to try, or zeros. Taps are `spacing` pixels apart.
    """
    (height, width), (left, upper, wide, tall) = scores.shape, tile
    zoom_x, zoom_y = f32(detail.shape[1] / width), f32(detail.shape[0] / height)
    taps, sign, reach = np.empty((SIDE * SIDE, 4), f32), 1 - 2 * (turn & 1), f32(SIDE // 2 * spacing + 0.01)
    for visit in range(wide * tall):
        row, column = divmod(visit if sign > 0 else wide * tall - 1 - visit, wide)
        row, column = row + upper, column + left
        top = scores[row, column]
        if not top < np.inf:
            continue
        x, y = f32(column + 0.5) * zoom_x, f32(row + 0.5) * zoom_y
        best, window, moved = plane_at(planes, row, column, 0, 0), (0, f32(0), f32(0)), False
        for trial in range(_OWN if top < 0 else _OFFER, _NUDGE + 1):
            plane, pixel, seed = best, best[0] / f32(focal), (((row * width + column) * 16 + trial) * 16 + turn) * 3
            if trial >= _LEAP:
                if top > GOOD and not moved:
                    break
                plane = _jolted(best, trial, seed, pixel)
            elif trial >= _NEAR:
                step = sign if trial < _FAR else int(_random(seed) * FARTHEST)
                r, c = (row - step, column) if trial & 1 else (row, column - step)
                if not (0 <= r < height and 0 <= c < width and scores[r, c] > f32(0.7) * top):
                    continue
                plane = plane_at(planes, r, c, (column - c) * zoom_x, (row - r) * zoom_y)
            elif trial == _OFFER:
                plane = plane_at(offers, row, column, 0, 0)
            change = abs(plane[0] - best[0]) + (abs(plane[1] - best[1]) + abs(plane[2] - best[2])) * f32(spacing)
            if not plane[0] > 0 or (_OWN < trial < _LEAP and 2 * change < pixel * max(top, f32(1))):
                continue
            if not window[0]:
                window = _window(colours, detail, int(x), int(y), spacing, taps)
            if window[1] < PLAIN:
                top = f32(np.nan)
                break
            u, v = f32(int(x) + 0.5), f32(int(y) + 0.5)
            centred = plane[0] + plane[1] * (u - x) + plane[2] * (v - y), plane[1], plane[2]
            score = _score(centred, u, v, reach, taps, window, sources)
            if trial == _OWN:
                top = score * f32(LOYALTY)
            elif score > top:
                best, top, moved = plane, score, True
        planes[row, column, 0], planes[row, column, 1], planes[row, column, 2] = best
        scores[row, column] = top
