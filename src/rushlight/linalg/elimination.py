"""The eliminations that NumPy lacks, on arrays. Each step covers the whole batch, and blocks go through BLAS."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..core.tensor import Array
from ..kernels import Kernel
from ..kernels.parts import assign

_BLOCK = 64  # the most rows that are substituted one by one
_PANEL = 16  # the most columns that are eliminated one by one
_STEP = 1 << 15  # the work that the Python of one such step is worth


def are_many_small(a: Array) -> bool:
    """Whether LAPACK's calls, one for each matrix, would cost more than its work."""
    return a.ndim > 2 and 0 < a.shape[-1] <= _PANEL and a.size >= 64 * a.shape[-1] ** 2 and a.dtype.kind == "f"


def side_by_side(solve: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """`solve(a, b)`. If a whole batch shares one matrix, it becomes one system with many columns."""
    if b.ndim == 2 or math.prod(a.shape[:-2]) != 1:
        return solve(a, b)
    rows = np.moveaxis(b[(None,) * (a.ndim - b.ndim)], -2, 0)
    solved = solve(a.reshape(a.shape[-2:]), rows.reshape(len(rows), math.prod(rows.shape[1:])))
    return np.ascontiguousarray(np.moveaxis(solved.reshape(rows.shape), 0, -2))


def substitute(a: Array, b: Array, upper: bool, unit: bool) -> Array:
    """Solve `a @ x = b`, reading one triangle of `a`. With `unit`, its diagonal counts as ones."""
    if a.shape[:-2] != b.shape[:-2]:
        a, b = _with_one_batch(a, b)
    x = np.empty(b.shape, b.dtype)
    assign(x, b)
    if x.size:
        _substitute_in_place(a.reshape(-1, *a.shape[-2:]), x.reshape(-1, *x.shape[-2:]), upper, unit)
    return x


def _with_one_batch(*matrices: Array) -> list[Array]:
    batch = np.broadcast_shapes(*[x.shape[:-2] for x in matrices])
    return [np.broadcast_to(x, batch + x.shape[-2:]) for x in matrices]


@Kernel("matrices.subtract", 16, takes="fd", when=lambda x, y: y.dtype == x.dtype, deferrable=True).with_twin
def subtract(x: Array, y: Array) -> Array:
    """`x -= y` for a product `y` and a block of row-major matrices, which NumPy would copy out and back."""
    x -= y
    return x


def _substitute_in_place(a: Array, x: Array, upper: bool, unit: bool) -> None:
    size = a.shape[-1]
    if size <= _BLOCK:
        _substitute_rows(a, x, upper, unit)
        return
    head, tail = slice(size // 2), slice(size // 2, None)
    first, second = (tail, head) if upper else (head, tail)
    _substitute_in_place(a[:, first, first], x[:, first], upper, unit)
    subtract(x[:, second], a[:, second, first] @ x[:, first])
    _substitute_in_place(a[:, second, second], x[:, second], upper, unit)


def _rows_work(a: Array, x: Array, upper: bool, unit: bool) -> int:
    return a.shape[-1] * (_STEP + x.size) if a.dtype == x.dtype else 0


@Kernel("matrices.substitute", _rows_work, takes="fd", deferrable=True).with_twin
def _substitute_rows(a: Array, x: Array, upper: bool, unit: bool) -> Array:
    lower, rows = (a[:, ::-1, ::-1], x[:, ::-1]) if upper else (a, x)
    for k in range(a.shape[-1]):
        if not unit:
            rows[:, k] /= lower[:, k, k, None]
        rows[:, k + 1 :] -= lower[:, k + 1 :, k, None] * rows[:, k, None]
    return x


def eliminate(x: Array, pivot: bool = True) -> tuple[Array, Array]:
    """LU as LAPACK gives it: both triangles in one matrix, and the row that each step swapped in, counted from 1."""
    lu = x.copy()
    return lu, _eliminate_in_place(lu, pivot)


def _eliminate_in_place(x: Array, pivot: bool) -> Array:
    *batch, m, n = x.shape
    swaps = np.empty((*batch, steps := min(m, n)), np.int32)
    if x.size:
        a = x.reshape(-1, m, n)
        _eliminate_columns(a, swaps.reshape(-1, steps), 0, steps, pivot)
        if steps < n:
            _substitute_in_place(a[..., :steps], a[..., steps:], False, True)
    return swaps


def _eliminate_columns(a: Array, swaps: Array, start: int, stop: int, pivot: bool) -> None:
    if stop - start <= _PANEL:
        _eliminate_panel(a, swaps, start, stop, pivot)
        return
    middle = start + ((stop - start) // _PANEL + 1) // 2 * _PANEL
    left, right = slice(start, middle), slice(middle, stop)
    _eliminate_columns(a, swaps, start, middle, pivot)
    _substitute_in_place(a[:, left, left], a[:, left, right], False, True)
    subtract(a[:, middle:, right], a[:, middle:, left] @ a[:, left, right])
    _eliminate_columns(a, swaps, middle, stop, pivot)


def _panel_work(a: Array, swaps: Array, start: int, stop: int, pivot: bool) -> int:
    return (stop - start) * (_STEP + a.size)


@Kernel("matrices.eliminate", _panel_work, takes="fd", deferrable=True).with_twin
def _eliminate_panel(a: Array, swaps: Array, start: int, stop: int, pivot: bool) -> Array:
    """Whole rows are swapped, but only these columns are updated."""
    each = np.arange(len(a))
    for j in range(start, stop):
        column, rows = a[:, j:, j], j
        if pivot:
            sizes = np.abs(column.real) + np.abs(column.imag) if a.dtype.kind == "c" else np.abs(column)
            rows = j + sizes.argmax(-1)
            a[each, rows], a[:, j] = a[:, j].copy(), a[each, rows]
        swaps[:, j] = rows + 1
        column[:, 1:] /= np.where(column[:, :1] == 0, 1, column[:, :1]) if pivot else column[:, :1]
        a[:, j + 1 :, j + 1 : stop] -= column[:, 1:, None] * a[:, j, None, j + 1 : stop]
    return a


def row_order(pivots: Array, rows: int) -> Array:
    """For each row of `L @ U`, the row of the original matrix that the swaps brought there."""
    if pivots.ndim == 1:
        places = list(range(rows))
        for j, other in enumerate(pivots.tolist()):
            places[j], places[other - 1] = places[other - 1], places[j]
        return np.array(places, np.int64)
    swaps = pivots.reshape(math.prod(pivots.shape[:-1]), pivots.shape[-1]) - 1
    order, each = np.tile(np.arange(rows), (len(swaps), 1)), np.arange(len(swaps))
    for j, others in enumerate(swaps.T):
        order[each, others], order[:, j] = order[:, j].copy(), order[each, others]
    return order.reshape(*pivots.shape[:-1], rows)


def solve_regardless(a: Array, b: Array) -> tuple[Array, Array]:
    """Solve `a @ x = b`, with infinities or NaNs for a singular matrix, where NumPy refuses the whole batch.

    It gives the diagonal of the upper factor too.
    """
    (a, b), size = _with_one_batch(a, b), a.shape[-1]
    both = np.empty((*a.shape[:-1], size + b.shape[-1]), a.dtype)
    assign(both[..., :size], a)
    assign(both[..., size:], b)
    _eliminate_in_place(both, True)
    return substitute(both[..., :size], both[..., size:], True, False), both.diagonal(0, -2, -1)


def cholesky_regardless(a: Array) -> Array:
    """The Cholesky factor, with NaN from the first column that fails, where NumPy refuses the whole batch."""
    factor = np.zeros(a.shape, a.dtype)
    for j in range(a.shape[-1]):
        column = a[..., j:, j] - np.matvec(factor[..., j:, :j], factor[..., j, :j].conj())
        root = np.sqrt(np.where(column[..., :1].real > 0, column[..., :1].real, np.nan))
        factor[..., j, j : j + 1], factor[..., j + 1 :, j] = root, column[..., 1:] / root
    return factor
