"""Sliding windows over float32 arrays of shape (examples, channels, ...)."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from .copy import contiguous
from .jit import Array, helper
from .layout import at
from .memo import memoized
from .product import NO_BIAS, Product, offsets
from .threads import Loop, Plan, grain_for
from .vector import WIDTH, Vector, even_lanes, fma, load, select, splat, store, total

if TYPE_CHECKING:
    from ..ops.sliding import Sliding

Shape = tuple[int, ...]


def _offsets(windows: Sliding, counts: Shape, factors: Shape) -> Array:
    return offsets(counts, tuple(math.prod(windows.padded[dim + 1 :]) * each for dim, each in enumerate(factors)))


def _positions(windows: Sliding) -> Array:
    """Where in a padded channel each window starts."""
    return _offsets(windows, windows.output, windows.stride)


def _taps(windows: Sliding, channels: int = 1) -> Array:
    """How far from its start each cell of a window lies."""
    cells = _offsets(windows, windows.kernel, windows.dilation)
    return np.add.outer(np.arange(channels) * math.prod(windows.padded), cells).ravel()


def pad(x: Array, windows: Sliding, value: float) -> Array:
    x = x if x.flags.c_contiguous else contiguous(x)
    if windows.padded == windows.input:
        return x
    out = np.empty(x.shape[: -len(windows.padded)] + windows.padded, x.dtype)
    _pad_plan(x.shape, windows.padding, windows.padded, float(value))(x.ravel(), out.ravel())
    return out


@memoized
def _pad_plan(given: Shape, before: Shape, shape: Shape, value: float) -> Plan:
    steps = tuple([math.prod(shape[dim + 1 :]) for dim in range(len(shape))])
    rows = offsets(given[-len(shape) : -1], steps) + sum(map(operator.mul, before, steps))
    planes, size = math.prod(given[: -len(shape)]), math.prod(shape)
    return _pad.plan(planes, grain_for(size * 8), (np.dtype(np.float32),) * 2, rows, given[-1], size, value)


@Loop
def _pad(start: int, stop: int, x: Array, out: Array, rows: Array, width: int, size: int, value: float) -> None:
    for plane in range(start, stop):
        for i in range(0, size, WIDTH):
            store(out, plane * size + i, size - i, splat(value))
        for row in range(len(rows)):
            source, to = (plane * len(rows) + row) * width, plane * size + rows[at(row)]
            for j in range(0, width, WIDTH):
                store(out, to + j, width - j, load(x, source + j, width - j))


def convolve(x: Array, w: Array, windows: Sliding, groups: int, bias: Array | None) -> Array:
    out = np.empty((len(x), len(w), *windows.output), x.dtype)
    for examples, padded in windows.padded_blocks(x):
        if windows.is_depthwise(x.shape[1], len(w), groups):
            _each_channel(padded, w, bias, out[examples], windows)
        else:
            plan = _convolve_plan(windows, len(padded), len(w), w.shape[1], groups)
            plan(padded.ravel(), w.ravel(), out[examples].ravel(), NO_BIAS if bias is None else bias.ravel())
    return out


@memoized
def _convolve_plan(windows: Sliding, examples: int, filters: int, channels: int, groups: int) -> Plan:
    positions, taps, each = _positions(windows), _taps(windows, channels), filters // groups
    group, pair = np.tile(np.arange(groups), examples), np.arange(examples * groups)
    starts = pair * channels * math.prod(windows.padded), group * each * len(taps), pair * each * len(positions)
    table = np.stack([*starts, group * each], 1)
    return Product(table, positions, taps, each, (1, len(taps)), len(positions), transposed=True).plan()


def filter_gradient(x: Array, grad: Array, windows: Sliding, groups: int) -> Array:
    total = np.zeros((grad.shape[1], x.shape[1] // groups, *windows.kernel), x.dtype)
    for examples, padded in windows.padded_blocks(x):
        if windows.is_depthwise(x.shape[1], len(total), groups):
            total += _depthwise_gradient(padded, grad[examples], windows)
        else:
            plan = _gradient_plan(windows, len(padded), len(total), total.shape[1], groups)
            plan(padded.ravel(), grad[examples].ravel(), (part := np.empty_like(total)).ravel(), NO_BIAS)
            total += part
    return total


@memoized
def _gradient_plan(windows: Sliding, examples: int, filters: int, channels: int, groups: int) -> Plan:
    positions, taps, each, group = _positions(windows), _taps(windows, channels), filters // groups, np.arange(groups)
    steps = channels * math.prod(windows.padded), each * len(positions), each * len(taps), 0
    terms = examples, groups * steps[0], groups * steps[1]
    return Product(
        np.outer(group, steps), taps, positions, each, (1, len(positions)), len(taps), True, False, terms
    ).plan()


def add_windows(columns: Array, out: Array, rows: slice, windows: Sliding) -> Array:
    """Add to the cells of the windows of some output rows. `columns` is (examples, channels, *kernel, rows, ...)."""
    (tops, taps), size = _rows_and_taps(windows), math.prod(windows.padded)
    if len(windows.output) == 1:
        tops, width = tops + rows.start * windows.stride[0], rows.stop - rows.start
    else:
        tops, width = tops.reshape(windows.output[0], -1)[rows].ravel(), windows.output[-1]
    grain, geometry = grain_for(len(taps) * len(tops) * width * 8), (tops, taps, size, width, windows.stride[-1])
    _add_windows(out.size // size, grain, columns.ravel(), out.ravel(), *geometry)
    return out


@Loop
def _add_windows(
    start: int, stop: int, columns: Array, out: Array, tops: Array, taps: Array, size: int, width: int, step: int
) -> None:
    source = start * len(taps) * len(tops) * width
    for plane in range(start, stop):
        for tap in taps:
            for top in tops:
                for j in range(width):
                    out[at(plane * size + tap + top + j * step)] += columns[at(source + j)]
                source += width


def max_pool(x: Array, windows: Sliding) -> Array:
    out = np.empty(x.shape[: -len(windows.input)] + windows.output, x.dtype)
    for examples, padded in windows.padded_blocks(x, -math.inf):
        _each_channel(padded, None, None, out[examples], windows)
    return out


def _each_channel(x: Array, w: Array | None, bias: Array | None, out: Array, windows: Sliding) -> None:
    """A depthwise convolution, or without filters the maximum. The last stride must be 1 or 2."""
    filters = (None, None) if w is None else (w.ravel(), np.zeros(len(w), w.dtype) if bias is None else bias.ravel())
    size, planes = math.prod(windows.padded), out.size // math.prod(windows.output)
    geometry = *_rows_and_taps(windows), size, windows.output[-1], windows.stride[-1]
    _per_channel(planes, grain_for(size * 8), x.ravel(), out.ravel(), *filters, *geometry)


@memoized
def _rows_and_taps(windows: Sliding) -> tuple[Array, Array]:
    return _positions(windows)[:: windows.output[-1]].copy(), _taps(windows)


@helper
def _cells(x: Array, start: int, count: int, step: int) -> Vector:
    if step == 1:
        return load(x, start, count)
    return even_lanes(load(x, start, 2 * count - 1), load(x, start + WIDTH, 2 * count - 1 - WIDTH))


@helper
def _taken_in(so_far: Vector, v: Vector, w: Array | None, index: int) -> Vector:
    if w is None:  # NaN wins, and stays
        return select(v <= so_far, so_far, select(so_far <= math.inf, v, so_far))
    return fma(v, w[at(index)], so_far)


@Loop
def _per_channel(
    start: int, stop: int, x: Array, out: Array, w: Array | None, bias: Array | None, rows: Array, taps: Array,
    size: int, width: int, step: int,
) -> None:  # fmt: skip
    last = len(rows) - 1
    for plane in range(start, stop):
        channel = 0 if bias is None else plane % len(bias)
        for row in range(0, len(rows), 4):  # four at a time, since each tap waits for the one before
            four = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
            tops = rows[at(four[0])], rows[at(four[1])], rows[at(four[2])], rows[at(four[3])]
            for j in range(0, width, WIDTH):
                a = b = c = d = splat(-math.inf if bias is None else bias[channel])
                n = width - j
                for tap in range(len(taps)):
                    cell, weight = plane * size + j * step + taps[at(tap)], channel * len(taps) + tap
                    a = _taken_in(a, _cells(x, cell + tops[0], n, step), w, weight)
                    b = _taken_in(b, _cells(x, cell + tops[1], n, step), w, weight)
                    c = _taken_in(c, _cells(x, cell + tops[2], n, step), w, weight)
                    d = _taken_in(d, _cells(x, cell + tops[3], n, step), w, weight)
                to = plane * len(rows) * width + j
                store(out, to + four[0] * width, n, a)
                store(out, to + four[1] * width, n, b)
                store(out, to + four[2] * width, n, c)
                store(out, to + four[3] * width, n, d)


def _depthwise_gradient(x: Array, grad: Array, windows: Sliding) -> Array:
    out, size = np.empty((*x.shape[:2], 1, *windows.kernel), x.dtype), math.prod(windows.padded)
    geometry = *_rows_and_taps(windows), size, windows.output[-1], windows.stride[-1]
    _channel_gradient(x.size // size, grain_for(size * 8), x.ravel(), grad.ravel(), out.ravel(), *geometry)
    return out.sum(0)


@Loop
def _channel_gradient(
    start: int, stop: int, x: Array, grad: Array, out: Array, rows: Array, taps: Array, size: int, width: int, step: int
) -> None:
    for plane in range(start, stop):
        for tap in range(len(taps)):
            sums = splat(0)
            for row in range(len(rows)):
                cell, flow, in_row = (
                    plane * size + taps[tap] + rows[at(row)],
                    (plane * len(rows) + row) * width,
                    splat(0),
                )
                for j in range(0, width, WIDTH):
                    in_row = fma(_cells(x, cell + j * step, width - j, step), load(grad, flow + j, width - j), in_row)
                sums += in_row
            out[plane * len(taps) + tap] = total(sums)


def to_maxima(grad: Array, x: Array, windows: Sliding) -> Array:
    """Add each window's gradient to its maximum."""
    out, size = np.empty(x.shape, x.dtype), math.prod(x.shape[-len(windows.padded) :])
    geometry = windows.numbered_cells().ravel(), _positions(windows), _taps(windows), size
    _to_maxima(x.size // size, grain_for(size * 8), x.ravel(), grad.ravel(), out.ravel(), *geometry)
    return out


@Loop
def _to_maxima(
    start: int, stop: int, x: Array, grad: Array, out: Array, cells: Array, positions: Array, taps: Array, size: int
) -> None:
    for plane in range(start, stop):
        values, sums = x[plane * size :], out[plane * size :]
        for i in range(0, size, WIDTH):
            store(sums, i, size - i, splat(0))
        for i in range(len(positions)):
            best, winner = np.float32(-math.inf), -1
            for tap in range(len(taps)):
                cell = cells[at(positions[at(i)] + taps[at(tap)])]
                value = values[at(max(cell, 0))]
                wins = (cell >= 0) & ((value > best) | (value != value) | (winner < 0))  # no branch to mispredict
                best, winner = max(best, value) if cell >= 0 else best, winner + (cell - winner) * wins
                best = value if wins & (value != value) else best
            sums[at(max(winner, 0))] += grad[at(plane * len(positions) + i)]
