"""Python's `multiprocessing`, and `spawn`. A tensor is sent as a copy, unless it lies in shared memory."""

from __future__ import annotations

from multiprocessing import *

from ..core.lazy import attach_stand_ins as _attach_stand_ins
from . import reductions as reductions
from ._processes import *

_attach_stand_ins(__name__)

_STRATEGIES = {"file_descriptor", "file_system"}
_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """PyTorch's ways to pass shared memory to another process."""
    return set(_STRATEGIES)


def get_sharing_strategy() -> str:
    """What `set_sharing_strategy` was given."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Remember a strategy. Programs change it when a data loader runs out of file descriptors, as ours does not."""
    global _strategy
    if new_strategy not in _STRATEGIES:
        raise AssertionError(f"set_sharing_strategy: got {new_strategy!r}; pass one of {sorted(_STRATEGIES)}")
    _strategy = new_strategy
