"""Removing and inserting dims of size 1."""

from __future__ import annotations

import functools
from types import EllipsisType
from typing import cast

import numpy as np

from ..core.arguments import MAX_DIMS, Dims, as_ints, check_shape, from_end, numpy_names, require_tensor, wrap_dims
from ..core.attributes import contiguous_format
from ..core.dispatch import bind, quick_view
from ..core.forms import deliver
from ..core.primitive import VIEW, primitive
from ..core.tensor import Array, Tensor

__all__ = ["squeeze", "squeeze_copy", "unsqueeze"]

_numpy_squeeze = np.ndarray.squeeze


# Both take exactly the dims that go or come, so the gradient regains those alone and vmap's dim is never touched.
@primitive(VIEW, x=lambda grad, dims: bind(unsqueeze_p, grad, dims))
def squeeze_p(x: Array, dims: tuple[int, ...]) -> Array:
    return x.squeeze(dims)


@primitive(VIEW, x=lambda grad, dims: bind(squeeze_p, grad, dims))
def unsqueeze_p(x: Array, dims: tuple[int, ...]) -> Array:
    return x[_new_dims_key(dims)]


@functools.lru_cache
def _new_dims_key(dims: tuple[int, ...]) -> tuple[EllipsisType | slice | None, ...]:
    return (..., *[None if dim in dims else slice(None) for dim in range(min(dims, default=0), 0)])


def squeeze(input: Tensor, dim: Dims | None = None, *more: int, axis: Dims | None = None) -> Tensor:
    """A view without the dims of size 1: all of them, or those among `dim`. A listed dim of another size stays.

    >>> x = torch.zeros(2, 1, 3, 1)
    >>> x.squeeze().shape, x.squeeze((0, 1)).shape
    (torch.Size([2, 3]), torch.Size([2, 3, 1]))
    """
    if axis is not None or more:
        if axis is not None and dim is not None:
            raise TypeError("squeeze: dim and axis name the same argument; pass one")
        dim = cast(Dims, (dim, *more)) if more else axis
    if (dim is None or type(dim) in (int, tuple)) and (view := quick_view(input, _numpy_squeeze, dim)) is not None:
        return view
    x = require_tensor("squeeze", input)._data
    listed = range(x.ndim) if dim is None else wrap_dims("squeeze", dim, x.ndim)
    if input._family.trace and 0 in listed and input.is_nested:
        raise RuntimeError("squeeze: dim 0 of a nested tensor counts its members, and must stay; list the other dims")
    shape = x.shape
    return bind(squeeze_p, input, tuple([d - len(shape) for d, size in enumerate(shape) if d in listed and size == 1]))


def squeeze_copy(
    input: Tensor, dim: Dims | None = None, *more: int, axis: Dims | None = None, out: Tensor | None = None
) -> Tensor:
    """`squeeze`, as a contiguous copy."""
    return deliver("squeeze_copy", squeeze(input, dim, *more, axis=axis).clone(memory_format=contiguous_format), out)


@numpy_names
def unsqueeze(input: Tensor, dim: Dims) -> Tensor:
    """A view with a new dim of size 1 at each of the given positions of the result."""
    x = require_tensor("unsqueeze", input)._data
    if type(dim) is int and -x.ndim - 1 <= dim <= x.ndim < MAX_DIMS:
        return bind(unsqueeze_p, input, (dim if dim < 0 else dim - x.ndim - 1,))
    dims = as_ints("unsqueeze", "dim", dim)
    ndim = len(check_shape("unsqueeze", (1,) * (x.ndim + len(dims))))
    return bind(unsqueeze_p, input, from_end(wrap_dims("unsqueeze", dims, ndim), ndim))


def with_new_dims(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    """`unsqueeze` at negative positions that are known to be valid."""
    return bind(unsqueeze_p, x, dims)
