"""The operators of `ops.aten` that have no public function of the same name and signature."""

from __future__ import annotations

import builtins
from collections.abc import Sequence

from ..core import attributes, dtypes
from ..core.attributes import DeviceLike, preserve_format
from ..core.tensor import Tensor

__all__ = ["_to_copy", "alias", "clone", "index", "slice"]

_slice = builtins.slice


def alias(self: Tensor) -> Tensor:
    return self[...]


def clone(self: Tensor, *, memory_format: attributes.memory_format | None = None) -> Tensor:
    return self.clone(memory_format=memory_format or preserve_format)


def index(self: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return self[tuple([_slice(None) if each is None else each for each in indices])]


def slice(self: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    return self[*[_slice(None)] * range(self.ndim)[dim], start:end:step]


def _to_copy(
    self: Tensor, *, dtype: dtypes.dtype | None = None, layout: object = None, device: DeviceLike = None,
    pin_memory: bool | None = None, non_blocking: bool = False, memory_format: attributes.memory_format | None = None,
) -> Tensor:  # fmt: skip
    if layout not in (None, self.layout):
        raise NotImplementedError(f"ops.aten._to_copy: layout is {layout}; convert with to_sparse or to_dense")
    return self.to(device, dtype, copy=True, memory_format=memory_format)
