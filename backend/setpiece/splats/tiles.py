"""Blends projected splats into an image, tile by tile, and the backward pass of that.

The rules are those of Kerbl et al. 2023. A tile's planes stay in the first-level cache while its splats are drawn,
nearest first, eight pixels at a time. The backward pass draws them again in the same order, so nothing is stored per
pixel, and each splat's share of each tile has a row of its own, so no two threads add to one number.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH, any_above, counting_from, exp2, fill, least, load, most, store, total
from ..core.values import Array

TILE = 32
FAINTEST, DENSEST, OPAQUE = 1 / 255, 0.99, 1e-4
# The columns of a projected splat. XX, XY and YY are its inverse covariance; its pixels run from LEFT and TOP.
X, Y, XX, XY, YY, OPACITY, RED, GREEN, BLUE, DEPTH, LEFT, RIGHT, TOP, BOTTOM = range(14)
COLUMNS = 16
# A share: the loss's gradient by colour (3), then sums of q, q dx, q dy, q dx², q dx dy and q dy², where q is its
# gradient by the exponent at a pixel that lies (dx, dy) from the centre.
SHARE = 9

_STRIDE = TILE + WIDTH  # lanes may run over a row's end
_PLANE = _STRIDE * TILE
_LOG2 = float(np.log2(np.e))


class Bins(NamedTuple):
    starts: Array  # (tiles + 1,) where each tile's entries begin
    entries: Array  # (pairs, 2): a splat, and the row of its share of this tile
    first_share: Array  # (splats + 1,)


@inline
def _tile_range(flat: Array, i: int) -> tuple[int, int, int, int]:
    left, top = int(flat[i, LEFT]) // TILE, int(flat[i, TOP]) // TILE
    return left, (int(flat[i, RIGHT]) + TILE - 1) // TILE, top, (int(flat[i, BOTTOM]) + TILE - 1) // TILE


@kernel
def assign(flat: Array, across: int, down: int) -> tuple[Array, Array, Array]:
    """The fields of Bins, for a grid of tiles. A splat that is not drawn has zero in all four bounds."""
    starts, first_share = np.zeros(across * down + 2, np.int64), np.zeros(len(flat) + 1, np.int64)
    for i in range(len(flat)):
        left, right, top, bottom = _tile_range(flat, i)
        first_share[i + 1] = first_share[i] + (right - left) * (bottom - top)
        for row in range(top, bottom):
            for column in range(left, right):
                starts[row * across + column + 2] += 1
    starts, entries = np.cumsum(starts), np.empty((first_share[-1], 2), np.int32)
    for i in range(len(flat)):
        share = first_share[i]
        if share < first_share[i + 1]:
            left, right, top, bottom = _tile_range(flat, i)
            for row in range(top, bottom):
                for column in range(left, right):
                    place = starts[row * across + column + 1]
                    entries[place, 0], entries[place, 1] = i, share
                    starts[row * across + column + 1], share = place + 1, share + 1
    return starts[:-1], entries, first_share


@kernel
def _sort_by_depth(flat: Array, entries: Array) -> None:
    """A stable radix sort: positive floats order as their bits do."""
    bits, count = flat.view(np.uint32), len(entries)
    keys, spare = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(count):
        keys[i] = np.int64(bits[entries[i, 0], DEPTH]) << 32 | i
    for shift in range(32, 64, 8):
        places = np.zeros(257, np.int32)
        for key in keys:
            places[(key >> shift & 255) + 1] += 1
        for digit in range(256):
            places[digit + 1] += places[digit]
        for key in keys:
            spare[places[key >> shift & 255]] = key
            places[key >> shift & 255] += 1
        keys, spare = spare, keys
    unsorted = entries.copy()
    for i in range(count):
        entries[i, 0], entries[i, 1] = unsorted[keys[i] & 0xFFFFFFFF, 0], unsorted[keys[i] & 0xFFFFFFFF, 1]


@inline
def _bounds(flat: Array, i: int, x: int, y: int) -> tuple[int, int, int, int]:
    """A splat's pixels within the tile at (x, y)."""
    left, right = max(int(flat[i, LEFT]) - x, 0), min(int(flat[i, RIGHT]) - x, TILE)
    return left, right, max(int(flat[i, TOP]) - y, 0), min(int(flat[i, BOTTOM]) - y, TILE)


@inline
def _falloff(flat: Array, i: int, dx: Any) -> tuple[Any, Any, Any]:
    """The base-2 exponent down these columns, as a polynomial in dy."""
    half = f32(-0.5 * _LOG2)
    return dx * dx * (half * flat[i, XX]), dx * (f32(2) * half * flat[i, XY]), fill(half * flat[i, YY])


@inline
def _alpha(falloff: tuple[Any, Any, Any], dy: Any, opacity: Any, clear: Any) -> Any:
    alpha = least(opacity * exp2(most(falloff[0] + dy * (falloff[1] + dy * falloff[2]), -30.0)), DENSEST)
    return alpha * (alpha > FAINTEST) * (clear > OPAQUE)


