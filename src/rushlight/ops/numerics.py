"""Tools for computing special functions on arrays."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType

import numpy as np

from ..core.primitive import Compute
from ..core.tensor import Array

_BLOCK = 1 << 13  # so many elements at a time keep a formula's temporaries in the cache


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's rule, with the constant first. It needs no array but its result."""
    result = np.multiply(x, coefficients[-1], out=...)
    for coefficient in coefficients[-2:0:-1]:
        result += coefficient
        result *= x
    result += coefficients[0]
    return result


def in_float64(function: Callable[[Array], Array]) -> Compute:
    """A function of one-dimensional float64 arrays, extended to any shape and precision."""

    def compute(x: Array) -> Array:
        result = np.empty_like(x)
        with np.nditer(
            [x, result], ["external_loop", "buffered", "zerosize_ok"], [["readonly"], ["writeonly"]],
            [np.float64, np.float64], casting="same_kind", buffersize=_BLOCK,
        ) as blocks:  # fmt: skip
            for block, dest in blocks:
                dest[...] = function(block)
        return result

    return compute


def in_float64_of_two(function: Callable[[Array, Array], Array]) -> Compute:
    """`in_float64` for two operands, which are broadcast."""

    def compute(x: Array, y: Array) -> Array:
        a, b = np.broadcast_arrays(np.asarray(x, np.float64), np.asarray(y, np.float64))
        return function(a.reshape(-1), b.reshape(-1)).reshape(a.shape).astype(x.dtype, copy=False)

    return compute


def scipy_module(name: str, module: str) -> ModuleType:
    """A part of SciPy that operator `name` relies on."""
    try:
        return importlib.import_module(f"scipy.{module}")
    except ImportError as error:
        raise ImportError(f"{name}: needs SciPy; add the scipy extra: pip install 'rushlight[scipy]'") from error


def from_scipy(name: str, function: str) -> Callable[..., Array]:
    """A function of `scipy.special`, which is imported at the first call."""
    return lambda *args: getattr(scipy_module(name, "special"), function)(*args)
