"""Exponentials, roots and trigonometry. Integers become floats."""

from __future__ import annotations

import numpy as np

from ..core.tensor import Tensor
from .pointwise import Pointwise, unary

__all__ = ["cos", "exp", "log", "sin", "sqrt", "tanh"]

_exp = Pointwise("exp", np.exp, lambda grad, result: grad * result, floating=True)
_log = Pointwise("log", np.log, lambda grad, x: grad / x, floating=True)
_sqrt = Pointwise("sqrt", np.sqrt, lambda grad, result: grad / (2 * result), floating=True)
_sin = Pointwise("sin", np.sin, lambda grad, x: grad * cos(x), floating=True)
_cos = Pointwise("cos", np.cos, lambda grad, x: grad * -sin(x), floating=True)
_tanh = Pointwise("tanh", np.tanh, lambda grad, result: grad * (1 - result * result), floating=True)


def exp(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """e to the power of each element."""
    return unary(_exp, input, out)


def log(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The natural logarithm."""
    return unary(_log, input, out)


def sqrt(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The square root."""
    return unary(_sqrt, input, out)


def sin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sine of an angle in radians."""
    return unary(_sin, input, out)


def cos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The cosine of an angle in radians."""
    return unary(_cos, input, out)


def tanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return unary(_tanh, input, out)
