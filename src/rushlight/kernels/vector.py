"""Sixteen float32 numbers as one value of compiled code, with Python's arithmetic and comparisons.

LLVM vectorises a scalar loop only if it may reorder sums and ignore NaN. Spelled out in vectors, a kernel needs neither
licence, and gives the same bits on every run. LLVM splits a vector into as many registers as the CPU needs.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Protocol, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from .llvm import FEATURES, I32, I64, TRIPLE, Emitter, Operand, instruction

WIDTH = 16
HAS_AVX512 = "+avx512f" in FEATURES.split(",")
# The dtypes that `load` widens, by their letters, and the types that stand for them: numba has no half types.
CARRIERS = {"f": np.float32, "?": np.uint8, "B": np.uint8, "E": np.int16}
if "+f16c" in FEATURES.split(",") or TRIPLE.startswith(("aarch64", "arm64")):  # or LLVM would call a library
    CARRIERS["e"] = np.uint16
FLOATS, FLAGS, INTEGERS = (ir.VectorType(lane, WIDTH) for lane in (ir.FloatType(), ir.IntType(1), I32))
_HALVES, _SHORTS = ir.VectorType(ir.HalfType(), WIDTH), ir.VectorType(ir.IntType(16), WIDTH)


class Vector(Protocol):
    """What a vector can do, for type checkers. A number beside one stands for sixteen of it."""

    def __add__(self, other: Vector | float) -> Vector: ...
    def __radd__(self, other: float) -> Vector: ...
    def __sub__(self, other: Vector | float) -> Vector: ...
    def __rsub__(self, other: float) -> Vector: ...
    def __mul__(self, other: Vector | float) -> Vector: ...
    def __rmul__(self, other: float) -> Vector: ...
    def __truediv__(self, other: Vector | float) -> Vector: ...
    def __rtruediv__(self, other: float) -> Vector: ...
    def __lt__(self, other: Vector | float) -> Vector: ...
    def __gt__(self, other: Vector | float) -> Vector: ...
    def __le__(self, other: Vector | float) -> Vector: ...


class _VectorType(types.Type):  # type: ignore[misc]  # numba has no types
    pass


VECTOR, MASK = _VectorType("vector"), _VectorType("mask")
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS if kind is VECTOR else FLAGS)
)


def _lanes(emit: Emitter, operand: Operand) -> ir.Value:
    if operand.type is VECTOR:
        return operand.value
    return emit.splat(emit.context.cast(emit.builder, operand.value, operand.type, types.float32), WIDTH)


def _define(symbols: Sequence[object], returns: types.Type, emit_it: Callable[..., ir.Value]) -> None:
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Sequence[types.Type], _: object) -> object:
            return signature(returns, *args) if VECTOR in args else None

    def lower(context: BaseContext, builder: ir.IRBuilder, call: types.Type, values: Sequence[ir.Value]) -> ir.Value:
        emit = Emitter(context, builder)
        return emit_it(builder, *[_lanes(emit, operand) for operand in map(Operand, call.args, values)])

    pairs = (_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)
    for symbol in symbols:
        infer_global(symbol)(Typing)
        for pair in pairs:
            lower_builtin(symbol, *pair)(lower)


_define((operator.add, operator.iadd), VECTOR, ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), VECTOR, ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), VECTOR, ir.IRBuilder.fmul)
_define((operator.truediv,), VECTOR, ir.IRBuilder.fdiv)
for _symbol, _sign in (operator.lt, "<"), (operator.gt, ">"), (operator.le, "<="):  # NaN compares false
    _define((_symbol,), MASK, lambda builder, a, b, sign=_sign: builder.fcmp_ordered(sign, a, b))


def _gives(returns: types.Type) -> Callable[[Callable[..., ir.Value]], Callable[..., Vector]]:
    return cast(Callable[[Callable[..., ir.Value]], Callable[..., Vector]], instruction(returns))


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *args: ir.Value) -> ir.Value:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


@_gives(VECTOR)
def splat(emit: Emitter, number: Operand) -> ir.Value:
    return _lanes(emit, number)


@_gives(VECTOR)
def select(emit: Emitter, mask: Operand, a: Operand, b: Operand) -> ir.Value:
    return emit.builder.select(mask.value, _lanes(emit, a), _lanes(emit, b))


@_gives(VECTOR)
def fma(emit: Emitter, a: Operand, b: Operand, c: Operand) -> ir.Value:
    """`a * b + c`, rounded once if the CPU can."""
    return call(emit.builder, "fmuladd.v16f32", FLOATS, *[_lanes(emit, each) for each in (a, b, c)])


def polynomial(coefficients: Sequence[float]) -> Callable[..., Vector]:
    """An instruction that evaluates one, given from the constant term up."""

    @_gives(VECTOR)
    def evaluate(emit: Emitter, x: Operand) -> ir.Value:
        # In pairs, then pairs of pairs: Horner's rule would make every step wait for the one before.
        terms, power = [FLOATS([each] * WIDTH) for each in coefficients], x.value
        while len(terms) > 1:
            pairs = [call(emit.builder, "fmuladd.v16f32", FLOATS, b, power, a) for a, b in zip(terms[::2], terms[1::2])]
            terms, power = pairs + terms[2 * len(pairs) :], emit.builder.fmul(power, power)
        return terms[0]

    return evaluate


def _intrinsic(name: str) -> Callable[..., Vector]:
    return _gives(VECTOR)(lambda emit, x: call(emit.builder, f"{name}.v16f32", FLOATS, x.value))


absolute, nearest, sqrt = map(_intrinsic, ("fabs", "rint", "sqrt"))
negated = _gives(VECTOR)(lambda emit, x: emit.builder.fneg(x.value))


@_gives(VECTOR)
def scaled(emit: Emitter, x: Operand, exponent: Operand) -> ir.Value:
    """`x * 2**exponent` for whole exponents up to 250 in size, rounded once, and only if it is subnormal."""
    builder, value, n = emit.builder, _lanes(emit, x), exponent.value
    if HAS_AVX512:
        return call(builder, "x86.avx512.mask.scalef.ps.512", FLOATS, value, n, value, ir.IntType(WIDTH)(-1), I32(4))
    half = call(builder, "rint.v16f32", FLOATS, builder.fmul(n, FLOATS([0.5] * WIDTH)))
    for part in half, builder.fsub(n, half):  # adding 2**23 leaves a whole number in the low bits
        biased = builder.bitcast(builder.fadd(part, FLOATS([2.0**23 + 127] * WIDTH)), INTEGERS)
        value = builder.fmul(value, builder.bitcast(builder.shl(biased, INTEGERS([23] * WIDTH)), FLOATS))
    return value


def _across(combine: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]) -> Callable[[Vector], float]:
    def emit_it(emit: Emitter, x: Operand) -> ir.Value:
        value = x.value
        while (half := value.type.count // 2) > 0:
            halves = [emit.shuffle(value, value, list(range(start, start + half))) for start in (0, half)]
            value = combine(emit.builder, *halves)
        return emit.builder.extract_element(value, I32(0))

    return instruction(types.float32)(emit_it)


total = _across(ir.IRBuilder.fadd)
peak = _across(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _first_lanes(emit: Emitter, count: ir.Value) -> tuple[ir.Value, ir.Value]:
    """`count` clamped to a vector's width, and the mask of so many lanes."""
    used = call(emit.builder, "smax.i64", I64, call(emit.builder, "smin.i64", I64, count, I64(WIDTH)), I64(0))
    return used, emit.builder.icmp_signed(
        "<", INTEGERS(list(range(WIDTH))), emit.splat(emit.builder.trunc(used, I32), WIDTH)
    )


