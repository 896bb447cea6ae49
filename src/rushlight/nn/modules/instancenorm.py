"""Instance normalization."""

from __future__ import annotations

from ...core import dtypes
from ...core.attributes import DeviceLike
from ...core.tensor import Tensor
from .. import functional as F
from .batchnorm import _LazyNormBase, _NormBase

__all__ = [
    "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "LazyInstanceNorm1d", "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
]  # fmt: skip


class _InstanceNorm(_NormBase):
    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1, affine: bool = False,
        track_running_stats: bool = False, device: DeviceLike = None, dtype: dtypes.dtype | None = None, *,
        bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _channels_of(self, input: Tensor) -> int:
        return input.shape[input.ndim - self._ranks[0]]

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if self.affine and self._channels_of(input) != self.num_features:
            raise ValueError(
                f"{type(self).__name__}: expected an input of {self.num_features} channels, but got "
                f"{self._channels_of(input)} in the shape {list(input.shape)}"
            )
        batched, from_input = input.ndim > self._ranks[0], self.training or not self.track_running_stats
        tensors = input if batched else input[None], self.running_mean, self.running_var, self.weight, self.bias
        output = F.instance_norm(*tensors, from_input, self.momentum or 0.0, self.eps)
        return output if batched else output[0]


class InstanceNorm1d(_InstanceNorm):
    """Standardises each channel of each example of (N, C, L) or (C, L)."""

    _ranks = 2, 3


class InstanceNorm2d(_InstanceNorm):
    """Standardises each channel of each example of (N, C, H, W) or (C, H, W)."""

    _ranks = 3, 4


class InstanceNorm3d(_InstanceNorm):
    """Standardises each channel of each example of (N, C, D, H, W) or (C, D, H, W)."""

    _ranks = 4, 5


class _LazyInstanceNorm(_LazyNormBase, _InstanceNorm):
    _channels_of = _InstanceNorm._channels_of


class LazyInstanceNorm1d(_LazyInstanceNorm, InstanceNorm1d):
    """`InstanceNorm1d` without `num_features`, which its first input settles."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm, InstanceNorm2d):
    """`InstanceNorm2d` without `num_features`, which its first input settles."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm, InstanceNorm3d):
    """`InstanceNorm3d` without `num_features`, which its first input settles."""

    cls_to_become = InstanceNorm3d
