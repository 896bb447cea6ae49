"""New tensors that take their dtype, and perhaps their shape, from another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, Unpack

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import Dims, as_number, require_tensor
from ..core.attributes import preserve_format
from ..core.dispatch import bind
from ..core.geometry import dim_order, empty_in_order
from ..core.primitive import CONSTANT, primitive
from ..core.promotion import fit_number
from ..core.tensor import Array, Number, Shape, Tensor, wrap
from .convert import tensor
from .create import Options, chosen_dtype, empty_strided, finish, shape_argument
from .pointwise import with_zero_gradient

__all__ = ["empty_like", "fill", "full_like", "ones_like", "zeros_like"]

MemoryFormat: TypeAlias = attributes.memory_format | None  # None keeps the dim order of the input


@primitive(CONSTANT)
def _filled_like(
    x: Array, ndim: int, shape: Shape, order: Sequence[int], dtype: dtypes.dtype, fill: Number | None
) -> Array:
    """It takes `x` so that under vmap each example gets a tensor of its own, which it can write to."""
    batch = x.ndim - ndim
    out = empty_in_order(x.shape[:batch] + shape, dtype._numpy, [*range(batch), *[batch + dim for dim in order]])
    if fill is not None:
        out[...] = fill
    return out


def _like(name: str, x: Tensor, shape: Shape | None, format: MemoryFormat, fill: object, options: Options) -> Tensor:
    dtype = chosen_dtype(name, require_tensor(name, x).dtype, options)
    if shape is not None:
        order: Sequence[int] = range(len(shape))
    elif x._family.trace is not None and x.is_nested:  # it has no strides, and keeps its own order
        order = range(x.ndim)
    else:
        order = dim_order(name, x._data, preserve_format if format is None else format)
    number = None if fill is None else fit_number(name, as_number(name, "fill_value", fill), dtype)
    return finish(
        name, bind(_filled_like, x, x.ndim, x._data.shape if shape is None else shape, order, dtype, number), options
    )


def empty_like(input: Tensor, *, memory_format: MemoryFormat = None, **options: Unpack[Options]) -> Tensor:
    """Uninitialised memory in the shape, dtype and dim order of `input`."""
    return _like("empty_like", input, None, memory_format, None, options)


def zeros_like(input: Tensor, *, memory_format: MemoryFormat = None, **options: Unpack[Options]) -> Tensor:
    """Zeros in the shape, dtype and dim order of `input`."""
    return _like("zeros_like", input, None, memory_format, 0, options)


def ones_like(input: Tensor, *, memory_format: MemoryFormat = None, **options: Unpack[Options]) -> Tensor:
    """Ones in the shape, dtype and dim order of `input`."""
    return _like("ones_like", input, None, memory_format, 1, options)


def full_like(
    input: Tensor, fill_value: Number | Tensor, *, memory_format: MemoryFormat = None,
    **options: Unpack[Options],
) -> Tensor:  # fmt: skip
    """One number in the shape, dtype and dim order of `input`."""
    return _like("full_like", input, None, memory_format, as_number("full_like", "fill_value", fill_value), options)


def new_empty(input: Tensor, *sizes: Dims, size: Dims | None = None, **options: Unpack[Options]) -> Tensor:
    """`empty` in this tensor's dtype."""
    return _like("new_empty", input, shape_argument("new_empty", sizes, size), None, None, options)


def new_zeros(input: Tensor, *sizes: Dims, size: Dims | None = None, **options: Unpack[Options]) -> Tensor:
    """`zeros` in this tensor's dtype."""
    return _like("new_zeros", input, shape_argument("new_zeros", sizes, size), None, 0, options)


def new_ones(input: Tensor, *sizes: Dims, size: Dims | None = None, **options: Unpack[Options]) -> Tensor:
    """`ones` in this tensor's dtype."""
    return _like("new_ones", input, shape_argument("new_ones", sizes, size), None, 1, options)


def new_full(input: Tensor, size: Sequence[int], fill_value: Number | Tensor, **options: Unpack[Options]) -> Tensor:
    """`full` in this tensor's dtype."""
    shape, number = shape_argument("new_full", (), size), as_number("new_full", "fill_value", fill_value)
    return _like("new_full", input, shape, None, number, options)


def new_tensor(input: Tensor, data: object, **options: Unpack[Options]) -> Tensor:
    """`tensor` in this tensor's dtype."""
    options["dtype"] = options.get("dtype") or input.dtype
    return tensor(data, **options)


def new_empty_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """`empty_strided` in this tensor's dtype."""
    options["dtype"] = options.get("dtype") or input.dtype
    return empty_strided(size, stride, **options)


def fill(input: Tensor, value: Number | Tensor) -> Tensor:
    """A copy in which every element is `value`."""
    if isinstance(value, Tensor):
        return require_tensor("fill", input).masked_fill(wrap(np.array(True)), value)
    return with_zero_gradient(full_like(require_tensor("fill", input), value), input)
