"""Blends projected splats into an image, tile by tile, and the backward pass of that.

The rules are those of Kerbl et al. 2023. A tile is 8 x 8 squares of 4 x 4 pixels: one set of lanes holds a square, and
one 64-bit mask says which squares a splat reaches. The tile stays in the first-level cache while its splats are drawn,
nearest first. The backward pass draws them again where they left a mark, so nothing is stored per pixel, and each
splat's share of each tile has a row of its own, so no two threads add to one number.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Float32, Int32, Int64
from ..core.kernels import f32, inline, kernel
from ..core.simd import (
    SQUARE,
    WIDE,
    Lanes,
    any_above,
    exp2,
    fill_wide,
    least,
    load_square,
    lowest_bit,
    most,
    store,
    store_square,
    totals,
    where,
)  # fmt: skip
from .table import get, get_three, put, put_three

SQUARES = 8  # along a tile's side
TILE = SQUARES * SQUARE
FAINTEST, DENSEST = 1 / 255, 0.99
OPAQUE = 1e-3  # a pixel that is less clear takes no more splats, as all behind it add under a quarter of an 8-bit step
LOG2_E = float(np.log2(np.e))
# The columns of a projected splat. XX, XY and YY are its inverse covariance; its pixels run from LEFT and TOP.
X, Y, DEPTH, XX, XY, YY, OPACITY, RED, GREEN, BLUE, LEFT, RIGHT, TOP, BOTTOM, COLUMNS = np.arange(15, dtype=np.int64)
# A share is sums over pixels. First comes the loss's gradient by colour. q is its gradient by the exponent at a pixel
# that lies (x, y) from the centre. WEIGHT is the splat's part in the pixel, and ERROR that times the pixel's error.
Q, Q_X, Q_Y, Q_XX, Q_XY, Q_YY, WEIGHT, ERROR, SHARE = np.arange(3, 12, dtype=np.int64)

# The columns of a tile, which is a table of squares. First comes the colour, or the loss's gradient by it.
# _BEHIND is what all later splats are worth to the loss.
_CLEAR, _PIXEL_X, _PIXEL_Y, _BEHIND, _ERROR, _PLANES = np.arange(3, 9, dtype=np.int64)
_BATCH = 64  # splats between two looks for squares that have become opaque
_EVERY_ROW = 0x0101010101010101


class Bins(NamedTuple):
    starts: Int32  # (tiles + 1,) where each tile's entries begin
    entries: Int32  # (pairs, 2): a splat, and the row of its share of this tile
    marks: Int64  # (pairs,) the squares on which each entry left a mark
    first_share: Int32  # (splats + 1,)


@inline
def _field(flat: Float32 | Int32, splat: int, column: int) -> float:
    return flat[np.uint32(splat) >> np.uint32(4), column, np.uint32(splat) & np.uint32(WIDE - 1)]


@inline
def _spread(flat: Float32, splat: int, column: int) -> Lanes:
    return fill_wide(_field(flat, splat, column))


@inline
def _cells(flat: Float32, splat: int, side: int) -> tuple[int, int, int, int]:
    """A splat's bounds, in cells whose side is a power of two."""
    scale, up = f32(1 / side), f32(side - 1)
    left, right = _field(flat, splat, LEFT) * scale, (_field(flat, splat, RIGHT) + up) * scale
    top, bottom = _field(flat, splat, TOP) * scale, (_field(flat, splat, BOTTOM) + up) * scale
    return int(left), int(right), int(top), int(bottom)


