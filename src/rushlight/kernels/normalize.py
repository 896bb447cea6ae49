"""Means, variances and the norms, on a float32 array of shape (runs, sets, length): one statistic for each set.

A layer norm has one run in each set, and a weight for each position. A batch norm has a run for each example, and a
weight for each set.
"""

from __future__ import annotations

import math

import numpy as np

from .jit import Array, helper
from .layout import at
from .memory import empty
from .strides import as_sets, reduced
from .threads import Loop, grain_for
from .vector import WIDTH, Vector, fma, load, load_or, splat, store, total

_BLOCK = 64 * WIDTH  # elements that are added in float32 before the sum moves on in float64
_ROWS = 64  # likewise, down a column
Sizes = tuple[int, int, int]
Over = tuple[tuple[int, ...], float, bool]  # the dims of a set, epsilon, and whether to subtract the mean


@helper
def _moments(x: Array, index: int, sizes: Sizes, centre: float) -> tuple[float, float]:
    """The mean of a set's distances from `centre`, and of their squares."""
    runs, sets, length = sizes
    linear = square = 0.0
    for run in range(runs):
        base = (run * sets + index) * length
        for block in range(0, length, _BLOCK):
            sums = squares = splat(0)
            for i in range(block, min(block + _BLOCK, length), WIDTH):
                v = load_or(x, base + i, length - i, centre) - centre
                sums, squares = sums + v, fma(v, v, squares)
            linear, square = linear + total(sums), square + total(squares)
    return linear / (runs * length), square / (runs * length)


@helper
def _statistics(x: Array, index: int, sizes: Sizes, centred: int) -> tuple[float, float]:
    """The mean and the variance. The second pass measures from the first one's mean, so nothing cancels."""
    centre, mean, variance = 0.0, 0.0, 0.0
    for _ in range(1 + centred):
        centre = float(np.float32(mean))
        offset, variance = _moments(x, index, sizes, centre)
        mean, variance = (centre + offset, variance - offset * offset) if centred else (0.0, variance)
    return mean, 0.0 if variance < 0 else variance


@helper
def _parameter(values: Array, by_set: int, index: int, i: int, count: int) -> Vector:
    return splat(values[at(min(index, len(values) - 1))]) if by_set else load(values, i, count)


