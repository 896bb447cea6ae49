"""The one primitive behind the layer, batch, group, instance and RMS norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import kernels
from ..core.dispatch import bind, unobserved
from ..core.primitive import GENERAL, primitive
from ..core.tensor import Array, Shape, Tensor, wrap
from ..kernels.parts import in_parts
from .reduce import add_up, as_sets, spanned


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


def _for_kernel(x: Array, over: Over, *parameters: Array | None) -> tuple[Array, bool] | None:
    """`x` as sets, and whether the parameters have one number for each set rather than for each position."""
    if not kernels.wanted_for(x, 8) or (sets := as_sets(np.ascontiguousarray(x), over.dims)) is None:
        return None
    if any(each is not None and each.dtype != x.dtype for each in parameters):
        return None
    shapes = {each.shape for each in parameters if each is not None}
    if (
        len(sets) == 1
        and shapes <= {x.shape[-len(over.dims) :]}
        and math.prod(x.shape[-len(over.dims) :]) == sets.shape[2]
    ):
        return sets, False
    return (sets, True) if shapes <= {(sets.shape[1], 1)} and x.shape[-2:] == sets.shape[1:] else None


def _are_alike(grad: Tensor, x: Tensor) -> bool:
    """Under vmap a parameter can have a dim that `x` lacks, and then the gradient has it too."""
    return grad._data.shape == x._data.shape and grad._data.dtype == x._data.dtype


def _input_rule(grad: Tensor, x: Tensor, weight: Tensor | None, over: Over) -> Tensor:
    if unobserved(grad, x, weight) and _are_alike(grad, x):
        factors = None if weight is None else weight._data
        if (found := _for_kernel(x._data, over, factors)) is not None:
            return wrap(kernels.normalize.backward(found[0], grad._data, factors, found[1], *over[1:]).reshape(x.shape))
        if weight is not None:  # as in a group norm
            return _input_rule(grad * weight, x, None, over)
    return _through_statistics(grad if weight is None else grad * weight, x, over)


def _weight_rule(grad: Tensor, x: Tensor, weight: Tensor, over: Over) -> Tensor:
    found = _for_kernel(x._data, over, weight._data) if unobserved(grad, x) and _are_alike(grad, x) else None
    if found is not None and found[1]:
        return wrap(kernels.normalize.weight_gradient(found[0], grad._data, *over[1:])[:, None])
    if found is not None:
        return wrap(kernels.normalize.row_weight_gradient(found[0], grad._data, *over[1:]).reshape(weight.shape))
    return grad * bind(normalize, x, None, None, over)


def _jvp(
    tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, over: Over
) -> Tensor:
    by_x, by_weight, by_bias = tangents[:3]
    total = result.new_zeros(()) if by_x is None else _through_statistics(by_x, x, over)
    total = total if weight is None else total * weight
    total = total if by_weight is None else total + by_weight * bind(normalize, x, None, None, over)
    return total if by_bias is None else total + by_bias


@primitive(GENERAL, widen=True, x=_input_rule, weight=_weight_rule, bias=lambda grad: grad, jvp=_jvp)
def normalize(x: Array, weight: Array | None, bias: Array | None, over: Over) -> Array:
    """`x` at mean 0 and variance 1, times `weight` plus `bias`, which broadcast."""
    if (found := _for_kernel(x, over, weight, bias)) is not None:
        return kernels.normalize.forward(found[0], weight, bias, found[1], *over[1:]).reshape(x.shape)
    if weight is not None or bias is not None:
        y = normalize.function(x, None, None, over)
        return _affine(y, weight, bias)
    return in_parts(_standardised, x, over, whole=spanned(over.dims))


def _standardised(x: Array, over: Over) -> Array:
    count = math.prod([x.shape[dim] for dim in over.dims])
    if over.centred:
        x = x - add_up(x, over.dims, True) / count
        x -= add_up(x, over.dims, True) / count  # what rounding left of the mean
    squares = x * x
    return np.multiply(x, 1 / np.sqrt(add_up(squares, over.dims, True) / count + over.eps), squares)


def standardised_by(
    x: Array, mean: Array, variance: Array, weight: Array | None, bias: Array | None, eps: float
) -> Array:
    """`normalize` of (examples, channels, positions), with statistics that are given for each channel."""
    scale = (1 if weight is None else weight) / np.sqrt(variance + eps)
    shift = (0 if bias is None else bias) - mean * scale
    return _affine(x, scale[:, None], shift[:, None])


def _affine(x: Array, scale: Array | None, shift: Array | None) -> Array:
    if scale is not None and shift is not None and kernels.earned(x, 8):
        result = kernels.elementwise.apply("addcmul", shift, x, scale)
        if result is not None:
            return result
    x = x if scale is None else x * scale
    return x if shift is None else x + shift
