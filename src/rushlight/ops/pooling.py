"""The maximum and the sum of each position of a sliding window."""

from __future__ import annotations

import math

import numpy as np

from .. import kernels
from ..core.dispatch import bind, unobserved
from ..core.forms import owning
from ..core.primitive import CONSTANT, GENERAL, LINEAR, primitive
from ..core.tensor import Array, Tensor, wrap
from .index import add_into_rows, take_from_rows
from .sliding import Sliding


def _lowest(x: Array) -> float:
    return -math.inf if x.dtype.kind == "f" else int(np.iinfo(x.dtype).min)


def _fold_taps(ufunc: np.ufunc, padded: Array, at: Sliding) -> Array:
    taps = at.taps(at.windows(padded))
    out = next(taps).copy()
    for tap in taps:
        ufunc(tap, out, out=out)  # of 0.0 and -0.0, `maximum` gives the second
    return out


def _numbered_cells(at: Sliding) -> Array:
    return at.pad(np.arange(math.prod(at.input)).reshape(at.input), -1)


def _to_winners(grad: Tensor, x: Tensor, at: Sliding) -> Tensor:
    if unobserved(grad, x) and kernels.earned(x._data, 16):
        return wrap(kernels.windows.to_maxima(x._data, grad._data, _numbered_cells(at), at.for_kernels))
    first = -len(at.input)
    winners = bind(window_argmax, x, at).flatten(first)
    return bind(add_into_rows, grad.flatten(first), winners, math.prod(at.input)).view(x.shape)


def at_winners(x: Tensor, winners: Tensor, at: Sliding) -> Tensor:
    first = -len(at.input)
    return owning(bind(take_from_rows, x.flatten(first), winners.flatten(first)).view(winners.shape))


@primitive(
    GENERAL,
    name="max_pool",
    widen=True,
    x=_to_winners,
    jvp=lambda tangents, _, x, at: at_winners(tangents[0], bind(window_argmax, x, at), at),
)
def window_max(x: Array, at: Sliding) -> Array:
    if at.stride[-1] <= 2 and kernels.earned(x, 32):
        out = np.empty(x.shape[: -len(at.input)] + at.output, x.dtype)
        for examples, padded in at.padded_blocks(x, -math.inf):
            kernels.windows.per_channel(padded, None, None, out[examples], at.for_kernels)
        return out
    return _fold_taps(np.maximum, at.pad(x, _lowest(x)), at)


@primitive(CONSTANT, widen=True)
def window_argmax(x: Array, at: Sliding) -> Array:
    """Where each maximum lies in the flattened spatial dims: the first of equals, or the last NaN."""
    positions = at.taps(at.windows(_numbered_cells(at)))
    shape = x.shape[: -len(at.input)] + at.output
    best, winners = np.full(shape, _lowest(x), x.dtype), np.full(shape, -1, np.int64)
    for tap, position in zip(at.taps(at.windows(at.pad(x, _lowest(x)))), positions):
        wins = (tap > best) | (tap != tap) | (winners < 0)
        np.copyto(winners, position, where=wins)
        np.maximum(best, tap, out=best)
    return np.maximum(winners, 0, out=winners)  # a dilated window can miss the input altogether


@primitive(LINEAR, name="avg_pool", widen=True, x=lambda grad, at: bind(window_spread, grad, at))
def window_sum(x: Array, at: Sliding) -> Array:
    if math.prod(at.kernel) <= 64:
        return _fold_taps(np.add, at.pad(x), at)
    dims = tuple(range(-2 * len(at.kernel), -len(at.kernel)))
    return at.windows(at.pad(x)).sum(dims, np.float64 if x.dtype == np.float32 else x.dtype).astype(x.dtype, "C")


@primitive(LINEAR, name="avg_pool", widen=True, x=lambda grad, at: bind(window_sum, grad, at))
def window_spread(x: Array, at: Sliding) -> Array:
    """The transpose of `window_sum`."""
    padded = np.zeros(x.shape[: -len(at.input)] + at.padded, x.dtype)
    for cells in at.taps(at.windows(padded)):
        cells += x
    return np.ascontiguousarray(at.interior(padded))
