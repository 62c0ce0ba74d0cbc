"""Looks up eight pictures at once, one in each SIMD lane."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

import cv2
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .arrays import Int64, UInt8, UInt16
from .simd import LANES, WIDTH

_INT, _LONG = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS, _LONGS = (ir.VectorType(kind, WIDTH) for kind in (ir.FloatType(), _INT, _LONG))


def fine_detail(colours: UInt8) -> UInt16:
    """(h, w) uint16: a grey picture for matching, in the low byte, and the pixel below in the high byte.

    One load of 32 bits then brings the four pixels to interpolate. Faint grain is raised over smooth shading, which on
    gloss moves with the camera. The filter stops at strong edges, so an outline leaves no halo on what lies behind it.
    """
    grey = cv2.transform(colours.astype(np.float32), np.array([[0.3, 0.5, 0.2]]))
    grain = grey - cv2.bilateralFilter(grey, 7, 15, 3)
    grey = cv2.convertScaleAbs(50 * grain / (np.abs(grain) + 8) + 0.6 * grey + 51)
    return np.dstack([grey, np.concatenate([grey[1:], grey[-1:]])]).view(np.uint16)[..., 0]


def addresses(images: Sequence[UInt16]) -> Int64:
    """(2, WIDTH): where each lane's image starts in memory, and its width. Spare lanes repeat the images.

    They must be contiguous, and the caller must keep them alive.
    """
    return np.array([(i.ctypes.data, i.shape[1]) for i in islice(cycle(images), WIDTH)], np.int64).T.copy()


def _words(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """The 32 bits at each lane's pixel, and that pixel's column and row."""
    table = context.make_array(signature.args[0])(context, builder, values[0]).data
    widths = builder.load(builder.bitcast(builder.gep(table, [_INT(WIDTH)]), _LONGS.as_pointer()), align=8)
    column, row = builder.fptosi(values[1], _INTS), builder.fptosi(values[2], _INTS)
    index, words = builder.add(column, builder.mul(row, builder.trunc(widths, _INTS))), _INTS(ir.Undefined)
    for lane in map(_INT, range(WIDTH)):
        start = builder.inttoptr(builder.load(builder.gep(table, [lane])), ir.IntType(16).as_pointer())
        address = builder.gep(start, [builder.zext(builder.extract_element(index, lane), _LONG)])
        words = builder.insert_element(words, builder.load(builder.bitcast(address, _INT.as_pointer()), align=2), lane)
    return words, column, row


def _interpolate(typing: Any, images: Any, column: Any, row: Any) -> Any:
    """Bilinear values of the `addresses` of `fine_detail` images, with pixel centres at whole numbers. Unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, left, top = _words(context, builder, signature, values)
        across, down = (builder.fsub(x, builder.sitofp(n, _FLOATS)) for x, n in ((values[1], left), (values[2], top)))
        a, b, c, d = (
            builder.sitofp(builder.and_(builder.lshr(words, _INTS([shift] * WIDTH)), _INTS([255] * WIDTH)), _FLOATS)
            for shift in (0, 8, 16, 24)
        )

        def between(first: Any, second: Any, share: Any) -> Any:
            step = builder.fmul(builder.fsub(second, first), share, flags=("contract",))
            return builder.fadd(first, step, flags=("contract",))

        return between(between(a, b, down), between(c, d, down), across)

    return LANES(images, LANES, LANES), generate


interpolate: Any = intrinsic(_interpolate)
