"""The LSTM in float32. The gates lie side by side: input, forget, candidate, output."""

from __future__ import annotations

import numpy as np
from numba import types

from .cores import get_num_threads
from .functions import sigmoid, tanh
from .jit import Array, helper
from .product import TILES, tile_product
from .simd import stack_array
from .threads import Loop, grain_for
from .vector import WIDTH, Vector, fma, load, store

_HEIGHT, _VECTORS = 4, TILES[-1][1]  # a tile of few rows, since the threads share out the batch
_PANEL = _VECTORS * WIDTH
_multiply, _new_tile = tile_product(_HEIGHT, _VECTORS), stack_array(types.float32, _HEIGHT * _PANEL)


@helper
def _opened(gates: Array, at: int, size: int, count: int) -> tuple[Vector, Vector, Vector, Vector]:
    admit, keep = sigmoid(load(gates, at, count)), sigmoid(load(gates, at + size, count))
    return admit, keep, tanh(load(gates, at + 2 * size, count)), sigmoid(load(gates, at + 3 * size, count))


@helper
def _advance(gates: Array, cell: Array, new_hidden: Array, new_cell: Array, size: int) -> None:
    for i in range(0, size, WIDTH):
        admit, keep, candidate, show = _opened(gates, i, size, size - i)
        state = fma(keep, load(cell, i, size - i), admit * candidate)
        store(new_hidden, i, size - i, show * tanh(state))
        store(new_cell, i, size - i, state)


def _fit(gates: Array, cell: Array) -> bool:
    return gates.shape == (*cell.shape[:-1], 4 * cell.shape[-1]) and gates.dtype == cell.dtype


def step(gates: Array, cell: Array) -> Array | None:
    """The new hidden and cell states, side by side."""
    if not _fit(gates, cell):
        return None
    out, size = np.empty((*cell.shape[:-1], 2 * cell.shape[-1]), cell.dtype), cell.shape[-1]
    _step(cell.size // size, grain_for(64 * size), gates.ravel(), cell.ravel(), out.ravel(), size)
    return out


@Loop
def _step(start: int, stop: int, gates: Array, cell: Array, out: Array, size: int) -> None:
    for row in range(start, stop):
        _advance(gates[4 * row * size :], cell[row * size :], out[2 * row * size :], out[(2 * row + 1) * size :], size)


def gates_gradient(grad: Array, gates: Array, cell: Array, result: Array) -> Array | None:
    return _gradients(grad, gates, cell)[0] if _fit(gates, cell) else None


def cell_gradient(grad: Array, gates: Array, cell: Array, result: Array) -> Array | None:
    return _gradients(grad, gates, cell)[1] if _fit(gates, cell) else None


def _gradients(grad: Array, gates: Array, cell: Array) -> tuple[Array, Array]:
    """The gradients of the gates and of the old cell state."""
    to_gates, to_cell, size = np.empty(gates.shape, gates.dtype), np.empty(cell.shape, cell.dtype), cell.shape[-1]
    arrays = [each.ravel() for each in (grad, gates, cell, to_gates, to_cell)]
    _step_backward(cell.size // size, grain_for(64 * size), *arrays, size)
    return to_gates, to_cell


@Loop
def _step_backward(
    start: int, stop: int, grad: Array, gates: Array, cell: Array, to_gates: Array, to_cell: Array, size: int
) -> None:
    for base in range(start * size, stop * size, size):
        for i in range(0, size, WIDTH):
            at, n = 4 * base + i, size - i
            admit, keep, candidate, show = _opened(gates, at, size, n)
            old, by_hidden = load(cell, base + i, n), load(grad, 2 * base + i, n)
            squashed = tanh(fma(keep, old, admit * candidate))
            by_cell = fma(by_hidden * show, 1 - squashed * squashed, load(grad, 2 * base + size + i, n))
            store(to_gates, at, n, by_cell * candidate * admit * (1 - admit))
            store(to_gates, at + size, n, by_cell * old * keep * (1 - keep))
            store(to_gates, at + 2 * size, n, by_cell * admit * (1 - candidate * candidate))
            store(to_gates, at + 3 * size, n, by_hidden * squashed * show * (1 - show))
            store(to_cell, base + i, n, by_cell * keep)


def sweep(
    fed: Array, hidden: Array, cell: Array, weight: Array, bias: Array | None, steps: int, back: bool
) -> tuple[Array, Array, Array]:
    """Every step's hidden state, and the last hidden and cell states. `fed` has the input's share of the gates.

    The sequences do not meet, so each thread takes some of them through all the steps, and waits for no other.
    """
    (batch, size), order = hidden.shape, -1 if back else 1
    gates = np.add(fed.reshape(steps, batch, -1)[::order], 0 if bias is None else bias, order="C")
    panels = np.zeros((-(-4 * size // _PANEL) * _PANEL, size), weight.dtype)
    panels[: 4 * size] = weight
    states, cell = np.empty((steps + 1, batch, size), gates.dtype), cell.copy()
    states[0] = hidden
    rows = np.minimum(np.arange(batch + _HEIGHT), batch - 1) * size
    arrays = gates, panels.reshape(-1, _PANEL, size).mT, states, cell, rows, np.arange(size)
    grain = -(-batch // (_HEIGHT * get_num_threads())) * _HEIGHT
    _sweep(batch, grain, *[each.ravel() for each in arrays], steps, batch)
    return states[1:][::order].reshape(-1, size).copy(), states[-1].copy(), cell


@Loop
def _sweep(
    start: int, stop: int, gates: Array, panels: Array, states: Array, cell: Array, rows: Array, depth: Array,
    steps: int, batch: int,
) -> None:  # fmt: skip
    tile, size = _new_tile(), len(depth)
    for now in range(0, steps * batch, batch):
        for left in range(0, 4 * size, _PANEL):
            for top in range(start, stop, _HEIGHT):
                _multiply(tile, 0, False, states, now * size, rows[top:], depth, panels[left * size :])
                for row in range(top, min(top + _HEIGHT, stop)):
                    for j in range(0, _PANEL, WIDTH):
                        at, n = (now + row) * 4 * size + left + j, 4 * size - left - j
                        store(gates, at, n, load(gates, at, n) + load(tile, (row - top) * _PANEL + j, WIDTH))
        for row in range(start, stop):
            own = cell[row * size :]
            _advance(gates[(now + row) * 4 * size :], own, states[(now + batch + row) * size :], own, size)
