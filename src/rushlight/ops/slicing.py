"""Views of a part of a tensor."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..core.arguments import as_int, numpy_names, require_tensor, wrap_dim
from ..core.dispatch import bind, require_room
from ..core.geometry import restride
from ..core.pending import is_pending
from ..core.primitive import LINEAR, OPAQUE, VIEW, Primitive, primitive
from ..core.shapes import like, resized
from ..core.tensor import Array, Shape, Tensor, view_of
from ..kernels.parts import assign
from .shape import existing_dim

__all__ = ["diagonal", "narrow", "select", "unbind"]

Key = tuple[int | slice | None, ...]
ALL = slice(None)
_FEW_VIEWS = 1 << 16
_VIEW_BYTES = 300  # a Tensor and its array, without the elements


def _embedding(view: Primitive) -> Primitive:
    """The transpose of a view that picks cells: zeros of `shape`, with the last `ndim` dims of `x` in those cells."""

    def embed(x: Array, ndim: int, shape: Shape, parameter: object) -> Array:
        out = np.zeros(x.shape[: x.ndim - ndim] + shape, x.dtype)
        assign(view.body(out, parameter), x)
        return out

    return Primitive(
        embed, OPAQUE, LINEAR, name=f"{view.name}_embed", x=lambda grad, parameter: bind(view, grad, parameter),
        shape=lambda x, ndim, shape, parameter: like(x, x.shape[: x.ndim - ndim] + shape),
    )  # fmt: skip


@primitive(VIEW, x=lambda grad, input_shape, key: bind(slice_embed_p, grad, grad.ndim, input_shape, key))
def slice_p(x: Array, key: Key) -> Array:
    return x[(..., *key)]


slice_embed_p = _embedding(slice_p)


def slice_dims(x: Tensor, key: Key) -> Tensor:
    """Index the last dims by ints, slices and None, all of them checked."""
    return bind(slice_p, x, key)


def along(x: Tensor, dim: int, item: int | slice) -> Tensor:
    return bind(slice_p, x, (item, *[ALL] * (x._data.ndim - 1 - dim)))


def each_along(name: str, x: Tensor, dim: int, items: Iterable[int | slice], count: int) -> tuple[Tensor, ...]:
    """`along` for so many items."""
    if count > _FEW_VIEWS:
        require_room(name, count * _VIEW_BYTES, f"{count} views")
    data = x._data
    if x._family.trace is not None or is_pending(data):
        return tuple([along(x, dim, item) for item in items])
    before, views = (ALL,) * dim, []
    for item in items:
        views.append(view_of(x, data[before + (item, ...)]))  # noqa: RUF005 (quicker than unpacking)
    return tuple(views)


def checked_index(name: str, index: int, dim: int, size: int) -> int:
    if not -size <= index < size:
        way_out = f"use one from {-size} to {size - 1}" if size else "that dim is empty"
        raise IndexError(f"{name}: index {index} is out of bounds for dimension {dim} with size {size}; {way_out}")
    return index


@numpy_names
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one position along a dim, without that dim."""
    dim = existing_dim("select", dim, input)
    return along(input, dim, checked_index("select", as_int("select", "index", index), dim, input._data.shape[dim]))


@numpy_names
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` positions along a dim, from `start` on."""
    if require_tensor("narrow", input).ndim == 0:
        raise RuntimeError("narrow: a 0-d tensor has no dim to narrow; add one with unsqueeze")
    dim = wrap_dim("narrow", dim, input.ndim)
    if isinstance(start, Tensor) and start.ndim:
        raise RuntimeError(f"narrow: start must be 0-d, but its shape is {list(start.shape)}; pass an int")
    size, first, length = input.shape[dim], as_int("narrow", "start", start), as_int("narrow", "length", length)
    if length < 0:
        raise RuntimeError(f"narrow: length is {length}; pass 0 or more")
    if not -size <= first <= size:
        raise IndexError(f"narrow: start {first} is out of range; use one in the range [{-size}, {size}]")
    first += size if first < 0 else 0
    if first + length > size:
        raise RuntimeError(f"narrow: start {first} plus length {length} exceeds the size {size}; take fewer")
    return along(input, dim, slice(first, first + length))


@numpy_names
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each position along a dim, without that dim."""
    dim = existing_dim("unbind", dim, input)
    count = input._data.shape[dim]
    return each_along("unbind", input, dim, range(count), count)


@primitive(VIEW, x=lambda grad, input_shape, offset: bind(diagonal_embed_p, grad, grad.ndim, input_shape, offset))
def diagonal_p(x: Array, offset: int) -> Array:
    corner = x[..., max(-offset, 0) :, max(offset, 0) :]  # NumPy's own diagonal is read-only
    return restride(corner, (*x.shape[:-2], min(corner.shape[-2:])), (*x.strides[:-2], sum(x.strides[-2:])))


diagonal_embed_p = _embedding(diagonal_p)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the diagonals of the matrices in two dims. Those dims go, and the diagonal comes last."""
    ndim = require_tensor("diagonal", input).ndim
    dims = wrap_dim("diagonal", dim1, ndim), wrap_dim("diagonal", dim2, ndim)
    if dims[0] == dims[1]:
        raise RuntimeError(f"diagonal: dim1 {dim1} and dim2 {dim2} are the same dim; name two different ones")
    return bind(diagonal_p, input.movedim(dims, (-2, -1)), as_int("diagonal", "offset", offset))


def on_diagonal(x: Tensor, offset: int) -> Tensor:
    """Square matrices of zeros, with the last dim of `x` on a diagonal."""
    size = x._data.shape[-1] + abs(offset)
    return bind(diagonal_embed_p, x, 1, (size, size), offset)


@primitive(VIEW, x=lambda grad, input_shape, dim, step: bind(fold_windows_p, grad, dim, input_shape[dim], step))
def unfold_p(x: Array, dim: int, size: int, step: int) -> Array:
    shape, strides = [*x.shape, size], [*x.strides, x.strides[dim]]
    shape[dim - 1], strides[dim - 1] = (x.shape[dim] - size) // step + 1, x.strides[dim] * min(step, x.shape[dim])
    return restride(x, tuple(shape), strides)


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, dim, length, step: like(x, resized(x.shape[:-1], dim, length)),
    widen=True,
    x=lambda grad, input_shape, dim, step: bind(unfold_p, grad, dim, input_shape[-1], step),
)
def fold_windows_p(x: Array, dim: int, length: int, step: int) -> Array:
    """The transpose of `unfold_p`: add up the windows."""
    shape = list(x.shape[:-1])
    shape[dim], size = length, x.shape[-1]
    windows = unfold_p.body(out := np.zeros(shape, x.dtype), dim, size, step)
    for start in range(0, size, step):  # within `step` of each other, the windows' cells are distinct
        windows[..., start : start + step] += x[..., start : start + step]
    return out


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of `size` elements, `step` apart, along a dim. The windows' own dim comes last."""
    name = "unfold"
    dim, size, step = wrap_dim(name, dimension, input.ndim), as_int(name, "size", size), as_int(name, "step", step)
    length = input.shape[dim] if input.ndim else 1
    if not 0 <= size <= length or step <= 0:
        raise RuntimeError(f"{name}: got size {size} and step {step}; pass a size up to {length}, and a positive step")
    return bind(unfold_p, input, dim - input.ndim, size, step) if input.ndim else input[None][:size]
