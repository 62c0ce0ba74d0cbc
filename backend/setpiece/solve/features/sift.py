"""SIFT (Lowe 2004) with RootSIFT descriptors.

Blobs are chosen before they are described, and described from a fixed grid of samples. That takes a fraction of the
time of OpenCV's SIFT, and lets the choice cover the whole picture.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from ...core.arrays import Bools, Float32, Float64, Int64, UInt8
from ...core.kernels import bilinear, f32, inline, kernel

DESCRIPTOR_LENGTH = 512

_LAYERS = 3  # searched in each octave
_SIGMAS = 1.6 * 2 ** (np.arange(_LAYERS + 3) / _LAYERS)
_BLURS = np.sqrt(np.diff(_SIGMAS**2, prepend=0.7**2))  # from each layer to the next; a photo brings 0.7 of its own
_CONTRAST = 0.5  # grey levels: a seventh of the usual, for plain walls; richer photos reach their count far above it
_EDGE_RATIO = 12.0
_BORDER = 4
_CELLS = 8  # along each side; a blob's strength counts for less the more are stronger in its cell
_TURN_GRID, _TURN_BINS = 11, 36
_SECOND_TURN = 0.8  # a second orientation this strong gives a second feature
_GRID = 16  # samples along a descriptor's side, which is 15 sigmas


def sift(image: Float32, count: int) -> tuple[Float64, Float64, UInt8]:
    """About `count` features: positions (n, 2), frames (n, 2, 2) two sigmas long, and descriptors (n, 128) uint8."""
    octaves = _scale_space(image)
    blobs = [_blobs(layers) for layers in octaves]
    octave_of = np.repeat(np.arange(len(blobs)), [len(found) for found in blobs])
    found = np.concatenate(blobs)
    chosen = _choose(found[:, :2] * 2.0 ** octave_of[:, None] / image.shape[::-1], found[:, 3], count)
    shapes, descriptors = [], []
    for octave, layers in enumerate(octaves):
        own = found[chosen[octave_of[chosen] == octave]]
        shape, descriptor = np.empty((2 * len(own), 4)), np.empty((2 * len(own), 128), np.uint8)
        made = _describe(layers, own, shape, descriptor)
        shapes.append((shape[:made] - [0.5, 0.5, 0, 0]) * 2**octave + [0.5, 0.5, 0, 0])
        descriptors.append(descriptor[:made])
    x, y, cos, sin = np.concatenate(shapes).T
    frames = 2 * np.column_stack([cos, -sin, sin, cos]).reshape(-1, 2, 2)
    return np.column_stack([x, y]), frames, np.concatenate(descriptors)


def _scale_space(image: Float32) -> list[Float32]:
    """Each octave's (6, h, w) ever more blurred layers."""
    octaves: list[Float32] = []
    base = _blur(image.astype(np.float32), _BLURS[0])
    while not octaves or min(base.shape) > 6 * _BORDER:
        layers = np.empty((len(_SIGMAS), *base.shape), np.float32)
        layers[0] = base
        for layer in range(1, len(layers)):
            _blur(layers[layer - 1], _BLURS[layer], layers[layer])
        octaves.append(layers)
        base = layers[_LAYERS, ::2, ::2]
    return octaves


def _blur(image: Float32, sigma: float, out: Float32 | None = None) -> Float32:
    side = 2 * round(2.8 * sigma) + 1
    return cv2.GaussianBlur(image, (side, side), sigma, dst=out)