def _whole_or_part(
    emit: Emitter, array: Operand, index: Operand, count: Operand, whole: Callable[[ir.Value], object],
    part: Callable[[ir.Value, ir.Value], object],
) -> None:  # fmt: skip
    """Masked moves are slow on some CPUs, so only a ragged end takes one."""
    builder, pointer = emit.builder, ir.VectorType(emit.context.get_value_type(array.type.dtype), WIDTH).as_pointer()
    with builder.if_else(builder.icmp_signed(">=", emit.integer(count), I64(WIDTH)), likely=True) as (full, ragged):
        with full:
            whole(builder.bitcast(emit.address(array, emit.integer(index), WIDTH), pointer))
        with ragged:
            used, mask = _first_lanes(emit, emit.integer(count))
            start = builder.select(builder.icmp_signed(">", used, I64(0)), emit.integer(index), I64(0))
            part(builder.bitcast(emit.address(array, start, used), pointer), mask)


@_gives(VECTOR)
def load(emit: Emitter, array: Operand, index: Operand, count: Operand) -> ir.Value:
    """The elements of an array from `index` on, as float32. Lanes past `count` are zero, and read no memory."""
    return _load(emit, array, index, count, None)


@_gives(VECTOR)
def load_or(emit: Emitter, array: Operand, index: Operand, count: Operand, rest: Operand) -> ir.Value:
    """`load` from a float32 array, with `rest` in the lanes past `count`."""
    return _load(emit, array, index, count, _lanes(emit, rest))


