"""How far a render is from a photo, as a smooth L1 and SSIM, and the gradient of that, in one pass over the pixels.

SSIM is taken on a grid of square windows. Over randomly shifted grids that equals SSIM with a sliding box.
"""

from __future__ import annotations

import numpy as np

from ..core.arrays import Float32, Float64, Floats, UInt8
from ..core.kernels import f32, inline, kernel
from ..core.simd import WIDTH, Lanes, fill, load, load_bytes, sqrt, store, total, where
from ..core.threads import spread

WINDOW = WIDTH
# What a pixel shows. Behind a SURFACE lies a backdrop of a random colour, which only opaque splats hide. Behind the
# next three lies the photo itself. A GAP in the depth and the BACKGROUND are left to the distant shell, so splats are
# unwanted there; on a gap's RIM they may stay or go. Along the background's OUTLINE its mask is unsure, so there the
# background's colour lies behind, and the photo decides.
SURFACE, RIM, GAP, BACKGROUND, OUTLINE, IGNORED = range(6)
SSIM_SHARE = 0.15
SOFTNESS = 0.06  # smaller differences count as their squares, so that steps shrink as the splats settle
CARVING = 0.05  # the loss of a covered pixel where splats are unwanted: black ones before black cost nothing else
_AREA = WINDOW**2


def photo_loss(
    image: Float32, photo: UInt8, crop: tuple[int, int, int, int], gains: Floats, behind: Floats
) -> tuple[float, Float32, Float64]:
    """The loss of a crop, as its part of the photo's mean; its gradient as `Render.backward` takes it; and by `gains`.

    `photo` (4, h, w) is the colour and then what each pixel shows. `crop` is left, top, width and height, the last two
    in whole windows. `image` starts with the crop's render, which is multiplied by `gains` and laid over `behind`
    (2, 3): the backdrop's colour and the background's.
    """
    left, top, width, height = crop
    gradient, sums = np.zeros((5, *image.shape[1:]), f32), np.zeros((height // WINDOW, 4))
    colours = gains.astype(f32), behind.astype(f32)
    spread(_rows, len(sums), left, top, width, image, photo, *colours, gradient, sums, least=16)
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
def _place(planes: Float32 | UInt8, plane: int, x: int, y: int) -> int:
    return (plane * planes.shape[1] + y) * planes.shape[2] + x


@inline
def _add(planes: Float32, plane: int, x: int, y: int, lanes: Lanes) -> None:
    at = _place(planes, plane, x, y)
    store(planes, at, load(planes, at) + lanes)


@inline
def _compared(
    image: Float32, photo: UInt8, channel: int, x: int, y: int, left: int, top: int, gain: float,
    backdrop: float, background: float,
) -> tuple[Lanes, Lanes, Lanes, Lanes]:  # fmt: skip
    """For a row of a window: the render as the photo would show it, the photo, what lies behind, and the kind."""
    theirs = load_bytes(photo, _place(photo, channel, left + x, top + y)) * (1 / 255)
    kind = load_bytes(photo, _place(photo, 3, left + x, top + y))
    behind = where(kind > SURFACE, where(kind > BACKGROUND, background, theirs), backdrop)
    ours = load(image, _place(image, channel, x, y)) * gain + load(image, _place(image, 3, x, y)) * behind
    return where(kind < IGNORED, ours, 0.5), where(kind < IGNORED, theirs, 0.5), behind, kind


@kernel
def _rows(
    start: int, stop: int, left: int, top: int, width: int,
    image: Float32, photo: UInt8, gains: Float32, colours: Float32, gradient: Float32, sums: Float64,
) -> None:  # fmt: skip
    """For these rows of windows, fill `gradient`, and `sums` with the gradient by the gains and then the loss."""
    weight = f32(1 / (3 * photo.shape[1] * photo.shape[2]))
    for row in range(start, stop):
        for channel in range(3):
            how = left, top, gains[channel], colours[0, channel], colours[1, channel]
            by_gain = loss = fill(0.0)
            for x in range(0, width, WINDOW):
                a = b = squares = product = fill(0.0)
                for y in range(row * WINDOW, (row + 1) * WINDOW):
                    ours, theirs, _, _ = _compared(image, photo, channel, x, y, *how)
                    a, b = a + ours, b + theirs
                    squares, product = squares + ours * ours + theirs * theirs, product + ours * theirs
                ssim, p, q, r = _ssim(
                    total(a) / _AREA, total(b) / _AREA, total(squares) / _AREA, total(product) / _AREA
                )
                for y in range(row * WINDOW, (row + 1) * WINDOW):
                    ours, theirs, behind, kind = _compared(image, photo, channel, x, y, *how)
                    miss, counted = ours - theirs, weight * (kind < IGNORED)
                    distance, carving = sqrt(miss * miss + SOFTNESS**2), CARVING * (kind > RIM) * counted
                    slope = (miss / distance * (1 - SSIM_SHARE) - (ours * q + theirs * r + p) * SSIM_SHARE) * counted
                    store(gradient, _place(gradient, channel, x, y), slope * gains[channel])
                    _add(gradient, 3, x, y, slope * behind - carving)
                    _add(gradient, 4, x, y, slope * miss)
                    by_gain = by_gain + slope * load(image, _place(image, channel, x, y))
                    loss = loss + (distance * (1 - SSIM_SHARE) + SSIM_SHARE * (1 - ssim)) * weight
                    loss = loss + carving * (1.0 - load(image, _place(image, 3, x, y)))
            sums[row, channel] = total(by_gain)
            sums[row, 3] += total(loss)
