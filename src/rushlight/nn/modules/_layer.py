"""What the built-in layers share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...core import dtypes
from ...core.attributes import DeviceLike
from ...core.tensor import Tensor
from ...ops.create import empty
from ..parameter import Parameter
from .module import Module


class Layer(Module):
    """A module from one tensor to one tensor, as far as type checkers are concerned."""

    if TYPE_CHECKING:

        def __call__(self, input: Tensor) -> Tensor: ...  # type: ignore[override]


def parameter(shape: Sequence[int], device: DeviceLike, dtype: dtypes.dtype | None) -> Parameter:
    """An uninitialised parameter, for `reset_parameters` to fill."""
    return Parameter(empty(shape, device=device, dtype=dtype))


def uniform_within(bound: float, *parameters: Tensor | None) -> None:
    for each in parameters:
        if each is not None:
            each.detach().uniform_(-bound, bound)
