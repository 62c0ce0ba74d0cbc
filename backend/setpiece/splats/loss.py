"""How far a render is from a photo, as L1 and SSIM, and the gradient of that, in one pass over the pixels.

SSIM is taken on a grid of square windows. Over randomly shifted grids that equals SSIM with a sliding box.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH, fill, load, store, total
from ..core.threads import spread
from ..core.values import Array

WINDOW = WIDTH
SSIM_SHARE = 0.2
_AREA = WINDOW**2


def photo_loss(
    image: Array, photo: Array, bare: Array, gains: Array, backdrop: Array, shift: Array
) -> tuple[float, Array, Array]:
    """The loss, and its gradients by `image` and by `gains`.

    `image` (4, h, w) is a render, which is multiplied by `gains` (3,) and laid over the colour `backdrop` (3,), or over
    the photo (h, w, 3) uint8 itself where `bare` (h, w) holds. The grid's corner is at `shift` (2,); pixels outside its
    whole windows do not count.
    """
    left, top = int(shift[0]), int(shift[1])
    columns, rows = (image.shape[2] - left) // WINDOW, (image.shape[1] - top) // WINDOW
    gradient, sums = np.zeros_like(image), np.zeros((rows, 4))
    colours = gains.astype(f32), backdrop.astype(f32)
    spread(
        _rows, rows, left, top, columns, 1 / (3 * rows * columns * _AREA), image, photo, bare, *colours, gradient, sums
    )
    return float(sums[:, 3].sum()), gradient, sums[:, :3].sum(0)


@inline
def _ssim(a: float, b: float, squares: float, product: float) -> tuple[float, float, float, float]:
    """From a window's means of x, y, x² + y² and x y: SSIM, and p, q, r of its gradient (p + q x + r y) / area."""
    light, light_norm = 2 * a * b + 1e-4, a * a + b * b + 1e-4
    shape, shape_norm = 2 * (product - a * b) + 9e-4, squares - a * a - b * b + 9e-4
    ssim = light * shape / (light_norm * shape_norm)
    q, r = -2 * ssim / shape_norm, 2 * light / (light_norm * shape_norm)
    return ssim, 2 * (b * shape / shape_norm - a * ssim) / light_norm - q * a - r * b, q, r


@inline
def _window(ours: Array, theirs: Array, at: int, stride: int, slopes: Array) -> Any:
    """One window's loss summed over its pixels. Its gradient goes into `slopes`."""
    a = b = squares = product = distance = fill(0.0)
    for i in range(at, at + WINDOW * stride, stride):
        x, y = load(ours, i), load(theirs, i)
        a, b, squares, product = a + x, b + y, squares + x * x + y * y, product + x * y
    ssim, p, q, r = _ssim(total(a) / _AREA, total(b) / _AREA, total(squares) / _AREA, total(product) / _AREA)
    for i in range(at, at + WINDOW * stride, stride):
        x, y = load(ours, i), load(theirs, i)
        sign = (x > y) - (y > x)
        distance = distance + sign * (x - y)
        store(slopes, i, sign * (1 - SSIM_SHARE) - (x * q + y * r + p) * SSIM_SHARE)
    return (1 - SSIM_SHARE) * total(distance) + SSIM_SHARE * _AREA * (1 - ssim)


@kernel
def _rows(
    start: int, stop: int, left: int, top: int, columns: int, weight: float,
    image: Array, photo: Array, bare: Array, gains: Array, backdrop: Array, gradient: Array, sums: Array,
) -> None:  # fmt: skip
    """For these rows of windows, fill `gradient`, and `sums` with the gradient by the gains and then the loss."""
    width = image.shape[2]
    scratch = np.zeros((4, WINDOW * width), f32)
    ours, theirs, behind, slopes = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(start, stop):
        band = slice(top + row * WINDOW, top + (row + 1) * WINDOW)
        pixels, empty = photo[band].reshape(-1), bare[band].reshape(-1)
        clear, by_clear = image[3, band].reshape(-1), gradient[3, band].reshape(-1)
        for channel in range(3):
            colour, by_colour = image[channel, band].reshape(-1), gradient[channel, band].reshape(-1)
            gain, plain, by_gain = gains[channel], backdrop[channel], f32(0)
            for i in range(len(ours)):
                theirs[i] = f32(pixels[3 * i + channel]) * f32(1 / 255)
            for i in range(len(ours)):
                behind[i] = theirs[i] if empty[i] else plain
            for i in range(len(ours)):
                ours[i] = gain * colour[i] + clear[i] * behind[i]
            for column in range(columns):
                sums[row, 3] += weight * _window(ours, theirs, left + column * WINDOW, width, slopes)
            for i in range(len(ours)):
                slope = f32(weight) * slopes[i]
                by_colour[i], by_clear[i], by_gain = (
                    gain * slope,
                    by_clear[i] + slope * behind[i],
                    by_gain + slope * colour[i],
                )
            sums[row, channel] = by_gain
