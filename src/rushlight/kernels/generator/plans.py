"""A trace as a function: it allocates the temporaries and runs the stages."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from .. import memory
from ..loading import Unavailable
from ..native import jobs
from ..native.machine import TARGET
from ..strides import inverse, memory_order
from . import Plan, loops
from .graph import Buffer, Cells
from .schedule import schedule
from .trace import Call, Group, Trace


def plan_for(trace: Trace) -> Plan:
    if not (TARGET.has_avx2 or TARGET.is_arm):
        raise Unavailable  # without fused multiply-adds, NumPy is the quicker
    makers = [_allocator(each) if isinstance(each, Buffer) else each.view for each in trace.extras]
    stages = [_kernel(stage) if isinstance(stage, Group) else _numpy(stage) for stage in trace.stages]
    results = trace.results

    if len(makers) == len(stages) == 1 and results == trace.arguments:
        (make,), (stage,) = makers, stages
        return lambda *args: None if stage(*args, out := make()) else out

    def run(*args: object) -> object:
        slots = (*args, *[make() for make in makers])
        for stage in stages:
            if stage(*slots):
                return None
        return tuple([slots[slot] for slot in results]) if isinstance(results, tuple) else slots[results]

    return run


def _allocator(buffer: Buffer) -> Callable[[], np.ndarray]:
    _, dtype, shape, strides, _ = buffer.form or Cells(buffer, buffer.dtype, (buffer.size,), (1,))
    order = memory_order(shape, strides)
    empty = memory.empty if math.prod(shape) * dtype.itemsize >= memory.SMALLEST else np.empty
    make = functools.partial(empty, tuple([shape[dim] for dim in order]), dtype)
    back = inverse(order)
    return make if order == sorted(order) else lambda: make().transpose(back)


def _kernel(group: Group) -> jobs.Launch:
    nest, table, units, grain = schedule(group)
    return jobs.launcher(jobs.compiled(loops.job, nest, name="generated"), units, grain, table)


def _numpy(call: Call) -> jobs.Launch:
    function, inputs, out = call
    return lambda *slots: function(*[slots[slot] for slot in inputs], out=slots[out]) is None
