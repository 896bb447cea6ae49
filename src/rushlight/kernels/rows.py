"""Kernels that work along each row of a float32 array: softmax and its kin, scans and top-k."""

from __future__ import annotations

import math

import numpy as np

from .functions import exp
from .jit import Array, helper
from .layout import at
from .memory import empty
from .threads import Loop, grain_for
from .vector import WIDTH, fma, load, load_or, peak, select, splat, store, total

SOFTMAX, LOG_SOFTMAX, LOGSUMEXP, ATTENTION = range(4)
_TINY = 2.0**-126  # a scale that rounded to 0 would turn -inf into NaN
_BLOCK = 64  # vectors, or rows, that are added in float32 before the sum moves on in float64


def _rows(x: Array) -> tuple[int, int]:
    """How many rows there are, and how many make a chunk."""
    return x.size // x.shape[-1], grain_for(2 * x.shape[-1] * x.itemsize)


def softmax(x: Array, dim: int) -> Array:
    return _exponentials(x, SOFTMAX)


def log_softmax(x: Array, dim: int) -> Array:
    return _exponentials(x, LOG_SOFTMAX)


def logsumexp(x: Array, dims: tuple[int], keepdim: bool) -> Array:
    return _exponentials(x, LOGSUMEXP).reshape(x.shape[:-1] + (1,) * keepdim)


def attention_softmax(x: Array, scale: float, diagonal: int | None) -> Array:
    """Of `x * scale`, up to a diagonal of each matrix. A row that is all -inf gives zeros."""
    return _exponentials(x, ATTENTION, scale, diagonal)


def _exponentials(x: Array, kind: int, scale: float = 1.0, diagonal: int | None = None) -> Array:
    out = empty(x.shape[:-1] if kind == LOGSUMEXP else x.shape, x.dtype)
    band = (1, x.shape[-1]) if diagonal is None else (x.shape[-2], diagonal)
    _softmax(*_rows(x), x.ravel(), out.ravel(), x.shape[-1], kind, max(float(scale), _TINY), *band)
    return out


@Loop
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


def softmax_backward(grad: Array, y: Array, dim: int) -> Array | None:
    return scaled_softmax_backward(grad, y, 1.0)


def scaled_softmax_backward(grad: Array, y: Array, scale: float) -> Array | None:
    if grad.shape != y.shape or grad.dtype != y.dtype:
        return None
    out = empty(y.shape, y.dtype)
    _softmax_backward(*_rows(y), grad.ravel(), y.ravel(), out.ravel(), y.shape[-1], float(scale))
    return out


@Loop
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


def cumsum(x: Array, dim: int) -> Array:
    out = empty(x.shape, x.dtype)
    _cumsum(*_rows(x), x.ravel(), out.ravel(), x.shape[-1])
    return out


@Loop
def _cumsum(start: int, stop: int, x: Array, out: Array, size: int) -> None:
    for row in range(start, stop, 2):  # two at a time, since each addition waits for the one before
        upper, lower, a, b = row * size, min(row + 1, stop - 1) * size, -0.0, -0.0
        for i in range(size):
            a, b = a + x[at(upper + i)], b + x[at(lower + i)]
            out[at(upper + i)], out[at(lower + i)] = a, b


def top_positions(x: Array, dim: int, k: int, largest: bool) -> Array:
    """For a small `k`. NaN is the largest, and the first of equals wins."""
    rows = x.swapaxes(dim, -1)
    out = np.empty((*rows.shape[:-1], k), np.int64)
    _top_positions(*_rows(rows), rows.ravel(), out.ravel(), rows.shape[-1], k, int(largest))
    return np.ascontiguousarray(out.swapaxes(dim, -1))


@helper
def _beats(a: float, b: float, largest: int) -> bool:
    return (not a <= b and b == b) if largest else (not b <= a and a == a)


@Loop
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
