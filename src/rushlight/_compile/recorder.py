"""The ambient level of one compiled call.

It puts off a large primitive that can share loops and cannot fail. Any other runs at once, so errors and random draws
come just where they would. What is put off is computed when its values are needed, before the memory that it reads is
written to, or when the call returns.
"""

from __future__ import annotations

import contextlib
import math
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar, cast

import numpy as np

from .. import kernels
from ..core.attributes import META
from ..core.dispatch import bind, write
from ..core.geometry import may_overlap
from ..core.pending import Node, Pending, is_pending, leaf
from ..core.primitive import GATHER, Primitive
from ..core.tensor import Array, Shape, Tensor, storage_of
from ..kernels import generator
from ..kernels.memo import Table
from ..ops.create import full_p
from . import explaining
from .graphs import ANCHOR, Graph, in_order, traced_alone
from .recording import Recording, covers, key_of, without_device
from .snapshots import Snapshots

_Result = TypeVar("_Result")

# Time, as the bytes of an intermediate that the cache could take and give back meanwhile.
_TO_RUN, _TO_SEE, _TO_PUT_OFF, _TO_TRACE = 1 << 17, 1 << 19, 3 << 18, 1 << 24  # a primitive
_TO_LAUNCH = 1 << 21  # a plan

_DEEPEST = 64  # chain of primitives, so that a kernel is quick to compile
_MOST_PENDING = 256
_LONGEST_WAIT = 2  # in large arrays that are made meanwhile. What is pending keeps its operands alive


class _Form:
    """The result of a primitive that can be put off, for one geometry of its operands. Plans know it by identity."""

    def __init__(self, like: Array) -> None:
        self.like = like


class _Plan(NamedTuple):
    run: generator.Plan
    allocates: int  # bytes


_forms: Table[_Form | None] = Table()
_plans: Table[_Plan] = Table()


