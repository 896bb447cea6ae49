"""Distinct elements, membership, and search in sorted sequences."""

from __future__ import annotations

import math
from typing import Literal, TypeAlias, overload

import numpy as np

from ..core import dtypes
from ..core.arguments import numpy_names, require_tensor, wrap_dim
from ..core.dispatch import bind, unobserved, values
from ..core.forms import deliver
from ..core.precision import is_narrow, widened
from ..core.primitive import LOOP, OPAQUE, primitive
from ..core.promotion import common_dtype
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Tensor, wrap
from ..kernels import Kernel
from .extremes import require_ordered
from .gather import checked_indices
from .index import index, take_along
from .pointwise import Operand, as_operand, as_tensor_of
from .sort import FEW, ORDERED, stable_order
from .spellings import also_named

__all__ = ["bucketize", "isin", "searchsorted", "unique", "unique_consecutive"]

_Distinct: TypeAlias = Tensor | tuple[Tensor, ...]


def _run_starts(differs_from_last: Array, size: int) -> Array:
    starts_run = np.empty(size, bool)
    starts_run[:1], starts_run[1:] = True, differs_from_last
    return starts_run


def _run_lengths(starts: Array, size: int) -> Tensor:
    return wrap(np.diff(starts, append=np.int64(size)))


def _distinct(name: str, input: Tensor, dim: int | None, with_inverse: bool, with_counts: bool) -> _Distinct:
    """Keep the first of each run of equal slices. `unique` sorts first, which brings all equal ones together."""
    x = require_tensor(name, input).flatten() if dim is None else input
    if not x.ndim:
        raise IndexError(f"{name}: a 0-d tensor has no dim {dim}; leave dim out")
    axis = wrap_dim(name, dim or 0, x.ndim)
    if x.ndim == 1 and not with_inverse and unobserved(x) and not is_narrow(x._data.dtype):  # no position is needed
        cells = np.sort(require_ordered(name, x)._data) if name == "unique" else x._data
        starts = _run_starts(cells[1:] != cells[:-1], len(cells)).nonzero()[0]
        return (wrap(cells[starts]), _run_lengths(starts, len(cells))) if with_counts else wrap(cells[starts])
    slices = np.moveaxis(values(widened(x), name), axis, 0)
    rows = slices.reshape(len(slices), math.prod(slices.shape[1:]))
    order = np.arange(len(rows))
    if name == "unique" and require_ordered(name, x).numel():
        order = stable_order(rows[:, 0], -1, False) if rows.shape[1] == 1 else np.lexsort(rows.T[::-1])
        rows = rows.take(order, 0)
    starts_run = _run_starts((rows[1:] != rows[:-1]).any(1), len(rows))
    starts = np.flatnonzero(starts_run)
    results = [index(x, axis, [wrap(order[starts])])]
    if with_inverse:
        inverse = np.empty(len(rows), np.int64)
        inverse[order] = starts_run.cumsum() - 1
        results.append(wrap(inverse.reshape(input.shape if dim is None else len(rows))))
    if with_counts:
        results.append(_run_lengths(starts, len(rows)))
    return tuple(results) if len(results) > 1 else results[0]


@overload
def unique(input: Tensor, sorted: bool = True, *, dim: int | None = None) -> Tensor: ...
@overload
def unique(
    input: Tensor, sorted: bool = True, return_inverse: bool = ..., return_counts: bool = ..., dim: int | None = None
) -> tuple[Tensor, ...]: ...
@numpy_names
def unique(
    input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False,
    dim: int | None = None,
) -> _Distinct:  # fmt: skip
    """The distinct elements, or slices along a dim, always sorted. Every NaN is distinct.

    `return_inverse` adds the place of each input in the result, and `return_counts` how often each occurs.

    >>> torch.tensor([3, 1, 3]).unique(return_counts=True)
    (tensor([1, 3]), tensor([1, 2]))
    """
    return _distinct("unique", input, dim, return_inverse, return_counts)


@overload
def unique_consecutive(input: Tensor, *, dim: int | None = None) -> Tensor: ...
@overload
def unique_consecutive(
    input: Tensor, return_inverse: bool = ..., return_counts: bool = ..., dim: int | None = None
) -> tuple[Tensor, ...]: ...
@numpy_names
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> _Distinct:
    """`unique` without the sorting: only equal neighbours merge."""
    return _distinct("unique_consecutive", input, dim, return_inverse, return_counts)


