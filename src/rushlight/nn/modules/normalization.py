"""The norms that keep no running statistics."""

from __future__ import annotations

from ...core import dtypes
from ...core.arguments import Dims
from ...core.attributes import DeviceLike
from ...core.tensor import Tensor
from .. import functional as F
from ._layer import Layer, add_affine, parameter, reset_affine, settings
from .utils import repeated

__all__ = ["CrossMapLRN2d", "GroupNorm", "LayerNorm", "LocalResponseNorm", "RMSNorm"]


class LayerNorm(Layer):
    """Standardises over the last dims, then scales and shifts each element."""

    def __init__(
        self, normalized_shape: Dims, eps: float = 1e-5, elementwise_affine: bool = True, bias: bool = True,
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.normalized_shape, self.eps = repeated(normalized_shape, 1), eps
        self.elementwise_affine = elementwise_affine
        add_affine(self, self.normalized_shape, elementwise_affine, elementwise_affine and bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        reset_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return ", ".join([str(self.normalized_shape), *settings(self, "eps elementwise_affine bias")])


class RMSNorm(Layer):
    """Divides by the root mean square over the last dims, then scales each element."""

    def __init__(
        self, normalized_shape: Dims, eps: float | None = None, elementwise_affine: bool = True,
        device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.normalized_shape, self.eps = repeated(normalized_shape, 1), eps
        self.elementwise_affine = elementwise_affine
        self.register_parameter(
            "weight", parameter(self.normalized_shape, device, dtype) if elementwise_affine else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        reset_affine(self.weight, None)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return ", ".join([str(self.normalized_shape), *settings(self, "eps elementwise_affine")])


class GroupNorm(Layer):
    """Standardises each group of channels of each example, then scales and shifts each channel."""

    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True,
        device: DeviceLike = None, dtype: dtypes.dtype | None = None, *, bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__()
        if num_groups <= 0 or num_channels % num_groups:
            raise ValueError(f"GroupNorm: num_groups is {num_groups}; pass a divisor of the {num_channels} channels")
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        add_affine(self, (num_channels,), affine, affine and bias, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        reset_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return ", ".join([f"{self.num_groups}, {self.num_channels}", *settings(self, "eps affine bias")])


class LocalResponseNorm(Layer):
    """Divides by `(k + alpha * m) ** beta`, where `m` is the mean square over `size` neighbouring channels."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return ", ".join([str(self.size), *settings(self, "alpha beta k")])


class CrossMapLRN2d(LocalResponseNorm):
    """`LocalResponseNorm` for (N, C, H, W). Its window is centred, so one of even size holds a channel less."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1) -> None:
        super().__init__(size, alpha, beta, k)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 4:
            raise ValueError(f"CrossMapLRN2d: expected an input of shape (N, C, H, W), but got {list(input.shape)}")
        width = self.size - 1 + self.size % 2
        return F.local_response_norm(input, width, self.alpha * width / self.size, self.beta, self.k)
