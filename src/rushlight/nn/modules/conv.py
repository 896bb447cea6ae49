"""Convolution layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from ...core import dtypes
from ...core.arguments import Dims
from ...core.attributes import DeviceLike
from ...core.tensor import Shape, Tensor
from .. import functional as F
from ..functional._arguments import require_spatial
from ..functional._convolution import same_padding
from ._layer import Layer, changed_settings, parameter, reset_by_fan_in, settings
from .lazy import LazyModuleMixin
from .utils import _reverse_repeat_tuple, repeated

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d", "LazyConv1d", "LazyConv2d",
    "LazyConv3d", "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyConvTranspose3d",
]  # fmt: skip


class _ConvNd(Layer):
    _dims: ClassVar[int]
    _convolve: Callable[..., Tensor]

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Shape, stride: Shape, padding: Shape | str,
        dilation: Shape, transposed: bool, output_padding: Shape, groups: int, bias: bool, padding_mode: str,
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        name = type(self).__name__
        if isinstance(padding, str) and (padding not in ("valid", "same") or (padding == "same" and max(stride) > 1)):
            raise ValueError(f'{name}: padding is {padding!r}; pass ints, "valid", or "same" with a stride of 1')
        modes = ("zeros",) if transposed else ("zeros", "reflect", "replicate", "circular")
        if padding_mode not in modes:
            raise ValueError(f"{name}: padding_mode is {padding_mode!r}; pass one of {list(modes)}")
        self.in_channels, self.out_channels, self.kernel_size = in_channels, out_channels, kernel_size
        self.stride, self.padding, self.dilation, self.transposed = stride, padding, dilation, transposed
        self.output_padding, self.groups, self.padding_mode = output_padding, groups, padding_mode
        self._reversed_padding_repeated_twice: Sequence[int] = (
            same_padding(kernel_size, dilation)
            if padding == "same"
            else _reverse_repeat_tuple([0] * len(kernel_size) if isinstance(padding, str) else padding, 2)
        )
        self.weight = parameter(self._weight_shape(in_channels), device, dtype)
        self.register_parameter("bias", parameter((out_channels,), device, dtype) if bias else None)
        self.reset_parameters()

    def _weight_shape(self, in_channels: int) -> Shape:
        if self.groups <= 0 or in_channels % self.groups or self.out_channels % self.groups:
            raise ValueError(
                f"{type(self).__name__}: groups is {self.groups}; pass a positive int that divides both the "
                f"{in_channels} input channels and the {self.out_channels} output channels"
            )
        whole, grouped = (in_channels, self.out_channels) if self.transposed else (self.out_channels, in_channels)
        return whole, grouped // self.groups, *self.kernel_size

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        reset_by_fan_in(self.weight, self.bias)

    def extra_repr(self) -> str:
        dims = len(self.kernel_size)
        return ", ".join([
            f"{self.in_channels}, {self.out_channels}",
            *settings(self, "kernel_size stride"),
            *changed_settings(self, padding=(0,) * dims, dilation=(1,) * dims, output_padding=(0,) * dims, groups=1),
            *(["bias=False"] if self.bias is None else []),
            *changed_settings(self, padding_mode="zeros"),
        ])  # fmt: skip


class _ForwardConvNd(_ConvNd):
    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Dims, stride: Dims = 1, padding: Dims | str = 0,
        dilation: Dims = 1, groups: int = 1, bias: bool = True, padding_mode: str = "zeros",
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        kernel, steps, gaps = (repeated(each, self._dims) for each in (kernel_size, stride, dilation))
        widths = padding if isinstance(padding, str) else repeated(padding, self._dims)
        super().__init__(
            in_channels, out_channels, kernel, steps, widths, gaps, False, (0,) * self._dims, groups, bias,
            padding_mode, device, dtype,
        )  # fmt: skip

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.padding_mode == "zeros":
            return self._convolve(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        padded = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
        return self._convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    padding: Shape

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Dims, stride: Dims = 1, padding: Dims = 0,
        output_padding: Dims = 0, groups: int = 1, bias: bool = True, dilation: Dims = 1, padding_mode: str = "zeros",
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        if isinstance(padding, str):
            raise ValueError(f"{type(self).__name__}: padding is {padding!r}; a transposed convolution takes ints")
        sizes = kernel_size, stride, padding, dilation, output_padding
        kernel, steps, widths, gaps, extra = (repeated(each, self._dims) for each in sizes)
        super().__init__(
            in_channels, out_channels, kernel, steps, widths, gaps, True, extra, groups, bias, padding_mode, device,
            dtype,
        )  # fmt: skip

    def _output_padding(
        self, input: Tensor, output_size: Sequence[int] | None, stride: Shape, padding: Shape, kernel_size: Shape,
        num_spatial_dims: int, dilation: Shape | None = None,
    ) -> Shape:  # fmt: skip
        """The padding that reaches `output_size`. Subclasses call it by this name."""
        if output_size is None:
            return self.output_padding
        dims = num_spatial_dims
        geometry = input.shape[-dims:], stride, padding, dilation or (1,) * dims, kernel_size
        least = [(n - 1) * s - 2 * p + d * (k - 1) + 1 for n, s, p, d, k in zip(*geometry)]
        extra = tuple([wanted - size for wanted, size in zip(output_size[-dims:], least)])
        if len(output_size) not in (dims, input.ndim) or not all(0 <= e < s for e, s in zip(extra, stride)):
            raise ValueError(
                f"{type(self).__name__}: output_size is {list(output_size)}; for an input of shape "
                f"{list(input.shape)}, pass {least} or less than a stride more"
            )
        return extra

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self._output_padding(
            input, output_size, self.stride, self.padding, self.kernel_size, self._dims, self.dilation
        )
        geometry = self.stride, self.padding, extra, self.groups, self.dilation
        return self._convolve(input, self.weight, self.bias, *geometry)


class Conv1d(_ForwardConvNd):
    """Slides trained filters over an input of shape (N, C, L) or (C, L)."""

    _dims, _convolve = 1, staticmethod(F.conv1d)


class Conv2d(_ForwardConvNd):
    """Slides trained filters over an input of shape (N, C, H, W) or (C, H, W)."""

    _dims, _convolve = 2, staticmethod(F.conv2d)


class Conv3d(_ForwardConvNd):
    """Slides trained filters over an input of shape (N, C, D, H, W) or (C, D, H, W)."""

    _dims, _convolve = 3, staticmethod(F.conv3d)


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of `Conv1d`, which upsamples. A call may pass the `output_size` it wants."""

    _dims, _convolve = 1, staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of `Conv2d`, which upsamples. A call may pass the `output_size` it wants."""

    _dims, _convolve = 2, staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of `Conv3d`, which upsamples. A call may pass the `output_size` it wants."""

    _dims, _convolve = 3, staticmethod(F.conv_transpose3d)


