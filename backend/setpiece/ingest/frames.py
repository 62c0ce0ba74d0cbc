"""FFmpeg's frames as arrays."""

from __future__ import annotations

import av
import cv2
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from ..core.arrays import Ints, Numbers

_UNTAGGED = 2
_LIMITED_WHITE = 255 * 256  # where FFmpeg puts the white of limited range in 16 bits
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def is_deep(frame: av.VideoFrame) -> bool:
    return frame.format.components[0].bits > 8


def rgb_of(frame: av.VideoFrame) -> Ints:
    """(h, w, 3) uint8 or uint16, in the frame's own gamut and curve."""
    matrix = Colorspace.ITU709 if frame.colorspace == _UNTAGGED and frame.height > 576 else None  # as players do
    if not is_deep(frame):
        layout, white = "rgb24", None
    elif frame.format.is_rgb and (bits := frame.format.components[0].bits) < 16:  # FFmpeg would widen it through YUV
        layout, white = f"gbrp{bits}le", 2**bits - 1
    else:  # with _EXACT, rgb48 overflows
        layout, white = (
            "gbrp16le",
            None if frame.format.is_rgb or frame.color_range == ColorRange.JPEG else _LIMITED_WHITE,
        )
    values: Numbers = frame.to_ndarray(format=layout, src_colorspace=matrix, interpolation=_EXACT, threads=1)
    return cv2.addWeighted(values, 65535 / white, values, 0, 0) if white else values


def turned(pixels: Ints, transpose: bool, mirror: bool, flip: bool) -> Ints:
    """Rows are swapped with columns, then left with right, then top with bottom."""
    if transpose:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, -1 if mirror and flip else int(mirror)) if mirror or flip else pixels
