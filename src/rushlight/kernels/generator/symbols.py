"""Stand-ins for arrays, which record what NumPy code does to them. What they cannot follow is `Untraceable`."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ..strides import dense_strides, is_dense_layout, memory_order
from ..tracing import Untraceable, positions_along
from . import graph
from .graph import Cells, Node, Shape
from .trace import Trace

Order = Sequence[int] | None  # the dims from the outermost in memory; None is row-major
BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i8", "f4", "f8"))


class Symbol(NDArrayOperatorsMixin):
    """It lies in memory, at `cells`; or it is yet to be computed, by a node; or it is a `base` that is yet to be
    computed, with dims of size 1 added or dropped. Any other view stores its base first.
    """

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, trace: Trace, source: Cells | Node | Symbol, order: Order = None, shape: Shape = ()) -> None:
        self.trace, self.source, self._order = trace, source, order
        self.shape, self.dtype = shape if isinstance(source, Symbol) else source.shape, source.dtype
        self.ndim, self.size, self.itemsize = len(self.shape), math.prod(self.shape), self.dtype.itemsize
        self.is_weak = False  # like a Python number, which takes the dtype of the array beside it

    @property
    def cells(self) -> Cells:
        if isinstance(source := self.source, Symbol):
            return source.cells.viewed(lambda x: x.reshape(self.shape, copy=False))
        if isinstance(source, Node):
            self.trace.store(cells := self.trace.temporary(self.shape, self.dtype, self._order), source)
            self.source = source = cells
        return source

    @property
    def base(self) -> Symbol | None:
        """What this is a view of, if that is yet to be computed."""
        return self.source if isinstance(self.source, Symbol) and isinstance(self.source.source, Node) else None

    @property
    def node(self) -> Node:
        return self.source if isinstance(self.source, Node) else graph.load(self.cells)

    @property
    def steps(self) -> Shape:
        """The strides, in elements, that it has or would have."""
        if self.base is not None:
            planned = Cells(None, self.dtype, self.base.shape, self.base.steps)
            return planned.viewed(lambda x: x.reshape(self.shape, copy=False)).strides
        return dense_strides(self.shape, self._order) if isinstance(self.source, Node) else self.cells.strides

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
            return Symbol(self.trace, self.base.laid_out(None), shape=self.shape)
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
        return self

    def conj(self) -> Symbol:
        return self

    # Reductions

    def sum(self, axis: Any = None, dtype: DTypeLike | None = None, keepdims: bool = False) -> Symbol:
        return np.add.reduce(self, axis, dtype, keepdims=keepdims)  # type: ignore[call-overload]

    def sum_in_order(self, dims: Shape, keepdim: bool) -> Symbol:
        """In float64, from the first cell to the last in row-major order."""
        total = self.trace.along("reduce", "add", graph.cast(self.node, FLOAT64), dims, in_order=True)
        return Symbol(self.trace, graph.cast(total, self.dtype)).without(() if keepdim else dims)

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

    def viewed(self, take: Callable[[np.ndarray], np.ndarray]) -> Symbol:
        if not isinstance(self.source, Cells) and (base := self if self.base is None else self.base).is_pending:
            planned = Cells(None, self.dtype, self.shape, self.steps)
            if _moving(view := planned.viewed(take)) == _moving(planned) and not view.offset:
                return base if view.shape == base.shape else Symbol(self.trace, base, shape=view.shape)
        return Symbol(self.trace, self.cells.viewed(take))

    @property
    def is_argument(self) -> bool:
        cells = self.source
        return isinstance(cells, Cells) and bool(
            cells.buffer and cells.buffer.slot < self.trace.arguments and cells.buffer.form == cells
        )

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
    base = next((x.base for x in arrays if x.base is not None), None)
    if base is not None and all(x.shape == arrays[0].shape for x in arrays):  # so `sqrt(sum(x))` is one kernel
        bases = [x.reshape(base.shape) if x.ndim or x.base is not None else x for x in operands]
        if all(x.base is None for x in bases):
            return mapped(bases, make).reshape(arrays[0].shape)
    node = make(*[x.node for x in operands])
    leader = next((x for x in operands if x.shape == node.shape and (x.is_pending or any(x.steps))), None)
    return Symbol(first.trace, node, None if leader is None else leader.order)


from . import functions, indexing, ufuncs  # noqa: E402  (they are written with what is above)
