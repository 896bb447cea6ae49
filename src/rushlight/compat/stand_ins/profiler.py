"""The marks that programs leave for PyTorch's profiler."""

from __future__ import annotations

import contextlib
import enum
from typing import Self


class ProfilerActivity(enum.Enum):
    """What a profile would watch."""

    CPU, CUDA, XPU = enum.auto(), enum.auto(), enum.auto()


class ProfilerAction(enum.Enum):
    """What a schedule would have a profile do in a step."""

    NONE, WARMUP, RECORD, RECORD_AND_SAVE = range(4)


class record_function(contextlib.ContextDecorator):
    """A labelled block or function. It runs as it is written, as in PyTorch while no profile is being taken."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass
