"""What an `instruction` writes its code with. It imports numba, so kernels name it only in annotations."""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.np.arrayobj import populate_array

from .jit import I32, I64

_LINE_BITS = 512


class Operand(NamedTuple):
    """An argument of an instruction, while it is being compiled."""

    type: types.Type
    value: ir.Value

    @property
    def is_none(self) -> bool:
        return isinstance(self.type, types.NoneType)


class _VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    """llvmlite has none."""

    def descr(self, text: list[str]) -> None:
        super().descr(text)
        text[-1] = text[-1].replace("load", "load volatile", 1)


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

    def scan(self, array: Operand, index: ir.Value, lanes: int) -> ir.Value:
        """`load`, a cache line at a time and in order. LLVM would shuffle the reads, which misleads the prefetcher."""
        line = min(lanes, _LINE_BITS // array.type.dtype.bitwidth)
        parts = [self.load(array, self.builder.add(index, I64(first)), line) for first in range(0, lanes, line)]
        if len(parts) > 1:
            for part in parts:
                part.__class__ = _VolatileLoad
        while len(parts) > 1:
            parts = [self.shuffle(a, b, list(range(2 * a.type.count))) for a, b in zip(parts[::2], parts[1::2])]
        return parts[0]

    def store(self, array: Operand, index: ir.Value, vector: ir.Value) -> ir.StoreInstr:
        pointer = self.builder.bitcast(self.address(array, index, vector.type.count), vector.type.as_pointer())
        return self.builder.store(vector, pointer, align=1)

    def shuffle(self, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))

    def splat(self, scalar: ir.Value, lanes: int) -> ir.Value:
        single = self.builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, I32(0))
        return self.shuffle(single, single, [0] * lanes)

    def array(self, dtype: np.dtype, data: ir.Value, shape: list[ir.Value]) -> ir.Value:
        """The C-contiguous array that starts at a pointer."""
        context, builder = self
        array = context.make_array(types.Array(numba.from_dtype(dtype), len(shape), "C"))(context, builder)
        strides = [itemsize := I64(dtype.itemsize)]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
        data = builder.bitcast(data, array.data.type)
        populate_array(array, data=data, shape=shape, strides=strides[: len(shape)], itemsize=itemsize, meminfo=None)
        return array._getvalue()

    def call(self, name: str, returns: ir.Type, *args: ir.Value) -> ir.Value:
        """A call to one of LLVM's intrinsics."""
        signature = ir.FunctionType(returns, [arg.type for arg in args])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, signature, name), args)
