"""Order statistics: the elements at given ranks, and the commonest one."""

from __future__ import annotations

import math
from typing import Literal, get_args, overload

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, numpy_names, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.precision import widened
from ..core.primitive import OPAQUE, primitive, quiet
from ..core.replay import fused, replayed
from ..core.shapes import one_position
from ..core.tensor import Array, Shape, Tensor, wrap
from ..kernels.parts import in_parts
from ..kernels.strides import reduced
from .checks import require_between
from .extremes import Pair, Selection, pick_along, require_candidates, require_ordered, selecting
from .index import take_along
from .pointwise import as_real
from .reduce import one_dim, require_keepdim
from .sort import FEW, in_order, stable_order

__all__ = ["kthvalue", "median", "mode", "nanmedian", "nanquantile", "quantile"]

Interpolation = Literal["linear", "lower", "higher", "midpoint", "nearest"]


def _position_of_rank(x: Array, dim: int, rank: int) -> Array:
    """NumPy finds the value several times as quickly as its position."""
    rows = np.array(x.swapaxes(dim, -1), order="C")
    rows.partition(rank)
    value = rows[..., rank, None].swapaxes(dim, -1)
    matches = x == value
    return (matches | ((x != x) & missing) if (missing := value != value).any() else matches).argmax(dim, keepdims=True)


@primitive(OPAQUE, shape=one_position, widen=True, small=FEW)
def kthvalue_p(x: Array, dim: int, rank: int) -> Array:
    if x.size < FEW:
        return x.argsort(dim, kind="stable").take([rank], dim)
    return in_parts(_position_of_rank, x, dim, rank, whole=-dim)


@numpy_names
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Pair | None = None) -> Selection:
    """The `k`-th smallest element along a dim, counting from 1, as `(values, indices)`."""
    k = as_int("kthvalue", "k", k)

    def find(x: Tensor, dim: int) -> Tensor:
        require_candidates("kthvalue", x, (dim,))
        if not 1 <= k <= x.shape[dim]:
            raise RuntimeError(f"kthvalue: k is {k}, which is out of range; pass one from 1 to {x.shape[dim]}")
        return bind(kthvalue_p, x, dim, k - 1)

    return pick_along("kthvalue", input, dim, find, keepdim, out)


