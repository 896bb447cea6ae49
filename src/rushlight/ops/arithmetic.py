"""Arithmetic. An operand may be a tensor or a number; tensors broadcast, and dtypes promote."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ..core import dtypes
from ..core.arguments import as_number, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver, factor_first, inplace
from ..core.primitive import GENERAL
from ..core.promotion import common_dtype, wrap_number
from ..core.tensor import Array, Number, Tensor
from .pointwise import (
    INTEGRAL,
    NUMERIC,
    REAL,
    Operand,
    Pointwise,
    as_operand,
    as_tensor_of,
    binary,
    deliver_elementwise,
    flat,
    inplace_ufunc,
    nary,
    unary,
)

__all__ = [
    "abs", "abs_", "absolute", "add", "copysign", "div", "divide", "floor_divide", "fmod", "gcd", "gcd_", "heaviside",
    "lcm", "lcm_", "mul", "multiply", "neg", "neg_", "negative", "negative_", "positive", "remainder", "rsub", "sgn",
    "sign", "sub", "subtract", "true_divide",
]  # fmt: skip

add_p = Pointwise("add", np.add, lambda grad: grad, lambda grad: grad, numbers="both")


class _Difference(Pointwise):
    def dtype_for_operands(self, x: Operand, y: Operand) -> dtypes.dtype:
        if dtypes.bool_ in (common_dtype(x), common_dtype(y)):
            raise RuntimeError("sub: cannot subtract with a bool; use ~ or ^ on masks, or convert with .int()")
        return super().dtype_for_operands(x, y)


sub_p = _Difference("sub", np.subtract, lambda grad: grad, lambda grad: -grad, takes=NUMERIC, numbers="both")
mul_p = Pointwise("mul", np.multiply, lambda grad, y: grad * y, lambda grad, x: grad * x, numbers="both")
div_p = Pointwise(
    "div", np.divide, lambda grad, y: grad / y, lambda grad, x, y: -grad * (x / y / y), floating=True, numbers="both"
)
neg_p = Pointwise("neg", np.negative, lambda grad: -grad, takes=NUMERIC)


def _times(x: Array, factor: Number) -> Array:
    return x * factor


scale_p = Pointwise("scale", _times, lambda grad, factor: scaled(grad, factor))


def scaled(x: Tensor, factor: Number) -> Tensor:
    """`x * factor` in the dtype of `x`. The number is no operand, so the graph saves nothing that it could free."""
    return bind(scale_p, x, wrap_number("mul", factor, x.dtype))


def add(input: Operand, other: Operand, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    """`input + alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return binary(add_p, input, other, out)
    return _with_alpha(add_p, input, other, alpha, out)


def sub(input: Operand, other: Operand, *, alpha: Number = 1, out: Tensor | None = None) -> Tensor:
    """`input - alpha * other`."""
    if type(alpha) is int and alpha == 1:
        return binary(sub_p, input, other, out)
    return _with_alpha(sub_p, input, other, alpha, out)


def rsub(input: Tensor, other: Operand, alpha: Number = 1) -> Tensor:
    """`other - alpha * input`."""
    return sub(other, require_tensor("rsub", input), alpha=alpha)


def _with_alpha(op: Pointwise, x: Operand, y: Operand, alpha: Number, out: Tensor | None) -> Tensor:
    x, y, alpha = as_operand(op.name, x), as_operand(op.name, y), as_number(op.name, "alpha", alpha)
    dtype = op.dtype_for_operands(x, y)
    if common_dtype(alpha)._category > max(dtype._category, dtypes.INTEGER) or (
        isinstance(alpha, bool) and dtype is not dtypes.bool_
    ):
        raise RuntimeError(f"{op.name}: alpha={alpha} does not suit {dtype} operands; pass a number of their kind")
    wide = dtypes.float32 if dtype.is_floating_point and dtype.itemsize == 2 else dtype  # round once
    term = scaled(as_tensor_of(op.name, y, wide), bool(alpha) if dtype is dtypes.bool_ else alpha)
    if wide is dtype:
        return binary(op, as_tensor_of(op.name, x, dtype), term, out)
    return deliver(op.name, binary(op, as_tensor_of(op.name, x, wide), term).to(dtype), out, cast=True)


def mul(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * other`."""
    return binary(mul_p, input, other, out)


def neg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`-input`."""
    return unary(neg_p, _not_bool("neg", input), out)


def positive(input: Tensor) -> Tensor:
    """`+input`: the tensor itself."""
    return _not_bool("positive", input)


def _not_bool(name: str, x: Tensor) -> Tensor:
    if require_tensor(name, x)._data.dtype.kind == "b":
        raise RuntimeError(f"{name}: not defined for torch.bool; invert a mask with ~, or convert it with .int()")
    return x


def _checked_divisor(name: str, x: Array, y: Array) -> Array:
    if x.dtype.kind in "iu" and x.size and not np.all(y):
        raise RuntimeError(f"{name}: ZeroDivisionError in {x.dtype}; remove the zeros, or divide in floating point")
    return y


def _floor_divide(x: Array, y: Array) -> Array:
    return np.floor_divide(x, _checked_divisor("floor_divide", x, y))


def _trunc_divide(x: Array, y: Array) -> Array:
    return np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, _checked_divisor("div", x, y))) // y


def _modulo(x: Array, y: Array) -> Array:
    result = np.remainder(x, _checked_divisor("remainder", x, y))
    return np.where(result == 0, np.copysign(result, x), result) if x.dtype.kind == "f" else result


