"""Comparing elements, and choosing between them."""

from __future__ import annotations

import math
from typing import overload

import numpy as np

from ..core import dtypes
from ..core.arguments import as_number, broadcast, require_tensor, warn
from ..core.dispatch import bind, is_readable
from ..core.forms import deliver
from ..core.primitive import LINEAR, MAP, primitive
from ..core.promotion import at_least_floating, common_dtype, fit_number, fit_or_saturate
from ..core.replay import fused, replayed
from ..core.tensor import Array, Number, Tensor
from .pointwise import (
    REAL,
    Operand,
    Pointwise,
    as_operand,
    as_real,
    as_tensor_of,
    binary,
    nary,
    require_category,
    unary,
)

__all__ = [
    "allclose", "eq", "equal", "fmax", "fmin", "ge", "greater", "greater_equal", "gt", "isclose", "isneginf",
    "isposinf", "le", "less", "less_equal", "lt", "masked_fill", "maximum", "minimum", "ne", "not_equal", "signbit",
    "where",
]  # fmt: skip

eq_p = Pointwise("eq", np.equal, widen=False, numbers="second", compares=True)
ne_p = Pointwise("ne", np.not_equal, widen=False, numbers="second", compares=True)
lt_p = Pointwise("lt", np.less, takes=REAL, widen=False, numbers="second", compares=True)
le_p = Pointwise("le", np.less_equal, takes=REAL, widen=False, numbers="second", compares=True)
gt_p = Pointwise("gt", np.greater, takes=REAL, widen=False, numbers="second", compares=True)
ge_p = Pointwise("ge", np.greater_equal, takes=REAL, widen=False, numbers="second", compares=True)