@primitive(OPAQUE, shape=one_position, widen=True, small=FEW)
def median_position_p(x: Array, dim: int, skip_nan: bool) -> Array:
    """The position of the lower median."""
    missing = x != x
    if not np.count_nonzero(missing):
        return kthvalue_p.body(x, dim, (x.shape[dim] - 1) // 2)
    count = (~missing).sum(dim, keepdims=True)
    found = np.take_along_axis(stable_order(x, dim, False), np.maximum(count - 1, 0) // 2, dim)
    return found if skip_nan else np.where(count < x.shape[dim], missing.argmax(dim, keepdims=True), found)


@selecting
def median_p(x: Array, dims: Shape, keepdim: bool, skip_nan: bool) -> Array:
    """Of each row."""
    return np.take_along_axis(x, median_position_p.body(x, -1, skip_nan), -1).reshape(reduced(x.shape, dims, keepdim))


@replayed
def _median(name: str, input: Tensor, dim: int | None, keepdim: bool, out: Tensor | Pair | None) -> Tensor | Selection:
    skip_nan = name == "nanmedian"

    def find(x: Tensor, dim: int) -> Tensor:
        require_candidates(name, x, (dim,))
        return bind(median_position_p, x, dim, skip_nan)

    if dim is not None:
        return pick_along(name, input, dim, find, keepdim, out)
    if keepdim or isinstance(out, tuple):
        raise TypeError(f"{name}: keepdim, and a pair for out, need a dim; pass one, or drop them")
    x = require_ordered(name, input).flatten()
    if not len(x) and x.is_floating_point():
        return deliver(name, x.sum() * math.nan, out)
    require_candidates(name, x, (-1,))
    return deliver(name, bind(median_p, x, (-1,), False, skip_nan), out)


@overload
def median(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def median(input: Tensor, dim: int, keepdim: bool = False, *, out: Pair | None = None) -> Selection: ...
@numpy_names
def median(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | Pair | None = None
) -> Tensor | Selection:
    """The middle element, or the lower of the middle two; with `dim`, `(values, indices)`. Any NaN gives NaN."""
    return _median("median", input, dim, keepdim, out)


@overload
def nanmedian(input: Tensor, *, out: Tensor | None = None) -> Tensor: ...
@overload
def nanmedian(input: Tensor, dim: int, keepdim: bool = False, *, out: Pair | None = None) -> Selection: ...
@numpy_names
def nanmedian(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Tensor | Pair | None = None
) -> Tensor | Selection:
    """The `median` of the elements that are not NaN."""
    return _median("nanmedian", input, dim, keepdim, out)


@primitive(OPAQUE, shape=one_position, widen=True)
def mode_p(x: Array, dim: int) -> Array:
    """Sort, and find the end of the first of the longest runs."""
    rows = x.swapaxes(dim, -1)
    order = stable_order(rows, -1, False)
    ordered, places = np.take_along_axis(rows, order, -1), np.arange(rows.shape[-1])
    run_start = np.maximum.accumulate((ordered != np.roll(ordered, 1, -1)) * places, -1)
    return np.take_along_axis(order, (places - run_start).argmax(-1, keepdims=True), -1).swapaxes(dim, -1).copy()


@numpy_names
def mode(input: Tensor, dim: int = -1, keepdim: bool = False, *, out: Pair | None = None) -> Selection:
    """The smallest of the commonest elements along a dim, and its last position, as `(values, indices)`."""

    def find(x: Tensor, dim: int) -> Tensor:
        require_candidates("mode", x, (dim,))
        return bind(mode_p, x, dim)

    return pick_along("mode", input, dim, find, keepdim, out)


def _fractions(name: str, q: float | Tensor, x: Tensor) -> Tensor:
    dtype = x.dtype
    if not isinstance(q, Tensor):
        number = as_real(name, "q", q)
        q = wrap(quiet().run(np.array, number, np.float64 if dtype is dtypes.float64 else np.float32))
        if 0 <= number <= 1:
            return q.to(x.device)
    elif q.ndim > 1 or q.dtype is not dtype:
        raise RuntimeError(f"{name}: q is {q.dtype} of shape {list(q.shape)}; pass a number, or a vector of {dtype}")
    require_between(name, q, 0, 1, "[]", "a q from 0 to 1")
    return widened(q).to(x.device)


def _between(ordered: Tensor, ranks: Tensor, interpolation: Interpolation) -> Tensor:
    """Read sorted rows at fractional positions."""

    def at(whole: Tensor) -> Tensor:
        return take_along(ordered, whole.long(), -1)

    if interpolation in ("linear", "midpoint"):
        weight = 0.5 if interpolation == "midpoint" else (ranks - ranks.floor()).to(ordered.dtype)
        return at(ranks).lerp(at(ranks.ceil()), weight)
    return at(ranks if interpolation == "lower" else ranks.ceil() if interpolation == "higher" else ranks.round())


@fused
def _quantiles(ordered: Tensor, q: Tensor, skip_nan: bool, interpolation: Interpolation) -> Tensor:
    size, missing = ordered.shape[-1], ordered.isnan().sum(-1, True)
    fractions = q.double() if size > 1 << 24 else q  # past that, float32 cannot tell ranks apart
    ranks = fractions.reshape(-1) * (size - 1 - missing).clamp(min=0)
    if not skip_nan:
        ranks = ranks.masked_fill(missing > 0, size - 1)  # NaN sorts last
    return _between(ordered, ranks, interpolation).movedim(-1, 0).contiguous()


def _quantile(
    name: str, input: Tensor, q: float | Tensor, dim: int | None, keepdim: bool, interpolation: Interpolation
) -> Tensor:
    require_keepdim(name, keepdim)
    if interpolation not in get_args(Interpolation):
        raise RuntimeError(f"{name}: interpolation is {interpolation!r}; pass one of {get_args(Interpolation)}")
    if not require_tensor(name, input).is_floating_point() or not input.numel():
        raise RuntimeError(f"{name}: got {input.dtype} of shape {list(input.shape)}; pass floats, at least one")
    x, axis = (input.flatten(), -1) if dim is None else one_dim(name, input, dim)
    q, ordered = _fractions(name, q, x), in_order(widened(x if axis == -1 else x.movedim(axis, -1)), -1)
    shape = [1] * input.ndim if dim is None else list(input.shape)
    if shape:
        shape[axis] = 1
    result = _quantiles(ordered, q, name == "nanquantile", interpolation).to(input.dtype)
    return result.view((*q.shape, *(shape if keepdim else ordered.shape[:-1])))


@numpy_names
def quantile(
    input: Tensor, q: float | Tensor, dim: int | None = None, keepdim: bool = False, *,
    interpolation: Interpolation = "linear", out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The value below which the fraction `q` of the elements lie. A vector `q` adds a first dim.

    >>> torch.arange(4.0).quantile(0.5)
    tensor(1.5000)
    """
    return deliver("quantile", _quantile("quantile", input, q, dim, keepdim, interpolation), out)


@numpy_names
def nanquantile(
    input: Tensor, q: float | Tensor, dim: int | None = None, keepdim: bool = False, *,
    interpolation: Interpolation = "linear", out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The `quantile` of the elements that are not NaN."""
    return deliver("nanquantile", _quantile("nanquantile", input, q, dim, keepdim, interpolation), out)
