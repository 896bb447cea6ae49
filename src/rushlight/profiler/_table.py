"""Events as a table of text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._events import Timed

_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0}
_TITLES = "Name", "Self CPU %", "Self CPU", "CPU total %", "CPU total", "CPU time avg", "# of Calls", "Kernel Calls"


def table_of(
    rows: Sequence[Timed], total: float, header: str | None, unit: str | None, name_width: int | None,
    shapes_width: int | None,
) -> str:  # fmt: skip
    if unit is not None and unit not in _UNITS:
        raise ValueError(f"table: got time_unit={unit!r}; use 's', 'ms' or 'us'")

    def time(us: float) -> str:
        chosen = unit or next((name for name, size in _UNITS.items() if us >= size), "us")
        return f"{us / _UNITS[chosen]:.3f}{chosen}"

    def share_and_time(us: float) -> tuple[str, str]:
        return f"{us / (total or 1):.2%}", time(us)

    def cells(row: Timed) -> list[str]:
        times = *share_and_time(row.self_cpu_time_total), *share_and_time(row.cpu_time_total), time(row.cpu_time)
        shapes = [_cut(str(row.input_shapes), shapes_width)] * has_shapes
        return [_cut(row.key, name_width), *times, str(row.count), str(row.kernel_calls), *shapes]

    has_shapes = any(row.input_shapes for row in rows)
    grid = [[*_TITLES, *["Input Shapes"] * has_shapes], *map(cells, rows)]
    widths = [max(map(len, column)) for column in zip(*grid)]
    titles, *body = ["  ".join(map(str.rjust, line, widths)) for line in grid]
    rule = "  ".join("-" * width for width in widths)
    lines = [rule, titles, rule, *body, rule, f"Self CPU time total: {time(total)}", ""]
    return "\n".join(lines if header is None else [header, *lines])


def _cut(text: str, width: int | None) -> str:
    return text if width is None or len(text) <= width else f"{text[: max(width - 3, 0)]}..."