def _load(emit: Emitter, array: Operand, index: Operand, count: Operand, rest: ir.Value | None) -> ir.Value:
    builder, (kind, suffix) = emit.builder, _in_memory(array)
    slot = cgutils.alloca_once(builder, kind)

    def part(at: ir.Value, mask: ir.Value) -> None:
        builder.store(call(builder, f"masked.load.{suffix}.p0", kind, at, I32(1), mask, rest or kind(None)), slot)

    _whole_or_part(emit, array, index, count, lambda at: builder.store(builder.load(at, align=1), slot), part)
    return _widened(builder, builder.load(slot), array.type.dtype)


@instruction()
def store(emit: Emitter, array: Operand, index: Operand, count: Operand, x: Operand) -> None:
    """Write at most `count` lanes, rounded to the array's floating type."""
    builder, suffix = emit.builder, _in_memory(array)[1]
    value = _narrowed(builder, x.value, array.type.dtype)
    _whole_or_part(
        emit, array, index, count, lambda at: builder.store(value, at, align=1),
        lambda at, mask: call(builder, f"masked.store.{suffix}.p0", ir.VoidType(), value, at, I32(1), mask),
    )  # fmt: skip


def _in_memory(array: Operand) -> tuple[ir.VectorType, str]:
    """The type of a vector of an array's elements, and its name."""
    if array.type.dtype == types.float32:
        return FLOATS, "v16f32"
    return ir.VectorType(ir.IntType(bits := array.type.dtype.bitwidth), WIDTH), f"v16i{bits}"


def _widened(builder: ir.IRBuilder, value: ir.Value, carrier: types.Number) -> ir.Value:
    if carrier == types.uint16:
        return builder.fpext(builder.bitcast(value, _HALVES), FLOATS)
    if carrier == types.int16:  # a bfloat16 is the upper half of a float32
        return builder.bitcast(builder.shl(builder.zext(value, INTEGERS), INTEGERS([16] * WIDTH)), FLOATS)
    return builder.uitofp(value, FLOATS) if carrier == types.uint8 else value


def _narrowed(builder: ir.IRBuilder, value: ir.Value, carrier: types.Number) -> ir.Value:
    if carrier == types.float32:
        return value
    if carrier == types.uint16:
        return builder.bitcast(builder.fptrunc(value, _HALVES), _SHORTS)
    bits, (one, shift, just_under_half, quiet) = (
        builder.bitcast(value, INTEGERS),
        [INTEGERS([each] * WIDTH) for each in (1, 16, 0x7FFF, 1 << 22)],
    )
    to_even = builder.add(builder.add(bits, just_under_half), builder.and_(builder.lshr(bits, shift), one))
    rounded = builder.select(builder.fcmp_unordered("uno", value, value), builder.or_(bits, quiet), to_even)
    return builder.trunc(builder.lshr(rounded, shift), _SHORTS)


@_gives(VECTOR)
def repeated(emit: Emitter, array: Operand, index: Operand) -> ir.Value:
    """One element of an array, as float32, in every lane."""
    element = emit.builder.load(emit.address(array, emit.integer(index)), align=1)
    return _widened(emit.builder, emit.splat(element, WIDTH), array.type.dtype)


@_gives(VECTOR)
def even_lanes(emit: Emitter, low: Operand, high: Operand) -> ir.Value:
    return emit.shuffle(low.value, high.value, list(range(0, 2 * WIDTH, 2)))