class _LazyConvNd(LazyModuleMixin, _ConvNd):
    def _shapes_for(self, input: Tensor) -> dict[str, Shape]:
        require_spatial(type(self).__name__, input, self._dims)
        return {"weight": self._weight_shape(input.shape[-self._dims - 1]), "bias": (self.out_channels,)}

    def _note_sizes(self) -> None:
        self.in_channels = self.weight.shape[0] if self.transposed else self.weight.shape[1] * self.groups


class _LazyForwardConvNd(_LazyConvNd, _ForwardConvNd):
    def __init__(
        self, out_channels: int, kernel_size: Dims, stride: Dims = 1, padding: Dims | str = 0, dilation: Dims = 1,
        groups: int = 1, bias: bool = True, padding_mode: str = "zeros", device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        geometry = kernel_size, stride, padding, dilation
        super().__init__(0, out_channels, *geometry, groups, bias, padding_mode, device, dtype)
        self._postpone("weight", "bias")


class _LazyConvTransposeNd(_LazyConvNd, _ConvTransposeNd):
    def __init__(
        self, out_channels: int, kernel_size: Dims, stride: Dims = 1, padding: Dims = 0, output_padding: Dims = 0,
        groups: int = 1, bias: bool = True, dilation: Dims = 1, padding_mode: str = "zeros",
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        geometry = kernel_size, stride, padding, output_padding
        super().__init__(0, 0, *geometry, groups, bias, dilation, padding_mode, device, dtype)  # draws no bias yet
        self.out_channels = out_channels
        self._postpone("weight", "bias")


class LazyConv1d(_LazyForwardConvNd, Conv1d):
    """`Conv1d` without `in_channels`, which its first input settles."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyForwardConvNd, Conv2d):
    """`Conv2d` without `in_channels`, which its first input settles."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyForwardConvNd, Conv3d):
    """`Conv3d` without `in_channels`, which its first input settles."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyConvTransposeNd, ConvTranspose1d):
    """`ConvTranspose1d` without `in_channels`, which its first input settles."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyConvTransposeNd, ConvTranspose2d):
    """`ConvTranspose2d` without `in_channels`, which its first input settles."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyConvTransposeNd, ConvTranspose3d):
    """`ConvTranspose3d` without `in_channels`, which its first input settles."""

    cls_to_become = ConvTranspose3d
