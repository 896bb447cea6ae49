"""Reductions over dims. `keepdim` leaves each reduced dim in the result with size 1."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import (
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
from ..core.primitive import CONSTANT, LINEAR, is_narrow, primitive, quiet
from ..core.tensor import Array, Shape, Tensor, wrap
from ..kernels.parts import ONE_LOOP, in_parts
from .shape import stretched
from .squeeze import with_new_dims

__all__ = ["all", "any", "mean", "nanmean", "nansum", "sum"]

_SHORT_SUM = 128  # up to here, adding in order is as accurate as adding in pairs
_SHORT_ROW = 8
_RUN = 256  # the threads take a sum of everything in runs of this length: longer ones would lose accuracy


def require_keepdim(name: str, keepdim: object) -> None:
    """`x.sum(0, 1)` looks like a sum over two dims, so it must not pass for one with `keepdim`."""
    if type(keepdim) is not bool:
        raise TypeError(f"{name}: keepdim must be True or False, not {keepdim!r}; pass several dims as one tuple")


def is_empty_list(dim: Dims | None) -> bool:
    return isinstance(dim, (tuple, list)) and not dim


def reduced_dims(name: str, x: Tensor, dim: Dims | None, keepdim: bool = False) -> Shape:
    """The dims to reduce, as primitives take them. None and an empty list mean all."""
    require_keepdim(name, keepdim)
    ndim = require_tensor(name, x)._data.ndim
    if type(dim) is int:
        return (wrap_dim(name, dim, ndim) - ndim,) if ndim else from_end(wrap_dims(name, dim, ndim), ndim)
    return from_end((dim is not None and wrap_dims(name, dim, ndim)) or range(ndim), ndim)


def one_dim(name: str, x: Tensor, dim: int) -> tuple[Tensor, int]:
    """A tensor and a dim as primitives take them. A 0-d tensor becomes a vector of one element."""
    ndim = require_tensor(name, x)._data.ndim
    return x if ndim else x[None], wrap_dim(name, dim, ndim) - (ndim or 1)


def widened(x: Tensor) -> Tensor:
    """A narrow floating type as float32, for a computation of several steps."""
    return x.float() if is_narrow(x._data.dtype) else x


def restored(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    """A reduction's result or gradient with the reduced dims in place, so that it broadcasts against the input."""
    return x if keepdim else with_new_dims(x, dims)


def spanned(dims: Shape) -> int:
    """How many of the last dims it takes to hold those that are reduced."""
    return -min(dims, default=0)


def _reduce(ufunc: np.ufunc, x: Array, dims: Shape, keepdim: bool, dtype: np.dtype | None = None) -> Array:
    return np.asarray(ufunc.reduce(x, dims, dtype, keepdims=keepdim), None, "C")


def reduce_large(ufunc: np.ufunc, x: Array, dims: Shape, keepdim: bool, dtype: np.dtype | None = None) -> Array:
    """`ufunc.reduce` on all threads. NumPy pays for each row, so many short ones are folded a column at a time."""

    def reduce(part: Array) -> Array:
        if dims != (-1,) or not 1 < x.shape[-1] < _SHORT_ROW or x.size < 256 or dtype not in (None, x.dtype):
            return _reduce(ufunc, part, dims, keepdim, dtype)
        zero = part.dtype.type(0)  # a sum starts from it, and so is never -0.0
        total = np.add(part[..., 0], zero, order="C") if ufunc is np.add else part[..., 0].copy()
        for column in range(1, x.shape[-1]):
            ufunc(total, part[..., column], out=total)
        return total[..., None] if keepdim else total

    return in_parts(reduce, x, whole=spanned(dims), cost=ONE_LOOP)


def as_sets(x: Array, dims: Shape) -> Array | None:
    """A view (runs, sets, length) in which the outer dims are `dims`, as the kernels take it; None if there is none."""
    kept = [dim for dim in range(-x.ndim, 0) if dim not in dims and x.shape[dim] > 1] or [-x.ndim - 1]
    length, sets = (
        math.prod(x.shape[x.ndim + kept[-1] + 1 :]),
        math.prod(x.shape[max(x.ndim + kept[0], 0) : x.ndim + kept[-1] + 1]),
    )
    in_one_block = sets * math.prod([x.shape[dim] for dim in dims]) == x.size
    return x.reshape(-1, sets, length) if in_one_block and length >= 8 and x.flags.c_contiguous else None


def reduced_shape(x: Array, dims: Shape, keepdim: bool) -> Shape:
    return tuple([1 if dim in dims else n for dim, n in enumerate(x.shape, -x.ndim) if keepdim or dim not in dims])


def _sum_by_kernel(x: Array, dims: Shape) -> Array | None:
    if (sets := as_sets(x, dims)) is not None:
        if sets.shape[1] > 1:
            return kernels.normalize.sums(sets)
        if x.size < _RUN or not kernels.wanted(x.size / 4):  # a single run is what NumPy adds up best
            return None
        runs, rest = np.split(x.reshape(-1), [x.size - x.size % _RUN])
        sums = kernels.normalize.sums(runs.reshape(1, -1, _RUN))
        return np.array(sums.sum(dtype=np.float64) + rest.sum(dtype=np.float64), x.dtype)
    first, last = x.ndim + dims[0], x.ndim + dims[-1]
    if not x.flags.c_contiguous or last - first >= len(dims) or (size := math.prod(x.shape[last + 1 :])) < 2:
        return None
    return kernels.rows.sum_down(x.reshape(math.prod(x.shape[:first]), -1, size))


