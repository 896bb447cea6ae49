"""The default generator's seed and state."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from .ops.generator import Generator, default_generator, get_rng_state, initial_seed, manual_seed, seed, set_rng_state

__all__ = [
    "Generator", "default_generator", "fork_rng", "get_rng_state", "initial_seed", "manual_seed", "seed",
    "set_rng_state",
]  # fmt: skip


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[object] | None = None, enabled: bool = True, *, device_type: str | None = None
) -> Iterator[None]:
    """A block after which the default generator is back where it was. It is the only one, whatever `device_type`."""
    if enabled and device_type != "cpu" and (named := list(devices or ())):
        raise RuntimeError(f"fork_rng: devices is {named}, but rushlight has only the CPU; pass devices=[]")
    before = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(before)
