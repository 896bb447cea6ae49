"""Functions for compiled code to call. Declaring one imports nothing: numba meets it only if a kernel is not cached."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

if TYPE_CHECKING:
    from numba import types

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., object])

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class ArrayOf(NamedTuple):
    """The type of a C-contiguous array."""

    dtype: np.dtype
    ndim: int = 1
    is_span: bool = False  # it stands for all the memory from the first cell of any array to its last


Kind = ArrayOf | type[np.generic] | None  # the type of a value in compiled code


class _Declared:
    """A function, and what numba asks of any global that it does not know."""

    def __init__(self, function: Callable[..., object], *returns: Kind) -> None:
        self._function, self._returns = function, returns

    @functools.cached_property
    def _numba_type_(self) -> types.Type:
        from .lowering import helper_type, instruction_type

        return instruction_type(self._function, *self._returns) if self._returns else helper_type(self._function)


def helper(function: _Function) -> _Function:
    """Make `function` callable from compiled code, where it is inlined."""
    return cast(_Function, _Declared(function))


def instruction(returns: Kind = None) -> Callable[[Callable[..., ir.Value]], Callable[..., int]]:
    """Make `emit(emitter, *operands)`, which writes LLVM instructions, callable with the operands alone."""
    return lambda emit: cast(Callable[..., int], _Declared(emit, returns))
