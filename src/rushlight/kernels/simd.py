"""Vector instructions that LLVM does not find by itself. They are portable: LLVM lowers them for the CPU at hand."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np
from llvmlite import ir

from .jit import I8, I32, I64, Array, ArrayOf, instruction

if TYPE_CHECKING:
    from .llvm import Emitter, Operand

LANES = 64  # elements that one comparison covers
VECTOR_BYTES = 16  # the side of a transposed square
_PREFETCH_BYTES = 1024
_BIT, _VOID = ir.IntType(1), ir.VoidType()


def _test(emit: Emitter, array: Operand, index: Operand, mask: Operand, limit: Operand, lanes: int) -> ir.Value:
    """The test on raw bits: `bits & mask > limit`, or `bits & mask != 0` where the limit is None."""
    builder, bits = emit.builder, array.type.dtype
    masked = builder.and_(emit.scan(array, emit.integer(index), lanes), emit.splat(emit.integer(mask, bits), lanes))
    if limit.is_none:
        return builder.icmp_unsigned("!=", masked, ir.Constant(masked.type, None))
    return builder.icmp_signed(">", masked, emit.splat(emit.integer(limit, bits), lanes))


@instruction(np.bool_)
def test_one(emit: Emitter, array: Operand, index: Operand, mask: Operand, limit: Operand) -> ir.Value:
    """Whether `array[index]` passes the test."""
    return emit.builder.extract_element(_test(emit, array, index, mask, limit, 1), I64(0))


@instruction(np.uint64)
def test_to_bits(emit: Emitter, array: Operand, index: Operand, mask: Operand, limit: Operand) -> ir.Value:
    """Bit `i` of the result says whether `array[index + i]` passes the test."""
    return emit.builder.bitcast(_test(emit, array, index, mask, limit, LANES), I64)


@instruction()
def test_to_bytes(
    emit: Emitter, out: Operand, to: Operand, array: Operand, index: Operand, mask: Operand, limit: Operand
) -> None:
    """`out[to + i]` says whether `array[index + i]` passes the test, for each of the lanes."""
    flags = _test(emit, array, index, mask, limit, LANES)
    emit.store(out, emit.integer(to), emit.builder.zext(flags, ir.VectorType(I8, LANES)))


@instruction()
def mask_lanes(
    emit: Emitter, out: Operand, to: Operand, array: Operand, index: Operand, keep: Operand, fill: Operand, at: Operand,
    streaming: Operand,
) -> None:  # fmt: skip
    """`out[to + i] = array[index + i] & keep[at + i] | fill[at + i]`, for each of the lanes. `fill` may be None.

    Unless `streaming` is None, the store bypasses the cache. It must then be aligned to VECTOR_BYTES, and a `fence`
    must follow.
    """
    kept = emit.builder.and_(emit.load(array, emit.integer(index), LANES), emit.load(keep, emit.integer(at), LANES))
    filled = kept if fill.is_none else emit.builder.or_(kept, emit.load(fill, emit.integer(at), LANES))
    store = emit.store(out, emit.integer(to), filled)
    if not streaming.is_none:
        store.align = VECTOR_BYTES
        store.set_metadata("nontemporal", emit.builder.module.add_metadata([I32(1)]))


def prefetcher(elements: int) -> Callable[[Array, int], object]:
    """An instruction for a loop that reads so many elements a turn: it asks for those of a later turn."""

    @instruction()
    def prefetch(emit: Emitter, array: Operand, index: Operand) -> None:
        builder = emit.builder
        here = builder.bitcast(emit.address(array, emit.integer(index), 0), I8.as_pointer())
        for line in range(0, elements * array.type.dtype.bitwidth // 8, 64):  # a hint past the end is harmless
            emit.call(
                "llvm.prefetch.p0", _VOID, builder.gep(here, [I64(_PREFETCH_BYTES + line)]), I32(0), I32(3), I32(1)
            )

    return prefetch


prefetch_lanes = prefetcher(LANES)


@instruction()
def add_eight(emit: Emitter, out: Operand, to: Operand, array: Operand, index: Operand, addend: Operand) -> None:
    """`out[to : to + 8] = array[index : index + 8] + addend`."""
    addends = emit.splat(emit.integer(addend, array.type.dtype), 8)
    emit.store(out, emit.integer(to), emit.builder.add(emit.load(array, emit.integer(index), 8), addends))


def square_transposer(row_bytes: int) -> Callable[[Array, int, int, Array, int, int], object]:
    """An instruction that transposes a square whose rows are so many bytes long, and `step` elements apart."""

    @instruction()
    def transpose_square(
        emit: Emitter, out: Operand, to: Operand, out_step: Operand, array: Operand, index: Operand, step: Operand
    ) -> None:
        side = row_bytes * 8 // array.type.dtype.bitwidth

        def row(first: Operand, distance: Operand, number: int) -> ir.Value:
            return emit.builder.add(emit.integer(first), emit.builder.mul(emit.integer(distance), I64(number)))

        rows = [emit.load(array, row(index, step, i), side) for i in range(side)]
        zipped = [lane for i in range(side) for lane in (i, side + i)]
        for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles make a transpose
            pairs = zip(rows[: side // 2], rows[side // 2 :])
            rows = [emit.shuffle(a, b, half) for a, b in pairs for half in (zipped[:side], zipped[side:])]
        for i, vector in enumerate(rows):
            emit.store(out, row(to, out_step, i), vector)

    return transpose_square


transpose_square = square_transposer(VECTOR_BYTES)


@instruction()
def copy_run(emit: Emitter, out: Operand, to: Operand, array: Operand, index: Operand, count: Operand) -> None:
    """`memcpy`, which handles a ragged end better than a vectorised loop does."""
    size = emit.integer(count)
    target, source = emit.address(out, emit.integer(to), size), emit.address(array, emit.integer(index), size)
    target, source = (emit.builder.bitcast(pointer, I8.as_pointer()) for pointer in (target, source))
    size_in_bytes = emit.builder.mul(size, I64(out.type.dtype.bitwidth // 8))
    emit.call("llvm.memcpy.p0.p0.i64", _VOID, target, source, size_in_bytes, _BIT(0))


@instruction()
def zero_run(emit: Emitter, out: Operand, to: Operand, count: Operand) -> None:
    size = emit.integer(count)
    size_in_bytes = emit.builder.mul(size, I64(out.type.dtype.bitwidth // 8))
    target = emit.builder.bitcast(emit.address(out, emit.integer(to), size), I8.as_pointer())
    emit.call("llvm.memset.p0.i64", _VOID, target, I8(0), size_in_bytes, _BIT(0))


@instruction(np.int64)
def count_ones(emit: Emitter, word: Operand) -> ir.Value:
    return emit.builder.ctpop(emit.integer(word))


@instruction(np.int64)
def lowest_one(emit: Emitter, word: Operand) -> ir.Value:
    """The position of the lowest set bit of a nonzero word."""
    return emit.builder.cttz(emit.integer(word), _BIT(1))


@instruction(np.bool_)
def rarely(emit: Emitter, condition: Operand) -> ir.Value:
    """`condition`, with a hint that it is seldom true."""
    return emit.call("llvm.expect.i1", _BIT, condition.value, _BIT(0))


def stack_array(dtype: type[np.generic], length: int) -> Callable[[], Array]:
    """An instruction that gives uninitialised scratch, which lives until the calling function returns."""

    @instruction(kind := ArrayOf(np.dtype(dtype)))
    def allocate(emit: Emitter) -> ir.Value:
        with emit.builder.goto_entry_block():
            data = emit.builder.alloca(I8, length * kind.dtype.itemsize)
        data.align = 64
        return emit.array(kind.dtype, data, [I64(length)])

    return cast(Callable[[], Array], allocate)