def _launch(kernel: Loop, x: Array, *args: Array | float) -> None:
    kernel(x.shape[1], grain_for(2 * x.nbytes // x.shape[1]), x.ravel(), *x.shape, *args)


def sums(x: Array) -> Array:
    _launch(_sums, x, out := np.empty(x.shape[1], x.dtype))
    return out


@Loop
def _sums(start: int, stop: int, x: Array, runs: int, sets: int, length: int, out: Array) -> None:
    for index in range(start, stop):
        out[index] = _moments(x, index, (runs, sets, length), 0.0)[0] * (runs * length)


def sum_of_squares(x: Array, dims: tuple[int, ...], keepdim: bool) -> Array | None:
    """Of the distances from the mean, in float64."""
    if (sets := as_sets(x, dims)) is None:
        return None
    _launch(_variances, sets, variances := np.empty(sets.shape[1]))
    return (variances * (x.size // len(variances))).reshape(reduced(x.shape, dims, keepdim))


@Loop
def _variances(start: int, stop: int, x: Array, runs: int, sets: int, length: int, out: Array) -> None:
    for index in range(start, stop):
        out[index] = _statistics(x, index, (runs, sets, length), 1)[1]


def _with_default(values: Array | None, default: float, by_set: bool) -> tuple[Array, int]:
    return (np.full(1, default, np.float32), 1) if values is None else (values.ravel(), int(by_set))


def _as_sets(x: Array, dims: tuple[int, ...], *parameters: Array | None) -> tuple[Array, bool] | None:
    """`x` as sets, and whether the parameters have one number for each set rather than for each position."""
    given = [each for each in parameters if each is not None]
    if any(each.dtype != x.dtype for each in given) or (sets := as_sets(np.ascontiguousarray(x), dims)) is None:
        return None
    shapes, last = {each.shape for each in given}, x.shape[-len(dims) :]
    if len(sets) == 1 and shapes <= {last} and math.prod(last) == sets.shape[2]:
        return sets, False
    return (sets, True) if shapes <= {(sets.shape[1], 1)} and x.shape[-2:] == sets.shape[1:] else None


def forward(x: Array, weight: Array | None, bias: Array | None, over: Over) -> Array | None:
    if (found := _as_sets(x, over[0], weight, bias)) is None:
        return None
    (sets, by_set), out = found, empty(x.shape, x.dtype)
    affine = (*_with_default(weight, 1, by_set), *_with_default(bias, 0, by_set))
    _launch(_forward, sets, out.ravel(), *affine, float(over[1]), int(over[2]))
    return out


@Loop
def _forward(
    start: int, stop: int, x: Array, runs: int, sets: int, length: int, out: Array, weight: Array, weight_by_set: int,
    bias: Array, bias_by_set: int, eps: float, centred: int,
) -> None:  # fmt: skip
    for index in range(start, stop):
        mean, variance = _statistics(x, index, (runs, sets, length), centred)
        scale = 1 / math.sqrt(variance + eps)
        for base in range(index * length, len(x), sets * length):
            for i in range(0, length, WIDTH):
                n = length - i
                w, b = _parameter(weight, weight_by_set, index, i, n), _parameter(bias, bias_by_set, index, i, n)
                store(out, base + i, n, fma((load(x, base + i, n) - mean) * scale, w, b))


def _are_alike(grad: Array, x: Array) -> bool:
    """Under vmap a parameter can have a dim that `x` lacks, and then the gradient has it too."""
    return grad.shape == x.shape and grad.dtype == x.dtype


def input_gradient(grad: Array, x: Array, weight: Array | None, over: Over) -> Array | None:
    if not _are_alike(grad, x):
        return None
    if (found := _as_sets(x, over[0], weight)) is None:
        return None if weight is None else input_gradient(grad * weight, x, None, over)  # as in a group norm
    (sets, by_set), out = found, empty(x.shape, x.dtype)
    _launch(_backward, sets, grad.ravel(), out.ravel(), *_with_default(weight, 1, by_set), float(over[1]), int(over[2]))
    return out


def weight_gradient(grad: Array, x: Array, weight: Array, over: Over) -> Array | None:
    if not _are_alike(grad, x) or (found := _as_sets(x, over[0], weight)) is None:
        return None
    (sets, by_set), settings = found, (float(over[1]), int(over[2]))
    if by_set:
        out = np.empty(weight.shape, x.dtype)
        _launch(_backward, sets, grad.ravel(), out.ravel(), *_with_default(None, 1, True), *settings)
        return out
    partial = np.empty((-(-sets.shape[1] // _ROWS), weight.size), x.dtype)
    grain = grain_for(8 * _ROWS * weight.size)
    _row_weight_gradient(len(partial), grain, sets.ravel(), *sets.shape, grad.ravel(), partial.ravel(), *settings)
    return np.add.reduce(partial, 0, np.float64).astype(x.dtype).reshape(weight.shape)


@Loop
def _backward(
    start: int, stop: int, x: Array, runs: int, sets: int, length: int, grad: Array, out: Array, weight: Array,
    by_set: int, eps: float, centred: int,
) -> None:  # fmt: skip
    for index in range(start, stop):
        mean, variance = _statistics(x, index, (runs, sets, length), centred)
        scale, level, tilt = 1 / math.sqrt(variance + eps), 0.0, 0.0
        for base in range(index * length, len(x), sets * length):
            for block in range(0, length, _BLOCK):
                levels = tilts = splat(0)
                for i in range(block, min(block + _BLOCK, length), WIDTH):
                    g = load(grad, base + i, length - i) * _parameter(weight, by_set, index, i, length - i)
                    levels, tilts = levels + g, fma(g, load(x, base + i, length - i) - mean, tilts)
                level, tilt = level + total(levels), tilt + total(tilts)
        if len(out) < len(x):  # `weight_gradient` wants one number for each set
            out[index] = tilt * scale
            continue
        level, tilt = centred * level / (runs * length), tilt * scale * scale / (runs * length)
        for base in range(index * length, len(x), sets * length):
            for i in range(0, length, WIDTH):
                g = load(grad, base + i, length - i) * _parameter(weight, by_set, index, i, length - i)
                store(out, base + i, length - i, (g - level - (load(x, base + i, length - i) - mean) * tilt) * scale)


@Loop
def _row_weight_gradient(
    start: int, stop: int, x: Array, runs: int, sets: int, length: int, grad: Array, out: Array, eps: float,
    centred: int,
) -> None:  # fmt: skip
    """For a weight that has one number for each position, where each set is one run."""
    for index in range(start * _ROWS, min(stop * _ROWS, sets)):
        mean, variance = _statistics(x, index, (runs, sets, length), centred)
        scale, base, to = 1 / math.sqrt(variance + eps), index * length, index // _ROWS * length
        so_far = length if index % _ROWS else 0
        for i in range(0, length, WIDTH):
            standard = (load(x, base + i, length - i) - mean) * scale
            store(
                out, to + i, length - i, fma(load(grad, base + i, length - i), standard, load(out, to + i, so_far - i))
            )
