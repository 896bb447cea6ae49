"""Kernels that work along each row of a contiguous float32 array: softmax and its kin, scans, top-k and sums."""

from __future__ import annotations

import math

import numpy as np

from .functions import exp
from .jit import Array, helper
from .layout import at
from .memory import empty
from .threads import Kernel, grain_for
from .vector import WIDTH, fma, load, load_or, peak, select, splat, store, total

SOFTMAX, LOG_SOFTMAX, LOGSUMEXP, ATTENTION = range(4)
_TINY = 2.0**-126  # a scale that rounded to 0 would turn -inf into NaN
_BLOCK = 64  # vectors, or rows, that are added in float32 before the sum moves on in float64


def _rows(x: Array) -> tuple[int, int]:
    """How many rows there are, and how many make a chunk."""
    return x.size // x.shape[-1], grain_for(2 * x.shape[-1] * x.itemsize)


def softmax(x: Array, kind: int, scale: float = 1.0, diagonal: int | None = None) -> Array:
    """For ATTENTION, of `x * scale` up to a diagonal of each matrix; and a row that is all -inf gives zeros."""
    out = empty((*x.shape[:-1], 1) if kind == LOGSUMEXP else x.shape, x.dtype)
    band = (1, x.shape[-1]) if diagonal is None else (x.shape[-2], diagonal)
    _softmax(*_rows(x), x.ravel(), out.ravel(), x.shape[-1], kind, max(float(scale), _TINY), *band)
    return out


@Kernel
def _softmax(
    start: int, stop: int, x: Array, out: Array, size: int, kind: int, scale: float, height: int, diagonal: int
) -> None:
    for row in range(start, stop):
        base, length = row * size, min(row % height + diagonal + 1, size)
        tops = splat(-math.inf)
        for i in range(0, length, WIDTH):
            v = load_or(x, base + i, length - i, -math.inf)
            tops = select(v > tops, v, tops)
        top, mass = peak(tops), 0.0
        if math.isinf(top) and (kind == LOGSUMEXP or (kind == ATTENTION and top < 0)):
            top = 0.0  # or inf - inf would give NaN
        for block in range(0, length, _BLOCK * WIDTH):
            sums = splat(0)
            for i in range(block, min(block + _BLOCK * WIDTH, length), WIDTH):
                v = exp((load_or(x, base + i, length - i, -math.inf) - top) * scale)
                sums += v
                if kind == SOFTMAX or kind == ATTENTION:  # noqa: SIM109 (a tuple takes longer to compile)
                    store(out, base + i, length - i, v)
            mass += total(sums)
        if kind == LOGSUMEXP:
            out[row] = math.log(mass) + top
        elif kind == LOG_SOFTMAX:
            shift = math.log(mass)
            for i in range(0, size, WIDTH):
                store(out, base + i, size - i, load(x, base + i, size - i) - top - shift)
        else:
            share = 1 / mass if mass != 0 else 0.0
            for i in range(0, size, WIDTH):
                store(out, base + i, size - i, load(out, base + i, length - i) * share)


def softmax_backward(grad: Array, y: Array, scale: float = 1.0) -> Array:
    out = empty(y.shape, y.dtype)
    _softmax_backward(*_rows(y), grad.ravel(), y.ravel(), out.ravel(), y.shape[-1], float(scale))
    return out


@Kernel
def _softmax_backward(start: int, stop: int, grad: Array, y: Array, out: Array, size: int, scale: float) -> None:
    for base in range(start * size, stop * size, size):
        sums = splat(0)
        for i in range(0, size, WIDTH):
            sums = fma(load(grad, base + i, size - i), load(y, base + i, size - i), sums)
        mean = total(sums)
        for i in range(0, size, WIDTH):
            store(
                out, base + i, size - i, (load(grad, base + i, size - i) - mean) * load(y, base + i, size - i) * scale
            )


def cumsum(x: Array) -> Array:
    out = empty(x.shape, x.dtype)
    _cumsum(*_rows(x), x.ravel(), out.ravel(), x.shape[-1])
    return out


@Kernel
def _cumsum(start: int, stop: int, x: Array, out: Array, size: int) -> None:
    for row in range(start, stop, 2):  # two at a time, since each addition waits for the one before
        upper, lower, a, b = row * size, min(row + 1, stop - 1) * size, -0.0, -0.0
        for i in range(size):
            a, b = a + x[at(upper + i)], b + x[at(lower + i)]
            out[at(upper + i)], out[at(lower + i)] = a, b


def top_positions(x: Array, k: int, largest: bool) -> Array:
    """For a small `k`. NaN is the largest, and the first of equals wins."""
    out = np.empty((*x.shape[:-1], k), np.int64)
    _top_positions(*_rows(x), x.ravel(), out.ravel(), x.shape[-1], k, int(largest))
    return out


@helper
def _beats(a: float, b: float, largest: int) -> bool:
    return (not a <= b and b == b) if largest else (not b <= a and a == a)


@Kernel
def _top_positions(start: int, stop: int, x: Array, out: Array, size: int, k: int, largest: int) -> None:
    for row in range(start, stop):
        values, best, last = x[row * size :], out[row * k :], x[0]
        for i in range(size):
            value = values[at(i)]
            if i < k or _beats(value, last, largest):
                place = min(i, k - 1)
                while place and _beats(value, values[at(best[at(place - 1)])], largest):
                    best[at(place)] = best[at(place - 1)]
                    place -= 1
                best[at(place)] = i
                last = values[at(best[at(min(i, k - 1))])]


def sum_down(x: Array) -> Array:
    """The sum over the middle dim of a 3-d array."""
    outer, rows, size = x.shape
    abreast = math.lcm(size, 4 * WIDTH) // size if size < 4 * WIDTH and rows >= 16 * _BLOCK else 1  # narrow rows
    width = abreast * size
    blocks = -(-rows // (abreast * _BLOCK))
    partial = np.empty((outer, blocks * abreast, size), x.dtype)
    grain = grain_for(min(rows * size, _BLOCK * width) * 4)
    _sum_down(outer * blocks, grain, x.ravel(), partial.ravel(), rows * size, width)
    return partial[:, 0] if rows <= _BLOCK else np.add.reduce(partial, 1, np.float64).astype(x.dtype)


@Kernel
def _sum_down(start: int, stop: int, x: Array, out: Array, cells: int, width: int) -> None:
    """Each matrix has so many cells, in rows of which the last may be short."""
    for unit in range(start, stop):
        matrix, block = divmod(unit, -(-cells // (_BLOCK * width)))
        top = block * _BLOCK * width
        for row in range(top, min(top + _BLOCK * width, cells), 2 * width):  # two at a time, for half the stores
            base, left, so_far = matrix * cells + row, cells - row, width if row > top else 0
            for i in range(0, width, WIDTH):
                pair = load(x, base + i, min(width, left) - i) + load(x, base + width + i, min(width, left - width) - i)
                store(out, unit * width + i, width - i, load(out, unit * width + i, so_far - i) + pair)
