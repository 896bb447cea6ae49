"""Losses that compare an input with a target, element by element. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

import math

import numpy as np

from ...core.arguments import broadcast, require_broadcasts_to, require_tensor, warn
from ...core.dispatch import bind
from ...core.primitive import OPAQUE, POINTWISE, REDUCTION, primitive
from ...core.promotion import result_type
from ...core.replay import fused
from ...core.shapes import batch_shape, like, same
from ...core.tensor import Array, Shape, Tensor
from ...kernels.parts import elementwise
from ...ops.pointwise import Pointwise
from ...ops.reduce import add_up, restored
from ._arguments import require_floating, require_same_dtype
from ._reduction import average, chosen_reduction, reduced

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "gaussian_nll_loss", "huber_loss", "kl_div", "l1_loss",
    "mse_loss", "multilabel_soft_margin_loss", "poisson_nll_loss", "smooth_l1_loss", "soft_margin_loss",
]  # fmt: skip


def _paired(name: str, input: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The two in one shape and dtype."""
    x, y = require_tensor(name, input)._data, require_tensor(name, target, "target")._data
    if x.shape != y.shape:
        shape = broadcast(name, x.shape, y.shape)
        warn(f"{name}: the input {list(x.shape)} and the target {list(y.shape)} broadcast; give them one shape")
        input, target = input.expand(shape), target.expand(shape)
    if x.dtype != y.dtype:
        dtype = result_type(input, target)
        input, target = input.to(dtype), target.to(dtype)
    return input, target


def _require_like(name: str, input: Tensor, role: str, other: Tensor) -> Tensor:
    if require_tensor(name, other, role).shape != require_tensor(name, input).shape:
        raise ValueError(f"{name}: expected a {role} of the input's shape {list(input.shape)}, got {list(other.shape)}")
    return other


def _weighted(name: str, losses: Tensor, weight: Tensor, reduction: str) -> Tensor:
    """Here the mean is over the weights."""
    losses = losses * _require_like(name, losses, "weight", weight)
    return average(losses, weight) if reduction == "mean" else reduced(name, losses, reduction)


def _scaled(name: str, losses: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return losses
    require_broadcasts_to(name, require_tensor(name, weight, "weight").shape, losses.shape)
    return (losses * weight).to(losses.dtype)


def _softplus(x: Tensor) -> Tensor:
    return x.logaddexp(x.new_zeros(()))


@primitive(
    REDUCTION,
    widen=True,
    x=lambda grad, x, y, dims, count: (x - y) * restored(grad * (2 / (count or 1)), dims, False),
    y=lambda grad, x, y, dims, count: (y - x) * restored(grad * (2 / (count or 1)), dims, False),
)
def mse_loss_p(x: Array, y: Array, dims: Shape, count: int) -> Array:
    squares = elementwise(lambda x, y: np.square(x - y), x, y)
    return (add_up(squares, dims, False) if dims else squares) / count


@fused
def mse_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The squared difference.

    >>> torch.nn.functional.mse_loss(torch.tensor([1.0, 3.0]), torch.zeros(2))
    tensor(5.)
    """
    name = "mse_loss"
    reduction, (x, y) = chosen_reduction(name, reduction, size_average, reduce), _paired(name, input, target)
    data = require_floating(name, x)._data
    if weight is not None:
        return _weighted(name, bind(mse_loss_p, x, y, (), 1), weight, reduction)
    dims = () if reduction == "none" else tuple(range(-data.ndim, 0))
    return bind(mse_loss_p, x, y, dims, data.size if reduction == "mean" else 1)


@fused
def l1_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The absolute difference."""
    name = "l1_loss"
    reduction, (x, y) = chosen_reduction(name, reduction, size_average, reduce), _paired(name, input, target)
    losses = (x - y).abs()
    return reduced(name, losses, reduction) if weight is None else _weighted(name, losses, weight, reduction)


def _rounded_off(x: Array, delta: float, by: float) -> Array:
    size = np.abs(x)
    inner = np.minimum(size, delta)
    return inner * (size - inner / 2) / by


huber_p = Pointwise("huber_loss", _rounded_off, lambda grad, x, delta, by: grad * x.clamp(-delta, delta) / by)


def smooth_l1_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", beta: float = 1.0,
) -> Tensor:  # fmt: skip
    """`huber_loss / beta`: the absolute difference, rounded off into a parabola below `beta`."""
    name = "smooth_l1_loss"
    if beta < 0:
        raise RuntimeError(f"{name}: beta is {beta}; pass 0 or more")
    x, y = _paired(name, input, target)
    losses = bind(huber_p, require_floating(name, x) - y, float(beta), float(beta)) if beta else (x - y).abs()
    return reduced(name, losses, reduction, size_average, reduce)


