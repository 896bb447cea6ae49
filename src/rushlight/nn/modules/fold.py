"""Between an image and its sliding blocks."""

from __future__ import annotations

from ...core.arguments import Dims
from ...core.tensor import Tensor
from .. import functional as F
from ._layer import Layer

__all__ = ["Fold", "Unfold"]


class _Blocks(Layer):
    def __init__(self, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride


class Unfold(_Blocks):
    """Each sliding block of an image as a column."""

    _shown = "kernel_size dilation padding stride"

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(_Blocks):
    """Adds each column into its block of an image."""

    _shown = "output_size kernel_size dilation padding stride"

    def __init__(
        self, output_size: Dims, kernel_size: Dims, dilation: Dims = 1, padding: Dims = 0, stride: Dims = 1
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)
