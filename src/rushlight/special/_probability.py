"""The normal distribution's tails, entropy, and the zeta function. None of them needs SciPy."""

from __future__ import annotations

import math

import numpy as np

from ..core.tensor import Array, Tensor
from ..ops.elementary import times_logarithm
from ..ops.erf import SLOPE, exp_of_square, half_reciprocal_erfcx, invert_erf, scaled_complement
from ..ops.gamma import hurwitz_zeta
from ..ops.numerics import fitted_in_float64, in_float64_of_two
from ..ops.pointwise import REAL, Operand, Pointwise, binary, no_rule, unary

__all__ = ["entr", "erfcx", "log_ndtr", "ndtr", "ndtri", "xlog1py", "zeta"]

_ROOT_HALF, _PEAK = math.sqrt(0.5), 1 / math.sqrt(2 * math.pi)


def _density(x: Tensor) -> Tensor:
    return (x * x / -2).exp() * _PEAK


def _scaled_tail(x: Array, size: int) -> Array:
    """The smaller tail, times `exp(x * x / 2)`. Unlike erfc, erfcx forgives a rounded input."""
    return 0.25 / half_reciprocal_erfcx(np.abs(x) * _ROOT_HALF, size)


def _cumulative(x: Array, size: int) -> Array:
    tail = _scaled_tail(x, size) * exp_of_square(x, -0.5, size)
    return np.where(x < 0, tail, 1 - tail)


def _log_cumulative(x: Array, size: int) -> Array:
    scaled = _scaled_tail(x, size)
    return np.where(x < 0, np.log(scaled) - x / 2 * x, np.log1p(-scaled * exp_of_square(x, -0.5, size)))


def _log_ndtr_rule(grad: Tensor, x: Tensor) -> Tensor:
    """The density over `ndtr`. To the left both underflow, so their common factor is taken out."""
    left, right = x.clamp_max(0), x.clamp_min(0)
    return grad * (2 * _PEAK / erfcx(left * -_ROOT_HALF)).where(x < 0, _density(right) / ndtr(right))


def _quantile(p: Array, size: int) -> Array:
    return invert_erf(2 * p - 1, 2 * np.minimum(p, 1 - p), size) * math.sqrt(2)


def _entropy(x: Array) -> Array:
    return np.where(x == 0, 0, np.where(x < 0, -np.inf, -x * np.log(x)))


erfcx_p = Pointwise(
    "erfcx",
    fitted_in_float64(scaled_complement),
    lambda grad, x, result: grad * (2 * x * result - SLOPE),
    takes=REAL,
    floating=True,
)
ndtr_p = Pointwise(
    "ndtr", fitted_in_float64(_cumulative), lambda grad, x: grad * _density(x), takes=REAL, floating=True
)
log_ndtr_p = Pointwise("log_ndtr", fitted_in_float64(_log_cumulative), _log_ndtr_rule, takes=REAL, floating=True)
ndtri_p = Pointwise(
    "ndtri", fitted_in_float64(_quantile), lambda grad, result: grad / _density(result), takes=REAL, floating=True
)
entr_p = Pointwise("entr", _entropy, lambda grad, x: grad * (-1 - x.log()), takes=REAL, floating=True)
xlog1py_p = times_logarithm("xlog1py", np.log1p, pole=-1)
zeta_p = Pointwise(
    "zeta", in_float64_of_two(hurwitz_zeta), no_rule("zeta", "input"), lambda grad, x, y: grad * -x * zeta(x + 1, y),
    takes=REAL, floating=True,
)  # fmt: skip


def erfcx(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`exp(input ** 2) * erfc(input)`, with no underflow on the way."""
    return unary(erfcx_p, input, out)


def ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The chance that a standard normal variate lies below each element."""
    return unary(ndtr_p, input, out)


def log_ndtr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`log(ndtr(input))`, accurate in both tails."""
    return unary(log_ndtr_p, input, out)


def ndtri(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `ndtr`: the quantiles of the standard normal distribution."""
    return unary(ndtri_p, input, out)


def entr(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """A probability's share of the entropy, `-input * log(input)`: 0 at 0, and `-inf` below."""
    return unary(entr_p, input, out)


def xlog1py(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input * log1p(other)`, but 0 where `input` is 0, unless `other` is NaN."""
    return binary(xlog1py_p, input, other, out)


def zeta(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of `(other + k) ** -input` over k = 0, 1, 2 ..."""
    return binary(zeta_p, input, other, out)
