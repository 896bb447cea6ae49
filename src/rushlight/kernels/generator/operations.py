"""NumPy's ufuncs as instructions. Those here give NumPy's very bits; those of `native.maths` give their own."""

from __future__ import annotations

import math
import operator
import platform
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from ..native import maths
from ..native.code import BOOL, I16, Value, Variable, bits_of, constant, intrinsic, repeating, select

_IS_ARM = platform.machine().lower() in ("aarch64", "arm64")
_MATHS = 16  # about so many instructions make one of its functions


def _extreme(wins: Callable[[Value, Value], Value], name: str) -> Callable[[Value, Value], Value]:
    """NaN wins. Between two zeros NumPy takes the CPU's choice."""

    def choose(x: Value, y: Value) -> Value:
        if not x.is_floating:
            return select(wins(x, y), x, y)
        return intrinsic(name, x, y) if _IS_ARM else select(x != x, x, select(wins(x, y), x, y))

    return choose


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: intrinsic(name, x) if x.is_floating else x


def _harmless(y: Value) -> Value:
    """A divisor that cannot trap."""
    return select((y == 0) | ((y == -1) & (y.dtype.kind == "i")), 1, y)


def _fmod(x: Value, y: Value) -> Value:
    return maths.FUNCTIONS["fmod"](x, y) if x.is_floating else x % _harmless(y)


def _overshoots(rest: Value, y: Value) -> Value:
    return (rest != 0) & ((rest < 0) != (y < 0))


def _remainder(x: Value, y: Value) -> Value:
    rest = _fmod(x, y)
    moved = select(_overshoots(rest, y), rest + y, rest)
    return select(rest == 0, intrinsic("copysign", 0, y), moved) if x.is_floating else moved


def _floor_divide(x: Value, y: Value) -> Value:
    rest = _fmod(x, y)
    if not x.is_floating:
        quotient = select((y == -1) & (y.dtype.kind == "i"), -x, x // _harmless(y))
        return select(y == 0, 0, quotient - _overshoots(rest, y).astype(x.dtype))
    quotient = (x - rest) / y - _overshoots(rest, y).astype(x.dtype)
    whole = intrinsic("floor", quotient)
    whole = select(quotient == 0, intrinsic("copysign", 0, x / y), select(quotient - whole > 0.5, whole + 1, whole))
    return select(y == 0, x / y, whole)


def _integer_power(x: Value, y: Value) -> Value:
    lanes = max(x.lanes, y.lanes)
    result, square, rest = Variable(constant(1, x.dtype).spread(lanes)), Variable(x), Variable(y)
    with repeating(lambda: (rest.value > 0).any()):
        result.value = select((rest.value & 1) != 0, result.value * square.value, result.value)
        square.value, rest.value = square.value * square.value, rest.value >> 1
    return result.value


def _fits_shift(y: Value) -> Value:
    return (y >= 0) & (y < 8 * y.dtype.itemsize)


def _truth(x: Value) -> Value:
    return x.astype(BOOL)


_EXACT: dict[str, Callable[..., Value]] = {
    "add": lambda x, y: x | y if x.dtype == BOOL else x + y,
    "multiply": lambda x, y: x & y if x.dtype == BOOL else x * y,
    "subtract": operator.sub,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "absolute": abs,
    "square": lambda x: x * x,
    "sqrt": lambda x: intrinsic("sqrt", x),
    "maximum": _extreme(operator.gt, "maximum"),
    "minimum": _extreme(operator.lt, "minimum"),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "rint": _rounding("rint"),
    "sign": lambda x: select(x != x, x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)),
    "copysign": lambda x, y: intrinsic("copysign", x, y),
    "signbit": lambda x: x.view(bits_of(x.dtype)) < 0,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf if x.is_floating else x != x,
    "isfinite": lambda x: abs(x) < math.inf if x.is_floating else x == x,
    "deg2rad": lambda x: x * float(x.dtype.type(math.pi) / 180),
    "rad2deg": lambda x: x * float(180 / x.dtype.type(math.pi)),
    "fmod": _fmod,
    "remainder": _remainder,
    "floor_divide": _floor_divide,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "logical_not": lambda x: ~_truth(x),
    "logical_and": lambda x, y: _truth(x) & _truth(y),
    "logical_or": lambda x, y: _truth(x) | _truth(y),
    "logical_xor": lambda x, y: _truth(x) ^ _truth(y),
    "invert": operator.invert,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "left_shift": lambda x, y: select(_fits_shift(y), x << y, 0),
    "right_shift": lambda x, y: select(_fits_shift(y), x >> y, -(x < 0).astype(x.dtype)),
    "where": select,
}
_ON_FLOATS = maths.FUNCTIONS | {
    "fmax": lambda x, y: select((x >= y) | (y != y), x, y),  # which zero NumPy picks depends on where it lies
    "fmin": lambda x, y: select((x <= y) | (y != y), x, y),
}
_ON_HALF_BITS: dict[str, Callable[..., Value]] = {
    "negative": lambda x: x ^ 0x8000,
    "absolute": lambda x: x & 0x7FFF,
    "copysign": lambda x, y: x & 0x7FFF | y & 0x8000,
}
_ON_INTEGERS = {"power": _integer_power, "fmax": _EXACT["maximum"], "fmin": _EXACT["minimum"]}
_SLOW = {"divide": 4, "sqrt": 4, "fmod": _MATHS, "remainder": _MATHS, "floor_divide": _MATHS}


def instructions(name: str, dtype: np.dtype) -> Callable[..., Value] | None:
    """For operands of this dtype."""
    if dtype.char in "eE" and name in _ON_HALF_BITS:
        return lambda *operands: _ON_HALF_BITS[name](*[x.view(I16) for x in operands]).view(dtype)
    return _EXACT.get(name) or (_ON_FLOATS if dtype.kind == "f" else _ON_INTEGERS).get(name)


def applied(op: str, dtype: np.dtype, detail: tuple[object, ...], args: Sequence[Value]) -> Value:
    """A node that is a plain map, and gives this dtype."""
    x = args[0]
    match op:
        case "cast":
            return x.astype(dtype)
        case "view":
            return x != 0 if dtype == BOOL else x.view(dtype)
        case "polynomial":
            return maths.polynomial(x, cast(Sequence[float], detail))
    width = max([each.lanes for each in args])
    return cast(Callable[..., Value], instructions(op, x.dtype))(*[each.spread(width) for each in args])


def is_exact(name: str, dtype: np.dtype) -> bool:
    return name in _EXACT or dtype.kind != "f"


def cost_of(name: str, dtype: np.dtype) -> int | None:
    """None if there are no instructions for it."""
    return instructions(name, dtype) and _SLOW.get(name, _MATHS if name in maths.FUNCTIONS else 1)


def _lowest(dtype: np.dtype) -> float:
    return -math.inf if dtype.kind == "f" else 0 if dtype == BOOL else np.iinfo(dtype).min


def _highest(dtype: np.dtype) -> float:
    return math.inf if dtype.kind == "f" else 1 if dtype == BOOL else np.iinfo(dtype).max


# The ufuncs that reduce, scan and scatter, and the number that each starts from.
COMBINERS: dict[str, Callable[[np.dtype], float]] = {
    "add": lambda dtype: 0,
    "multiply": lambda dtype: 1,
    "maximum": _lowest,
    "minimum": _highest,
    "logaddexp": _lowest,
    "logical_or": _lowest,
    "logical_and": _highest,
}
