"""New tensors that take their dtype, and perhaps their shape, from another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias, Unpack

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import Dims, as_number, require_tensor
from ..core.attributes import preserve_format
from ..core.dispatch import ambient_anywhere, bind
from ..core.geometry import dim_order
from ..core.meta import hollow
from ..core.primitive import OPAQUE, primitive
from ..core.promotion import fit_number
from ..core.tensor import Array, Number, Shape, Tensor, wrap
from .convert import tensor
from .create import Options, chosen_dtype, create, empty_strided, finish, full_p, shape_argument
from .pointwise import with_zero_gradient

__all__ = ["empty_like", "fill", "full_like", "ones_like", "zeros_like"]

MemoryFormat: TypeAlias = attributes.memory_format | None  # None keeps the dim order of the input


def _batch_filled(x: Tensor, shape: Shape, dtype: dtypes.dtype, value: Number | None, order: Shape | None) -> Tensor:
    inner = None if order is None else (0, *[dim + 1 for dim in order])
    return bind(filled_like_p, x, (len(x), *shape), dtype, value, inner)


@primitive(OPAQUE, shape=lambda x, shape, dtype, value, order: hollow(shape, dtype._numpy, order), batch=_batch_filled)
def filled_like_p(x: Array, shape: Shape, dtype: dtypes.dtype, value: Number | None, order: Shape | None) -> Array:
    """`full`, which the levels of `x` see: under vmap each example gets a tensor of its own to write to."""
    return full_p.body(shape, dtype, value, order)


def _like(name: str, x: Tensor, shape: Shape | None, format: MemoryFormat, fill: object, options: Options) -> Tensor:
    data, trace, order = require_tensor(name, x)._data, x._family.trace, None
    dtype = chosen_dtype(name, x.dtype, options) if options else dtypes.FROM_NUMPY[data.dtype]
    if shape is None and (format is not None or not data.flags.c_contiguous) and not (trace and x.is_nested):
        order = tuple(dim_order(name, data, format or preserve_format))
    if fill is not None and not (type(fill) is int and 0 <= fill <= 1):  # every dtype holds those two
        fill = fit_number(name, as_number(name, "fill_value", fill), dtype)
    shape = data.shape if shape is None else shape
    if trace is not None and trace[0].rank:
        result = bind(filled_like_p, x, shape, dtype, fill, order)
        return finish(name, result.to(options["device"]) if options.get("device") else result, options)
    if (ambient_anywhere or type(data) is not np.ndarray) and options.get("device") is None:
        options["device"] = x.device
    return create(name, full_p, shape, dtype, options, fill, order)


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
    options["dtype"], options["device"] = options.get("dtype") or input.dtype, options.get("device") or input.device
    return tensor(data, **options)


def new_empty_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], **options: Unpack[Options]) -> Tensor:
    """`empty_strided` in this tensor's dtype."""
    options["dtype"], options["device"] = options.get("dtype") or input.dtype, options.get("device") or input.device
    return empty_strided(size, stride, **options)


def fill(input: Tensor, value: Number | Tensor) -> Tensor:
    """A copy in which every element is `value`."""
    if isinstance(value, Tensor):
        return require_tensor("fill", input).masked_fill(wrap(np.array(True)), value)
    return with_zero_gradient(full_like(require_tensor("fill", input), value), input)
