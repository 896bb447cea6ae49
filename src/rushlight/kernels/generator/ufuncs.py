"""NumPy's ufuncs on symbols: called, reduced, accumulated, and applied at indices."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import EllipsisType

import numpy as np
from numpy.typing import DTypeLike

from ..tracing import Untraceable
from . import graph
from .graph import Node
from .indexing import picked
from .operations import COMBINERS, cost_of, is_exact
from .symbols import FLOAT32, FLOAT64, Symbol, lifted, mapped
from .trace import Trace


def _widened(dtype: np.dtype) -> np.dtype:
    """NumPy too computes with half types in float32."""
    return FLOAT32 if dtype.char in "eE" else dtype


def _promoted_as(x: object) -> np.dtype | type:
    if isinstance(x, Symbol):
        return float if x.is_weak else x.dtype
    return type(x) if type(x) in (int, float) else np.asarray(x).dtype


def _call(
    trace: Trace, ufunc: np.ufunc, *inputs: object, out: tuple[Symbol] | EllipsisType = ...,
    dtype: DTypeLike | None = None, order: str = "K",
) -> Symbol:  # fmt: skip
    given = [_promoted_as(x) for x in inputs]
    is_weak = all(isinstance(each, type) for each in given)
    signature = (*[None] * ufunc.nin, None if dtype is None else np.dtype(dtype))
    *takes, gives = ufunc.resolve_dtypes((*([FLOAT64] * ufunc.nin if is_weak else given), None), signature=signature)
    if len(set(takes)) > 1:
        raise Untraceable
    operands, name, inner = [lifted(trace, x, takes[0]) for x in inputs], ufunc.__name__, _widened(takes[0])
    cost, cells = cost_of(name, inner), max([x.size for x in operands])

    def make(*nodes: Node) -> Node:
        widened = [graph.cast(graph.cast(x, takes[0]), inner) for x in nodes]
        return graph.cast(trace.map(name, _widened(gives), widened, cost=cost or 1), gives)

    if cost is None or not (is_exact(name, inner) or trace.may_round(cells)):
        arrays = [x.astype(takes[0], copy=False).cells for x in operands]
        shape = np.broadcast_shapes(*[x.shape for x in operands])
        result = Symbol(
            trace, trace.temporary(shape, gives, next((x.order for x in operands if x.shape == shape), None))
        )
        trace.call(ufunc, arrays, result.cells)
    else:
        result = mapped(operands, make)
        result.is_weak = is_weak and gives == FLOAT64
    if out is ...:
        return result.laid_out(None) if order == "C" else result
    if out[0].is_pending and out[0].shape == result.shape:
        out[0].source = graph.cast(result.node, out[0].dtype)
    else:
        out[0][...] = result
    return out[0]


def _along(
    op: str, trace: Trace, ufunc: np.ufunc, x: Symbol, axis: int | tuple[int, ...] | None = 0,
    dtype: DTypeLike | None = None, keepdims: bool = False, initial: float | None = None,
) -> Symbol:  # fmt: skip
    name, is_scan = ufunc.__name__, op == "scan"
    listed = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else [axis]
    dims = tuple(sorted([dim % x.ndim - x.ndim for dim in listed]))
    dtype = ufunc.reduce(np.ones(1, x.dtype), 0, dtype).dtype
    if name not in COMBINERS or dtype.char in "eE":
        raise Untraceable
    rounds = dtype.kind == "f" and name in ("add", "multiply")
    if not ((is_exact(name, dtype) and (is_scan or not rounds)) or trace.may_round(x.size)):
        result = Symbol(trace, trace.temporary(x.shape if is_scan else graph.Sweep(x.shape, dims).kept, dtype))
        options = {"axis": dims[0]} if is_scan else {"axis": dims, "keepdims": True}
        method = ufunc.accumulate if is_scan else ufunc.reduce
        trace.call(functools.partial(method, dtype=dtype, **options), [x.cells], result.cells)
    else:
        trace.is_exact &= (
            trace.faithful or is_scan or dtype.kind != "f"
        )  # which zero is the largest depends on the order
        terms = graph.cast(x.node, dtype)
        total = trace.along(op, name, terms, dims, in_order=is_scan, cost=cost_of(name, dtype) or 1)
        result = Symbol(trace, graph.cast(total, dtype))
    result = result if initial is None else _call(trace, ufunc, initial, result)
    return result.without(() if keepdims or is_scan else dims)


def _at(trace: Trace, ufunc: np.ufunc, x: Symbol, key: object, values: object) -> None:
    source, (cells, offset) = lifted(trace, values, x.dtype), picked(x, key)
    if ufunc.__name__ not in COMBINERS or source.dtype != x.dtype or x.dtype.char in "eE":
        raise Untraceable
    trace.store(cells, source.node, offset or graph.constant(0, np.dtype(np.int64)), ufunc.__name__)


METHODS: dict[str, Callable[..., Symbol | None]] = {
    "__call__": _call,
    "reduce": functools.partial(_along, "reduce"),
    "accumulate": functools.partial(_along, "scan"),
    "at": _at,
}
