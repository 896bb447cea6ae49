"""Steps that would take NumPy many passes over float32 arrays: of an optimizer, and of a scatter."""

from __future__ import annotations

from .jit import Array
from .threads import Kernel, grain_for
from .vector import WIDTH, load, sqrt, store


def add_rows(out: Array, positions: Array, rows: Array) -> None:
    """`out[positions[i]] += rows[i]`, in order, on one thread. The positions must be our own, and in range."""
    _add_rows(1, 1, out.ravel(), positions, rows.ravel(), out.size // len(out))


@Kernel
def _add_rows(start: int, stop: int, out: Array, positions: Array, rows: Array, size: int) -> None:
    for row in range(len(positions)):
        to = positions[row] * size
        for i in range(0, size, WIDTH):
            store(out, to + i, size - i, load(out, to + i, size - i) + load(rows, row * size + i, size - i))


def adam(param: Array, grad: Array, mean: Array, square: Array, *numbers: float) -> None:
    """One step in place, with the roundings of the operators that it stands for. The numbers are those of `_adam`."""
    arrays = param.ravel("K"), grad.ravel("K"), mean.ravel("K"), square.ravel("K")
    _adam(param.size, grain_for(16), *arrays, *map(float, numbers))


@Kernel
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
