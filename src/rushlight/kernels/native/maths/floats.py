"""What the functions share: polynomials, the fields of a float, and pairs of floats that hold twice the digits."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..code import F64, Operand, Value, alike, bits_of, call, constant, either, fma, intrinsic, loop, scratch, select

LN2 = Fraction("0.69314718055994530941723212145817656807550013436026")
LN10 = Fraction("2.30258509299404568401799145468436420760110148862877")
PI = Fraction("3.14159265358979323846264338327950288419716939937510582")


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """With the constant first. Estrin's scheme is shallow; the last steps, whose roundings count, are Horner's."""
    terms = alike(x, *coefficients)[1:]
    by_horner = 2 if len(terms) > 5 else len(terms) - 1
    low, high, power = terms[:by_horner], terms[by_horner:], x
    while len(high) > 1:
        high = [fma(high[i + 1], power, high[i]) if i + 1 < len(high) else high[i] for i in range(0, len(high), 2)]
        power = power * power
    result = high[0]
    for term in reversed(low):
        result = fma(result, x, term)
    return result


def fitted(x: Value, table: dict[int, tuple[float, ...]]) -> Value:
    return polynomial(x, table[x.dtype.itemsize])


def fraction_bits(x: Value) -> int:
    return int(np.finfo(x.dtype).nmant)


def bias(x: Value) -> int:
    """Of the exponent. It is also the largest exponent."""
    return int(np.finfo(x.dtype).maxexp) - 1


def bits(x: Value) -> Value:
    """Unsigned, since AVX2 has no arithmetic shift of 64 bits."""
    return x.view(np.dtype(f"u{x.dtype.itemsize}"))


def signed_bits(x: Value) -> Value:
    return x.view(bits_of(x.dtype))


def sign_bit(x: Value) -> Value:
    return bits(x) & 1 << 8 * x.dtype.itemsize - 1


def flipped(x: Value, sign: Value) -> Value:
    """`x`, negated where `sign` is the sign bit and not zero."""
    return (bits(x) ^ sign).view(x.dtype)


def rounder(x: Value) -> float:
    """Adding it rounds to a whole number, which the low bits of the sum then hold. No conversion is as fast."""
    return 1.5 * (1 << fraction_bits(x))


def is_tiny(x: Value) -> Value:
    """Whether an odd function that starts as `x` does rounds to `x`."""
    return abs(x) < 2.0 ** -(fraction_bits(x) // 2 + 2)


def split(number: Fraction, like: Value, count: int = 2) -> list[float]:
    """Floats that add up to the number, the largest first."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(like.dtype.type(float(number))))
        number -= Fraction(parts[-1])
    return parts


def from_c_where(is_hard: Value, name: str, operands: Sequence[Value], otherwise: Value) -> Value:
    """A function of C's library in the rare lanes that need it."""

    def lane_by_lane() -> list[Value]:
        staged = [scratch(F64, is_hard.lanes) for _ in operands]
        for room, operand in zip(staged, operands):
            room.store(operand.astype(F64))
        for lane in loop(0, is_hard.lanes):
            staged[0][lane] = call(name, F64, 1, *[room[lane] for room in staged])
        return [select(is_hard, staged[0].load(is_hard.lanes).astype(otherwise.dtype), otherwise)]

    return either(is_hard.any(), lane_by_lane, lambda: [otherwise], likely=False)[0]


class Pair(NamedTuple):
    """The number `high + low`."""

    high: Value
    low: Value

    @staticmethod
    def of(number: Fraction, like: Value) -> Pair:
        return Pair(*[constant(part, like.dtype) for part in split(number, like)])

    def rounded(self) -> Value:
        return self.high + self.low

    def normalized(self) -> Pair:
        """With `low` no more than the rounding of `high`."""
        return exact_sum(self.high, self.low)

    def scaled(self, power_of_two: Operand) -> Pair:
        return Pair(self.high * power_of_two, self.low * power_of_two)

    def plus(self, smaller: Pair) -> Pair:
        high, low = exact_sum(self.high, smaller.high)
        return Pair(high, low + (self.low + smaller.low))

    def times(self, other: Pair) -> Pair:
        high, low = exact_product(self.high, other.high)
        return Pair(high, fma(self.high, other.low, fma(self.low, other.high, low)))

    def over(self, divisor: Pair) -> Pair:
        """The divisor must be normalized."""
        inverse = 1 / divisor.high
        high = self.high * inverse
        return Pair(high, fma(-high, divisor.low, fma(-high, divisor.high, self.high) + self.low) * inverse)

    def sqrt(self) -> Pair:
        root = intrinsic("sqrt", self.high)
        return Pair(root, select(root == 0, root, (fma(-root, root, self.high) + self.low) / (root + root)))


def exact_sum(larger: Operand, smaller: Operand) -> Pair:
    """The first may also be zero, or any multiple of the second's last place."""
    a, b = alike(larger, smaller)
    total = a + b
    return Pair(total, a - total + b)


def exact_product(a: Value, b: Operand) -> Pair:
    product = a * b
    return Pair(product, fma(a, b, -product))


def select_pair(mask: Value, a: Pair, b: Pair) -> Pair:
    return Pair(select(mask, a.high, b.high), select(mask, a.low, b.low))
