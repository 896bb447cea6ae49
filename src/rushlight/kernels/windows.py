"""Convolutions of arrays of shape (examples, channels, ...)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from .matmul import copied, is_frozen, linear, linear_of_columns
from .memo import memoized
from .memory import empty_beside
from .native import board, jobs, lanes
from .native.code import I64, Pointer, Value, Variable, constant, fma, least, loop, scratch, when
from .product import Plan, Product, offsets
from .strides import merged
from .tiles import Grain, computed_in, for_each_vector, lanes_of

if TYPE_CHECKING:
    from ..ops.sliding import Sliding

_ABREAST = 8  # rows of a depthwise convolution, whose sums hide each other's latency
_PLANE_BYTES = 1 << 17  # the most that such a convolution pads by itself
_SLACK = 128  # bytes after that plane, which the idle lanes of a vector read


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
    shape, w = (len(x), len(w), *windows.output), _ready(w, w.dtype)
    bias = None if bias is None else _ready(bias, bias.dtype)
    is_product = groups == 1 and windows.is_pointwise and not is_frozen(w)
    if is_product and (mixed := _pointwise(x, w.reshape(w.shape[:2]), bias)) is not None:
        return mixed.reshape(shape)
    out, is_depthwise = empty_beside(x, shape, x.dtype), w.shape[1] == 1 and len(w) < 4 * groups
    if (
        is_depthwise
        and math.prod(windows.padded) * computed_in(x.dtype).itemsize <= _PLANE_BYTES
        and x.flags.c_contiguous
    ):
        _depthwise_plan(windows, len(x), len(w), 1, groups, x.dtype, bias is not None, True)(x, w, out, bias)
        return out
    planner = _depthwise_plan if is_depthwise else _convolve_plan
    for examples, padded in windows.padded_blocks(x):
        plan = planner(windows, len(padded), len(w), w.shape[1], groups, x.dtype, bias is not None)
        plan(_ready(padded, computed_in(x.dtype)), w, out[examples], bias)
    return out


def _pointwise(x: np.ndarray, w: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
    """Filters of one cell make a plain product, if each channel of `x` can be read as a row."""
    if len(cells := merged(zip(x.shape[2:], x.strides[2:]))) > 1:
        return None
    return linear_of_columns(x.reshape(*x.shape[:2], -1), w, bias) if cells else linear(x.reshape(x.shape[:2]), w, bias)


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
    windows: Sliding, examples: int, filters: int, channels: int, groups: int, dtype: np.dtype, has_bias: bool,
    pads: bool = False,
) -> Plan:  # fmt: skip
    """If it `pads`, it takes the input as it is, and widens and pads one plane at a time."""
    width, step, size = windows.output[-1], windows.stride[-1], math.prod(windows.padded)
    tops, taps, span = _positions(windows)[::width], _taps(windows), _ABREAST * lanes_of(dtype)
    if len(tops) == 1 and width > span:  # one long row is cut into several, of which the last overlaps the one before
        places = np.minimum(np.arange(0, width, span), width - span)
        tops, width = places * step, span
    else:
        places = np.arange(len(tops)) * width
    tables = [np.concatenate([each, np.full(_ABREAST, each[-1])]) for each in (tops, places)]
    sizes = len(tops), width, step, size, math.prod(windows.output), len(taps), filters, filters // groups
    lines = _offsets(windows, (*windows.input[:-1], 1), (1,) * len(windows.input))
    lines = lines + np.ravel_multi_index(windows.padding, windows.padded)  # where each row of the input goes
    job = jobs.compiled(_depthwise, dtype, step if step <= 2 else None, has_bias, pads)
    grain = jobs.grain_for(math.prod(windows.output) * len(taps))
    return Plan(
        jobs.launcher(job, examples * filters, grain, (*sizes, len(lines), windows.input[-1])), (*tables, taps, lines)
    )


def _depthwise(
    dtype: np.dtype,
    known_step: int | None,
    has_bias: bool,
    pads: bool,
    arguments: Pointer,
    table: Pointer,
    start: Value,
    stop: Value,
) -> None:
    wide, width = computed_in(dtype), lanes_of(dtype)
    dtypes = dtype if pads else wide, dtype, dtype, dtype, I64, I64, I64, I64
    x, w, out, bias, tops, places, taps, lines = [board.data(arguments[i], each) for i, each in enumerate(dtypes)]
    height, length, step, size, out_size, count, filters, per_channel, tall, across = [table[i] for i in range(10)]
    stride = known_step or step
    if pads:
        cells = scratch(wide, (_PLANE_BYTES + 2 * _SLACK) // wide.itemsize)
        for j in loop(0, size + _SLACK // wide.itemsize, width):
            (cells + j).store(constant(0, wide).spread(width))
    for plane in loop(start, stop):
        own, channel = plane % filters, plane // per_channel
        if pads:
            for i in loop(0, tall):

                def copy(j: Value, live: Value | None) -> None:
                    found = lanes.load(x + (channel * tall + i) * across + j, width, 1, live)
                    lanes.store(cells + lines[i] + j, found.astype(wide), 1, live)

                for_each_vector(across, width, copy)
        else:
            cells = x + channel * size
        first = (bias[own].astype(wide) if has_bias else constant(0, wide)).spread(width)
        for top in loop(0, height, _ABREAST):

            def add_up(j: Value, live: Value | None) -> None:
                rows = [cells + tops[top + i] + j * stride for i in range(_ABREAST)]
                sums, read = [Variable(first) for _ in rows], None if pads and known_step else live
                for tap in loop(0, count):
                    weight, offset = w[own * count + tap].astype(wide), taps[tap]
                    for row, total in zip(rows, sums):
                        total.value = fma(lanes.load(row + offset, width, stride, read), weight, total.value)
                for i, total in enumerate(sums):
                    lanes.store(out + plane * out_size + places[top + i] + j, total.value.astype(dtype), 1, live)

            with when(length >= width):  # a ragged end overlaps the vector before it
                for j in loop(0, length, width):
                    add_up(least(j, length - width), None)
            with when(length < width):
                add_up(constant(0, I64), length)
