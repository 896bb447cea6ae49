"""Losses over classes, which lie in dim 1 of a batch."""

from __future__ import annotations

import math

import numpy as np

from ...core import dtypes
from ...core.arguments import require_tensor
from ...core.dispatch import bind
from ...core.forms import owning
from ...core.primitive import GATHER, primitive
from ...core.replay import replayed
from ...core.shapes import like
from ...core.tensor import Array, Tensor
from ...ops.reduce import add_up
from ._arguments import require_floating, require_same_dtype, require_shape
from ._linear import linear
from ._reduction import average, chosen_reduction, reduced

__all__ = ["cross_entropy", "linear_cross_entropy", "nll_loss"]


def _counted(target: Array, classes: int, ignore_index: int) -> Array:
    counted = target != ignore_index
    if (is_stray := counted & (target.view(np.uint64) >= classes)).any():  # read as unsigned, a negative one is huge
        raise IndexError(
            f"nll_loss: target {target[is_stray][0]} is out of bounds for {classes} classes; "
            f"use 0 to {classes - 1}, or the ignore_index {ignore_index}"
        )
    return counted


def _count(counted: Array, dtype: np.dtype) -> Array:
    return np.add.reduce(counted, -1).astype(dtype)


@primitive(
    GATHER,
    shape=lambda x, target, _, reduction: like(x, target.shape if reduction == "none" else target.shape[:-1]),
    widen=True,
    x=lambda grad, target, input_shape, ignore_index, reduction: bind(
        nll_loss_backward_p, grad, target, input_shape[-1], ignore_index, reduction
    ),
    batch=lambda *args: bind(nll_loss_p, *args),
)
def nll_loss_p(x: Array, target: Array, ignore_index: int, reduction: str) -> Array:
    """Scores (..., N, C) and targets (..., N), reduced over N."""
    counted = _counted(target, x.shape[-1], ignore_index)
    scores = np.take_along_axis(x, (target * counted)[..., None], -1)[..., 0] if x.size else x.dtype.type(0)
    losses = np.where(counted, -scores, 0)
    if reduction == "none":
        return losses
    total = add_up(losses, (-1,), False)
    return total / _count(counted, x.dtype) if reduction == "mean" else total


@primitive(
    GATHER,
    shape=lambda flow, target, classes, *_: like(flow, (*target.shape, classes)),
    widen=True,
    flow=lambda grad, target, ignore_index, reduction: bind(nll_loss_p, grad, target, ignore_index, reduction),
    batch=lambda *args: bind(nll_loss_backward_p, *args),
)
def nll_loss_backward_p(flow: Array, target: Array, classes: int, ignore_index: int, reduction: str) -> Array:
    counted = _counted(target, classes, ignore_index)
    flow = flow / _count(counted, flow.dtype) if reduction == "mean" else flow
    shares = np.where(counted, -flow if reduction == "none" else -flow[..., None], 0)
    out = np.zeros_like(shares, order="C", shape=(*target.shape, classes))
    if classes:
        np.put_along_axis(out, (target * counted)[..., None], shares[..., None], -1)
    return out


def _class_dim(name: str, input: Tensor, weight: Tensor | None) -> int:
    if (ndim := require_floating(name, input)._data.ndim) == 0:
        raise ValueError(f"{name}: expected an input of shape (C), (N, C) or (N, C, ...), but got a 0-d tensor")
    dim = min(ndim - 1, 1)
    if weight is not None:
        require_shape(name, (input.shape[dim],), weight=weight)
    return dim


