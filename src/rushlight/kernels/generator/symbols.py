"""Stand-ins for arrays, which record what NumPy code does to them. What they cannot follow is `Untraceable`."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ..strides import dense_strides, is_dense_layout, memory_order
from ..tracing import Untraceable, positions_along
from . import graph
from .graph import Cells, Node, Shape
from .trace import Trace

_CHEAP = 4  # instructions, which a view that repeats cells may repeat
Take = Callable[[np.ndarray], np.ndarray]
Order = Sequence[int] | None  # the dims from the outermost in memory; None is row-major
BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i8", "f4", "f8"))


class View(NamedTuple):
    """Of a symbol that was yet to be computed. Writing to it stores that symbol first."""

    of: Symbol
    take: Take
    planned: Cells  # where it would lie
    is_squeeze: bool  # whether it only adds and drops dims of size 1


class Symbol(NDArrayOperatorsMixin):
    """It lies in memory, at some `Cells`; or it is yet to be computed, by a `Node`; or it is a `View` of such a one."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, trace: Trace, source: Cells | Node | View, order: Order = None) -> None:
        self.trace, self.source, self._order = trace, source, order
        described = source.planned if isinstance(source, View) else source
        self.shape, self.dtype = described.shape, described.dtype
        self.ndim, self.size, self.itemsize = len(self.shape), math.prod(self.shape), self.dtype.itemsize
        self.nbytes = self.size * self.itemsize
        self.is_weak = False  # like a Python number, which takes the dtype of the array beside it

    @property
    def cells(self) -> Cells:
        if isinstance(source := self.source, View):
            self.source = source = source.of.cells.viewed(source.take)
        elif isinstance(source, Node):
            self.trace.store(cells := self.trace.temporary(self.shape, self.dtype, self._order), source)
            self.source = source = cells
        return source

    def store(self) -> Cells:
        """Compute it here, once for all who use it later."""
        return self.cells

    @property
    def is_stored(self) -> bool:
        return isinstance(self.source, Cells) or (isinstance(self.source, View) and not self.source.of.is_pending)

    @property
    def base(self) -> Symbol | None:
        """What this is but for dims of size 1, if that is yet to be computed."""
        view = self.source
        return view.of if isinstance(view, View) and view.is_squeeze and view.of.is_pending else None

    @property
    def node(self) -> Node:
        source = self.source
        whole = source.of.source if isinstance(source, View) else None
        if isinstance(whole, Node) and not whole.sweep and (whole.cost < _CHEAP or self.size <= math.prod(whole.shape)):
            with contextlib.suppress(ValueError):  # an operand cannot be reshaped
                return graph.viewed(whole, cast(View, source).take)
        return source if isinstance(source, Node) else graph.load(self.cells)

    @property
    def steps(self) -> Shape:
        """The strides, in elements, that it has or would have."""
        if isinstance(self.source, Node):
            return dense_strides(self.shape, self._order)
        return self.source.planned.strides if isinstance(self.source, View) else self.source.strides

    @property
    def order(self) -> Order:
        if not isinstance(self.source, Node):
            return None if (order := memory_order(self.shape, self.steps)) == sorted(order) else order
        return self._order

    @property
    def strides(self) -> Shape:
        return tuple([step * self.itemsize for step in self.steps])

    @property
    def flags(self) -> SimpleNamespace:
        is_contiguous = is_dense_layout(self.shape, self.steps) and self.order is None
        return SimpleNamespace(c_contiguous=is_contiguous, forc=is_contiguous, writeable=True)

    def __len__(self) -> int:
        return self.shape[0]

    def _unknown(self, *args: object, **kwargs: object) -> NoReturn:
        raise Untraceable

    __array__ = __bool__ = __float__ = __index__ = __iter__ = _unknown

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> object:
        if ufunc.signature is not None:  # it works on whole matrices
            raise Untraceable
        return ufuncs.METHODS[method](self.trace, ufunc, *inputs, **options)

    def __array_function__(self, function: Callable[..., object], types: object, args: Any, kwargs: Any) -> object:
        """Many of NumPy's own implementations only call methods."""
        if (own := functions.FUNCTIONS.get(function)) is not None:
            return own(self.trace, *args, **kwargs)
        return inspect.unwrap(function)(*args, **kwargs)

    def beside(self, x: np.ndarray) -> Symbol:
        """Any array as a symbol of the same trace."""
        return lifted(self.trace, x)

    def called(self, function: Callable[..., object], inputs: Sequence[Symbol], like: np.ndarray) -> Symbol:
        """What a function that is not traced gives, in the layout of `like`."""
        out = self.trace.temporary(like.shape, like.dtype, memory_order(like.shape, like.strides))
        self.trace.call(function, [x.cells for x in inputs], out, allocates=True)
        return Symbol(self.trace, out)

    def launch(self, launch: Callable[..., object], operands: Sequence[np.ndarray], source: object) -> None:
        """Have a hand-written kernel fill this temporary."""
        cells = [x.cells if isinstance(x, Symbol) else self.trace.given(x) for x in operands]
        self.trace.launch(launch, cells, source)

    def counting(self, shape: Shape, dtype: np.dtype) -> Symbol:
        return Symbol(self.trace, Cells(None, dtype, shape, dense_strides(shape)))

    # Maps

    def derived(self, op: str, dtype: np.dtype, detail: tuple[object, ...] = (), cost: int = 1) -> Symbol:
        return mapped([self], lambda x: Node(op, dtype, x.shape, [x], detail, cost=cost))

    def astype(self, dtype: DTypeLike, order: str = "K", *, copy: bool = True) -> Symbol:
        dtype = np.dtype(dtype)
        if not copy and dtype == self.dtype and not self.is_weak and (order == "K" or self.flags.c_contiguous):
            return self
        result = mapped([self], lambda x: graph.cast(x, dtype))
        return result.laid_out(None) if order == "C" else result

    def copy(self, order: str = "C") -> Symbol:
        return self.astype(self.dtype, order)

    def laid_out(self, order: Order) -> Symbol:
        """A result that nothing else refers to yet, with its dims in this order."""
        order = None if order is None or list(order) == sorted(order) else order
        if order is None and self.base is not None:
            return self.base.laid_out(None).reshape(self.shape)
        if isinstance(self.source, Cells) and self.is_temporary and self.steps == dense_strides(self.shape, order):
            return self
        return Symbol(self.trace, self.node, order)

    def view(self, dtype: DTypeLike | None = None) -> Symbol:
        if (dtype := np.dtype(dtype or self.dtype)).itemsize != self.itemsize:
            raise Untraceable
        if isinstance(self.source, Cells):
            return Symbol(self.trace, self.source._replace(dtype=dtype))
        return self.astype(np.uint8).view(dtype) if self.dtype == BOOL else self.derived("view", dtype)

    def clip(self, low: object = None, high: object = None) -> Symbol:
        raised = self if low is None else np.maximum(low, self)  # type: ignore[call-overload]
        return raised if high is None else np.minimum(high, raised)  # type: ignore[call-overload]

    def polynomial(self, coefficients: Sequence[float]) -> Symbol | None:
        """With fused multiply-adds. None if that is not allowed."""
        if not self.trace.may_round(self.size):
            return None
        return self.derived("polynomial", self.dtype, tuple(map(float, coefficients)), len(coefficients))

    @property
    def real(self) -> Symbol:
        if self.dtype.kind == "c":
            raise Untraceable
        return self

    def conj(self) -> Symbol:
        return self.real

    # Reductions

    def sum(self, axis: Any = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Symbol:
        return np.add.reduce(self, axis, dtype, keepdims=keepdims)  # type: ignore[call-overload]

    def sum_in_order(self, dims: Shape, keepdim: bool) -> Symbol:
        """In float64, from the first cell to the last in row-major order."""
        total = self.trace.along("reduce", "add", graph.cast(self.node, FLOAT64), dims, in_order=True)
        return Symbol(self.trace, graph.cast(total, self.dtype)).without(() if keepdim else dims)

    def carried(self, factors: object, dim: int) -> Symbol:
        """Each cell, plus the one before it in the result times that one's factor."""
        if not self.trace.may_round(self.size):
            raise Untraceable
        operands = [self.trace.settled(x.node) for x in (self, lifted(self.trace, factors))]
        sweep = graph.Sweep(self.shape, (dim,) * (self.shape[dim] > 1))
        return Symbol(self.trace, Node("scan", self.dtype, self.shape, operands, ("add", True), sweep))

    def max(self, axis: Any = None, **options: Any) -> Symbol:
        return np.maximum.reduce(self, axis, **options)

    def min(self, axis: Any = None, **options: Any) -> Symbol:
        return np.minimum.reduce(self, axis, **options)

    def _first(self, ufunc: str, axis: int, keepdims: bool = False) -> Symbol:
        dim, x = axis % self.ndim - self.ndim, Symbol(self.trace, self.node)
        best = Symbol(self.trace, self.trace.along("reduce", ufunc, x.node, (dim,), False))
        places = np.where((x == best) | (x != x), positions_along(x, dim), x.shape[dim])  # type: ignore[arg-type]
        return places.min(dim, keepdims=keepdims).astype(INT64)

    argmax, argmin = functools.partialmethod(_first, "maximum"), functools.partialmethod(_first, "minimum")

    def all(self, axis: None = None, out: None = None) -> bool:
        """Code asks this to rule out a rare case. The kernel rules it out too, and else gives way to the twin."""
        if axis is not None:
            raise Untraceable
        self.trace.assume(graph.cast((self.base if self.base is not None else self).node, BOOL))
        return True

    def any(self, axis: None = None, out: None = None) -> bool:
        return not np.logical_not(self).all(axis)

    # Views

    def viewed(self, take: Take) -> Symbol:
        view = self.source
        if isinstance(view, Cells) or (isinstance(view, View) and not view.of.is_pending):
            return Symbol(self.trace, self.cells.viewed(take))
        of, whole = (view.of, lambda x: take(view.take(x))) if isinstance(view, View) else (self, take)
        planned = (before := Cells(None, self.dtype, of.shape, of.steps)).viewed(whole)
        is_squeeze = _moving(planned) == _moving(before) and not planned.offset
        if is_squeeze and planned.shape == of.shape:
            return of
        return Symbol(self.trace, View(of, whole, planned, is_squeeze))

    @property
    def is_argument(self) -> bool:
        cells = self.source
        return isinstance(cells, Cells) and bool(
            cells.buffer and cells.buffer.slot < self.trace.arguments and cells.buffer.form == cells
        )

    @property
    def is_constant(self) -> bool:
        buffer = self.source.buffer if isinstance(self.source, Cells) else None
        return buffer is not None and not buffer.is_temporary and buffer.slot >= self.trace.arguments

    @property
    def is_temporary(self) -> bool:
        return bool((buffer := self.cells.buffer) and buffer.is_temporary)

    @property
    def is_pending(self) -> bool:
        return isinstance(self.source, Node)

    def without(self, dims: Shape) -> Symbol:
        return self.squeeze(dims) if dims else self

    def reshape(self, *shape: Any, copy: bool | None = None) -> Symbol:
        try:
            return self.viewed(lambda x: x.reshape(*shape, copy=False))
        except ValueError:
            if copy is False or self.flags.c_contiguous:
                raise
        return self.copy().reshape(*shape)

    def squeeze(self, axis: Any = None) -> Symbol:
        return self.viewed(lambda x: x.squeeze(axis))

    def transpose(self, *order: Any) -> Symbol:
        return self.viewed(lambda x: x.transpose(*order))

    def swapaxes(self, first: int, second: int) -> Symbol:
        return self.viewed(lambda x: x.swapaxes(first, second))

    def restride(self, shape: Shape, strides: Sequence[int], offset: int) -> Symbol:
        """Both count bytes."""
        steps = tuple([stride // self.itemsize for stride in strides])
        cells = self.cells
        return Symbol(
            self.trace, cells._replace(shape=shape, strides=steps, offset=cells.offset + offset // self.itemsize)
        )

    # Indexing

    def take(self, indices: object, axis: int | None = None) -> Symbol:
        return self.reshape(-1)[indices] if axis is None else self[*[slice(None)] * (axis % self.ndim), indices]

    def __getitem__(self, key: Any) -> Symbol:
        if (items := _basic(key)) is not None:
            return self.viewed(lambda x: x[items])
        return Symbol(self.trace, graph.load(*indexing.picked(self, key)))

    def __setitem__(self, key: Any, value: object) -> None:
        cells, offset = indexing.picked(self, key) if _basic(key) is None else (self[key].cells, None)
        self.trace.store(cells, lifted(self.trace, value, self.dtype).node, offset)


def _moving(cells: Cells) -> list[tuple[int, int]]:
    return [dim for dim in zip(cells.shape, cells.strides) if dim[0] != 1]


def _basic(key: object) -> tuple[Any, ...] | None:
    """A key that gives a view, in a form that gives no scalar."""
    items = key if isinstance(key, tuple) else (key,)
    if all(item is None or item is ... or type(item) in (int, slice) for item in items):
        return items if ... in items else (*items, ...)
    return None


def lifted(trace: Trace, x: object, dtype: np.dtype | None = None) -> Symbol:
    """Any operand as a symbol. A Python number takes `dtype`."""
    if isinstance(x, Symbol):
        return x
    array = np.asarray(x, dtype if type(x) in (int, float) else None)
    if not array.ndim:
        return Symbol(trace, graph.constant(array, array.dtype))
    if (
        array.dtype.kind == "i"
        and array.size == max(array.shape)
        and np.array_equal(array.ravel(), np.arange(array.size))
    ):
        return Symbol(trace, Cells(None, array.dtype, array.shape, dense_strides(array.shape)))
    return Symbol(trace, trace.given(array))


def mapped(operands: Sequence[Symbol], make: Callable[..., Node]) -> Symbol:
    """The result of `make(*nodes)`, laid out like the first operand that has its whole shape."""
    first, arrays = operands[0], [x for x in operands if x.ndim or x.base is not None]
    base = next((x.base for x in arrays if x.base is not None and x.base.node.sweep), None)
    if base is not None and all(x.shape == arrays[0].shape for x in arrays):  # so `sqrt(sum(x))` is one kernel
        bases = [x.reshape(base.shape) if x.ndim or x.base is not None else x for x in operands]
        if all(x.base is None or not x.base.node.sweep for x in bases):
            return mapped(bases, make).reshape(arrays[0].shape)
    node = make(*[x.node for x in operands])
    leader = next((x for x in operands if x.shape == node.shape and (x.is_pending or any(x.steps))), None)
    return Symbol(first.trace, node, None if leader is None else leader.order)


from . import functions, indexing, ufuncs  # noqa: E402  (they are written with what is above)
