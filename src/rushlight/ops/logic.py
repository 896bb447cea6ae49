"""Operators on bits and on truth values."""

from __future__ import annotations

import numpy as np

from ..core.arguments import require_tensor
from ..core.replay import fused
from ..core.tensor import Tensor
from .pointwise import INTEGRAL, NUMERIC, Operand, Pointwise, binary, unary

__all__ = [
    "bitwise_and", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "logical_and", "logical_not", "logical_or", "logical_xor",
]  # fmt: skip

and_p = Pointwise("bitwise_and", np.bitwise_and, takes=INTEGRAL)
or_p = Pointwise("bitwise_or", np.bitwise_or, takes=INTEGRAL)
xor_p = Pointwise("bitwise_xor", np.bitwise_xor, takes=INTEGRAL)
not_p = Pointwise("bitwise_not", np.invert, takes=INTEGRAL)
left_p = Pointwise("bitwise_left_shift", np.left_shift, takes=INTEGRAL & NUMERIC)
right_p = Pointwise("bitwise_right_shift", np.right_shift, takes=INTEGRAL & NUMERIC)


def bitwise_and(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input & other`, for integers and bools."""
    return binary(and_p, input, other, out)


def bitwise_or(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input | other`, for integers and bools."""
    return binary(or_p, input, other, out)


def bitwise_xor(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input ^ other`, for integers and bools."""
    return binary(xor_p, input, other, out)


def bitwise_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`~input`, for integers and bools."""
    return unary(not_p, input, out)


def invert(input: Tensor) -> Tensor:
    """`bitwise_not`, with the exception that Python's operators raise for a wrong type."""
    if input._data.dtype.kind not in "biu":
        raise TypeError(f"~: not defined for {input.dtype}; convert the tensor with .bool(), or use logical_not")
    return unary(not_p, input)


def bitwise_left_shift(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input << other`, for integers."""
    return binary(left_p, input, other, out)


def bitwise_right_shift(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input >> other`, for integers. The sign bit fills in."""
    return binary(right_p, input, other, out)


is_zero_p = Pointwise("logical_not", np.logical_not)


@fused
def _on_truths(name: str, op: Pointwise, x: Tensor, y: Tensor, out: Tensor | None) -> Tensor:
    return binary(op, require_tensor(name, x).bool(), require_tensor(name, y, "other").bool(), out)


def logical_and(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Where both are nonzero."""
    return _on_truths("logical_and", and_p, input, other, out)


def logical_or(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Where either is nonzero."""
    return _on_truths("logical_or", or_p, input, other, out)


def logical_xor(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Where exactly one is nonzero."""
    return _on_truths("logical_xor", xor_p, input, other, out)


def logical_not(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Where `input` is zero."""
    return unary(is_zero_p, input, out)
