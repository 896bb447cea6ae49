"""Copies with values put at the places that index tensors or masks name.

Where a place is named twice, a plain put keeps the last value, and a reduction takes them all.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from ..core import dtypes
from ..core.arguments import as_number, broadcast, numpy_names, require_broadcasts_to, require_tensor, wrap_dim
from ..core.dispatch import bind
from ..core.forms import deliver_apart, inplace, owning
from ..core.precision import widened
from ..core.primitive import GATHER, GENERAL, primitive
from ..core.promotion import fit_number
from ..core.replay import replayed
from ..core.shapes import same
from ..core.tensor import Array, Number, Tensor, beside, wrap
from . import index as indexing
from .compare import require_mask
from .create import arange
from .gather import checked_indices, checked_vector, require_fits, with_a_dim

__all__ = [
    "index_add", "index_copy", "index_fill", "index_put", "index_put_", "index_reduce", "masked_scatter", "put",
    "scatter", "scatter_add", "scatter_reduce",
]  # fmt: skip

Reduction: TypeAlias = Literal["sum", "prod", "mean", "amax", "amin"]
Indices: TypeAlias = Sequence[indexing.Index]
_UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add, "mean": np.add, "prod": np.multiply, "amax": np.maximum, "max": np.maximum, "amin": np.minimum,
    "min": np.minimum,
}  # fmt: skip


def _slopes(x: Tensor, source: Tensor, result: Tensor, start: int, reduce: str, at: Indices) -> tuple[Tensor, Tensor]:
    """The derivative of each cell of the result by that cell of `x`, and by each element of `source` that went in."""
    if reduce != "prod":  # ties share
        kept, won = (x == result).to(x.dtype), (source == indexing.index(result, start, at)).to(x.dtype)
        winners = indexing.index_put(kept, start, at, won, True)
        return kept / winners, won / indexing.index(winners, start, at)
    is_zero = source == 0
    safe = source.masked_fill(is_zero, 1)
    zeros = indexing.index(indexing.index_put(x.new_zeros(x.shape), start, at, is_zero.to(x.dtype), True), start, at)
    others = indexing.index(bind(scatter_reduce_p, x, safe, start, reduce, *at), start, at) * (zeros == 1)
    by_source = others.where(is_zero, indexing.index(result, start, at) / safe)
    return bind(scatter_reduce_p, x.new_ones(x.shape), source, start, reduce, *at).conj(), by_source.conj()


@primitive(
    GATHER,
    GENERAL,
    shape=same,
    widen=True,
    x=lambda grad, x, source, result, start, reduce, at: grad * _slopes(x, source, result, start, reduce, at)[0],
    source=lambda grad, x, source, result, start, reduce, at: (
        indexing.index(grad, start, at) * _slopes(x, source, result, start, reduce, at)[1]
    ),
    batch=lambda *args: indexing.put_in_each_example(scatter_reduce_p, *args),
)
def scatter_reduce_p(x: Array, source: Array, start: int, reduce: str, *at: Array) -> Array:
    out = x.copy()
    _UFUNCS[reduce].at(out, (*[slice(None)] * start, *indexing.as_arrays(at)), source)  # type: ignore[arg-type]  # NumPy's stubs leave out slices
    return out


def _reduced(name: str, x: Tensor, start: int, at: Indices, source: Tensor, reduce: str, include_self: bool) -> Tensor:
    if (ufunc := _UFUNCS.get(reduce)) is None:
        raise RuntimeError(f'{name}: reduce is {reduce!r}; pass "sum", "prod", "mean", "amax" or "amin"')
    if x.is_complex() and ufunc.identity is None:
        raise NotImplementedError(f"{name}: complex numbers have no order; reduce their abs() or .real")
    if not include_self:
        x = indexing.index_put(x, start, at, _constant(name, _identity(ufunc, x.dtype), x))
    if ufunc is not np.add:
        return bind(scatter_reduce_p, x, source, start, reduce, *at)
    if reduce == "sum":
        return indexing.index_put(x, start, at, source, True)
    total = indexing.index_put(widened(x), start, at, widened(source), True)
    terms = indexing.index_put(
        beside(x, np.array(int(include_self), np.int64)).expand(x.shape), start, at, wrap(np.array(1)), True
    )
    terms = terms + (terms == 0)
    return (total / terms if x.dtype._category > dtypes.INTEGER else total // terms).to(x.dtype)


def _identity(ufunc: np.ufunc, dtype: dtypes.dtype) -> Number:
    if ufunc.identity is not None:
        return ufunc.identity
    if dtype._category == dtypes.INTEGER:
        return dtypes.iinfo(dtype).min if ufunc is np.maximum else dtypes.iinfo(dtype).max
    return ufunc is np.minimum if dtype is dtypes.bool_ else -math.inf if ufunc is np.maximum else math.inf


def _constant(name: str, value: object, like: Tensor) -> Tensor:
    return wrap(np.array(fit_number(name, as_number(name, "value", value), like.dtype), like._data.dtype))


def _same_dtype(name: str, x: Tensor, source: Tensor) -> Tensor:
    if require_tensor(name, source, "the source").dtype is not require_tensor(name, x).dtype:
        raise RuntimeError(f"{name}: cannot put {source.dtype} into {x.dtype}; convert the source with .to({x.dtype})")
    return source


def _scatter(
    name: str, input: Tensor, dim: int, index: Tensor, src: Tensor | Number, reduce: str | None, include_self: bool,
    out: Tensor | None,
) -> Tensor:  # fmt: skip
    dim, x = wrap_dim(name, dim, require_tensor(name, input).ndim), with_a_dim(input)
    source = with_a_dim(_same_dtype(name, x, src)) if isinstance(src, Tensor) else _constant(name, src, x)
    if require_tensor(name, index, "index").numel() == 0:
        return deliver_apart(name, input.clone(), out)
    positions = with_a_dim(checked_indices(name, index, x.shape[dim]))
    require_fits(name, positions, x, "input", dim)
    if isinstance(src, Tensor):
        require_fits(name, positions, source, "src", None)
        source = source if source.shape == positions.shape else source[tuple(map(slice, positions.shape))]
    at = indexing.grid_along(positions, dim)
    result = (
        indexing.index_put(x, 0, at, source)
        if reduce is None
        else _reduced(name, x, 0, at, source.expand(positions.shape), reduce, include_self)
    )
    return deliver_apart(name, result if input.ndim else result[0], out, index, src)


@replayed
@numpy_names
def scatter(
    input: Tensor, dim: int, index: Tensor, src: Tensor | Number | None = None, *, value: Number | None = None,
    reduce: Literal["add", "multiply"] | None = None, out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The reverse of `gather`: for `dim=1`, `result[i, index[i, j]] = src[i, j]`. `src` may be a number.

    >>> torch.zeros(2, 3).scatter(1, torch.tensor([[2], [0]]), 1.0)
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """
    if (src is None) == (value is None):
        raise TypeError("scatter: pass either src or value")
    source = as_number("scatter", "value", value) if src is None else src
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError(f'scatter: reduce is {reduce!r}; pass "add" or "multiply", or use scatter_reduce')
    return _scatter(
        "scatter", input, dim, index, source, reduce and {"add": "sum", "multiply": "prod"}[reduce], True, out
    )


