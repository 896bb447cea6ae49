"""Elementary functions of vectors, to within two or three roundings."""

from __future__ import annotations

import math

from .jit import helper
from .vector import Vector, absolute, fma, nearest, polynomial, select, two_to_the

_LN2_HIGH = 355 / 512  # so few bits that its multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_taylor = polynomial([1 / math.factorial(n) for n in range(2, 8)])
# -log(erfc(a / sqrt(2))) / a on [0, 6]: a least-squares fit, weighted by its effect on the normal distribution.
_tail_rate = polynomial([
    0.797885766, 0.318295672, 0.0363935044, -0.00489479826, 8.08713878e-05,
    0.000144951156, -3.51948258e-05, 3.81321675e-06, -1.65135359e-07,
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
    half = nearest(n * 0.5)  # in two steps, so that subnormal results and infinity come out right
    return select(vanishes, 0, (m + 1) * two_to_the(half) * two_to_the(n - half))


@helper
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(0 - x))


@helper
def tanh(x: Vector) -> Vector:
    size = absolute(x)
    n, m = _reduced(select(size > 10, 10, size) * -2)
    scale = two_to_the(n)
    less_one = fma(scale, m, scale - 1)  # exp(-2|x|) - 1, without cancellation
    result = less_one / (-2 - less_one)
    return select(x < 0, 0 - result, select(x > 0, result, x))


@helper
def normal_cdf(x: Vector) -> Vector:
    size = absolute(x)
    n, m = _reduced(size * _tail_rate(select(size > 6, 6, size)) * -1)
    half = two_to_the(n - 1)
    tail = select(size > 20, 0, fma(half, m, half))
    return select(x < 0, tail, 1 - tail)
