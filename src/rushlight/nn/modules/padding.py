"""Padding layers. `padding` is one width for all sides, or the widths that `nn.functional.pad` takes."""

from __future__ import annotations

from typing import ClassVar

from ...core.arguments import Dims
from ...core.tensor import Tensor
from .. import functional as F
from ._layer import Layer, settings
from .utils import repeated

__all__ = [
    "CircularPad1d", "CircularPad2d", "CircularPad3d", "ConstantPad1d", "ConstantPad2d", "ConstantPad3d",
    "ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d", "ReplicationPad1d", "ReplicationPad2d", "ReplicationPad3d",
    "ZeroPad1d", "ZeroPad2d", "ZeroPad3d",
]  # fmt: skip


class _PadNd(Layer):
    _dims: ClassVar[int]
    _mode: ClassVar[str]
    value: float | None = None

    def __init__(self, padding: Dims) -> None:
        super().__init__()
        self.padding = repeated(padding, 2 * self._dims)

    def forward(self, input: Tensor) -> Tensor:
        if self._mode == "circular" and input.ndim - self._dims not in (1, 2):
            ranks = f"{self._dims + 1} or {self._dims + 2}"
            raise ValueError(f"{type(self).__name__}: expected an input with {ranks} dims, but got {list(input.shape)}")
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_PadNd):
    _mode = "constant"

    def __init__(self, padding: Dims, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return ", ".join(settings(self, "padding value"))


class _ZeroPadNd(_ConstantPadNd):
    def __init__(self, padding: Dims) -> None:
        super().__init__(padding, 0.0)

    extra_repr = _PadNd.extra_repr


class ConstantPad1d(_ConstantPadNd):
    """Pads (L) with a number."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Pads (H, W) with a number."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Pads (D, H, W) with a number."""

    _dims = 3


class ZeroPad1d(_ZeroPadNd, ConstantPad1d):
    """Pads (L) with zeros."""


class ZeroPad2d(_ZeroPadNd, ConstantPad2d):
    """Pads (H, W) with zeros."""


class ZeroPad3d(_ZeroPadNd, ConstantPad3d):
    """Pads (D, H, W) with zeros."""


class ReflectionPad1d(_PadNd):
    """Pads (L) with the mirror image of the input."""

    _dims, _mode = 1, "reflect"


class ReflectionPad2d(_PadNd):
    """Pads (H, W) with the mirror image of the input."""

    _dims, _mode = 2, "reflect"


class ReflectionPad3d(_PadNd):
    """Pads (D, H, W) with the mirror image of the input."""

    _dims, _mode = 3, "reflect"


class ReplicationPad1d(_PadNd):
    """Pads (L) with copies of the edge."""

    _dims, _mode = 1, "replicate"


class ReplicationPad2d(_PadNd):
    """Pads (H, W) with copies of the edge."""

    _dims, _mode = 2, "replicate"


class ReplicationPad3d(_PadNd):
    """Pads (D, H, W) with copies of the edge."""

    _dims, _mode = 3, "replicate"


class CircularPad1d(_PadNd):
    """Pads (L) with the opposite end of the input."""

    _dims, _mode = 1, "circular"


class CircularPad2d(_PadNd):
    """Pads (H, W) with the opposite end of the input."""

    _dims, _mode = 2, "circular"


class CircularPad3d(_PadNd):
    """Pads (D, H, W) with the opposite end of the input."""

    _dims, _mode = 3, "circular"
