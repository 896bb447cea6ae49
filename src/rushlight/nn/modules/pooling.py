"""Pooling layers. Each calls the function of the same name in `nn.functional`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from ...core.arguments import Dims
from ...core.tensor import Tensor
from .. import functional as F
from ..functional._adaptive import OutputSize, Pooled
from ._layer import Layer, OpenEnded
from .utils import repeated

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d", "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d", "AvgPool1d", "AvgPool2d", "AvgPool3d", "FractionalMaxPool2d", "FractionalMaxPool3d",
    "LPPool1d", "LPPool2d", "LPPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d", "MaxUnpool1d", "MaxUnpool2d",
    "MaxUnpool3d",
]  # fmt: skip


class _MaxPoolNd(OpenEnded):
    _shown = "kernel_size stride padding dilation ceil_mode"
    _pool: Callable[..., Pooled]

    def __init__(
        self, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, dilation: Dims = 1,
        return_indices: bool = False, ceil_mode: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode

    def forward(self, input: Tensor) -> Pooled:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return self._pool(input, *window, self.ceil_mode, self.return_indices)


class _MaxUnpoolNd(Layer):
    _shown = "kernel_size stride padding"
    _dims: ClassVar[int]
    _unpool: Callable[..., Tensor]

    def __init__(self, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0) -> None:
        super().__init__()
        window = kernel_size, kernel_size if stride is None else stride, padding
        self.kernel_size, self.stride, self.padding = (repeated(each, self._dims) for each in window)

    def forward(self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        return self._unpool(input, indices, self.kernel_size, self.stride, self.padding, output_size)


class _AvgPoolNd(Layer):
    _shown = "kernel_size stride padding"
    _pool: Callable[..., Tensor]
    divisor_override: int | None = None

    def __init__(
        self, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: bool = False,
        count_include_pad: bool = True, divisor_override: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, kernel_size if stride is None else stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return self._pool(input, *window, self.ceil_mode, self.count_include_pad, self.divisor_override)


class _LPPoolNd(Layer):
    _shown = "norm_type kernel_size stride ceil_mode"
    _pool: Callable[..., Tensor]

    def __init__(
        self, norm_type: float, kernel_size: Dims, stride: Dims | None = None, ceil_mode: bool = False
    ) -> None:
        super().__init__()
        self.norm_type, self.kernel_size, self.stride, self.ceil_mode = norm_type, kernel_size, stride, ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(input, float(self.norm_type), self.kernel_size, self.stride, self.ceil_mode)


class _AdaptiveAvgPoolNd(Layer):
    _shown = "output_size"
    _pool: Callable[..., Tensor]

    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return self._pool(input, self.output_size)


class _AdaptiveMaxPoolNd(OpenEnded):
    _shown = "output_size"
    _pool: Callable[..., Pooled]

    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Pooled:
        return self._pool(input, self.output_size, self.return_indices)


class _FractionalMaxPoolNd(OpenEnded):
    _dims: ClassVar[int]
    _pool: Callable[..., Pooled]

    def __init__(
        self, kernel_size: Dims, output_size: Dims | None = None, output_ratio: float | Sequence[float] | None = None,
        return_indices: bool = False, _random_samples: Tensor | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.kernel_size, self.return_indices = repeated(kernel_size, self._dims), return_indices
        self.output_size = None if output_size is None else repeated(output_size, self._dims)
        self.output_ratio = None if output_ratio is None else repeated(output_ratio, self._dims)
        if (output_size is None) == (output_ratio is None) or not all(0 < r < 1 for r in self.output_ratio or ()):
            raise ValueError(
                f"{type(self).__name__}: got output_size={output_size} and output_ratio={output_ratio}; "
                "pass either a size, or a ratio between 0 and 1"
            )
        if min(self.kernel_size) < 1:
            raise ValueError(f"{type(self).__name__}: kernel_size is {kernel_size}; pass positive ints")
        self.register_buffer("_random_samples", _random_samples)

    def forward(self, input: Tensor) -> Pooled:
        sizes = self.kernel_size, self.output_size, self.output_ratio
        return self._pool(input, *sizes, self.return_indices, self._random_samples)


class MaxPool1d(_MaxPoolNd):
    """The maximum of each window over (N, C, L) or (C, L)."""

    _pool = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPoolNd):
    """The maximum of each window over (N, C, H, W) or (C, H, W)."""

    _pool = staticmethod(F.max_pool2d)


class MaxPool3d(_MaxPoolNd):
    """The maximum of each window over (N, C, D, H, W) or (C, D, H, W)."""

    _pool = staticmethod(F.max_pool3d)


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts the maxima of `MaxPool1d` back at their indices, with zeros between them."""

    _dims, _unpool = 1, staticmethod(F.max_unpool1d)


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts the maxima of `MaxPool2d` back at their indices, with zeros between them."""

    _dims, _unpool = 2, staticmethod(F.max_unpool2d)


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts the maxima of `MaxPool3d` back at their indices, with zeros between them."""

    _dims, _unpool = 3, staticmethod(F.max_unpool3d)


class AvgPool1d(_AvgPoolNd):
    """The mean of each window over (N, C, L) or (C, L)."""

    _pool = staticmethod(F.avg_pool1d)

    def __init__(
        self, kernel_size: Dims, stride: Dims | None = None, padding: Dims = 0, ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:  # fmt: skip
        steps = None if stride is None else repeated(stride, 1)
        super().__init__(repeated(kernel_size, 1), steps, repeated(padding, 1), ceil_mode, count_include_pad)


class AvgPool2d(_AvgPoolNd):
    """The mean of each window over (N, C, H, W) or (C, H, W)."""

    _pool = staticmethod(F.avg_pool2d)


class AvgPool3d(_AvgPoolNd):
    """The mean of each window over (N, C, D, H, W) or (C, D, H, W)."""

    _pool = staticmethod(F.avg_pool3d)


class LPPool1d(_LPPoolNd):
    """`sum(x ** p) ** (1 / p)` of each window over (N, C, L) or (C, L)."""

    _pool = staticmethod(F.lp_pool1d)


class LPPool2d(_LPPoolNd):
    """`sum(x ** p) ** (1 / p)` of each window over (N, C, H, W) or (C, H, W)."""

    _pool = staticmethod(F.lp_pool2d)


class LPPool3d(_LPPoolNd):
    """`sum(x ** p) ** (1 / p)` of each window over (N, C, D, H, W) or (C, D, H, W)."""

    _pool = staticmethod(F.lp_pool3d)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Averages (L) down to `output_size`."""

    _pool = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Averages (H, W) down to `output_size`."""

    _pool = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Averages (D, H, W) down to `output_size`."""

    _pool = staticmethod(F.adaptive_avg_pool3d)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """Takes maxima over (L), down to `output_size`."""

    _pool = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """Takes maxima over (H, W), down to `output_size`."""

    _pool = staticmethod(F.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """Takes maxima over (D, H, W), down to `output_size`."""

    _pool = staticmethod(F.adaptive_max_pool3d)


class FractionalMaxPool2d(_FractionalMaxPoolNd):
    """The maxima of windows at random, nearly even steps over (H, W)."""

    _dims, _pool = 2, staticmethod(F.fractional_max_pool2d)


class FractionalMaxPool3d(_FractionalMaxPoolNd):
    """The maxima of windows at random, nearly even steps over (D, H, W)."""

    _dims, _pool = 3, staticmethod(F.fractional_max_pool3d)
