"""The gamma function's logarithm and derivatives, and their relatives.

Large arguments take the asymptotic series. Small ones take a fitted ratio of polynomials times the factors that vanish
at the function's zeros, so that results near them keep their digits. Negative ones are reflected. All is computed in
float64; `size` is the bytes of the result, which says how many terms it needs.
"""

from __future__ import annotations

import functools
import math
from fractions import Fraction

import numpy as np

from ..core.arguments import as_int
from ..core.forms import inplace
from ..core.tensor import Array, Tensor
from ..kernels.coefficients import DIGAMMA, LGAMMA, TRIGAMMA
from .numerics import fitted_in_float64, from_scipy, in_float64, in_float64_of_two, polynomial, ratio
from .pointwise import INEXACT, NUMERIC, REAL, Pointwise, formula, nary, no_rule, unary

__all__ = ["digamma", "i0", "i0_", "igamma", "igammac", "lgamma", "mvlgamma", "polygamma"]

_LARGE = 10  # from here on, ten terms of an asymptotic series are exact in float64
_DIGAMMA_ZERO = 1.4616321449683622, 9.549995429965697e-17  # the nearest float64, and the rest


@functools.cache
def _bernoulli() -> dict[int, float]:
    """The Bernoulli numbers B(2), B(4) ... B(20), by their index."""
    numbers = [Fraction(1)]
    for n in range(1, 21):
        numbers.append(-sum(math.comb(n + 1, k) * number for k, number in enumerate(numbers)) / Fraction(n + 1))
    return {n: float(numbers[n]) for n in range(2, 21, 2)}


def _sum_of_powers(s: Array, q: Array | float) -> Array:
    """The sum of `(q + k) ** -s` over k >= 0, for q > 0: ten terms, and the rest by the Euler-Maclaurin formula."""
    edge = q + _LARGE
    rest, rising = edge / (s - 1) + 0.5, s / edge
    for n, bernoulli in _bernoulli().items():
        rest = rest + bernoulli / math.factorial(n) * rising
        rising = rising * (s + n - 1) * (s + n) / (edge * edge)
    scale = edge**-s
    total = np.where(scale == 0, edge ** (1 - s) / (s - 1), rest * scale)
    for k in reversed(range(_LARGE)):
        total += (q + k) ** -s
    return total


def hurwitz_zeta(s: Array, q: Array) -> Array:
    result = _sum_of_powers(s, q)
    if (negative := q <= 0).any():
        # The terms below zero mirror those from 1 - fraction up to -q.
        n, fraction = s[negative], q[negative] % 1
        mirrored = _sum_of_powers(n, 1 - fraction) - _sum_of_powers(n, 1 - q[negative])
        whole = np.where(n % 1 == 0, _sum_of_powers(n, fraction) + (-1.0) ** n * mirrored, np.nan)
        result[negative] = np.where(fraction == 0, np.inf, whole)
    return np.where(s > 1, result, np.where(s == 1, np.inf, np.nan))


def _series_terms(size: int) -> list[tuple[int, float]]:
    return list(_bernoulli().items())[: 3 if size == 4 else 8]


def _lgamma(x: Array, size: int) -> Array:
    def divisor(x: Array) -> Array:
        return 1.25 + (0.5 * x + ratio(x, LGAMMA[size]))

    def about_zero(x: Array) -> Array:
        return x * (x - 1) / divisor(x + 1) - np.log(np.abs(x))

    def small(x: Array) -> Array:
        return (x - 1) * (x - 2) / divisor(x) + 0.0  # the sum turns -0.0 into 0.0

    def large(x: Array) -> Array:
        inverse = 1 / x
        series = polynomial(inverse * inverse, [bernoulli / (n * (n - 1)) for n, bernoulli in _series_terms(size)])
        return (x - 0.5) * (np.log(x) - 1) + ((math.log(2 * math.pi) - 1) / 2 + series * inverse)

    def reflected(x: Array) -> Array:
        whole, mirrored = np.rint(x), np.piecewise(-x, [x > -_LARGE], [small, large])
        return np.where(x == whole, np.inf, np.log(np.pi / np.abs(x * np.sin(np.pi * (x - whole)))) - mirrored)

    pieces = [x <= -0.5, np.abs(x) < 0.5, x >= _LARGE]
    return np.piecewise(x, pieces, [reflected, about_zero, large, small])


