"""The one primitive behind the layer, batch, group, instance and RMS norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.dispatch import bind
from ..core.primitive import GENERAL, primitive
from ..core.tensor import Array, Shape, Tensor


class Over(NamedTuple):
    """What the statistics are taken over. Without `centred`, the mean counts as zero."""

    dims: Shape
    eps: float
    centred: bool = True


def _through_statistics(change: Tensor, x: Tensor, over: Over) -> Tensor:
    """The derivative of standardising, applied to a gradient or a tangent: the map is its own transpose."""
    if x.itemsize == 2:
        return _through_statistics(change.float(), x.float(), over).to(x.dtype)
    if over.centred:
        x, change = x - x.mean(over.dims, True), change - change.mean(over.dims, True)
    variance = (x * x).mean(over.dims, True) + over.eps
    return (change - x * ((change * x).mean(over.dims, True) / variance)) / variance.sqrt()


def _input_rule(grad: Tensor, x: Tensor, weight: Tensor | None, over: Over) -> Tensor:
    return _through_statistics(grad if weight is None else grad * weight, x, over)


def _weight_rule(grad: Tensor, x: Tensor, over: Over) -> Tensor:
    return grad * bind(normalize, x, None, None, over)


def _jvp(
    tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, over: Over
) -> Tensor:
    by_x, by_weight, by_bias = tangents[:3]
    total = result.new_zeros(()) if by_x is None else _through_statistics(by_x, x, over)
    total = total if weight is None else total * weight
    total = total if by_weight is None else total + _weight_rule(by_weight, x, over)
    return total if by_bias is None else total + by_bias


@primitive(GENERAL, widen=True, x=_input_rule, weight=_weight_rule, bias=lambda grad: grad, jvp=_jvp)
def normalize(x: Array, weight: Array | None, bias: Array | None, over: Over) -> Array:
    """`x` at mean 0 and variance 1, times `weight` plus `bias`, which broadcast."""
    count = math.prod([x.shape[dim] for dim in over.dims])

    def mean(values: Array) -> Array:
        return (np.add.reduce(values, over.dims, np.float64, keepdims=True) / count).astype(x.dtype)

    deviation = x - mean(x) if over.centred else x
    y = deviation / np.sqrt(mean(deviation * deviation) + over.eps)
    y = y if weight is None else y * weight
    return y if bias is None else y + bias
