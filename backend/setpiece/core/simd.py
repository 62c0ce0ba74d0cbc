"""Eight floats as one value in numba kernels.

A splat's row or a filter's taps are too short for LLVM's loop vectoriser. These are LLVM's own portable vectors, which
become AVX on x86 and NEON on Arm. Numbers mix freely with them, and a comparison gives lanes of 1 and 0.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), WIDTH)
_FLAGS = ("contract", "nsz")


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _widened(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == LANES:
        return value
    first = builder.insert_element(
        _FLOATS(ir.Undefined), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, _INTEGERS([0] * WIDTH))


def _operation(emit: Callable[..., Any], result: Any = LANES) -> Any:
    """A kernel function of one or two numbers or lanes, from `emit(builder, *vectors)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_widened(context, builder, *pair) for pair in zip(signature.args, values, strict=True)))

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda typing, a: (result(a), generate))
    return intrinsic(lambda typing, a, b: (result(a, b), generate))


def _overload(symbol: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    function = _operation(emit)
    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: function(a, b)) if LANES in (a, b) else None
    )


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [v.type for v in values]), name)
    return builder.call(function, values, **flags)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), _FLOATS([1.0] * WIDTH), _FLOATS([0.0] * WIDTH))


def _exp2(builder: Any, power: Any) -> Any:
    """For powers from -30 to 30, within 1e-5: the whole part goes straight into the exponent's bits."""
    whole = _call(builder, "llvm.floor.v8f32", _FLOATS, power)
    rest, value = builder.fsub(power, whole), _FLOATS([0.01353417] * WIDTH)
    for coefficient in (0.05201146, 0.24144275, 0.69300383, 1.00000259):
        value = builder.fadd(builder.fmul(value, rest, flags=_FLAGS), _FLOATS([coefficient] * WIDTH), flags=_FLAGS)
    exponent = builder.shl(builder.fptosi(whole, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)


_overload(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_overload(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_overload(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_overload(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_overload(operator.gt, _greater)

exp2 = _operation(_exp2)
least = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
most = _operation(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
fill = _operation(lambda builder, a: a)
counting_from = _operation(lambda builder, a: builder.fadd(a, _FLOATS([float(i) for i in range(WIDTH)])))
total = _operation(
    lambda builder, a: _call(
        builder, "llvm.vector.reduce.fadd.v8f32", ir.FloatType(), ir.FloatType()(-0.0), a, fastmath=("reassoc",)
    ),
    types.float32,
)
any_above = _operation(
    lambda builder, a, b: _call(builder, "llvm.vector.reduce.or.v8i1", ir.IntType(1), builder.fcmp_ordered(">", a, b)),
    types.boolean,
)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(start, [values[1]]), _FLOATS.as_pointer())


def _load(typing: Any, array: Any, index: Any) -> Any:
    """`array[index : index + WIDTH]` of a flat float32 array, unchecked."""
    return LANES(array, types.intp), lambda *call: call[1].load(_address(*call), align=4)


def _load_bytes(typing: Any, array: Any, index: Any) -> Any:
    """The same of a flat uint8 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _BYTES.as_pointer())
        return builder.sitofp(builder.zext(builder.load(address, align=1), _INTEGERS), _FLOATS)

    return LANES(array, types.intp), generate


def _store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, LANES), generate


load: Any = intrinsic(_load)
load_bytes: Any = intrinsic(_load_bytes)
store: Any = intrinsic(_store)
