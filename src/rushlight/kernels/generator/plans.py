"""A trace as a Python function, which runs the stages and holds each temporary no longer than they need it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from types import CodeType

import numpy as np

from .. import memory
from ..loading import Unavailable
from ..native import jobs
from ..native.machine import TARGET
from ..strides import inverse, memory_order
from ..tracing import quiet
from . import Plan, loops
from .graph import Buffer, Cells
from .schedule import schedule
from .trace import Call, Group, Job, Trace, slots_of


def plan_for(trace: Trace) -> Plan:
    if not (TARGET.has_avx2 or TARGET.is_arm):
        raise Unavailable  # without fused multiply-adds, NumPy is the quicker
    names: dict[str, object] = {"quiet": quiet}
    statements: list[tuple[str, list[int]]] = []

    def viewed(cells: Cells, is_exact: bool = True) -> str:
        """An expression for the cells, or for any array that starts where they do."""
        assert cells.buffer is not None
        if cells.buffer.form == cells or not (is_exact or cells.offset):
            return f"x{cells.buffer.slot}"
        names[name := f"view{len(names)}"] = _viewer(cells)
        return f"{name}(x{cells.buffer.slot})"

    for number, stage in enumerate(trace.stages):
        if isinstance(stage, Group):
            nest, table, units, grain, slots = schedule(stage)
            names[f"f{number}"] = jobs.launcher(jobs.compiled(loops.job, nest, name="generated"), units, grain, table)
            statement = f"if f{number}({_listed(slots)}): return None"
        elif isinstance(stage, Job):
            names[f"f{number}"], slots = stage.launch, slots_of(stage)
            statement = f"f{number}({', '.join([viewed(cells, is_exact=False) for cells in stage.operands])})"
        else:
            names[f"f{number}"], slots, inputs = stage.function, slots_of(stage), ", ".join(map(viewed, stage.inputs))
            if stage.allocates:
                statement = f"if (x{stage.out} := f{number}({inputs})) is None: return None"
            else:
                statement = f"quiet().run(f{number}, {inputs}, out=x{stage.out})"
        statements.append((statement, slots))

    results = trace.results if isinstance(trace.results, tuple) else (trace.results,)
    made = {stage.out for stage in trace.stages if isinstance(stage, Call) and stage.allocates}
    last_use = {slot: number for number, (_, slots) in enumerate([*statements, ("", results)]) for slot in slots}
    lines = [f"def plan({_listed(range(trace.arguments))}):"]
    for number, (statement, slots) in enumerate(statements):
        extras = {slot: trace.extras[slot - trace.arguments] for slot in slots if slot >= trace.arguments}
        for slot, extra in extras.items():
            if not isinstance(extra, Buffer):
                names[f"x{slot}"] = extra
            elif slot not in made:
                made.add(slot)
                names[f"new{slot}"] = _allocator(extra)
                lines.append(f"x{slot} = new{slot}()")
        lines += statement, *[f"del x{slot}" for slot in extras if slot in made and last_use[slot] == number]
    lines.append(f"return {_listed(results)}{',' * isinstance(trace.results, tuple)}")
    exec(_code("\n ".join(lines)), names)
    return names.pop("plan")  # type: ignore[return-value]


def _listed(slots: Iterable[int]) -> str:
    return ", ".join([f"x{slot}" for slot in slots])


@functools.lru_cache(256)
def _code(source: str) -> CodeType:
    return compile(source, "<rushlight plan>", "exec")


def _viewer(cells: Cells) -> Callable[[np.ndarray], np.ndarray]:
    """For the cells of a dense array."""
    _, dtype, shape, steps, start = cells
    strides, offset = tuple([step * dtype.itemsize for step in steps]), start * dtype.itemsize
    if 0 in shape:  # it may start past the end of the array
        offset = 0
    return lambda x: np.ndarray(shape, dtype, x.ravel("K").view(np.uint8), offset, strides)


def _allocator(buffer: Buffer) -> Callable[[], np.ndarray]:
    _, dtype, shape, strides, _ = buffer.form or Cells(buffer, buffer.dtype, (buffer.size,), (1,))
    order = memory_order(shape, strides)
    empty = memory.empty if math.prod(shape) * dtype.itemsize >= memory.ALIGNED else np.empty
    make = functools.partial(empty, tuple([shape[dim] for dim in order]), dtype)
    back = inverse(order)
    return make if order == sorted(order) else lambda: make().transpose(back)
