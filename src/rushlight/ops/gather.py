"""Picking elements by index tensors and masks."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core import dtypes
from ..core.arguments import as_ints, broadcast, numpy_names, require_tensor, wrap_dim
from ..core.dispatch import bind
from ..core.forms import deliver_apart
from ..core.primitive import OPAQUE, primitive
from ..core.replay import fused, replayed
from ..core.shapes import same
from ..core.tensor import Array, Tensor
from .compare import require_mask
from .index import index as pick
from .index import take_along

__all__ = ["gather", "index_select", "masked_select", "take", "take_along_dim", "unravel_index"]


class _OutOfRange(IndexError, RuntimeError):
    """PyTorch raises one or the other, depending on the operator."""


@primitive(OPAQUE, shape=same)
def check_range_p(x: Array, name: str, lowest: int, size: int) -> Array:
    """A primitive, so that it sees the values under vmap too."""
    if not ((x - lowest if lowest else x).view(f"u{x.itemsize}") < size - lowest).all():
        worst, way_out = x.min() if x.min() < lowest else x.max(), f"use one from {lowest} to {size - 1}"
        raise _OutOfRange(
            f"{name}: index {worst} is out of bounds for size {size}; {way_out if size else 'it is empty'}"
        )
    return x


def checked_indices(name: str, index: Tensor, size: int, *, negative: bool = False) -> Tensor:
    """An int32 or int64 tensor of positions in a dim. `negative` allows counting from the end."""
    if require_tensor(name, index, "index").dtype not in (dtypes.int64, dtypes.int32):
        if index.numel():
            raise _OutOfRange(f"{name}: the index must be int64 or int32, not {index.dtype}; convert it with .long()")
        index = index.long()
    bind(check_range_p, index, name, -size if negative else 0, size)
    return index


def with_a_dim(x: Tensor) -> Tensor:
    """These operators take a 0-d tensor for a vector of one element."""
    return x if x._data.ndim else x[None]


def require_fits(name: str, index: Tensor, x: Tensor, role: str, free_dim: int | None) -> None:
    """In all dims but one, `index` must cover `x` or a corner of it."""
    if index.ndim != x.ndim or any(n > m for dim, (n, m) in enumerate(zip(index.shape, x.shape)) if dim != free_dim):
        raise RuntimeError(
            f"{name}: an index of shape {list(index.shape)} does not fit {role} of shape {list(x.shape)}; give it as "
            f"many dims, and no larger sizes{'' if free_dim is None else f' except in dim {free_dim}'}"
        )


@fused
@numpy_names
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None) -> Tensor:
    """Pick along one dim: for `dim=1`, `result[i, j] = input[i, index[i, j]]`.

    >>> torch.tensor([[1, 2], [3, 4]]).gather(1, torch.tensor([[1], [0]]))
    tensor([[2],
            [3]])
    """
    name = "gather"
    if sparse_grad:
        raise NotImplementedError(f"{name}: gradients are always dense; drop sparse_grad=True")
    dim, x = wrap_dim(name, dim, require_tensor(name, input).ndim), with_a_dim(input)
    if require_tensor(name, index, "index").numel() == 0:
        return deliver_apart(name, x.reshape(-1)[:0].clone().view(index.shape), out)
    require_fits(name, with_a_dim(index), x, "input", dim)
    result = take_along(x, with_a_dim(checked_indices(name, index, x.shape[dim])), dim)
    return deliver_apart(name, result if index.ndim else result[0], out, input, index)


def checked_vector(name: str, index: Tensor, size: int, *, negative: bool = False) -> Tensor:
    if require_tensor(name, index, "index").ndim > 1:
        raise _OutOfRange(f"{name}: the index must be a vector, but its shape is {list(index.shape)}; flatten it")
    return with_a_dim(checked_indices(name, index, size, negative=negative))


@replayed
@numpy_names
def index_select(input: Tensor, dim: int, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The slices at the listed positions of a dim."""
    name = "index_select"
    dim, x = wrap_dim(name, dim, require_tensor(name, input).ndim), with_a_dim(input)
    result = pick(x, dim, [checked_vector(name, index, x.shape[dim])])
    return deliver_apart(name, result if input.ndim else result.view(()), out, input, index)


def take(input: Tensor, index: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements at positions in the flattened tensor, in the shape of `index`."""
    flat = require_tensor("take", input).reshape(-1)
    return deliver_apart(
        "take", pick(flat, 0, [checked_indices("take", index, len(flat), negative=True)]), out, input, index
    )


@replayed
@numpy_names
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """`gather`, where the other dims broadcast: it applies what `argsort` found. With no dim, as if flat."""
    name = "take_along_dim"
    if dim is None:
        return take(input, require_tensor(name, indices, "indices").reshape(-1), out=out)
    if require_tensor(name, input).ndim != require_tensor(name, indices, "indices").ndim:
        raise RuntimeError(f"{name}: input has {input.ndim} dims and indices {indices.ndim}; give them as many")
    dim, x, positions = wrap_dim(name, dim, input.ndim), with_a_dim(input), with_a_dim(indices)
    shape = broadcast(name, *[(*t.shape[:dim], 1, *t.shape[dim + 1 :]) for t in (x, positions)])
    sizes = *shape[:dim], -1, *shape[dim + 1 :]
    result = take_along(
        x.expand(sizes), checked_indices(name, positions, x.shape[dim], negative=True).expand(sizes), dim
    )
    return deliver_apart(name, result if input.ndim else result[0], out, input, indices)


def masked_select(input: Tensor, mask: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements where the mask holds, as a vector. The two broadcast."""
    name = "masked_select"
    shape = broadcast(name, require_tensor(name, input).shape, require_mask(name, mask).shape)
    return deliver_apart(name, input.expand(shape)[mask.expand(shape)], out, input, mask)


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """The coordinates of positions in a flattened tensor of some shape: one tensor for each dim."""
    name = "unravel_index"
    if require_tensor(name, indices, "indices").dtype._category != dtypes.INTEGER:
        raise TypeError(f"{name}: indices must be integers, not {indices.dtype}; convert them with .long()")
    sizes = as_ints(name, "shape", shape)
    if min(sizes, default=0) < 0:
        raise ValueError(f"{name}: the shape {list(sizes)} has a negative size; use sizes of 0 or more")
    return tuple([indices.long() // math.prod(sizes[dim + 1 :]) % size for dim, size in enumerate(sizes)])
