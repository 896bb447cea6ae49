"""PyTorch's type promotion, which is not NumPy's, and the conversion of Python numbers."""

from __future__ import annotations

import functools
import math

import numpy as np

from . import dtypes
from .arguments import as_number
from .dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER, as_dtype, dtype, finfo, get_default_dtype, iinfo
from .tensor import Number, Tensor

__all__ = ["can_cast", "promote_types", "result_type"]


@functools.cache
def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The narrowest dtype that both promote to."""
    both = as_dtype("promote_types", type1), as_dtype("promote_types", type2)
    low, high = sorted(both, key=lambda d: (d._category, d.itemsize, d.is_signed))
    if low is high:
        return high
    if low._is_float8 or high._is_float8:
        raise RuntimeError(f"{low} and {high} have no common dtype; convert the float8 one with .to(dtype)")
    if high.is_complex:
        return dtypes.complex128 if low is dtypes.float64 else high
    if high.is_floating_point:
        return dtypes.float32 if low.is_floating_point and high.itemsize == 2 else high
    if any(not d.is_signed and d.itemsize > 1 for d in both):
        raise RuntimeError(f"{low} and {high} have no common dtype; convert one of them with .to(dtype)")
    return dtypes.int16 if (low, high) == (dtypes.uint8, dtypes.int8) else high


def result_type(tensor1: Tensor | Number, tensor2: Tensor | Number) -> dtype:
    """The dtype of arithmetic on two tensors or numbers."""
    return common_dtype(
        *(x if isinstance(x, Tensor) else as_number("result_type", "each", x) for x in (tensor1, tensor2))
    )


def common_dtype(*operands: Tensor | Number) -> dtype:
    """Operands come in three ranks: tensors with dims, 0-d tensors, numbers. A lower rank only lifts the category."""
    ranks: list[dtype | None] = [None, None, None]
    for x in operands:
        rank, own = (0 if x._data.ndim else 1, x.dtype) if isinstance(x, Tensor) else (2, dtype_of_number(x))
        so_far = ranks[rank]
        ranks[rank] = own if so_far is None or so_far is own else promote_types(so_far, own)
    result = None
    for strong in reversed(ranks):
        if strong is None:
            continue
        if result is None or strong._category >= result._category:
            result = strong
        elif strong.is_floating_point:
            result = strong.to_complex()
    assert result is not None
    return result


def can_cast(from_: dtype, to: dtype) -> bool:
    """Whether a result of one dtype may be written into a tensor of the other: its category must not drop."""
    return as_dtype("can_cast", from_)._category <= as_dtype("can_cast", to)._category


def dtype_of_number(number: Number) -> dtype:
    if isinstance(number, int):
        return dtypes.bool_ if isinstance(number, bool) else dtypes.int64
    if isinstance(number, float):
        return get_default_dtype()
    if isinstance(number, (np.bool_, np.integer)):
        return dtype_of_number(number.item())
    return get_default_dtype().to_complex() if np.iscomplexobj(number) else get_default_dtype()


def at_least_floating(given: dtype) -> dtype:
    return given if given._category >= FLOATING else get_default_dtype()


def wrap_number(name: str, number: Number, to: dtype) -> Number:
    """`number` as an operand of arithmetic in a dtype of at least its category. Integers wrap around."""
    if isinstance(number, int) and not -(1 << 63) <= number < 1 << 64:
        raise OverflowError(f"{name}: {number} does not fit in 64 bits; pass it as a float")
    if to._category == INTEGER and isinstance(number, int):
        half = 1 << 8 * to.itemsize - 1
        return (number + half) % (2 * half) - half if to.is_signed else number % (2 * half)
    return float(number) if to._category >= FLOATING and isinstance(number, int) else number


def fit_number(name: str, number: Number, to: dtype) -> Number:
    """`number` as a value to store in a tensor. One that the dtype cannot hold is an error."""
    if to._category == FLOATING and type(number) is float and -6e4 < number < 6e4 and to.itemsize > 1:
        return number
    if to._category == BOOLEAN:
        return bool(number)
    if to._category == COMPLEX:
        return complex(*[fit_number(name, part, to.to_real()) for part in (number.real, number.imag)])
    if not number.imag:
        real, (lowest, highest) = number.real, _range(to)
        if to._category == INTEGER and lowest <= real <= highest and (real >= 0 or to.is_signed or type(real) is int):
            return wrap_number(name, int(real), to)
        if to._category == FLOATING and (lowest <= real <= highest or real != real or abs(real) == math.inf):
            return float(real)
    raise RuntimeError(f"{name}: {number} cannot be converted to {to} without overflow; use a wider dtype")


def fit_or_saturate(name: str, number: Number, to: dtype) -> Number:
    """`fit_number`, except that a half type overflows to infinity: programs mask half scores with -1e9."""
    return fit_number(name, number, dtypes.float64 if to.is_floating_point and to.itemsize <= 2 else to)


@functools.cache
def _range(of: dtype) -> tuple[float, float]:
    limits = finfo(of) if of.is_floating_point else iinfo(of)
    return limits.min or -limits.max, limits.max  # an unsigned type takes the int -1 for all ones
