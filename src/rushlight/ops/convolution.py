"""Convolution, as matrix products over blocks of unfolded windows.

An input, a weight and an output are tied by one trilinear form. Each of the three primitives here computes one of them
from the other two, so each one's derivatives are the other two.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.dispatch import bind
from ..core.primitive import CONTRACTION, GENERAL, Primitive, primitive
from ..core.shapes import like
from ..core.tensor import Array, Tensor
from ..kernels import Kernel
from ..kernels.generator import Generated, generated, is_large
from .matmul import mm_p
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
    if at.is_pointwise and x.flags.c_contiguous and x.nbytes <= _SCRATCH_BYTES:
        yield (slice(None),), _by_group(x, groups)
        return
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


def _as_more_groups(
    op: Primitive, dims: tuple[int, int, int], a: Tensor, b: Tensor, at: Sliding, groups: int, *others: Tensor | None
) -> Tensor:
    """Under vmap each example is a group of its own. `dims` are where the groups lie in the operands and the result."""
    merged = [x.movedim(0, dim).flatten(dim, dim + 1) for x, dim in zip((a, b), dims)]
    result = bind(op, *merged, at, groups * len(a), *[x if x is None else x.flatten() for x in others])
    return result.unflatten(dims[2], (len(a), result.shape[dims[2]] // len(a))).movedim(dims[2], 0)


def _work(x: Array, filters: int, at: Sliding, groups: int) -> float:
    taps = x.shape[1] // groups * math.prod(at.kernel)
    return x.size and filters * (len(x) * math.prod(at.output) * (taps / 4 + 8) + taps)


def _jvp(
    tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, w: Tensor, at: Sliding, groups: int, bias: object
) -> Tensor:
    by_x, by_w, by_bias = tangents[0], tangents[1], tangents[-1]
    total = result.new_zeros(()) if by_bias is None else by_bias[(..., *[None] * len(at.output))]
    total = total if by_x is None else total + bind(convolution_p, by_x, w, at, groups, None)
    return total if by_w is None else total + bind(convolution_p, x, by_w, at, groups, None)


@primitive(
    CONTRACTION,
    GENERAL,
    shape=lambda x, w, at, groups, bias: like(x, (len(x), len(w), *at.output)),
    widen=True,
    kernel=Kernel(
        "windows.convolve", lambda x, w, at, groups, bias: _work(x, len(w), at, groups), takes="fdeE", traceable=True
    ),
    small=256,
    x=lambda grad, w, at, groups: bind(convolution_input_p, grad, w.conj(), at, groups),
    w=lambda grad, x, at, groups: bind(convolution_weight_p, x.conj(), grad, at, groups),
    bias=lambda grad: grad.sum((0, *range(2, grad.ndim))),
    jvp=_jvp,
    batch=lambda *args: _as_more_groups(convolution_p, (1, 0, 1), *args),
)
def convolution_p(x: Array, w: Array, at: Sliding, groups: int, bias: Array | None) -> Array:
    y = np.empty((len(x), len(w), *at.output), x.dtype)
    for place, columns in _columns(x, at, groups):
        np.matmul(_filters(w, groups), columns, _by_group(y[place], groups))
    return y if bias is None else np.add(y, bias.reshape(-1, *[1] * len(at.output)), y)


@primitive(
    CONTRACTION,
    shape=lambda y, w, at, groups: like(y, (len(y), w.shape[1] * groups, *at.input)),
    widen=True,
    y=lambda grad, w, at, groups: bind(convolution_p, grad, w.conj(), at, groups, None),
    w=lambda grad, y, at, groups: bind(convolution_weight_p, grad, y.conj(), at, groups),
    batch=lambda *args: _as_more_groups(convolution_input_p, (1, 0, 1), *args),
)
def convolution_input_p(y: Array, w: Array, at: Sliding, groups: int) -> Array:
    """Transposed convolution."""
    margins = tuple([(k - 1) * d - p for k, d, p in zip(at.kernel, at.dilation, at.padding)])
    if max(at.stride) == 1 and min(margins) >= 0:  # then it is a convolution too, with the filters turned round
        turned = np.flip(w, tuple(range(2, w.ndim))).reshape(groups, len(w) // groups, *w.shape[1:]).swapaxes(1, 2)
        back = dataclasses.replace(at, input=at.output, output=at.input, padding=margins)
        filters = turned.reshape(groups * w.shape[1], len(w) // groups, *at.kernel).copy()
        return convolution_p.compute(y, filters, back, groups, None)
    padded, filters = np.zeros((len(y), w.shape[1] * groups, *at.padded), y.dtype), _filters(w, groups).mT
    for examples, rows in _blocks(len(y), padded.shape[1], y.itemsize, at):
        _add_windows(
            _windows(padded[examples], rows, at), mm_p.compute(filters, _by_group(y[examples, :, rows], groups)), at
        )
    return at.unpad(padded)


@generated
def _add_windows(windows: Array, columns: Array, at: Sliding) -> Array:
    for cells, values in zip(at.taps(windows), at.taps(columns.reshape(windows.shape))):
        cells += values
    return windows


def _depthwise_gradient(windows: Array, y: Array) -> Array:
    """Only ever traced: NumPy would make every product at once."""
    dims = y.ndim - 2
    products = windows * y[:, :, *[None] * dims]
    return products.sum((0, *range(-dims, 0)), keepdims=True).reshape(y.shape[1], 1, *windows.shape[2:-dims])


_each_channel = Generated(_depthwise_gradient, "convolution_weight").attempt


@primitive(
    CONTRACTION,
    shape=lambda x, y, at, groups: like(x, (y.shape[1], x.shape[1] // groups, *at.kernel)),
    widen=True,
    kernel=Kernel(
        "windows.filter_gradient",
        lambda x, y, at, groups: _work(x, y.shape[1], at, groups),
        takes="fdeE",
        when=lambda x, y, at, groups: y.shape[1] != groups or x.shape[1] != groups,
    ),
    small=256,
    x=lambda grad, y, at, groups: bind(convolution_input_p, y.conj(), grad, at, groups),
    y=lambda grad, x, at, groups: bind(convolution_p, x.conj(), grad, at, groups, None),
    batch=lambda *args: _as_more_groups(convolution_weight_p, (1, 1, 0), *args),
)
def convolution_weight_p(x: Array, y: Array, at: Sliding, groups: int) -> Array:
    if (
        y.shape[1] == groups == x.shape[1]
        and is_large(y.size)
        and (w := _each_channel(at.windows(at.pad(x)), y)) is not None
    ):
        return w
    w = np.zeros((y.shape[1], x.shape[1] // groups, *at.kernel), x.dtype)
    filters = _filters(w, groups)
    for place, columns in _columns(x, at, groups):
        filters += np.matmul(_by_group(y[place], groups), columns.mT).sum(0)
    return w
