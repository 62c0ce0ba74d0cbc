"""`cv2.remap`'s cubic filter for 8-bit RGB, in vector instructions, which OpenCV's own does not use."""

from __future__ import annotations

import cv2
import numpy as np

from .arrays import Float32, Int16, UInt8, UInt16
from .kernels import f32, kernel
from .simd import WIDTH, fill, least, load, load_bytes, most, store

_STEPS = cv2.INTER_TAB_SIZE  # places between two pixels
_RIM = 4  # pixels; a load reads two bytes past its four pixels
_LOBE = -0.75  # OpenCV's


def remap_rgb(pixels: UInt8, whole: Int16, fractions: UInt16) -> UInt8:
    """With the border repeated. The two maps are OpenCV's fixed-point ones."""
    padded = cv2.copyMakeBorder(pixels, _RIM, _RIM, _RIM, _RIM, cv2.BORDER_REPLICATE)
    away = np.abs(np.arange(_STEPS)[:, None] / _STEPS - np.arange(-1, 3))
    near, far = ((_LOBE + 2) * away - _LOBE - 3) * away**2 + 1, _LOBE * (((away - 5) * away + 8) * away - 4)
    down = np.where(away < 1, near, far).astype(f32)
    across = np.pad(down.repeat(3, axis=1).reshape(-1, 6), [(0, 0), (0, WIDTH - 6)])  # two pixels in each set of lanes
    result = np.empty((*fractions.shape, 3), np.uint8)
    _remap(padded.ravel(), padded.shape[0], padded.shape[1], whole, fractions, across.ravel(), down, result)
    return result


@kernel
def _remap(
    flat: UInt8, height: int, width: int, whole: Int16, fractions: UInt16, across: Float32, down: Float32, result: UInt8
) -> None:
    sums = np.zeros((fractions.shape[1] + 1) * WIDTH, np.float32)
    for y in range(fractions.shape[0]):
        for x in range(fractions.shape[1]):
            column = min(max(whole[y, x, 0] + _RIM - 1, 0), width - 5)
            row = min(max(whole[y, x, 1] + _RIM - 1, 0), height - 4)
            first, weights = fractions[y, x] % _STEPS * 2 * WIDTH, np.uint32(fractions[y, x] // _STEPS)
            left = right = fill(0)
            for tap in range(4):
                start = 3 * ((row + tap) * width + column)
                left = left + load_bytes(flat, start) * down[weights, tap]
                right = right + load_bytes(flat, start + 6) * down[weights, tap]
            store(sums, x * WIDTH, left * load(across, first) + right * load(across, first + WIDTH))
        for x in range(fractions.shape[1]):  # adds each pixel's two halves, which are three lanes apart
            store(sums, x * WIDTH, least(most(load(sums, x * WIDTH) + load(sums, x * WIDTH + 3) + 0.5, 0), 255))
        for x in range(fractions.shape[1]):
            for colour in range(3):
                result[y, x, colour] = np.int32(sums[np.uint64(x * WIDTH + colour)])
