"""bincount in one pass: guess the number of bins from a sample, and check the guess while counting.

Each part of the input has a histogram of its own. Weighted parts are cut by the input alone and added in order, so
the sums have the same bits whatever the number of threads.
"""

from __future__ import annotations

import numpy as np

from .atomics import add
from .cores import get_num_threads
from .jit import Array, helper
from .layout import at, span
from .simd import prefetcher, rarely
from .threads import Loop, grain_for

# Neighbouring values go to different copies of a small histogram, or equal ones would wait on each other's stores.
_COPIES = 4
_L1_BYTES = 1 << 15
_MANY_BINS = 1 << 17  # past this, counters are bytes that carry into the result, so that they fit the L2 cache
_TURN = 8  # values in one turn of the unrolled loop
_prefetch = prefetcher(_TURN)
_SAMPLE = 256
_PART = 1 << 15  # the fewest values that are worth a histogram of their own


def counts(x: Array, minlength: int) -> Array | None:
    return bincount(x, None, minlength)


def bincount(x: Array, weights: Array | None, minlength: int) -> Array | None:
    """The histogram of `x`. Weights are float32 or float64.

    It declines negative values, and a histogram much longer than `x`: zeroing one for each thread would then cost more
    than it saves.
    """
    x, most = x.astype(np.uint8) if x.dtype.kind == "b" else x, max(2 * len(x), _SAMPLE)
    sampled = int(np.maximum.reduce(x[:: len(x) // _SAMPLE + 1]))
    found, top = _try_bins(x, weights, min(max(sampled + sampled // 16 + 1, _SAMPLE), most))
    if found is None and top < most:
        found, _ = _try_bins(x, weights, top + 1)
    if found is None or len(found) >= minlength:
        return found
    padded = np.zeros(minlength, found.dtype)
    padded[: len(found)] = found
    return padded


def _try_bins(x: Array, weights: Array | None, bins: int) -> tuple[Array | None, int]:
    """The histogram if it fits, and the largest value, where a negative one counts as 2**63 or more."""
    carried = weights is None and bins > _MANY_BINS
    counter = np.dtype(np.uint8 if carried else np.uint32 if weights is None else np.float64)
    wanted = 16 if weights is not None else get_num_threads() * (8 if bins <= 4096 else 1)
    parts = max(min(wanted, len(x) // max(_PART, 4 * bins)), (len(x) >> 31) + 1)  # 32-bit counters must not wrap
    grain = -(-len(x) // parts)
    parts = -(-len(x) // grain)
    spread = bins * _COPIES * counter.itemsize <= _L1_BYTES and (weights is None or parts > 1)
    copies = _COPIES if spread else 1

    partial = np.empty((parts, (bins + 16) * copies), counter)  # the padding keeps threads off each other's cache lines
    tops, out = np.empty(parts, np.uint64), np.zeros(bins, np.int64 if weights is None else np.float64)
    weighting = (None, None) if weights is None else _strided(weights)
    counters = 1 if spread else None, partial, out if carried else None
    _count(len(x), grain, *_strided(x), *weighting, grain, bins, *counters, tops)
    top = max(tops.tolist())
    if top >= bins:
        return None, top
    _add_up(top + 1, grain_for(parts * copies * counter.itemsize), partial, 1 if spread else None, out)
    return out[: top + 1], top


def _strided(x: Array) -> tuple[Array, int | None]:
    """The span of a vector and its stride. None stands for 1, which compiles to a tighter loop."""
    return (x, None) if x.flags.c_contiguous else (span(x), x.strides[0] // x.itemsize)


@Loop
def _count(
    start: int, stop: int, x: Array, step: int | None, weights: Array | None, weight_step: int | None, grain: int,
    bins: int, spread: int | None, partial: Array, carries: Array | None, tops: Array,
) -> None:  # fmt: skip
    histogram = partial[start // grain]
    for slot in range(len(histogram)):
        histogram[slot] = 0
    copies = 1 if spread is None else _COPIES
    top, i = at(0), start
    while top < at(bins) and i < stop:
        _prefetch(x, i if step is None else 0)
        if weights is not None:
            _prefetch(weights, i if weight_step is None else 0)
        for lane in range(_TURN):
            if lane and rarely(stop - i < _TURN):  # a ragged end goes one value to a turn
                break
            value = _value(x, i + lane, step)  # read once, so that the value checked is the value used
            if rarely(value > top):
                top = value
                if top >= at(bins):
                    break
            cell = value * at(copies) + at(lane % copies)
            histogram[cell] += np.uint32(1) if weights is None else _item(weights, i + lane, weight_step)
            if carries is not None and rarely(histogram[cell] == 0):
                add(carries, value, 256)
        i += _TURN if stop - i >= _TURN else 1
    if top >= at(bins):  # the guess was wrong: all that is left to find is the right one
        for i in range(start, stop):
            top = max(top, _value(x, i, step))
    tops[start // grain] = top


@helper
def _item(x: Array, i: int, step: int | None) -> np.generic:
    item: np.generic = x[at(i if step is None else i * step)]
    return item


@helper
def _value(x: Array, i: int, step: int | None) -> np.uint64:
    return np.uint64(np.int64(_item(x, i, step)))


@Loop
def _add_up(start: int, stop: int, partial: Array, spread: int | None, out: Array) -> None:
    copies = 1 if spread is None else _COPIES
    for part in range(len(partial)):
        for i in range(start, stop):
            for copy in range(copies):
                out[at(i)] += partial[part, at(i * copies + copy)]
