"""Where a tensor is nonzero. NaN, subnormals and either part of a complex number count; -0.0 does not."""

from __future__ import annotations

import functools
import math
from typing import Literal, NoReturn, overload

import numpy as np

from ..core.arguments import Dims, as_int, numpy_names, require_tensor, wrap_dims
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_apart
from ..core.geometry import contiguous_strides
from ..core.precision import is_float8
from ..core.primitive import BY_VALUES, LOOP, OPAQUE, Primitive, primitive
from ..core.shapes import like
from ..core.tensor import Array, Shape, Tensor
from ..kernels import Kernel
from .slicing import each_along

__all__ = ["argwhere", "count_nonzero", "is_nonzero", "nonzero", "nonzero_static"]

_FEW = 256  # elements, up to which the number of calls to NumPy is all that matters


class _InvalidCombination(TypeError, RuntimeError):
    """Programs catch either, depending on the version of PyTorch that they were written for."""


def _refuse_vmap(x: Tensor) -> NoReturn:
    raise RuntimeError(
        "vmap: the shape of nonzero's result (also behind where(condition) and indexing by a mask) "
        "would differ between examples; use nonzero_static(x, size=...) or where(condition, a, b)"
    )


def _kernel(name: str) -> Kernel:
    """Some float8 types have a NaN in the place of -0.0."""
    return Kernel(name, takes=None, when=lambda x: x.ndim and not is_float8(x.dtype))


@primitive(OPAQUE, shape=BY_VALUES, kernel=_kernel("nonzero.nonzero"), batch=_refuse_vmap)
def nonzero_p(x: Array) -> Array:
    """Shape (hits, ndim), laid out so that each dim's coordinates are contiguous."""
    if 0 < x.size <= _FEW:
        return _coordinates(x.shape).take(x.ravel().nonzero()[0], 1).T
    # NumPy is quick only on a flat array of bools. It must be our own: one that changes meanwhile yields garbage.
    cells = (x.flatten() if x.dtype.kind == "b" else (x != 0).ravel()).nonzero()[0]
    out = np.empty((x.ndim, len(cells)), np.int64)
    for dim in range(x.ndim - 1, 0, -1):
        outer = cells // x.shape[dim]
        np.subtract(cells, outer * x.shape[dim], out[dim])
        cells = outer
    out[0] = cells
    return out.T


@functools.lru_cache(256)
def _coordinates(shape: Shape) -> Array:
    """Those of every cell, as (ndim, cells)."""
    sizes, steps = np.array([shape, contiguous_strides(shape)], np.int64)[..., None]
    return np.arange(math.prod(shape)) // steps % sizes


@overload
def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@overload
def nonzero(input: Tensor, *, as_tuple: bool) -> Tensor | tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The coordinates of the nonzero elements in row-major order, as int64 of shape (hits, ndim).

    With `as_tuple`, one vector for each dim, ready for indexing. A 0-d tensor then counts as a vector.

    >>> x = torch.tensor([[0, 5], [7, 0]])
    >>> x.nonzero()
    tensor([[0, 1],
            [1, 0]])
    >>> x[x.nonzero(as_tuple=True)]
    tensor([5, 7])
    """
    require_tensor("nonzero", input)
    if as_tuple is False and out is None:
        return bind(nonzero_p, input)
    if _wants_tuple("nonzero", as_tuple, out):
        x = input if input._data.ndim else input[None]
        return each_along("nonzero", bind(nonzero_p, x), 1, range(ndim := x._data.ndim), ndim)
    return deliver_apart("nonzero", bind(nonzero_p, input), out, input)


def _wants_tuple(name: str, as_tuple: bool, out: Tensor | None) -> bool:
    if not isinstance(as_tuple, (bool, np.bool_)):
        raise TypeError(f"{name}: as_tuple is {as_tuple!r}; pass True or False")
    if as_tuple and out is not None:
        raise _InvalidCombination(f"{name}() received an invalid combination of arguments: drop out= or as_tuple=True")
    return as_tuple


argwhere_p = Primitive(nonzero_p.body, OPAQUE, name="argwhere", shape=BY_VALUES, kernel=nonzero_p.kernel, batch=LOOP)


def argwhere(input: Tensor) -> Tensor:
    """`nonzero` under NumPy's name. It works under vmap if every example has as many hits."""
    return bind(argwhere_p, require_tensor("argwhere", input))


@primitive(OPAQUE, shape=lambda x, ndim, size, _: like(x, (*x.shape[: x.ndim - ndim], size, ndim), np.int64))
def nonzero_static_p(x: Array, ndim: int, size: int, fill_value: int) -> Array:
    batch, shape = x.shape[: x.ndim - ndim], x.shape[x.ndim - ndim :]
    try:
        out = np.full((math.prod(batch), size, ndim), fill_value, np.int64)
    except ValueError as error:  # NumPy's word for more than 2**63 bytes
        raise MemoryError(error) from None
    if not batch:
        hits = nonzero_p.compute(x)[:size]
        out[0, : len(hits)] = hits
    else:
        hits = nonzero_p.compute(x.reshape(len(out), *shape))
        example = hits[:, 0]
        rank = np.arange(len(hits)) - np.searchsorted(example, example)
        fits = rank < size
        out[example[fits], rank[fits]] = hits[fits, 1:]
    return out.reshape(*batch, size, ndim)


@overload
def nonzero_static(
    input: Tensor, *, size: int, fill_value: int = -1, out: Tensor | None = None, as_tuple: Literal[False] = False
) -> Tensor: ...
@overload
def nonzero_static(
    input: Tensor, *, size: int, fill_value: int = -1, as_tuple: Literal[True]
) -> tuple[Tensor, ...]: ...
def nonzero_static(
    input: Tensor, *, size: int, fill_value: int = -1, out: Tensor | None = None, as_tuple: bool = False
) -> Tensor | tuple[Tensor, ...]:
    """`nonzero`, cut or padded with `fill_value` to exactly `size` hits, so that it works under vmap."""
    name = "nonzero_static"
    x, size = require_tensor(name, input), as_int(name, "size", size)
    if size < 0:
        raise RuntimeError(f"{name}: size is {size}; pass a non-negative integer")
    if _wants_tuple(name, as_tuple, out) and x.ndim == 0:
        x = x[None]
    hits = bind(nonzero_static_p, x, x.ndim, size, as_int(name, "fill_value", fill_value))
    return hits.T.contiguous().unbind() if as_tuple else deliver(name, hits, out)


@primitive(
    OPAQUE,
    shape=lambda x: like(x, (), np.int64),
    kernel=_kernel("nonzero.count_nonzero"),
    batch=lambda x: x.bool().reshape(len(x), math.prod(x.shape[1:])).sum(1),
)
def count_nonzero_p(x: Array) -> Array:
    return np.array(np.count_nonzero(x if x.dtype.kind in "biu" else x != 0), np.int64)


@numpy_names
def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    """How many elements are nonzero, in all or along the given dims."""
    ndim = require_tensor("count_nonzero", input).ndim
    dims = () if dim is None else wrap_dims("count_nonzero", dim, ndim)
    return input.bool().sum(dims) if 0 < len(dims) < ndim else bind(count_nonzero_p, input)


def is_nonzero(input: Tensor) -> bool:
    """Whether a tensor of exactly one element is nonzero."""
    if (size := require_tensor("is_nonzero", input)._data.size) != 1:
        raise RuntimeError(f"is_nonzero: the truth of a tensor with {size} elements is ambiguous; use any() or all()")
    return bool(input.item())