@replayed
@numpy_names
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`scatter` that adds."""
    return _scatter("scatter_add", input, dim, index, require_tensor("scatter_add", src, "src"), "sum", True, out)


@replayed
@numpy_names
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: Reduction, *, include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`scatter` that reduces all the values for a cell; with `include_self`, the cell's own too."""
    name = "scatter_reduce"
    return _scatter(name, input, dim, index, require_tensor(name, src, "src"), reduce, include_self, out)


def _into_slices(
    name: str, input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str | None, include_self: bool,
    out: Tensor | None,
) -> Tensor:  # fmt: skip
    dim, x = wrap_dim(name, dim, require_tensor(name, input).ndim), with_a_dim(input)
    at, slices = [checked_vector(name, index, x.shape[dim])], with_a_dim(_same_dtype(name, x, source))
    if slices.shape != (shape := (*x.shape[:dim], len(at[0]), *x.shape[dim + 1 :])):
        raise RuntimeError(f"{name}: the source has the shape {list(source.shape)}; pass one of shape {list(shape)}")
    result = (
        indexing.index_put(x, dim, at, slices)
        if reduce is None
        else _reduced(name, x, dim, at, slices, reduce, include_self)
    )
    return deliver_apart(name, result if input.ndim else result[0], out, index, source)


