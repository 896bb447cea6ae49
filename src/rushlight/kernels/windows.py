"""Convolutions of arrays of shape (examples, channels, ...)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .matmul import copied
from .memo import memoized
from .memory import empty_beside
from .native import board, jobs, lanes
from .native.code import I64, Pointer, Value, Variable, constant, fma, least, loop, when
from .product import Plan, Product, offsets
from .tiles import Grain, computed_in, lanes_of

if TYPE_CHECKING:
    from ..ops.sliding import Sliding

_ABREAST = 8  # rows of a depthwise convolution, whose sums hide each other's latency


def _offsets(windows: Sliding, counts: tuple[int, ...], factors: tuple[int, ...]) -> np.ndarray:
    return offsets(counts, tuple(math.prod(windows.padded[dim + 1 :]) * each for dim, each in enumerate(factors)))


def _positions(windows: Sliding) -> np.ndarray:
    """Where in a padded channel each window starts."""
    return _offsets(windows, windows.output, windows.stride)


def _taps(windows: Sliding, channels: int = 1) -> np.ndarray:
    """Where each cell of a window lies from its start."""
    cells = _offsets(windows, windows.kernel, windows.dilation)
    return np.add.outer(np.arange(channels) * math.prod(windows.padded), cells).ravel()


def _ready(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return x if x.flags.c_contiguous and x.dtype == dtype else copied(x, dtype)


def convolve(x: np.ndarray, w: np.ndarray, windows: Sliding, groups: int, bias: np.ndarray | None) -> np.ndarray:
    out, w = empty_beside(x, (len(x), len(w), *windows.output), x.dtype), _ready(w, w.dtype)
    bias = None if bias is None else _ready(bias, bias.dtype)
    planner = _depthwise_plan if w.shape[1] == 1 and len(w) < 4 * groups else _convolve_plan
    for examples, padded in windows.padded_blocks(x):
        plan = planner(windows, len(padded), len(w), w.shape[1], groups, x.dtype, bias is not None)
        plan(_ready(padded, computed_in(x.dtype)), w, out[examples], bias)
    return out


@memoized
def _convolve_plan(
    windows: Sliding, examples: int, filters: int, channels: int, groups: int, dtype: np.dtype, has_bias: bool
) -> Plan:
    """For each example and group: its windows times its filters."""
    positions, taps, each = _positions(windows), _taps(windows, channels), filters // groups
    group, pair = np.tile(np.arange(groups), examples), np.arange(examples * groups)
    starts = pair * channels * math.prod(windows.padded), group * each * len(taps), pair * each * len(positions)
    table = np.stack([*starts, group * each], 1)
    bias: Grain | None = "rows" if has_bias else None
    return Product(table, positions, taps, each, (1, len(taps)), len(positions), True, bias).plan(dtype, dtype)


def filter_gradient(x: np.ndarray, grad: np.ndarray, windows: Sliding, groups: int) -> np.ndarray:
    dtype, total = computed_in(x.dtype), None
    for examples, padded in windows.padded_blocks(x):
        part = np.empty((grad.shape[1], x.shape[1] // groups, *windows.kernel), dtype)
        plan = _gradient_plan(windows, len(padded), len(part), part.shape[1], groups, x.dtype)
        plan(_ready(padded, dtype), _ready(grad[examples], grad.dtype), part, None)
        total = part if total is None else np.add(total, part, total)
    assert total is not None
    return _ready(total, x.dtype)


@memoized
def _gradient_plan(windows: Sliding, examples: int, filters: int, channels: int, groups: int, dtype: np.dtype) -> Plan:
    """For each group, summed over the examples: its windows, transposed, times its gradient."""
    positions, taps, each, group = _positions(windows), _taps(windows, channels), filters // groups, np.arange(groups)
    steps = channels * math.prod(windows.padded), each * len(positions), each * len(taps), 0
    terms = examples, groups * steps[0], groups * steps[1]
    product = Product(np.outer(group, steps), taps, positions, each, (1, len(positions)), len(taps), True, None, terms)
    return product.plan(dtype, computed_in(dtype))


@memoized
def _depthwise_plan(
    windows: Sliding, examples: int, filters: int, channels: int, groups: int, dtype: np.dtype, has_bias: bool
) -> Plan:
    width, step, size = windows.output[-1], windows.stride[-1], math.prod(windows.padded)
    tops, taps, span = _positions(windows)[::width], _taps(windows), _ABREAST * lanes_of(dtype)
    if len(tops) == 1 and width > span:  # one long row is cut into several, of which the last overlaps the one before
        places = np.minimum(np.arange(0, width, span), width - span)
        tops, width = places * step, span
    else:
        places = np.arange(len(tops)) * width
    tables = [np.concatenate([each, np.full(_ABREAST, each[-1])]) for each in (tops, places)]
    sizes = len(tops), width, step, size, math.prod(windows.output), len(taps), filters, filters // groups
    job = jobs.compiled(_depthwise, dtype, step if step <= 2 else None, has_bias)
    grain = jobs.grain_for(math.prod(windows.output) * len(taps))
    return Plan(jobs.launcher(job, examples * filters, grain, sizes), (*tables, taps))


def _depthwise(
    dtype: np.dtype,
    known_step: int | None,
    has_bias: bool,
    arguments: Pointer,
    table: Pointer,
    start: Value,
    stop: Value,
) -> None:
    wide, width = computed_in(dtype), lanes_of(dtype)
    x, w, out, bias, tops, places, taps = [
        board.data(arguments[i], each) for i, each in enumerate([wide, dtype, dtype, dtype, I64, I64, I64])
    ]
    height, length, step, size, out_size, count, filters, per_channel = [table[i] for i in range(8)]
    stride = known_step or step
    for plane in loop(start, stop):
        cells, own = x + plane // per_channel * size, plane % filters
        first = (bias[own].astype(wide) if has_bias else constant(0, wide)).spread(width)
        for top in loop(0, height, _ABREAST):

            def add_up(j: Value, live: Value | None) -> None:
                rows = [cells + tops[top + i] + j * stride for i in range(_ABREAST)]
                sums = [Variable(first) for _ in rows]
                for tap in loop(0, count):
                    weight, offset = w[own * count + tap].astype(wide), taps[tap]
                    for row, total in zip(rows, sums):
                        total.value = fma(lanes.load(row + offset, width, stride, live), weight, total.value)
                for i, total in enumerate(sums):
                    lanes.store(out + plane * out_size + places[top + i] + j, total.value.astype(dtype), 1, live)

            with when(length >= width):  # a ragged end overlaps the vector before it
                for j in loop(0, length, width):
                    add_up(least(j, length - width), None)
            with when(length < width):
                add_up(constant(0, I64), length)