@kernel
def assign(flat: Float32, shown: Bools, across: int, down: int) -> tuple[Int32, Int32, Int64, Int32]:
    """The fields of Bins, for a grid of tiles. A splat that is not drawn has zero in all four bounds."""
    starts, first_share = np.zeros(across * down + 2, np.int32), np.zeros(len(flat) * WIDE + 1, np.int32)
    for splat in range(len(flat) * WIDE):
        left, right, top, bottom = _cells(flat, splat, TILE) if shown[splat // WIDE] else (0, 0, 0, 0)
        first_share[splat + 1] = first_share[splat] + (right - left) * (bottom - top)
        for row in range(top, bottom):
            for column in range(left, right):
                starts[row * across + column + 2] += 1
    for tile in range(1, len(starts)):
        starts[tile] += starts[tile - 1]
    entries = np.empty((first_share[-1], 2), np.int32)
    for splat in range(len(flat) * WIDE):
        share = first_share[splat]
        if share < first_share[splat + 1]:
            left, right, top, bottom = _cells(flat, splat, TILE)
            for row in range(top, bottom):
                for column in range(left, right):
                    place = starts[row * across + column + 1]
                    entries[place, 0], entries[place, 1] = splat, share
                    starts[row * across + column + 1], share = place + 1, share + 1
    return starts[:-1], entries, np.empty(len(entries), np.int64), first_share


@kernel
def _sort_by_depth(flat: Float32, entries: Int32) -> None:
    """A stable radix sort: positive floats order as their bits do."""
    bits, count = flat.view(np.int32), len(entries)
    keys, spare, places = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros((4, 256), np.int32)
    for i in range(count):
        keys[i] = np.int64(_field(bits, entries[i, 0], DEPTH)) << 32 | i
        for digit in range(4):
            places[digit, np.uint8(keys[i] >> 32 + 8 * digit)] += 1
    for digit in range(4):
        if count and places[digit, np.uint8(keys[0] >> 32 + 8 * digit)] < count:
            before = 0
            for byte in range(256):
                places[digit, byte], before = before, before + places[digit, byte]
            for key in keys:
                value = np.uint8(key >> 32 + 8 * digit)
                spare[np.uint32(places[digit, value])] = key
                places[digit, value] += 1
            keys, spare = spare, keys
    unsorted = entries.copy()
    for i in range(count):
        entries[i, 0], entries[i, 1] = unsorted[np.uint32(keys[i]), 0], unsorted[np.uint32(keys[i]), 1]


@inline
def _reached(flat: Float32, splat: int, x: int, y: int) -> int:
    """The mask of the squares within a splat's bounds, in the tile at (x, y)."""
    left, right, top, bottom = _cells(flat, splat, SQUARE)
    left, right = max(left - x // SQUARE, 0), min(right - x // SQUARE, SQUARES)
    top, bottom = max(top - y // SQUARE, 0), min(bottom - y // SQUARE, SQUARES)
    return ((1 << right) - (1 << left)) * (_EVERY_ROW >> SQUARES * (SQUARES - bottom + top)) << SQUARES * top


@inline
def _splat(flat: Float32, splat: int) -> tuple[tuple[Lanes, ...], tuple[Lanes, Lanes, Lanes]]:
    """Its shape as `_alpha` takes it, and its colour."""
    half = f32(-0.5 * LOG2_E)
    centre = _spread(flat, splat, X), _spread(flat, splat, Y)
    falloff = half * _spread(flat, splat, XX), (half + half) * _spread(flat, splat, XY), half * _spread(flat, splat, YY)
    colour = _spread(flat, splat, RED), _spread(flat, splat, GREEN), _spread(flat, splat, BLUE)
    return (*centre, _spread(flat, splat, OPACITY), *falloff), colour


@inline
def _alpha(shape: tuple[Lanes, ...], planes: Float32, square: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A splat's alpha in a square, how clear that was before, and its pixels' offsets from the splat's centre."""
    (x, y, opacity, xx, xy, yy), (clear, pixel_x, pixel_y) = shape, get_three(planes, square, _CLEAR)
    dx, dy = pixel_x - x, pixel_y - y
    alpha = least(opacity * exp2(most(dx * (xx * dx + xy * dy) + yy * dy * dy, -30.0)), DENSEST)
    return where(clear > OPAQUE, where(alpha > FAINTEST, alpha, 0.0), 0.0), clear, dx, dy


@inline
def _draw(flat: Float32, splat: int, squares: int, planes: Float32) -> int:
    """Gives the squares on which it left a mark."""
    (shape, colour), marked = _splat(flat, splat), 0
    while squares:
        square = lowest_bit(squares)
        alpha, clear, _, _ = _alpha(shape, planes, square)
        weight = alpha * clear
        for channel in range(3):
            put(planes, square, channel, get(planes, square, channel) + weight * colour[channel])
        put(planes, square, _CLEAR, clear - weight)
        marked |= np.int64(any_above(alpha, 0.0)) << square
        squares ^= 1 << square
    return marked


@inline
def _trace(flat: Float32, splat: int, squares: int, planes: Float32) -> Lanes:
    """Gives the splat's share of the tile."""
    shape, (red, green, blue) = _splat(flat, splat)
    reds = greens = blues = q_1 = q_x = q_y = q_xx = q_xy = q_yy = weights = errors = fill_wide(0.0)
    while squares:
        square = lowest_bit(squares)
        alpha, clear, dx, dy = _alpha(shape, planes, square)
        weight, (by_red, by_green, by_blue) = alpha * clear, get_three(planes, square, 0)
        reds, greens, blues = reds + weight * by_red, greens + weight * by_green, blues + weight * by_blue
        weights, errors = weights + weight, errors + weight * get(planes, square, _ERROR)
        own = weight * (by_red * red + by_green * green + by_blue * blue)
        behind = get(planes, square, _BEHIND) - own
        put(planes, square, _CLEAR, clear - weight)
        put(planes, square, _BEHIND, behind)
        q = where(alpha < DENSEST, own - behind * (alpha / (1.0 - alpha)), 0.0)
        across, down = q * dx, q * dy
        q_1, q_x, q_y = q_1 + q, q_x + across, q_y + down
        q_xx, q_xy, q_yy = q_xx + across * dx, q_xy + across * dy, q_yy + down * dy
        squares ^= 1 << square
    return totals((reds, greens, blues, q_1, q_x, q_y, q_xx, q_xy, q_yy, weights, errors))


@kernel
def _empty_tile() -> tuple[Float32, Float32]:
    """A tile that starts on a cache line, and a table of one block with the centres of a square's pixels."""
    spare, centres = np.empty((SQUARES**2 * _PLANES + 1) * WIDE, f32), np.empty((1, 2, WIDE), f32)
    for lane in range(WIDE):
        centres[0, 0, lane], centres[0, 1, lane] = lane % SQUARE + 0.5, lane // SQUARE + 0.5
    skipped = -np.int64(spare.ctypes.data) // 4 % WIDE
    return spare[skipped : skipped + len(spare) - WIDE].reshape(SQUARES**2, _PLANES, WIDE), centres


@inline
def _corner(tile: int, square: int, width: int) -> tuple[int, int]:
    """Of a square of a tile, in pixels."""
    across = width // TILE
    return tile % across * TILE + square % SQUARES * SQUARE, tile // across * TILE + square // SQUARES * SQUARE


@inline
def _clear(planes: Float32, square: int, centres: Float32, x: int, y: int) -> None:
    put_three(planes, square, _CLEAR, (fill_wide(1.0), get(centres, 0, 0) + x, get(centres, 0, 1) + y))


@kernel
def blend(start: int, stop: int, flat: Float32, starts: Int32, entries: Int32, marks: Int64, image: Float32) -> None:
    """Fill these tiles of `image` (4, h, w) with the colour over black and what is still clear, and their `marks`.

    The image is whole tiles. This sorts their entries.
    """
    (planes, centres), (_, height, width) = _empty_tile(), image.shape
    for tile in range(start, stop):
        for square in range(SQUARES**2):
            put_three(planes, square, 0, (fill_wide(0.0), fill_wide(0.0), fill_wide(0.0)))
            _clear(planes, square, centres, *_corner(tile, square, width))
        (x, y), first, last = _corner(tile, 0, width), starts[tile], starts[tile + 1]
        _sort_by_depth(flat, entries[first:last])
        for entry in range(first, last):
            marks[entry] = _reached(flat, entries[entry, 0], x, y)
        for batch in range(first, last, _BATCH):
            still_clear = np.int64(0)
            for square in range(SQUARES**2):
                still_clear |= np.int64(any_above(get(planes, square, _CLEAR), OPAQUE)) << square
            for entry in range(batch, min(batch + _BATCH, last)):
                marks[entry] = _draw(flat, entries[entry, 0], marks[entry] & still_clear, planes)
        for square in range(SQUARES**2):
            x, y = _corner(tile, square, width)
            for channel in range(4):
                store_square(image, (channel * height + y) * width + x, width, get(planes, square, channel))


@kernel
def blend_backward(
    start: int, stop: int, flat: Float32, starts: Int32, entries: Int32, marks: Int64,
    image: Float32, gradient: Float32, shares: Float32,
) -> None:  # fmt: skip
    """Fill these tiles' rows of `shares` (pairs, WIDE). `gradient` is as `Render.backward` takes it."""
    (planes, centres), (_, height, width) = _empty_tile(), image.shape
    for tile in range(start, stop):
        for square in range(SQUARES**2):
            (x, y), behind = _corner(tile, square, width), fill_wide(0.0)
            for channel in range(4):
                at = (channel * height + y) * width + x
                by = load_square(gradient, at, width)
                put(planes, square, channel, by)
                behind = behind + by * load_square(image, at, width)
            put(planes, square, _BEHIND, behind)
            put(planes, square, _ERROR, load_square(gradient, (4 * height + y) * width + x, width))
            _clear(planes, square, centres, x, y)
        for entry in range(starts[tile], starts[tile + 1]):
            store(shares, entries[entry, 1] * WIDE, _trace(flat, entries[entry, 0], marks[entry], planes))
