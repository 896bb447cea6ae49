"""Those of NumPy's functions whose own implementation needs a real array, on symbols."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from . import graph
from .graph import Node, Shape
from .symbols import BOOL, Symbol, lifted, mapped
from .trace import Trace


def _where(trace: Trace, condition: object, *choices: object) -> Symbol:
    dtype = np.result_type(*[(0.0 if x.is_weak else x.dtype) if isinstance(x, Symbol) else x for x in choices])  # type: ignore[arg-type]

    def make(mask: Node, x: Node, y: Node) -> Node:
        return trace.map("where", dtype, [graph.cast(mask, BOOL), graph.cast(x, dtype), graph.cast(y, dtype)])

    return mapped([lifted(trace, condition), *[lifted(trace, x, dtype) for x in choices]], make)


def _piecewise(
    trace: Trace, x: Symbol, conditions: Sequence[Symbol], pieces: Sequence[Callable[[Symbol], Symbol] | float]
) -> Symbol:
    if len(pieces) > len(conditions):
        conditions = [*conditions, ~functools.reduce(np.logical_or, conditions)]  # type: ignore[arg-type]
    result = _full_like(trace, x, 0)
    for condition, piece in zip(conditions, pieces):
        value = lifted(trace, piece(x.copy("K")) if callable(piece) else piece, x.dtype).astype(x.dtype, copy=False)
        needed = mapped([condition, value], lambda *nodes: trace.map("needed", x.dtype, nodes))
        result = _where(trace, condition, needed, result)
    return result


def _empty_like(
    trace: Trace, x: Symbol, dtype: DTypeLike = None, order: str = "K", shape: Shape | None = None
) -> Symbol:
    shape = x.shape if shape is None else tuple(shape)
    layout = x.order if order == "K" and len(shape) == x.ndim else None
    return Symbol(trace, trace.temporary(shape, np.dtype(dtype or x.dtype), layout))


def _full_like(
    trace: Trace, x: Symbol, value: object, dtype: DTypeLike = None, order: str = "K", shape: Shape | None = None
) -> Symbol:
    shape, dtype = x.shape if shape is None else tuple(shape), np.dtype(dtype or x.dtype)
    filled = Node("positive", dtype, shape, [graph.cast(lifted(trace, value, dtype).node, dtype)], cost=0)
    return Symbol(trace, filled, x.order if order == "K" and len(shape) == x.ndim else None)


def _concatenate(trace: Trace, arrays: Sequence[Symbol], axis: int = 0) -> Symbol:
    first = next(x for x in arrays if isinstance(x, Symbol))
    dim, ends = axis % first.ndim, [0, *itertools.accumulate([x.shape[axis] for x in arrays])]
    shape = (*first.shape[:dim], ends[-1], *first.shape[dim + 1 :])
    out = _empty_like(trace, first, np.result_type(*[x.dtype for x in arrays]), "C", shape)
    for x, (start, stop) in zip(arrays, itertools.pairwise(ends)):
        if stop > start:
            out[*[slice(None)] * dim, start:stop] = x
    return out


FUNCTIONS: dict[Callable[..., object], Callable[..., object]] = {
    np.where: _where,
    np.piecewise: _piecewise,
    np.empty_like: _empty_like,
    np.full_like: _full_like,
    np.zeros_like: lambda trace, x, *args, **kwargs: _full_like(trace, x, 0, *args, **kwargs),
    np.ones_like: lambda trace, x, *args, **kwargs: _full_like(trace, x, 1, *args, **kwargs),
    np.concatenate: _concatenate,
    np.broadcast_to: lambda trace, x, shape: x.viewed(lambda a: np.broadcast_to(a, shape)),
    np.expand_dims: lambda trace, x, axis: x.viewed(lambda a: np.expand_dims(a, axis)),
    np.all: lambda trace, x: x.all(),
    np.any: lambda trace, x: x.any(),
}
