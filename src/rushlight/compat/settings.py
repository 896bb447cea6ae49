"""Switches that steer PyTorch's accelerators and schedulers. They are checked and remembered, and change no result."""

from __future__ import annotations

import dataclasses

from ..core.devices import get_default_device as get_default_device  # pickles name these two here
from ..core.devices import set_default_device as set_default_device

__all__ = [
    "are_deterministic_algorithms_enabled", "get_deterministic_debug_mode", "get_float32_matmul_precision",
    "get_num_interop_threads", "is_deterministic_algorithms_warn_only_enabled", "set_deterministic_debug_mode",
    "set_float32_matmul_precision", "set_flush_denormal", "set_num_interop_threads", "use_deterministic_algorithms",
]  # fmt: skip


@dataclasses.dataclass
class _Settings:
    matmul_precision: str = "highest"
    deterministic: bool = False
    warn_only: bool = False
    interop_threads: int = 1


_settings = _Settings()


def set_float32_matmul_precision(precision: str) -> None:
    """Allow float32 products a lower precision. rushlight never takes up the offer."""
    if precision not in ("highest", "high", "medium"):
        raise RuntimeError(f'set_float32_matmul_precision: got {precision!r}; pass "highest", "high" or "medium"')
    _settings.matmul_precision = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was given."""
    return _settings.matmul_precision


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask for results that repeat from run to run, as rushlight's do anyway for a given number of threads."""
    if not isinstance(mode, bool):
        raise RuntimeError(f"use_deterministic_algorithms: got {mode!r}; pass True or False")
    _settings.deterministic, _settings.warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` that `use_deterministic_algorithms` was given."""
    return _settings.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` that `use_deterministic_algorithms` was given."""
    return _settings.warn_only


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms`, by a level: 0 or "default", 1 or "warn", 2 or "error"."""
    level = {"default": 0, "warn": 1, "error": 2}.get(debug_mode) if isinstance(debug_mode, str) else debug_mode
    if level not in (0, 1, 2) or not isinstance(level, int):
        error = RuntimeError if isinstance(debug_mode, (int, str)) else TypeError
        raise error(f'set_deterministic_debug_mode: got {debug_mode!r}; pass 0, 1, 2, "default", "warn" or "error"')
    use_deterministic_algorithms(level > 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """The level of `set_deterministic_debug_mode`, as a number."""
    return (1 if _settings.warn_only else 2) if _settings.deterministic else 0


def set_num_interop_threads(threads: int, /) -> None:
    """Limit how many operators may run at once. rushlight runs one at a time."""
    if not isinstance(threads, int) or threads < 1:
        raise RuntimeError(f"set_num_interop_threads: got {threads!r}; pass a positive integer")
    _settings.interop_threads = threads


def get_num_interop_threads() -> int:
    """What `set_num_interop_threads` was given."""
    return _settings.interop_threads


def set_flush_denormal(mode: bool, /) -> bool:
    """False, which says that this machine will not round tiny numbers to zero."""
    return False
