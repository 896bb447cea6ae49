"""All of a model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable

from ...core.arguments import require_tensor
from ...core.tensor import Tensor
from ...ops.join import cat

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The parameters, flattened and joined."""
    return cat([each.reshape(-1) for each in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make each parameter a view of its stretch of `vec`."""
    listed = list(parameters)
    sizes = [each.numel() for each in listed]
    if require_tensor("vector_to_parameters", vec, "vec").numel() != sum(sizes):
        raise RuntimeError(f"vector_to_parameters: vec has {vec.numel()} elements; pass {sum(sizes)}")
    for each, part in zip(listed, vec.detach().reshape(-1).split(sizes)):
        each.data = part.view(each.shape)