def eq(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input == other`, element by element."""
    return binary(eq_p, input, other, out)


def ne(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input != other`, element by element."""
    return binary(ne_p, input, other, out)


def lt(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input < other`, element by element."""
    return binary(lt_p, input, other, out)


def le(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input <= other`, element by element."""
    return binary(le_p, input, other, out)


def gt(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input > other`, element by element."""
    return binary(gt_p, input, other, out)


def ge(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input >= other`, element by element."""
    return binary(ge_p, input, other, out)


greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and the same elements. NaN equals nothing."""
    same_shape = require_tensor("equal", input).shape == require_tensor("equal", other, "other").shape
    return same_shape and bool(eq(input, other).all())


def contains(input: Tensor, element: Operand) -> bool:
    """`element in input`."""
    return bool(eq(input, element).any())


signbit_p = Pointwise("signbit", np.signbit, takes=REAL)


def _is_infinity(name: str, x: Tensor, infinity: float, out: Tensor | None) -> Tensor:
    require_category(name, require_tensor(name, x).dtype, REAL)
    return deliver(name, eq(x, infinity), out)


def isposinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements are positive infinity."""
    return _is_infinity("isposinf", input, math.inf, out)


def isneginf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements are negative infinity."""
    return _is_infinity("isneginf", input, -math.inf, out)


def signbit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements have their sign bit set: those below zero, and -0.0."""
    return deliver("signbit", unary(signbit_p, input), out)


@primitive(MAP, widen=True)
def isclose_p(x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    distance = np.abs(x - y)
    close = (x == y) | (np.isfinite(distance) & (distance <= atol + np.abs(rtol * y)))
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


@replayed
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """Where `abs(input - other) <= atol + rtol * abs(other)`. An infinity is close only to itself."""
    dtype = require_tensor("isclose", input).dtype
    if require_tensor("isclose", other, "other").dtype is not dtype:
        raise RuntimeError(f"isclose: the dtypes {dtype} and {other.dtype} differ; convert one with .to(dtype)")
    rtol, atol = as_real("isclose", "rtol", rtol), as_real("isclose", "atol", atol)
    if not (rtol >= 0 and atol >= 0):
        raise RuntimeError(f"isclose: got rtol={rtol} and atol={atol}; pass tolerances of 0 or more")
    broadcast("isclose", input.shape, other.shape)
    if rtol == atol == 0 and dtype._category <= dtypes.INTEGER:
        return eq(input, other)
    floating = at_least_floating(dtype)
    return bind(isclose_p, input.to(floating), other.to(floating), rtol, atol, equal_nan)


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def _share(grad: Tensor, winner: Tensor, loser: Tensor) -> Tensor:
    """The gradient of `maximum` for one operand: a tie splits it."""
    return where(winner < loser, 0, where(winner == loser, grad / 2, grad))


maximum_p = Pointwise(
    "maximum", np.maximum, lambda grad, x, y: _share(grad, x, y), lambda grad, x, y: _share(grad, y, x), takes=REAL
)
minimum_p = Pointwise(
    "minimum", np.minimum, lambda grad, x, y: _share(grad, y, x), lambda grad, x, y: _share(grad, x, y), takes=REAL
)


def maximum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair of elements; NaN if either is."""
    return binary(maximum_p, require_tensor("maximum", input), require_tensor("maximum", other, "other"), out)


def minimum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair of elements; NaN if either is."""
    return binary(minimum_p, require_tensor("minimum", input), require_tensor("minimum", other, "other"), out)


fmax_p = Pointwise(
    "fmax", np.fmax, lambda grad, x, y: where((x >= y) | y.isnan(), grad, 0),
    lambda grad, x, y: where((x >= y) | y.isnan(), 0, grad), takes=REAL,
)  # fmt: skip
fmin_p = Pointwise(
    "fmin", np.fmin, lambda grad, x, y: where((x <= y) | y.isnan(), grad, 0),
    lambda grad, x, y: where((x <= y) | y.isnan(), 0, grad), takes=REAL,
)  # fmt: skip


def fmax(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair of elements; NaN only if both are."""
    return nary(fmax_p, (input, other), out=out)


def fmin(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair of elements; NaN only if both are."""
    return nary(fmin_p, (input, other), out=out)


@primitive(
    MAP,
    LINEAR,
    x=lambda grad, condition: where(condition, grad, 0),
    y=lambda grad, condition: where(condition, 0, grad),
)  # fmt: skip
def where_p(condition: Array, x: Array, y: Array) -> Array:
    return np.where(condition, x, y)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor: ...
@replayed
def where(
    condition: Tensor, input: Operand | None = None, other: Operand | None = None, *, out: Tensor | None = None
) -> Tensor | tuple[Tensor, ...]:
    """`input` where the condition holds, and `other` elsewhere. Given only a condition: `nonzero(as_tuple=True)`."""
    require_tensor("where", condition, "condition")
    if input is None and other is None and out is None:
        return condition.nonzero(as_tuple=True)
    if condition.dtype is dtypes.uint8:
        warn("where: a uint8 condition is read as a mask; convert it with .bool()")
        condition = condition.bool()
    if condition.dtype is not dtypes.bool_:
        raise RuntimeError(f"where: the condition must be bool, not {condition.dtype}; compare it, or use .bool()")
    choices = as_operand("where", input), as_operand("where", other)
    dtype = common_dtype(*choices)
    fitted = [choice if isinstance(choice, Tensor) else fit_or_saturate("where", choice, dtype) for choice in choices]
    x, y = (as_tensor_of("where", choice, dtype) for choice in fitted)
    broadcast("where", condition._data.shape, x._data.shape, y._data.shape)
    return deliver("where", bind(where_p, condition, x, y), out)


def where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, and `other` elsewhere."""
    return where(condition, input, other)


def require_mask(name: str, mask: Tensor) -> Tensor:
    if require_tensor(name, mask, "mask").dtype is not dtypes.bool_:
        raise RuntimeError(f"{name}: the mask must be bool, not {mask.dtype}; compare it, or use .bool()")
    return mask


@fused
def masked_fill(input: Tensor, mask: Tensor, value: Number | Tensor) -> Tensor:
    """A copy with `value` wherever the mask holds."""
    name = "masked_fill"
    dtype = require_tensor(name, input).dtype
    require_mask(name, mask)
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"{name}: the value must be 0-d, but its shape is {list(value.shape)}; use where")
    if not isinstance(value, Tensor) or is_readable(value):
        value = fit_number(name, as_number(name, "value", value), dtype)
    broadcast(name, input._data.shape, mask._data.shape)
    return bind(where_p, mask, as_tensor_of(name, value, dtype), input).contiguous()
