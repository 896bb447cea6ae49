"""Python's special methods, such as `__add__`, made from the operators."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .. import kernels
from ..core.arguments import require_tensor
from ..core.dispatch import bind
from ..core.primitive import quiet
from ..core.tensor import Tensor, wrap
from ..ops.convert import as_tensor
from ..ops.pointwise import Operand, Pointwise

_OPERANDS = (Tensor, float, int, complex, np.number, np.bool_)


def infix(operator: Callable[[Tensor, Operand], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    """A special method such as `__add__`. It takes NumPy arrays too, and leaves other types to their own methods."""

    def method(self: Tensor, other: Operand) -> Tensor:
        if isinstance(other, _OPERANDS):
            return operator(self, other)
        return operator(self, as_tensor(other)) if isinstance(other, np.ndarray) else NotImplemented

    return method


def infix_ufunc(operator: Callable[[Tensor, Operand], Tensor], op: Pointwise) -> Callable[[Tensor, Operand], Tensor]:
    """`infix` for an operator that is just `binary(op, ...)`, with the commonest cases spelled out."""
    general = infix(operator)

    def method(self: Tensor, other: Operand) -> Tensor:
        x = self._data
        if x.dtype in op.direct:
            if isinstance(other, Tensor) and (y := other._data).dtype is x.dtype:
                is_plain = not (self._family.trace or other._family.trace)
                if is_plain and y.size <= x.size < kernels.threshold and x.flags.c_contiguous:
                    try:
                        return wrap(quiet().run(op.function, x, y, out=...))
                    except (ValueError, MemoryError):
                        pass  # the long way round explains what is wrong
                elif x.shape == y.shape:
                    return bind(op, self, other)
            elif (
                type(other) is float
                and x.dtype.kind == "f"
                and self._family.trace is None
                and x.size < kernels.threshold
            ):
                return wrap(quiet().run(op.function, x, other, out=...))
        return general(self, other)

    return method


def reflected(operator: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    """A special method such as `__radd__`."""
    return infix(lambda self, other: operator(other, require_tensor(operator.__name__, self)))  # type: ignore[arg-type]
