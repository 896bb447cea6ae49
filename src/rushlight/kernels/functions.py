"""Elementary functions of vectors, to within two or three roundings."""

from __future__ import annotations

import math

from .jit import helper
from .vector import Vector, absolute, fma, nearest, polynomial, scaled, select

_LN2_HIGH = 355 / 512  # so few bits that its multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_taylor = polynomial([1 / math.factorial(n) for n in range(2, 8)])
_atanh_ratio = polynomial([1 / n for n in range(1, 16, 2)])  # atanh(s) / s, in powers of s**2
# 2**r on [-0.5, 0.5]: a least-squares fit.
_two_to_the = polynomial([1, 0.693147206, 0.240226485, 0.0555032904, 0.00961837325, 0.00133998483, 0.000153707048])
# log2(erfc(a / sqrt(2))) / a on [0, 6]: a least-squares fit, weighted by its effect on the normal distribution.
_tail_rate = polynomial([
    -1.15110584, -0.459203588, -0.0525047283, 0.00706170118, -0.00011667275,
    -0.000209120314, 5.07754006e-05, -5.5013089e-06, 2.38239964e-07,
])  # fmt: skip


@helper
def _reduced(x: Vector) -> tuple[Vector, Vector]:
    """`n` and `m` such that `exp(x) = 2**n * (1 + m)`."""
    n = nearest(x * (1 / math.log(2)))
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    return n, fma(_taylor(r), r * r, r)


@helper
def exp(x: Vector) -> Vector:
    vanishes = x < -104  # set aside, since underflow takes a CPU a hundred cycles, and masks are full of -inf
    n, m = _reduced(select(vanishes, 0, select(x > 89, 89, x)))
    return select(vanishes, 0, scaled(m + 1, n))


@helper
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@helper
def softplus(x: Vector) -> Vector:
    """`log(1 + exp(x))`."""
    small = exp(0 - absolute(x))
    ratio = small / fma(small, 0.5, 1)  # log(1 + small) is 2 * atanh(ratio / 2)
    return fma(ratio, _atanh_ratio(ratio * ratio * 0.25), select(x > 0, x, 0))


@helper
def tanh(x: Vector) -> Vector:
    size = absolute(x)
    n, m = _reduced(select(size > 10, 10, size) * -2)
    scale = scaled(1, n)
    less_one = fma(scale, m, scale - 1)  # exp(-2|x|) - 1, without cancellation
    result = less_one / (-2 - less_one)
    return select(x < 0, 0 - result, select(x > 0, result, x))


@helper
def normal_cdf(x: Vector) -> Vector:
    size = absolute(x)
    power = fma(size, _tail_rate(select(size > 6, 6, size)), -1)
    n = nearest(power)
    tail = select(size > 20, 0, scaled(_two_to_the(power - n), n))
    return select(x < 0, tail, 1 - tail)