def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared difference up to `delta`, and a straight line beyond."""
    name = "huber_loss"
    if delta <= 0:
        raise RuntimeError(f"{name}: delta is {delta}; pass a positive number")
    x, y = _paired(name, input, target)
    losses = bind(huber_p, require_floating(name, x) - y, float(delta), 1.0)
    losses = losses.to(input.dtype) if x is not input and input.is_floating_point() else losses
    return reduced(name, losses if weight is None else losses * _require_like(name, x, "weight", weight), reduction)


@primitive(
    OPAQUE,
    POINTWISE,
    shape=lambda x, y: like(x, batch_shape(0, x, y)),
    widen=True,
    x=lambda grad, x, y: grad * (x - y) / (x * (1 - x)).clamp(min=max(1e-12, 1e-7 * (x.dtype.itemsize == 2))),
    y=lambda grad, x: grad * -x.logit(),
)
def binary_cross_entropy_p(x: Array, y: Array) -> Array:
    for role, values in (("input", x), ("target", y)):
        if values.size and not 0 <= values.min() <= values.max() <= 1:
            raise RuntimeError(
                f"binary_cross_entropy: the {role} runs from {values.min()} to {values.max()}; pass probabilities "
                "between 0 and 1, or give raw scores to binary_cross_entropy_with_logits"
            )
    return (y - 1) * np.maximum(np.log1p(-x), -100) - y * np.maximum(np.log(x), -100)


def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`-(target * log(input) + (1 - target) * log(1 - input))`, where each logarithm stops at -100."""
    name = "binary_cross_entropy"
    require_same_dtype(name, require_floating(name, input), target=_require_like(name, input, "target", target))
    return reduced(
        name, _scaled(name, bind(binary_cross_entropy_p, input, target), weight), reduction, size_average, reduce
    )


def _logistic_loss(x: Array, y: Array) -> Array:
    """Of a target `x` and a logit `y`, in that order because the result is laid out like the target."""
    return np.maximum(y, 0) - x * y + np.log1p(np.exp(-np.abs(y)))


logistic_p = Pointwise(
    "binary_cross_entropy_with_logits", _logistic_loss, lambda grad, y: grad * -y,
    lambda grad, x, y: grad * (y.sigmoid() - x)
)  # fmt: skip


@fused
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean", pos_weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`binary_cross_entropy` of `sigmoid(input)`, without overflow. `pos_weight` scales the term for a target of 1."""
    name = "binary_cross_entropy_with_logits"
    if not _require_like(name, require_floating(name, input), "target", target).is_floating_point():
        raise RuntimeError(f"{name}: expected a floating target, but got {target.dtype}; convert it with .float()")
    x, y = _paired(name, input, target)
    losses = bind(logistic_p, y, x)
    if pos_weight is not None:
        losses = _scaled(name, y * _softplus(-x), pos_weight) + (1 - y) * _softplus(x)
    return reduced(name, _scaled(name, losses.to(target.dtype), weight), reduction, size_average, reduce)


def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`log(1 + exp(-target * input))`, for targets of 1 and -1."""
    name = "soft_margin_loss"
    margins = _scaled(name, require_floating(name, input), require_tensor(name, target, "target"))
    return reduced(name, _softplus(-margins), reduction, size_average, reduce)


def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, size_average: bool | None = None,
    reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`binary_cross_entropy_with_logits`, averaged over the classes in the last dim."""
    name = "multilabel_soft_margin_loss"
    x, y = _paired(name, require_floating(name, input), target)
    losses = bind(logistic_p, y, x)
    return reduced(name, (losses if weight is None else losses * weight).mean(-1), reduction, size_average, reduce)


def kl_div(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None,
    reduction: str = "mean", log_target: bool = False,
) -> Tensor:  # fmt: skip
    """`target * (log(target) - input)`. The reduction "batchmean" gives the divergence of an average example."""
    name = "kl_div"
    x, y = require_floating(name, input), require_floating(name, target)
    losses = y.exp() * (y - x) if log_target else y.xlogy(y) - y * x
    if reduction == "batchmean" and size_average is None and reduce is None:
        return average(losses, len(x) if x.ndim else 1)
    return reduced(name, losses, reduction, size_average, reduce)


def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool = True, full: bool = False, size_average: bool | None = None,
    eps: float = 1e-8, reduce: bool | None = None, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """The negative log likelihood of counts under a Poisson rate. `full` adds Stirling's `log(target!)`."""
    name = "poisson_nll_loss"
    x, y = require_tensor(name, input), require_tensor(name, target, "target")
    losses = x.exp() - y * x if log_input else x - y * (x + eps).log()
    if full:
        count = y.masked_fill(small := y <= 1, 1)
        losses = losses + (count * count.log() - count + (2 * math.pi * count).log() / 2).masked_fill(small, 0)
    return reduced(name, losses, reduction, size_average, reduce)


@primitive(OPAQUE, POINTWISE, shape=same, x=lambda grad: grad)
def gaussian_nll_loss_p(x: Array, eps: float) -> Array:
    """The gradient passes the floor, so that a variance can grow out of it."""
    if (x < 0).any():
        raise ValueError(f"gaussian_nll_loss: var holds {x.min()}; pass variances of 0 or more")
    return np.maximum(x, x.dtype.type(eps))


def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6, reduction: str = "mean"
) -> Tensor:
    """The negative log likelihood of `target` under a normal distribution. `full` adds the constant term."""
    name = "gaussian_nll_loss"
    shape = require_tensor(name, input).shape
    if not isinstance(var, Tensor):
        var = input.new_full((), var)
    elif var.shape != shape and var.shape == shape[:-1]:
        var = var.unsqueeze(-1)
    elif var.ndim != len(shape) or any(size not in (1, whole) for size, whole in zip(var.shape, shape)):
        raise ValueError(
            f"{name}: expected var in the input's shape {list(shape)}, with sizes of 1 or without the last dim, "
            f"but got {list(var.shape)}"
        )
    var = bind(gaussian_nll_loss_p, var, eps)
    losses = (var.log() + (input - target).square() / var) / 2
    return reduced(name, losses + math.log(2 * math.pi) / 2 if full else losses, reduction)
