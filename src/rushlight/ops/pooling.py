"""The maximum and the sum of each position of a sliding window."""

from __future__ import annotations

import math

import numpy as np

from ..core.dispatch import bind
from ..core.forms import owning
from ..core.fusion import fused_by
from ..core.primitive import LINEAR, OPAQUE, primitive
from ..core.shapes import like, positions
from ..core.tensor import Array, Tensor
from ..kernels import Kernel
from .index import grid_along, index_put, take_along
from .sliding import Sliding


def _lowest(x: Array) -> float:
    return -math.inf if x.dtype.kind == "f" else int(np.iinfo(x.dtype).min)


def _fold_taps(ufunc: np.ufunc, padded: Array, at: Sliding) -> Array:
    taps = at.taps(at.windows(padded))
    out = next(taps).copy()
    for tap in taps:
        ufunc(tap, out, out=out)  # of 0.0 and -0.0, `maximum` gives the second
    return out


def _pooled(x: Array, at: Sliding) -> Array:
    return like(x, x.shape[: -len(at.input)] + at.output)


@fused_by(Kernel("windows.to_maxima", lambda grad, x, at: 16 * x.size, deferrable=True))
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
    kernel=Kernel("windows.max_pool", 32, when=lambda x, at: at.stride[-1] <= 2, deferrable=True),
    widen=True,
    x=_to_winners,
    jvp=lambda tangents, _, x, at: at_winners(tangents[0], bind(max_pool_indices_p, x, at), at),
)
def max_pool_p(x: Array, at: Sliding) -> Array:
    return _fold_taps(np.maximum, at.pad(x, _lowest(x)), at)


@primitive(OPAQUE, shape=lambda x, at: positions(_pooled(x, at)), widen=True)
def max_pool_indices_p(x: Array, at: Sliding) -> Array:
    """Where each maximum lies in the flattened spatial dims: the first of equals, or the last NaN."""
    numbers = at.taps(at.windows(at.numbered_cells()))
    shape = x.shape[: -len(at.input)] + at.output
    best, winners = np.full(shape, _lowest(x), x.dtype), np.full(shape, -1, np.int64)
    for tap, position in zip(at.taps(at.windows(at.pad(x, _lowest(x)))), numbers):
        wins = (tap > best) | (tap != tap) | (winners < 0)
        np.copyto(winners, position, where=wins)
        np.maximum(best, tap, out=best)
    return np.maximum(winners, 0, out=winners)  # a dilated window can miss the input altogether


@primitive(OPAQUE, LINEAR, shape=_pooled, widen=True, x=lambda grad, at: bind(avg_pool_backward_p, grad, at))
def avg_pool_p(x: Array, at: Sliding) -> Array:
    if math.prod(at.kernel) <= 64:
        return _fold_taps(np.add, at.pad(x), at)
    dims = tuple(range(-2 * len(at.kernel), -len(at.kernel)))
    return at.windows(at.pad(x)).sum(dims, np.float64 if x.dtype == np.float32 else x.dtype).astype(x.dtype, "C")


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, at: like(x, x.shape[: -len(at.input)] + at.input),
    widen=True,
    x=lambda grad, at: bind(avg_pool_p, grad, at),
)
def avg_pool_backward_p(x: Array, at: Sliding) -> Array:
    """The transpose of `avg_pool_p`."""
    padded = np.zeros(x.shape[: -len(at.input)] + at.padded, x.dtype)
    for cells in at.taps(at.windows(padded)):
        cells += x
    return np.ascontiguousarray(at.interior(padded))
