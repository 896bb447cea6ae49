"""A machine with no accelerator of any kind."""

from .compat.refusals import refusal
from .cuda import device_count, empty_cache, is_available, synchronize

__all__ = [
    "current_accelerator", "current_device_index", "device_count", "empty_cache", "is_available", "set_device_index",
    "synchronize",
]  # fmt: skip

_ADVICE = "rushlight runs on the CPU alone; put this line under `if torch.accelerator.is_available():`"

current_device_index = refusal("accelerator.current_device_index", _ADVICE, RuntimeError)
set_device_index = refusal("accelerator.set_device_index", _ADVICE, RuntimeError)


def current_accelerator(check_available: bool = False) -> None:
    """None."""
