"""The steps of factorisations that BLAS cannot do, for real matrices with one batch dim.

All but `cholesky` round as their twins do: no product is fused with its subtraction.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .memory import Array, empty
from .native.code import (
    F64,
    I32,
    Pointer,
    Value,
    Variable,
    constant,
    intrinsic,
    lane_numbers,
    least,
    loop,
    select,
    when,
)
from .native.strided import Strided, launch

_STRIP_BYTES = 128  # of a row: enough registers to hide the latency of a subtraction


def eliminate(a: Array, swaps: Array, first: int, last: int, pivot: bool) -> Array:
    """The rows of `a` are contiguous. Their part from `first` to `last` is one vector, so it must be short."""
    width = last - first
    launch(_eliminate, (a.dtype, width, pivot), len(a), 8 * a.shape[1] * width**2, first)(a, swaps)
    return a


def _eliminate(
    dtype: np.dtype, width: int, pivot: bool, arguments: Pointer, table: Pointer, start: Value, stop: Value
) -> None:
    a, swaps, first = Strided(arguments[0], dtype, 3), Strided(arguments[1], I32, 2), table[0]
    (_, rows, columns), lanes = a.shape, lane_numbers(I32, width)
    for matrix in loop(start, stop):
        for j in loop(first, first + width):
            other = _largest_below(a, matrix, j) if pivot else j
            swaps.at(matrix, j).store((other + 1).astype(I32))
            _swap(a.at(matrix, j), a.at(matrix, other), columns, width)
            top, divisor, lane = a.at(matrix, j, first).load(width), a[matrix, j, j], (j - first).astype(I32)
            divisor = select(divisor == 0, 1, divisor) if pivot else divisor
            here, beyond = lanes == lane, lanes > lane
            for i in loop(j + 1, rows):
                factor, row = a[matrix, i, j] / divisor, a.at(matrix, i, first)
                old = row.load(width)
                row.store(select(beyond, old - factor * top, select(here, factor, old)))


def _largest_below(a: Strided, matrix: Value, j: Value) -> Value:
    """As `argmax` finds it: the first NaN, or else the first of the largest."""
    row, largest = Variable(j), Variable(abs(a[matrix, j, j]))
    for i in loop(j + 1, a.shape[1]):
        size, best = abs(a[matrix, i, j]), largest.value
        wins = ~(size <= best) & (best == best)
        row.value, largest.value = select(wins, i, row.value), select(wins, size, best)
    return row.value


def _along(count: Value, lanes: int) -> Iterator[tuple[Value, int]]:
    """A loop over whole vectors, and then one over the cells that are left."""
    whole = count - count % lanes
    yield from ((i, lanes) for i in loop(0, whole, lanes))
    yield from ((i, 1) for i in loop(whole, count))


def _swap(x: Pointer, y: Pointer, count: Value, width: int) -> None:
    for i, lanes in _along(count, width):
        old = (x + i).load(lanes)
        (x + i).store((y + i).load(lanes))
        (y + i).store(old)


def substitute(a: Array, x: Array, upper: bool, unit: bool) -> Array:
    """The rows of `x` are contiguous. Strips of its columns do not depend on each other."""
    count, size, columns = x.shape
    strips = -(-columns * x.itemsize // _STRIP_BYTES)
    launch(_substitute, (x.dtype, upper, unit), count * strips, 16 * size**2, strips)(a, x)
    return x


def _substitute(
    dtype: np.dtype, upper: bool, unit: bool, arguments: Pointer, table: Pointer, start: Value, stop: Value
) -> None:
    a, x, strips = Strided(arguments[0], dtype, 3), Strided(arguments[1], dtype, 3), table[0]
    (_, size, columns), widest = x.shape, _STRIP_BYTES // dtype.itemsize

    def solve(matrix: Value, column: Value, lanes: int) -> None:
        for step in loop(0, size):
            i = size - 1 - step if upper else step
            rest = Variable(x.at(matrix, i, column).load(lanes))
            for done in loop(0, step):
                k = size - 1 - done if upper else done
                rest.value -= a[matrix, i, k] * x.at(matrix, k, column).load(lanes)
            x.at(matrix, i, column).store(rest.value if unit else rest.value / a[matrix, i, i])

    for strip in loop(start, stop):
        matrix, first = strip // strips, strip % strips * widest
        count = least(columns - first, widest)
        for lanes in [1 << bit for bit in range(widest.bit_length())]:
            with when(count & lanes != 0):
                solve(matrix, first + (count & lanes - 1), lanes)


def subtract(x: Array, y: Array) -> Array:
    """In place. The rows of `x` are contiguous."""
    launch(_subtract, (x.dtype,), x.shape[0] * x.shape[1], x.shape[2] * x.itemsize)(x, np.ascontiguousarray(y))
    return x


def _subtract(dtype: np.dtype, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    x, y = Strided(arguments[0], dtype, 3), Strided(arguments[1], dtype, 3)
    _, rows, columns = x.shape
    for unit in loop(start, stop):
        row, other = (each.at(unit // rows, unit % rows) for each in (x, y))
        for i, lanes in _along(columns, 64 // dtype.itemsize):
            (row + i).store((row + i).load(lanes) - (other + i).load(lanes))


def cholesky(x: Array) -> Array:
    """For many small matrices, with any batch dims. From the first column that fails, a factor is NaN."""
    size, out = x.shape[-1], empty(x.shape, x.dtype)
    launch(_cholesky, (x.dtype,), x.size // size**2, 2 * size**3)(*[each.reshape(-1, size, size) for each in (x, out)])
    return out


def _cholesky(dtype: np.dtype, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    x, out = Strided(arguments[0], dtype, 3), Strided(arguments[1], dtype, 3)
    size = x.shape[1]

    def rest(matrix: Value, i: Value, j: Value) -> Value:
        left, row, top = Variable(x[matrix, i, j].astype(F64)), out.at(matrix, i), out.at(matrix, j)
        for k in loop(0, j):
            left.value -= row[k].astype(F64) * top[k].astype(F64)
        return left.value

    for j in loop(0, size):  # outermost, so that one matrix need not wait for the root and the division of the last
        for matrix in loop(start, stop):
            square = rest(matrix, j, j)
            root = intrinsic("sqrt", select(square > 0, square, np.nan))
            out.at(matrix, j, j).store(root.astype(dtype))
            for i in loop(j + 1, size):
                out.at(matrix, i, j).store((rest(matrix, i, j) / root).astype(dtype))
                out.at(matrix, j, i).store(constant(0, dtype))
