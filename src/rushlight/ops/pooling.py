"""The maximum and the mean of each position of a sliding window."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import cast

import numpy as np

from ..core.dispatch import bind, unobserved
from ..core.forms import owning
from ..core.precision import is_half
from ..core.primitive import LINEAR, OPAQUE, Compute, Kind, Primitive, Rule
from ..core.shapes import like, positions
from ..core.tensor import Array, Number, Tensor, wrap
from ..kernels.parts import cut
from ..kernels.tracing import Untraceable, is_symbol, row_major
from .index import grid_along, index_put, take_along
from .sliding import Sliding

_FEW_TAPS = 27
_MOST_WIDENED = 1 << 20  # cells


def _goes_by_planes(x: Array, at: Sliding) -> bool:
    """Whether `x` is of a half type, and has too many planes to widen at once. A plan would do just that."""
    planes = math.prod(x.shape[: -len(at.input)])
    is_bulky = is_half(x.dtype) and planes > 1 and planes * math.prod(at.input) > _MOST_WIDENED
    if is_bulky and is_symbol(x):
        raise Untraceable
    return is_bulky


def _by_planes(function: Callable[..., Array], at: Sliding, like: Array, *arrays: Array) -> Array:
    """`function(*arrays)`, a few planes at a time. The result has the shape and dtype of `like`."""
    out = np.empty(like.shape, like.dtype)
    for key in cut(out.shape[: -len(at.input)], _MOST_WIDENED // math.prod(at.input)):
        out[key] = function(*[x[key] for x in arrays])
    return out


class _Pool(Primitive):
    """One that takes an array and then a `Sliding`, and acts on each plane of the spatial dims alone."""

    def __init__(self, body: Compute, kind: Kind | None, shape: Compute, x: Rule | None, jvp: Rule | None) -> None:
        super().__init__(body, OPAQUE, kind, shape=shape, widen=True, jvp=jvp)
        self.rules, self.widens_rules = {"x": x} if x else {}, False  # each rule rounds once as it is

    def compute(self, *args: object) -> Array:
        x, at, whole = cast(Array, args[0]), cast(Sliding, args[1]), super().compute
        if not _goes_by_planes(x, at):
            return whole(*args)
        return _by_planes(lambda part: whole(part, *args[1:]), at, cast(Compute, self.shape)(*args), x)


def _pool(
    kind: Kind | None = None, *, shape: Compute, x: Rule | None = None, jvp: Rule | None = None
) -> Callable[[Compute], Primitive]:
    return lambda body: _Pool(body, kind, shape, x, jvp)


def _lowest(x: Array) -> float:
    return -math.inf if x.dtype.kind == "f" else int(np.iinfo(x.dtype).min)


def _fold_taps(ufunc: np.ufunc, padded: Array, at: Sliding) -> Array:
    if math.prod(at.kernel) > _FEW_TAPS:
        dims = tuple(range(-2 * len(at.kernel), -len(at.kernel)))
        wide = np.dtype(np.float64) if ufunc is np.add and padded.dtype == np.float32 else padded.dtype
        return row_major(ufunc.reduce(at.windows(padded), dims, wide), padded.dtype)
    taps = at.taps(at.windows(padded))
    out = next(taps).copy()
    for tap in taps:
        ufunc(tap, out, out=out)  # of 0.0 and -0.0, `maximum` gives the second
    return out


def _pooled(x: Array, at: Sliding, *others: object) -> Array:
    return like(x, x.shape[: -len(at.input)] + at.output)


def _to_winners(grad: Tensor, x: Tensor, at: Sliding) -> Tensor:
    if _goes_by_planes(x._data, at) and unobserved(grad, x):
        return wrap(
            _by_planes(lambda *parts: _scattered(at, *map(wrap, parts))._data, at, x._data, grad._data, x._data)
        )
    return _scattered(at, grad, x)


def _scattered(at: Sliding, grad: Tensor, x: Tensor) -> Tensor:
    first = -len(at.input)
    winners = bind(max_pool_indices_p, x, at).flatten(first)
    zeros = grad.new_zeros(()).expand(*winners.shape[:-1], math.prod(at.input))
    return index_put(zeros, 0, grid_along(winners, -1), grad.flatten(first), True).view(x.shape)


def at_winners(x: Tensor, winners: Tensor, at: Sliding) -> Tensor:
    first = -len(at.input)
    return owning(take_along(x.flatten(first), winners.flatten(first), -1).view(winners.shape))


@_pool(
    shape=_pooled,
    x=_to_winners,
    jvp=lambda tangents, _, x, at: at_winners(tangents[0], bind(max_pool_indices_p, x, at), at),
)
def max_pool_p(x: Array, at: Sliding) -> Array:
    return _fold_taps(np.maximum, at.pad(x, _lowest(x)), at)


@_pool(shape=lambda x, at: positions(_pooled(x, at)))
def max_pool_indices_p(x: Array, at: Sliding) -> Array:
    """Where each maximum lies in the flattened spatial dims: the first of equals, or the last NaN."""
    numbers = at.taps(at.windows(at.numbered_cells().astype(np.int32 if math.prod(at.input) < 1 << 31 else np.int64)))
    taps = at.taps(at.windows(at.pad(x, _lowest(x))))
    best, winners = next(taps), next(numbers)
    for tap, position in zip(taps, numbers):
        winners = np.where((tap > best) | (tap != tap) | (winners < 0), position, winners)
        best = np.maximum(best, tap)
    return np.maximum(winners, np.zeros_like(best, np.int64, "C"), order="C")


def cells_per_window(at: Sliding, with_padding: bool) -> Array:
    counts = []
    for size, windows, kernel, stride, padding in zip(at.input, at.output, at.kernel, at.stride, at.padding):
        start, margin = np.arange(windows) * stride - padding, padding * with_padding
        counts.append(np.minimum(start + kernel, size + margin) - np.maximum(start, -margin))
    return functools.reduce(np.multiply.outer, counts)


def _divided(x: Array, at: Sliding, divisor: Number | None, with_padding: bool) -> Array:
    if divisor is None:
        return x / cells_per_window(at, with_padding).astype(x.dtype)
    return x if x.dtype.kind == "i" else x / divisor


@_pool(
    LINEAR,
    shape=_pooled,
    x=lambda grad, at, divisor, with_padding: bind(avg_pool_backward_p, grad, at, divisor, with_padding),
)
def avg_pool_p(x: Array, at: Sliding, divisor: Number | None, with_padding: bool) -> Array:
    """Each window's sum over `divisor`, or else over its number of cells. Integers, which need a 1, stay integers."""
    return _divided(_fold_taps(np.add, at.pad(x), at), at, divisor, with_padding)


@_pool(
    LINEAR,
    shape=lambda x, at, *others: like(x, x.shape[: -len(at.input)] + at.input),
    x=lambda grad, at, divisor, with_padding: bind(avg_pool_p, grad, at, divisor, with_padding),
)
def avg_pool_backward_p(x: Array, at: Sliding, divisor: Number | None, with_padding: bool) -> Array:
    """The transpose of `avg_pool_p`."""
    padded = np.zeros_like(x, order="C", shape=x.shape[: -len(at.input)] + at.padded)
    shares = _divided(x, at, divisor, with_padding)
    for cells in at.taps(at.windows(padded)):
        cells += shares
    return at.unpad(padded)
