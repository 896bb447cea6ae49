"""Vector instructions that LLVM does not find by itself. They are portable: LLVM lowers them for the CPU at hand."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from .jit import Array
from .llvm import CPU, I8, I32, I64, Emitter, Operand, instruction

LANES = 64  # elements that one comparison covers
VECTOR_BYTES = 16  # the side of a transposed square
_PREFETCH_BYTES = 1024


def _test(emit: Emitter, array: Operand, index: Operand, mask: Operand, limit: Operand, lanes: int) -> ir.Value:
    """The test on raw bits: `bits & mask > limit`, or `bits & mask != 0` where the limit is None."""
    builder, bits = emit.builder, array.type.dtype
    masked = builder.and_(emit.load(array, emit.integer(index), lanes), emit.splat(emit.integer(mask, bits), lanes))
    if limit.type == types.none:
        return builder.icmp_unsigned("!=", masked, ir.Constant(masked.type, None))
    return builder.icmp_signed(">", masked, emit.splat(emit.integer(limit, bits), lanes))


@instruction(types.boolean)
def test_one(emit: Emitter, array: Operand, index: Operand, mask: Operand, limit: Operand) -> ir.Value:
    """Whether `array[index]` passes the test."""
    return emit.builder.extract_element(_test(emit, array, index, mask, limit, 1), I64(0))


@instruction(types.uint64)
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


def prefetcher(elements: int) -> Callable[[Array, int], object]:
    """An instruction for a loop that reads so many elements a turn: it asks for those of a later turn."""

    @instruction()
    def prefetch(emit: Emitter, array: Operand, index: Operand) -> None:
        builder = emit.builder
        here = builder.bitcast(emit.address(array, emit.integer(index), 0), I8.as_pointer())
        hint_type = ir.FunctionType(ir.VoidType(), [here.type, I32, I32, I32])
        hint = cgutils.get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
        for line in range(0, elements * array.type.dtype.bitwidth // 8, 64):  # a hint past the end is harmless
            builder.call(hint, [builder.gep(here, [I64(_PREFETCH_BYTES + line)]), I32(0), I32(3), I32(1)])

    return prefetch


# AMD's Zen follows a plain scan best by itself: hints made isnan a fifth to a half slower there.
prefetch_lanes = prefetcher(0 if CPU.startswith("znver") else LANES)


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
    cgutils.raw_memcpy(emit.builder, target, source, size, array.type.dtype.bitwidth // 8)


@instruction()
def zero_run(emit: Emitter, out: Operand, to: Operand, count: Operand) -> None:
    size = emit.integer(count)
    size_in_bytes = emit.builder.mul(size, I64(out.type.dtype.bitwidth // 8))
    cgutils.memset(emit.builder, emit.address(out, emit.integer(to), size), size_in_bytes, 0)


@instruction(types.int64)
def count_ones(emit: Emitter, word: Operand) -> ir.Value:
    return emit.builder.ctpop(emit.integer(word))


@instruction(types.int64)
def lowest_one(emit: Emitter, word: Operand) -> ir.Value:
    """The position of the lowest set bit of a nonzero word."""
    return emit.builder.cttz(emit.integer(word), cgutils.true_bit)


@instruction(types.boolean)
def rarely(emit: Emitter, condition: Operand) -> ir.Value:
    """`condition`, with a hint that it is seldom true."""
    flag = condition.value.type
    expect = cgutils.get_or_insert_function(emit.builder.module, ir.FunctionType(flag, [flag, flag]), "llvm.expect.i1")
    return emit.builder.call(expect, [condition.value, cgutils.false_bit])


def stack_array(dtype: types.Number, length: int) -> Callable[[], Array]:
    """An instruction that gives uninitialised scratch, which lives until the calling function returns."""
    array_type = types.Array(dtype, 1, "C")

    @instruction(array_type)
    def allocate(emit: Emitter) -> ir.Value:
        context, builder = emit
        data = cgutils.alloca_once(builder, context.get_value_type(dtype), size=length)
        data.align = 64
        array, itemsize = context.make_array(array_type)(context, builder), I64(dtype.bitwidth // 8)
        populate_array(array, data=data, shape=[I64(length)], strides=[itemsize], itemsize=itemsize, meminfo=None)
        return array._getvalue()

    return cast(Callable[[], Array], allocate)
