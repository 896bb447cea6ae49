"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from typing import Self

from ..core.arguments import require_tensor
from ..core.tensor import Tensor, repoint
from ..ops.create import empty

__all__ = ["Buffer", "Parameter"]


class Parameter(Tensor):
    """A module's trainable tensor: a leaf over the memory of `data`. Operators on it give plain tensors."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        made = object.__new__(cls)
        repoint(made, empty(0) if data is None else require_tensor("Parameter", data, "data").detach())
        made.requires_grad_(requires_grad)
        return made

    def __repr__(self) -> str:
        return f"Parameter containing:\n{self.detach().requires_grad_(self.requires_grad)!r}"


class Buffer(Tensor):
    """A module's tensor that is not trained. A `persistent` one is part of the state dict."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        given = empty(0) if data is None else require_tensor("Buffer", data, "data")
        made = object.__new__(cls)
        repoint(made, given.detach()).requires_grad_(given.requires_grad)
        made.persistent = persistent
        return made

    def __repr__(self) -> str:
        return repr(self.detach())
