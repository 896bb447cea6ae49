"""Fitting the products of a trace to constant weights, and to the maps that follow them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, MutableMapping
from typing import cast

import numpy as np

from .epilogues import epilogue_of
from .generator.graph import Cells
from .generator.trace import Group, Job, Trace, slots_of
from .product import Product


def freeze(trace: Trace, packed: MutableMapping[Hashable, np.ndarray]) -> None:
    """`packed` keeps the weights' panels by their address, so the weights must live as long as those do."""
    results = trace.results if isinstance(trace.results, tuple) else [trace.results]
    users = Counter([*[slot for stage in trace.stages for slot in set(slots_of(stage))], *results])
    waiting, trace.stages = trace.stages[::-1], []
    while waiting:
        stage = waiting.pop()
        if isinstance(stage, Job) and isinstance(product := stage.source, Product):
            a, b, out, *_ = stage.operands
            assert out.buffer is not None
            group = waiting[-1] if waiting and users[out.buffer.slot] == 2 else None  # then nothing else reads it
            found = epilogue_of(group, out.buffer) if isinstance(group, Group) else None
            (epilogue, others), panels = found or ((), []), _panels(trace, product, b, packed)
            new = cast(Group, waiting.pop()).sinks[0].cells if found else out
            bias, scales = [new if cells == out else cells for cells in (stage.operands[3], stage.operands[-1])]
            plan = product.plan(b.dtype, out.dtype, is_packed=panels is not None, epilogue=epilogue)
            right, tables = b if panels is None else trace.given(panels), map(trace.given, plan.tables)
            stage = Job(plan.launch, [a, right, new, bias, *tables, scales, *others], None)
        trace.stages.append(stage)


def _panels(
    trace: Trace, product: Product, b: Cells, packed: MutableMapping[Hashable, np.ndarray]
) -> np.ndarray | None:
    """Half types stay as they are, at half the size."""
    if b.buffer is None or b.buffer.slot < trace.arguments or b.offset or b.dtype.char not in "fd":
        return None
    weights = trace.extras[b.buffer.slot - trace.arguments]
    if not isinstance(weights, np.ndarray) or not b.buffer.is_dense or product.terms[0] > 1:
        return None
    starts = np.unique(product.starts[:, 1]).tobytes()
    key = weights.ctypes.data, b.dtype, len(product.depth), product.columns, product.b_steps, starts
    if (panels := packed.get(key)) is None:
        packed[key] = panels = product.packed(weights)
    return panels
