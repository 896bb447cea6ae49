"""Where an array's cells lie in memory. Strides here are NumPy's, in bytes, and never negative."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import cast

import numpy as np

from ..kernels.strides import inverse, memory_order, reach
from ..kernels.tracing import is_symbol
from .attributes import channels_last, channels_last_3d, contiguous_format, memory_format, preserve_format
from .meta import Memory, MetaArray, frame_of
from .pending import is_pending
from .tensor import Array, Shape

_may_share_memory = inspect.unwrap(np.may_share_memory)  # without the search for overrides


def address(x: Array) -> int:
    pointer: int = frame_of(x).__array_interface__["data"][0]
    return pointer


def may_overlap(a: Array, b: Array) -> bool:
    """Whether the stretches of memory that two arrays span meet."""
    return _may_share_memory(frame_of(a), frame_of(b))


def overlap(a: Array, b: Array) -> bool:
    """Whether two arrays share a cell."""
    return may_overlap(a, b) and np.shares_memory(frame_of(a), frame_of(b))


def extent(x: Array) -> int:
    """The bytes from the start of the first cell to the end of the last."""
    return reach(x.shape, x.strides) + x.itemsize if x.size else 0


def restride(x: Array, shape: Shape, strides: Sequence[int], offset: int = 0, dtype: np.dtype | None = None) -> Array:
    """A view that starts `offset` bytes from the start of `x`. The caller answers for its staying in the memory."""
    dtype = x.dtype if dtype is None else dtype
    if isinstance(x, MetaArray):
        return cast(Array, MetaArray(restride(x.frame, shape, strides, offset, dtype)))
    if is_pending(x):
        return x.viewed(lambda array: restride(array, shape, strides, offset, dtype))
    if is_symbol(x):
        return cast(Array, x.restride(shape, strides, offset).view(dtype))
    if offset >= 0 and x.size and 0 not in shape and x.flags.c_contiguous:
        try:
            return np.ndarray(shape, dtype, x, offset, strides)  # five times as quick, if it lies within `x`
        except (TypeError, ValueError):
            pass
    return np.asarray(Memory(x, address(x) + offset, x.flags.writeable, shape, strides, dtype.itemsize)).view(dtype)


def bytes_of(x: Array) -> Array:
    """All the memory that `x` spans, gaps included."""
    return restride(x, (extent(x),), (1,), 0, np.dtype(np.uint8))


def contiguous_strides(shape: Shape) -> Shape:
    """Row-major strides, in elements."""
    strides = [1] * len(shape)
    for dim in range(len(shape) - 1, 0, -1):
        strides[dim - 1] = strides[dim] * max(shape[dim], 1)
    return tuple(strides)


def addresses(shape: Shape, strides: Sequence[int], start: int = 0) -> Array:
    """The position of each cell."""
    result = np.array(start, np.int64)
    for size, stride in zip(shape, strides):
        result = result[..., None] + np.arange(size) * stride
    return result


def overlaps_itself(x: Array) -> bool:
    """Whether two cells share memory."""
    if x.flags.forc:
        return False
    covered = 0
    for stride, size in sorted(zip(x.strides, x.shape)):
        if size > 1 and stride <= covered:  # the dims interleave, which only a count can settle
            return x.nbytes > extent(x) or np.unique(addresses(x.shape, x.strides)).size < x.size
        covered += (size - 1) * stride
    return False


def lies_channels_last(x: Array) -> bool:
    """Whether the dims of a batch of images or volumes lie in memory with dim 1 innermost, gaps or not."""
    if x.ndim not in (4, 5):
        return False
    strides = [x.strides[dim] for dim in (0, *range(2, x.ndim), 1) if x.shape[dim] > 1]
    return 0 not in strides and strides == sorted(strides, reverse=True)


def dim_order(name: str, x: Array, format: memory_format) -> list[int]:
    """The dims of `x` from outermost to innermost under a memory format."""
    if format is preserve_format:
        return memory_order(x.shape, x.strides)
    if format is contiguous_format:
        return list(range(x.ndim))
    if format is not channels_last and format is not channels_last_3d:
        raise TypeError(f"{name}: {format!r} is not a memory format; pass one such as rushlight.contiguous_format")
    if x.ndim != (ndim := 4 if format is channels_last else 5):
        raise RuntimeError(f"{name}: {format} needs a tensor of {ndim} dims, not {x.ndim}; use contiguous_format")
    return [0, *range(2, ndim), 1]


def empty_in_order(shape: Shape, dtype: np.dtype, order: Sequence[int]) -> Array:
    return np.empty([shape[dim] for dim in order], dtype).transpose(inverse(order))
