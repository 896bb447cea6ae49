"""Indexing a symbol by arrays of integers."""

from __future__ import annotations

import numpy as np

from ..tracing import Untraceable
from . import graph
from .graph import Cells, Node
from .symbols import INT64, Symbol, lifted


def picked(x: Symbol, key: object) -> tuple[Cells, Node | None]:
    """The cells for a key of whole slices and then arrays, and how far each lies from where the strides put it."""
    trace, cells, items = x.trace, x.cells, list(key if isinstance(key, tuple) else (key,))
    items = items[:-1] if items[-1] is ... else items
    start = next(i for i, item in enumerate(items) if not (isinstance(item, slice) and item == slice(None)))
    indices, stop = [lifted(trace, item) for item in items[start:]], len(items)
    if any(index.dtype.kind != "i" for index in indices):
        raise Untraceable
    middle, after = np.broadcast_shapes(*[index.shape for index in indices]), (None,) * (x.ndim - stop)
    steps, offset = np.zeros(len(middle), int), None
    for index, size, stride in zip(indices, cells.shape[start:], cells.strides[start:]):
        if _counts_up(index, size):  # then it is as good as a stride
            steps += np.multiply(index.cells.steps(len(middle)), stride)
            continue
        place = graph.cast((index[..., *after] if after else index).node, INT64)
        if not _is_known_to_fit(index, size):
            place = trace.map("checked", INT64, [place, graph.constant(size, INT64)])
        term = trace.map("multiply", INT64, [place, graph.constant(stride, INT64)])
        offset = term if offset is None else trace.map("add", INT64, [offset, term])
    shape = (*cells.shape[:start], *middle, *cells.shape[stop:])
    if offset is not None and offset.sweep and shape not in (offset.sweep.space, offset.sweep.kept):
        offset = trace.stored(offset)
    return cells._replace(shape=shape, strides=(*cells.strides[:start], *steps.tolist(), *cells.strides[stop:])), offset


def _counts_up(index: Symbol, size: int) -> bool:
    cells = index.source
    if not isinstance(cells, Cells) or cells.buffer or cells.offset or min(cells.strides, default=0) < 0:
        return False
    return sum([(length - 1) * step for length, step in zip(cells.shape, cells.strides)]) < size


def _is_known_to_fit(index: Symbol, size: int) -> bool:
    slot = (index.node.slot or 0) - index.trace.arguments if isinstance(index.source, Cells) else -1
    known = index.trace.extras[slot] if slot >= 0 else None
    return isinstance(known, np.ndarray) and known.dtype == index.dtype and 0 <= known.min() <= known.max() < size
