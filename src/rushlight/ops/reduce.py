"""Reductions over dims. `keepdim` leaves each reduced dim in the result with size 1."""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from ..core import dtypes
from ..core.arguments import (
    MAX_DIMS,
    Dims,
    as_ints,
    from_end,
    numpy_names,
    require_broadcasts_to,
    require_tensor,
    wrap_dim,
    wrap_dims,
)
from ..core.dispatch import bind
from ..core.forms import deliver, owning
from ..core.precision import widened
from ..core.primitive import LINEAR, REDUCTION, Primitive, primitive
from ..core.replay import fused, replayed
from ..core.tensor import Array, Shape, Tensor
from ..kernels.generator import is_large
from ..kernels.parts import ONE_LOOP, in_parts
from ..kernels.strides import reduced
from ..kernels.tracing import is_symbol, row_major
from .shape import stretched
from .squeeze import with_new_dims

__all__ = ["all", "any", "mean", "nanmean", "nansum", "sum"]

_IN_ORDER = 2048
_SHORT_ROW = 8
_FEW = 256
_ALL_DIMS = [tuple(range(-ndim, 0)) for ndim in range(MAX_DIMS + 1)]


def require_keepdim(name: str, keepdim: object) -> None:
    """`x.sum(0, 1)` looks like a sum over two dims, so it must not pass for one with `keepdim`."""
    if type(keepdim) is not bool:
        raise TypeError(f"{name}: keepdim must be True or False, not {keepdim!r}; pass several dims as one tuple")


def is_empty_list(dim: Dims | None) -> bool:
    return isinstance(dim, (tuple, list)) and not dim


def reduced_dims(name: str, x: Tensor, dim: Dims | None, keepdim: bool = False) -> Shape:
    """The dims to reduce, as primitives take them. None and an empty list mean all."""
    if type(keepdim) is not bool or not isinstance(x, Tensor):
        require_keepdim(name, keepdim)
        require_tensor(name, x)
    ndim = x._data.ndim
    if dim is None:
        return _ALL_DIMS[ndim]
    if type(dim) is int and -ndim <= dim < ndim:
        return (dim % ndim - ndim,)
    return from_end(wrap_dims(name, dim, ndim) or range(ndim), ndim)


def one_dim(name: str, x: Tensor, dim: int) -> tuple[Tensor, int]:
    """A tensor and a dim as primitives take them. A 0-d tensor becomes a vector of one element."""
    ndim = require_tensor(name, x)._data.ndim
    return x if ndim else x[None], wrap_dim(name, dim, ndim) - (ndim or 1)


