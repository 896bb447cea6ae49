"""Convolution, as matrix products over blocks of unfolded windows.

An input, a weight and an output are tied by one trilinear form. Each of the three primitives here computes one of them
from the other two, so each one's derivatives are the other two.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .. import kernels
from ..core.dispatch import bind
from ..core.primitive import GENERAL, MULTILINEAR, Primitive, primitive
from ..core.tensor import Array, Tensor
from .matmul import multiply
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


_batch_to_output = _as_more_groups(lambda: to_output, (1, 0, 1))


@primitive(
    MULTILINEAR,
    name="convolution",
    widen=True,
    x=lambda grad, w, at, groups: bind(to_input, grad, w.conj(), at, groups),
    w=lambda grad, x, at, groups: bind(to_weight, x.conj(), grad, at, groups),
    batch=_batch_to_output,
)
def to_output(x: Array, w: Array, at: Sliding, groups: int) -> Array:
    return _convolve(x, w, None, at, groups)


def _convolve(x: Array, w: Array, bias: Array | None, at: Sliding, groups: int) -> Array:
    y, depthwise = np.empty((len(x), len(w), *at.output), x.dtype), _is_depthwise(x, w, at, groups)
    if _suits_kernel(x, w, y, groups, depthwise):
        for examples, padded in at.padded_blocks(x):
            if depthwise:
                kernels.windows.per_channel(padded, w, bias, y[examples], at.for_kernels)
            else:
                kernels.windows.convolve(padded, w, bias, y[examples], at.for_kernels, groups)
        return y
    for place, columns in _columns(x, at, groups):
        np.matmul(_filters(w, groups), columns, _by_group(y[place], groups))
    return y if bias is None else np.add(y, bias.reshape(-1, *[1] * len(at.output)), y)


def _is_depthwise(x: Array, w: Array, at: Sliding, groups: int) -> bool:
    return len(w) == groups == x.shape[1] and at.stride[-1] <= 2


def _suits_kernel(x: Array, w: Array, y: Array, groups: int, depthwise: bool) -> bool:
    return x.size > 0 and (depthwise or len(w) >= 4 * groups) and kernels.wanted_for(y, _cost(w))


def _cost(w: Array) -> float:
    return w.size / len(w) / 8 + 8


def _per_channel(bias: Tensor, at: Sliding) -> Tensor:
    return bias[(..., *[None] * len(at.output))]


def _biased_jvp(
    tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, w: Tensor, bias: Tensor, at: Sliding, groups: int
) -> Tensor:
    by_x, by_w, by_bias = tangents[:3]
    total = result.new_zeros(()) if by_bias is None else _per_channel(by_bias, at)
    total = total if by_x is None else total + bind(to_output, by_x, w, at, groups)
    return total if by_w is None else total + bind(to_output, x, by_w, at, groups)


@primitive(
    GENERAL,
    name="convolution",
    widen=True,
    x=to_output.rules["x"],
    w=to_output.rules["w"],
    bias=lambda grad: grad.sum((0, *range(2, grad.ndim))),
    jvp=_biased_jvp,
    batch=lambda x, w, bias, at, groups: _batch_to_output(x, w, at, groups) + _per_channel(bias[:, None], at),
)
def to_biased_output(x: Array, w: Array, bias: Array, at: Sliding, groups: int) -> Array:
    """`to_output` and the addition of a bias, in one pass."""
    return _convolve(x, w, bias, at, groups)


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
    margins = tuple([(k - 1) * d - p for k, d, p in zip(at.kernel, at.dilation, at.padding)])
    if max(at.stride) == 1 and min(margins) >= 0:  # then it is a convolution too, with the filters turned round
        turned = np.flip(w, tuple(range(2, w.ndim))).reshape(groups, len(w) // groups, *w.shape[1:]).swapaxes(1, 2)
        back = dataclasses.replace(at, input=at.output, output=at.input, padding=margins)
        return _convolve(
            y, turned.reshape(groups * w.shape[1], len(w) // groups, *at.kernel).copy(), None, back, groups
        )
    padded, filters = np.zeros((len(y), w.shape[1] * groups, *at.padded), y.dtype), _filters(w, groups).mT
    for examples, rows in _blocks(len(y), padded.shape[1], y.itemsize, at):
        windows = _windows(padded[examples], rows, at)
        columns = multiply(filters, _by_group(y[examples, :, rows], groups)).reshape(windows.shape)
        if kernels.earned(columns, 4):
            kernels.windows.add_windows(padded[examples], columns, at.for_kernels, rows)
            continue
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
    depthwise = _is_depthwise(x, w, at, groups)
    if _suits_kernel(x, w, y, groups, depthwise):
        for examples, padded in at.padded_blocks(x):
            if depthwise:
                w += kernels.windows.channel_gradient(padded, y[examples], at.for_kernels)
            else:
                w += kernels.windows.filter_gradient(padded, y[examples], at.for_kernels, groups)
        return w
    filters = _filters(w, groups)
    for place, columns in _columns(x, at, groups):
        filters += np.matmul(_by_group(y[place], groups), columns.mT).sum(0)
    return w
