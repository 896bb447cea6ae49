"""Timing what one thread does. The operators' handlers and the backward pass report to `calls.recording`."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self

from ..core.interception import calls, intercept_all_operators
from ..core.overriding import Arguments, Keywords
from ..core.tensor import Tensor
from ..kernels import tally
from ..optim.optimizer import Optimizer, register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from ._events import EventList, FunctionEvent

# These read a tensor's description and none of its cells. As in PyTorch, they are no events.
_QUESTIONS = {
    "data_ptr", "dim", "element_size", "hash", "is_complex", "is_contiguous", "is_floating_point", "len", "ndimension",
    "nelement", "numel", "size", "storage_offset", "stride",
}  # fmt: skip

_taken = threading.Lock()  # the tally serves one thread


class Recording:
    """The events from its making until `finish`."""

    def __init__(self, record_shapes: bool) -> None:
        intercept_all_operators()
        if not _taken.acquire(blocking=False):
            raise RuntimeError("profile: another profile is recording; stop that one first")
        self._record_shapes, self._events = record_shapes, EventList[FunctionEvent]()
        self._open: dict[FunctionEvent, int] = {}  # innermost last, each with the tally at its start
        self._origin, self._now = time.perf_counter_ns(), 0.0
        self._thread = tally.words[tally.THREAD] = threading.get_ident()
        self._steps: list[FunctionEvent] = []
        self._hooks = register_optimizer_step_pre_hook(_before_step), register_optimizer_step_post_hook(_after_step)
        calls.recording = self

    def _tick(self) -> float:
        """The time in microseconds. Since the last tick it was the innermost event's own, even if labels overlap."""
        before, self._now = self._now, (time.perf_counter_ns() - self._origin) / 1000
        if self._open:
            next(reversed(self._open)).self_cpu_time_total += self._now - before
        return self._now

    def open(self, name: str, inputs: Iterable[object] = (), label: record_function | None = None) -> FunctionEvent:
        shapes = [list(x._data.shape) if isinstance(x, Tensor) else [] for x in inputs] if self._record_shapes else []
        event = FunctionEvent(len(self._events), name, self._thread, shapes, next(reversed(self._open), None))
        if label is not None:
            event.is_user_annotation, event._note = True, label.args
        self._events.append(event)
        event.time_range.start = self._tick()
        self._open[event] = tally.words[tally.LAUNCHES]
        return event

    def close(self, event: FunctionEvent) -> None:
        if event in self._open:  # or else the recording ended first
            event.time_range.end = self._tick()
            event.kernel_launches = tally.words[tally.LAUNCHES] - self._open.pop(event)

    @contextlib.contextmanager
    def event(self, name: str, inputs: Iterable[object]) -> Iterator[None]:
        event = self.open(name, inputs)
        try:
            yield
        finally:
            self.close(event)

    def operator(self, name: str, function: Callable[..., object], args: Arguments, kwargs: Keywords) -> object:
        if name in _QUESTIONS:
            return function(*args, **kwargs)
        with self.event(f"aten::{name}", (*args, *kwargs.values())):
            return function(*args, **kwargs)

    def finish(self) -> EventList[FunctionEvent]:
        if threading.get_ident() != self._thread:
            raise RuntimeError("profile: it was started in another thread; step and stop it there")
        for event in reversed(list(self._open)):
            self.close(event)
        for hook in self._hooks:
            hook.remove()
        if calls.recording is self:
            _release()
        return self._events


def _before_step(optimizer: Optimizer, *_: object) -> None:
    """An optimizer may run as one plan, with no operator to show for its time."""
    if (recording := calls.recording) is not None:
        label = record_function(f"Optimizer.step#{type(optimizer).__name__}.step")
        recording._steps.append(recording.open(label.name, label=label))


def _after_step(*_: object) -> None:
    if (recording := calls.recording) is not None and recording._steps:
        recording.close(recording._steps.pop())


def _release() -> None:
    calls.recording, tally.words[tally.THREAD] = None, 0
    if _taken.locked():
        _taken.release()


if hasattr(os, "register_at_fork"):  # a DataLoader's worker would gather events that nobody reads
    os.register_at_fork(after_in_child=_release)


class record_function(contextlib.ContextDecorator):
    """A block or a function that appears in a profile under `name`. `args` is a note for the trace."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args
        self._entered: tuple[Recording, FunctionEvent] | None = None

    def _recreate_cm(self) -> record_function:
        """A decorated function may call itself, or run in several threads."""
        return record_function(self.name, self.args)

    def __enter__(self) -> Self:
        if (recording := calls.recording) is not None:
            self._entered = recording, recording.open(self.name, label=self)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._entered is not None:
            (recording, event), self._entered = self._entered, None
            recording.close(event)
