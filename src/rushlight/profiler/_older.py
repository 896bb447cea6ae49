"""`autograd.profiler.profile`: the same profile, with other arguments and no schedule."""

from __future__ import annotations

from collections.abc import Callable

from . import profiler
from ._events import EventList, FunctionEvent, FunctionEventAvg, refuse_options


class profile(profiler.profile):
    """A block in which this thread's operators are timed, if it is `enabled`. `use_kineto` names the same recorder."""

    def __init__(
        self, enabled: bool = True, *, use_cuda: bool = False, use_device: str | None = None,
        record_shapes: bool = False, with_flops: bool = False, profile_memory: bool = False, with_stack: bool = False,
        with_modules: bool = False, use_kineto: bool = False, use_cpu: bool = True, experimental_config: object = None,
        acc_events: bool = False, custom_trace_id_callback: Callable[[], str] | None = None,
        post_processing_timeout_s: float | None = None, activity_filters: object = None,
    ) -> None:  # fmt: skip
        self.enabled = enabled
        if not enabled:
            super().__init__()
            return
        refuse_options("profile", activity_filters=activity_filters)
        super().__init__(
            activities=None if use_cpu else [], use_cuda=use_cuda or use_device not in (None, "cpu"),
            record_shapes=record_shapes, with_flops=with_flops, profile_memory=profile_memory, with_stack=with_stack,
            with_modules=with_modules, experimental_config=experimental_config, acc_events=acc_events,
            custom_trace_id_callback=custom_trace_id_callback, post_processing_timeout_s=post_processing_timeout_s,
        )  # fmt: skip

    def __enter__(self) -> profile | None:  # type: ignore[override]
        return super().__enter__() if self.enabled else None

    @property
    def function_events(self) -> EventList[FunctionEvent]:
        """Every call, in the order in which they began."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that were spent in any event."""
        return self.events().self_cpu_time_total

    @property
    def table(self) -> Callable[..., str]:
        """The `table` method of the events."""
        return self.events().table

    def total_average(self) -> FunctionEventAvg:
        """The sum of all events."""
        return self.events().total_average()

    def __str__(self) -> str:
        return self.table() if self._events and not self._is_running else repr(self)