@replayed
@numpy_names
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The reverse of `index_select`: the slices of `source` go to the listed positions of a dim."""
    return _into_slices("index_copy", input, dim, index, source, None, True, out)


@replayed
@numpy_names
def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`index_copy` that adds `alpha * source`."""
    scaled = source if alpha == 1 else source * _constant("index_add", alpha, require_tensor("index_add", source))
    return _into_slices("index_add", input, dim, index, scaled, "sum", True, out)


@numpy_names
def index_reduce(
    input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: Reduction, *, include_self: bool = True,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`index_copy` that reduces all the slices for a position; with `include_self`, the position's own too."""
    return _into_slices("index_reduce", input, dim, index, source, reduce, include_self, out)


@numpy_names
def index_fill(input: Tensor, dim: int, index: Tensor, value: Number | Tensor) -> Tensor:
    """A copy with one value at the listed positions of a dim."""
    name = "index_fill"
    dim, x = wrap_dim(name, dim, require_tensor(name, input).ndim), with_a_dim(input)
    at = checked_vector(name, index, x.shape[dim], negative=True)
    chosen = indexing.index_put(beside(x, np.zeros(x.shape[dim], bool)), 0, [at], wrap(np.array(True)))
    return input.masked_fill(chosen.view(input.shape[dim : dim + 1] + (1,) * (x.ndim - 1 - dim)), value)


def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy after `result[indices] = values`. With `accumulate` they are added, also where an index repeats."""
    name = "index_put"
    if not isinstance(indices, (tuple, list)) or not indices:
        raise TypeError(f"{name}: indices must be a tuple of tensors, one for each leading dim; write (index,)")
    _same_dtype(name, input, values)
    if indexing.has_meta_mask(tuple(indices)):
        return indexing.put_somewhere(input, values)
    x, start, at = indexing.parse(input, tuple([require_tensor(name, each, "each index") for each in indices]))
    if not at or x.numel() != input.numel():  # 0-d indices have become a view
        cells = arange(input.numel(), device=input.device).view(input.shape)[tuple(indices)]
        require_broadcasts_to(name, values.shape, cells.shape)
        return put(input, cells, values.expand(cells.shape), accumulate)
    picked = broadcast(name, *[positions.shape for positions in at])
    require_broadcasts_to(name, values.shape, (*x.shape[:start], *picked, *x.shape[start + len(at) :]))
    return owning(indexing.index_put(x, start, at, values, accumulate).view(input.shape))


index_put_ = inplace(index_put)


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """The reverse of `take`: `source` goes to positions in the flattened tensor, or is added there."""
    at = checked_indices("put", index, require_tensor("put", input).numel(), negative=True)
    if _same_dtype("put", input, source).numel() != at.numel():
        raise IndexError(f"put: got {source.numel()} values for {at.numel()} positions; pass one for each")
    flat = indexing.index_put(input.reshape(-1), 0, [at.reshape(-1)], source.reshape(-1), accumulate)
    return owning(flat.view(input.shape))


def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The reverse of `masked_select`: the cells where the mask holds take the first elements of `source`, in order."""
    name = "masked_scatter"
    _same_dtype(name, input, source)
    shape = broadcast(name, input.shape, require_mask(name, mask).shape)
    if mask.is_meta:
        return indexing.put_somewhere(input.expand(shape), source)
    at = mask.expand(shape).reshape(-1).argwhere()[:, 0]
    if len(at) > source.numel():
        raise RuntimeError(f"{name}: the mask holds in {len(at)} cells, but source has {source.numel()}; pass more")
    return put(input.expand(shape), at, source.reshape(-1)[: len(at)])
