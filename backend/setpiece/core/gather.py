"""Looks up eight pictures at once, one in each SIMD lane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from .simd import LANES, WIDTH
from .values import Array

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(_INT, WIDTH)


def fine_detail(colours: Array) -> Array:
    """(h, w) uint16: a grey picture for matching, in the low byte, and the pixel below in the high byte.

    One load of 32 bits then brings the four pixels to interpolate. Faint grain is raised over smooth shading, which on
    gloss moves with the camera. The filter stops at strong edges, so an outline leaves no halo on what lies behind it.
    """
    grey = cv2.transform(colours.astype(np.float32), np.array([[0.3, 0.5, 0.2]]))
    grain = grey - cv2.bilateralFilter(grey, 7, 15, 3)
    grey = cv2.convertScaleAbs(50 * grain / (np.abs(grain) + 8) + 0.6 * grey + 51)
    return np.dstack([grey, np.concatenate([grey[1:], grey[-1:]])]).view(np.uint16)[..., 0]


def stacked(images: Sequence[Array]) -> tuple[Array, Array]:
    """Up to WIDTH images end to end, and each one's start and then each one's width. Spare lanes read the first."""
    layout = np.zeros((2, WIDTH), np.int32)
    layout[:, : len(images)] = np.cumsum([0, *(i.size for i in images[:-1])]), [i.shape[1] for i in images]
    return np.concatenate([image.ravel() for image in images]), layout


def _words(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """The 32 bits at each lane's pixel, and that pixel's column and row."""
    pixels, layout = (context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 1))
    rows = builder.bitcast(layout, _INTS.as_pointer())
    start, width = (builder.load(builder.gep(rows, [_INT(i)]), align=4) for i in (0, 1))
    column, row = builder.fptosi(values[2], _INTS), builder.fptosi(values[3], _INTS)
    index, words = builder.add(builder.add(start, column), builder.mul(row, width)), _INTS(ir.Undefined)
    for lane in map(_INT, range(WIDTH)):
        address = builder.gep(pixels, [builder.zext(builder.extract_element(index, lane), ir.IntType(64))])
        words = builder.insert_element(words, builder.load(builder.bitcast(address, _INT.as_pointer()), align=2), lane)
    return words, column, row


def _interpolate(typing: Any, pixels: Any, layout: Any, column: Any, row: Any) -> Any:
    """Bilinear values of stacked, paired images, with pixel centres at whole numbers. Unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, left, top = _words(context, builder, signature, values)
        across, down = (builder.fsub(x, builder.sitofp(n, _FLOATS)) for x, n in ((values[2], left), (values[3], top)))
        a, b, c, d = (
            builder.sitofp(builder.and_(builder.lshr(words, _INTS([shift] * WIDTH)), _INTS([255] * WIDTH)), _FLOATS)
            for shift in (0, 8, 16, 24)
        )

        def between(first: Any, second: Any, share: Any) -> Any:
            step = builder.fmul(builder.fsub(second, first), share, flags=("contract",))
            return builder.fadd(first, step, flags=("contract",))

        return between(between(a, b, down), between(c, d, down), across)

    return LANES(pixels, layout, LANES, LANES), generate


interpolate: Any = intrinsic(_interpolate)
