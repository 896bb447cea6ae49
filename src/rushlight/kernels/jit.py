"""Turn Python functions into machine code, once for each combination of argument types."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from . import cache

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., object])

# Kernels never allocate, so numba's reference counting is off. Division by zero is not checked.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def helper(function: _Function) -> _Function:
    """Make `function` callable from compiled code, where it is inlined."""
    return cast(_Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def machine_code(function: Callable[..., object], name: str, examples: tuple[object, ...]) -> Callable[..., int]:
    """`function`, compiled for the types of `examples`. It checks nothing, so call it with those types alone."""
    signature = tuple(map(_numba_type, examples))
    context = cpu_target.target_context
    with numba.core.compiler_lock.global_compiler_lock:
        target = (numba.__version__, np.__version__, context.codegen().magic_tuple(), numba.config.BOUNDSCHECK)
        file_name = cache.file_name(name, (signature, target))
        if (payload := cache.load(file_name)) is not None:
            with contextlib.suppress(Exception):  # whatever is wrong with the file, compiling mends it
                return _entry_point(compiler.CompileResult._rebuild(context, *pickle.loads(payload)))
        function.__qualname__ = file_name  # symbols compiled by different processes must not collide in this one
        compiled = numba.njit(signature, **_OPTIONS)(function)
        result = compiled.overloads[signature]
        with contextlib.suppress(Exception):
            cache.store(file_name, serialize.dumps(result._reduce()))
        return _entry_point(result)


_results: list[object] = []  # an entry point does not keep its code alive


def _entry_point(result: compiler.CompileResult) -> Callable[..., int]:
    _results.append(result)
    return cast(Callable[..., int], result.entry_point)


def _numba_type(value: object) -> numba.types.Type:
    if isinstance(value, np.ndarray):
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
    if isinstance(value, tuple):
        return numba.types.Tuple([_numba_type(item) for item in value])
    return numba.types.none if value is None else numba.types.float64 if type(value) is float else numba.types.int64
