"""Powers and roots."""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.forms import deliver, inplace
from ..core.promotion import common_dtype, fit_number
from ..core.tensor import Array, Tensor
from .arithmetic import add
from .pointwise import INEXACT, NUMERIC, REAL, Operand, Pointwise, as_operand, binary, nary, unary

__all__ = [
    "float_power", "hypot", "pow", "reciprocal", "reciprocal_", "rsqrt", "rsqrt_", "sqrt", "sqrt_", "square", "square_",
]  # fmt: skip


def _inverse(x: Array) -> Array:
    return 1 / x


def _inverse_root(x: Array) -> Array:
    root = np.sqrt(x, out=...)
    return np.divide(1, root, out=root)


def _cubed(x: Array) -> Array:
    return x * x * x


square_p = Pointwise("square", np.square, lambda grad, x: grad * x * 2)
pow_cube_p = Pointwise("pow_cube", _cubed, lambda grad, x: grad * square(x) * 3)
sqrt_p = Pointwise("sqrt", np.sqrt, lambda grad, result: grad / (2 * result), floating=True)
rsqrt_p = Pointwise("rsqrt", _inverse_root, lambda grad, result: grad * result**3 * -0.5, floating=True)
reciprocal_p = Pointwise("reciprocal", _inverse, lambda grad, result: -grad * square(result), floating=True)

# The exponents that programs use most need no logarithm.
_QUICK_POWERS = {2: square_p, 3: pow_cube_p, 0.5: sqrt_p, -0.5: rsqrt_p, -1: reciprocal_p}


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind != "i" or np.all(y >= 0):
        return np.power(x, y)
    # NumPy refuses these. The fraction truncates to 0, unless the base is 1 or -1.
    return np.power(x, np.where(y < 0, y & 1, y)) * ((y >= 0) | (np.abs(x) == 1))


def _power_base_rule(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return grad * (y * x ** (y - (y != 0).to(y.dtype)))  # the exponent stays 0 where it is, or 0 * inf would be NaN


def _power_exponent_rule(grad: Tensor, x: Tensor, y: Tensor, result: Tensor) -> Tensor:
    return grad * (result * x.where((x != 0) | (y.real < 0), 1).log())


pow_p = Pointwise("pow", _power, _power_base_rule, _power_exponent_rule, takes=NUMERIC)


def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input ** exponent`."""
    if isinstance(input, Tensor) and input.dtype._category >= dtypes.FLOATING:
        if isinstance(exponent, (int, float)) and exponent in _QUICK_POWERS:
            return unary(_QUICK_POWERS[exponent], input, out)
    elif isinstance(input, Tensor) and isinstance(exponent, (int, np.integer)):
        if exponent < 0:
            raise RuntimeError(f"pow: {input.dtype} cannot be raised to the negative power {exponent}; use .float()")
        if isinstance(exponent, bool) and input.dtype is dtypes.bool_:
            return add(input, not exponent, out=out)
        if exponent > 127:  # wrapped around as other operands are, it would give another power
            fit_number("pow", int(exponent), common_dtype(input, 0))
    return binary(pow_p, input, exponent, out)


def float_power(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input ** exponent` in float64, or in complex128 if either is complex."""
    operands = as_operand("float_power", input), as_operand("float_power", exponent)
    dtype = dtypes.complex128 if common_dtype(*operands).is_complex else dtypes.float64
    return deliver("float_power", pow(*[x.to(dtype) if isinstance(x, Tensor) else x for x in operands]), out)


def float_power_(input: Tensor, exponent: Operand) -> Tensor:
    """The in-place form of `float_power`, for a tensor that has the result's dtype already."""
    if require_tensor("float_power_", input).dtype not in (dtypes.float64, dtypes.complex128):
        raise RuntimeError(f"float_power_: the result has double precision, but the tensor is {input.dtype}; use pow_")
    return input.pow_(exponent)


def square(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input ** 2`."""
    return unary(square_p, input.long() if require_tensor("square", input).dtype is dtypes.bool_ else input, out)


def sqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The square root."""
    return unary(sqrt_p, input, out)


def rsqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 / sqrt(input)`."""
    return unary(rsqrt_p, input, out)


def reciprocal(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 / input`."""
    return unary(reciprocal_p, input, out)


hypot_p = Pointwise(
    "hypot", np.hypot, lambda grad, x, result: grad * (x / result), lambda grad, y, result: grad * (y / result),
    takes=REAL & INEXACT,
)  # fmt: skip


def hypot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, with no overflow on the way."""
    return nary(hypot_p, (input, other), out=out)


reciprocal_, rsqrt_, sqrt_, square_ = inplace(reciprocal), inplace(rsqrt), inplace(sqrt), inplace(square)
