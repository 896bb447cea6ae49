"""What a profile found: events, their sums by name, and the trace file. All times are in microseconds."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ._table import table_of

STEP = "ProfilerStep"


def refuse_options(name: str, **options: object) -> None:
    for option, value in options.items():
        if value:
            raise NotImplementedError(
                f"{name}: {option}={value!r} is not supported, as rushlight records only times, shapes and kernels on "
                "the CPU; leave it out"
            )


@dataclass
class Interval:
    """When an event began and ended, from the start of its recording."""

    start: float = 0.0
    end: float = 0.0

    def elapsed_us(self) -> float:
        """Its length."""
        return self.end - self.start


class Timed:
    """A row of a table: one call, or several."""

    key: str
    count: int
    input_shapes: list[list[int]]
    is_user_annotation = False
    self_cpu_time_total = 0.0
    device_time = device_time_total = self_device_time_total = 0.0  # there is no device, but scripts sort by these

    @property
    def cpu_time_total(self) -> float:
        """The time of all the calls, with that of the events inside them."""
        raise NotImplementedError

    @property
    def kernel_calls(self) -> int:
        """How many of the calls launched a kernel."""
        raise NotImplementedError

    @property
    def cpu_time(self) -> float:
        """The mean time of a call."""
        return self.cpu_time_total / (self.count or 1)


class FunctionEvent(Timed):
    """One call of an operator, one node of a backward pass, or one labelled block."""

    count = 1

    def __init__(
        self, id: int, name: str, thread: int, input_shapes: list[list[int]], cpu_parent: FunctionEvent | None
    ) -> None:
        self.id, self.trace_name, self.thread, self.input_shapes = id, name, thread, input_shapes
        self.name = self.key = f"{STEP}*" if name.startswith(f"{STEP}#") else name  # the steps share a row
        self.time_range, self.kernel_launches = Interval(), 0
        self._note: str | None = None
        self.cpu_parent = cpu_parent
        self.cpu_children: list[FunctionEvent] = []
        if cpu_parent is not None:
            cpu_parent.cpu_children.append(self)

    @property
    def cpu_time_total(self) -> float:
        return self.time_range.elapsed_us()

    @property
    def kernel_calls(self) -> int:
        return int(self.kernel_launches > 0)

    def _in_trace(self) -> dict[str, object]:
        details = {"Kernel launches": self.kernel_launches, "Input Dims": self.input_shapes, "Note": self._note}
        return {
            "ph": "X", "cat": "user_annotation" if self.is_user_annotation else "cpu_op", "name": self.trace_name,
            "pid": os.getpid(), "tid": self.thread, "ts": self.time_range.start, "dur": self.cpu_time_total,
            "args": {name: value for name, value in details.items() if value not in (None, [])},
        }  # fmt: skip

    def __repr__(self) -> str:
        return f"<FunctionEvent {self.name} cpu_time={self.cpu_time:.3f}us kernel_launches={self.kernel_launches}>"


class FunctionEventAvg(Timed):
    """The sum of several events."""

    def __init__(self, key: str, rows: Sequence[Timed], input_shapes: list[list[int]]) -> None:
        self.key, self._rows, self.input_shapes = key, rows, input_shapes
        self.count = sum(row.count for row in rows)
        self.self_cpu_time_total = sum(row.self_cpu_time_total for row in rows)
        self.is_user_annotation = any(row.is_user_annotation for row in rows)

    @property
    def cpu_time_total(self) -> float:
        return sum(row.cpu_time_total for row in self._rows)

    @property
    def kernel_calls(self) -> int:
        return sum(row.kernel_calls for row in self._rows)

    def __repr__(self) -> str:
        return f"<FunctionEventAvg {self.key} count={self.count} cpu_time={self.cpu_time:.3f}us>"


_Row = TypeVar("_Row", bound=Timed)


class EventList(list[_Row]):
    """Events in the order in which they began, or their sums."""

    @property
    def self_cpu_time_total(self) -> float:
        """The time that was spent in any of them."""
        return sum(row.self_cpu_time_total for row in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList[FunctionEventAvg]:
        """One sum for each name, or for each name and list of shapes."""
        refuse_options("key_averages", group_by_stack_n=group_by_stack_n, group_by_overload_name=group_by_overload_name)
        groups: dict[tuple[str, str], list[Timed]] = {}
        for row in self:
            groups.setdefault((row.key, str(row.input_shapes) if group_by_input_shapes else ""), []).append(row)
        return EventList(
            FunctionEventAvg(key, rows, rows[0].input_shapes if shapes else [])
            for (key, shapes), rows in groups.items()
        )

    def total_average(self) -> FunctionEventAvg:
        """The sum of all."""
        return FunctionEventAvg("Total", list(self), [])

    def table(
        self, sort_by: str | None = None, row_limit: int = 100, max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55, max_shapes_column_width: int | None = 80, header: str | None = None,
        top_level_events_only: bool = False, time_unit: str | None = None,
    ) -> str:  # fmt: skip
        """A row for each, with the greatest `sort_by` first. A `row_limit` of -1 shows all."""
        rows = [row for row in _sorted(self, sort_by) if not top_level_events_only or _is_top_level(row)]
        shown, widths = rows[:row_limit] if row_limit >= 0 else rows, (max_name_column_width, max_shapes_column_width)
        return table_of(shown, self.self_cpu_time_total, header, time_unit, *widths) if self else ""

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the events as JSON for Perfetto or chrome://tracing, compressed if the path ends in `.gz`."""
        write_trace(path, self, {})


def write_trace(path: str | os.PathLike[str], rows: Sequence[Timed], metadata: Mapping[str, object]) -> None:
    events = [row._in_trace() for row in rows if isinstance(row, FunctionEvent)]
    if len(events) < len(rows):
        raise TypeError("export_chrome_trace: averages have no place in time; export the profile, or its events()")
    text = json.dumps({**metadata, "schemaVersion": 1, "displayTimeUnit": "ms", "traceEvents": events}).encode()
    with open(path, "wb") as file:
        file.write(gzip.compress(text) if os.fspath(path).endswith(".gz") else text)


def _sorted(rows: Iterable[Timed], sort_by: str | None) -> list[Timed]:
    if sort_by is None:
        return list(rows)
    name = sort_by.replace("cuda", "device").replace("xpu", "device")
    try:
        return sorted(rows, key=lambda row: getattr(row, name), reverse=True)
    except AttributeError:
        raise AttributeError(
            f"table: cannot sort by {sort_by!r}; use self_cpu_time_total, cpu_time_total, cpu_time, count or "
            "kernel_calls"
        ) from None


def _is_top_level(row: Timed) -> bool:
    if isinstance(row, FunctionEventAvg):
        return any(map(_is_top_level, row._rows))
    return isinstance(row, FunctionEvent) and row.cpu_parent is None
