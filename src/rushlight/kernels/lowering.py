"""From a loop in Python to a job in LLVM's language. Only a kernel that is not in the cache needs this, and numba.

numba infers the types and translates. It would also optimise and assemble every helper by itself, for the very CPU at
hand; instead the whole job is optimised once, for `machine.TARGET`.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Sequence

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, compiler
from numba.core.base import BaseContext
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .jit import I64, ArrayOf, Kind
from .llvm import Emitter, Operand
from .native import board, machine

_POINTER = I64.as_pointer()
_DATA, _NDIM, _SHAPE, _STRIDES, _, _DTYPE = range(6)  # the fields of a NumPy array
_ITEMSIZE = 3  # and one of its dtype's
_RUNTIME = re.compile(r"^declare .*@\"?(\w*(?:numba|NRT_|svml)\w*)", re.MULTILINE)


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """It only links."""

    def _optimize_functions(self, module: object) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def job_source(body: Callable[..., None], kinds: Sequence[Kind], symbol: str) -> str:
    """A job that calls `body(start, stop, *args)` on each chunk. Integers come from its table, in order."""
    with global_compiler_lock:
        context = cpu_target.target_context
        compiled = _translated(body, (types.int64, types.int64, *map(_numba_type, kinds)))
        job = ir.Function(context.create_module(symbol), ir.FunctionType(I64, [_POINTER, _POINTER, I64, I64]), symbol)
        job.attributes.add("nounwind")
        _write_job(Emitter(context, ir.IRBuilder(job.append_basic_block())), compiled, kinds)
        library = _Library(context.codegen(), symbol)
        library.add_ir_module(job.module)
        library.add_linking_library(compiled.library)
        library.finalize()
        source = machine.optimized(library.get_llvm_str(), symbol)
    if needed := _RUNTIME.findall(source):
        raise NotImplementedError(f"{body.__name__} calls {needed[0]}, which a process without numba lacks")
    return source


def _item(builder: ir.IRBuilder, pointer: ir.Value, index: ir.Value | int) -> ir.Value:
    return builder.load(builder.gep(pointer, [I64(index) if isinstance(index, int) else index]))


def _fields(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    """What follows the header of a Python object."""
    return builder.inttoptr(builder.add(address, I64(object.__basicsize__)), _POINTER)


def _unboxed(emit: Emitter, address: ir.Value, kind: Kind) -> ir.Value:
    """The float or the array at an address."""
    builder = emit.builder
    fields = _fields(builder, address)
    if not isinstance(kind, ArrayOf):
        return builder.bitcast(_item(builder, fields, 0), ir.DoubleType())
    data, shape, strides = (builder.inttoptr(_item(builder, fields, i), _POINTER) for i in (_DATA, _SHAPE, _STRIDES))
    if not kind.is_span:
        return emit.array(kind.dtype, data, [_item(builder, shape, dim) for dim in range(kind.ndim)])
    # Most bodies never ask for the length, and then none of this is left.
    itemsize = _item(builder, _fields(builder, _item(builder, fields, _DTYPE)), _ITEMSIZE)
    size = cgutils.alloca_once_value(builder, itemsize)
    with cgutils.for_range(builder, builder.and_(_item(builder, fields, _NDIM), I64(0xFFFFFFFF))) as loop:
        reach = builder.mul(builder.sub(_item(builder, shape, loop.index), I64(1)), _item(builder, strides, loop.index))
        builder.store(builder.add(builder.load(size), reach), size)
    return emit.array(kind.dtype, data, [builder.sdiv(builder.load(size), I64(kind.dtype.itemsize))])


def _write_job(emit: Emitter, compiled: compiler.CompileResult, kinds: Sequence[Kind]) -> None:
    context, builder = emit
    objects, table, start, stop = builder.function.args
    args, numbers, grain = [], itertools.count(board.HEAD), _item(builder, table, board.GRAIN)
    for position, kind in enumerate(kinds):
        if kind is None:
            args.append(context.get_dummy_value())
        elif kind is np.int64:
            args.append(_item(builder, table, next(numbers)))
        else:
            args.append(_unboxed(emit, _item(builder, objects, position), kind))
    with cgutils.for_range_slice(builder, start, stop, grain) as (first, _):
        end = builder.add(first, grain)
        chunk = first, builder.select(builder.icmp_signed("<", end, stop), end, stop)
        status, _ = context.call_internal_no_propagate(builder, compiled.fndesc, compiled.signature, [*chunk, *args])
        with cgutils.if_unlikely(builder, status.is_error):
            builder.ret(I64(1))
    builder.ret(I64(0))


@functools.cache
def _translated(function: Callable[..., object], arg_types: tuple[types.Type, ...]) -> compiler.CompileResult:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt, flags.error_model = False, "numpy"  # kernels never allocate, and division by zero is not checked
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Library(target.codegen(), function.__name__)
    return compiler.compile_extra(typing, target, function, arg_types, None, flags, {}, library)


def helper_type(function: Callable[..., object]) -> types.Type:
    signature = inspect.signature(function)
    parameters = signature.parameters

    def infer(*args: types.Type, **keywords: types.Type) -> tuple[object, object]:
        given = signature.bind(*args, **keywords).arguments
        arg_types = [given[name] if name in given else numba.typeof(each.default) for name, each in parameters.items()]
        compiled = _translated(function, tuple(arg_types))

        def generate(context: BaseContext, builder: ir.IRBuilder, _: object, values: ir.Value) -> ir.Value:
            context.add_linking_libs([compiled.library])
            return context.call_internal(builder, compiled.fndesc, compiled.signature, values)

        return compiled.signature, generate

    return _function_type(function.__name__, list(parameters.values()), infer)


def instruction_type(emit: Callable[..., ir.Value], returns: Kind) -> types.Type:
    def generate(context: BaseContext, builder: ir.IRBuilder, signature: types.Type, values: ir.Value) -> ir.Value:
        result = emit(Emitter(context, builder), *map(Operand, signature.args, values))
        return context.get_dummy_value() if result is None else result

    _, *operands = inspect.signature(emit).parameters.values()
    return _function_type(emit.__name__, operands, lambda *args: (_numba_type(returns)(*args), generate))


def _function_type(name: str, parameters: list[inspect.Parameter], infer: Callable[..., object]) -> types.Type:
    """`infer(*types)` gives the signature of a call, and a function that writes its code."""

    def definition(_: object, /, *args: types.Type, **keywords: types.Type) -> object:
        return infer(*args, **keywords)

    first = inspect.Parameter("_", inspect.Parameter.POSITIONAL_ONLY)
    definition.__name__, vars(definition)["__signature__"] = name, inspect.Signature([first, *parameters])
    declared = intrinsic(definition)
    cpu_target.typing_context.refresh()
    _intrinsics.append(declared)
    return cpu_target.typing_context.resolve_value_type(declared)


_intrinsics: list[object] = []  # numba holds them weakly


def _numba_type(kind: Kind) -> types.Type:
    if isinstance(kind, ArrayOf):
        return types.Array(numba.from_dtype(kind.dtype), kind.ndim, "C")
    return types.none if kind is None else numba.from_dtype(np.dtype(kind))
