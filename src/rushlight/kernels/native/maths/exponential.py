"""Exponentials and hyperbolic functions. Each splits its argument into `n log(2) + r`, with `|r| <= log(2) / 2`."""

from __future__ import annotations

import math

from ...coefficients import EXP, EXP2, EXPM1, TANH
from ..code import Value, fma, greatest, least, select
from .floats import (
    LN2,
    Pair,
    bias,
    bits,
    exact_sum,
    fitted,
    flipped,
    fraction_bits,
    is_tiny,
    rounder,
    sign_bit,
    split,
)

_LN2 = math.log(2)


def _reduced(x: Value, offset: int) -> tuple[Value, Value, Value]:
    """Bits that end in `n + offset`, and n, and r, which is exact but lacks n times the rounding of log(2)."""
    shifted = fma(x, 1 / _LN2, rounder(x) + offset)
    n = shifted - (rounder(x) + offset)
    return bits(shifted), n, fma(n, -_LN2, x)


def _ln2_low(x: Value) -> float:
    return split(LN2, x)[1]


def _power_of_two(biased: Value, like: Value) -> Value:
    return (biased << fraction_bits(like)).view(like.dtype)


def _scaled(x: Value, twice_biased: Value) -> Value:
    """`x * 2**n`, in two steps, so that it may overflow or be subnormal."""
    half = twice_biased >> 1 << fraction_bits(x)
    return x * half.view(x.dtype) * ((twice_biased << fraction_bits(x)) - half).view(x.dtype)


def _in_range(x: Value, octave: float) -> tuple[Value, Value]:
    """Where the result is zero, and an argument that is harmless there: some CPUs take long to underflow."""
    vanishes = x < -(bias(x) + fraction_bits(x)) * octave
    return vanishes, select(vanishes, 0, least((bias(x) + 2) * octave, x))


def _rest(n: Value, r: Value, low: Value | None = None) -> Value:
    """What the exponential of the true remainder exceeds `1 + r` by. `low` is added to the argument."""
    lack = n * -_ln2_low(r) if low is None else fma(n, -_ln2_low(r), low)
    square, p = r * r, fitted(r, EXPM1)
    return fma(square, p, fma(lack, fma(square, p, r), lack))


def exp(x: Value) -> Value:
    vanishes, x = _in_range(x, _LN2)
    exponent, n, r = _reduced(x, 2 * bias(x))
    r = fma(n, -_ln2_low(x), r)
    return select(vanishes, 0, _scaled(fma(fma(fitted(r, EXP), r, 1), r, 1), exponent))


def exp_of_pair(x: Pair) -> Value:
    vanishes, high = _in_range(x.high, _LN2)
    exponent, n, r = _reduced(high, 2 * bias(high))
    head = exact_sum(1, r)
    rest = _rest(n, r, select(high == x.high, x.low, 0))
    return select(vanishes, 0, _scaled(head.high + (head.low + rest), exponent))


def exp2(x: Value) -> Value:
    vanishes, x = _in_range(x, 1)
    shifted = x + (offset := rounder(x) + 2 * bias(x))
    r = x - (shifted - offset)
    return select(vanishes, 0, _scaled(fma(fitted(r, EXP2), r, 1), bits(shifted)))


def expm1(x: Value) -> Value:
    clipped = greatest(-(fraction_bits(x) + 3) * _LN2, least((bias(x) + 1.25) * _LN2, x))
    exponent, n, r = _reduced(clipped, bias(x) - 1)
    scale = _power_of_two(exponent, x)  # half the result is computed, since 2**n may overflow where it does not
    start = exact_sum(scale, -0.5)
    high = fma(scale, r, start.high)
    low = fma(scale, r, start.high - high) + start.low
    half = high + fma(scale, _rest(n, r), low)
    return select(abs(x) < 2.0 ** -(fraction_bits(x) + 2), x, half + half)


def _mean_of_exponentials(size: Value, sign: int) -> Value:
    """`(exp(size) + sign * exp(-size)) / 2`."""
    exponent, n, r = _reduced(least((bias(size) + 3) * _LN2, size), 2 * bias(size) - 1)
    head = exact_sum(1, r)
    rising = Pair(head.high, head.low + _rest(n, r)).normalized()
    ratio = _power_of_two(bits(fma(least(n, fraction_bits(r)), -2, rounder(r) + bias(r))), r) * sign
    inverse = 1 / rising.high
    falling = Pair(inverse, fma(-inverse, rising.low, fma(-inverse, rising.high, 1)) * inverse).scaled(ratio)
    return _scaled(rising.plus(falling).rounded(), exponent)


def sinh(x: Value) -> Value:
    return select(is_tiny(x), x, flipped(_mean_of_exponentials(abs(x), -1), sign_bit(x)))


def cosh(x: Value) -> Value:
    return _mean_of_exponentials(abs(x), 1)


def tanh(x: Value) -> Value:
    size = least((fraction_bits(x) + 4) * _LN2 / 2, abs(x))
    square = size * size
    near = fma(square * size, fitted(square, TANH), size)
    exponent, n, r = _reduced(size + size, bias(x))
    r, scale = fma(n, -_ln2_low(x), r), _power_of_two(exponent, x)
    far = 1 - 2 / fma(scale * r, fma(fitted(r, EXP), r, 1), scale + 1)
    return flipped(select(size < 1, near, far), sign_bit(x))
