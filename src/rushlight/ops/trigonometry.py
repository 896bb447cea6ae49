"""Circular and hyperbolic functions, and their inverses. Angles are in radians, and integers become floats."""

from __future__ import annotations

import math

import numpy as np

from ..core.dispatch import bind
from ..core.forms import inplace
from ..core.tensor import Array, Tensor
from .pointwise import REAL, Pointwise, nary, unary

__all__ = [
    "acos", "acos_", "acosh", "acosh_", "arccos", "arccos_", "arccosh", "arccosh_", "arcsin", "arcsin_", "arcsinh",
    "arcsinh_", "arctan", "arctan2", "arctan_", "arctanh", "arctanh_", "asin", "asin_", "asinh", "asinh_", "atan",
    "atan2", "atan_", "atanh", "atanh_", "cos", "cos_", "cosh", "cosh_", "deg2rad", "deg2rad_", "rad2deg", "rad2deg_",
    "sin", "sin_", "sinc", "sinc_", "sinh", "sinh_", "tan", "tan_", "tanh", "tanh_",
]  # fmt: skip


def _tanh_slope(x: Array, y: Array) -> Array:
    return x * (1.0 - y * y)


sin_p = Pointwise("sin", np.sin, lambda grad, x: grad * cos(x), floating=True)
cos_p = Pointwise("cos", np.cos, lambda grad, x: grad * -sin(x), floating=True)
tan_p = Pointwise("tan", np.tan, lambda grad, result: grad * (1 + result * result), floating=True)
asin_p = Pointwise("asin", np.arcsin, lambda grad, x: grad / (1 - x * x).sqrt(), floating=True)
acos_p = Pointwise("acos", np.arccos, lambda grad, x: -grad / (1 - x * x).sqrt(), floating=True)
atan_p = Pointwise("atan", np.arctan, lambda grad, x: grad / (1 + x * x), floating=True)
sinh_p = Pointwise("sinh", np.sinh, lambda grad, x: grad * cosh(x), floating=True)
cosh_p = Pointwise("cosh", np.cosh, lambda grad, x: grad * sinh(x), floating=True)
tanh_p = Pointwise("tanh", np.tanh, lambda grad, result: bind(tanh_backward_p, grad, result), floating=True)
tanh_backward_p = Pointwise(
    "tanh_backward", _tanh_slope, lambda grad, y: bind(tanh_backward_p, grad, y), lambda grad, x, y: grad * x * y * -2
)
asinh_p = Pointwise("asinh", np.arcsinh, lambda grad, x: grad / (1 + x * x).sqrt(), floating=True)
acosh_p = Pointwise("acosh", np.arccosh, lambda grad, x: grad / ((x - 1).sqrt() * (x + 1).sqrt()), floating=True)
atanh_p = Pointwise("atanh", np.arctanh, lambda grad, x: grad / (1 - x * x), floating=True)
deg2rad_p = Pointwise("deg2rad", np.deg2rad, lambda grad: deg2rad(grad), takes=REAL, floating=True)
rad2deg_p = Pointwise("rad2deg", np.rad2deg, lambda grad: rad2deg(grad), takes=REAL, floating=True)


def sin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sine of an angle in radians."""
    return unary(sin_p, input, out)


def cos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The cosine of an angle in radians."""
    return unary(cos_p, input, out)


def tan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The tangent of an angle in radians."""
    return unary(tan_p, input, out)


def asin(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle in `[-pi / 2, pi / 2]` that has this sine."""
    return unary(asin_p, input, out)


def acos(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle in `[0, pi]` that has this cosine."""
    return unary(acos_p, input, out)


def atan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle in `[-pi / 2, pi / 2]` that has this tangent."""
    return unary(atan_p, input, out)


def sinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic sine."""
    return unary(sinh_p, input, out)


def cosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic cosine."""
    return unary(cosh_p, input, out)


def tanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The hyperbolic tangent."""
    return unary(tanh_p, input, out)


def asinh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sinh`."""
    return unary(asinh_p, input, out)


def acosh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `cosh`, which is real from 1 up."""
    return unary(acosh_p, input, out)


def atanh(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `tanh`, which is real between -1 and 1."""
    return unary(atanh_p, input, out)


def deg2rad(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Degrees as radians."""
    return unary(deg2rad_p, input, out)


def rad2deg(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Radians as degrees."""
    return unary(rad2deg_p, input, out)


def _over_squared_radius(numerator: Tensor, x: Tensor, y: Tensor) -> Tensor:
    squared = x * x + y * y
    return numerator / squared.where(squared != 0, math.inf)  # the origin has no angle, and gets no gradient


atan2_p = Pointwise(
    "atan2", np.arctan2, lambda grad, x, y: _over_squared_radius(grad * y, x, y),
    lambda grad, x, y: _over_squared_radius(-grad * x, x, y), takes=REAL, floating=True,
)  # fmt: skip


def atan2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle in `[-pi, pi]` of the point that lies `other` across and `input` up."""
    return nary(atan2_p, (input, other), out=out)


def _cardinal_sine(x: Array) -> Array:
    angle = np.pi * x
    return np.where(x == 0, 1, np.sin(angle) / angle)


def _sinc_rule(grad: Tensor, x: Tensor, result: Tensor) -> Tensor:
    angle, small = math.pi * x, x.abs() < 0.01
    squared = angle * angle
    series = math.pi * angle * (squared * (1 / 30 - squared / 840) - 1 / 3)  # the quotient below cancels near 0
    return grad * series.where(small, (cos(angle) - result) / x.where(~small, 1))


sinc_p = Pointwise("sinc", _cardinal_sine, _sinc_rule, floating=True)


def sinc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at 0."""
    return unary(sinc_p, input, out)


sin_, cos_, tan_ = inplace(sin), inplace(cos), inplace(tan)
sinh_, cosh_, tanh_ = inplace(sinh), inplace(cosh), inplace(tanh)
asin_, acos_, atan_, atan2_ = inplace(asin), inplace(acos), inplace(atan), inplace(atan2)
asinh_, acosh_, atanh_ = inplace(asinh), inplace(acosh), inplace(atanh)
deg2rad_, rad2deg_, sinc_ = inplace(deg2rad), inplace(rad2deg), inplace(sinc)

arcsin, arccos, arctan, arcsinh, arccosh, arctanh, arctan2 = asin, acos, atan, asinh, acosh, atanh, atan2
arcsin_, arccos_, arctan_, arcsinh_, arccosh_, arctanh_ = asin_, acos_, atan_, asinh_, acosh_, atanh_
