"""`Variable`, from the time when a tensor could not have a gradient."""

from __future__ import annotations

from ..core.arguments import require_tensor, warn
from ..core.tensor import Tensor

__all__ = ["Variable"]


class _EveryTensor(type):
    def __call__(cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False) -> Tensor:
        if volatile:
            warn("Variable: volatile has no effect; use no_grad()")
        given = Tensor() if data is None else require_tensor("Variable", data, "data")
        return given.detach().requires_grad_(requires_grad)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_EveryTensor):
    """`Variable(x, requires_grad)` is `x.detach().requires_grad_(requires_grad)`. Every tensor is an instance."""