def _comparable(name: str, *given: Operand) -> list[Tensor]:
    first, second = given
    if isinstance(first, Tensor) and isinstance(second, Tensor) and first.dtype is second.dtype:
        return [require_ordered(name, first), second]
    operands = [as_operand(name, x) for x in given]
    dtype = common_dtype(*operands)
    if dtype._category == dtypes.INTEGER and any(common_dtype(x) is not dtype for x in operands):
        dtype = dtypes.int64 if dtype.itemsize < 8 else dtype  # a number, or a 0-d tensor, must not wrap around
    return [require_ordered(name, as_tensor_of(name, x, dtype)) for x in operands]


@primitive(OPAQUE, shape=lambda x, members, invert: like(x, dtype=bool), widen=True, batch=LOOP)
def isin_p(x: Array, members: Array, invert: bool) -> Array:
    return np.isin(x, members, invert=invert)


@also_named(element="elements", test_element="test_elements")
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Whether each of `elements` is among `test_elements`. The answer does not depend on `assume_unique`."""
    x, members = _comparable("isin", elements, test_elements)
    return deliver("isin", bind(isin_p, x, members, invert), out)


@primitive(
    OPAQUE, shape=lambda ordered, x, side: like(x, (*batch_shape(1, ordered, x), x.shape[-1]), np.int64), widen=True,
    small=FEW,
    kernel=Kernel("searching.insertion_points", lambda ordered, x, _: x.size * min(ordered.size, 4), takes=ORDERED),
)  # fmt: skip
def searchsorted_p(ordered: Array, x: Array, side: Literal["left", "right"]) -> Array:
    """Where the elements in each row of `x` belong in the matching row of `ordered`."""
    if ordered.ndim == 1:
        return ordered.searchsorted(x, side).astype(np.int64, copy=False)
    rows = np.broadcast_shapes(ordered.shape[:-1], x.shape[:-1])
    ordered, x = (np.broadcast_to(each, (*rows, each.shape[-1])) for each in (ordered, x))
    out = np.empty(x.shape, np.int64)
    for row in np.ndindex(rows):
        out[row] = ordered[row].searchsorted(x[row], side)
    return out


def _search(name: str, sequence: Tensor, input: Operand, right: bool, out_int32: bool, out: Tensor | None) -> Tensor:
    ordered, x = _comparable(name, sequence, input)
    if ordered.ndim != 1 and (not ordered.ndim or x.ndim != ordered.ndim or x.shape[:-1] != ordered.shape[:-1]):
        raise RuntimeError(
            f"{name}: cannot search a sequence of shape {list(ordered.shape)} for values of shape {list(x.shape)}; "
            "pass a vector, or shapes that differ only in the last dim"
        )
    if not x.ndim or (ordered.ndim == 1 < x.ndim and not unobserved(ordered)):  # vmap may give the sequence a dim
        row = x.flatten() if x.ndim else x.to(ordered.device)[None]
        return deliver(name, _search(name, ordered, row, right, out_int32, None).view(x.shape), out)
    found = bind(searchsorted_p, ordered, x, "right" if right else "left")
    return deliver(name, found.to(dtypes.int32) if out_int32 else found, out)


@also_named(self="input")
def searchsorted(
    sorted_sequence: Tensor, input: Operand, *, out_int32: bool = False, right: bool = False,
    side: Literal["left", "right"] | None = None, out: Tensor | None = None, sorter: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Where each element would go in a sequence that is sorted along its last dim, or that `sorter` sorts.

    It goes before its equals, or after them if `right` is true or `side` is "right".
    """
    name, sequence = "searchsorted", require_tensor("searchsorted", sorted_sequence, "sorted_sequence")
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f'{name}: got side={side!r} and right={right}; pass only side, as "left" or "right"')
    if sorter is not None and sequence.ndim:
        if require_tensor(name, sorter, "sorter").shape != sequence.shape or sorter.dtype is not dtypes.int64:
            raise RuntimeError(
                f"{name}: sorter is {sorter.dtype} of shape {list(sorter.shape)}; pass the argsort of the sequence"
            )
        sequence = take_along(sequence, checked_indices(name, sorter, sequence.shape[-1]), -1)
    return _search(name, sequence, input, right or side == "right", out_int32, out)


@also_named(self="input")
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False, out: Tensor | None = None
) -> Tensor:
    """How many of the sorted `boundaries` lie below each element; with `right`, at or below it."""
    if require_tensor("bucketize", boundaries, "boundaries").ndim != 1:
        raise RuntimeError(f"bucketize: boundaries has the shape {list(boundaries.shape)}; pass a vector")
    return _search("bucketize", boundaries, input, right, out_int32, out)