def _truncated_modulo(x: Array, y: Array) -> Array:
    return np.fmod(x, _checked_divisor("fmod", x, y))


floor_div_p = Pointwise("floor_divide", _floor_divide, flat, flat, takes=REAL & NUMERIC, numbers="both")
trunc_div_p = Pointwise("trunc_divide", _trunc_divide, flat, flat, takes=REAL & NUMERIC, numbers="both")
remainder_p = Pointwise(
    "remainder", _modulo, lambda grad: grad, lambda grad, x, y: -grad * (x // y), takes=REAL & NUMERIC
)
fmod_p = Pointwise(
    "fmod", _truncated_modulo, lambda grad: grad, lambda grad, x, y: -grad * div(x, y, rounding_mode="trunc"),
    takes=REAL & NUMERIC, numbers="second",
)  # fmt: skip
gcd_p = Pointwise("gcd", np.gcd, takes=NUMERIC & INTEGRAL)
lcm_p = Pointwise("lcm", np.lcm, takes=NUMERIC & INTEGRAL)


def div(
    input: Operand, other: Operand, *, rounding_mode: Literal["trunc", "floor"] | None = None, out: Tensor | None = None
) -> Tensor:
    """`input / other`, in floating point; or rounded towards zero ("trunc") or down ("floor"), in the common dtype."""
    if rounding_mode is None:
        return binary(div_p, input, other, out)
    if rounding_mode not in ("trunc", "floor"):
        raise RuntimeError(f'div: rounding_mode is {rounding_mode!r}; pass None, "trunc" or "floor"')
    if rounding_mode == "trunc" and isinstance(other, Tensor) and other.numel() > 1:
        dtype = common_dtype(as_operand("div", input), other)
        if dtype.is_floating_point and dtype.itemsize == 2:  # PyTorch rounds this quotient before it truncates it
            return deliver_elementwise("div", binary(div_p, input, other).trunc(), out, input, other)
    return binary(floor_div_p if rounding_mode == "floor" else trunc_div_p, input, other, out)


def floor_divide(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input // other`: the quotient, rounded down."""
    return binary(floor_div_p, input, other, out)


def remainder(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input % other`, which has the sign of `other`."""
    return binary(remainder_p, input, other, out)


def fmod(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The remainder that has the sign of `input`, as in C."""
    return binary(fmod_p, input, other, out)


def gcd(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The greatest common divisor of two integers."""
    return nary(gcd_p, (input, other), out=out)


def lcm(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The least common multiple of two integers."""
    return nary(lcm_p, (input, other), out=out)


def _unit(x: Array) -> Array:
    if x.dtype.kind in "iuc":
        return np.sign(x)
    return x.copy() if x.dtype.kind == "b" else np.subtract(x > 0, x < 0, dtype=np.int8).astype(x.dtype)


def _step(x: Array, y: Array) -> Array:
    return np.where(x == 0, y, x > 0)


def _sgn_rule(grad: Tensor, x: Tensor, result: Tensor) -> Tensor:
    """Only the part of a change that is at right angles to a complex number turns it. This map is its own adjoint."""
    if not x.is_complex():
        return flat(grad)
    return 1j * result * (grad * result.conj()).imag / x.abs().where(x != 0, 1)


sgn_p = Pointwise(
    "sgn", _unit, _sgn_rule, kind=GENERAL, jvp=lambda tangents, result, x: _sgn_rule(tangents[0], x, result)
)
sign_p = Pointwise("sign", _unit, flat, takes=REAL)
copysign_p = Pointwise(
    "copysign", np.copysign, lambda grad, x, result: grad * (sign(x) * sign(result)), flat, takes=REAL, floating=True,
    numbers="second",
)  # fmt: skip
heaviside_p = Pointwise("heaviside", _step, flat, lambda grad, x: grad.where(x == 0, 0), takes=REAL)
abs_p = Pointwise(
    "abs", np.absolute, lambda grad, x: grad * sgn(x), takes=NUMERIC, kind=GENERAL,
    jvp=lambda tangents, _, x: (tangents[0] * sgn(x).conj()).real
)  # fmt: skip


def sgn(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input / abs(input)`, and 0 for 0: the sign of a real number, the direction of a complex one."""
    return unary(sgn_p, input, out)


def sign(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """1, -1 or 0, by the sign of a real number. NaN gives 0."""
    return unary(sign_p, input, out)


def copysign(input: Tensor, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """The magnitude of `input` with the sign bit of `other`."""
    return binary(copysign_p, input, other, out)


def heaviside(input: Tensor, values: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The unit step: 1 above zero, `values` at zero, and 0 elsewhere."""
    dtype = require_tensor("heaviside", input).dtype
    for other in (values,) if out is None else (values, out):
        if require_tensor("heaviside", other, "values and out").dtype is not dtype:
            raise RuntimeError(f"heaviside: the dtypes {dtype} and {other.dtype} differ; convert one with .to(dtype)")
    return binary(heaviside_p, input, values, out)


def abs(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The absolute value; for a complex number, its real magnitude."""
    return unary(abs_p, input, out)


add_ = inplace_ufunc(factor_first(add, "alpha", 1), add_p)
mul_, div_ = inplace_ufunc(mul, mul_p), inplace_ufunc(div, div_p)
sub_ = inplace_ufunc(factor_first(sub, "alpha", 1), sub_p)
abs_, neg_, gcd_, lcm_ = inplace(abs), inplace(neg), inplace(gcd), inplace(lcm)
absolute, divide, multiply, negative, negative_, subtract, true_divide = abs, div, mul, neg, neg_, sub, div
