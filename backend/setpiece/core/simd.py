"""Eight or sixteen floats as one value in numba kernels.

A splat's row or a filter's taps are too short for LLVM's loop vectoriser. These are LLVM's own portable vectors, which
become AVX or AVX-512 on x86 and NEON on Arm. Numbers mix freely with them, and a comparison gives lanes of 1 and 0.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .arrays import Float32

WIDTH, WIDE = 8, 16
SQUARE = 4  # wide lanes can hold a square of pixels with this side, row by row
Lanes = Any  # in annotations
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLAGS = ("contract", "nsz")


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


LANES, _WIDE_LANES = _Lanes(WIDTH), _Lanes(WIDE)
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(_FLOAT, kind.width)))


def aligned(*shape: int) -> Float32:
    """An empty array that starts on a cache line. Wide lanes that straddle two lines take twice as long to move."""
    spare = np.empty(math.prod(shape) + WIDE, np.float32)
    return spare[-spare.ctypes.data // 4 % WIDE :][: math.prod(shape)].reshape(shape)


def _like(vector: Any, value: float, element: Any = _FLOAT) -> Any:
    return ir.VectorType(element, vector.type.count)([value] * vector.type.count)


def _picked(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    """Those of `b` are numbered on from those of `a`."""
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(lanes))(lanes))


def _widened(context: Any, builder: Any, kind: Any, value: Any, width: int) -> Any:
    if isinstance(kind, _Lanes):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.VectorType(_FLOAT, width)(ir.Undefined), number, _INT(0))
    return _picked(builder, first, first, [0] * width)


def _operation(emit: Callable[..., Any], result: Any = None, symbol: Any = None, default: Any = None) -> Any:
    """A kernel function of up to three lanes or numbers, from `emit(builder, *vectors)`. It gives lanes, or `result`.

    It becomes the meaning of `symbol`, if that is given. With `default`, a type of lanes, it also takes numbers alone.
    """
    function, count = symbol or (lambda *operands: None), emit.__code__.co_argcount - 1

    def lanes(kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, _Lanes)), default)

    def typer(a: Any, b: Any = None, c: Any = None) -> Any:
        return lanes((a, b, c)) and (result or lanes((a, b, c)))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs, width = zip(signature.args, values, strict=True), lanes(signature.args).width
        return emit(builder, *(_widened(context, builder, kind, value, width) for kind, value in pairs))

    type_callable(function)(lambda context: typer)
    for kinds in itertools.product((_Lanes, types.Number), repeat=count):
        if default or _Lanes in kinds:
            lower_builtin(function, *kinds)(generate)
    return function


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    """One of LLVM's own functions, for the vector that comes last."""
    vector = values[-1].type
    name = f"llvm.{name}.v{vector.count}{'f32' if vector.element == _FLOAT else 'i1'}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [v.type for v in values]), name)
    return builder.call(function, values, **flags)


def _exp2(builder: Any, power: Any) -> Any:
    """For powers from -120 to 120, within 1e-5: the whole part goes straight into the exponent's bits."""
    whole, shift = _call(builder, "floor", power.type, power), _like(power, 23, _INT)
    rest, value = builder.fsub(power, whole), _like(power, 0.01353417)
    for coefficient in (0.05201146, 0.24144275, 0.69300383, 1.00000259):
        value = builder.fadd(builder.fmul(value, rest, flags=_FLAGS), _like(power, coefficient), flags=_FLAGS)
    exponent = builder.shl(builder.fptosi(whole, shift.type), shift)
    return builder.bitcast(builder.add(builder.bitcast(value, shift.type), exponent), power.type)


def _log2_or_more(builder: Any, a: Any) -> Any:
    """At most 0.09 too large: a float's bits, read as a whole number, are nearly its logarithm."""
    bits = builder.sitofp(builder.bitcast(a, _like(a, 0, _INT).type), a.type)
    return builder.fsub(builder.fmul(bits, _like(a, 2.0**-23)), _like(a, 126.913))


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), _like(a, 1.0), _like(a, 0.0))