def _indexed_loss(
    name: str, x: Tensor, dim: int, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str,
    smoothing: float = 0.0,
) -> Tensor:  # fmt: skip
    """The loss of log probabilities, for targets that are class indices."""
    shape, given = x._data.shape, require_tensor(name, target, "target")._data.shape
    examples, classes = shape[:dim] + shape[dim + 1 :], shape[dim]
    if given != examples and (dim or given != (1,)):
        error = ValueError if given[:1] != examples[:1] else RuntimeError
        raise error(f"{name}: the input {list(shape)} expects a target of shape {list(examples)}, got {list(given)}")
    if target.dtype is not dtypes.int64:
        if target.dtype is not dtypes.uint8:
            raise RuntimeError(f"{name}: expected class indices of int64, but got {target.dtype}; use .long()")
        target = target.long()
    if len(shape) != 2:
        x, target = x.movedim(dim, -1).reshape(math.prod(examples), classes), target.reshape(-1)
    if weight is None and not smoothing:
        loss = bind(nll_loss_p, x, target, ignore_index, reduction)
        return owning(loss.view(examples)) if reduction == "none" and len(shape) != 2 else loss

    require_same_dtype(name, x, weight=weight)
    losses, counted = bind(nll_loss_p, x, target, ignore_index, "none"), target != ignore_index
    shares = counted if weight is None else weight[target * counted] * counted
    losses = losses * shares
    if smoothing:
        uniform = -(x if weight is None else x * weight).mean(-1)
        losses = (1 - smoothing) * losses + smoothing * uniform.where(counted, 0)
    if reduction != "mean":
        return reduced(name, losses.view(examples), reduction)
    return average(losses.where(counted.any(), 0), shares)  # no NaN flows back if every target is ignored


@replayed
def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    ignore_index: int = -100, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """Minus the log probability that `input` gives each target class. The mean is over the targets' weights.

    >>> torch.nn.functional.nll_loss(torch.tensor([[-1.0, -2.0], [-3.0, -4.0]]), torch.tensor([1, 0]))
    tensor(2.5000)
    """
    name = "nll_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    return _indexed_loss(name, input, _class_dim(name, input, weight), target, weight, ignore_index, reduction)


@replayed
def cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    ignore_index: int = -100, reduce: bool | None = None, reduction: str = "mean", label_smoothing: float = 0.0,
) -> Tensor:  # fmt: skip
    """`nll_loss` of `log_softmax(input)`. A target of the input's shape holds probabilities instead of indices.

    `label_smoothing` is the share of each target that is spread evenly over all classes.
    """
    name = "cross_entropy"
    reduction, dim = chosen_reduction(name, reduction, size_average, reduce), _class_dim(name, input, weight)
    if not 0 <= label_smoothing <= 1:
        raise RuntimeError(f"{name}: label_smoothing is {label_smoothing}; pass a number between 0 and 1")
    x = input.log_softmax(dim)
    if require_tensor(name, target, "target")._data.shape != x._data.shape:
        return _indexed_loss(name, x, dim, target, weight, ignore_index, reduction, label_smoothing)
    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError(
            f"{name}: a target of the input's shape holds probabilities, so expected floats and no ignore_index, "
            f"but got {target.dtype} and {ignore_index}; for class indices, drop the target's dim {dim}"
        )
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / (x.shape[dim] or 1)
    if weight is not None:
        target = target * weight.reshape(-1, *[1] * (x.ndim - dim - 1))
    return reduced(name, -(x * target).sum(dim), reduction)


def linear_cross_entropy(
    input: Tensor, linear_weight: Tensor, target: Tensor, *, linear_bias: Tensor | None = None,
    weight: Tensor | None = None, reduction: str = "mean", ignore_index: int | None = None,
    label_smoothing: float = 0.0, options: None = None,
) -> Tensor:  # fmt: skip
    """`cross_entropy` of a linear layer's output. Its weight is (C, ..., features)."""
    name = "linear_cross_entropy"
    if options is not None:
        raise NotImplementedError(f"{name}: there is no chunked form; pass options=None")
    x, w = require_tensor(name, input), require_tensor(name, linear_weight, "linear_weight")
    if x.ndim not in (1, 2) or w.ndim < 2 or (x.ndim == 1 and w.ndim > 2):
        raise RuntimeError(
            f"{name}: expected an input (N, F) with a weight (C, ..., F), or (F) with (C, F), "
            f"but got {list(x.shape)} and {list(w.shape)}"
        )
    require_shape(name, w.shape[:-1], linear_bias=linear_bias)
    scores = linear(x, w.flatten(0, -2), None if linear_bias is None else linear_bias.flatten())
    scores = scores.unflatten(-1, w.shape[:-1])
    if ignore_index is not None and require_tensor(name, target, "target").shape == scores.shape:
        raise RuntimeError(f"{name}: ignore_index is {ignore_index}, but the target holds probabilities; pass None")
    ignored = -100 if ignore_index is None else ignore_index
    return cross_entropy(scores, target, weight, None, ignored, None, reduction, label_smoothing)
