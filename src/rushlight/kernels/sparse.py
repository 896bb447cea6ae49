"""Products of a sparse matrix with dense ones. One thread takes a whole row, and goes through its entries in order.

The indices were checked when the matrix was made.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator
from typing import Protocol

import numpy as np

from .memory import Array, empty
from .native import board, lanes
from .native.code import I64, Pointer, Value, Variable, constant, fma, fold, least, loop, select
from .native.strided import launch
from .tiles import for_each_vector, lanes_of, prefetch

_AHEAD = 8  # entries: the rows that they name lie anywhere, so the CPU cannot guess them
_CACHE_LINE = 64


class _Pattern(Protocol):
    def lines(self, dim: int) -> tuple[Array, Array, Array]:
        """The row pointers, and in their order each entry's place among the values and its column."""


def row_sums(entries: Array, dense: Array, pattern: _Pattern) -> Array:
    out = empty((len(pattern.lines(0)[0]) - 1, dense.shape[1]), dense.dtype)
    return _run(_row_sums, entries, dense, pattern, out)


def sampled_dots(left: Array, right: Array, pattern: _Pattern) -> Array:
    return _run(_sampled_dots, left, right, pattern, empty(pattern.lines(0)[1].shape, left.dtype))


def row_winners(entries: Array, dense: Array, pattern: _Pattern, largest: bool) -> Array:
    out = empty((len(pattern.lines(0)[0]) - 1, dense.shape[1]), I64)
    return _run(_row_winners, entries, dense, pattern, out, largest)


def _run(job: Callable[..., None], x: Array, dense: Array, pattern: _Pattern, out: Array, *settings: Hashable) -> Array:
    pointers, order, columns = pattern.lines(0)
    rows, features = len(pointers) - 1, dense.shape[1]
    width = min(1 << (features - 1).bit_length(), 4 * lanes_of(dense.dtype))
    cost = (len(order) // rows + 1) * max(features * dense.itemsize, _CACHE_LINE)
    run = launch(job, (dense.dtype, width, *settings), rows, cost, features, len(order))
    run(pointers, order, columns, np.ascontiguousarray(dense), np.ascontiguousarray(x), out)
    return out


def _entries(
    dtype: np.dtype, width: int, arguments: Pointer, table: Pointer, row: Value, feature: Value | int
) -> Iterator[tuple[Value, Pointer]]:
    """A loop over a row's entries: the place of each, and the dense row that it names, from a feature on."""
    pointers, order, columns = [board.data(arguments[i], I64) for i in range(3)]
    dense, features, last = board.data(arguments[3], dtype) + feature, table[0], table[1] - 1
    for i in loop(pointers[row], pointers[row + 1]):
        ahead = dense + columns[least(i + _AHEAD, last)] * features
        for offset in range(0, width, _CACHE_LINE // dtype.itemsize):
            prefetch(ahead + offset)
        yield order[i], dense + columns[i] * features


def _row_sums(dtype: np.dtype, width: int, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    entries, out, features = board.data(arguments[4], dtype), board.data(arguments[5], dtype), table[0]

    def add_up(k: Value, count: Value | None) -> None:
        total = Variable(constant(0, dtype).spread(width))
        for place, line in _entries(dtype, width, arguments, table, row, k):
            total.value = fma(entries[place], lanes.load(line, width, 1, count), total.value)
        lanes.store(out + row * features + k, total.value, 1, count)

    for row in loop(start, stop):  # noqa: B007 (`add_up` reads it)
        for_each_vector(features, width, add_up)


def _sampled_dots(dtype: np.dtype, width: int, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    left, out, features = board.data(arguments[4], dtype), board.data(arguments[5], dtype), table[0]

    def dot(x: Pointer, y: Pointer) -> Value:
        total = Variable(constant(0, dtype).spread(width))

        def add_terms(k: Value, count: Value | None) -> None:
            total.value = fma(lanes.load(x + k, width, 1, count), lanes.load(y + k, width, 1, count), total.value)

        for_each_vector(features, width, add_terms)
        return fold(operator.add, total.value)

    for row in loop(start, stop):
        for place, line in _entries(dtype, width, arguments, table, row, 0):
            out[place] = dot(left + row * features, line)


def _row_winners(
    dtype: np.dtype, width: int, largest: bool, arguments: Pointer, table: Pointer, start: Value, stop: Value
) -> None:
    entries, out, features = board.data(arguments[4], dtype), board.data(arguments[5], I64), table[0]

    def search(k: Value, count: Value | None) -> None:
        best, winner = Variable(constant(0, dtype).spread(width)), Variable(constant(-1, I64).spread(width))
        for place, line in _entries(dtype, width, arguments, table, row, k):
            term, old = entries[place] * lanes.load(line, width, 1, count), best.value
            wins = (winner.value < 0) | (~(term <= old if largest else term >= old) & (old == old))
            best.value, winner.value = select(wins, term, old), select(wins, place, winner.value)
        lanes.store(out + row * features + k, winner.value, 1, count)

    for row in loop(start, stop):  # noqa: B007 (`search` reads it)
        for_each_vector(features, width, search)
