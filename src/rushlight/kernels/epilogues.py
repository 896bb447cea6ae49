"""Maps that a product applies to its result while that is still in registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from .generator.graph import Buffer, Cells, ancestors
from .generator.operations import applied
from .generator.schedule import Step
from .generator.trace import Group
from .native.code import Value, constant, either
from .strides import is_dense_layout

Epilogue = tuple[Step, ...]  # the last one gives the result
_LONGEST = 200  # steps, which the product's code has several times over


def epilogue_of(group: Group, product: Buffer) -> tuple[Epilogue, list[Cells]] | None:
    """For a map of the product, and of other arrays that lie just as it does. Those are given too."""
    (store, *others), nodes = group.sinks, ancestors(group.sinks)[:-1]
    if others or store.op != "store" or store.sweep or len(store.operands) > 1 or len(nodes) > _LONGEST:
        return None
    out, loads = store.cells, [node for node in nodes if node.op == "load"]
    if out.offset or out.dtype != product.dtype or not is_dense_layout(out.shape, out.strides):
        return None
    if any(node.operands or node.cells.buffer in (None, out.buffer) or not node.cells.is_like(out) for node in loads):
        return None
    if np.prod(out.shape) != product.size or any(node.op in ("number", "checked") for node in nodes):
        return None
    if {node.dtype for node in loads if node.cells.buffer is product} != {product.dtype}:
        return None
    operands = [node for node in loads if node.cells.buffer is not product]
    steps = []
    for node in nodes:
        op, detail = node.op, node.detail
        if op == "load":
            op, detail = ("load", (operands.index(node),)) if node in operands else ("product", ())
        elif op == "constant":
            detail = (np.asarray(detail[0]).tobytes(),)
        steps.append(Step(op, node.dtype, tuple(map(nodes.index, node.operands)), detail))
    return tuple(steps), [node.cells for node in operands]


def finished(steps: Sequence[Step], x: Value, load: Callable[[int, np.dtype], Value]) -> Value:
    """Write the steps for a vector of the product. `load` gives the same cells of another operand."""

    def value(i: int, known: dict[int, Value]) -> Value:
        if i not in known:
            known[i] = computed(steps[i], known).spread(x.lanes)
        return known[i]

    def computed(step: Step, known: dict[int, Value]) -> Value:
        match step.op:
            case "product":
                return x
            case "load":
                return load(step.cursor, step.dtype)
            case "constant":
                return constant(np.frombuffer(cast(bytes, step.detail[0]), step.dtype)[0].item(), step.dtype)
            case "needed":
                mask, costly = step.operands
                zeros = constant(0, step.dtype).spread(x.lanes)
                return either(value(mask, known).any(), lambda: [value(costly, dict(known))], lambda: [zeros])[0]
        return applied(step.op, step.dtype, step.detail, [value(i, known) for i in step.operands])

    return value(len(steps) - 1, {})
