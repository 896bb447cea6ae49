"""The members of `cuda.amp` and `cpu.amp`: `amp`, with the device filled in."""

from __future__ import annotations

import functools

from ... import amp
from ...core import dtypes
from ...core.autocasting import cast


class autocast(amp.autocast):
    """`amp.autocast("cuda")`, which leaves the CPU alone."""

    def __init__(self, enabled: bool = True, dtype: dtypes.dtype = dtypes.float16, cache_enabled: bool = True) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """`amp.GradScaler("cuda")`, which is disabled."""

    def __init__(
        self, init_scale: float = 65536.0, growth_factor: float = 2.0, backoff_factor: float = 0.5,
        growth_interval: int = 2000, enabled: bool = True,
    ) -> None:  # fmt: skip
        super().__init__("cuda", init_scale, growth_factor, backoff_factor, growth_interval, enabled)


def _autocast(enabled: bool = True, dtype: dtypes.dtype | None = None, cache_enabled: bool = True) -> amp.autocast:
    """`amp.autocast("cpu")`."""
    return amp.autocast("cpu", dtype, enabled, cache_enabled)


cpu_scaler = functools.partial(amp.GradScaler, "cpu")


def _cast(value: object, device_type: str, dtype: dtypes.dtype) -> object:
    """Convert the floating tensors on a type of device, as autocast does."""
    return cast(value, dtype) if device_type == "cpu" else value
