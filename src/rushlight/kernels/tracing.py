"""What a function that may be traced needs to know about that."""

from __future__ import annotations

import contextvars
from typing import TYPE_CHECKING, TypeGuard, cast

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from .generator.symbols import Symbol


# NumPy's floating-point warnings are off in this context. Entering a copy costs a tenth of `np.errstate`.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
quiet = _quiet.copy

is_tracing = contextvars.ContextVar("is_tracing", default=False)


class Untraceable(Exception):
    """The function does something to its arrays that the generator cannot follow."""


def is_symbol(x: object) -> TypeGuard[Symbol]:
    return hasattr(x, "laid_out")


def is_array(x: object) -> TypeGuard[np.ndarray]:
    return type(x) is np.ndarray or hasattr(x, "laid_out")


def row_major(x: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """`np.asarray(x, dtype, "C")`, which NumPy does not let a symbol take over."""
    return x.astype(dtype or x.dtype, "C", copy=False) if hasattr(x, "laid_out") else np.asarray(x, dtype, "C")


def positions_along(x: np.ndarray, dim: int) -> np.ndarray:
    """0, 1, 2 ... along a dim of `x`, which counts from the end, in a shape that broadcasts against it."""
    shape, dtype = (x.shape[dim], *[1] * (-1 - dim)), np.dtype(np.int32 if x.shape[dim] < 1 << 30 else np.int64)
    return (
        cast(np.ndarray, x.counting(shape, dtype)) if is_symbol(x) else np.arange(shape[0], dtype=dtype).reshape(shape)
    )
