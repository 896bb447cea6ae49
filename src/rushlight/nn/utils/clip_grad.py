"""Limiting the size of gradients."""

from __future__ import annotations

import types
from collections.abc import Iterable

from ...autograd.modes import no_grad
from ...core.arguments import warn
from ...core.tensor import Tensor
from ...ops.create import zeros
from ...ops.join import stack
from ...ops.norm import vector_norm

__all__ = ["clip_grad_norm", "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm"]

Tensors = Tensor | Iterable[Tensor]


def _listed(tensors: Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensors) -> list[Tensor]:
    return [each.grad for each in _listed(parameters) if each.grad is not None]


@no_grad()
def get_total_norm(
    tensors: Tensors, norm_type: float | str = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of some tensors, taken as one vector. Either value of `foreach` runs the same code."""
    norms = [vector_norm(x, float(norm_type)) for x in _listed(tensors) if x.numel()]
    total = vector_norm(stack(norms), float(norm_type) or 1) if norms else zeros(())  # the 0-norm is a count
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"get_total_norm: the norm is {total.item()}, which is non-finite; skip this step")
    return total


@no_grad()
def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """`clip_grad_norm_`, when the norm is known already."""
    scale = (float(max_norm) / (total_norm + 1e-6)).clamp(max=1.0)
    for grad in _gradients(parameters):
        grad.mul_(scale)


def clip_grad_norm_(
    parameters: Tensors, max_norm: float, norm_type: float | str = 2.0, error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:  # fmt: skip
    """Scale the gradients together, so that their joint norm is at most `max_norm`. Returns the norm before."""
    if not (listed := _listed(parameters)) and isinstance(parameters, types.GeneratorType):
        warn("clip_grad_norm_: the generator is empty, so nothing is clipped; pass a fresh one")
    total = get_total_norm(_gradients(listed), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(listed, max_norm, total)
    return total


clip_grad_norm = clip_grad_norm_  # its older name


@no_grad()
def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp each element of the gradients to `[-clip_value, clip_value]`."""
    for grad in _gradients(parameters):
        grad.clamp_(-float(clip_value), float(clip_value))
