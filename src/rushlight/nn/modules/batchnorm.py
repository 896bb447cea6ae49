"""Batch normalization."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import ClassVar

from ...core import dtypes
from ...core.arguments import require_tensor
from ...core.attributes import DeviceLike
from ...core.tensor import Shape, Tensor
from ...ops.create import zeros
from .. import functional as F
from ._layer import Layer, add_affine, reset_affine, settings
from ._state import Metadata
from .lazy import LazyModuleMixin
from .module import Module

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d",
    "SyncBatchNorm",
]  # fmt: skip


class _NormBase(Layer):
    """A norm with a scale and a shift for each channel, and perhaps running statistics."""

    _version = 2  # the first had no num_batches_tracked
    _ranks: ClassVar[Sequence[int]]
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1, affine: bool = True,
        track_running_stats: bool = True, device: DeviceLike = None, dtype: dtypes.dtype | None = None, *,
        bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        add_affine(self, (num_features,), affine, affine and bias, device, dtype)
        for name in "running_mean", "running_var":
            self.register_buffer(name, zeros(num_features, device=device, dtype=dtype) if track_running_stats else None)
        self.register_buffer(
            "num_batches_tracked", zeros((), dtype=dtypes.int64, device=device) if track_running_stats else None
        )
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        for statistic, start in (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0):
            if self.track_running_stats and statistic is not None:
                statistic.fill_(start)

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        self.reset_running_stats()
        reset_affine(self.weight, self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        if require_tensor(type(self).__name__, input).ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ValueError(f"{type(self).__name__}: expected an input with {ranks} dims, but got {list(input.shape)}")

    def _may_lack(self, name: str, metadata: Metadata) -> bool:
        return name == "num_batches_tracked" and metadata.get("version") in (None, 1)

    def extra_repr(self) -> str:
        shown = settings(self, "eps momentum affine bias track_running_stats")
        return ", ".join([str(self.num_features), *shown])


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        seen = self.num_batches_tracked if self.training and self.track_running_stats else None
        momentum = self.momentum
        if momentum is None:  # then all the batches count equally
            momentum = 0.0 if seen is None else 1 / (int(seen) + 1)
        frozen = self.training and not self.track_running_stats
        mean, var = (None, None) if frozen else (self.running_mean, self.running_var)
        from_batch = self.training or (mean is None and var is None)
        output = F.batch_norm(input, mean, var, self.weight, self.bias, from_batch, momentum, self.eps)
        if seen is not None:
            seen.add_(1)
        return output


class BatchNorm1d(_BatchNorm):
    """Standardises each channel of (N, C) or (N, C, L): by the batch in training, and else by running statistics."""

    _ranks = 2, 3


class BatchNorm2d(_BatchNorm):
    """`BatchNorm1d` for (N, C, H, W)."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """`BatchNorm1d` for (N, C, D, H, W)."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalization of any rank, in one process. Training it in a group of several raises."""

    _ranks = range(2, 9)

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1, affine: bool = True,
        track_running_stats: bool = True, process_group: object = None, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None, *, bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def forward(self, input: Tensor) -> Tensor:
        group = sys.modules.get("rushlight.distributed")
        if self.training and group and group.is_initialized() and group.get_world_size(self.process_group) > 1:
            raise NotImplementedError("SyncBatchNorm: statistics are not pooled over processes; use BatchNorm2d")
        return super().forward(input)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: object = None) -> Module:
        """Replace each batch norm in a module by one of these, with the same parameters and statistics."""
        if isinstance(module, _BatchNorm):
            twin = cls(0, process_group=process_group)
            vars(twin).update(vars(module), process_group=process_group)
            return twin
        for name, child in list(module.named_children()):
            module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return module


class _LazyNormBase(LazyModuleMixin, _NormBase):
    _per_channel = "weight", "bias", "running_mean", "running_var"

    def __init__(
        self, eps: float = 1e-5, momentum: float | None = 0.1, affine: bool = True,
        track_running_stats: bool = True, device: DeviceLike = None, dtype: dtypes.dtype | None = None, *,
        bias: bool = True,
    ) -> None:  # fmt: skip
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self._postpone(*self._per_channel)

    def _channels_of(self, input: Tensor) -> int:
        return input.shape[1]

    def _shapes_for(self, input: Tensor) -> dict[str, Shape]:
        self._check_input_dim(input)
        return dict.fromkeys(self._per_channel, (self._channels_of(input),))

    def _note_sizes(self) -> None:
        self.num_features = next((len(x) for x in (self.weight, self.running_mean) if x is not None), 0)


class LazyBatchNorm1d(_LazyNormBase, BatchNorm1d):
    """`BatchNorm1d` without `num_features`, which its first input settles."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, BatchNorm2d):
    """`BatchNorm2d` without `num_features`, which its first input settles."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, BatchNorm3d):
    """`BatchNorm3d` without `num_features`, which its first input settles."""

    cls_to_become = BatchNorm3d
