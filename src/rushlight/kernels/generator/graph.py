"""What tracing records: nodes that compute, over cells that lie in buffers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from typing import cast as cast_type

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..strides import is_dense_layout, joint_shape, memory_order, reduced
from ..tracing import Untraceable

Shape = tuple[int, ...]

_ON_THE_SIGN = "negative", "absolute", "copysign"
_ORIGIN = np.zeros(1, np.uint8)
_ORIGIN_ADDRESS = _ORIGIN.__array_interface__["data"][0]


class Buffer:
    """An array that a plan has at hand: an argument, a constant, or a temporary of its own."""

    def __init__(self, slot: int, size: int, dtype: np.dtype, is_temporary: bool) -> None:
        self.slot, self.size, self.dtype, self.is_temporary = slot, size, dtype, is_temporary
        self.version = 0  # counts the stores
        self.form: Cells | None = None  # the array's shape and strides, once they matter

    @property
    def is_dense(self) -> bool:
        return self.form is None or is_dense_layout(self.form.shape, self.form.strides)


class Cells(NamedTuple):
    """A view of a buffer, counted in elements. With no buffer, each cell holds its own offset."""

    buffer: Buffer | None
    dtype: np.dtype
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def order(self) -> list[int]:
        return memory_order(self.shape, self.strides)

    def viewed(self, take: Callable[[np.ndarray], np.ndarray]) -> Cells:
        """NumPy works out the view, on bytes that are not there. So `take` must never copy."""
        view = take(as_strided(_ORIGIN, self.shape, self.strides))
        moved = view.__array_interface__["data"][0] - _ORIGIN_ADDRESS
        return Cells(self.buffer, self.dtype, view.shape, view.strides, self.offset + moved)

    def steps(self, ndim: int) -> Shape:
        """The strides when broadcast to so many dims: 0 wherever the view stands still."""
        own = [stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides)]
        return (*[0] * (ndim - len(own)), *own)[-ndim or len(own) :]

    def is_like(self, other: Cells) -> bool:
        ndim = len(self.shape)
        return (self.offset, self.shape, self.steps(ndim)) == (other.offset, other.shape, other.steps(ndim))


class Sweep(NamedTuple):
    """The shape that reductions or scans go over, and the dims along which they do, counted from the end."""

    space: Shape
    dims: Shape

    @property
    def kept(self) -> Shape:
        return reduced(self.space, self.dims, True)


class Node:
    """An array that has not been computed. Its shape broadcasts with those of its users, as in NumPy.

    op            operands          detail
    a ufunc       its own
    where, cast   their own
    view          x                                 the same bits as another dtype
    polynomial    x                 coefficients
    needed        mask, x                           x, which need not be computed where the mask is false
    checked       index, size                       the index counted from 0; the kernel fails if it is out of range
    constant                        a NumPy number
    number                          a slot          an argument that is a float
    load          [offset]          Cells, version  each cell, or the one that lies `offset` from it
    reduce, scan  x                 ufunc, in order   out of order, a float32 sum adds up short runs in float64
    scan          x, factor                           each total is multiplied before it moves on
    store         x, [offset]       Cells, ufunc    the ufunc, if any, combines x with what is there
    require       mask                              the kernel fails unless it is true
    """

    __slots__ = ("cost", "detail", "dtype", "op", "operands", "shape", "sweep")

    def __init__(
        self, op: str, dtype: np.dtype, shape: Shape, operands: Sequence[Node] = (), detail: tuple[object, ...] = (),
        sweep: Sweep | None = None, cost: int = 1,
    ) -> None:  # fmt: skip
        if 0 in shape or dtype.char not in "?bBhHiIlLqQeEfd" or not dtype.isnative:
            raise Untraceable
        self.op, self.dtype, self.shape, self.operands, self.detail = op, dtype, shape, operands, detail
        self.sweep: Sweep | None = sweep or next((x.sweep for x in operands if x.sweep), None)  # that it depends on
        self.cost: int = cost + max([x.cost for x in operands], default=0)  # a rough count of instructions

    @property
    def own_cost(self) -> int:
        return self.cost - max([x.cost for x in self.operands], default=0)

    @property
    def cells(self) -> Cells:
        return cast_type(Cells, self.detail[0])

    @property
    def slot(self) -> int | None:
        """Of the plan's array or float that it uses."""
        if self.op == "number":
            return cast_type(int, self.detail[0])
        return self.cells.buffer.slot if self.op in ("load", "store") and self.cells.buffer else None


def constant(number: object, dtype: np.dtype) -> Node:
    return Node("constant", dtype, (), (), (np.array(number, dtype)[()],), cost=0)


def load(cells: Cells, offset: Node | None = None) -> Node:
    version = cells.buffer.version if cells.buffer else 0
    return Node("load", cells.dtype, cells.shape, [] if offset is None else [offset], (cells, version))


def cast(x: Node, dtype: np.dtype) -> Node:
    if x.dtype == dtype:
        return x
    if x.op == "constant":
        return constant(np.asarray(x.detail[0]).astype(dtype), dtype)
    widened = [each.operands[0] for each in x.operands if each.op == "cast" and each.operands[0].dtype == dtype]
    if dtype.char in "eE" and x.op in _ON_THE_SIGN and len(widened) == len(x.operands):
        return Node(x.op, dtype, x.shape, widened)  # there is nothing to round
    return Node("cast", dtype, x.shape, [x])


def ancestors(nodes: Iterable[Node]) -> list[Node]:
    """The nodes and all that they depend on, each after its operands."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for operand in node.operands:
                visit(operand)
            found[node] = None

    for node in nodes:
        visit(node)
    return list(found)


def viewed(x: Node, take: Callable[[np.ndarray], np.ndarray]) -> Node:
    """A view of a map is the map of the views. Dims along which a node is the same keep their size of 1."""
    shape = Cells(None, x.dtype, x.shape, (0,) * len(x.shape)).viewed(take).shape
    new: dict[Node, Node] = {}
    for node in ancestors([x]):
        operands, detail, shapes = [new[each] for each in node.operands], node.detail, []
        if node.op == "load":
            cells = node.cells._replace(shape=x.shape, strides=node.cells.steps(len(x.shape))).viewed(take)
            shapes.append(tuple([size if step else 1 for size, step in zip(shape, cells.strides)]))
            detail = cells._replace(shape=shapes[0]), detail[1]
        own = shape if node is x else joint_shape([*shapes, *[each.shape for each in operands]])
        new[node] = Node(node.op, node.dtype, own, operands, detail, cost=node.own_cost)
    return new[x]
