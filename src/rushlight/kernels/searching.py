"""Searches in rows of numbers. NaN is the largest."""

from __future__ import annotations

import numpy as np

from .memory import Array, empty
from .native.code import (
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    either,
    greatest,
    least,
    loop,
    repeating,
    select,
    vector,
    when,
)
from .native.strided import Strided, launch

_LANES = 8
_SEARCHES = 512  # in a unit of work


def _is_less(a: Value, b: Value) -> Value:
    return ~(a >= b) & (a == a) if a.is_floating else a < b


def top_positions(x: Array, dim: int, k: int, largest: bool) -> Array:
    """For a small `k`. The first of equals wins."""
    turned = x.swapaxes(dim, -1)
    rows = np.ascontiguousarray(turned).reshape(-1, x.shape[dim])
    kept, out = np.empty((len(rows), k), x.dtype), np.empty((len(rows), k), np.int64)
    launch(_top_positions, (x.dtype, bool(largest)), len(rows), 2 * rows[0].nbytes)(rows, kept, out)
    return np.ascontiguousarray(out.reshape(*turned.shape[:-1], k).swapaxes(dim, -1))


def _top_positions(
    dtype: np.dtype, largest: bool, arguments: Pointer, table: Pointer, start: Value, stop: Value
) -> None:
    x, kept, out = Strided(arguments[0], dtype, 2), Strided(arguments[1], dtype, 2), Strided(arguments[2], I64, 2)
    size, k = x.shape[1], out.shape[1]

    def beats(a: Value, b: Value) -> Value:
        return _is_less(b, a) if largest else _is_less(a, b)

    def search(values: Pointer, best: Pointer, places: Pointer) -> None:
        def insert(i: Value, free: Value) -> None:
            value, place = values[i], Variable(free)
            with repeating(lambda: (place.value > 0) & beats(value, best[greatest(place.value - 1, 0)])):
                here = place.value
                best[here], places[here], place.value = best[here - 1], places[here - 1], here - 1
            best[place.value], places[place.value] = value, i

        def is_promising(first: Value) -> Value:
            return either(
                first + _LANES <= size,
                lambda: [beats((values + first).load(_LANES), best[k - 1]).any()],
                lambda: [first < size],
            )[0]

        best[0] = values[0]
        for i in loop(0, k):
            insert(i, i)
        for first in loop(k, size, _LANES):
            with when(is_promising(first)):
                for i in loop(first, least(first + _LANES, size)):
                    with when(beats(values[i], best[k - 1])):
                        insert(i, k - 1)

    for row in loop(start, stop):
        search(x.at(row), kept.at(row), out.at(row))


def insertion_points(ordered: Array, x: Array, side: str) -> Array:
    """For sequences that are not empty."""
    if ordered.ndim == 1 < x.ndim:
        return insertion_points(ordered, x.reshape(-1), side).reshape(x.shape)
    batch = np.broadcast_shapes(ordered.shape[:-1], x.shape[:-1])
    ordered, x = (np.broadcast_to(each, (*batch, each.shape[-1])).reshape(-1, each.shape[-1]) for each in (ordered, x))
    out, parts = empty(x.shape, I64), -(-x.shape[1] // _SEARCHES)
    settings, cost = (x.dtype, side == "right"), 32 * min(x.shape[1], _SEARCHES)
    launch(_insertion_points, settings, len(x) * parts, cost, parts)(ordered, x, out)
    return out.reshape(*batch, -1)


def _insertion_points(
    dtype: np.dtype, right: bool, arguments: Pointer, table: Pointer, start: Value, stop: Value
) -> None:
    ordered, x, out = Strided(arguments[0], dtype, 2), Strided(arguments[1], dtype, 2), Strided(arguments[2], I64, 2)
    parts = table[0]

    def bisect(row: Value, places: list[Value]) -> None:
        """Several searches go in step, in lanes, so none waits for its own loads or mispredicts a branch."""
        values, lows = vector([x[row, i] for i in places]), Variable(constant(0, I64).spread(_LANES))
        count = Variable(ordered.shape[1])

        def passes(tried: Value) -> Value:
            edges = vector([ordered[row, tried[lane]] for lane in range(_LANES)])
            return ~_is_less(values, edges) if right else _is_less(edges, values)

        with repeating(lambda: count.value > 1):
            half = count.value >> 1
            lows.value = select(passes(middles := lows.value + half), middles, lows.value)
            count.value -= half
        found = lows.value + passes(lows.value).astype(I64)
        for lane, i in enumerate(places):
            out.at(row, i).store(found[lane])

    for unit in loop(start, stop):
        row, first = unit // parts, unit % parts * _SEARCHES
        last = least(first + _SEARCHES, x.shape[1])
        for i in loop(first, last, _LANES):
            bisect(row, [least(i + lane, last - 1) for lane in range(_LANES)])
