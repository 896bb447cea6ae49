"""The maximum and the sum of each position of a sliding window."""

from __future__ import annotations

import math

import numpy as np

from ..core.dispatch import bind
from ..core.forms import owning
from ..core.primitive import LINEAR, OPAQUE, primitive
from ..core.shapes import like, positions
from ..core.tensor import Array, Tensor
from ..kernels.tracing import row_major
from .index import grid_along, index_put, take_along
from .sliding import Sliding

_FEW_TAPS = 27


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


def _pooled(x: Array, at: Sliding) -> Array:
    return like(x, x.shape[: -len(at.input)] + at.output)


def _to_winners(grad: Tensor, x: Tensor, at: Sliding) -> Tensor:
    first = -len(at.input)
    winners = bind(max_pool_indices_p, x, at).flatten(first)
    zeros = grad.new_zeros(()).expand(*winners.shape[:-1], math.prod(at.input))
    return index_put(zeros, 0, grid_along(winners, -1), grad.flatten(first), True).view(x.shape)


def at_winners(x: Tensor, winners: Tensor, at: Sliding) -> Tensor:
    first = -len(at.input)
    return owning(take_along(x.flatten(first), winners.flatten(first), -1).view(winners.shape))


@primitive(
    OPAQUE,
    shape=_pooled,
    widen=True,
    x=_to_winners,
    jvp=lambda tangents, _, x, at: at_winners(tangents[0], bind(max_pool_indices_p, x, at), at),
)
def max_pool_p(x: Array, at: Sliding) -> Array:
    return _fold_taps(np.maximum, at.pad(x, _lowest(x)), at)


@primitive(OPAQUE, shape=lambda x, at: positions(_pooled(x, at)), widen=True)
def max_pool_indices_p(x: Array, at: Sliding) -> Array:
    """Where each maximum lies in the flattened spatial dims: the first of equals, or the last NaN."""
    numbers = at.taps(at.windows(at.numbered_cells().astype(np.int32 if math.prod(at.input) < 1 << 31 else np.int64)))
    taps = at.taps(at.windows(at.pad(x, _lowest(x))))
    best, winners = next(taps), next(numbers)
    for tap, position in zip(taps, numbers):
        winners = np.where((tap > best) | (tap != tap) | (winners < 0), position, winners)
        best = np.maximum(best, tap)
    return np.maximum(winners, np.zeros_like(best, np.int64, "C"), order="C")


@primitive(OPAQUE, LINEAR, shape=_pooled, widen=True, x=lambda grad, at: bind(avg_pool_backward_p, grad, at))
def avg_pool_p(x: Array, at: Sliding) -> Array:
    return _fold_taps(np.add, at.pad(x), at)


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, at: like(x, x.shape[: -len(at.input)] + at.input),
    widen=True,
    x=lambda grad, at: bind(avg_pool_p, grad, at),
)
def avg_pool_backward_p(x: Array, at: Sliding) -> Array:
    """The transpose of `avg_pool_p`."""
    padded = np.zeros_like(x, order="C", shape=x.shape[: -len(at.input)] + at.padded)
    for cells in at.taps(at.windows(padded)):
        cells += x
    return at.unpad(padded)