def restored(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    """A reduction's result or gradient with the reduced dims in place, so that it broadcasts against the input."""
    return x if keepdim else with_new_dims(x, dims)


def spanned(dims: Shape) -> int:
    """How many of the last dims it takes to hold those that are reduced."""
    return -min(dims, default=0)


def reduce(ufunc: np.ufunc, x: Array, dims: Shape, keepdim: bool, dtype: np.dtype | None = None) -> Array:
    """`ufunc.reduce` on all threads. NumPy pays for each row, so many short ones are folded a column at a time."""
    if x.size < _FEW or is_symbol(x):
        return row_major(ufunc.reduce(x, dims, dtype, keepdims=keepdim))

    def reduce_part(part: Array) -> Array:
        if dims != (-1,) or not 1 < x.shape[-1] < _SHORT_ROW or (dtype is not None and dtype != x.dtype):
            return np.asarray(ufunc.reduce(part, dims, dtype, keepdims=keepdim), None, "C")
        zero = part.dtype.type(0)  # a sum starts from it, and so is never -0.0
        total = np.add(part[..., 0], zero, order="C") if ufunc is np.add else part[..., 0].copy()
        for column in range(1, x.shape[-1]):
            ufunc(total, part[..., column], out=total)
        return total[..., None] if keepdim else total

    return in_parts(reduce_part, x, whole=spanned(dims), cost=ONE_LOOP)


def _sum_rule(grad: Tensor, dims: Shape, keepdim: bool, input_shape: Shape) -> Tensor:
    return stretched(restored(grad, dims, keepdim) if grad._data.ndim else grad, input_shape)


@primitive(REDUCTION, LINEAR, widen=True, x=_sum_rule)
def sum_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    if x.dtype.kind == "f" and dims and x.size and not is_large(x.size):
        return _short_sum(x, dims, keepdim)
    # NumPy adds in pairs only along the fastest run of memory. Elsewhere float32 would drift, by 1% over 1e6 terms.
    if x.dtype.char in "fF" and dims and not (is_symbol(x) or (x.flags.c_contiguous and dims[0] == -len(dims))):
        return reduce(np.add, x, dims, keepdim, np.promote_types(x.dtype, np.float64)).astype(x.dtype)
    return reduce(np.add, x, dims, keepdim, x.dtype)


def _short_sum(x: Array, dims: Shape, keepdim: bool) -> Array:
    """In an order that a faithful kernel can follow, or else in NumPy's, which depends on the layout."""
    if x.size > _IN_ORDER:
        return row_major(reduce(np.add, row_major(x), dims, keepdim, np.dtype(np.float64)), x.dtype)
    if is_symbol(x):
        return cast(Array, x.sum_in_order(dims, keepdim))
    shape = reduced(x.shape, dims, keepdim)
    terms = x if dims[0] == -len(dims) else x.transpose(*[dim for dim in range(-x.ndim, 0) if dim not in dims], *dims)
    totals = np.add.accumulate(terms.reshape(*shape, -1), -1, np.float64)[..., -1]
    return np.add(totals, 0.0, np.empty(shape, x.dtype))  # a sum starts from zero, and so is never -0.0


add_up = sum_p.compute  # for the bodies of other primitives


def _mean_rule(grad: Tensor, dims: Shape, keepdim: bool, input_shape: Shape) -> Tensor:
    return _sum_rule(grad / math.prod([input_shape[dim] for dim in dims]), dims, keepdim, input_shape)


@primitive(REDUCTION, LINEAR, widen=True, x=_mean_rule)
def mean_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    total = add_up(x, dims, keepdim)
    return total / (x.size // (total.size or 1))


def accumulator(name: str, x: Tensor, dtype: dtypes.dtype | None, out: Tensor | None) -> dtypes.dtype:
    """The dtype of a sum or product: as asked, or that of `out`, or else the input's, with int64 for integers."""
    if dtype is not None:
        return dtypes.as_dtype(name, dtype)
    if out is not None:
        return require_tensor(name, out, "out").dtype
    return x.dtype if x.dtype._category > dtypes.INTEGER else dtypes.int64


@replayed
@numpy_names
def sum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The sum of all elements, or along the given dims. Integers and bools add up in int64."""
    dims = reduced_dims("sum", input, dim, keepdim)
    if dtype is None and out is None and input._data.dtype.kind == "f":
        return bind(sum_p, input, dims, keepdim)
    if (dtype := accumulator("sum", input, dtype, out)) is dtypes.int64 and input._data.dtype.kind in "biu":
        return deliver("sum", _sum_as_int64(input, dims, keepdim), out)
    return deliver("sum", bind(sum_p, input.to(dtype), dims, keepdim), out)


@fused  # or counting a mask would take eight times its size
def _sum_as_int64(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return bind(sum_p, x.long(), dims, keepdim)


def sum_to_size(input: Tensor, *size: Dims) -> Tensor:
    """Sum over the dims along which a tensor of `size` broadcasts to this one."""
    shape, full = as_ints("sum_to_size", "size", size[0] if len(size) == 1 else size), input._data.shape
    require_broadcasts_to("sum_to_size", shape, full)
    if shape == full and full:
        return input
    return owning(summed_to(input.to(accumulator("sum_to_size", input, None, None)), shape))


def summed_to(x: Tensor, shape: Shape) -> Tensor:
    full = x._data.shape
    dims = tuple([dim for dim in range(-len(full), 0) if dim < -len(shape) or shape[dim] != full[dim]])
    total = bind(sum_p, x, dims, False)
    return total if total._data.shape == shape else total.reshape(shape)


@replayed
@numpy_names
def mean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The mean of all elements, or along the given dims."""
    dims = reduced_dims("mean", input, dim, keepdim)
    if dtype is None and out is None and input._data.dtype.kind == "f":
        return bind(mean_p, input, dims, keepdim)
    if (dtype := accumulator("mean", input, dtype, out))._category <= dtypes.INTEGER:
        raise RuntimeError(f"mean: needs a floating or complex dtype, not {input.dtype}; use .float() or dtype=")
    x = input.float() if dtype.itemsize == 2 and input.dtype is not dtype else input.to(dtype)
    return deliver("mean", bind(mean_p, x, dims, keepdim).to(dtype), out)


@fused
@numpy_names
def nansum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`sum`, with NaN counted as 0."""
    dims, dtype = reduced_dims("nansum", input, dim, keepdim), accumulator("nansum", input, dtype, out)
    return deliver("nansum", bind(sum_p, input.where(~input.isnan(), False).to(dtype), dims, keepdim), out)


@fused
@numpy_names
def nanmean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The mean of the elements that are not NaN."""
    dims, dtype = reduced_dims("nanmean", input, dim, keepdim), accumulator("nanmean", input, dtype, out)
    if min(dtype._category, input.dtype._category) <= dtypes.INTEGER:
        raise NotImplementedError(f"nanmean: cannot average {input.dtype} as {dtype}; both must be floating or complex")
    total = nansum(widened(input.to(dtype)), dims, keepdim)
    return deliver("nanmean", (total / sum(~input.isnan(), dims, keepdim)).to(dtype), out)


@primitive(REDUCTION)
def any_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return reduce(np.logical_or, x, dims, keepdim)


@primitive(REDUCTION)
def all_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return reduce(np.logical_and, x, dims, keepdim)


def _quantify(op: Primitive, x: Tensor, dim: Dims | None, keepdim: bool, out: Tensor | None) -> Tensor:
    dims = reduced_dims(op.name, x, dim, keepdim)
    result = bind(op, x.bool(), () if is_empty_list(dim) else dims, keepdim)
    is_uint8 = (x if out is None else require_tensor(op.name, out, "out")).dtype is dtypes.uint8
    return deliver(op.name, result.byte() if is_uint8 else result, out)


@replayed
@numpy_names
def any(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Whether any element is nonzero, in all or along the given dims. uint8 input gives uint8."""
    return _quantify(any_p, input, dim, keepdim, out)


@replayed
@numpy_names
def all(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Whether every element is nonzero, in all or along the given dims. uint8 input gives uint8."""
    return _quantify(all_p, input, dim, keepdim, out)