class Recorder(Recording):
    """One that `is_careful` reads copies of the operands, since NumPy can write to memory without its knowing."""

    def __init__(self, name: str, is_careful: bool) -> None:
        self.name, self.is_careful, self.snapshots = name, is_careful, Snapshots()
        self.work, self.gain = _TO_RUN, -_TO_SEE  # the time that eager code would take, and how much of it was saved
        self.tracing = 0  # the time that went into new plans
        self._pending: list[weakref.ref[Pending]] = []
        self._clock = 0
        self._lock = threading.RLock()  # another thread may be handed a pending tensor, or write to an operand

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self.catch_up("the end of the call")

    def catch_up(self, reason: str) -> None:
        self.compute(self._alive(), reason)

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        self.work, self.gain = self.work + _TO_RUN, self.gain - _TO_SEE
        if primitive.is_view and is_pending(x := cast(Tensor, args[0])._data) and _is_deep(x):
            self.compute([x], "its length")
        return super().apply(primitive, args)

    def record(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        arrays = [x._data if isinstance(x, Tensor) else x for x in args]
        waiting = [x for x in arrays if type(x) is Pending]
        if len(self._pending) > _MOST_PENDING and len(alive := self._alive()) > _MOST_PENDING // 2:
            self.compute(alive, "its length")
        elif any(map(_is_deep, waiting)):
            self.compute(waiting, "its length")
        elif (form := self._form(primitive, arrays, waiting)) is not None:
            with self._lock:
                operands = [
                    self._node(x._data) if isinstance(x, Tensor) else x for x in without_device(primitive, args)
                ]
                result = self.pending(Node(primitive, operands, form.like, form))
                self._pending.append(weakref.ref(cast(Pending, result._data)))
            self.work, self.gain = self.work + form.like.nbytes, self.gain - _TO_PUT_OFF
            return result
        self.compute(waiting, primitive.name)
        result = bind(primitive, *args)
        self._count(result._data)
        return result

    def _form(self, primitive: Primitive, args: list[object], waiting: list[Pending]) -> _Form | None:
        if primitive is full_p:
            device, *args = args
            if device is META or args[2] is None or not generator.is_large(math.prod(cast(Shape, args[0]))):
                return None
        elif not primitive.is_traced or primitive.structure is GATHER:
            return None
        parts: list[object] = [kernels.threshold, primitive]
        largest = 0
        for x in args:
            if type(x) is np.ndarray or (type(x) is Pending and x.owner is self and _has_key(x)):
                parts += x.dtype, x.shape, x.strides
                largest = max(largest, x.size)
            elif hasattr(x, "strides") or (spelled := key_of((x,))) is None:
                return None
            else:
                parts.append(spelled)
        is_worth_it = waiting or primitive is full_p or generator.is_large(largest)
        if not (is_worth_it or generator.is_large(primitive.cells(*args))):
            return None
        try:
            return _forms[key := tuple(parts)]
        except KeyError:
            self.tracing += _TO_TRACE
            like, is_sure = traced_alone(primitive, [x.like if is_pending(x) else x for x in args])
            return _forms.keep(key, _Form(like) if like is not None and is_sure else None, 0)

    def _node(self, x: Array) -> Node:
        if is_pending(x):
            return cast(Node, x.node) if x.array is None else self._node(x.array)
        if not generator.is_large(x.size):
            return leaf(x.copy("K"))
        return leaf(self.snapshots.of(x) if self.is_careful else x, self._clock)

    def _count(self, new: Array) -> None:
        self.work += new.nbytes
        if generator.is_large(new.size):
            self._clock += 1
            with self._lock:
                stale = [x for x in self._alive() if cast(Node, x.node).since < self._clock - _LONGEST_WAIT]
                self.compute(stale, "the memory that it held")

    def write(self, dest: Tensor, source: Tensor) -> None:
        cells = dest._data
        if is_pending(cells) and cells.owner is self and covers(cells) and not source.is_meta:
            storage_of(dest).version += 1
            if is_pending(new := self.overwritten(cells, source)):
                cells.root.node = cast(Node, new.node)
            else:
                cells.root.resolve(new)
            return
        self.work, self.gain = self.work + _TO_RUN, self.gain - _TO_SEE - 2 * cells.nbytes
        self.compute([x._data for x in (dest, source) if is_pending(x._data)], "a write")
        write(dest, source)

    def make_way(self, arrays: Sequence[Array], reason: str) -> None:
        def reads(x: Pending) -> bool:
            leaves = [node.array for node in in_order([cast(Node, x.node)]) if node.array is not None]
            return any(may_overlap(read, each) for read in leaves for each in arrays)

        with self._lock:
            self.compute(list(filter(reads, self._alive())), reason)
            self.snapshots.forget(arrays)

    def lend(self, array: Array) -> None:
        self.is_careful = True
        self._count(array)

    def whole(self, name: str, function: Callable[..., _Result], args: Sequence[object]) -> _Result:
        self.compute([x._data for x in args if isinstance(x, Tensor) and is_pending(x._data)], name)
        return function(*args)

    def values(self, x: Pending, name: str) -> Array:
        self.compute([x], name)
        return cast(Array, x.array)

    def _alive(self) -> list[Pending]:
        with self._lock:
            alive = [x for reference in self._pending if (x := reference()) is not None and x.array is None]
            self._pending = [weakref.ref(x) for x in alive]
        return alive

    def compute(self, wanted: Sequence[Pending], reason: str) -> None:
        """Others that are still alive may be about to go, so they are stored only when they come up a second time."""
        if not wanted:
            return
        with self._lock:
            roots = {cast(Node, x.root.node): x.root for x in wanted if x.array is None}
            nodes = in_order(roots)
            if any(node.array is None and node.was_computed for node in nodes):
                roots |= {node: x for x in self._alive() if (node := cast(Node, x.node)) in nodes}
            results = [node for node in nodes if node in roots]
            for node, array in zip(results, self._run(nodes, results, reason) if nodes else ()):
                roots[node].resolve(array)
                node.become(array, self._clock)

    def _run(self, nodes: list[Node], results: list[Node], reason: str) -> Sequence[Array]:
        places: dict[int, int] = {}  # by the id of a node, or of its array: one load serves all who read that
        parts: list[Hashable] = [kernels.threshold]
        arrays: list[Array] = []
        saved = 0
        for node in nodes:
            if (x := node.array) is None:
                parts += node.key, *[places[id(each)] for each in node.operands]
                saved += 0 if node.was_computed or node.primitive.is_view else node.like.nbytes
                node.was_computed, places[id(node)] = True, len(parts)
                continue
            if id(x) not in places:
                arrays.append(x)
                parts += x.dtype, x.shape, x.strides
                places[id(x)] = len(parts)
            places[id(node)] = places[id(x)]
        if (plan := _plans.get(key := (*parts, None, *[places[id(node)] for node in results]))) is None:
            plan = self._plan(key, _graph(nodes, results), arrays, reason)
        self.gain -= _TO_LAUNCH
        with contextlib.suppress(MemoryError):  # the primitives can say which ran out
            if (found := plan.run(ANCHOR, *arrays)) is not None:
                self.gain += saved - plan.allocates
                return cast("Sequence[Array]", found)
        return _graph(nodes, results).run(arrays)

    def _plan(self, key: tuple[object, ...], graph: Graph, arrays: list[Array], reason: str) -> _Plan:
        is_alone = sum([not node.primitive.is_view for node in graph.nodes]) == 1  # then it may have a better kernel
        trace = None if is_alone else graph.trace(arrays)
        self.tracing += _TO_TRACE * len(graph.nodes)
        explaining.graph(f"compile: {self.name}: a stretch, ended by {reason}", graph, trace)
        plan = _Plan(generator.plan_for(trace, self.name), trace.allocates if trace else 0)
        return _plans.keep(key, plan, trace.nbytes if trace else 0)


def _graph(nodes: list[Node], results: list[Node]) -> Graph:
    """With one input for each array."""
    inputs: dict[int, Node] = {}
    for node in nodes:
        if node.array is not None:
            inputs.setdefault(id(node.array), node)
        node.replace_operands(lambda x: inputs.get(id(x.array), x))
    return Graph([*inputs.values()], [node for node in nodes if node.array is None], results)


def _is_deep(x: Pending) -> bool:
    return (node := x.node) is not None and node.depth >= _DEEPEST


def _has_key(x: Pending) -> bool:
    """Whether a plan can be found by the views that led to `x`."""
    return x.parent is None or ((node := x.node) is not None and node.key is not None and _has_key(x.parent))
