"""A Numba value that is WIDTH doubles at once, so that a loop is written as if for one column.

Numba's own vectoriser keeps intermediate rows in memory and checks them for overlap on every
pass, which makes the primitive's loops about three times slower. LLVM maps these values onto
whatever vector registers the processor has.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import models, overload, register_model

# Lanes exist only inside compiled code, so no Python class describes them.
type Lanes = Any
# An intrinsic is given its arguments' types. It returns a signature, and what writes its code.
type Typed = tuple[Signature, Callable[..., ir.Value | None]]
type Values = Sequence[ir.Value]

# Numba drops an intrinsic's first argument, which its type hints do not show.
intrinsic: Callable[[Callable[..., Typed]], Callable[..., Lanes]] = numba.extending.intrinsic

# Four registers' worth on x86: enough independent work to hide the latency of exp's polynomial,
# and little enough not to spill.
WIDTH = 32 if "+avx512f" in codegen.get_host_cpu_features() else 16

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType(name="additive_bo.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes_type: _LanesType) -> None:
        super().__init__(manager, lanes_type, _DOUBLES)


def _shuffle(builder: ir.IRBuilder, vector: ir.Value, picks: Sequence[int]) -> ir.Value:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


def _as_lanes(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    if value.type == _DOUBLES:
        return value
    first = builder.insert_element(_DOUBLES(ir.Undefined), value, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _lanewise(emit: Callable[..., ir.Value]) -> Callable[..., Lanes]:
    """A function of two arguments, each lanes or a float, from the instructions `emit` writes."""

    @intrinsic
    def function(_: Context, a: types.Type, b: types.Type) -> Typed:
        def generate(
            _: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values
        ) -> ir.Value:
            return emit(builder, *(_as_lanes(builder, value) for value in values))

        return _LANES(*(t if t == _LANES else types.float64 for t in (a, b))), generate

    return function


def _define_operator(instruction: str, *operators: Callable[..., object]) -> None:
    # Fusing a multiply and an add is allowed. Reordering is not: exp relies on the order.
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for symbol in operators:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub)
_define_operator("fmul", operator.mul)

# The larger of two values; a NaN in the first is kept.
at_least = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


@intrinsic
def _low_bits_as_exponent(_: Context, lanes: types.Type) -> Typed:
    def generate(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> ir.Value:
        bits = builder.shl(builder.bitcast(values[0], _INTEGERS), _INTEGERS([52] * WIDTH))
        return builder.bitcast(bits, _DOUBLES)

    return _LANES(lanes), generate


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
) -> ir.Value:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    index = [
        context.cast(builder, value, source, types.intp)
        for value, source in zip(
            cgutils.unpack_tuple(builder, values[1]), signature.args[1], strict=True
        )
    ]
    index += [context.get_constant(types.intp, 0)] * (kind.ndim - len(index))
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _DOUBLES.as_pointer())


@intrinsic
def load(_: Context, array: types.Type, index: types.Type) -> Typed:
    """WIDTH consecutive entries of a C array, from `index` on. Missing indices are zero."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _LANES(array, index), generate


@intrinsic
def store(_: Context, array: types.Type, index: types.Type, value: types.Type) -> Typed:
    """The reverse of `load`. A float goes to every entry."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        address = _address(context, builder, signature, values)
        builder.store(_as_lanes(builder, values[2]), address, align=8)

    return types.none(array, index, value), generate


@intrinsic
def total(_: Context, lanes: types.Type) -> Typed:
    """The sum over the lanes."""

    def generate(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Values) -> ir.Value:
        (vector,) = values
        while (half := vector.type.count // 2) > 0:
            halves = (_shuffle(builder, vector, range(k, k + half)) for k in (0, half))
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(lanes), generate


_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, 0, -1))
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06  # multiples of the first are exact
# Adding this rounds to a whole number n, and leaves n + 1023 in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023


@numba.njit(forceinline=True)
def exp_less(t: Lanes, c: float) -> Lanes:
    """exp(t) - c for t ≤ 0, to a relative 1e-15 for both c = 0 and c = 1.

    With t = n log 2 + r, a polynomial gives expm1(r), and n goes straight into the exponent bits,
    where -1023 spells zero.
    """
    t = at_least(t, -709.0)
    rounded = t * (1 / math.log(2)) + _ROUNDER
    n = rounded - _ROUNDER
    r = (t - n * _LN2_HIGH) - n * _LN2_LOW
    series = r * _TAYLOR[0] + _TAYLOR[1]
    for coefficient in _TAYLOR[2:]:
        series = series * r + coefficient
    scale = _low_bits_as_exponent(rounded)
    return scale * (series * r) + (scale - c)
