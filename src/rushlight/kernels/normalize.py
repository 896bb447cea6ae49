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
from .threads import Kernel, grain_for
from .vector import WIDTH, Vector, fma, load, load_or, splat, store, total

_BLOCK = 64 * WIDTH  # elements that are added in float32 before the sum moves on in float64
_ROWS = 64  # likewise, down a column
Sizes = tuple[int, int, int]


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


def _launch(kernel: Kernel, x: Array, *args: Array | float) -> None:
    kernel(x.shape[1], grain_for(2 * x.nbytes // x.shape[1]), x.ravel(), *x.shape, *args)


def sums(x: Array) -> Array:
    _launch(_sums, x, out := np.empty(x.shape[1], x.dtype))
    return out


@Kernel
def _sums(start: int, stop: int, x: Array, runs: int, sets: int, length: int, out: Array) -> None:
    for index in range(start, stop):
        out[index] = _moments(x, index, (runs, sets, length), 0.0)[0] * (runs * length)


def variances(x: Array) -> Array:
    """In float64, and with no correction."""
    _launch(_variances, x, out := np.empty(x.shape[1]))
    return out


@Kernel
def _variances(start: int, stop: int, x: Array, runs: int, sets: int, length: int, out: Array) -> None:
    for index in range(start, stop):
        out[index] = _statistics(x, index, (runs, sets, length), 1)[1]


def _with_default(values: Array | None, default: float, by_set: bool) -> tuple[Array, int]:
    return (np.full(1, default, np.float32), 1) if values is None else (values.ravel(), int(by_set))


def forward(x: Array, weight: Array | None, bias: Array | None, by_set: bool, eps: float, centred: bool) -> Array:
    out, affine = empty(x.shape, x.dtype), (*_with_default(weight, 1, by_set), *_with_default(bias, 0, by_set))
    _launch(_forward, x, out.ravel(), *affine, float(eps), int(centred))
    return out


@Kernel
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


def backward(x: Array, grad: Array, weight: Array | None, by_set: bool, eps: float, centred: bool) -> Array:
    """The gradient of `x`."""
    out = empty(x.shape, x.dtype)
    _launch(_backward, x, grad.ravel(), out.ravel(), *_with_default(weight, 1, by_set), float(eps), int(centred))
    return out


def weight_gradient(x: Array, grad: Array, eps: float, centred: bool) -> Array:
    """For a weight that has one number for each set."""
    out = np.empty(x.shape[1], x.dtype)
    _launch(_backward, x, grad.ravel(), out, *_with_default(None, 1, True), float(eps), int(centred))
    return out


@Kernel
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


def row_weight_gradient(x: Array, grad: Array, eps: float, centred: bool) -> Array:
    """For a weight that has one number for each position, where each set is one run."""
    _, sets, length = x.shape
    partial = np.empty((-(-sets // _ROWS), length), x.dtype)
    _row_weight_gradient(
        len(partial),
        grain_for(8 * _ROWS * length),
        x.ravel(),
        *x.shape,
        grad.ravel(),
        partial.ravel(),
        float(eps),
        int(centred),
    )
    return np.add.reduce(partial, 0, np.float64).astype(x.dtype)


@Kernel
def _row_weight_gradient(
    start: int,
    stop: int,
    x: Array,
    runs: int,
    sets: int,
    length: int,
    grad: Array,
    out: Array,
    eps: float,
    centred: int,
) -> None:
    for index in range(start * _ROWS, min(stop * _ROWS, sets)):
        mean, variance = _statistics(x, index, (runs, sets, length), centred)
        scale, base, to = 1 / math.sqrt(variance + eps), index * length, index // _ROWS * length
        so_far = length if index % _ROWS else 0
        for i in range(0, length, WIDTH):
            standard = (load(x, base + i, length - i) - mean) * scale
            store(
                out, to + i, length - i, fma(load(grad, base + i, length - i), standard, load(out, to + i, so_far - i))
            )
