"""The Cholesky factors of many small float32 matrices, for which LAPACK's calls cost more than its work."""

from __future__ import annotations

import math

from .jit import Array
from .layout import at
from .memory import empty
from .threads import Loop, grain_for


def factors(x: Array, from_upper: bool) -> Array:
    """Where a matrix is not positive definite, a diagonal cell is 0 or NaN."""
    x, out, size = x.mT if from_upper else x, empty(x.shape, x.dtype), x.shape[-1]
    _factors(x.size // size**2, grain_for(2 * size**3), x.ravel(), out.ravel(), size)
    return out


@Loop
def _factors(start: int, stop: int, x: Array, out: Array, size: int) -> None:
    for base in range(start * size * size, stop * size * size, size * size):
        for j in range(size):
            pivot, root = base + j * size, 0.0
            for row in range(base, pivot, size):
                out[at(row + j)] = 0
            for row in range(pivot, base + size * size, size):
                rest = x[at(row + j)] * 1.0  # in float64, as NumPy's
                for k in range(j):
                    rest -= out[at(row + k)] * 1.0 * out[at(pivot + k)]
                root = math.sqrt(rest) if row == pivot else root
                out[at(row + j)] = root if row == pivot else rest / root
