"""A short way to write numba intrinsics: functions whose body emits LLVM instructions."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import NamedTuple, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.extending import intrinsic

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
TRIPLE, CPU, FEATURES = cpu_target.target_context.codegen().magic_tuple()  # what the kernels are compiled for


class Operand(NamedTuple):
    """An argument of an instruction, while it is being compiled."""

    type: types.Type
    value: ir.Value


class Emitter(NamedTuple):
    """Where instructions go."""

    context: BaseContext
    builder: ir.IRBuilder

    def integer(self, operand: Operand, as_type: types.Integer = types.int64) -> ir.Value:
        return self.context.cast(self.builder, operand.value, operand.type, as_type)

    def address(self, array: Operand, index: ir.Value, count: ir.Value | int = 1) -> ir.Value:
        """A pointer to `count` elements of a 1-d array, checked when numba's bounds checking is on."""
        context, builder = self
        fields = context.make_array(array.type)(context, builder, array.value)
        if context.enable_boundscheck:
            end = builder.add(index, I64(count) if isinstance(count, int) else count)
            for edge in (index, end):
                cgutils.do_boundscheck(context, builder, edge, builder.add(fields.nitems, I64(1)))
        return builder.gep(fields.data, [index])

    def load(self, array: Operand, index: ir.Value, lanes: int) -> ir.Value:
        """`lanes` elements from `index` on, as a vector of integers."""
        vector = ir.VectorType(ir.IntType(array.type.dtype.bitwidth), lanes)
        return self.builder.load(self.builder.bitcast(self.address(array, index, lanes), vector.as_pointer()), align=1)

    def store(self, array: Operand, index: ir.Value, vector: ir.Value) -> None:
        pointer = self.builder.bitcast(self.address(array, index, vector.type.count), vector.type.as_pointer())
        self.builder.store(vector, pointer, align=1)

    def shuffle(self, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))

    def splat(self, scalar: ir.Value, lanes: int) -> ir.Value:
        single = self.builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, I32(0))
        return self.shuffle(single, single, [0] * lanes)


def instruction(returns: types.Type = types.none) -> Callable[[Callable[..., ir.Value]], Callable[..., int]]:
    """Make `emit(emitter, *operands)` callable from compiled code, with the operands alone."""

    def decorate(emit: Callable[..., ir.Value]) -> Callable[..., int]:
        def generate(context: BaseContext, builder: ir.IRBuilder, signature: types.Type, values: ir.Value) -> ir.Value:
            result = emit(Emitter(context, builder), *map(Operand, signature.args, values))
            return context.get_dummy_value() if result is None else result

        @functools.wraps(emit)
        def infer(_: object, *operand_types: types.Type) -> tuple[types.Type, object]:
            return returns(*operand_types), generate

        vars(infer)["__signature__"] = inspect.signature(emit)  # numba counts the operands by it
        return cast(Callable[..., int], intrinsic(infer))

    return decorate
