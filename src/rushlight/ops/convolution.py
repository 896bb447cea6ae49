"""Convolution, as matrix products over blocks of unfolded windows.

An input, a weight and an output are tied by one trilinear form. Each of the three primitives here computes one of them
from the other two, so each one's derivatives are the other two.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..core.dispatch import bind
from ..core.primitive import MULTILINEAR, Primitive, primitive
from ..core.tensor import Array, Tensor
from .sliding import Sliding

_SCRATCH_BYTES = 1 << 21  # of unfolded windows at a time, so that they are still in the cache for the product


def _blocks(examples: int, channels: int, itemsize: int, at: Sliding) -> Iterator[tuple[slice, slice]]:
    """Ranges of examples and of output rows."""
    rows, per_row = at.output[0], math.prod(at.output[1:])
    fit = max(_SCRATCH_BYTES // max(channels * math.prod(at.kernel) * per_row * itemsize, 1), -(-512 // per_row))
    together, pieces = max(fit // rows, 1), -(-rows // fit)
    for first in range(0, examples, together):
        for piece in range(pieces):
            yield slice(first, first + together), slice(rows * piece // pieces, rows * (piece + 1) // pieces)


def _windows(padded: Array, rows: slice, at: Sliding) -> Array:
    return at.windows(padded)[(slice(None),) * (2 + len(at.kernel)) + (rows,)]


def _columns(x: Array, at: Sliding, groups: int) -> Iterator[tuple[tuple[slice, ...], Array]]:
    """For each block: its place in the output, and its windows as (examples, groups, channels * kernel, positions)."""
    padded, padded_for = x, None
    for examples, rows in _blocks(len(x), x.shape[1], x.itemsize, at):
        if examples != padded_for:
            padded, padded_for = at.pad(x[examples]), examples
        windows = _windows(padded, rows, at)
        positions = math.prod(windows.shape[-len(at.kernel) :])
        depth = x.shape[1] // groups * math.prod(at.kernel)
        yield (examples, slice(None), rows), windows.reshape(len(windows), groups, depth, positions)


def _by_group(y: Array, groups: int) -> Array:
    return y.reshape(len(y), groups, y.shape[1] // groups, math.prod(y.shape[2:]))


def _filters(w: Array, groups: int) -> Array:
    return w.reshape(groups, len(w) // groups, math.prod(w.shape[1:]))


def _as_more_groups(which: Callable[[], Primitive], dims: tuple[int, int, int]) -> Callable[..., Tensor]:
    """Under vmap each example is a group of its own. `dims` are where the groups lie in the operands and the result."""

    def batch(a: Tensor, b: Tensor, at: Sliding, groups: int) -> Tensor:
        merged = [x.movedim(0, dim).flatten(dim, dim + 1) for x, dim in zip((a, b), dims)]
        result = bind(which(), *merged, at, groups * len(a))
        return result.unflatten(dims[2], (len(a), result.shape[dims[2]] // len(a))).movedim(dims[2], 0)

    return batch


@primitive(
    MULTILINEAR,
    name="convolution",
    widen=True,
    x=lambda grad, w, at, groups: bind(to_input, grad, w.conj(), at, groups),
    w=lambda grad, x, at, groups: bind(to_weight, x.conj(), grad, at, groups),
    batch=_as_more_groups(lambda: to_output, (1, 0, 1)),
)
def to_output(x: Array, w: Array, at: Sliding, groups: int) -> Array:
    y, filters = np.empty((len(x), len(w), *at.output), x.dtype), _filters(w, groups)
    for place, columns in _columns(x, at, groups):
        np.matmul(filters, columns, _by_group(y[place], groups))
    return y


@primitive(
    MULTILINEAR,
    name="convolution",
    widen=True,
    y=lambda grad, w, at, groups: bind(to_output, grad, w.conj(), at, groups),
    w=lambda grad, y, at, groups: bind(to_weight, grad, y.conj(), at, groups),
    batch=_as_more_groups(lambda: to_input, (1, 0, 1)),
)
def to_input(y: Array, w: Array, at: Sliding, groups: int) -> Array:
    """Transposed convolution."""
    padded, filters = np.zeros((len(y), w.shape[1] * groups, *at.padded), y.dtype), _filters(w, groups).mT
    for examples, rows in _blocks(len(y), padded.shape[1], y.itemsize, at):
        windows = _windows(padded[examples], rows, at)
        columns = np.matmul(filters, _by_group(y[examples, :, rows], groups)).reshape(windows.shape)
        for cells, values in zip(at.taps(windows), at.taps(columns)):
            cells += values
    return np.ascontiguousarray(at.interior(padded))


@primitive(
    MULTILINEAR,
    name="convolution",
    widen=True,
    x=lambda grad, y, at, groups: bind(to_input, y.conj(), grad, at, groups),
    y=lambda grad, x, at, groups: bind(to_output, x.conj(), grad, at, groups),
    batch=_as_more_groups(lambda: to_weight, (1, 1, 0)),
)
def to_weight(x: Array, y: Array, at: Sliding, groups: int) -> Array:
    w = np.zeros((y.shape[1], x.shape[1] // groups, *at.kernel), x.dtype)
    filters = _filters(w, groups)
    for place, columns in _columns(x, at, groups):
        filters += np.matmul(_by_group(y[place], groups), columns.mT).sum(0)
    return w
