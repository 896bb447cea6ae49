"""Views that rearrange dims: reshaping, permuting and expanding."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any, overload

from ..core import dtypes
from ..core.arguments import (
    Dims,
    as_int,
    as_ints,
    broadcast,
    check_shape,
    require_tensor,
    spread,
    spread_ints,
    wrap_dim,
    wrap_dims,
)
from ..core.attributes import Size, contiguous_format
from ..core.dispatch import bind, detach, quick_view
from ..core.forms import owning
from ..core.geometry import restride
from ..core.primitive import VIEW, primitive
from ..core.tensor import Array, Shape, Tensor
from ..kernels.strides import inverse

__all__ = [
    "broadcast_shapes", "broadcast_to", "flatten", "is_same_size", "moveaxis", "movedim", "numel", "permute", "ravel",
    "reshape", "swapaxes", "swapdims", "t", "transpose", "unflatten",
]  # fmt: skip


@primitive(
    VIEW,
    x=lambda grad, input_shape: reshape(grad, input_shape),
    jvp=lambda tangents, result, *_: reshape(tangents[0], result.shape),  # a tangent may have other strides
)
def view_p(x: Array, ndim: int, shape: Shape) -> Array:
    """Reshape the last `ndim` dims. It raises ValueError if the strides do not allow that."""
    shape = shape if x.ndim == ndim else x.shape[: x.ndim - ndim] + shape
    return x.reshape(shape) if x.flags.c_contiguous else x.reshape(shape, copy=False)  # the keyword is slow


def _numpy_view(x: Array, sizes: tuple[Any, ...]) -> Array:
    """For `quick_view`. NumPy would take any negative size for -1."""
    shape = sizes[0] if type(sizes[0]) is not int and len(sizes) == 1 else sizes
    for size in shape:
        if size < -1:
            raise ValueError
    return x.reshape(shape) if x.flags.c_contiguous else x.reshape(shape, copy=False)


@functools.lru_cache(1024)
def _resolve(name: str, old: Shape, shape: Shape) -> Shape:
    """`shape` with its -1 worked out."""
    resolved, count = shape, math.prod(old)
    if -1 in shape:
        known = -math.prod(shape)
        if shape.count(-1) > 1 or known == 0:
            raise RuntimeError(f"{name}: the -1 in {list(shape)} could be any size; spell out the other sizes")
        resolved = tuple([count // known if size == -1 else size for size in shape])
    if math.prod(check_shape(name, resolved)) != count:
        raise RuntimeError(
            f"{name}: the shape {list(shape)} is invalid for a tensor of shape {list(old)}; "
            f"the sizes must multiply to {count}"
        )
    return resolved


def view(
    input: Tensor, *sizes: Dims | dtypes.dtype, size: Dims | None = None, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The same memory in another shape, where one size may be -1; or, given a dtype, the same bits as that dtype."""
    if dtype is not None or (sizes and type(sizes[0]) is dtypes.dtype):
        if len(sizes) + (size is not None) + (dtype is not None) != 1:
            raise TypeError("view: pass a shape or a dtype, not both")
        return _view_dtype(input, dtypes.as_dtype("view", dtype or sizes[0]))
    if size is None and (result := quick_view(input, _numpy_view, sizes)) is not None:
        return result
    old = require_tensor("view", input)._data.shape
    shape = _resolve("view", old, spread_ints("view", "size", sizes, size))
    try:
        return bind(view_p, input, len(old), shape)
    except ValueError:
        raise RuntimeError(
            f"view: the size {list(shape)} is not compatible with the shape {list(old)} and strides "
            f"{input.stride()}; use reshape, which copies when it must"
        ) from None


def reshape(input: Tensor, *sizes: Dims, shape: Dims | None = None) -> Tensor:
    """The same elements in another shape, where one size may be -1: a view if the strides allow, else a copy."""
    if shape is None and (result := quick_view(input, _numpy_view, sizes)) is not None:
        return result
    old = require_tensor("reshape", input)._data.shape
    return _reshaped(input, len(old), _resolve("reshape", old, spread_ints("reshape", "shape", sizes, shape)))


def _reshaped(x: Tensor, ndim: int, shape: Shape) -> Tensor:
    try:
        return bind(view_p, x, ndim, shape)
    except ValueError:
        pass
    return owning(bind(view_p, x.clone(memory_format=contiguous_format), ndim, shape))


