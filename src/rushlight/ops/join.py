"""Joining tensors."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Sequence

import numpy as np

from .. import kernels
from ..core.arguments import numpy_names, require_tensor, wrap_dim
from ..core.attributes import channels_last, channels_last_3d
from ..core.dispatch import bind, outermost
from ..core.forms import deliver, require_no_overlap
from ..core.geometry import lies_channels_last
from ..core.primitive import LINEAR, primitive
from ..core.promotion import promote_types
from ..core.tensor import Array, Tensor, wrap

__all__ = ["cat", "concat", "concatenate", "stack"]

_SMALL_BYTES = 1 << 16
_MAX_DIMS = 64
_concatenate = inspect.unwrap(np.concatenate)  # without the search for overrides, which is a quarter of a small call


@primitive(
    LINEAR,
    tensors=lambda grad, dim, starts, position, input_shape: grad.narrow(dim, starts[position - 2], input_shape[dim]),
    batch=lambda dim, starts, *tensors: bind(_cat, dim, starts, *tensors),
)
def _cat(dim: int, starts: Sequence[int], *tensors: Array) -> Array:
    """`starts` says where along `dim` each tensor lands."""
    if not all(map(_suits_kernel, tensors)) or not kernels.repays(tensors[0].size):
        return np.ascontiguousarray(np.concatenate(tensors, dim))
    *cuts, length = itertools.accumulate([x.shape[dim] for x in tensors])
    shape = list(tensors[0].shape)
    shape[dim] = length
    out = np.empty(shape, tensors[0].dtype)
    for x, place in zip(tensors, np.split(out, cuts, dim)):
        kernels.copy.contiguous(x, place)
    return out


def _suits_kernel(x: Array) -> bool:
    """Whether an array is worth a launch of its own, and has rows, which the kernel needs to write in."""
    return x.size >= 2 * kernels.threshold and x.shape[-1] > 1


def in_common_dtype(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    """The tensors of a non-empty list or tuple, in their common dtype."""
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}: needs a list or tuple of tensors, not {type(tensors).__name__}; wrap it in list()")
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: the list is empty; pass at least one tensor")
    found = {require_tensor(name, x, "each member").dtype for x in tensors}
    if len(found) == 1:
        return list(tensors)
    dtype = functools.reduce(promote_types, [x.dtype for x in tensors])
    return [x.to(dtype) for x in tensors]


def cat(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None, out: Tensor | None = None) -> Tensor:
    """Join tensors along a dim that they have. Their other sizes must match; one of shape (0,) is skipped."""
    if axis is not None:
        if dim:
            raise TypeError("cat: dim and axis name the same argument; pass one")
        dim = axis
    if out is None and type(dim) is int and (type(tensors) is list or type(tensors) is tuple):
        try:  # NumPy agrees on plain tensors of one dtype whenever it does not raise, and its result is row-major
            arrays, dtype = [], tensors[0]._data.dtype
            for x in tensors:
                if x._family.trace is not None or x._data.dtype is not dtype:
                    break
                arrays.append(x._data)
            else:
                is_small = arrays[0].size < kernels.threshold and dim > -_MAX_DIMS  # NumPy takes -2**31 for "flatten"
                if is_small and (joined := _concatenate(arrays, dim)).flags.c_contiguous:
                    return wrap(joined)
        except (AttributeError, IndexError, ValueError, OverflowError, MemoryError):
            pass
    members = in_common_dtype("cat", tensors)
    if any(x._data.ndim != 1 for x in members):
        members = [x for x in members if x._data.shape != (0,)]
    first = members[0]._data.shape
    if not all(x._data.ndim for x in members):
        raise RuntimeError("cat: a 0-d tensor has no dim to join along; use stack")
    dim = 0 if first == (0,) == members[-1]._data.shape else wrap_dim("cat", dim, members[0]._data.ndim)
    before, after = first[:dim], first[dim + 1 :]
    for x in members[1:]:
        shape = x._data.shape
        if shape != first and (len(shape) != len(first) or shape[:dim] != before or shape[dim + 1 :] != after):
            raise RuntimeError(
                f"cat: cannot join {list(first)} and {list(shape)}; sizes must match except in dim {dim}"
            )
    starts = [0, *itertools.accumulate([x._data.shape[dim] for x in members])]
    result = bind(_cat, dim - len(first), starts, *members)
    if len(first) > 3 and all(lies_channels_last(x._data) for x in members) and not members[0].is_contiguous():
        result = result.contiguous(channels_last if len(first) == 4 else channels_last_3d)
    return result if out is None else _deliver("cat", result, out, tensors)


concat = concatenate = cat


@numpy_names
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new dim."""
    members = in_common_dtype("stack", tensors)
    first = members[0]._data.shape
    dim = wrap_dim("stack", dim, len(first) + 1)
    for x in members:
        if x._data.shape != first:
            raise RuntimeError(f"stack: the shapes {list(first)} and {list(x.shape)} differ; pad them, or use cat")
    if out is None and outermost(members) is None and members[0].nbytes < _SMALL_BYTES:
        spot = (slice(None),) * dim + (None,)  # a tensor for each member's view would cost more than its copy
        return wrap(_cat.compute(dim, (), *[x._data[spot] for x in members]))
    result = bind(_cat, dim - len(first) - 1, range(len(members)), *[x.unsqueeze(dim) for x in members])
    return result if out is None else _deliver("stack", result, out, tensors)


def _deliver(name: str, result: Tensor, out: Tensor, tensors: Sequence[Tensor]) -> Tensor:
    if require_tensor(name, out, "out").dtype._category < result.dtype._category:
        raise TypeError(f"{name}: the result is {result.dtype} but out is {out.dtype}; pass an out of that dtype")
    for x in tensors:
        require_no_overlap(name, out, x)
    return deliver(name, result, out, cast=True)