def add_up(x: Array, dims: Shape, keepdim: bool) -> Array:
    if x.size <= _SHORT_SUM < kernels.threshold:
        return _reduce(np.add, x, dims, keepdim, x.dtype)
    if dims and kernels.wanted_for(x) and (sums := _sum_by_kernel(x, dims)) is not None:
        return sums.reshape(reduced_shape(x, dims, keepdim))
    # NumPy adds in pairs only along the fastest run of memory. Elsewhere float32 would drift, by 1% over 1e6 terms.
    is_long = x.size > _SHORT_SUM and math.prod([x.shape[dim] for dim in dims]) > _SHORT_SUM
    if is_long and x.dtype.char in "fF" and not (x.flags.c_contiguous and dims[0] == -len(dims)):
        return reduce_large(np.add, x, dims, keepdim, np.promote_types(x.dtype, np.float64)).astype(x.dtype)
    return reduce_large(np.add, x, dims, keepdim, x.dtype)


def _sum_rule(grad: Tensor, dims: Shape, keepdim: bool, input_shape: Shape) -> Tensor:
    return stretched(restored(grad, dims, keepdim) if grad._data.ndim else grad, input_shape)


@primitive(LINEAR, widen=True, x=_sum_rule)
def _sum(x: Array, dims: Shape, keepdim: bool) -> Array:
    return add_up(x, dims, keepdim)


def _mean_rule(grad: Tensor, dims: Shape, keepdim: bool, input_shape: Shape) -> Tensor:
    return _sum_rule(grad / math.prod([input_shape[dim] for dim in dims]), dims, keepdim, input_shape)


@primitive(LINEAR, widen=True, x=_mean_rule)
def _mean(x: Array, dims: Shape, keepdim: bool) -> Array:
    return add_up(x, dims, keepdim) / math.prod([x.shape[dim] for dim in dims])


def accumulator(name: str, x: Tensor, dtype: dtypes.dtype | None, out: Tensor | None) -> dtypes.dtype:
    """The dtype of a sum or product: as asked, or that of `out`, or else the input's, with int64 for integers."""
    if dtype is not None:
        return dtypes.as_dtype(name, dtype)
    if out is not None:
        return require_tensor(name, out, "out").dtype
    return x.dtype if x.dtype._category > dtypes.INTEGER else dtypes.int64


@numpy_names
def sum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The sum of all elements, or along the given dims. Integers and bools add up in int64."""
    if dtype is None and out is None and type(keepdim) is bool and type(input) is Tensor:
        x = input._data
        is_plain = input._family.trace is None and x.size <= _SHORT_SUM and x.flags.c_contiguous
        if is_plain and x.dtype.char in "fd" and (dim is None or (type(dim) is int and -x.ndim <= dim < x.ndim)):
            return wrap(quiet().run(np.add.reduce, x, dim, out=..., keepdims=keepdim))  # type: ignore[arg-type]
        if dim is None and x.dtype.kind == "f":
            return bind(_sum, input, tuple(range(-x.ndim, 0)), keepdim)
    dims, dtype = reduced_dims("sum", input, dim, keepdim), accumulator("sum", input, dtype, out)
    result = bind(_sum, input if input.dtype is dtype else input.to(dtype), dims, keepdim)
    return result if out is None else deliver("sum", result, out)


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
    total = bind(_sum, x, dims, False)
    return total if total._data.shape == shape else total.reshape(shape)


@numpy_names
def mean(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The mean of all elements, or along the given dims."""
    dims, dtype = reduced_dims("mean", input, dim, keepdim), accumulator("mean", input, dtype, out)
    if dtype._category <= dtypes.INTEGER:
        raise RuntimeError(f"mean: needs a floating or complex dtype, not {input.dtype}; use .float() or dtype=")
    x = input.float() if dtype.itemsize == 2 and input.dtype is not dtype else input.to(dtype)
    return deliver("mean", bind(_mean, x, dims, keepdim).to(dtype), out)


@numpy_names
def nansum(
    input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`sum`, with NaN counted as 0."""
    dims, dtype = reduced_dims("nansum", input, dim, keepdim), accumulator("nansum", input, dtype, out)
    return deliver("nansum", bind(_sum, input.masked_fill(input.isnan(), 0).to(dtype), dims, keepdim), out)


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


@primitive(CONSTANT, widen=True)
def _require_all(x: Array, name: str, test: Callable[[Array], Array], wanted: str) -> Array:
    passed = test(x)
    if not passed.all():
        raise RuntimeError(f"{name}: got {x[~passed].flat[0]}; pass {wanted}")
    return passed


def require_all(name: str, x: Tensor, test: Callable[[Array], Array], wanted: str) -> None:
    """Refuse a tensor with an element that fails a test. A primitive does it, so that it works under vmap too."""
    bind(_require_all, x, name, test, wanted)


@primitive(CONSTANT)
def _truth(x: Array, ufunc: np.ufunc, dims: Shape, keepdim: bool) -> Array:
    return reduce_large(ufunc, x, dims, keepdim)


def _quantify(name: str, ufunc: np.ufunc, x: Tensor, dim: Dims | None, keepdim: bool, out: Tensor | None) -> Tensor:
    dims = reduced_dims(name, x, dim, keepdim)
    result = bind(_truth, x.bool(), ufunc, () if is_empty_list(dim) else dims, keepdim)
    is_uint8 = (x if out is None else require_tensor(name, out, "out")).dtype is dtypes.uint8
    return deliver(name, result.byte() if is_uint8 else result, out)


@numpy_names
def any(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Whether any element is nonzero, in all or along the given dims. uint8 input gives uint8."""
    return _quantify("any", np.logical_or, input, dim, keepdim, out)


@numpy_names
def all(input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Whether every element is nonzero, in all or along the given dims. uint8 input gives uint8."""
    return _quantify("all", np.logical_and, input, dim, keepdim, out)
