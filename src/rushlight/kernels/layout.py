"""Strided arrays as kernels see them: a flat span of memory, and a table of dims to find cells in it.

One compiled loop then serves every rank, every layout and every dtype of a width. Strides are never negative, and
are whole numbers of elements: tensors refuse any other array.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .jit import Array, helper
from .strides import Dim, merged, reach

# The type as which a kernel handles elements of each width, when it only moves or tests their bits.
BITS: dict[int, np.dtype] = {dtype.itemsize: dtype for dtype in map(np.dtype, ("u1", "u2", "u4", "u8", "c16"))}


def span(x: Array) -> Array:
    """All the memory from the first cell of a non-empty `x` to its last, as a vector."""
    if x.flags.c_contiguous:
        return x.ravel()
    if x.flags.f_contiguous:
        return x.ravel("F")
    length = reach(x.shape, x.strides) // x.itemsize + 1
    return as_strided(x.view(BITS[x.itemsize]), (length,), (x.itemsize,)).view(x.dtype)


def dims_of(shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> list[Dim]:
    """Sizes paired with their strides, which count elements from here on."""
    return [(size, stride // itemsize) for size, stride in zip(shape, strides)]


def table(dims: Iterable[Dim]) -> Array:
    """`dims` in the form that `locate` reads."""
    return np.array(merged(dims) or [(1, 0, 0)], np.int64)


@helper
def locate(dims: Array, index: int, array: int = 0) -> int:
    """Where the `index`-th cell of `dims`, counted in row-major order, lies in the span of the `array`-th array."""
    offset = 0
    for dim in range(len(dims) - 1, 0, -1):
        outer = np.int64(np.uint64(index) // np.uint64(dims[dim, 0]))
        offset += (index - outer * dims[dim, 0]) * dims[dim, 1 + array]
        index = int(outer)
    return int(offset + index * dims[0, 1 + array])


@helper
def at(index: int) -> np.uint64:
    """An index that numba need not test for being negative."""
    return np.uint64(index)
