"""Rounding to whole numbers or to a grid, and the parts of a floating-point number."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, broadcast, require_tensor, wrap_dim
from ..core.dispatch import bind
from ..core.forms import deliver_all, inplace
from ..core.precision import widened
from ..core.primitive import MAP, primitive
from ..core.tensor import Array, Tensor
from .checks import require_between
from .convert import as_tensor
from .pointwise import (
    ANY,
    INEXACT,
    NUMERIC,
    REAL,
    Pointwise,
    deliver_elementwise,
    flat,
    formula,
    nary,
    require_category,
    unary,
)

__all__ = [
    "ceil", "ceil_", "fake_quantize_per_channel_affine", "fake_quantize_per_tensor_affine", "fix", "fix_", "floor",
    "floor_", "frac", "frac_", "frexp", "ldexp", "ldexp_", "nextafter", "round", "round_", "trunc", "trunc_",
]  # fmt: skip


def _nearest(x: Array, decimals: int) -> Array:
    if x.dtype.kind != "f":
        return x.round(decimals).copy("K")
    if not decimals:
        return np.rint(x)
    scale = np.power(10.0, abs(decimals)).astype(x.dtype)
    return np.rint(x * scale) / scale if decimals > 0 else np.rint(x / scale) * scale


def _fraction(x: Array) -> Array:
    return x - np.trunc(x)


floor_p = Pointwise("floor", np.floor, flat, takes=REAL & NUMERIC)
ceil_p = Pointwise("ceil", np.ceil, flat, takes=REAL & NUMERIC)
trunc_p = Pointwise("trunc", np.trunc, flat, takes=REAL & NUMERIC)
round_p = Pointwise(
    "round", _nearest, flat, takes=REAL & NUMERIC
)  # fmt: skip
frac_p = Pointwise("frac", _fraction, lambda grad: grad, takes=REAL & INEXACT)


def floor(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Round down to a whole number."""
    return unary(floor_p, input, out)


def ceil(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Round up to a whole number."""
    return unary(ceil_p, input, out)


def trunc(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Round towards zero, to a whole number."""
    return unary(trunc_p, input, out)


def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Round to the nearest number with so many decimals, or to tens for -1. A tie goes to the even digit."""
    return nary(round_p, (input,), as_int("round", "decimals", decimals), out=out)


def frac(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """What `trunc` cuts off: the fraction, with the sign of the number."""
    return unary(frac_p, input, out)


def _on_grid(name: str, x: Tensor, scale: Tensor, zero_point: Tensor, lowest: int, highest: int) -> Tensor:
    require_category(name, x.dtype, REAL & INEXACT)
    lowest, highest = as_int(name, "quant_min", lowest), as_int(name, "quant_max", highest)
    require_between(name, zero_point, lowest, highest, "[]", f"a zero_point from {lowest} to {highest}")
    wide, scale, zero_point = widened(x), scale.detach(), zero_point.detach()
    levels = round(wide.detach() * (1 / scale)) + zero_point
    inside = (levels >= lowest) & (levels <= highest)
    nothing = (wide - wide.detach()).where(inside, 0)  # but it carries the gradient
    return ((levels.clamp(lowest, highest) - zero_point) * scale + nothing).to(x.dtype)


def fake_quantize_per_tensor_affine(
    input: Tensor, scale: float | Tensor, zero_point: int | Tensor, quant_min: int, quant_max: int
) -> Tensor:
    """Quantize and convert back, for training. The gradient passes straight through, except at the clamps."""
    name = "fake_quantize_per_tensor_affine"
    where = require_tensor(name, input).device
    step, zero = as_tensor(scale, dtypes.float32, where), as_tensor(zero_point, dtypes.int64, where)
    if step.numel() != 1 or zero.numel() != 1:
        raise RuntimeError(f"{name}: got {step.numel()} scales and {zero.numel()} zero points; pass one of each")
    return _on_grid(name, require_tensor(name, input), step.view(()), zero.view(()), quant_min, quant_max)


def fake_quantize_per_channel_affine(
    input: Tensor, scale: Tensor, zero_point: Tensor, axis: int, quant_min: int, quant_max: int
) -> Tensor:
    """`fake_quantize_per_tensor_affine` with a scale and a zero point for each position along a dim."""
    name = "fake_quantize_per_channel_affine"
    axis = wrap_dim(name, axis, require_tensor(name, input).ndim)
    shapes = [list(require_tensor(name, each, "scale and zero_point").shape) for each in (scale, zero_point)]
    if shapes != [list(input.shape[axis : axis + 1])] * 2:
        raise RuntimeError(f"{name}: got scales and zero points of {shapes}; pass one for each position in dim {axis}")
    aligned = (..., *[None] * (input.ndim - 1 - axis))
    return _on_grid(name, input, scale[aligned], zero_point[aligned], quant_min, quant_max)


def _mantissa_of(x: Array) -> Array:
    return np.frexp(x)[0]


@primitive(MAP, widen=True)
def frexp_exponent_p(x: Array) -> Array:
    return np.frexp(x)[1]


@primitive(MAP, widen=True, x=lambda grad, exponent: ldexp(grad, exponent))
def ldexp_p(x: Array, exponent: Array) -> Array:
    return np.ldexp(x, exponent.astype(np.int64, copy=False))


mantissa_p = Pointwise(
    "frexp", _mantissa_of, lambda grad, x: ldexp(grad, -bind(frexp_exponent_p, x)), takes=REAL & INEXACT
)
nextafter_p = Pointwise(
    "nextafter", np.nextafter, lambda grad, x, y: grad.where(x != y, 0), flat, takes=REAL & INEXACT, widen=False
)


class MantissaExponent(NamedTuple):
    """A number as `mantissa * 2 ** exponent`."""

    mantissa: Tensor
    exponent: Tensor


def frexp(input: Tensor, *, out: tuple[Tensor, Tensor] | None = None) -> MantissaExponent:
    """Split each number into a mantissa, of magnitude in `[0.5, 1)` unless it is 0, and an int32 power of two."""
    return MantissaExponent(*deliver_all("frexp", (unary(mantissa_p, input), bind(frexp_exponent_p, input)), out))


def ldexp(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input * 2 ** other`: the inverse of `frexp`."""
    broadcast("ldexp", require_tensor("ldexp", input).shape, require_tensor("ldexp", other, "other").shape)
    if input.dtype.is_floating_point and other.dtype._category <= dtypes.INTEGER:
        return deliver_elementwise("ldexp", bind(ldexp_p, input, other), out, input, other)  # exact, and no overflow
    return formula("ldexp", lambda x, exponent: x * exponent.exp2(), input, other, takes=ANY, out=out)


def nextafter(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The nearest number that the dtype holds, on the way from `input` to `other`."""
    return nary(nextafter_p, (input, other), out=out)


floor_, ceil_, trunc_, round_ = inplace(floor), inplace(ceil), inplace(trunc), inplace(round)
frac_, ldexp_ = inplace(frac), inplace(ldexp)
fix, fix_ = trunc, trunc_