def _where(builder: Any, condition: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", condition, _like(a, 0.0)), a, b)


def _any_above(builder: Any, a: Any, b: Any) -> Any:
    return _call(builder, "vector.reduce.or", ir.IntType(1), builder.fcmp_ordered(">", a, b))


def _total(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", _FLOAT, _FLOAT(-0.0), a, fastmath=("reassoc",))


_operation(lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS), symbol=operator.add)
_operation(lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS), symbol=operator.sub)
_operation(lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS), symbol=operator.mul)
_operation(lambda builder, a, b: builder.fdiv(a, b), symbol=operator.truediv)
_operation(lambda builder, a: builder.fneg(a), symbol=operator.neg)
_operation(_greater, symbol=operator.gt)
_operation(lambda builder, a, b: _greater(builder, b, a), symbol=operator.lt)

exp2, log2_or_more, where = _operation(_exp2), _operation(_log2_or_more), _operation(_where)
total, any_above = _operation(_total, types.float32), _operation(_any_above, types.boolean)
sqrt = _operation(lambda builder, a: _call(builder, "sqrt", a.type, a))
floor = _operation(lambda builder, a: _call(builder, "floor", a.type, a))
least = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
most = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
fill = _operation(lambda builder, a: a, default=LANES)
fill_wide = _operation(lambda builder, a: a, default=_WIDE_LANES)
counting_from = _operation(lambda builder, a: builder.fadd(a, a.type(list(map(float, range(WIDTH))))), default=LANES)


def _totals(typing: Any, several: Any) -> Any:
    """Lanes that start with the total of each in a tuple of lanes. Adding them in pairs shares the shuffles."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors, width = cgutils.unpack_tuple(builder, values[0]), several.dtype.width
        evens, odds = (list(range(first, 2 * width, 2)) for first in (0, 1))
        for _ in range(width.bit_length() - 1):
            pairs = itertools.zip_longest(vectors[::2], vectors[1::2], fillvalue=_like(vectors[0], 0.0))
            vectors = [builder.fadd(_picked(builder, *pair, evens), _picked(builder, *pair, odds)) for pair in pairs]
        return vectors[0]

    return several.dtype(several), generate


def _lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set in an int64, which is not zero."""
    return types.int64(types.int64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int, row: int = 0) -> Any:
    """Of `count` elements of the array that comes first, from the index that follows, and `row` strides further."""
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = builder.add(values[1], builder.mul(values[2], values[2].type(row))) if row else values[1]
    element = context.get_data_type(signature.args[0].dtype)
    return builder.bitcast(builder.gep(start, [index]), ir.VectorType(element, count).as_pointer())


def _loader(kind: _Lanes) -> Any:
    """Gives lanes from `index` on of a contiguous float32 array, as if it were flat. Unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, kind.width), align=4)

    return intrinsic(lambda typing, array, index: (kind(array, types.intp), generate))


def _load_bytes(typing: Any, array: Any, index: Any) -> Any:
    """`load` for a uint8 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, signature, values, WIDTH), align=1)
        return builder.sitofp(builder.zext(loaded, ir.VectorType(_INT, WIDTH)), ir.VectorType(_FLOAT, WIDTH))

    return LANES(array, types.intp), generate


def _store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes.width), align=4)

    return types.void(array, types.intp, lanes), generate


def _load_square(typing: Any, array: Any, index: Any, stride: Any) -> Any:
    """Wide lanes from the square whose corner is at `index`, in a picture whose rows are `stride` apart."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = (
            builder.load(_address(context, builder, signature, values, SQUARE, row), align=4) for row in range(SQUARE)
        )
        halves = (_picked(builder, *pair, list(range(WIDTH))) for pair in ((a, b), (c, d)))
        return _picked(builder, next(halves), next(halves), list(range(WIDE)))

    return _WIDE_LANES(array, types.intp, types.intp), generate


def _store_square(typing: Any, array: Any, index: Any, stride: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for row in range(SQUARE):
            part = _picked(builder, values[3], values[3], list(range(row * SQUARE, (row + 1) * SQUARE)))
            builder.store(part, _address(context, builder, signature, values, SQUARE, row), align=4)

    return types.void(array, types.intp, types.intp, lanes), generate


load, load_wide = _loader(LANES), _loader(_WIDE_LANES)
load_bytes: Any = intrinsic(_load_bytes)
store: Any = intrinsic(_store)
load_square: Any = intrinsic(_load_square)
store_square: Any = intrinsic(_store_square)
totals: Any = intrinsic(_totals)
lowest_bit: Any = intrinsic(_lowest_bit)
