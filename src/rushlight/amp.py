"""Mixed precision, which is always off: operators compute in the dtypes that they are given."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self, TypeVar

from .compat.eager import as_written
from .core import dtypes
from .core.arguments import warn
from .core.attributes import device as _device
from .core.lazy import attach_stand_ins

if TYPE_CHECKING:
    from .optim import Optimizer

__all__ = [
    "GradScaler", "autocast", "get_autocast_cpu_dtype", "get_autocast_dtype", "get_autocast_gpu_dtype",
    "is_autocast_cpu_enabled", "is_autocast_enabled",
]  # fmt: skip

_Loss = TypeVar("_Loss")
_warn_once = functools.cache(warn)

custom_fwd = custom_bwd = as_written


class autocast(contextlib.ContextDecorator):
    """A block or a function that computes in full precision. If it is enabled for the CPU, a warning says so once."""

    def __init__(
        self, device_type: str, dtype: dtypes.dtype | None = None, enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:  # fmt: skip
        if not isinstance(device_type, str):
            raise ValueError(f'autocast: device_type is {device_type!r}; pass a string such as "cpu"')
        self._unheeded = _device(device_type).type == "cpu" and enabled and dtype is not dtypes.float32

    def __enter__(self) -> Self:
        if self._unheeded:
            _warn_once("autocast: rushlight does not lower precision, so this block computes in full precision")
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """False."""
    return False


def is_autocast_cpu_enabled() -> bool:
    """False."""
    return False


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The dtype that PyTorch's autocast lowers to by default."""
    return dtypes.bfloat16 if _device(device_type).type == "cpu" else dtypes.float16


def get_autocast_cpu_dtype() -> dtypes.dtype:
    """`get_autocast_dtype("cpu")`."""
    return get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> dtypes.dtype:
    """`get_autocast_dtype("cuda")`."""
    return get_autocast_dtype("cuda")


class GradScaler:
    """A loss scaler that is disabled, as PyTorch's is without a GPU. If it is enabled for the CPU, it warns once."""

    def __init__(
        self, device: str = "cuda", init_scale: float = 65536.0, growth_factor: float = 2.0,
        backoff_factor: float = 0.5, growth_interval: int = 2000, enabled: bool = True,
    ) -> None:  # fmt: skip
        if enabled and _device(device).type == "cpu":
            _warn_once("GradScaler: rushlight neither scales the loss nor skips a step whose gradients overflow")

    def is_enabled(self) -> bool:
        """False."""
        return False

    def get_scale(self) -> float:
        """1."""
        return 1.0

    def scale(self, outputs: _Loss) -> _Loss:
        """The outputs themselves."""
        return outputs

    def unscale_(self, optimizer: Optimizer) -> None:
        """The gradients were not scaled, so they stay as they are."""

    def step(self, optimizer: Optimizer, *args: object, **kwargs: object) -> object:
        """Step the optimizer."""
        return optimizer.step(*args, **kwargs)  # type: ignore[arg-type]

    def update(self, new_scale: object = None) -> None:
        """The scale stays 1."""

    def state_dict(self) -> dict[str, object]:
        """An empty dict."""
        return {}

    def load_state_dict(self, state_dict: Mapping[str, object]) -> None:
        """A disabled scaler has no state to restore."""


attach_stand_ins(__name__)
