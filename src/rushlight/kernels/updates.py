"""Steps that would take NumPy many passes over float32 arrays: of an optimizer, and of a scatter."""

from __future__ import annotations

import math

import numpy as np

from .jit import Array
from .strides import is_dense
from .threads import Loop, grain_for
from .vector import WIDTH, load, sqrt, store


def add_rows(out: Array, positions: Array, rows: Array) -> Array:
    """`out[positions[i]] += rows[i]`, in order, on one thread."""
    checked = np.arange(len(out)).take(positions.ravel())  # our own, in range, and counted from 0
    _add_rows(1, 1, out.ravel(), checked, rows.ravel(), out.size // len(out))
    return out


@Loop
def _add_rows(start: int, stop: int, out: Array, positions: Array, rows: Array, size: int) -> None:
    for row in range(len(positions)):
        to = positions[row] * size
        for i in range(0, size, WIDTH):
            store(out, to + i, size - i, load(out, to + i, size - i) + load(rows, row * size + i, size - i))


def adam(
    param: Array, grad: Array, mean: Array, square: Array, peak: Array | None, step: float, lr: float, beta1: float,
    beta2: float, eps: float, weight_decay: float, decoupled: bool,
) -> Array | None:  # fmt: skip
    """One step in place, with the roundings of the operators that it stands for."""
    if peak is not None or beta1 <= 0.5 or not _lie_alike(param, grad, mean, square):
        return None
    shrink, decay = (1 - lr * weight_decay, 0) if decoupled else (1, weight_decay)
    numbers = shrink, decay, beta1, beta2, math.sqrt(1 - beta2**step), eps, -lr / (1 - beta1**step)
    arrays = param.ravel("K"), grad.ravel("K"), mean.ravel("K"), square.ravel("K")
    _adam(param.size, grain_for(16), *arrays, *map(float, numbers))
    return param


def _lie_alike(first: Array, *others: Array) -> bool:
    """Whether one loop can walk them all."""
    for x in first, *others:
        if x.strides != first.strides or x.shape != first.shape or x.dtype is not first.dtype or not x.flags.writeable:
            return False
    return is_dense(first)


@Loop
def _adam(
    start: int, stop: int, param: Array, grad: Array, mean: Array, square: Array, shrink: float, decay: float,
    beta1: float, beta2: float, root: float, eps: float, rate: float,
) -> None:  # fmt: skip
    for i in range(start, stop, WIDTH):
        n = stop - i
        p, g, m = load(param, i, n) * shrink, load(grad, i, n), load(mean, i, n)
        g = g + p * decay if decay else g
        m, v = m + (g - m) * (1 - beta1), load(square, i, n) * beta2 + g * (1 - beta2) * g
        store(mean, i, n, m)
        store(square, i, n, v)
        store(param, i, n, p + m * rate / (sqrt(v) / root + eps))
