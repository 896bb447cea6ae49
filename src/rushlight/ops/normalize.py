"""The primitives behind the layer, batch, group, instance and RMS norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.dispatch import bind
from ..core.precision import widened
from ..core.primitive import OPAQUE, POINTWISE, primitive
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Shape, Tensor
from ..kernels.parts import in_parts
from .fused import addcmul_p
from .reduce import add_up, spanned


class Over(NamedTuple):
    """What the statistics are taken over. Without `centred`, the mean counts as zero."""

    dims: Shape
    eps: float
    centred: bool = True


def _through_statistics(change: Tensor, x: Tensor, over: Over) -> Tensor:
    """The derivative of standardising, applied to a gradient or a tangent: the map is its own transpose."""
    if over.centred:
        x, change = x - x.mean(over.dims, True), change - change.mean(over.dims, True)
    variance = (x * x).mean(over.dims, True) + over.eps
    return (change - x * ((change * x).mean(over.dims, True) / variance)) / variance.sqrt()


def _input_rule(grad: Tensor, x: Tensor, weight: Tensor | None, over: Over) -> Tensor:
    return _through_statistics(grad if weight is None else grad * weight, x, over)


def _weight_rule(grad: Tensor, x: Tensor, weight: Tensor, over: Over) -> Tensor:
    return grad * bind(normalize_p, x, None, None, over)


def _jvp(
    tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, over: Over
) -> Tensor:
    by_x, by_weight, by_bias = tangents[:3]
    total = result.new_zeros(()) if by_x is None else _through_statistics(by_x, x, over)
    total = total if weight is None else total * weight
    total = total if by_weight is None else total + by_weight * bind(normalize_p, x, None, None, over)
    return total if by_bias is None else total + by_bias


@primitive(
    OPAQUE, shape=lambda x, weight, bias, over: like(x, batch_shape(0, x, weight, bias)), widen=True,
    x=_input_rule, weight=_weight_rule, bias=lambda grad: grad, jvp=_jvp,
)  # fmt: skip
def normalize_p(x: Array, weight: Array | None, bias: Array | None, over: Over) -> Array:
    """`x` at mean 0 and variance 1, times `weight` plus `bias`, which broadcast."""
    if weight is None and bias is None:
        return in_parts(_standardised, x, over, whole=spanned(over.dims))
    y = normalize_p.compute(x, None, None, over)
    return y + bias if weight is None else y * weight if bias is None else addcmul_p.compute(bias, y, weight, 1)


def _standardised(x: Array, over: Over) -> Array:
    count = math.prod([x.shape[dim] for dim in over.dims])
    if over.centred:
        is_single = x.dtype == np.float32
        x = x - (add_up(x.astype(np.float64, copy=False) if is_single else x, over.dims, True) / count).astype(x.dtype)
        if not is_single:
            x -= add_up(x, over.dims, True) / count  # what rounding left of the mean
    squares = x * x
    return np.multiply(x, 1 / np.sqrt(add_up(squares, over.dims, True) / count + over.eps), squares)


def _scale(variance: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    return (widened(variance) + eps).rsqrt() * (1 if weight is None else weight)


@primitive(
    OPAQUE,
    POINTWISE,
    shape=lambda eps, x, *others: like(x, batch_shape(0, x, *others)),
    widen=True,
    x=lambda grad, variance, weight, eps: grad * _scale(variance, weight, eps),
    weight=lambda grad, x, mean, variance, eps: grad * (widened(x) - mean) * _scale(variance, None, eps),
    bias=lambda grad: grad,
)
def normalize_by_p(
    eps: float, x: Array, mean: Array, variance: Array, weight: Array | None, bias: Array | None
) -> Array:
    """`normalize_p` with statistics that are given, and constant."""
    scale = (1 if weight is None else weight) / np.sqrt(variance + eps)
    return addcmul_p.compute((0 if bias is None else bias) - mean * scale, x, scale, 1)
