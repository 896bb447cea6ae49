"""Strides and storage: reading them, and views with any geometry."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import overload

import numpy as np

from ..core import attributes, geometry
from ..core.arguments import Dims, as_int, as_ints, check_shape, require_tensor, spread_ints
from ..core.attributes import contiguous_format, preserve_format
from ..core.dispatch import bind, lent
from ..core.forms import inplace_view
from ..core.geometry import address, contiguous_strides, extent, restride
from ..core.pending import computed
from ..core.tensor import Tensor, repoint, root_of, storage_of
from ..core.variant import require_strides
from ..kernels.strides import inverse, memory_order, reach
from .shape import existing_dim
from .window import Window, as_strided_p

__all__ = ["as_strided", "as_strided_", "resize_as_"]


@overload
def stride(input: Tensor, dim: None = None) -> tuple[int, ...]: ...
@overload
def stride(input: Tensor, dim: int) -> int: ...
def stride(input: Tensor, dim: int | None = None) -> tuple[int, ...] | int:
    """How many elements apart neighbours lie in memory, along each dim or along one."""
    x = require_strides(input)._data
    strides = [step // x.itemsize for step in x.strides] if x.size else list(contiguous_strides(x.shape))
    inner = 1
    for d in reversed(range(x.ndim)):
        if x.shape[d] == 1 and not strides[d]:  # NumPy leaves 0 on a new dim, and PyTorch continues the pattern
            strides[d] = inner
        inner = strides[d] * x.shape[d]
    return tuple(strides) if dim is None else strides[existing_dim("stride", dim, input)]


def storage_offset(input: Tensor) -> int:
    """How many elements into its storage the tensor starts."""
    return (address(require_strides(input)._data) - address(storage_of(input).array)) // input._data.itemsize


def data_ptr(input: Tensor) -> int:
    """The address of the first element; 0 if there is none."""
    x = require_strides(input)._data
    if not x.size or input.is_meta:
        return 0
    return address(lent(computed(x, "data_ptr"), "data_ptr"))


def is_contiguous(input: Tensor, memory_format: attributes.memory_format = contiguous_format) -> bool:
    """Whether the elements fill a block of memory in the order of a memory format: by default, row-major."""
    x = input._data
    if memory_format is contiguous_format or memory_format is preserve_format:
        return x.flags.c_contiguous
    try:
        return x.transpose(geometry.dim_order("is_contiguous", x, memory_format)).flags.c_contiguous
    except RuntimeError:  # the format is for another number of dims
        return False


def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """A view of the storage with any shape, strides and offset, counted in elements. It must lie inside the storage."""
    name = "as_strided"
    itemsize, storage = require_tensor(name, input).itemsize, storage_of(input).array
    shape, steps = check_shape(name, as_ints(name, "size", size)), as_ints(name, "stride", stride)
    start = input.storage_offset() if storage_offset is None else as_int(name, "storage_offset", storage_offset)
    if len(steps) != len(shape) or min((start, *steps)) < 0:
        raise RuntimeError(
            f"{name}: got size {list(shape)}, stride {list(steps)} and offset {start}; "
            "pass one stride for each size, and nothing negative"
        )
    needed, held = (0 if 0 in shape else start + reach(shape, steps) + 1), extent(storage) // itemsize
    if needed > held or max((math.prod(filter(None, shape)), start, *steps)) * itemsize > sys.maxsize:
        raise RuntimeError(
            f"{name}: size {list(shape)}, stride {list(steps)} and offset {start} are out of bounds for a storage of "
            f"{held} elements; use smaller ones"
        )
    offset = address(storage) + start * itemsize - address(input._data)
    data = restride(input._data, shape, [step * itemsize for step in steps], offset)
    window = Window(input._data, data)
    if input._family.trace is not None and input._view is not None and (window.positions < 0).any():
        input = root_of(input._family)  # cells outside this view still have a history, in its root
        window = Window(input._data, data)
    return bind(as_strided_p, input, window)


as_strided_ = inplace_view(as_strided)


def resize_(
    input: Tensor, *sizes: Dims, size: Dims | None = None, memory_format: attributes.memory_format | None = None
) -> Tensor:
    """Give the tensor another shape, over the storage from its offset on. Elements that are new are uninitialised.

    A tensor that outgrows its storage moves to new memory, and its earlier views stay behind.
    """
    shape = check_shape("resize_", spread_ints("resize_", "size", sizes, size))
    if memory_format is preserve_format:
        raise RuntimeError("resize_: a new shape has no memory format to preserve; use contiguous_format")
    order = geometry.dim_order("resize_", np.empty((0,) * len(shape)), memory_format or contiguous_format)
    if shape == input.shape and (memory_format is None or is_contiguous(input, memory_format)):
        return input
    if input._family.trace is not None:
        raise RuntimeError("resize_: cannot resize a tensor that requires grad or is under a transform; use reshape")
    storage = storage_of(input)
    available = extent(storage.array) // input.itemsize - input.storage_offset()
    if math.prod(shape) <= available:
        resized = as_strided(input, shape, contiguous_strides(shape))
    else:
        resized = input.new_empty(shape)
        resized.view(-1)[:available] = as_strided(input, (available,), (1,))
        storage_of(resized).version = storage.version + 1
    storage.version += 1
    if memory_format is not None:
        resized = resized.view([shape[dim] for dim in order]).permute(inverse(order))
    return repoint(input, resized)


def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: attributes.memory_format | None = None) -> Tensor:
    """`resize_` to the shape of another tensor."""
    shape = require_tensor("resize_as_", the_template, "the template").shape
    if memory_format is preserve_format:
        formats = contiguous_format, attributes.channels_last, attributes.channels_last_3d
        memory_format = next((each for each in formats if is_contiguous(the_template, each)), contiguous_format)
    return resize_(input, shape, memory_format=memory_format)


def dim_order(input: Tensor) -> tuple[int, ...]:
    """The dims from the outermost in memory to the innermost."""
    return tuple(memory_order(input._data.shape, input._data.strides))