def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view` in the shape of `other`."""
    return view(input, require_tensor("view_as", other, "other")._data.shape)


def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` to the shape of `other`."""
    return reshape(input, require_tensor("reshape_as", other, "other")._data.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the dims from `start_dim` to `end_dim`, both included, into one."""
    shape = require_tensor("flatten", input)._data.shape
    if not type(start_dim) is type(end_dim) is int:
        start_dim, end_dim = as_int("flatten", "start_dim", start_dim), as_int("flatten", "end_dim", end_dim)
    merged = _flattened(shape, start_dim, end_dim)
    return input if len(merged) == len(shape) else _reshaped(input, len(shape), merged)


@functools.lru_cache(1024)
def _flattened(shape: Shape, start_dim: int, end_dim: int) -> Shape:
    start, end = wrap_dim("flatten", start_dim, len(shape)), wrap_dim("flatten", end_dim, len(shape))
    if start > end:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}; swap them")
    return (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """A view with one dim split into several, of which one size may be -1."""
    shape, dim = require_tensor("unflatten", input).shape, existing_dim("unflatten", dim, input)
    if not (given := as_ints("unflatten", "sizes", sizes)):
        raise RuntimeError("unflatten: sizes is empty; pass at least one")
    return view(input, (*shape[:dim], *_resolve("unflatten", (shape[dim],), given), *shape[dim + 1 :]))


def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector."""
    return view(require_tensor("ravel", input).contiguous(), -1)


@primitive(VIEW)
def view_dtype_p(x: Array, dtype: dtypes.dtype) -> Array:
    return x.view(dtype._numpy)


def _view_dtype(input: Tensor, dtype: dtypes.dtype) -> Tensor:
    x, width = require_tensor("view", input)._data, dtype.itemsize
    if width != x.itemsize:
        spans = (*x.strides[:-1], input.storage_offset() * x.itemsize, (x.shape or (1,))[-1] * x.itemsize)
        if x.ndim == 0 or input.stride(-1) != 1 or any(span % width for span in spans):
            raise RuntimeError(
                f"view: {input.dtype} of shape {list(x.shape)} and strides {input.stride()} cannot be read as {dtype}; "
                f"the last dim must be contiguous, and every row must start and end on a multiple of {width} bytes"
            )
    return bind(view_dtype_p, detach(input), dtype)


@primitive(VIEW, x=lambda grad, order: bind(permute_p, grad, tuple(inverse(order))))
def permute_p(x: Array, order: Shape) -> Array:
    """Permute the last dims, which `order` counts from the first of them."""
    batch = x.ndim - len(order)
    return x.transpose((*range(batch), *[batch + dim for dim in order]) if batch else order)


def permute(input: Tensor, *order: Dims, dims: Dims | None = None) -> Tensor:
    """A view with the dims in the given order."""
    ndim = require_tensor("permute", input).ndim
    listed = spread("permute", "dims", order, dims)
    if len(given := listed if isinstance(listed, (tuple, list, range)) else (listed,)) != ndim:
        raise RuntimeError(f"permute: got the order {list(given)} for a tensor of {ndim} dims; list each dim once")
    return bind(permute_p, input, wrap_dims("permute", given, ndim))


@primitive(VIEW, x=lambda grad, first, second: bind(transpose_p, grad, first, second))
def transpose_p(x: Array, first: int, second: int) -> Array:
    return x.swapaxes(first, second) if first != second else x.view()


def _numpy_transpose(x: Array, dims: tuple[int, int]) -> Array:
    return x.swapaxes(dims[0], dims[1])


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dims swapped."""
    if type(dim0) is type(dim1) is int and (result := quick_view(input, _numpy_transpose, (dim0, dim1))) is not None:
        return result
    ndim = require_tensor("transpose", input)._data.ndim
    return bind(transpose_p, input, wrap_dim("transpose", dim0, ndim) - ndim, wrap_dim("transpose", dim1, ndim) - ndim)


swapdims = transpose


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """`transpose` under NumPy's name."""
    return transpose(input, axis0, axis1)


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. A vector or a 0-d tensor stays as it is."""
    if require_tensor("t", input).ndim > 2:
        raise RuntimeError(f"t: needs at most 2 dims, but the shape is {list(input.shape)}; use mT or transpose")
    return transpose(input, 0, -1)


def reversed_dims(input: Tensor) -> Tensor:
    """A view with the dims in reverse order."""
    return bind(permute_p, input, tuple(range(input._data.ndim))[::-1])


def matrix_transpose(input: Tensor) -> Tensor:
    """A view with each matrix transposed."""
    if input._data.ndim == 1:
        raise RuntimeError(f"mT: needs matrices, but the shape is {list(input.shape)}; add a dim with unsqueeze")
    return bind(transpose_p, input, -2 if input._data.ndim else -1, -1)


def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    """A view with the dims in `source` moved to the positions in `destination`. The others keep their order."""
    ndim = require_tensor("movedim", input).ndim
    sources, places = wrap_dims("movedim", source, ndim), wrap_dims("movedim", destination, ndim)
    if len(sources) != len(places):
        raise RuntimeError(f"movedim: source {source} and destination {destination} must list as many dims")
    moved, others = dict(zip(places, sources)), (dim for dim in range(ndim) if dim not in sources)
    return bind(permute_p, input, tuple([moved[place] if place in moved else next(others) for place in range(ndim)]))


moveaxis = movedim


@primitive(VIEW, x=lambda grad: grad)  # every gradient is summed down to the shape of its operand
def expand_p(x: Array, ndim: int, shape: Shape) -> Array:
    """Stretch the last `ndim` dims to `shape`."""
    return restride(x, *_expanded_layout(x.shape, x.strides, x.ndim - ndim, shape))


@functools.lru_cache(1024)
def _expanded_layout(old: Shape, strides: Shape, batch: int, new: Shape) -> tuple[Shape, Shape]:
    kept = [step if have == want else 0 for have, want, step in zip(old[::-1], new[::-1], strides[batch:][::-1])]
    return old[:batch] + new, (*strides[:batch], *[0] * (len(new) - len(kept)), *kept[::-1])


def stretched(x: Tensor, shape: Shape) -> Tensor:
    """`expand` to a shape that is known to fit."""
    return bind(expand_p, x, x._data.ndim, shape)


def expand(input: Tensor, *sizes: Dims, size: Dims | None = None) -> Tensor:
    """A view that repeats dims of size 1, and new leading dims, without copying. A size of -1 keeps a dim as it is."""
    x = require_tensor("expand", input)._data
    return bind(expand_p, input, x.ndim, _expanded(x.shape, spread_ints("expand", "size", sizes, size), x.itemsize))


@functools.lru_cache(1024)
def _expanded(old: Shape, given: Shape, itemsize: int) -> Shape:
    new = len(given) - len(old)
    if new < 0 or any(want not in (-1, have) and have != 1 for have, want in zip(old, given[new:])):
        raise RuntimeError(f"expand: cannot stretch {list(old)} to {list(given)}; only dims of size 1 can grow")
    shape = (*given[:new], *[have if want == -1 else want for have, want in zip(old, given[new:])])
    if math.prod(check_shape("expand", shape)) * itemsize > sys.maxsize:
        raise RuntimeError(f"expand: the shape {list(shape)} has too many elements to index; use smaller sizes")
    return shape


def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return expand(input, require_tensor("expand_as", other, "other")._data.shape)


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """`expand` under NumPy's name."""
    return expand(input, size)


def broadcast_shapes(*shapes: Dims) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    name = "broadcast_shapes"
    return Size(broadcast(name, *[check_shape(name, as_ints(name, "shape", shape)) for shape in shapes]))


@overload
def size(input: Tensor, dim: None = None) -> Size: ...
@overload
def size(input: Tensor, dim: int) -> int: ...
def size(input: Tensor, dim: int | None = None) -> Size | int:
    """The shape, or the size of one dim."""
    return input.shape if dim is None else operator.index(input._data.shape[existing_dim("size", dim, input)])


def existing_dim(name: str, dim: int, x: Tensor) -> int:
    """`wrap_dim` for operators that need a real dim, which a 0-d tensor lacks."""
    if not (ndim := require_tensor(name, x)._data.ndim):
        raise IndexError(f"{name}: a 0-d tensor has no dim {as_int(name, 'dim', dim)}; add one with unsqueeze")
    return wrap_dim(name, dim, ndim)


def dim(input: Tensor) -> int:
    """The number of dims."""
    return input._data.ndim


def numel(input: Tensor) -> int:
    """The number of elements."""
    return require_tensor("numel", input)._data.size


def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape."""
    return require_tensor("is_same_size", input).shape == require_tensor("is_same_size", other, "other").shape
