"""isnan, as one case of a test on raw bits.

With the sign masked off, a float is NaN if its bits exceed infinity's, and nonzero if any is set. So one loop for
each width serves every dtype, including the half types that numba does not know.
"""

from __future__ import annotations

import math

import numpy as np

from .atomics import load, store
from .jit import Array
from .layout import BITS, at, dims_of, locate, table
from .memo import memoized
from .memory import empty
from .simd import LANES, prefetch_lanes, test_one, test_to_bits, test_to_bytes
from .strides import inverse, memory_order, merged
from .threads import Loop, Plan, grain_for

_BOOL = np.dtype(bool)


def isnan(x: Array) -> Array:
    return flags(x, nan=True)


def flags(x: Array, *, nan: bool) -> Array:
    """Which cells are NaN, or else which are nonzero; laid out in the dim order of `x`."""
    if x.dtype.kind == "c":  # test both parts, then each pair of answers as one number
        return flags(flags(_parts(x), nan=nan).view(np.uint16)[..., 0], nan=False).reshape(x.shape)
    run, shape, unsort = _plan(_test, x.shape, x.strides, x.dtype, nan)
    out = empty(shape, _BOOL)
    run(x, out)
    return out if unsort is None else out.transpose(unsort)


def hasnan(x: Array) -> bool:
    """Whether any cell is NaN. Every thread stops soon after one finds the first."""
    if 0 in x.strides:  # an expanded dim repeats its cells, perhaps more often than chunks can be numbered
        x = x[tuple(slice(None) if stride else slice(1) for stride in x.strides)]
    x = _parts(x) if x.dtype.kind == "c" else x
    found = np.zeros(1, np.int64)
    _plan(_search, x.shape, x.strides, x.dtype, True)[0](x, found)
    return bool(found[0])


def magnitude_mask(dtype: np.dtype) -> int:
    """All the bits of an integer, or all but the sign of a float."""
    return -1 if dtype.kind in "biu" else (1 << 8 * dtype.itemsize - 1) - 1


def _parts(x: Array) -> Array:
    """The real and imaginary parts along a last dim, for which the dims of size 1 make room."""
    return x.squeeze()[..., None].view(x.real.dtype)


@memoized
def _plan(
    kernel: Loop, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype, nan: bool
) -> tuple[Plan, tuple[int, ...], list[int] | None]:
    """A run over the cells in memory order, in the longest rows they form; the shape in that order; the way back."""
    order, dims = memory_order(shape, strides), dims_of(shape, strides, dtype.itemsize)
    *outer, (length, step) = merged(dims[dim] for dim in order) or [(1, 1)]
    bits = BITS[dtype.itemsize]
    limit = int(np.array(np.inf, dtype).view(bits)) if nan else None
    vectors = bits, np.dtype(np.uint8 if kernel is _test else np.int64)
    constants = table(outer), length, step, magnitude_mask(dtype), limit
    run = kernel.plan(math.prod(shape), grain_for(dtype.itemsize), vectors, *constants)
    return run, tuple(shape[dim] for dim in order), None if order == sorted(order) else inverse(order)


@Loop
def _test(
    start: int, stop: int, x: Array, out: Array, rows: Array, length: int, step: int, mask: int, limit: int | None
) -> None:
    row, column = divmod(start, length)
    while start < stop:
        origin, count = locate(rows, row) + column * step, min(length - column, stop - start)
        if step == 1 and count >= LANES:
            for j in range(0, count - LANES, LANES):
                prefetch_lanes(x, origin + j)
                test_to_bytes(out, start + j, x, origin + j, mask, limit)
            # A ragged end steps back and overlaps its neighbour.
            test_to_bytes(out, start + count - LANES, x, origin + count - LANES, mask, limit)
        else:
            for j in range(count):
                out[at(start + j)] = test_one(x, origin + j * step, mask, limit)
        start, row, column = start + count, row + 1, 0


@Loop
def _search(
    start: int, stop: int, x: Array, found: Array, rows: Array, length: int, step: int, mask: int, limit: int
) -> None:
    row, column = divmod(start, length)
    while start < stop and not load(found, 0):
        origin, count = locate(rows, row) + column * step, min(length - column, stop - start)
        vectorised = count - count % LANES if step == 1 else 0
        hit = False
        for j in range(0, vectorised, LANES):
            prefetch_lanes(x, origin + j)
            hit |= test_to_bits(x, origin + j, mask, limit) != 0
        for j in range(vectorised, count):
            hit |= bool(test_one(x, origin + j * step, mask, limit))
        if hit:
            store(found, 0, 1)
        start, row, column = start + count, row + 1, 0
