"""Fully connected layers."""

from __future__ import annotations

from ...core.arguments import require_broadcasts_to, require_tensor
from ...core.dispatch import bind
from ...core.forms import deliver
from ...core.tensor import Tensor
from ...ops.matmul import linear_p
from ._arguments import require_same_dtype, require_shape

__all__ = ["bilinear", "linear"]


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
        return bind(linear_p, input, weight, bias)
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
