"""Keeping numbers within bounds."""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import as_number, broadcast, require_tensor
from ..core.dispatch import bind
from ..core.forms import inplace
from ..core.primitive import MAP, primitive
from ..core.promotion import common_dtype, fit_or_saturate
from ..core.replay import replayed
from ..core.tensor import Array, Tensor
from .complex import view_as_complex, view_as_real
from .pointwise import REAL, Operand, as_operand, as_real, deliver_elementwise, require_category

__all__ = [
    "clamp", "clamp_", "clamp_max", "clamp_max_", "clamp_min", "clamp_min_", "clip", "clip_", "nan_to_num",
    "nan_to_num_",
]  # fmt: skip


def _input_rule(grad: Tensor, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    if high is None:
        assert low is not None
        return grad.where(x >= low, 0)
    return grad.where(x <= high if low is None else (x >= low) & (x <= high), 0)


def _low_rule(grad: Tensor, x: Tensor, low: Tensor, high: Operand | None) -> Tensor:
    return grad.where(x < low if high is None else (x < low) & (low < high), 0)


def _high_rule(grad: Tensor, x: Tensor, low: Operand | None, high: Tensor) -> Tensor:
    return grad.where(x > high if low is None else (x > high) | (high < low), 0)


@primitive(MAP, widen=True, x=_input_rule, low=_low_rule, high=_high_rule)
def clamp_p(x: Array, low: Array | float | None, high: Array | float | None) -> Array:
    raised = x if low is None else np.maximum(low, x)  # of 0.0 and -0.0 it gives the second, so `x` stays
    return raised if high is None else np.minimum(high, raised)


def clamp(
    input: Tensor, min: Operand | None = None, max: Operand | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Raise what is below `min`, then lower what is above `max`. A bound is a number, a tensor or None."""
    return _bounded("clamp", input, min, max, out)


def clamp_min(input: Tensor, min: Operand, *, out: Tensor | None = None) -> Tensor:
    """Raise what is below `min`."""
    return _bounded("clamp_min", input, min, None, out)


def clamp_max(input: Tensor, max: Operand, *, out: Tensor | None = None) -> Tensor:
    """Lower what is above `max`."""
    return _bounded("clamp_max", input, None, max, out)


@replayed
def _bounded(name: str, x: Tensor, low: Operand | None, high: Operand | None, out: Tensor | None) -> Tensor:
    if low is None and high is None:
        raise RuntimeError(f"{name}: no bound was given; pass min, max or both")
    dtype = require_tensor(name, x).dtype
    if dtype.is_floating_point and _fits_any_float(low) and _fits_any_float(high):
        result = bind(clamp_p, x, low, high)
    else:
        given = [as_operand(name, bound) for bound in (low, high) if bound is not None]
        broadcast(name, x._data.shape, *[bound._data.shape for bound in given if isinstance(bound, Tensor)])
        dtype = common_dtype(x, *given)
        require_category(name, dtype, REAL)
        result = bind(clamp_p, x.to(dtype), _as_bound(name, low, dtype), _as_bound(name, high, dtype))
    return result if out is None else deliver_elementwise(name, result, out, x, low, high)


def _fits_any_float(bound: object) -> bool:
    return bound is None or ((type(bound) is float or type(bound) is int) and abs(bound) < 1e18)


def _as_bound(name: str, bound: Operand | None, dtype: dtypes.dtype) -> Operand | None:
    if isinstance(bound, Tensor):
        return bound.to(dtype)
    return None if bound is None else fit_or_saturate(name, as_number(name, "a bound", bound), dtype)


@primitive(MAP, widen=True, x=lambda grad, x: grad.where(x.isfinite(), 0))
def nan_to_num_p(x: Array, nan: float, posinf: float, neginf: float) -> Array:
    if x.dtype.kind != "f":
        return x.copy("K")
    return np.where(x == np.inf, posinf, np.where(x == -np.inf, neginf, np.where(x != x, nan, x)))


@replayed
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None, *,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Replace NaN and the infinities: by default with 0, and with the dtype's largest and lowest numbers."""
    name = "nan_to_num"
    dtype = require_tensor(name, input).dtype
    largest = dtypes.finfo(dtype).max if dtype._category >= dtypes.FLOATING else 0
    replacements = [
        default if value is None else as_real(name, role, value)
        for role, value, default in [("nan", nan, 0), ("posinf", posinf, largest), ("neginf", neginf, -largest)]
    ]
    result = bind(nan_to_num_p, view_as_real(input) if dtype.is_complex else input, *replacements)
    return deliver_elementwise(name, view_as_complex(result) if dtype.is_complex else result, out, input)


clamp_, clamp_min_, clamp_max_ = inplace(clamp), inplace(clamp_min), inplace(clamp_max)
nan_to_num_ = inplace(nan_to_num)
clip, clip_ = clamp, clamp_