def _blobs(layers: Float32) -> Float64:
    """(n, 4): x, y, fractional layer and strength of the extrema of the layers' differences."""
    found = np.empty((layers[0].size // 16 + 1, 4))
    return found[: _extrema(layers, found)].copy()


def _choose(places: Float64, strengths: Float64, count: int) -> Int64:
    """`places` run from 0 to 1."""
    cells = (places * _CELLS).astype(int) @ [1, _CELLS + 1]
    order = np.lexsort((-strengths, cells))
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return np.sort(order[np.argsort(-strengths[order] / np.sqrt(ranks + 4), kind="stable")[:count]])


@inline
def _difference(layers: Float32, layer: int, y: int, x: int) -> float:
    return layers[layer + 1, y, x] - layers[layer, y, x]


@inline
def _flag_row(rows: Float32, y: int, flags: Bools) -> None:
    """Which pixels of a row are extrema in their own layer. `rows` holds the last three rows of differences."""
    above, here, below = rows[(y - 1) % 3], rows[y % 3], rows[(y + 1) % 3]
    for x in range(len(flags) - 2):
        value = here[x + 1]
        around = (here[x], here[x + 2], above[x], above[x + 1], above[x + 2], below[x], below[x + 1], below[x + 2])
        flags[x + 1] = (value > max(*around, f32(_CONTRAST))) | (value < min(*around, f32(-_CONTRAST)))


@inline
def _beats_other_layers(layers: Float32, layer: int, y: int, x: int) -> bool:
    value = _difference(layers, layer, y, x)
    for other in (layer - 1, layer + 1):
        for row in range(y - 1, y + 2):
            for column in range(x - 1, x + 2):
                if (value - _difference(layers, other, row, column)) * value < 0:
                    return False
    return True


@inline
def _locate(layers: Float32, layer: int, y: int, x: int, blob: Float64) -> bool:
    """Fits a parabola to an extremum. False for one on an edge."""
    value = _difference(layers, layer, y, x)
    left, right = _difference(layers, layer, y, x - 1), _difference(layers, layer, y, x + 1)
    up, down = _difference(layers, layer, y - 1, x), _difference(layers, layer, y + 1, x)
    finer, coarser = _difference(layers, layer - 1, y, x), _difference(layers, layer + 1, y, x)
    xx, yy = left + right - 2 * value, up + down - 2 * value
    xy = (_difference(layers, layer, y + 1, x + 1) - _difference(layers, layer, y + 1, x - 1)) / 4
    xy -= (_difference(layers, layer, y - 1, x + 1) - _difference(layers, layer, y - 1, x - 1)) / 4
    determinant = xx * yy - xy * xy
    blob[0] = x + 0.5 - (yy * (right - left) - xy * (down - up)) / (2 * determinant)
    blob[1] = y + 0.5 - (xx * (down - up) - xy * (right - left)) / (2 * determinant)
    blob[2] = layer - (coarser - finer) / (2 * (coarser + finer - 2 * value))
    blob[3] = abs(value)
    near = abs(blob[0] - x - 0.5) < 1.5 and abs(blob[1] - y - 0.5) < 1.5 and abs(blob[2] - layer) < 1
    return near and (xx + yy) ** 2 * _EDGE_RATIO < (_EDGE_RATIO + 1) ** 2 * determinant


@kernel
def _extrema(layers: Float32, found: Float64) -> int:
    _, height, width = layers.shape
    count, rows, flags = 0, np.empty((3, width), np.float32), np.zeros(width, np.bool_)
    for layer in range(1, _LAYERS + 1):
        for y in range(_BORDER - 2, height - _BORDER):
            newest, upper, lower = rows[(y + 1) % 3], layers[layer + 1, y + 1], layers[layer, y + 1]
            for x in range(width):
                newest[x] = upper[x] - lower[x]
            if y < _BORDER:
                continue
            _flag_row(rows, y, flags)
            for x in range(_BORDER, width - _BORDER):
                if flags[np.uint32(x)] and count < len(found) and _beats_other_layers(layers, layer, y, x):
                    count += _locate(layers, layer, y, x, found[count])
    return count


@inline
def _turns(y: float, x: float) -> float:
    """atan2 as a share of a whole turn, from 0 to 1, within a quarter of a degree."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + f32(1e-12))
    turn = ratio * (f32(0.125) + f32(0.04345) * (f32(1) - ratio))
    turn = f32(0.25) - turn if abs(y) > abs(x) else turn
    turn = f32(0.5) - turn if x < 0 else turn
    return f32(1) - turn if y < 0 else turn


@kernel
def _gradients(image: Float32, x: float, y: float, cos: float, sin: float, side: int, out: Float32) -> None:
    """On a turned grid with a step of (cos, sin): rows 0 and 1 of `out` get lengths and turns, `side + 2` a line."""
    wide, samples, lengths, turns = side + 2, out[2], out[0], out[1]
    for row in range(wide):
        for column in range(wide):
            u, v = column - (wide - 1) / 2, row - (wide - 1) / 2
            samples[np.uint32(row * wide + column)] = bilinear(image, x + cos * u - sin * v, y + sin * u + cos * v)
    above, left, right, below = samples[1:], samples[wide:], samples[wide + 2 :], samples[2 * wide + 1 :]
    for at in range(side * wide - 2):
        dx, dy = right[at] - left[at], below[at] - above[at]
        lengths[at], turns[at] = math.sqrt(dx * dx + dy * dy), _turns(dy, dx)


def _window(side: int, sigma: float) -> Float32:
    along = np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2) / sigma) ** 2)
    return np.outer(along, along).astype(np.float32)


_TURN_WINDOW, _WINDOW = _window(_TURN_GRID, 2.2), _window(_GRID, 6.4)
_POOL = np.maximum(1 - np.abs((np.arange(_GRID)[:, None] + 0.5) * 5 / _GRID - 1 - np.arange(4)), 0).astype(np.float32)


@inline
def _turn_histogram(gradients: Float32, histogram: Float32) -> None:
    histogram[:] = 0
    for row in range(_TURN_GRID):
        for column in range(_TURN_GRID):
            at = row * (_TURN_GRID + 2) + column
            histogram[int(gradients[1, at] * _TURN_BINS + 0.5) % _TURN_BINS] += (
                gradients[0, at] * _TURN_WINDOW[row, column]
            )
    for _ in range(4):
        first, previous = histogram[0], histogram[-1]
        for at in range(_TURN_BINS):
            following = histogram[at + 1] if at + 1 < _TURN_BINS else first
            previous, histogram[at] = histogram[at], previous + 2 * histogram[at] + following


@inline
def _pool(gradients: Float32, line: Float32, histogram: Float32) -> None:
    """4 x 4 cells of 8 directions, each sample shared among its nearest."""
    histogram[:] = 0
    for row in range(_GRID):
        line[:] = 0
        for column in range(_GRID):
            at = row * (_GRID + 2) + column
            length, turn = gradients[0, at] * _WINDOW[row, column], gradients[1, at] * f32(8)
            lower = int(turn)
            upper_part = length * (turn - f32(lower))
            for cell in range(4):
                line[(lower & 7) * 4 + cell] += (length - upper_part) * _POOL[column, cell]
                line[((lower + 1) & 7) * 4 + cell] += upper_part * _POOL[column, cell]
        for cell in range(4):
            for at in range(32):
                histogram[cell * 32 + at] += line[at] * _POOL[row, cell]


@inline
def _root(histogram: Float32, descriptor: UInt8) -> None:
    squares = total = f32(1e-12)
    for at in range(128):
        squares += histogram[at] ** 2
    for at in range(128):
        histogram[at] = min(histogram[at], f32(0.2) * math.sqrt(squares))  # one hard edge must not outweigh the rest
        total += histogram[at]
    for at in range(128):
        descriptor[at] = min(math.sqrt(histogram[at] / total) * f32(DESCRIPTOR_LENGTH) + f32(0.5), f32(255))


@kernel
def _describe(layers: Float32, blobs: Float64, shapes: Float64, descriptors: UInt8) -> int:
    """Up to two features a blob. `shapes` gets x, y, and sigma times the cosine and the sine of the orientation."""
    gradients, turns = np.zeros((3, (_GRID + 2) ** 2), np.float32), np.empty(_TURN_BINS, np.float32)
    line, histogram, count = np.empty(32, np.float32), np.empty(128, np.float32), 0
    for blob in blobs:
        x, y, image, sigma = blob[0], blob[1], layers[int(blob[2] + 0.5)], _SIGMAS[0] * 2 ** (blob[2] / _LAYERS)
        _gradients(image, x, y, 0.8 * sigma, 0.0, _TURN_GRID, gradients)
        _turn_histogram(gradients, turns)
        least, made = _SECOND_TURN * turns.max(), 0
        for at in range(_TURN_BINS):
            before, peak, after = turns[at - 1], turns[at], turns[(at + 1) % _TURN_BINS]
            if made < 2 and peak > max(before, after, least):
                angle = (at + (before - after) / (2 * (before + after - 2 * peak))) * 2 * math.pi / _TURN_BINS
                cos, sin = sigma * math.cos(angle), sigma * math.sin(angle)
                shapes[count, 0], shapes[count, 1], shapes[count, 2], shapes[count, 3] = x, y, cos, sin
                _gradients(image, x, y, cos * 15 / _GRID, sin * 15 / _GRID, _GRID, gradients)
                _pool(gradients, line, histogram)
                _root(histogram, descriptors[count])
                count, made = count + 1, made + 1
    return count