def _digamma(x: Array, size: int) -> Array:
    def small(x: Array) -> Array:
        return (x - _DIGAMMA_ZERO[0] - _DIGAMMA_ZERO[1]) * ratio(x, DIGAMMA[size]) / x

    def large(x: Array) -> Array:
        inverse = 1 / x
        series = polynomial(inverse * inverse, [bernoulli / n for n, bernoulli in _series_terms(size)])
        return np.log(x) - inverse * (0.5 + series * inverse)

    def reflected(x: Array) -> Array:
        offset, mirrored = x - np.rint(x), np.piecewise(1 - x, [1 - x < _LARGE], [small, large])
        return np.where(offset == 0, np.nan, mirrored - np.pi / np.tan(np.pi * offset))

    return np.piecewise(x, [x < 0, x >= _LARGE], [reflected, large, small])


def _trigamma(x: Array, size: int) -> Array:
    def reflection(x: Array) -> Array:
        """`trigamma(x) + trigamma(1 - x)`."""
        return np.square(np.pi / np.sin(np.pi * (x - np.rint(x))))

    y = np.abs(x)
    next_up = 1 / (y + (0.5 + ratio(np.minimum(y, 1e18), TRIGAMMA[size])))  # at y + 1
    return np.where(x < 0, np.piecewise(x, [x < 0], [reflection]) - next_up, np.square(1 / y) + next_up)


def _higher_polygamma(x: Array, n: int) -> Array:
    if n == 1:
        return fitted_in_float64(_trigamma)(x)
    factor = (-1) ** (n + 1) * (float(math.factorial(n)) if n <= 170 else math.inf)
    return in_float64_of_two(lambda q, s: factor * hurwitz_zeta(s, q))(x, n + 1)


lgamma_p = Pointwise("lgamma", fitted_in_float64(_lgamma), lambda grad, x: grad * digamma(x), takes=REAL, floating=True)
digamma_p = Pointwise(
    "digamma", fitted_in_float64(_digamma), lambda grad, x: grad * polygamma(1, x), takes=REAL, floating=True
)
polygamma_p = Pointwise(
    "polygamma", _higher_polygamma, lambda grad, x, n: grad * polygamma(n + 1, x), takes=REAL, floating=True
)


def lgamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the gamma function's magnitude: `log((n - 1)!)` for a whole number n."""
    return unary(lgamma_p, input, out)


def digamma(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The derivative of `lgamma`."""
    return unary(digamma_p, input, out)


def polygamma(n: int, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    if (n := as_int("polygamma", "n", n)) < 0:
        raise RuntimeError(f"polygamma: n is {n}; pass an order of 0 or more")
    return nary(polygamma_p, (input,), n, out=out) if n else digamma(input, out=out)


def mvlgamma(input: Tensor, p: int, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of the gamma function of `p` dimensions, for elements above `(p - 1) / 2`."""
    if (p := as_int("mvlgamma", "p", p)) < 1:
        raise RuntimeError(f"mvlgamma: p is {p}; pass a dimension of 1 or more")

    def total(x: Tensor) -> Tensor:
        return sum((lgamma(x - k / 2) for k in range(1, p)), lgamma(x)) + p * (p - 1) / 4 * math.log(math.pi)

    return formula("mvlgamma", total, input, takes=REAL & NUMERIC, out=out)


def _gamma_density(a: Tensor, x: Tensor) -> Tensor:
    return ((a - 1).xlogy(x) - x - lgamma(a)).exp()


igamma_p = Pointwise(
    "igamma", in_float64_of_two(from_scipy("igamma", "gammainc")), no_rule("igamma", "input"),
    lambda grad, x, y: grad * _gamma_density(x, y), takes=REAL & INEXACT,
)  # fmt: skip
igammac_p = Pointwise(
    "igammac", in_float64_of_two(from_scipy("igammac", "gammaincc")), no_rule("igammac", "input"),
    lambda grad, x, y: -grad * _gamma_density(x, y), takes=REAL & INEXACT,
)  # fmt: skip


def igamma(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The chance that a gamma variate of shape `input` lies below `other`. Needs SciPy."""
    return nary(igamma_p, (input, other), out=out)


def igammac(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 - igamma(input, other)`, accurate where that is tiny. Needs SciPy."""
    return nary(igammac_p, (input, other), out=out)


i0_p = Pointwise("i0", in_float64(np.i0), lambda grad, x: grad * i1(x), takes=REAL, floating=True)
i1_p = Pointwise(
    "i1", in_float64(from_scipy("i1", "i1")),
    lambda grad, x, result: grad * (i0(x) - result / x.where(x != 0, 1)).where(x != 0, 0.5), takes=REAL, floating=True,
)  # fmt: skip


def i0(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0. Its derivative needs SciPy."""
    return unary(i0_p, input, out)


def i1(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1. Needs SciPy."""
    return unary(i1_p, input, out)


i0_ = inplace(i0)
