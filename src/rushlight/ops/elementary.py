"""Exponentials and logarithms. Integers become floats."""

from __future__ import annotations

import math

import numpy as np

from ..core.dispatch import bind
from ..core.forms import inplace
from ..core.tensor import Array, Tensor
from .pointwise import INEXACT, REAL, Fused, Operand, Pointwise, as_real, binary, nary, unary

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


_exp = Pointwise("exp", np.exp, lambda grad, result: grad * result, floating=True, kernel=Fused("exp", 0.25))
_exp2 = Pointwise("exp2", np.exp2, lambda grad, result: grad * result * _LN2, floating=True)
_expm1 = Pointwise("expm1", np.expm1, lambda grad, result: grad * (result + 1), floating=True)
_log = Pointwise("log", np.log, lambda grad, x: grad / x, floating=True)
_log2 = Pointwise("log2", np.log2, lambda grad, x: grad / (x * _LN2), floating=True)
_log10 = Pointwise("log10", np.log10, lambda grad, x: grad / (x * _LN10), floating=True)
_log1p = Pointwise("log1p", _log_one_plus, lambda grad, x: grad / (x + 1), floating=True)


def exp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """e to the power of each element."""
    return unary(_exp, input, out)


def exp2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """2 to the power of each element."""
    return unary(_exp2, input, out)


def expm1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`exp(input) - 1`, accurate near 0."""
    return unary(_expm1, input, out)


def log(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm."""
    return unary(_log, input, out)


def log2(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""
    return unary(_log2, input, out)


def log10(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""
    return unary(_log10, input, out)


def log1p(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + input)`, accurate near 0."""
    return unary(_log1p, input, out)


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


_sigmoid = Pointwise(
    "sigmoid",
    _logistic,
    lambda grad, result: bind(_sigmoid_backward, grad, result),
    floating=True,
    kernel=Fused("sigmoid", 1),
)
_sigmoid_backward = Pointwise(
    "sigmoid_backward", _logistic_slope, lambda grad, y: bind(_sigmoid_backward, grad, y),
    lambda grad, x, y: grad * x * (1 - 2 * y), kernel=Fused("sigmoid_backward", 1, exact=True),
)  # fmt: skip
_logit = Pointwise("logit", _log_odds, _logit_rule, takes=REAL, floating=True)


def sigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logistic function, `1 / (1 + exp(-input))`."""
    return unary(_sigmoid, input, out)


def logit(input: Tensor, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to `[eps, 1 - eps]`."""
    margin = None if eps is None or as_real("logit", "eps", eps) < 0 else float(eps)
    return nary(_logit, (input,), margin, out=out)


def _log_of_sum(x: Array, y: Array) -> Array:
    if x.dtype.kind != "c":
        return np.logaddexp(x, y)
    larger, smaller = np.where(x.real < y.real, y, x), np.where(x.real < y.real, x, y)
    return np.where(smaller.real == -np.inf, larger, larger + _log_one_plus(np.exp(smaller - larger)))


_logaddexp = Pointwise(
    "logaddexp", _log_of_sum, lambda grad, x, y: grad * sigmoid(x - y), lambda grad, x, y: grad * sigmoid(y - x),
    takes=INEXACT,
)  # fmt: skip
_logaddexp2 = Pointwise(
    "logaddexp2", np.logaddexp2, lambda grad, x, y: grad * sigmoid((x - y) * _LN2),
    lambda grad, x, y: grad * sigmoid((y - x) * _LN2), takes=INEXACT & REAL,
)  # fmt: skip


def logaddexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(exp(input) + exp(other))`, with no overflow on the way."""
    return nary(_logaddexp, (input, other), out=out)


def logaddexp2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, with no overflow on the way."""
    return nary(_logaddexp2, (input, other), out=out)


def times_logarithm(name: str, logarithm: np.ufunc, pole: int) -> Pointwise:
    """`x * logarithm(y)`, taken as 0 where `x` is 0. The logarithm is that of `y - pole`."""

    def product(x: Array, y: Array) -> Array:
        y = np.asarray(y, x.dtype)
        return np.where((x == 0) & ~np.isnan(y), 0, x * logarithm(y))

    op: Pointwise = Pointwise(
        name, product, lambda grad, x, y: binary(op, grad, y.where((x != 0) | ~(y <= pole), pole + 1)),
        lambda grad, x, y: grad * x / (y - pole), takes=REAL, floating=True,
    )  # fmt: skip
    return op


_xlogy = times_logarithm("xlogy", np.log, pole=0)


def xlogy(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * log(other)`, but 0 where `input` is 0, unless `other` is NaN."""
    return binary(_xlogy, input, other, out)


exp_, exp2_, expm1_ = inplace(exp), inplace(exp2), inplace(expm1)
log_, log2_, log10_, log1p_ = inplace(log), inplace(log2), inplace(log10), inplace(log1p)
sigmoid_, logit_, xlogy_ = inplace(sigmoid), inplace(logit), inplace(xlogy)
