"""Tools for computing special functions on arrays."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import cast

import numpy as np

from ..core.primitive import Compute
from ..core.tensor import Array
from ..kernels.coefficients import Ratio
from ..kernels.tracing import is_symbol


def polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's rule, with the constant first. It needs no array but its result."""
    if is_symbol(x) and (fused := x.polynomial(coefficients)) is not None:
        return cast(Array, fused)
    result = np.multiply(x, coefficients[-1], out=...)
    for coefficient in coefficients[-2:0:-1]:
        result += coefficient
        result *= x
    result += coefficients[0]
    return result


def ratio(x: Array, coefficients: Ratio) -> Array:
    numerator, denominator = coefficients
    return polynomial(x, numerator) / polynomial(x, denominator)


def in_float64(function: Callable[[Array], Array]) -> Compute:
    """A function of float64 arrays, extended to any precision."""

    def compute(x: Array) -> Array:
        return function(x.astype(np.float64)).astype(x.dtype)

    return compute


def fitted_in_float64(function: Callable[[Array, int], Array]) -> Compute:
    """`in_float64` for a function that is told the bytes of the result, since a shorter fit serves float32."""

    def compute(x: Array) -> Array:
        return function(x.astype(np.float64), x.dtype.itemsize).astype(x.dtype)

    return compute


def in_float64_of_two(function: Callable[[Array, Array], Array]) -> Compute:
    """`in_float64` for two operands, which are broadcast and flattened."""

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
