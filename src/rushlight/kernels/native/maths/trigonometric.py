"""The circular functions and their inverses."""

from __future__ import annotations

import math

from ...coefficients import ARCSIN, ARCTAN, COS, SIN
from ..code import F32, Value, constant, fma, greatest, least, select
from .floats import (
    PI,
    Pair,
    bias,
    bits,
    exact_product,
    exact_sum,
    fitted,
    flipped,
    fraction_bits,
    from_c_where,
    is_tiny,
    rounder,
    select_pair,
    sign_bit,
    signed_bits,
    split,
)


def _quarter_turns(size: Value) -> tuple[Value, Pair, Pair]:
    """Bits that end in the nearest number of quarter turns, and the sine and cosine of what is left."""
    first, second, third = split(PI / 2, size, 3)
    shifted = fma(size, 2 / math.pi, rounder(size))
    n = shifted - rounder(size)
    middle = exact_product(n, -second)
    r, low = exact_sum(fma(n, -first, size), middle.high)
    low = low + fma(n, -third, middle.low)
    square, half = r * r, r * -0.5
    parabola = fma(half, r, 1)
    sine = Pair(r, fma(square * r, fitted(square, SIN), low * parabola))
    lost = fma(-r, low, fma(half, r, 1 - parabola))
    return bits(shifted), sine, Pair(parabola, fma(square * square, fitted(square, COS), lost))


def _unless_huge(name: str, x: Value, result: Value) -> Value:
    """Three floats hold too few digits of π for a huge argument."""
    return from_c_where(abs(x) > (2.0**17 if x.dtype == F32 else 2.0**40), name, [x], result)


def _sine(size: Value, more_turns: int) -> Value:
    turns, sine, cosine = _quarter_turns(size)
    turns, width = turns + more_turns, 8 * size.dtype.itemsize
    result = select(signed_bits(turns << width - 1) < 0, cosine.rounded(), sine.rounded())
    return flipped(result, sign_bit(turns << width - 2))


def sin(x: Value) -> Value:
    return _unless_huge("sin", x, flipped(_sine(abs(x), 0), sign_bit(x)))


def cos(x: Value) -> Value:
    return _unless_huge("cos", x, _sine(abs(x), 1))


def tan(x: Value) -> Value:
    turns, sine, cosine = _quarter_turns(abs(x))
    sign = turns << 8 * x.dtype.itemsize - 1
    is_odd = signed_bits(sign) < 0
    above, below = select_pair(is_odd, cosine, sine), select_pair(is_odd, sine, cosine)
    result = flipped(above.normalized().over(below.normalized()).rounded(), sign ^ sign_bit(x))
    return _unless_huge("tan", x, select(is_tiny(x), x, result))


def _from_eighth_turns(count: Value, angle: Pair) -> Value:
    """`count * π / 4 + angle`, for a count up to 4."""
    eighth = Pair.of(PI / 4, count)
    high, low = exact_product(count, eighth.high)
    return Pair(high, fma(count, eighth.low, low)).plus(angle).rounded()


def _small_arcsine(size: Value) -> tuple[Value, Pair]:
    """Whether `size` is above a half. If so, the angle is half its arccosine; otherwise its arcsine."""
    is_steep = size > 0.5
    square = select(is_steep, fma(size, -0.5, 0.5), size * size)
    zero = constant(0, size.dtype)
    high, low = select_pair(is_steep, Pair(square, zero).sqrt(), Pair(size, zero))
    return is_steep, Pair(high, fma(square * high, fitted(square, ARCSIN), low))


def arcsin(x: Value) -> Value:
    is_steep, angle = _small_arcsine(abs(x))
    steep = Pair.of(PI / 2, x).plus(angle.scaled(-2))
    return flipped(select(is_steep, steep.rounded(), angle.rounded()), sign_bit(x))


def arccos(x: Value) -> Value:
    is_steep, angle = _small_arcsine(abs(x))
    factor = flipped(select(is_steep, constant(2, x.dtype), -1), sign_bit(x))
    quarters = select(is_steep, select(x < 0, constant(2, x.dtype), 0), 1)
    return Pair.of(PI / 2, x).scaled(quarters).plus(angle.scaled(factor)).rounded()


def _angle(rise: Value, run: Value, is_leftward: Value | None = None) -> Value:
    """For sides that are not negative, of which the longer is far from underflow and overflow."""
    is_steep = rise > run
    short, long = select(is_steep, run, rise), select(is_steep, rise, run)
    is_diagonal = short + short > long  # then the angle is measured from the diagonal, and the difference is exact
    above, below = short - select(is_diagonal, long, 0), exact_sum(long, select(is_diagonal, short, 0))
    t = above / below.high
    low = select(is_tiny(t) & ~is_diagonal, 0, fma(-t, below.low, fma(-t, below.high, above)) / below.high)
    square = t * t
    angle = Pair(t, fma(square, fma(t, fitted(square, ARCTAN), -low), low))
    count, sign = is_diagonal.astype(t.dtype), select(is_steep, constant(-1, t.dtype), 1)
    count = select(is_steep, 2 - count, count)
    if is_leftward is not None:
        count, sign = select(is_leftward, 4 - count, count), select(is_leftward, -sign, sign)
    return _from_eighth_turns(count, angle.scaled(sign))


def arctan(x: Value) -> Value:
    size = least(2.0 ** (fraction_bits(x) + 4), abs(x))
    return flipped(_angle(size, constant(1, x.dtype).spread(x.lanes)), sign_bit(x))


def arctan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    long, far = greatest(rise, run), 2.0 ** (bias(x) // 2)
    scale = select(long > far, 0.25, select(long < 1 / far, constant(far, x.dtype), 1))
    # Beside an infinite side a finite one is nothing, and the origin lies along the x axis.
    rise, run = (select(long == math.inf, (side == long).astype(x.dtype), side * scale) for side in (rise, run))
    result = _angle(rise, select(long == 0, 1, run), signed_bits(x) < 0)
    return select((x != x) | (y != y), math.nan, flipped(result, sign_bit(y)))
