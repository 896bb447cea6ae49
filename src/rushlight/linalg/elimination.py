"""The eliminations that NumPy lacks, on arrays. Each step covers the whole batch, and blocks go through BLAS."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable

import numpy as np

from ..core.tensor import Array

_BLOCK = 32


def side_by_side(solve: Callable[[Array, Array], Array], a: Array, b: Array) -> Array:
    """`solve(a, b)`. If a whole batch shares one matrix, it becomes one system with many columns."""
    if b.ndim == 2 or math.prod(a.shape[:-2]) != 1:
        return solve(a, b)
    rows = np.moveaxis(b[(None,) * (a.ndim - b.ndim)], -2, 0)
    solved = solve(a.reshape(a.shape[-2:]), rows.reshape(len(rows), math.prod(rows.shape[1:])))
    return np.ascontiguousarray(np.moveaxis(solved.reshape(rows.shape), 0, -2))


def substitute(a: Array, b: Array, upper: bool, unit: bool) -> Array:
    """Solve `a @ x = b`, reading one triangle of `a`. With `unit`, its diagonal counts as ones."""
    x = np.empty(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], b.dtype)
    x[...] = b
    if x.size:
        _substitute_in_place(a, x, upper, unit)
    return x


def _substitute_in_place(a: Array, x: Array, upper: bool, unit: bool) -> None:
    size = a.shape[-1]
    if size == 1:
        x /= 1 if unit else a
        return
    if size <= _BLOCK:
        # LAPACK's general solver finds nothing to eliminate in an upper triangle, so it only substitutes.
        order = slice(None, None, 1 if upper else -1)
        block = np.triu(a[..., order, order], unit) + np.eye(size, dtype=a.dtype) * unit
        # It refuses a zero on the diagonal, and spreads a NaN to rows that do not depend on it: those we do below.
        with contextlib.suppress(np.linalg.LinAlgError):
            if np.isfinite(solved := np.linalg.solve(block, x[..., order, :])).all():
                x[..., order, :] = solved
                return
    head, tail = slice(size // 2), slice(size // 2, None)
    first, second = (tail, head) if upper else (head, tail)
    _substitute_in_place(a[..., first, first], x[..., first, :], upper, unit)
    x[..., second, :] -= a[..., second, first] @ x[..., first, :]
    _substitute_in_place(a[..., second, second], x[..., second, :], upper, unit)


def eliminate(x: Array, pivot: bool = True) -> tuple[Array, Array]:
    """LU as LAPACK gives it: both triangles in one matrix, and the row that each step swapped in, counted from 1."""
    *batch, m, n = x.shape
    a, steps = x.copy().reshape(math.prod(batch), m, n), min(m, n)
    swaps, each = np.tile(np.arange(steps, dtype=np.int32), (len(a), 1)), np.arange(len(a))
    for start in range(0, steps, _BLOCK):
        stop = min(start + _BLOCK, steps)
        for j in range(start, stop):
            column = a[:, j:, j]
            if pivot:
                sizes = np.abs(column.real) + np.abs(column.imag) if a.dtype.kind == "c" else np.abs(column)
                swaps[:, j] = rows = j + sizes.argmax(-1)
                a[each, rows], a[:, j] = a[:, j].copy(), a[each, rows]
            column[:, 1:] /= np.where(column[:, :1] == 0, 1, column[:, :1]) if pivot else column[:, :1]
            a[:, j + 1 :, j + 1 : stop] -= column[:, 1:, None] * a[:, j, None, j + 1 : stop]
        if stop < n:
            panel = slice(start, stop)
            _substitute_in_place(a[:, panel, panel], a[:, panel, stop:], upper=False, unit=True)
            a[:, stop:, stop:] -= a[:, stop:, panel] @ a[:, panel, stop:]
    return a.reshape(x.shape), swaps.reshape(*batch, steps) + 1


def row_order(pivots: Array, rows: int) -> Array:
    """For each row of `L @ U`, the row of the original matrix that the swaps brought there."""
    swaps = pivots.reshape(math.prod(pivots.shape[:-1]), pivots.shape[-1]) - 1
    order, each = np.tile(np.arange(rows), (len(swaps), 1)), np.arange(len(swaps))
    for j, others in enumerate(swaps.T):
        order[each, others], order[:, j] = order[:, j].copy(), order[each, others]
    return order.reshape(*pivots.shape[:-1], rows)


def solve_regardless(a: Array, b: Array) -> Array:
    """Solve `a @ x = b`, with infinities or NaNs for a singular matrix, where NumPy refuses the whole batch."""
    lu, pivots = eliminate(a)
    order = row_order(pivots, a.shape[-1])[..., None]
    swapped = np.take_along_axis(b[(None,) * (a.ndim - b.ndim)], order[(None,) * (b.ndim - a.ndim)], -2)
    return substitute(lu, substitute(lu, swapped, upper=False, unit=True), upper=True, unit=False)


def cholesky_regardless(a: Array) -> Array:
    """The Cholesky factor, with NaN from the first column that fails, where NumPy refuses the whole batch."""
    factor = np.zeros(a.shape, a.dtype)
    for j in range(a.shape[-1]):
        column = a[..., j:, j] - np.matvec(factor[..., j:, :j], factor[..., j, :j].conj())
        root = np.sqrt(np.where(column[..., :1].real > 0, column[..., :1].real, np.nan))
        factor[..., j, j : j + 1], factor[..., j + 1 :, j] = root, column[..., 1:] / root
    return factor
