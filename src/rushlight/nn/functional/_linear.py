"""Fully connected layers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.arguments import require_broadcasts_to, require_tensor
from ...core.dispatch import bind
from ...core.forms import deliver
from ...core.primitive import GENERAL, primitive
from ...core.tensor import Array, Tensor
from ...ops.matmul import multiply
from ._arguments import require_same_dtype, require_shape

__all__ = ["bilinear", "linear"]


def _rows(x: Tensor) -> Tensor:
    return x if x._data.ndim == 2 else x.reshape(math.prod(x._data.shape[:-1]), x._data.shape[-1])


def _jvp(tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    by_x, by_weight, by_bias = tangents
    total = result.new_zeros(()) if by_bias is None else by_bias
    total = total if by_x is None else total + linear(by_x, weight)
    return total if by_weight is None else total + linear(x, by_weight)


def _batch(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y = x.reshape(len(x), math.prod(x.shape[1:-1]), x.shape[-1]) @ weight.mT
    return (y if bias is None else y + bias[:, None]).view(*x.shape[:-1], weight.shape[1])


@primitive(
    GENERAL,
    name="addmm",
    widen=True,
    x=lambda grad, weight: grad @ weight.conj(),
    weight=lambda grad, x: _rows(grad).mT @ _rows(x).conj(),
    bias=lambda grad: grad,
    jvp=_jvp,
    batch=_batch,
)
def _linear(x: Array, weight: Array, bias: Array | None) -> Array:
    return multiply(x, weight.T, bias) if x.ndim > 1 else multiply(x[None], weight.T, bias)[0]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    if out is not None:
        return deliver("linear", linear(input, weight, bias), out)
    x, w = require_tensor("linear", input)._data, require_tensor("linear", weight, "weight")._data
    if w.ndim not in (1, 2) or x.shape[-1:] != w.shape[-1:]:
        raise RuntimeError(
            f"linear: a weight of shape {list(w.shape)} expects an input whose last size is that of the weight, "
            f"but got {list(x.shape)}"
        )
    if x.dtype != w.dtype or (bias is not None and require_tensor("linear", bias, "bias")._data.dtype != w.dtype):
        require_same_dtype("linear", input, weight=weight, bias=bias)
    if w.ndim == 2 and (bias is None or bias._data.shape == w.shape[:1]):
        return bind(_linear, input, weight, bias)
    y = input @ weight.t()
    if bias is not None:
        require_broadcasts_to("linear", bias.shape, y.shape)
    return y if bias is None else y + bias


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]`, for each output feature `k`."""
    name = "bilinear"
    first, second = require_tensor(name, input1).shape, require_tensor(name, input2).shape
    if first[:-1] != second[:-1] or require_tensor(name, weight, "weight").shape[1:] != first[-1:] + second[-1:]:
        raise RuntimeError(
            f"{name}: a weight of shape {list(weight.shape)} expects two inputs that end in its last two sizes and "
            f"agree before that, but got {list(first)} and {list(second)}"
        )
    require_same_dtype(name, input1, input2=input2, weight=weight, bias=bias)
    require_shape(name, weight.shape[:1], bias=bias)
    y = (linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.shape[:2]) @ input1[..., None]).squeeze(-1)
    return y if bias is None else y + bias
