"""Memory for large results.

The C allocator returns large blocks to the system at once, and faulting fresh pages in takes longer than a kernel
takes to fill them. So the last large block to be freed is kept for the next result.
"""

from __future__ import annotations

import math
import weakref
from collections import deque

import numpy as np

Array = np.ndarray

ALIGNED, _LINE = 1 << 21, 64
SMALLEST, _LARGEST = 16 << 20, 128 << 20
_spare: deque[Array] = deque(maxlen=1)  # its operations are atomic, and a finalizer may run in any thread

# glibc keeps freed memory up to twice the largest block that it has seen freed, if that is under 32 MiB. Showing it
# one, untouched and so free of cost, spares a training step thousands of page faults.
np.empty(31 << 20, np.uint8)


def empty(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """An uninitialised contiguous array."""
    size = math.prod(shape) * dtype.itemsize
    if size < ALIGNED:
        return np.empty(shape, dtype)
    if not SMALLEST <= size <= _LARGEST:
        return aligned(size).view(dtype).reshape(shape)
    block = _take_spare(size)
    if block is None:
        block = aligned(size)
    lease = np.frombuffer(block.data, np.uint8, size)  # every view of the result keeps this array alive
    weakref.finalize(lease, _spare.append, block).atexit = False
    return lease.view(dtype).reshape(shape)


def empty_beside(x: Array, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """`empty`, or a temporary of the trace if `x` is a symbol."""
    return empty(shape, dtype) if type(x) is np.ndarray else np.empty_like(x, dtype, "C", shape=shape)


def aligned(size: int) -> Array:
    """NumPy aligns to 16 bytes, so that many a vector would lie in two cache lines."""
    block = np.empty(size + _LINE, np.uint8)
    return block[-block.__array_interface__["data"][0] % _LINE :][:size]


def _take_spare(size: int) -> Array | None:
    try:
        block = _spare.pop()
    except IndexError:
        return None
    return block if size <= block.size <= size + size // 8 else None
