"""Finding a small patch of one grey picture in another, to a twentieth of a pixel.

Inverse compositional Lucas-Kanade with an affine warp, blind to gain and offset. A warp is (2, 3), from a patch's
grid, centred on zero, to working pixels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ...core.arrays import Float32, Float64, Int64, UInt8
from ...core.kernels import f32, inline, invert, kernel
from ...core.threads import each
from .detect import WorkingImage

RADIUS = 7
SIDE = 2 * RADIUS + 1

_LEVELS = 4
_BLUR = 0.6  # pixels; keeps noise and aliasing out of the gradients
_STEPS = 12
_SETTLED = 0.015  # grid steps
_WARP_DAMPING = 0.05  # a round blob says nothing about its own rotation
_VALUES = 6  # a template has six rows that give the step of a warp, and then its own values
TEMPLATE_SHAPE = (7, SIDE * SIDE)

_OFFSETS = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1).astype(np.float32)
_ROWS, _COLUMNS = _OFFSETS[0].copy(), _OFFSETS[1].copy()
_WINDOW = np.exp(-(_OFFSETS**2).sum(axis=0) / (2 * (0.6 * RADIUS) ** 2))
_WINDOW /= _WINDOW.sum()


class Pyramids(NamedTuple):
    """Every photo at several sizes, in one array, so that a kernel can follow a point through them."""

    pixels: UInt8  # (n,) uint8
    layout: Int64  # (photos, levels, 3): start, width, height
    zoom: Float64  # (photos, 2): pixels of the first level in a working pixel


def stack(pictures: Sequence[WorkingImage]) -> Pyramids:
    sizes = np.array([[-(-np.array(p.grey.shape[::-1]) // 2**level) for level in range(_LEVELS)] for p in pictures])
    areas = sizes.prod(axis=2)
    layout = np.dstack([areas.cumsum().reshape(areas.shape) - areas, sizes])
    pixels = np.empty(areas.sum(), np.uint8)

    def fill(photo: int) -> None:
        image = cv2.GaussianBlur(pictures[photo].grey, (5, 5), _BLUR)
        for start, _, _ in layout[photo]:
            pixels[start : start + image.size] = image.ravel()
            image = cv2.pyrDown(image)

    list(each(fill, range(len(pictures))))
    return Pyramids(pixels, layout, sizes[:, 0] / [picture.size for picture in pictures])


@inline
def step_of(warp: Float64) -> float:
    """The size of a grid step in working pixels."""
    return math.sqrt(abs(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0]))


@kernel
def sample(pyramids: Pyramids, photo: int, warp: Float64, radius: int, out: Float32) -> bool:
    """The grid up to `radius`, row by row, from the level that suits its step. False if it leaves the picture."""
    zoom_x, zoom_y, level = pyramids.zoom[photo, 0], pyramids.zoom[photo, 1], 0
    while level < _LEVELS - 1 and step_of(warp) * zoom_x > 1.8 * (1 << level):
        level += 1
    start, width, height = (
        pyramids.layout[photo, level, 0],
        pyramids.layout[photo, level, 1],
        pyramids.layout[photo, level, 2],
    )
    shrink = 1 / (1 << level)
    x0, y0 = f32((warp[0, 2] * zoom_x - 0.5) * shrink), f32((warp[1, 2] * zoom_y - 0.5) * shrink)
    xx, xy = f32(warp[0, 0] * zoom_x * shrink), f32(warp[0, 1] * zoom_x * shrink)
    yx, yy = f32(warp[1, 0] * zoom_y * shrink), f32(warp[1, 1] * zoom_y * shrink)
    reach_x, reach_y = radius * (abs(xx) + abs(xy)) + 0.01, radius * (abs(yx) + abs(yy)) + 0.01
    if not (reach_x < x0 < width - 1 - reach_x and reach_y < y0 < height - 1 - reach_y):
        return False
    pixels, index, one, stride = pyramids.pixels, np.uint64(0), np.uint64(1), np.uint64(width)
    for row in range(-radius, radius + 1):
        for column in range(-radius, radius + 1):
            x, y = x0 + xx * f32(column) + xy * f32(row), y0 + yx * f32(column) + yy * f32(row)
            left, top = np.int32(x), np.int32(y)
            across, down, at = x - f32(left), y - f32(top), np.uint64(start + top * width + left)
            upper = f32(pixels[at]) + (f32(pixels[at + one]) - f32(pixels[at])) * across
            lower = f32(pixels[at + stride]) + (f32(pixels[at + stride + one]) - f32(pixels[at + stride])) * across
            out[index] = upper + (lower - upper) * down
            index += one
    return True


@inline
def _dot(first: Float32, second: Float32) -> float:
    total = f32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@inline
def _weighted_dot(first: Float32, second: Float32) -> float:
    total = f32(0)
    for index in range(len(first)):
        total += first[index] * second[index] * _WINDOW[index]
    return total


@inline
def _add(target: Float32, factor: float, source: Float32) -> None:
    for index in range(len(target)):
        target[index] += f32(factor) * source[index]


@inline
def _standardise(values: Float32) -> float:
    """To a mean of zero and a deviation of one under the window; returns the deviation that they had."""
    mean = _dot(values, _WINDOW)
    for index in range(len(values)):
        values[index] -= mean
    deviation = math.sqrt(_weighted_dot(values, values)) + 1e-3
    for index in range(len(values)):
        values[index] *= f32(1 / deviation)
    return deviation


@kernel
def prepare(pyramids: Pyramids, photo: int, warp: Float64, template: Float32) -> float:
    """Fills `template`; returns how far, in squared grid steps, a unit of mismatch moves it. NaN off the picture."""
    wide = np.empty((SIDE + 2) ** 2, np.float32)
    if not sample(pyramids, photo, warp, RADIUS + 1, wide):
        return math.nan
    slopes, values = np.empty((6, SIDE * SIDE), np.float32), template[_VALUES]
    for index in range(SIDE * SIDE):
        at = (index // SIDE + 1) * (SIDE + 2) + index % SIDE + 1
        values[index] = wide[at]
        for axis, step in enumerate((1, SIDE + 2)):
            slopes[3 * axis + 2, index] = slope = (wide[at + step] - wide[at - step]) * f32(0.5)
            slopes[3 * axis, index], slopes[3 * axis + 1, index] = slope * _COLUMNS[index], slope * _ROWS[index]
    deviation, normal = _standardise(values), np.empty((6, 6))
    for a in range(6):
        mean, gain = _dot(slopes[a], _WINDOW), f32(_weighted_dot(slopes[a], values))
        for index in range(SIDE * SIDE):
            slopes[a, index] = (slopes[a, index] - mean - gain * values[index]) * f32(1 / deviation)
        for b in range(a + 1):
            normal[a, b] = normal[b, a] = _weighted_dot(slopes[a], slopes[b])
        normal[a, a] += 1e-6 if a % 3 == 2 else _WARP_DAMPING
    invert(normal)
    for a in range(6):
        template[a] = 0
        for b in range(6):
            _add(template[a], normal[a, b], slopes[b])
    return normal[2, 2] + normal[5, 5]


@kernel
def follow(pyramids: Pyramids, photo: int, template: Float32, warp: Float64, values: Float32) -> float:
    """Moves `warp` onto the template's patch. Returns their correlation, or 0 if it does not settle."""
    for attempt in range(_STEPS):
        if not sample(pyramids, photo, warp, RADIUS, values):
            break
        _standardise(values)
        correlation = _weighted_dot(values, template[_VALUES])
        if correlation < min(0.2 + 0.15 * attempt, 0.7):  # most patches that will fail show it early
            break
        a, b, x = (
            _weighted_dot(values, template[0]),
            _weighted_dot(values, template[1]),
            _weighted_dot(values, template[2]),
        )
        c, d, y = (
            _weighted_dot(values, template[3]),
            _weighted_dot(values, template[4]),
            _weighted_dot(values, template[5]),
        )
        for axis in range(2):  # composes with the step's inverse, to first order
            across, down = warp[axis, 0], warp[axis, 1]
            warp[axis, 0], warp[axis, 1] = across * (1 - a) - down * c, down * (1 - d) - across * b
            warp[axis, 2] -= warp[axis, 0] * x + warp[axis, 1] * y
        if x * x + y * y < _SETTLED**2:
            return correlation
    return 0.0
