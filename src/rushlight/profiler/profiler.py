"""A profile, and the schedule by which it records some steps of a loop."""

from __future__ import annotations

import enum
import json
import os
import platform
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Self

from ..core.interception import intercept_all_operators
from ._events import STEP, EventList, FunctionEvent, FunctionEventAvg, refuse_options, write_trace
from ._recording import Recording, record_function


class ProfilerActivity(enum.Enum):
    """What a profile watches. Only the CPU has anything to show."""

    CPU, CUDA, XPU = enum.auto(), enum.auto(), enum.auto()


class ProfilerAction(enum.Enum):
    """What a schedule has a profile do in a step."""

    NONE, WARMUP, RECORD, RECORD_AND_SAVE = range(4)


_RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE


def supported_activities() -> set[ProfilerActivity]:
    """The CPU alone."""
    return {ProfilerActivity.CPU}


def kineto_available() -> bool:
    """True: programs ask this to learn whether `profile` takes a schedule."""
    return True


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, cycles in which `wait` and `warmup` steps pass and `active` ones are recorded.

    There are `repeat` cycles, or no end if that is 0. With `skip_first_wait`, the first cycle does not wait.
    """
    counts = {"wait": wait, "warmup": warmup, "active": active, "repeat": repeat, "skip_first": skip_first}
    for name, count in counts.items():
        if count < (least := int(name == "active")):
            raise AssertionError(f"schedule: got {name}={count}; pass {least} or more")

    def action_at(step: int) -> ProfilerAction:
        if step < 0:
            raise AssertionError(f"schedule: got step {step}; steps count from 0")
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), wait + warmup + active)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < wait + warmup + active - 1 else ProfilerAction.RECORD_AND_SAVE

    return action_at


def _default_schedule_fn(step: int) -> ProfilerAction:
    """Lightning knows it by this name."""
    return ProfilerAction.RECORD


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False,
    use_python_export: bool = False,
) -> Callable[[profile], None]:  # fmt: skip
    """An `on_trace_ready` that writes each cycle's trace to a new file in a folder."""

    def save(profile: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{platform.node()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        profile.export_chrome_trace(os.path.join(dir_name, name), use_python_export)

    return save


class profile:
    """A block in which this thread's operators, backward passes and labelled blocks are timed.

    With a `schedule`, call `step` after each iteration. `on_trace_ready` gets the profile when a cycle ends. The events
    are those of the last cycle, or of all with `acc_events`.

    >>> with torch.profiler.profile() as profile:
    ...     _ = torch.ones(3) + 1
    >>> [event.name for event in profile.events()]
    ['aten::ones', 'aten::add']
    """

    def __init__(
        self, *, activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], object] | None = None, record_shapes: bool = False,
        profile_memory: bool = False, with_stack: bool = False, with_flops: bool = False, with_modules: bool = False,
        experimental_config: object = None, execution_trace_observer: object = None, acc_events: bool = False,
        use_cuda: bool | None = None, custom_trace_id_callback: Callable[[], str] | None = None,
        post_processing_timeout_s: float | None = None,
    ) -> None:  # fmt: skip
        refuse_options(
            "profile", profile_memory=profile_memory, with_stack=with_stack, with_flops=with_flops,
            with_modules=with_modules, experimental_config=experimental_config,
            execution_trace_observer=execution_trace_observer, custom_trace_id_callback=custom_trace_id_callback,
            post_processing_timeout_s=post_processing_timeout_s,
        )  # fmt: skip
        self.activities = supported_activities() if activities is None else set(activities)
        if not self.activities or not self.activities <= set(ProfilerActivity):
            raise AssertionError(f"profile: got activities={activities!r}; pass [ProfilerActivity.CPU]")
        if use_cuda or self.activities != supported_activities():
            warnings.warn("profile: CUDA and XPU are not available, so only the CPU is recorded", stacklevel=2)
        self.schedule, self.record_steps = schedule or _default_schedule_fn, schedule is not None
        self.on_trace_ready, self.record_shapes, self.acc_events = on_trace_ready, record_shapes, acc_events
        self.step_num = 0
        self.current_action = self.schedule(0)
        self._is_running = False
        self._recording: Recording | None = None
        self._step_label = record_function(STEP)
        self._events: EventList[FunctionEvent] | None = None
        self._metadata: dict[str, object] = {}

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin, as on entering the block."""
        if self._is_running:
            raise RuntimeError("profile: it is running already; stop it before starting it again")
        intercept_all_operators()  # now, rather than in the first recorded step
        self._begin_step()
        self._is_running, self._events = True, self._events or EventList()

    def stop(self) -> None:
        """End, as on leaving the block."""
        self._end_cycle()
        self._is_running = False

    def step(self) -> None:
        """Tell the schedule that an iteration is over."""
        self._step_label.__exit__()
        self.step_num += 1
        before, self.current_action = self.current_action, self.schedule(self.step_num)
        if before is ProfilerAction.RECORD_AND_SAVE or self.current_action not in _RECORDING:
            self._end_cycle()
        if self._is_running:
            self._begin_step()

    def _begin_step(self) -> None:
        if self.current_action in _RECORDING:
            self._recording = self._recording or Recording(self.record_shapes)
            if self.record_steps:
                self._step_label = record_function(f"{STEP}#{self.step_num}").__enter__()

    def _end_cycle(self) -> None:
        if self._recording is not None:
            events, self._recording = self._recording.finish(), None
            self._events = EventList([*self.events(), *events]) if self.acc_events else events
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def events(self) -> EventList[FunctionEvent]:
        """Every call, in the order in which they began."""
        if self._events is None:
            raise AssertionError("profile: it has not run, so it has no events; enter it, or call start()")
        if self._recording is not None:
            raise RuntimeError("profile: it is still recording; read it after its block, or in on_trace_ready")
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList[FunctionEventAvg]:
        """The events summed by name, and by shapes too if those were recorded. Print its `table()`."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n, group_by_overload_name)

    def add_metadata(self, key: str, value: str) -> None:
        """Put a string in the trace file."""
        self._metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        """Put a value, which is given as JSON, in the trace file."""
        self._metadata[key] = json.loads(value)

    def export_chrome_trace(self, path: str | os.PathLike[str], use_python_export: bool = False) -> None:
        """Write JSON for Perfetto or chrome://tracing, compressed if the path ends in `.gz`. Python always does it."""
        write_trace(path, self.events(), self._metadata)

    def export_stacks(self, path: str, metric: str = "self_cpu_time_total") -> None:
        """Raises: stacks are not recorded."""
        raise NotImplementedError("export_stacks: rushlight records no stacks; use export_chrome_trace, or cProfile")
