"""The length of a vector, and the remainder of a division."""

from __future__ import annotations

import math

from ..code import F32, F64, Value, constant, fma, greatest, intrinsic, least, select
from .floats import exact_product, fraction_bits, from_c_where


def hypot(x: Value, y: Value) -> Value:
    a, b = abs(x), abs(y)
    if x.dtype == F32:
        wide_a, wide_b = a.astype(F64), b.astype(F64)
        result = intrinsic("sqrt", fma(wide_a, wide_a, wide_b * wide_b)).astype(F32)
    else:
        long, short = greatest(a, b), least(b, a)  # a NaN ends up in one of them
        down, up = constant(2.0**-600, F64), constant(2.0**600, F64)
        is_huge, is_minute = long > 2.0**400, long < 2.0**-400
        scale = select(is_huge, down, select(is_minute, up, 1))
        long, short = long * scale, short * scale
        root = exact_product(long, long).plus(exact_product(short, short)).sqrt().rounded()
        result = root * select(is_huge, up, select(is_minute, down, 1))
    return select((a == math.inf) | (b == math.inf), math.inf, result)


def fmod(x: Value, y: Value) -> Value:
    a, b = abs(x), abs(y)
    quotient = intrinsic("trunc", a / b)
    rest = fma(-quotient, b, a)  # exact, even if the quotient was rounded up to a whole number
    rest = select(a < b, a, select(rest < 0, rest + b, rest))
    return from_c_where(quotient > 2.0 ** fraction_bits(x), "fmod", [x, y], intrinsic("copysign", rest, x))
