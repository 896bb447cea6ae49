"""The error function, its complement and their inverses, none of which NumPy has.

In double precision, `erf` and `erfc` start from the nearest entry in a table of Python's own `math.erf` or
`math.erfc`, and integrate the bell curve over the short way that is left. The inverses follow by Newton's method.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ..core.forms import inplace
from ..core.tensor import Array, Tensor
from .numerics import in_float64, polynomial
from .pointwise import REAL, Pointwise, unary

__all__ = ["erf", "erf_", "erfc", "erfc_", "erfinv"]

SLOPE = 2 / math.sqrt(math.pi)  # of erf at 0
_STEPS = 1024  # table entries in each unit: a power of two, so that the nodes and their squares are exact
_GAUSS_LEGENDRE = (0.5 - math.sqrt(0.15), 5 / 18), (0.5, 8 / 18), (0.5 + math.sqrt(0.15), 5 / 18)  # on [0, 1]


@functools.cache
def _table(function: Callable[[float], float], end: int) -> Array:
    return np.array([function(step / _STEPS) for step in range(end * _STEPS + 1)])


def _look_up(function: Callable[[float], float], x: Array, end: int) -> tuple[Array, Array]:
    """A function at the node nearest to `x`, and how much erf gains from there to `x`. Both are constant past `end`."""
    x = np.minimum(x, end)
    steps = np.rint(x * _STEPS)
    node = steps / _STEPS
    rest, twice = x - node, -2 * node
    height = sum(weight * np.exp((twice - (past := rest * place)) * past) for place, weight in _GAUSS_LEGENDRE)
    gain = SLOPE * rest * height * np.exp(-node * node)
    return _table(function, end).take(steps.astype(np.intp), mode="clip"), gain


def _erf64(x: Array) -> Array:
    start, gain = _look_up(math.erf, np.abs(x), 6)
    return np.copysign(start + gain, x)


def erfc64(x: Array) -> Array:
    start, gain = _look_up(math.erfc, np.abs(x), 28)
    return np.where(x < 0, 2 - start + gain, start - gain)


def exp_of_square(x: Array, factor: float) -> Array:
    """`exp(factor * x * x)`, in two parts, of which the large one is exact: exp would magnify its rounding."""
    x = x.clip(-40, 40)
    node = np.trunc(x * _STEPS) / _STEPS
    return np.exp(factor * node * node) * np.exp(factor * (x - node) * (x + node))


def erfcx64(x: Array) -> Array:
    """`exp(x * x) * erfc(x)`. Far out, where erfc is about to underflow, by its asymptotic series."""
    far = polynomial(-0.5 / (x * x), [math.prod(range(1, 2 * n, 2)) for n in range(9)]) * (SLOPE / 2) / x
    return np.where(x < 20, exp_of_square(x, 1) * erfc64(x), far)


@functools.cache
def _fit_for_float32() -> list[float]:
    """The polynomial p that makes `tanh(x * p(x * x))` closest to erf, in relative terms, by least squares."""
    x = np.linspace(0, 4, 257)[1:]
    y = np.array([math.erf(point) for point in x])
    weights = (1 - y * y) / y
    powers = x[:, None] ** np.arange(1, 15, 2)
    return np.linalg.lstsq(powers * weights[:, None], np.arctanh(y) * weights)[0].tolist()


def error_function(x: Array) -> Array:
    if x.dtype == np.float64:
        return _erf64(x)
    x = x.clip(-4.5, 4.5)  # GELU spends its time here, and NumPy's tanh is vectorised
    return np.tanh(x * polynomial(x * x, _fit_for_float32()))


def invert_erf(y: Array, complement: Array) -> Array:
    """The x >= 0 with `erf(x) = y` and `erfc(x) = complement`. Only the smaller of the two need be exact."""
    central, tail = y < 0.5, ~(y < 0.5)
    # To start, solve -log(1 - y**2) = x**2 (4 / pi + a x**2) / (1 + a x**2), where a matches the series at 0.
    a = 8 * (math.pi - 3) / (3 * math.pi * (4 - math.pi))
    depth = -np.where(central, np.log1p(-y * y), np.log(complement * (1 + y)))
    middle = (depth - 4 / (math.pi * a)) / 2
    x = np.sqrt(middle + np.sqrt(middle * middle + depth / a), out=...)
    near, target, far, log_target = x[central], y[central], x[tail], np.log(complement[tail])
    for _ in range(3):
        near -= (_erf64(near) - target) * np.exp(near * near) / SLOPE
        scaled = erfcx64(far)
        far += (np.log(scaled) - far * far - log_target) * scaled / SLOPE  # on log(erfc), which is nearly straight
    x[central], x[tail] = near, far
    return np.where(complement == 0, np.inf, x)


def _erfinv64(x: Array) -> Array:
    return np.copysign(invert_erf(np.abs(x), 1 - np.abs(x)), x)


@functools.cache
def _inverse_fit_for_float32() -> list[float]:
    """`erfinv(y) / y` to 1e-9, as a polynomial in `sqrt(4 - log(1 - y * y)) - 3.25`, as far as float32 reaches."""

    def ratio(t: Array) -> Array:
        y = np.sqrt(-np.expm1(4 - (t + 3.25) ** 2))
        return _erfinv64(y) / y

    fit = np.polynomial.Chebyshev.interpolate(ratio, 20, domain=[-1.25, 1.25])
    return fit.convert(kind=np.polynomial.Polynomial).coef.astype(float).tolist()


def _erfinv32(x: Array) -> Array:
    """Models draw their initial weights through this, for which Newton's method is too slow."""
    ratio = polynomial(np.sqrt(4 - np.log(1 - x * x)) - 3.25, _inverse_fit_for_float32())
    return x * np.where(np.abs(x) == 1, np.inf, ratio)


def _erfinv(x: Array) -> Array:
    return in_float64(_erfinv64 if x.dtype == np.float64 else _erfinv32)(x)


erf_p = Pointwise("erf", error_function, lambda grad, x: grad * (-x * x).exp() * SLOPE, takes=REAL, floating=True)
erfc_p = Pointwise(
    "erfc", in_float64(erfc64), lambda grad, x: grad * (-x * x).exp() * -SLOPE, takes=REAL, floating=True
)
erfinv_p = Pointwise(
    "erfinv", _erfinv, lambda grad, result: grad * (result * result).exp() / SLOPE, takes=REAL, floating=True
)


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
