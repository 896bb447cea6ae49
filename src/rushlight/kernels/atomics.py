"""What threads need that numba lacks: atomic access to int64 arrays, and calls through a pointer."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import CPUDispatcher

from .llvm import I32, I64, Emitter, Operand, instruction

_JOB = ir.FunctionType(I64, [I64, I64])  # failed = job(address of its arguments, chunk)


@instruction(types.int64)
def load(emit: Emitter, array: Operand, index: Operand) -> ir.Value:
    return emit.builder.load_atomic(emit.address(array, emit.integer(index)), "acquire", 8)


@instruction()
def store(emit: Emitter, array: Operand, index: Operand, value: Operand) -> None:
    emit.builder.store_atomic(emit.integer(value), emit.address(array, emit.integer(index)), "release", 8)


@instruction()
def add(emit: Emitter, array: Operand, index: Operand, value: Operand) -> None:
    emit.builder.atomic_rmw("add", emit.address(array, emit.integer(index)), emit.integer(value), "acq_rel")


@instruction(types.boolean)
def compare_and_swap(emit: Emitter, array: Operand, index: Operand, old: Operand, new: Operand) -> ir.Value:
    pointer = emit.address(array, emit.integer(index))
    outcome = emit.builder.cmpxchg(pointer, emit.integer(old), emit.integer(new), "acq_rel", "acquire")
    return emit.builder.extract_value(outcome, 1)


@instruction()
def yield_core(emit: Emitter) -> None:
    """Let any other runnable thread, such as one of BLAS's, have this core."""
    name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
    emit.builder.call(cgutils.get_or_insert_function(emit.builder.module, ir.FunctionType(I32, []), name), [])


@instruction(types.int64)
def call_job(emit: Emitter, job: Operand, arguments: Operand, chunk: Operand) -> ir.Value:
    function = emit.builder.inttoptr(job.value, _JOB.as_pointer())
    return emit.builder.call(function, [arguments.value, emit.integer(chunk)])


def job_maker(run_chunk: CPUDispatcher) -> Callable[[tuple[object, ...]], tuple[int, int]]:
    """An instruction that packs a tuple so that `call_job(job, arguments, chunk)` is `run_chunk(chunk, *tuple)`.

    It returns the two addresses. The arguments lie on the caller's stack, and live as long as its frame.
    """

    @instruction(types.UniTuple(types.int64, 2))
    def make_job(emit: Emitter, arguments: Operand) -> ir.Value:
        context, builder = emit
        compiled = run_chunk.get_compile_result(types.none(types.int64, *arguments.type))
        context.add_linking_libs([compiled.library])
        packed = cgutils.alloca_once_value(builder, arguments.value)

        job = ir.Function(builder.module, _JOB, builder.module.get_unique_name("job"))
        job.linkage = "internal"
        inside = ir.IRBuilder(job.append_basic_block())
        address, chunk = job.args
        unpacked = cgutils.unpack_tuple(inside, inside.load(inside.inttoptr(address, packed.type)))
        status, _ = context.call_internal_no_propagate(inside, compiled.fndesc, compiled.signature, [chunk, *unpacked])
        inside.ret(inside.zext(status.is_error, I64))

        return cgutils.pack_array(builder, [builder.ptrtoint(job, I64), builder.ptrtoint(packed, I64)])

    return cast(Callable[[tuple[object, ...]], tuple[int, int]], make_job)