@inline
def _draw(flat: Array, i: int, x: int, y: int, planes: Array) -> None:
    """`planes`: red, green, blue, and what is still clear."""
    left, right, top, bottom = _bounds(flat, i, x, y)
    opacity, red, green, blue = fill(flat[i, OPACITY]), fill(flat[i, RED]), fill(flat[i, GREEN]), fill(flat[i, BLUE])
    for column in range(left, right, WIDTH):
        falloff = _falloff(flat, i, counting_from(f32(x + column) + f32(0.5) - flat[i, X]))
        dy = fill(f32(y + top) - f32(0.5) - flat[i, Y])
        for row in range(top, bottom):
            at, dy = row * _STRIDE + column, dy + 1.0
            clear = load(planes, at + 3 * _PLANE)
            if any_above(clear, OPAQUE):
                weight = _alpha(falloff, dy, opacity, clear) * clear
                store(planes, at, load(planes, at) + weight * red)
                store(planes, at + _PLANE, load(planes, at + _PLANE) + weight * green)
                store(planes, at + 2 * _PLANE, load(planes, at + 2 * _PLANE) + weight * blue)
                store(planes, at + 3 * _PLANE, clear - weight)


@inline
def _trace(flat: Array, i: int, x: int, y: int, planes: Array, shares: Array, share: int) -> None:
    """`planes`: the gradients by red, green and blue, what is still clear, and the worth to the loss of all behind."""
    left, right, top, bottom = _bounds(flat, i, x, y)
    opacity, red, green, blue = fill(flat[i, OPACITY]), fill(flat[i, RED]), fill(flat[i, GREEN]), fill(flat[i, BLUE])
    reds = greens = blues = q_1 = q_x = q_y = q_xx = q_xy = q_yy = fill(0.0)
    for column in range(left, right, WIDTH):
        dx = counting_from(f32(x + column) + f32(0.5) - flat[i, X])
        falloff, dy = _falloff(flat, i, dx), fill(f32(y + top) - f32(0.5) - flat[i, Y])
        plain = by_y = fill(0.0)
        for row in range(top, bottom):
            at, dy = row * _STRIDE + column, dy + 1.0
            clear = load(planes, at + 3 * _PLANE)
            if any_above(clear, OPAQUE):
                alpha = _alpha(falloff, dy, opacity, clear)
                weight = alpha * clear
                by_red, by_green, by_blue = load(planes, at), load(planes, at + _PLANE), load(planes, at + 2 * _PLANE)
                reds, greens, blues = reds + weight * by_red, greens + weight * by_green, blues + weight * by_blue
                own = weight * (by_red * red + by_green * green + by_blue * blue)
                behind = load(planes, at + 4 * _PLANE) - own
                store(planes, at + 3 * _PLANE, clear - weight)
                store(planes, at + 4 * _PLANE, behind)
                q = (own - behind * (alpha / (1.0 - alpha))) * (fill(DENSEST) > alpha)
                plain, by_y, q_yy = plain + q, by_y + q * dy, q_yy + q * dy * dy
        q_1, q_x, q_xx = q_1 + plain, q_x + plain * dx, q_xx + plain * dx * dx
        q_y, q_xy = q_y + by_y, q_xy + by_y * dx
    sums = (
        total(reds),
        total(greens),
        total(blues),
        total(q_1),
        total(q_x),
        total(q_y),
        total(q_xx),
        total(q_xy),
        total(q_yy),
    )
    for k in range(SHARE):
        shares[share, k] = sums[k]


@inline
def _window(tile: int, image: Array) -> tuple[int, int, int, int]:
    """A tile's corner, and how many of its columns and rows lie in the image."""
    _, height, width = image.shape
    across = (width + TILE - 1) // TILE
    x, y = tile % across * TILE, tile // across * TILE
    return x, y, min(TILE, width - x), min(TILE, height - y)


@kernel
def blend(start: int, stop: int, flat: Array, starts: Array, entries: Array, image: Array) -> None:
    """Fill these tiles of `image` (4, h, w): colour over black, then what is still clear. Sorts their entries."""
    planes = np.empty(4 * _PLANE, f32)
    grid = planes.reshape(4, TILE, _STRIDE)
    for tile in range(start, stop):
        x, y, columns, rows = _window(tile, image)
        planes.fill(0)
        for row in range(rows):
            grid[3, row, :columns] = 1
        own = entries[starts[tile] : starts[tile + 1]]
        _sort_by_depth(flat, own)
        for entry in range(len(own)):
            _draw(flat, own[entry, 0], x, y, planes)
        for channel in range(4):
            for row in range(rows):
                for column in range(columns):
                    image[channel, y + row, x + column] = grid[channel, row, column]


@kernel
def blend_backward(
    start: int, stop: int, flat: Array, starts: Array, entries: Array, image: Array, gradient: Array, shares: Array
) -> None:
    """Fill these tiles' rows of `shares` (pairs, SHARE), given the loss's `gradient` by `image`."""
    planes = np.empty(5 * _PLANE, f32)
    grid = planes.reshape(5, TILE, _STRIDE)
    for tile in range(start, stop):
        x, y, columns, rows = _window(tile, image)
        planes.fill(0)
        for channel in range(4):
            for row in range(rows):
                by, value = gradient[channel, y + row, x:], image[channel, y + row, x:]
                for column in range(columns):
                    grid[channel, row, column] = by[column] if channel < 3 else f32(1)
                    grid[4, row, column] += by[column] * value[column]
        for entry in range(starts[tile], starts[tile + 1]):
            _trace(flat, entries[entry, 0], x, y, planes, shares, entries[entry, 1])
