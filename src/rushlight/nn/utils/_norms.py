"""The arithmetic of weight norm and spectral norm, which come both as hooks and as parametrizations."""

from __future__ import annotations

from ...autograd.modes import no_grad
from ...core.tensor import Tensor
from ...ops.norm import vector_norm
from ..modules.module import Module


def lengths(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. As in PyTorch, -1 means what None does: the norm of the whole."""
    if dim is None or dim == -1:
        return vector_norm(weight)
    shape = [1] * weight.ndim
    shape[dim] = weight.size(dim)
    return vector_norm(as_matrix(weight, dim), dim=1).view(shape)


def with_lengths(g: Tensor, v: Tensor, dim: int | None) -> Tensor:
    return v * (g / lengths(v, dim))


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def output_dim(module: Module, dim: int | None) -> int:
    return int(getattr(module, "transposed", False)) if dim is None else dim


def unit(vector: Tensor, eps: float) -> Tensor:
    return vector / vector_norm(vector).clamp(min=eps)


def random_directions(matrix: Tensor, iterations: int, eps: float) -> list[Tensor]:
    """A first guess at the left and the right singular vector."""
    if iterations < 1:
        raise ValueError(f"spectral_norm: n_power_iterations is {iterations}; pass 1 or more")
    return [unit(matrix.new_empty(size).normal_(), eps) for size in matrix.shape]


@no_grad()
def power_iteration(matrix: Tensor, u: Tensor, v: Tensor, iterations: int, eps: float) -> None:
    """Turn `u` and `v` towards the singular vectors of the largest singular value, in place."""
    for _ in range(iterations):
        u.copy_(unit(matrix @ v, eps))
        v.copy_(unit(matrix.mH @ u, eps))


def largest_singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    return u.clone().vdot(matrix @ v.clone())  # copies, since a second forward pass may come before the backward one
