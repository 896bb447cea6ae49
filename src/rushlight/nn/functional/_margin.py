"""Losses that are zero once the right answer leads by a margin."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ...core import dtypes
from ...core.arguments import require_tensor
from ...core.dispatch import bind
from ...core.primitive import OPAQUE, primitive
from ...core.promotion import wrap_number
from ...core.shapes import same
from ...core.tensor import Array, Number, Tensor
from ...ops.create import arange
from ._arguments import require_floating, require_same_dtype, require_shape
from ._distance import pairwise_distance
from ._reduction import chosen_reduction, reduced

__all__ = [
    "cosine_embedding_loss", "hinge_embedding_loss", "margin_ranking_loss", "multi_margin_loss",
    "multilabel_margin_loss", "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip


def _require_same_rank(name: str, **tensors: Tensor) -> None:
    if len({require_tensor(name, x, role).ndim for role, x in tensors.items()}) > 1:
        shapes = ", ".join(f"{role} {list(x.shape)}" for role, x in tensors.items())
        raise RuntimeError(f"{name}: expected tensors with the same number of dims, but got {shapes}")


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`max(0, margin - target * (input1 - input2))`: a target of 1 wants `input1` larger, and -1 smaller."""
    name = "margin_ranking_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    _require_same_rank(name, input1=input1, input2=input2, target=target)
    return reduced(name, (target * (input2 - input1) + margin).clamp(min=0), reduction)


def _minus_one(target: Tensor) -> Number:
    """An unsigned target spells it as all ones."""
    return wrap_number("target", -1, target.dtype)


def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`input` where the target is 1, and `max(0, margin - input)` where it is -1."""
    name = "hinge_embedding_loss"
    x, y = require_tensor(name, input), require_tensor(name, target, "target")
    losses = x.where(y != _minus_one(y), 0) + (margin - x).clamp(min=0).where(y != 1, 0)
    return reduced(name, losses, reduction, size_average, reduce)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """For pairs of vectors: `1 - cosine` where the target is 1, and `max(0, cosine - margin)` where it is -1."""
    name = "cosine_embedding_loss"
    _require_same_rank(name, input1=input1, input2=input2)
    if require_tensor(name, target, "target").ndim > 1 or input1.ndim != target.ndim + 1:
        raise RuntimeError(
            f"{name}: expected inputs (N, D) with a target (N), or (D) with a 0-d target, "
            f"but got {list(input1.shape)} and {list(target.shape)}"
        )
    first, second = ((x * x).sum(-1) + 1e-12 for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    losses = (1 - cosine).where(target == 1, 0) + (cosine - margin).clamp(min=0).where(target == _minus_one(target), 0)
    return reduced(name, losses, reduction, size_average, reduce)


def _triplet_losses(
    name: str, anchor: Tensor, positive: Tensor, negative: Tensor, distance: Callable[[Tensor, Tensor], Tensor],
    margin: float, swap: bool,
) -> Tensor:  # fmt: skip
    if margin <= 0:
        raise ValueError(f"{name}: margin is {margin}; pass a positive number")
    _require_same_rank(name, anchor=anchor, positive=positive, negative=negative)
    near, far = distance(anchor, positive), distance(anchor, negative)
    return (margin + near - (far.minimum(distance(positive, negative)) if swap else far)).clamp(min=0)


def triplet_margin_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, p: float = 2, eps: float = 1e-6,
    swap: bool = False, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`triplet_margin_with_distance_loss` for the `p`-norm."""
    name, distance = "triplet_margin_loss", functools.partial(pairwise_distance, p=p, eps=eps)
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    return reduced(name, _triplet_losses(name, anchor, positive, negative, distance, margin, swap), reduction)


def triplet_margin_with_distance_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None, margin: float = 1.0, swap: bool = False,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`max(0, margin + d(anchor, positive) - d(anchor, negative))`.

    With `swap`, the negative's distance is from the anchor or the positive, whichever is nearer.
    """
    name = "triplet_margin_with_distance_loss"
    reduction = chosen_reduction(name, reduction)
    distance = pairwise_distance if distance_function is None else distance_function
    return reduced(name, _triplet_losses(name, anchor, positive, negative, distance, margin, swap), reduction)


@primitive(OPAQUE, shape=same)
def checked_classes_p(target: Array, name: str, least: int, classes: int) -> Array:
    """A primitive, so that it sees the values under vmap too."""
    if (stray := target[(target < least) | (target >= classes)]).size:
        raise RuntimeError(f"{name}: target {stray[0]} is out of range; use {least} to {classes - 1}")
    return target.copy()


def _count_classes(name: str, input: Tensor, target: Tensor) -> int:
    if require_floating(name, input).ndim > 2 or input.shape[-1:] == (0,):
        raise RuntimeError(f"{name}: expected an input (N, C) or (C) with some classes, but got {list(input.shape)}")
    if require_tensor(name, target, "target").dtype is not dtypes.int64:
        raise RuntimeError(f"{name}: expected class indices of int64, but got {target.dtype}; use .long()")
    return input.shape[-1] if input.ndim else 1


def multi_margin_loss(
    input: Tensor, target: Tensor, p: int = 1, margin: float = 1.0, weight: Tensor | None = None,
    size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`max(0, margin - input[target] + input[other]) ** p`, summed over the other classes and divided by C."""
    name = "multi_margin_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    if p not in (1, 2):
        raise ValueError(f"{name}: p is {p}; pass 1 or 2")
    if weight is not None and require_tensor(name, weight, "weight").ndim != 1:
        raise ValueError(f"{name}: expected a weight of shape (C), but got {list(weight.shape)}")
    classes = _count_classes(name, input, target)
    x = input.reshape(-1, classes)
    require_shape(name, (len(x),), target=target if target.ndim else target[None])
    require_shape(name, (classes,), weight=weight)
    require_same_dtype(name, x, weight=weight)
    right = bind(checked_classes_p, target, name, 0, classes).reshape(-1, 1)
    losses = ((margin - x.gather(1, right) + x).relu() ** p).where(arange(classes, device=x.device) != right, 0).mean(1)
    losses = losses if weight is None else losses * weight[right[:, 0]]
    return reduced(name, losses.view(target.shape), reduction)


def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`max(0, 1 - input[label] + input[other])`, summed over such pairs and divided by C.

    Each row of `target` lists an example's labels, up to the first -1.
    """
    name = "multilabel_margin_loss"
    reduction = chosen_reduction(name, reduction, size_average, reduce)
    classes = _count_classes(name, input, target)
    require_shape(name, input.shape or (1,) * min(target.ndim, 1), target=target)
    x, labels = input.reshape(-1, classes), bind(checked_classes_p, target, name, -1, classes).reshape(-1, classes)
    listed = (labels < 0).cumsum(1) == 0
    labels = labels * listed
    is_other = labels.new_zeros(labels.shape).scatter_add(1, labels, listed.long()) == 0
    gaps = (1 - x.gather(1, labels)[:, :, None] + x[:, None]).relu()
    losses = gaps.where(listed[:, :, None] & is_other[:, None], 0).sum((1, 2)) / classes
    return reduced(name, losses.view(input.shape[:-1]), reduction)
