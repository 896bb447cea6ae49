"""Resizing bytes along one dim in fixed point: each output is a weighted sum over a window of inputs."""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from .memo import memoized
from .native import board, jobs, lanes
from .native.code import I16, I32, I64, Pointer, Value, Variable, constant, greatest, least, loop, shuffle
from .parts import cut
from .tiles import for_each_vector, joined

_U8 = np.dtype(np.uint8)
_COLUMNS = 16
_WINDOWS, _WORD = 8, 4  # along a row: so many windows at a time, and so many bytes of each
_MOST_COPIED = 1 << 21  # bytes


def _as_byte(total: Value, bits: Value) -> Value:
    half = (constant(1, I32) << bits) >> 1
    return least(greatest((total + half) >> bits, 0), 255).astype(_U8)


def _pairs_added(x: Value) -> Value:
    return shuffle(x, range(0, x.lanes, 2)) + shuffle(x, range(1, x.lanes, 2))


def _along_rows(arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    """The lanes hold a word from each of several windows."""
    x, out, starts, weights = [board.data(arguments[i], each) for i, each in enumerate([_U8, _U8, I64, I16])]
    inputs, outputs, span, bits = table[0], table[1], table[2], table[3].astype(I32)
    for row in loop(start, stop):

        def windows(i: Value, count: Value | None) -> None:
            firsts = [x + row * inputs + starts[i + lane] for lane in range(_WINDOWS)]

            def terms(k: int | Value) -> Value:
                cells = joined([(first + k).load(_WORD) for first in firsts])
                factors = (weights + i * span + k * _WINDOWS).load(cells.lanes)
                return _pairs_added(cells.astype(I32) * factors.astype(I32))

            total = Variable(terms(0))
            for k in loop(_WORD, span, _WORD):
                total.value += terms(k)
            lanes.store(out + row * outputs + i, _as_byte(_pairs_added(total.value), bits), 1, count)

        for_each_vector(outputs, _WINDOWS, windows)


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
    """Where each output's window starts, its weights, and its span. None if they outgrow the input."""
    sources, outputs = taps.sources, taps.sources.shape[1]
    starts = sources.min(0)
    span = int((sources.max(0) - starts).max()) + 1
    if (span := span + -span % (_WORD if is_along_rows else 1)) > inputs:
        return None
    starts = np.minimum(starts, inputs - span).astype(I64)  # so that no window passes the end
    whole = outputs + -outputs % (_WINDOWS if is_along_rows else 1)
    weights = np.zeros((whole, span), I16)
    np.add.at(weights, (np.arange(outputs), sources - starts), taps.weights.astype(I16))
    if is_along_rows:  # whole groups of windows, with the weights in the order that they are read
        starts = np.resize(starts, whole)
        weights = weights.reshape(-1, _WINDOWS, span // _WORD, _WORD).swapaxes(1, 2).copy()
    return starts, weights, span


def resize(x: np.ndarray, dim: int, taps: _Taps, bits: int) -> np.ndarray | None:
    """Output `i` is the sum of `weights[:, i] * x[sources[:, i]]`, over `2**bits`."""
    lead, inputs, trail = x.shape[:dim], x.shape[dim], x.shape[x.ndim + dim + 1 :]
    length = math.prod(trail)
    if (windows := _windows(taps, inputs, length == 1)) is None:
        return None
    (starts, weights, span), outputs = windows, taps.sources.shape[1]

    out = np.empty((*lead, outputs, *trail), _U8)
    job, row = (jobs.compiled(_across_rows), length) if length > 1 else (jobs.compiled(_along_rows), outputs)
    grain, table = jobs.grain_for(row * span), (inputs, outputs, span, bits, length)
    for key in [()] if x.flags.c_contiguous else cut(lead, _MOST_COPIED // (inputs * length)):
        jobs.launcher(job, out[key].size // row, grain, table)(np.ascontiguousarray(x[key]), out[key], starts, weights)
    return out
