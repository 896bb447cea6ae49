"""All the steps of an LSTM in one call. Its sequences do not meet, so each thread takes some from start to end."""

from __future__ import annotations

import numpy as np

from .cores import get_num_threads
from .matmul import copied
from .native import board, jobs, lanes
from .native.code import Pointer, Value, fma, least, loop, scratch, select
from .native.maths import FUNCTIONS
from .tiles import for_each_vector, lanes_of, multiply

_TALLEST = 6  # sequences in a tile, which has a vector for each of two gates


def sweep(
    fed: np.ndarray, hidden: np.ndarray, cell: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, steps: int,
    back: bool,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    (batch, size), dtype, width = hidden.shape, fed.dtype, lanes_of(fed.dtype)
    rows = np.concatenate([weight, np.zeros_like(weight[:, :1]) if bias is None else bias[:, None]], 1)  # the bias last
    rows = np.pad(rows.reshape(4, size, -1), ((0, 0), (0, -size % width), (0, 0))) if size % width else rows
    panels = copied(rows.reshape(2, 2, -1, width, size + 1).transpose(2, 0, 4, 1, 3), dtype)
    out, cell = np.empty((steps * batch, size), dtype), cell.copy()
    grain = -(-batch // get_num_threads())
    height = -(-grain // -(-grain // _TALLEST))
    launch = jobs.launcher(jobs.compiled(_sweep, dtype, height), batch, grain, (steps, batch, size, back))
    launch(np.ascontiguousarray(fed), np.ascontiguousarray(hidden), cell, panels, out)
    return out, (out[:batch] if back else out[-batch:]).copy(), cell


def _sigmoid(x: Value) -> Value:
    return 1 / (1 + FUNCTIONS["exp"](-x))


def _sweep(dtype: np.dtype, height: int, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    fed, initial, cell, panels, out = [board.data(arguments[i], dtype) for i in range(5)]
    (steps, batch, size, back), width = [table[i] for i in range(4)], lanes_of(dtype)
    tile, tanh = scratch(dtype, height * 4 * width), FUNCTIONS["tanh"]
    for step in loop(0, steps):
        now = select(back != 0, steps - 1 - step, step) * batch
        before = out + (now + select(back != 0, batch, -batch)) * size
        hidden = Pointer.at(select(step == 0, initial.address, before.address), dtype)

        def advance(j: Value, count: Value | None) -> None:
            panel = panels + j * 4 * (size + 1)
            for top in loop(start, stop, height):
                rows = [hidden + least(top + i, stop - 1) * size for i in range(height)]
                for pair in loop(0, 2):
                    weights = panel + pair * 2 * width * (size + 1)
                    for place, total in enumerate(multiply(rows, None, size, weights, 2)):
                        bias = (weights + (size * 2 + place % 2) * width).load(width)
                        (tile + (pair * 2 + place // 2 * 4 + place % 2) * width).store(total + bias)
                for row in loop(top, least(top + height, stop)):
                    admit, keep, candidate, show = [
                        (tile + ((row - top) * 4 + gate) * width).load(width)
                        + lanes.load(fed + ((now + row) * 4 + gate) * size + j, width, 1, count)
                        for gate in range(4)
                    ]
                    old = lanes.load(cell + row * size + j, width, 1, count)
                    state = fma(_sigmoid(keep), old, _sigmoid(admit) * tanh(candidate))
                    lanes.store(cell + row * size + j, state, 1, count)
                    lanes.store(out + (now + row) * size + j, _sigmoid(show) * tanh(state), 1, count)

        for_each_vector(size, width, advance)
