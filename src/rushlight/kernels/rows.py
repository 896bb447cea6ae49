"""The largest few of each row."""

from __future__ import annotations

import numpy as np

from .jit import Array, helper
from .layout import at
from .threads import Loop, grain_for


def _rows(x: Array) -> tuple[int, int]:
    """How many rows there are, and how many make a chunk."""
    return x.size // x.shape[-1], grain_for(2 * x.shape[-1] * x.itemsize)


def top_positions(x: Array, dim: int, k: int, largest: bool) -> Array:
    """For a small `k`. NaN is the largest, and the first of equals wins."""
    rows = x.swapaxes(dim, -1)
    out = np.empty((*rows.shape[:-1], k), np.int64)
    _top_positions(*_rows(rows), rows.ravel(), out.ravel(), rows.shape[-1], k, int(largest))
    return np.ascontiguousarray(out.swapaxes(dim, -1))


@helper
def _beats(a: float, b: float, largest: int) -> bool:
    return (not a <= b and b == b) if largest else (not b <= a and a == a)


@Loop
def _top_positions(start: int, stop: int, x: Array, out: Array, size: int, k: int, largest: int) -> None:
    for row in range(start, stop):
        values, best, last = x[row * size :], out[row * k :], x[0]
        for i in range(size):
            value = values[at(i)]
            if i < k or _beats(value, last, largest):
                place = min(i, k - 1)
                while place and _beats(value, values[at(best[at(place - 1)])], largest):
                    best[at(place)] = best[at(place - 1)]
                    place -= 1
                best[at(place)] = i
                last = values[at(best[at(min(i, k - 1))])]
