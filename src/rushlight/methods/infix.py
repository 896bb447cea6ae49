"""Python's special methods, such as `__add__`, made from the operators."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..core.arguments import require_tensor
from ..core.tensor import Tensor
from ..ops.convert import as_tensor
from ..ops.pointwise import Operand, Pointwise, binary

_OPERANDS = (Tensor, float, int, complex, np.number, np.bool_)
_COMMON, _NUMBERS = frozenset({Tensor, float, int}), frozenset({float, int})


def infix(operator: Callable[[Tensor, Operand], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    """A special method such as `__add__`. It takes NumPy arrays too, and leaves other types to their own methods."""

    def method(self: Tensor, other: Operand) -> Tensor:
        if isinstance(other, _OPERANDS):
            return operator(self, other)
        return operator(self, as_tensor(other, device=self.device)) if isinstance(other, np.ndarray) else NotImplemented

    return method


def infix_map(op: Pointwise) -> tuple[Callable[[Tensor, Operand], Tensor], Callable[[Tensor, Operand], Tensor]]:
    """`infix` and `reflected` for an operator that is just `binary(op, ...)`, which they call without a detour."""
    general = infix(lambda self, other: binary(op, self, other))
    swapped = infix(lambda self, other: binary(op, other, require_tensor(op.name, self)))

    def on_the_right(self: Tensor, other: Operand) -> Tensor:
        return binary(op, other, self) if type(other) in _NUMBERS and isinstance(self, Tensor) else swapped(self, other)

    return lambda self, other: binary(op, self, other) if type(other) in _COMMON else general(self, other), on_the_right


def reflected(operator: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    """A special method such as `__radd__`."""
    return infix(lambda self, other: operator(other, require_tensor(operator.__name__, self)))  # type: ignore[arg-type]
