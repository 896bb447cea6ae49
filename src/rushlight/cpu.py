"""The CPU, for programs that treat every kind of device alike."""

from __future__ import annotations

import functools

from .amp import GradScaler, autocast
from .compat.eager import nothing
from .compat.stand_ins import stand_in
from .core import dtypes

__all__ = ["amp", "current_device", "device_count", "is_available", "set_device", "synchronize"]

set_device = synchronize = nothing


def is_available() -> bool:
    """True."""
    return True


def device_count() -> int:
    """1, however many cores there are."""
    return 1


def current_device() -> str:
    """The name of the one device."""
    return "cpu"


def _autocast(enabled: bool = True, dtype: dtypes.dtype | None = None, cache_enabled: bool = True) -> autocast:
    """`amp.autocast("cpu")`."""
    return autocast("cpu", dtype, enabled, cache_enabled)


amp = stand_in(
    f"{__name__}.amp", '`amp` for "cpu".', autocast=_autocast, GradScaler=functools.partial(GradScaler, "cpu")
)
