"""A stretch of recorded primitives, and the two ways to run it: one at a time, or fused into a plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from ..core.dispatch import out_of_memory
from ..core.dtypes import dtype
from ..core.meta import frame_of, hollow, is_meta
from ..core.pending import Node
from ..core.primitive import Primitive, quiet
from ..core.symbolic import laid_out, on_symbols
from ..core.tensor import Array, Shape
from ..kernels import generator
from ..kernels.strides import memory_order
from ..ops.create import full_p

if TYPE_CHECKING:
    from ..kernels.generator.symbols import Symbol
    from ..kernels.generator.trace import Trace

ANCHOR = np.zeros(1)  # the first argument of every plan, so that a trace has a symbol even if its graph has no input


def in_order(results: Iterable[Node]) -> list[Node]:
    """The nodes and all that they depend on, each after its operands."""
    found: dict[Node, None] = {}
    waiting = [(node, False) for node in results][::-1]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            found[node] = None
        elif node not in found:
            waiting += (node, True), *[(each, False) for each in reversed(node.operands)]
    return list(found)


class Graph:
    """`nodes` are in an order in which they can run. Those that have an array, and are no inputs, are constants."""

    def __init__(self, inputs: Sequence[Node], nodes: Sequence[Node], results: Sequence[Node]) -> None:
        self.inputs, self.nodes, self.results = inputs, nodes, results
        self.stored: Container[Node] = ()  # those that have memory, in the latest trace

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        """One primitive at a time, as eager code would."""
        known = dict(zip(self.inputs, arrays))
        last_user = {each: node for node in self.nodes for each in node.operands if each not in self.results}
        for node in self.nodes:
            known[node] = value_of(node, lambda x: known.get(x, x.like))
            for each in node.operands:
                if last_user.get(each) is node:
                    known.pop(each, None)
        return [known[node] for node in self.results]

    def trace(self, arrays: Sequence[Array]) -> Trace | None:
        """Of a function of the `ANCHOR` and the inputs. None if the generator cannot follow the graph."""
        return generator.trace_of(self._on_symbols, (ANCHOR, *arrays), faithful=False)

    def _on_symbols(self, anchor: Symbol, *inputs: Symbol) -> tuple[Symbol, ...]:
        known, shared = dict(zip(self.inputs, inputs)), self._better_stored()
        for node in self.nodes:
            known |= {x: anchor.beside(x.like) for x in node.operands if x not in known}
            x = lowered(node.primitive, [known[arg] if type(arg) is Node else arg for arg in node.args], anchor)
            known[node] = x if node.primitive.is_view else _like(x, node.like)
            if node in shared:
                known[node].store()
        self.stored = {node for node, x in known.items() if x.is_stored} | {*self.results}
        results: list[Symbol] = []
        for node in self.results:  # last, so that they share their loops
            x = known[node].laid_out(memory_order(node.like.shape, node.like.strides))
            is_taken = any(x.store().buffer is each.store().buffer for each in results)
            results.append(x.copy("K") if is_taken else x)
            results[-1].store()
        return tuple(results)

    def _better_stored(self) -> set[Node]:
        """Nodes that would be computed again for each of their users: through overlapping views, or in later loops."""
        reads: defaultdict[Node, dict[tuple[Node, int], int]] = defaultdict(dict)
        barriers = 0
        for node in self.nodes:
            if not node.primitive.is_view:
                barriers += (is_barrier := not node.primitive.is_traced)
                for operand in node.operands:
                    whole = viewed_by(operand)
                    reads[whole][operand, barriers] = min(operand.like.size, whole.like.size)
                barriers += is_barrier
        return {node for node, sizes in reads.items() if sum(sizes.values()) > node.like.size and node.operands}


def viewed_by(node: Node) -> Node:
    """The node itself, unless it is a view."""
    while node.operands and node.primitive.is_view:
        node = node.operands[0]
    return node


def value_of(node: Node, array_of: Callable[[Node], Array]) -> Array:
    primitive, args = node.primitive, [array_of(arg) if type(arg) is Node else arg for arg in node.args]
    if primitive.is_view:
        return primitive.body(*args)
    try:
        return laid_out(np.asarray(quiet().run(primitive.compute, *args)), node.like.strides)
    except MemoryError as error:
        raise out_of_memory(primitive.name, error) from None


def lowered(primitive: Primitive, args: Sequence[object], anchor: Symbol) -> Symbol:
    if primitive.is_view:
        return cast("Symbol", primitive.body(*args))
    if primitive is not full_p:
        return on_symbols(primitive, args, anchor)
    shape, kind, value, order = cast("tuple[Shape, dtype, float | None, Shape | None]", args)
    filled = np.full_like(cast(Array, anchor), 0 if value is None else value, kind._numpy, "C", shape=shape)
    return cast("Symbol", filled).laid_out(order)


def traced_alone(primitive: Primitive, args: Sequence[object]) -> tuple[Array | None, bool]:
    """A meta array like the result of its generated kernel, which eager code gets; and whether that cannot fail."""
    places, likes = [i for i, x in enumerate(args) if type(x) is np.ndarray or is_meta(x)], []

    def alone(anchor: Symbol, *symbols: Symbol) -> Symbol:
        given = dict(zip(places, symbols))
        x = lowered(primitive, [given.get(i, arg) for i, arg in enumerate(args)], anchor)
        likes.append(hollow(x.shape, x.dtype, memory_order(x.shape, x.strides)))
        return x

    trace = generator.trace_of(alone, (ANCHOR, *[frame_of(cast(Array, args[i])) for i in places]), faithful=False)
    return (None, False) if trace is None else (likes[0], trace.is_sure)


def _like(x: Symbol, like: Array) -> Symbol:
    """Views of it were checked against the layout that was promised."""
    if all(size == 1 or given == wanted for size, given, wanted in zip(x.shape, x.strides, like.strides)):
        return x
    return x.laid_out(memory_order(like.shape, like.strides))
