"""Exponentials and logarithms. Integers become floats."""

from __future__ import annotations

import math

import numpy as np

from ..core.dispatch import bind
from ..core.forms import inplace
from ..core.tensor import Array, Tensor
from .pointwise import INEXACT, REAL, Operand, Pointwise, as_real, binary, nary, unary

__all__ = [
    "exp", "exp2", "exp2_", "exp_", "expm1", "expm1_", "log", "log1p", "log1p_", "log2", "log2_", "log10", "log10_",
    "log_", "logaddexp", "logaddexp2", "logit", "logit_", "sigmoid", "sigmoid_", "xlogy", "xlogy_",
]  # fmt: skip

_LN2, _LN10 = math.log(2), math.log(10)


def _log_one_plus(x: Array) -> Array:
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy rounds 1 + x first. Near 0, take the modulus from |1 + x|**2 - 1, where no digit of x is lost.
    near_zero = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2 + 1j * np.arctan2(x.imag, 1 + x.real)
    return np.where(np.abs(x) < 0.5, near_zero, np.log(1 + x))


exp_p = Pointwise("exp", np.exp, lambda grad, result: grad * result, floating=True)
exp2_p = Pointwise("exp2", np.exp2, lambda grad, result: grad * result * _LN2, floating=True)
expm1_p = Pointwise("expm1", np.expm1, lambda grad, result: grad * (result + 1), floating=True)
log_p = Pointwise("log", np.log, lambda grad, x: grad / x, floating=True)
log2_p = Pointwise("log2", np.log2, lambda grad, x: grad / (x * _LN2), floating=True)
log10_p = Pointwise("log10", np.log10, lambda grad, x: grad / (x * _LN10), floating=True)
log1p_p = Pointwise("log1p", _log_one_plus, lambda grad, x: grad / (x + 1), floating=True)


def exp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """e to the power of each element."""
    return unary(exp_p, input, out)


def exp2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """2 to the power of each element."""
    return unary(exp2_p, input, out)


def expm1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`exp(input) - 1`, accurate near 0."""
    return unary(expm1_p, input, out)


def log(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm."""
    return unary(log_p, input, out)


def log2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""
    return unary(log2_p, input, out)


def log10(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""
    return unary(log10_p, input, out)


def log1p(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + input)`, accurate near 0."""
    return unary(log1p_p, input, out)


def _logistic(x: Array) -> Array:
    result = np.negative(x, out=...)
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)


def _logistic_slope(x: Array, y: Array) -> Array:
    return x * (1 - y) * y


def _log_odds(x: Array, eps: float | None) -> Array:
    p = x if eps is None else np.where(x < eps, eps, np.minimum(x, 1 - eps))
    return np.log(p / (1 - p))


def _logit_rule(grad: Tensor, x: Tensor, eps: float | None) -> Tensor:
    if eps is None:
        return (grad / (x * (1 - x))).where((x >= 0) & (x <= 1), math.nan)
    inside = (x >= eps) & (x <= 1 - eps)
    return grad.where(inside, 0) / (x * (1 - x)).where(inside, 1)


sigmoid_p = Pointwise("sigmoid", _logistic, lambda grad, result: bind(sigmoid_backward_p, grad, result), floating=True)
sigmoid_backward_p = Pointwise(
    "sigmoid_backward", _logistic_slope, lambda grad, y: bind(sigmoid_backward_p, grad, y),
    lambda grad, x, y: grad * x * (1 - 2 * y)
)  # fmt: skip
logit_p = Pointwise("logit", _log_odds, _logit_rule, takes=REAL, floating=True)


def sigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logistic function, `1 / (1 + exp(-input))`."""
    return unary(sigmoid_p, input, out)


def logit(input: Tensor, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to `[eps, 1 - eps]`."""
    margin = None if eps is None or as_real("logit", "eps", eps) < 0 else float(eps)
    return nary(logit_p, (input,), margin, out=out)


def _log_of_sum(x: Array, y: Array) -> Array:
    if x.dtype.kind != "c":
        return np.logaddexp(x, y)
    larger, smaller = np.where(x.real < y.real, y, x), np.where(x.real < y.real, x, y)
    return np.where(smaller.real == -np.inf, larger, larger + _log_one_plus(np.exp(smaller - larger)))


logaddexp_p = Pointwise(
    "logaddexp", _log_of_sum, lambda grad, x, y: grad * sigmoid(x - y), lambda grad, x, y: grad * sigmoid(y - x),
    takes=INEXACT,
)  # fmt: skip
logaddexp2_p = Pointwise(
    "logaddexp2", np.logaddexp2, lambda grad, x, y: grad * sigmoid((x - y) * _LN2),
    lambda grad, x, y: grad * sigmoid((y - x) * _LN2), takes=INEXACT & REAL,
)  # fmt: skip


def logaddexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(exp(input) + exp(other))`, with no overflow on the way."""
    return nary(logaddexp_p, (input, other), out=out)


def logaddexp2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, with no overflow on the way."""
    return nary(logaddexp2_p, (input, other), out=out)


def times_logarithm(name: str, logarithm: np.ufunc, pole: int) -> Pointwise:
    """`x * logarithm(y)`, taken as 0 where `x` is 0. The logarithm is that of `y - pole`."""

    def product(x: Array, y: Array) -> Array:
        y = y.astype(x.dtype, copy=False)
        return np.where((x == 0) & ~np.isnan(y), 0, x * logarithm(y))

    op: Pointwise = Pointwise(
        name, product, lambda grad, x, y: binary(op, grad, y.where((x != 0) | ~(y <= pole), pole + 1)),
        lambda grad, x, y: grad * x / (y - pole), takes=REAL, floating=True,
    )  # fmt: skip
    return op


xlogy_p = times_logarithm("xlogy", np.log, pole=0)


def xlogy(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * log(other)`, but 0 where `input` is 0, unless `other` is NaN."""
    return binary(xlogy_p, input, other, out)


exp_, exp2_, expm1_ = inplace(exp), inplace(exp2), inplace(expm1)
log_, log2_, log10_, log1p_ = inplace(log), inplace(log2), inplace(log10), inplace(log1p)
sigmoid_, logit_, xlogy_ = inplace(sigmoid), inplace(logit), inplace(xlogy)
