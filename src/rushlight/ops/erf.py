"""The error function, its complement and their inverses, none of which NumPy has.

They are fitted ratios of polynomials, evaluated in float64. `size` is the bytes of the result, which picks the fit.
"""

from __future__ import annotations

import math

import numpy as np

from ..core.forms import inplace
from ..core.tensor import Array, Tensor
from ..kernels.coefficients import ERF, ERF_FAR, ERF_NEAR, ERFCX, ERFINV_CENTRE, ERFINV_DIRECT, ERFINV_TAIL, NORMAL_TAIL
from .numerics import fitted_in_float64, polynomial, ratio
from .pointwise import REAL, Pointwise, unary

__all__ = ["erf", "erf_", "erfc", "erfc_", "erfinv"]

SLOPE = 2 / math.sqrt(math.pi)  # of erf at 0
_HALF_ROOT_PI = 0.886226925452758  # 1 / SLOPE, rounded once


def exp_of_square(x: Array, factor: float, size: int) -> Array:
    """`exp(factor * x * x)`, for a factor that is a power of two. exp would magnify the rounding of the square."""
    x = x.clip(-40, 40)
    if size == 4:
        return np.exp(factor * x * x)
    short = x.astype(np.float32).astype(np.float64)  # its square is exact
    rest = factor * (x - short) * (x + short)
    large = np.exp(factor * short * short)
    return large + large.clip(0, 1e308) * polynomial(rest, (0, 1, 1 / 2, 1 / 6, 1 / 24))


def half_reciprocal_erfcx(x: Array, size: int) -> Array:
    """`1 / (2 * erfcx(x))` for x >= 0. It is nearly a straight line, so the fit's roundings count for little."""
    return 0.5 + x * (_HALF_ROOT_PI - ratio(np.minimum(x, 1e18), ERFCX[size]))


def scaled_complement(x: Array, size: int) -> Array:
    """`exp(x * x) * erfc(x)`."""
    right = 0.5 / half_reciprocal_erfcx(np.abs(x), size)
    return np.where(x < 0, 2 * exp_of_square(x, 1, size) - right, right)


def _complement(x: Array, size: int) -> Array:
    tail = exp_of_square(x, -1, size) / (2 * half_reciprocal_erfcx(np.abs(x), size))
    return np.where(x < 0, 2 - tail, tail)


def error_function(x: Array) -> Array:
    if x.dtype != np.float64:  # one formula, with neither a choice nor an exponential
        wide = x.clip(-4, 4).astype(np.float64)
        return (wide * ratio(wide * wide, ERF[4])).astype(x.dtype)
    distance = np.minimum(np.abs(x), 6)
    square = distance * distance
    far = 1 - np.exp(-square) * ratio(distance, ERF_FAR[8])
    return np.copysign(np.where(distance < 1, distance + distance * polynomial(square, ERF_NEAR[8]), far), x)


def normal_cdf(x: Array) -> Array:
    """With a small absolute error, which is all that GELU needs. It spends its time here, so float32 stays float32."""
    if x.dtype == np.float64:
        return 0.5 + 0.5 * error_function(x * math.sqrt(0.5))
    distance = np.minimum(np.abs(x), 32)
    tail = np.exp2(polynomial(distance, (-1, *NORMAL_TAIL[4])))
    return np.where(x < 0, tail, 1 - tail)


def invert_erf(y: Array, complement: Array, size: int) -> Array:
    """The x with `erf(x) = y`, given also `complement = 1 - abs(y)`, which keeps the digits that y loses near 1."""

    def over_y(complement: Array) -> Array:
        gap = complement * (2 - complement)
        if size == 4:
            return ratio(gap, ERFINV_DIRECT[size])
        depth = -np.log(gap)
        return _HALF_ROOT_PI + depth * ratio(depth, ERFINV_CENTRE[size])

    def magnitude(complement: Array) -> Array:
        root = np.sqrt(-np.log(complement))
        return root - ratio(np.minimum(root, 28), ERFINV_TAIL[size])

    is_central = complement > 2**-10
    return np.copysign(np.piecewise(complement, [is_central], [over_y, magnitude]) * np.where(is_central, y, 1), y)


def _inverse(x: Array, size: int) -> Array:
    return invert_erf(x, 1 - np.abs(x), size)


erf_p = Pointwise("erf", error_function, lambda grad, x: grad * (-x * x).exp() * SLOPE, takes=REAL, floating=True)
erfc_p = Pointwise(
    "erfc", fitted_in_float64(_complement), lambda grad, x: grad * (-x * x).exp() * -SLOPE, takes=REAL, floating=True
)
erfinv_p = Pointwise(
    "erfinv", fitted_in_float64(_inverse), lambda grad, result: grad * (result * result).exp() / SLOPE, takes=REAL,
    floating=True,
)  # fmt: skip


def erf(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The error function: the integral of `2 / sqrt(pi) * exp(-t * t)` from 0 to each element."""
    return unary(erf_p, input, out)


def erfc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 - erf(input)`, accurate where that is tiny."""
    return unary(erfc_p, input, out)


def erfinv(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `erf`, on `[-1, 1]`."""
    return unary(erfinv_p, input, out)


erf_, erfc_ = inplace(erf), inplace(erfc)
