"""Dropout. A seed gives PyTorch's masks."""

from __future__ import annotations

from ...core.arguments import require_tensor
from ...core.tensor import Tensor
from ...core.variant import unwrapped
from ...ops.generator import Generator
from ...ops.like import empty_like

__all__ = ["alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout"]

_SELU_FLOOR = -1.7580993408473766  # where SELU saturates


def drop(
    name: str, x: Tensor, p: float, training: bool, inplace: bool, *, kept_dims: int | None = None, alpha: bool = False,
    generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    """Drop elements; or with `kept_dims`, everything under one index into so many first dims."""
    if not 0 <= p <= 1:
        raise ValueError(f"{name}: p is {p}; pass a probability between 0 and 1")
    if not training or p == 0 or require_tensor(name, x).numel() == 0:
        return require_tensor(name, x)
    if not x.is_floating_point() and not x.is_complex():
        raise RuntimeError(f"{name}: expected a floating input, but got {x.dtype}; convert it with .float()")
    if (p := float(p)) == 1:  # a tensor would draw its mask in another way
        return x.mul_(0) if inplace else x * 0
    keep = empty_like(x) if kept_dims is None else x.new_empty(x.shape[:kept_dims] + (1,) * (x.ndim - kept_dims))
    unwrapped(keep).bernoulli_(1 - p, generator=generator)  # a nested tensor has no shape to draw in
    if not alpha:
        return x.mul_(keep.div_(1 - p)) if inplace else x * keep.div_(1 - p)
    gain = ((_SELU_FLOOR**2 * p + 1) * (1 - p)) ** -0.5
    shift = (1 - keep - p) * (_SELU_FLOOR * gain)
    return x.mul_(keep * gain).add_(shift) if inplace else x * (keep * gain) + shift


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each element with probability `p`, and scale the others by `1 / (1 - p)`."""
    return drop("dropout", input, p, training, inplace)


def _channel_dims(name: str, x: Tensor, batched: bool) -> int:
    if require_tensor(name, x).ndim < 1 + batched:
        raise RuntimeError(f"{name}: expected an input with channels, but got the shape {list(x.shape)}; use dropout")
    return 1 + batched


def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (N, C, L) or (C, L)."""
    if require_tensor("dropout1d", input).ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: expected an input of shape (N, C, L) or (C, L), but got {list(input.shape)}")
    return drop("dropout1d", input, p, training, inplace, kept_dims=input.ndim - 1)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (N, C, ...)."""
    return drop("dropout2d", input, p, training, inplace, kept_dims=_channel_dims("dropout2d", input, True))


def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""
    batched = require_tensor("dropout3d", input).ndim == 5
    return drop("dropout3d", input, p, training, inplace, kept_dims=_channel_dims("dropout3d", input, batched))


def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Dropout for SELU networks: it keeps a mean of 0 and a variance of 1."""
    return drop("alpha_dropout", input, p, training, inplace, alpha=True)


def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`alpha_dropout` of whole channels of (N, C, ...)."""
    name = "feature_alpha_dropout"
    kept = _channel_dims(name, input, True) if training and p else None
    return drop(name, input, p, training, inplace, kept_dims=kept, alpha=True)
