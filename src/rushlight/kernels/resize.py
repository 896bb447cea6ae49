"""Resizing bytes along one dim in fixed point: each output is a weighted sum over a window of inputs."""

from __future__ import annotations

import math
import operator
from typing import Protocol

import numpy as np

from .memo import memoized
from .native import board, jobs, lanes
from .native.code import I16, I32, I64, Pointer, Value, Variable, constant, fold, greatest, least, loop
from .parts import cut
from .tiles import for_each_vector

_U8 = np.dtype(np.uint8)
_COLUMNS = 16
_MOST_COPIED = 1 << 21  # bytes


def _as_byte(total: Value, bits: Value) -> Value:
    half = (constant(1, I32) << bits) >> 1
    return least(greatest((total + half) >> bits, 0), 255).astype(_U8)


def _along_rows(width: int, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    """The lanes lie along a window, whose span is a multiple of `width`."""
    x, out, starts, weights = [board.data(arguments[i], each) for i, each in enumerate([_U8, _U8, I64, I16])]
    inputs, outputs, span, bits = table[0], table[1], table[2], table[3].astype(I32)
    for row in loop(start, stop):
        for i in loop(0, outputs):
            window, factors = x + row * inputs + starts[i], weights + i * span
            total = Variable(window.load(width).astype(I32) * factors.load(width).astype(I32))
            for k in loop(width, span, width):
                total.value += (window + k).load(width).astype(I32) * (factors + k).load(width).astype(I32)
            out[row * outputs + i] = _as_byte(fold(operator.add, total.value), bits)


def _across_rows(arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    """The lanes lie along a row, and a window is of whole rows."""
    x, out, starts, weights = [board.data(arguments[i], each) for i, each in enumerate([_U8, _U8, I64, I16])]
    inputs, outputs, span, bits, length = table[0], table[1], table[2], table[3].astype(I32), table[4]
    for row in loop(start, stop):
        window, factors = x + (row // outputs * inputs + starts[row % outputs]) * length, weights + row % outputs * span

        def columns(j: Value, count: Value | None) -> None:
            def term(k: int | Value) -> Value:
                return lanes.load(window + k * length + j, _COLUMNS, 1, count).astype(I32) * factors[k].astype(I32)

            total = Variable(term(0))
            for k in loop(1, span):
                total.value += term(k)
            lanes.store(out + row * length + j, _as_byte(total.value, bits), 1, count)

        for_each_vector(length, _COLUMNS, columns)


class _Taps(Protocol):
    sources: np.ndarray
    weights: np.ndarray  # they fit in int16


@memoized
def _windows(taps: _Taps, inputs: int, is_along_rows: bool) -> tuple[np.ndarray, np.ndarray, int] | None:
    """Where each output's window starts, its weights, and how many to take at once. None if they outgrow the input."""
    sources, outputs = taps.sources, taps.sources.shape[1]
    starts = sources.min(0)
    span = int((sources.max(0) - starts).max()) + 1
    width = 1 if not is_along_rows else 4 if span <= 4 else 8
    if (span := span + -span % width) > inputs:
        return None
    starts = np.minimum(starts, inputs - span).astype(I64)  # so that no window passes the end
    weights = np.zeros((outputs, span), I16)
    np.add.at(weights, (np.arange(outputs), sources - starts), taps.weights.astype(I16))
    return starts, weights, width


def resize(x: np.ndarray, dim: int, taps: _Taps, bits: int) -> np.ndarray | None:
    """Output `i` is the sum of `weights[:, i] * x[sources[:, i]]`, over `2**bits`."""
    lead, inputs, trail = x.shape[:dim], x.shape[dim], x.shape[x.ndim + dim + 1 :]
    length = math.prod(trail)
    if (windows := _windows(taps, inputs, length == 1)) is None:
        return None
    starts, weights, width = windows
    outputs, span = weights.shape

    out = np.empty((*lead, outputs, *trail), _U8)
    job, row = (jobs.compiled(_across_rows), length) if length > 1 else (jobs.compiled(_along_rows, width), outputs)
    grain, table = jobs.grain_for(row * span), (inputs, outputs, span, bits, length)
    for key in [()] if x.flags.c_contiguous else cut(lead, _MOST_COPIED // (inputs * length)):
        jobs.launcher(job, out[key].size // row, grain, table)(np.ascontiguousarray(x[key]), out[key], starts, weights)
    return out
