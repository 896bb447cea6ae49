"""Spreading a batch over GPUs, of which there are none."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.attributes import DeviceLike
from ..modules import Module

__all__ = ["DataParallel"]


class DataParallel(Module):
    """Calls `module` on the whole batch, as PyTorch's does without a GPU. State-dict keys start with "module."."""

    def __init__(
        self, module: Module, device_ids: Sequence[DeviceLike] | None = None, output_device: DeviceLike = None,
        dim: int = 0,
    ) -> None:  # fmt: skip
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: object, **kwargs: object) -> object:
        return self.module(*inputs, **kwargs)
