"""Marks for PyTorch's profiler, which rushlight lacks. The marks are harmless, and starting a profile raises."""

from __future__ import annotations

import contextlib
import enum
from typing import Self

from .compat.refusals import refusal, refused_class

__all__ = ["ProfilerActivity", "profile", "record_function", "schedule", "tensorboard_trace_handler"]

_ADVICE = "rushlight has no profiler of its own; its operators are Python functions, so use cProfile"

profile = refused_class("profiler.profile", _ADVICE)
schedule = refusal("profiler.schedule", _ADVICE)
tensorboard_trace_handler = refusal("profiler.tensorboard_trace_handler", _ADVICE)


class ProfilerActivity(enum.Enum):
    """What a profile would watch."""

    CPU, CUDA, XPU = enum.auto(), enum.auto(), enum.auto()


class record_function(contextlib.ContextDecorator):
    """A labelled block or function. It runs as it is written, as in PyTorch while no profile is being taken."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass
