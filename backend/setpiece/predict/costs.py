"""The cost volume: how badly each pixel matches the other photos at each trial depth."""

from __future__ import annotations

import cv2
import numpy as np

from ..core.arrays import Float32, Floats, Int32, Ints, Numbers, UInt8
from ..core.kernels import f32, inline, kernel
from ..core.threads import spread
from .stereo import Level

WINDOW = 5
# Added to both variances and the covariance, about a grey level squared. With it a plain patch matches another plain
# patch and not a textured one, where pure ZNCC would match noise.
NOISE = 1.2e-5
UNSEEN = 0.3  # the mismatch where no other photo has the point in its frame: neither good nor bad
_PAD = WINDOW // 2
_LEVELS = 65535  # sources are held in 16 bits, so that one load brings two neighbours


def window_moments(grey: Float32) -> tuple[Float32, Float32]:
    """The mean and the variance (with NOISE) of each pixel's window."""
    mean, square = (cv2.blur(x, (WINDOW, WINDOW), borderType=cv2.BORDER_REPLICATE) for x in (grey, np.square(grey)))
    return mean, np.maximum(square - mean * mean, 0) + f32(NOISE)


def match(level: Level, surfaces: Floats, offsets: Numbers) -> UInt8:
    """Costs (surfaces * offsets, 2, h, w) uint8 of each disparity map (n, h, w), shifted by each offset.

    A source's mismatch is 1 - ZNCC, at most 1, with the window following the surface. The two channels are the root of
    its mean over the two best sources, which ignores occlusion, and over all that see the point.
    """
    mean, variance = window_moments(level.grey)
    reference = np.pad(level.grey, _PAD, mode="edge"), mean, 1 / np.sqrt(variance)
    sizes = np.array([source.shape for source in level.sources], np.int32)
    packed = np.zeros((len(sizes), sizes.prod(1).max()), np.uint32)
    for row, source in zip(packed, level.sources, strict=True):
        whole = ((source.clip(-0.5, 0.5) + 0.5) * _LEVELS + 0.5).astype(np.uint32).ravel()
        row[: whole.size - 1] = whole[:-1] | whole[1:] << 16
    costs = np.empty((len(surfaces) * len(offsets), 2, *level.grey.shape), np.uint8)
    surfaces, offsets = np.ascontiguousarray(surfaces, f32), np.asarray(offsets, f32)
    spread(_match, len(costs), *reference, packed, sizes, level.warps, surfaces, offsets, costs)
    return costs


@kernel
def _match(
    start: int, stop: int, padded: Float32, mean: Float32, scale: Float32, packed: Ints, sizes: Int32, warps: Float32,
    surfaces: Floats, offsets: Floats, costs: UInt8,
) -> None:  # fmt: skip
    height, width = mean.shape
    warped, inside = np.empty_like(padded), np.empty((height, width), f32)
    tally = np.empty((4, height, width), f32)  # best, second best, sum and count of the mismatches
    for trial in range(start, stop):
        tally[:2].fill(2)
        tally[2:].fill(0)
        surface, offset = surfaces[trial // len(offsets)], offsets[trial % len(offsets)]
        for source in range(len(sizes)):
            _warp(packed[source], sizes[source, 0], sizes[source, 1], warps[source], surface, offset, warped, inside)
            _correlate(padded, mean, scale, warped, inside, tally)
        for row in range(height):
            best, second, total, count = tally[0, row], tally[1, row], tally[2, row], tally[3, row]
            of_two, of_all = costs[trial, 0, row], costs[trial, 1, row]
            for x in range(width):
                average = total[x] / count[x] if count[x] > 0 else f32(UNSEEN)
                two = (best[x] + second[x]) * f32(0.5) if count[x] > 1 else average
                of_two[x] = np.int32(np.sqrt(two) * f32(255) + f32(0.5))
                of_all[x] = np.int32(np.sqrt(average) * f32(255) + f32(0.5))


@kernel
def _warp(
    packed: Ints, source_height: int, source_width: int, warp: Float32, surface: Float32, offset: float,
    warped: Float32, inside: Float32,
) -> None:  # fmt: skip
    """Fill `warped` (h + 4, w + 4) with the source as the reference sees it, and `inside` (h, w) with 1 or 0.

    Only the middle one of a row's three loops looks pixels up, so that the other two become vector instructions.
    """
    height, width = surface.shape
    index, upper, lower = np.empty(width, np.uint32), np.empty(width, np.uint32), np.empty(width, np.uint32)
    across, down = np.empty(width, f32), np.empty(width, f32)
    right, bottom, stride = f32(source_width - 1.001), f32(source_height - 1.001), np.uint32(source_width)
    ux, vx, wx, ud, vd, wd = warp[0, 0], warp[1, 0], warp[2, 0], warp[0, 3], warp[1, 3], warp[2, 3]
    for row in range(height):
        y = f32(row + 0.5)
        u0, v0, w0 = warp[0, 1] * y + warp[0, 2], warp[1, 1] * y + warp[1, 2], warp[2, 1] * y + warp[2, 2]
        disparities, seen, out = surface[row], inside[row], warped[row + _PAD, _PAD:]
        for i in range(width):
            x, disparity = f32(np.int32(i)) + f32(0.5), disparities[i] + offset
            depth = wx * x + wd * disparity + w0
            shrink = f32(1) / max(depth, f32(1e-6))
            u, v = (
                (ux * x + ud * disparity + u0) * shrink - f32(0.5),
                (vx * x + vd * disparity + v0) * shrink - f32(0.5),
            )
            held_u, held_v = _clamp(u, right), _clamp(v, bottom)
            seen[i] = f32(1) if (abs(u - held_u) < f32(0.6)) & (abs(v - held_v) < f32(0.6)) & (depth > 0) else f32(0)
            left, top = np.int32(held_u), np.int32(held_v)
            index[i], across[i], down[i] = top * source_width + left, held_u - f32(left), held_v - f32(top)
        for i in range(width):
            upper[i], lower[i] = packed[index[i]], packed[index[i] + stride]
        for i in range(width):
            above, below = _between(upper[i], across[i]), _between(lower[i], across[i])
            out[i] = (above + (below - above) * down[i]) * f32(1 / _LEVELS) - f32(0.5)
        for i in range(_PAD):
            warped[row + _PAD, i], out[width + i] = out[0], out[width - 1]
    for i in range(_PAD):
        for x in range(width + 2 * _PAD):
            warped[i, x], warped[height + _PAD + i, x] = warped[_PAD, x], warped[height + _PAD - 1, x]


@inline
def _clamp(value: float, limit: float) -> float:
    """Into 0 to `limit`; NaN becomes 0."""
    value = value if value > f32(0) else f32(0)
    return value if value < limit else limit


@inline
def _between(pair: int, share: float) -> float:
    first = f32(np.int32(pair & 0xFFFF))
    return first + (f32(np.int32(pair >> 16)) - first) * share


@inline
def _window_sum(row: Float32, x: int) -> float:
    return (row[x] + row[x + 1] + row[x + 2] + row[x + 3] + row[x + 4]) * f32(1 / WINDOW**2)


@kernel
def _correlate(
    padded: Float32, mean: Float32, scale: Float32, warped: Float32, inside: Float32, tally: Float32
) -> None:
    """Add one source's mismatches to `tally` (4, h, w)."""
    height, width = mean.shape
    length = width + 2 * _PAD
    sums, squares, products = np.empty(length, f32), np.empty(length, f32), np.empty(length, f32)
    mismatch = np.empty(width, f32)
    for row in range(height):
        ours, theirs = padded[row : row + WINDOW], warped[row : row + WINDOW]
        for x in range(length):
            total = square = product = f32(0)
            for y in range(WINDOW):
                value = theirs[y, x]
                total, square, product = total + value, square + value * value, product + value * ours[y, x]
            sums[x], squares[x], products[x] = total, square, product
        for x in range(width):
            other = _window_sum(sums, x)
            variance = max(_window_sum(squares, x) - other * other, f32(0)) + f32(NOISE)
            covariance = _window_sum(products, x) - other * mean[row, x] + f32(NOISE)
            mismatch[x] = _clamp(f32(1) - covariance * scale[row, x] / np.sqrt(variance), f32(1))
        best, second, totals, count, seen = tally[0, row], tally[1, row], tally[2, row], tally[3, row], inside[row]
        for x in range(width):
            ranked = mismatch[x] if seen[x] > 0 else f32(2)
            second[x], best[x] = min(second[x], max(best[x], ranked)), min(best[x], ranked)
            totals[x] += mismatch[x] * seen[x]
            count[x] += seen[x]
