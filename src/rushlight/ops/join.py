"""Joining tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ..core.arguments import numpy_names, require_tensor, wrap_dim
from ..core.attributes import channels_last, channels_last_3d
from ..core.dispatch import bind
from ..core.forms import deliver, owning, require_no_overlap
from ..core.geometry import lies_channels_last
from ..core.primitive import LINEAR, OPAQUE, primitive
from ..core.promotion import promote_types
from ..core.replay import replayed
from ..core.shapes import like, resized
from ..core.tensor import Array, Tensor
from ..core.variant import variant_of
from ..kernels.parts import ONE_CALL
from ..kernels.tracing import row_major

__all__ = ["cat", "concat", "concatenate", "stack"]


def _joined(dim: int, starts: Sequence[int], *tensors: Array) -> Array:
    return like(tensors[0], resized(tensors[0].shape, dim, starts[-1] + tensors[-1].shape[dim]))


@primitive(
    OPAQUE,
    LINEAR,
    tensors=lambda grad, dim, starts, position, input_shape: grad.narrow(dim, starts[position - 2], input_shape[dim]),
    shape=_joined,
    small=ONE_CALL,
    batch=lambda dim, starts, *tensors: bind(cat_p, dim, starts, *tensors),
)
def cat_p(dim: int, starts: Sequence[int], *tensors: Array) -> Array:
    """`starts` says where along `dim` each tensor lands."""
    return row_major(np.concatenate(tensors, dim))


def in_common_dtype(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The tensors of a non-empty list or tuple, in their common dtype."""
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}: needs a list or tuple of tensors, not {type(tensors).__name__}; wrap it in list()")
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: the list is empty; pass at least one tensor")
    first = require_tensor(name, tensors[0], "each member")._data.dtype
    for x in tensors:
        if not isinstance(x, Tensor) or x._data.dtype is not first:
            break
    else:
        return tensors
    dtype = functools.reduce(promote_types, [require_tensor(name, x, "each member").dtype for x in tensors])
    return [x.to(dtype) for x in tensors]


@replayed
def cat(tensors: Sequence[Tensor], dim: int = 0, *, axis: int | None = None, out: Tensor | None = None) -> Tensor:
    """Join tensors along a dim that they have. Their other sizes must match; one of shape (0,) is skipped."""
    if axis is not None:
        if dim:
            raise TypeError("cat: dim and axis name the same argument; pass one")
        dim = axis
    members = in_common_dtype("cat", tensors)
    data = members[0]._data
    if data.shape == (0,):
        data = next((x._data for x in members if x._data.shape != (0,)), data)
    first = data.shape
    if not first:
        raise RuntimeError("cat: a 0-d tensor has no dim to join along; use stack")
    dim = 0 if first == (0,) else wrap_dim("cat", dim, data.ndim)
    kept, starts, length = [], [], 0
    for x in members:
        if (shape := x._data.shape) != first and (
            len(shape) != len(first) or shape[:dim] != first[:dim] or shape[dim + 1 :] != first[dim + 1 :]
        ):
            if shape == (0,):
                continue
            raise RuntimeError(
                f"cat: cannot join {list(first)} and {list(shape)}; sizes must match except in dim {dim}"
            )
        kept.append(x)
        starts.append(length)
        length += shape[dim]
    result = bind(cat_p, dim - len(first), tuple(starts), *kept)
    if len(first) > 3 and not kept[0]._data.flags.c_contiguous and all(lies_channels_last(x._data) for x in kept):
        result = result.contiguous(channels_last if len(first) == 4 else channels_last_3d)
    return result if out is None else _deliver("cat", result, out, tensors)


concat = concatenate = cat


@replayed
@numpy_names
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Join tensors of one shape along a new dim."""
    members = in_common_dtype("stack", tensors)
    first = members[0]._data.shape
    dim = wrap_dim("stack", dim, len(first) + 1)
    for x in members:
        if x._data.shape != first:
            raise RuntimeError(f"stack: the shapes {list(first)} and {list(x.shape)} differ; pad them, or use cat")
    if dim < len(first) and not any(
        map(variant_of, members)
    ):  # no view of each member, which costs more than a small copy
        starts = tuple([place * first[dim] for place in range(len(members))])
        result = owning(bind(cat_p, dim - len(first), starts, *members).view(*first[:dim], len(members), *first[dim:]))
    else:
        result = bind(cat_p, dim - len(first) - 1, range(len(members)), *[x.unsqueeze(dim) for x in members])
    return result if out is None else _deliver("stack", result, out, tensors)


def _deliver(name: str, result: Tensor, out: Tensor, tensors: Sequence[Tensor]) -> Tensor:
    if require_tensor(name, out, "out").dtype._category < result.dtype._category:
        raise TypeError(f"{name}: the result is {result.dtype} but out is {out.dtype}; pass an out of that dtype")
    for x in tensors:
        require_no_overlap(name, out, x)
    return deliver(name, result, out, cast=True)
