"""Cutting a graph into stages. Nodes are computed only when they are stored, so whatever can share loops does."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..strides import dense_strides, is_dense_layout, memory_order
from ..tracing import Untraceable
from . import graph, is_large
from .graph import Buffer, Cells, Node, Shape, Sweep, ancestors

_MOST_NODES = 1000  # in a kernel, which would take too long to compile
_WORTH_SPLITTING = 1 << 17  # cells of a reduction
_PIECE = 1 << 14  # cells that one thread reduces by itself
_ENOUGH_PIECES = 16
_ROW = 128  # neighbouring results are reduced side by side, and so make only one piece


class Group(NamedTuple):
    """A stage that is one kernel: stores and requirements that share their loops."""

    sweep: Sweep
    sinks: list[Node]


class Call(NamedTuple):
    """A stage that is left to NumPy: `function(*inputs, out=...)`, with the array in a slot as `out`.

    If it `allocates`, it gives its result instead, or None to fail.
    """

    function: Callable[..., object]
    inputs: Sequence[Cells]
    out: int
    allocates: bool


class Job(NamedTuple):
    """A stage that is a hand-written kernel. It is fitted to its operands' strides, and so needs only their starts."""

    launch: Callable[..., object]
    operands: Sequence[Cells]
    source: object  # what the launch was made from


