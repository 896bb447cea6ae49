"""Comparing elements, and choosing between them."""

from __future__ import annotations

from typing import overload

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import as_number, broadcast, require_tensor, warn
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.primitive import CONSTANT, LINEAR, primitive
from ..core.promotion import at_least_floating, common_dtype, fit_number, fit_or_saturate
from ..core.tensor import Array, Number, Tensor
from .pointwise import REAL, Operand, Pointwise, as_operand, as_real, as_tensor_of, binary, nary, on_all_threads, unary

__all__ = [
    "allclose", "eq", "equal", "fmax", "fmin", "ge", "greater", "greater_equal", "gt", "isclose", "isneginf",
    "isposinf", "le", "less", "less_equal", "lt", "masked_fill", "maximum", "minimum", "ne", "not_equal", "signbit",
    "where",
]  # fmt: skip

_eq = Pointwise("eq", np.equal, widen=False, numbers="second", compares=True)
_ne = Pointwise("ne", np.not_equal, widen=False, numbers="second", compares=True)
_lt = Pointwise("lt", np.less, takes=REAL, widen=False, numbers="second", compares=True)
_le = Pointwise("le", np.less_equal, takes=REAL, widen=False, numbers="second", compares=True)
_gt = Pointwise("gt", np.greater, takes=REAL, widen=False, numbers="second", compares=True)
_ge = Pointwise("ge", np.greater_equal, takes=REAL, widen=False, numbers="second", compares=True)


def eq(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input == other`, element by element."""
    return binary(_eq, input, other, out)


def ne(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input != other`, element by element."""
    return binary(_ne, input, other, out)


def lt(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input < other`, element by element."""
    return binary(_lt, input, other, out)


def le(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input <= other`, element by element."""
    return binary(_le, input, other, out)


def gt(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input > other`, element by element."""
    return binary(_gt, input, other, out)


def ge(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input >= other`, element by element."""
    return binary(_ge, input, other, out)


greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and the same elements. NaN equals nothing."""
    same_shape = require_tensor("equal", input).shape == require_tensor("equal", other, "other").shape
    return same_shape and bool(eq(input, other).all())


def contains(input: Tensor, element: Operand) -> bool:
    """`element in input`."""
    return bool(eq(input, element).any())


def _is_infinity(x: Array, sign: int) -> Array:
    return x == sign * np.inf


_isposinf, _isneginf = Pointwise("isposinf", _is_infinity, takes=REAL), Pointwise("isneginf", _is_infinity, takes=REAL)
_signbit = Pointwise("signbit", np.signbit, takes=REAL)


def isposinf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements are positive infinity."""
    return deliver("isposinf", nary(_isposinf, (input,), 1), out)


def isneginf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements are negative infinity."""
    return deliver("isneginf", nary(_isneginf, (input,), -1), out)


def signbit(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements have their sign bit set: those below zero, and -0.0."""
    return deliver("signbit", unary(_signbit, input), out)


@primitive(CONSTANT, widen=True)
def _isclose(x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    distance = np.abs(x - y)
    close = (x == y) | (np.isfinite(distance) & (distance <= atol + np.abs(rtol * y)))
    return close | (np.isnan(x) & np.isnan(y)) if equal_nan else close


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
    return bind(_isclose, input.to(floating), other.to(floating), rtol, atol, equal_nan)


def allclose(input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


def _share(grad: Tensor, winner: Tensor, loser: Tensor) -> Tensor:
    """The gradient of `maximum` for one operand: a tie splits it."""
    return where(winner < loser, 0, where(winner == loser, grad / 2, grad))


_maximum = Pointwise(
    "maximum", np.maximum, lambda grad, x, y: _share(grad, x, y), lambda grad, x, y: _share(grad, y, x), takes=REAL
)
_minimum = Pointwise(
    "minimum", np.minimum, lambda grad, x, y: _share(grad, y, x), lambda grad, x, y: _share(grad, x, y), takes=REAL
)


def maximum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair of elements; NaN if either is."""
    return binary(_maximum, require_tensor("maximum", input), require_tensor("maximum", other, "other"), out)


def minimum(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair of elements; NaN if either is."""
    return binary(_minimum, require_tensor("minimum", input), require_tensor("minimum", other, "other"), out)


_fmax = Pointwise(
    "fmax", np.fmax, lambda grad, x, y: where((x >= y) | y.isnan(), grad, 0),
    lambda grad, x, y: where((x >= y) | y.isnan(), 0, grad), takes=REAL,
)  # fmt: skip
_fmin = Pointwise(
    "fmin", np.fmin, lambda grad, x, y: where((x <= y) | y.isnan(), grad, 0),
    lambda grad, x, y: where((x <= y) | y.isnan(), 0, grad), takes=REAL,
)  # fmt: skip


def fmax(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair of elements; NaN only if both are."""
    return nary(_fmax, (input, other), out=out)


def fmin(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair of elements; NaN only if both are."""
    return nary(_fmin, (input, other), out=out)


_choose = on_all_threads(np.where)


@primitive(
    LINEAR, x=lambda grad, condition: where(condition, grad, 0), y=lambda grad, condition: where(condition, 0, grad)
)
def _where(condition: Array, x: Array, y: Array) -> Array:
    if kernels.earned(x if x.size > y.size else y, 2):
        result = kernels.elementwise.apply("where", condition, x, y)
        if result is not None:
            return result
    return _choose(condition, x, y)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor: ...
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
    return deliver("where", bind(_where, condition, x, y), out)


def where_method(input: Tensor, condition: Tensor, other: Operand) -> Tensor:
    """This tensor where the condition holds, and `other` elsewhere."""
    return where(condition, input, other)


def require_mask(name: str, mask: Tensor) -> Tensor:
    if require_tensor(name, mask, "mask").dtype is not dtypes.bool_:
        raise RuntimeError(f"{name}: the mask must be bool, not {mask.dtype}; compare it, or use .bool()")
    return mask


def masked_fill(input: Tensor, mask: Tensor, value: Number | Tensor) -> Tensor:
    """A copy with `value` wherever the mask holds."""
    name = "masked_fill"
    dtype = require_tensor(name, input).dtype
    require_mask(name, mask)
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"{name}: the value must be 0-d, but its shape is {list(value.shape)}; use where")
    if not isinstance(value, Tensor) or value._family.trace is None:
        value = fit_number(name, as_number(name, "value", value), dtype)
    broadcast(name, input._data.shape, mask._data.shape)
    return bind(_where, mask, as_tensor_of(name, value, dtype), input).contiguous()
