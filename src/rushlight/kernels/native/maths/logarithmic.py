"""Logarithms, and what is built on them. Each splits its argument into `2**n (1 + f)`, with `1 + f` within √2 of 1."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from ...coefficients import ATANH, LOG, LONG_ATANH
from ..code import F32, Value, constant, either, fma, greatest, intrinsic, least, select
from .exponential import exp, exp2, exp_of_pair
from .floats import (
    LN2,
    LN10,
    Pair,
    bias,
    bits,
    exact_product,
    exact_sum,
    fitted,
    flipped,
    fraction_bits,
    is_tiny,
    rounder,
    select_pair,
    sign_bit,
    signed_bits,
)


def _reduced_normal(x: Value) -> tuple[Value, Value]:
    """n and f, for a positive normal number."""
    places, root_half = fraction_bits(x), int(np.array(math.sqrt(0.5), x.dtype).view(f"u{x.dtype.itemsize}"))
    moved = bits(x) + ((bias(x) << places) - root_half)
    n = (moved >> places | bits(constant(rounder(x), x.dtype))).view(x.dtype) - (rounder(x) + bias(x))
    return n, ((moved & (1 << places) - 1) + root_half).view(x.dtype) - 1


def _reduced(x: Value) -> list[Value]:
    """n and f for any number. Where the logarithm is not finite, n is the logarithm."""
    smallest = 2.0 ** (1 - bias(x))

    def with_care() -> list[Value]:
        is_small = x < smallest
        n, f = _reduced_normal(select(is_small, x * 2.0 ** fraction_bits(x), x))
        n = select(x < math.inf, select(is_small, n - fraction_bits(x), n), x)
        return [select(x == 0, -math.inf, select(x < 0, math.nan, n)), f]

    is_unusual = bits(x) - (1 << fraction_bits(x)) >= 2 * bias(x) << fraction_bits(x)
    return either(is_unusual.any(), with_care, lambda: _reduced_normal(x), likely=False)


def _cubic_rest(f: Value) -> tuple[Value, Value]:
    """Two factors of `log1p(f) - f + f**2 / 2`."""
    if f.dtype == F32:
        return f * f * f, fitted(f, LOG)
    s = f / (f + 2)  # log1p(f) = 2 atanh(s), whose polynomial is a third as long
    return s, fma(s * s, fitted(s * s, ATANH), f * f * 0.5)


def _assembled(n: Value, f: Value, extra: Value | None = None) -> Value:
    """`n log(2) + log1p(f) + extra`."""
    high = math.floor(LN2 * 2**16) / 2**16 if f.dtype == F32 else math.floor(LN2 * 2**40) / 2**40
    low = float(LN2 - Fraction(high))  # positive, so that an infinite n stays so
    rest = fma(*_cubic_rest(f), n * low if extra is None else fma(n, low, extra))
    return fma(n, high, f + fma(f * f, -0.5, rest))


def _log1p_as_pair(f: Value) -> Pair:
    high = fma(half := f * -0.5, f, f)
    return Pair(high, fma(*_cubic_rest(f), fma(half, f, f - high)))


def _unless_infinite(n: Value, result: Value) -> Value:
    return select(abs(n) < math.inf, result, n)


def log(x: Value) -> Value:
    return _assembled(*_reduced(x))


def log1p(x: Value) -> Value:
    n, f = _reduced(total := x + 1)
    # Without a change of scale `x` itself is f. Otherwise the sum's rounding is made up for, while it counts.
    lost = select((n != 0) & (abs(n) < 2 * fraction_bits(x)), (x - (total - 1)) / total, 0)
    return intrinsic("copysign", _assembled(n, select(n == 0, x, f), lost), x)


def log2(x: Value) -> Value:
    n, f = _reduced(x)
    part = _log1p_as_pair(f).times(Pair.of(1 / LN2, x))
    high, low = exact_sum(n, part.high)
    return _unless_infinite(n, high + (low + part.low))


def log10(x: Value) -> Value:
    n, f = _reduced(x)
    part = _log1p_as_pair(f).times(Pair.of(1 / LN10, x))
    return _unless_infinite(n, _multiple(n, LN2 / LN10).plus(part).rounded())


def _multiple(n: Value, number: Fraction) -> Pair:
    factor = Pair.of(number, n)
    high, low = exact_product(n, factor.high)
    return Pair(high, fma(n, factor.low, low))


def _log_of_pair(x: Pair, is_halved: Value | None = None) -> Value:
    """For a pair of at least 1. Where it `is_halved`, the logarithm of twice as much."""
    n, f = _reduced_normal(x.high)
    part = _log1p_as_pair(f)
    whole = _multiple(n if is_halved is None else select(is_halved, n + 1, n), LN2)
    return whole.plus(Pair(part.high, part.low + x.low / x.high)).rounded()


def _area(x: Value, sign: int) -> Value:
    """`log(x + sqrt(x**2 + sign))`."""
    square = exact_product(x, x)
    high, low = exact_sum(greatest(square.high, sign), least(square.high, sign))
    root = Pair(high, low + square.low).normalized().sqrt()
    high, low = exact_sum(root.high, x) if sign > 0 else exact_sum(x, root.high)
    is_large = x > 2.0 ** (fraction_bits(x) // 2 + 2)
    total = select_pair(is_large, Pair(x, constant(0, x.dtype)), Pair(high, low + root.low))
    return select(x < math.inf, _log_of_pair(total, is_large), x)


def arcsinh(x: Value) -> Value:
    return select(is_tiny(x), x, flipped(_area(abs(x), 1), sign_bit(x)))


def arccosh(x: Value) -> Value:
    return select(x < 1, math.nan, _area(x, -1))


def arctanh(x: Value) -> Value:
    size = abs(x)
    inside = _log_of_pair(exact_sum(1, size).over(exact_sum(1, -size))) * 0.5
    result = select(size < 1, inside, select(size == 1, constant(math.inf, x.dtype), math.nan))
    return select(is_tiny(x), x, flipped(result, sign_bit(x)))


def _long_log(n: Value, f: Value) -> Pair:
    """With a dozen bits to spare: an exponential magnifies its argument's error by the argument."""
    s = Pair(f, constant(0, f.dtype)).over(exact_sum(2, f))
    square = s.times(s)
    rest = exact_product(square.high, p := fitted(square.high, LONG_ATANH))
    factor = Pair.of(Fraction(2, 3), f).plus(Pair(rest.high, fma(square.low, p, rest.low)))
    return _multiple(n, LN2).plus(s.scaled(2).plus(s.times(square).times(factor)))


def power(x: Value, y: Value) -> Value:
    n, f = _reduced(size := abs(x))
    logarithm = _long_log(n, f)
    high, low = exact_product(_unless_infinite(n, logarithm.high), y)
    result = exp_of_pair(Pair(high, fma(logarithm.low, y, low)))
    is_whole = intrinsic("trunc", y) == y
    is_odd = is_whole & (intrinsic("trunc", y * 0.5) != y * 0.5)
    result = select((y == 0) | (size == 1), 1, result)
    result = select(is_odd & (signed_bits(x) < 0), -result, result)
    return select(~is_whole & (x < 0) & (size < math.inf), math.nan, result)


def _distance(x: Value, y: Value) -> Value:
    """Equal infinities are no distance apart."""
    return select(x == y, 0, abs(x - y))


def logaddexp(x: Value, y: Value) -> Value:
    return greatest(x, y) + log1p(exp(-_distance(x, y)))


def logaddexp2(x: Value, y: Value) -> Value:
    return fma(log1p(exp2(-_distance(x, y))), float(1 / LN2), greatest(x, y))