class Trace:
    """The stages of one call. Its slots hold the arguments, and then the constants and temporaries of `extras`."""

    def __init__(self, arguments: int, faithful: bool) -> None:
        self.arguments, self.faithful = arguments, faithful
        self.is_exact = True  # whether the kernels give NumPy's very bits
        self.cells = 0  # the size of the primitive that is being traced, if the trace is of several
        self.stages: list[Group | Call | Job] = []
        self.extras: list[Buffer | np.ndarray] = []
        self.results: int | tuple[int, ...] = ()
        self._assumptions: list[Node] = []
        self._stored: dict[Node, Node] = {}

    @property
    def has_kernels(self) -> bool:
        return not all(isinstance(stage, Call) for stage in self.stages)

    @property
    def writes_arguments(self) -> bool:
        sinks = [sink for stage in self.stages if isinstance(stage, Group) for sink in stage.sinks]
        return any(sink.slot is not None and sink.slot < self.arguments for sink in sinks)

    @property
    def is_sure(self) -> bool:
        """Whether it is all generated kernels, none of which can fail."""
        sinks = [sink for stage in self.stages if isinstance(stage, Group) for sink in stage.sinks]
        can_fail = any(node.op in ("require", "checked") for node in ancestors(sinks))
        return not can_fail and all(isinstance(stage, Group) for stage in self.stages)

    @property
    def allocates(self) -> int:
        """The bytes of all its temporaries, the results among them."""
        used = {slot for stage in self.stages for slot in slots_of(stage)}
        return sum([x.size * x.dtype.itemsize for x in self.extras if isinstance(x, Buffer) and x.slot in used])

    @property
    def nbytes(self) -> int:
        return 2048 * len(self.stages) + sum([x.nbytes for x in self.extras if isinstance(x, np.ndarray)])

    def may_round(self, cells: int) -> bool:
        """Whether a kernel may round as NumPy would not, in an operation on so many cells."""
        if self.faithful and is_large(max(cells, self.cells)):
            raise Untraceable  # the twin has a kernel of its own for this part
        self.is_exact = self.faithful
        return not self.faithful

    def given(self, x: np.ndarray, slot: int | None = None) -> Cells:
        """The cells of an argument, or else of a constant."""
        if any(stride % x.itemsize for stride in x.strides):
            raise Untraceable
        if slot is None:
            slot = self.arguments + len(self.extras)
            self.extras.append(x)
        buffer = Buffer(slot, x.size, x.dtype, False)
        buffer.form = Cells(buffer, x.dtype, x.shape, tuple([stride // x.itemsize for stride in x.strides]))
        return buffer.form

    def temporary(self, shape: Shape, dtype: np.dtype, order: Sequence[int] | None = None) -> Cells:
        self.extras.append(buffer := Buffer(self.arguments + len(self.extras), math.prod(shape), dtype, True))
        return Cells(buffer, dtype, shape, dense_strides(shape, order))

    def stored(self, x: Node) -> Node:
        """The same values, from memory."""
        if x not in self._stored:
            self.store(cells := self.temporary(x.shape, x.dtype), x)
            self._stored[x] = graph.load(cells)
        return self._stored[x]

    def settled(self, x: Node) -> Node:
        """The same values, free of any sweep. The results of its reductions are stored, and the rest stays a map."""
        if x.sweep is None:
            return x
        if x.op == "scan" or x.shape != x.sweep.space or x.op == "reduce":
            return self.stored(x)
        return Node(x.op, x.dtype, x.shape, [self.settled(each) for each in x.operands], x.detail, cost=x.own_cost)

    def slot_of(self, cells: Cells) -> int:
        """A slot that holds just these cells as an array, or a copy of them."""
        buffer = cells.buffer
        if buffer and not buffer.form and not cells.offset and math.prod(cells.shape) == buffer.size:
            buffer.form = cells if is_dense_layout(cells.shape, cells.strides) else None
        if buffer and buffer.form and buffer.form.is_like(cells) and buffer.form.dtype == cells.dtype:
            return buffer.slot
        copy = self.temporary(cells.shape, cells.dtype, cells.order)
        self.store(copy, graph.load(cells))
        return self.slot_of(copy)

    def map(
        self, op: str, dtype: np.dtype, operands: Sequence[Node], detail: tuple[object, ...] = (), cost: int = 1
    ) -> Node:
        shapes = {x.shape for x in operands} - {()}
        shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
        sweep = next((x.sweep for x in operands if x.sweep and shape in (x.sweep.space, x.sweep.kept)), None)

        def fits(x: Node) -> bool:
            if x.sweep:
                return x.sweep == sweep
            is_repeated = x.shape[-1:] == shape[-1:] and 8 * math.prod(x.shape) <= math.prod(shape)
            return not (is_repeated and x.cost > 4 and x.shape)

        return Node(
            op,
            dtype,
            shape,
            [x if fits(x) else self.settled(x) if x.sweep else self.stored(x) for x in operands],
            detail,
            cost=cost,
        )

    def along(self, op: str, ufunc: str, x: Node, dims: Shape, in_order: bool, cost: int = 1) -> Node:
        """A reduction, which keeps its dims with a size of 1, or a scan."""
        sweep = Sweep(x.shape, tuple([dim for dim in dims if x.shape[dim] > 1]))
        x = x if x.sweep == sweep else self.settled(x)
        if not in_order and not x.sweep and (pieces := self._in_pieces(ufunc, x, sweep)):
            return pieces
        return Node(op, x.dtype, sweep.kept if op == "reduce" else x.shape, [x], (ufunc, in_order), sweep, cost)

    def _in_pieces(self, ufunc: str, x: Node, sweep: Sweep) -> Node | None:
        """A reduction to few results has nothing to share among threads, unless it is done in two steps."""
        cells, results = math.prod(x.shape), math.prod(sweep.kept)
        loads = [node.cells for node in ancestors([x]) if node.op == "load" and node.shape == x.shape]
        if cells < _WORTH_SPLITTING or not loads or not sweep.dims:
            return None
        order = [dim - len(x.shape) for dim in memory_order(x.shape, loads[0].strides) if x.shape[dim] > 1]
        abreast = min(results, _ROW) if order[-1] not in sweep.dims else 1
        dim = next(dim for dim in order if dim in sweep.dims)
        size, after = x.shape[dim], (slice(None),) * (-1 - dim)
        length = max(max(_PIECE * size * results // (cells * abreast), 1), 32 * (abreast > 1))
        if results >= _ENOUGH_PIECES * abreast or (whole := size // length) < 2:
            return None
        partial = self.temporary((-(-size // length), *sweep.kept), x.dtype)

        def cut(a: np.ndarray) -> np.ndarray:
            head = a[(slice(None),) * (a.ndim + dim) + (slice(whole * length),)]
            pieces = head.reshape(*a.shape[:dim], whole, length, *a.shape[dim:][1:], copy=False)
            return np.moveaxis(pieces, dim - 1, 0)

        for part, take in (slice(whole), cut), (slice(whole, None), lambda a: a[None, ..., whole * length :, *after]):
            if part.start is None or size % length:
                piece = graph.viewed(x, take)
                inner = Sweep(piece.shape, tuple([dim for dim in sweep.dims if piece.shape[dim] > 1]))
                total = Node("reduce", x.dtype, inner.kept, [piece], (ufunc, False), inner)
                self.store(partial.viewed(lambda a: a[part]), total)
        total = self.stored(self.along("reduce", ufunc, graph.load(partial), (-len(partial.shape),), False))
        return graph.load(total.cells.viewed(lambda a: a[0, ...]))

    def call(
        self, function: Callable[..., object], inputs: Sequence[Cells], out: Cells, allocates: bool = False
    ) -> None:
        stage = Call(function, [self._viewable(cells) for cells in inputs], self.slot_of(out), allocates)
        self.check_assumptions()
        self.stages.append(stage)

    def launch(self, launch: Callable[..., object], operands: Sequence[Cells], source: object) -> None:
        if not all(cells.buffer and (cells.buffer.is_dense or not cells.offset) for cells in operands):
            raise Untraceable
        self.check_assumptions()
        self.stages.append(Job(launch, operands, source))

    def _viewable(self, cells: Cells) -> Cells:
        """The cells, or a copy if a plan could not take them as a view of the array in a slot."""
        if cells.buffer and (cells.buffer.is_dense or cells.buffer.form == cells):
            return cells
        self.store(copy := self.temporary(cells.shape, cells.dtype, cells.order), graph.load(cells))
        return copy

    def assume(self, mask: Node) -> None:
        """Go on as if the mask were true everywhere. If it is not, the plan gives way to the twin."""
        self._assumptions.append(Node("require", mask.dtype, mask.shape, [mask]))

    def check_assumptions(self) -> None:
        while self._assumptions:
            self._add(self._assumptions.pop(0))

    def store(self, cells: Cells, x: Node, offset: Node | None = None, ufunc: str | None = None) -> None:
        assert cells.buffer is not None and np.broadcast_shapes(x.shape, cells.shape) == cells.shape
        operands = [graph.cast(x, cells.dtype), *([] if offset is None else [offset])]
        for i, each in enumerate(operands):
            fits = not each.sweep or (offset is None and cells.shape in (each.sweep.space, each.sweep.kept))
            if not fits or _crosses([each], cells, offset):
                operands[i] = self.stored(each)
        if not cells.buffer.is_temporary:  # the twin could not start again after that, so fail beforehand
            for node in ancestors(operands):
                if node.op == "checked":
                    self.assume(
                        Node("greater_equal", np.dtype(bool), node.shape, [node, graph.constant(0, node.dtype)])
                    )
        self.check_assumptions()
        self._add(Node("store", cells.dtype, cells.shape, operands, (cells, ufunc)))
        cells.buffer.version += 1

    def _add(self, sink: Node) -> None:
        """In a group all loads come before all stores. So a sink that joins one sees what was there before it."""
        if len(ancestors([sink])) > _MOST_NODES:
            raise Untraceable
        sweep, last = sink.sweep or Sweep(sink.shape, ()), self.stages[-1] if self.stages else None
        if (
            sink.op == "store" and len(sink.operands) > 1
        ):  # cells may be hit again along the dims that only `offset` has
            steps = sink.cells.steps(len(sink.shape))
            sweep = Sweep(sink.shape, tuple([d for d in range(-len(steps), 0) if sink.shape[d] > 1 and not steps[d]]))
        sinks = last.sinks if isinstance(last, Group) and last.sweep == sweep else []
        written = {each.cells.buffer: each for each in sinks if each.op == "store"}
        loads = [node for node in ancestors([sink]) if node.op == "load" and node.cells.buffer]
        age = {node: node.cells.buffer.version - node.detail[1] for node in loads}  # type: ignore[union-attr,operator]
        can_join = bool(sinks) and all(age[node] == (node.cells.buffer in written) for node in loads)
        if can_join and sink.op == "store":
            buffer, offset = sink.cells.buffer, (*sink.operands, None)[1]
            may_fail = any(each.op == "require" for each in sinks) and not (buffer and buffer.is_temporary)
            can_join = not (may_fail or buffer in written or _crosses(sinks, sink.cells, offset))
        if can_join and not any(_crosses([sink], each.cells, (*each.operands, None)[1]) for each in written.values()):
            sinks.append(sink)
        elif any(age.values()):
            raise Untraceable  # it needs values that have been overwritten
        else:
            self.stages.append(Group(sweep, [sink]))


def slots_of(stage: Group | Call | Job) -> list[int]:
    """Those that a stage reads or writes."""
    if isinstance(stage, Group):
        return sorted({node.slot for node in ancestors(stage.sinks) if node.slot is not None})
    cells, out = (stage.operands, []) if isinstance(stage, Job) else (stage.inputs, [stage.out])
    return [*[each.buffer.slot for each in cells if each.buffer], *out]


def _crosses(nodes: Sequence[Node], cells: Cells, offset: Node | None) -> bool:
    """Whether one turn of a loop may load what another stores."""
    loads = [node for node in ancestors(nodes) if node.op == "load" and node.cells.buffer is cells.buffer]
    return any(offset is not None or node.operands or not node.cells.is_like(cells) for node in loads)
