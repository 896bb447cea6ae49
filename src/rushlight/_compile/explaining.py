"""What `RUSHLIGHT_EXPLAIN=1` prints."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from ..core.dtypes import FROM_NUMPY
from ..core.pending import Node
from .graphs import Graph

if TYPE_CHECKING:
    from ..kernels.generator.trace import Trace


def is_on() -> bool:
    return os.environ.get("RUSHLIGHT_EXPLAIN", "") not in ("", "0")


def say(text: str) -> None:
    if is_on():
        print(text, file=sys.stderr)


def graph(title: str, graph: Graph, trace: Trace | None) -> None:
    if is_on():
        say(f"{title}\n{described(graph, trace)}")


def described(graph: Graph, trace: Trace | None) -> str:
    names = {node: f"in{number}" for number, node in enumerate(graph.inputs)}
    names |= {node: f"t{number}" for number, node in enumerate(graph.nodes)}

    def named(x: Node) -> str:
        if x.array is not None and not x.array.ndim:
            return f"{x.array.item():g}" if x.array.dtype.kind == "f" else str(x.array.item())
        return names.get(x) or f"constant{list(x.like.shape)}"

    rows = [(names[node], _typed(node), "") for node in graph.inputs if named(node) == names[node]]
    for node in graph.nodes:
        fate = "view" if node.primitive.is_view else "stored" if trace is None or node in graph.stored else "fused"
        rows.append(
            (f"{names[node]} = {node.primitive.name}({', '.join(map(named, node.operands))})", _typed(node), fate)
        )
    widths = [max([len(row[column]) for row in rows], default=0) for column in (0, 1)]
    lines = [f"  {step:{widths[0]}}  {kind:{widths[1]}}  {fate}".rstrip() for step, kind, fate in rows]
    how = "one at a time" if trace is None else f"stages: {len(trace.stages)}, bytes allocated: {trace.allocates:,}"
    return "\n".join([*lines, f"  gives {', '.join(map(named, graph.results))}; {how}"])


def _typed(node: Node) -> str:
    return f"{FROM_NUMPY[node.like.dtype]._name}{list(node.like.shape)}"
