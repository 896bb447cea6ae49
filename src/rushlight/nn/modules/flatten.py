"""Layers that only change the shape."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.arguments import as_ints
from ...core.tensor import Tensor
from ._layer import Layer

__all__ = ["Flatten", "Unflatten"]


class Flatten(Layer):
    """Merges a range of dims: by default all but the batch."""

    _shown = "start_dim end_dim"

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Unflatten(Layer):
    """Splits one dim into several."""

    _shown = "dim unflattened_size"

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        if not isinstance(unflattened_size, (tuple, list)):
            raise TypeError(f"Unflatten: unflattened_size is {unflattened_size!r}; pass a tuple of ints")
        if not isinstance(dim, str):  # a dim of a named tensor splits into pairs of a name and a size
            as_ints("Unflatten", "unflattened_size", unflattened_size)
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)
