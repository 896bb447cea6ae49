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
from .simd import prefetcher, rarely, zero_run
from .threads import Loop, grain_for

# Neighbouring values go to different copies of a histogram, or equal ones would wait on each other's stores.
_COPIES = 4
_L1_BYTES = 1 << 15
_MANY_COUNTERS = 1 << 17  # past this, they are bytes that carry into the result, so that they fit the L2 cache
_SPARE_COUNTERS = 1 << 21
_BYTE, _COUNT, _SUM = map(np.dtype, (np.uint8, np.uint32, np.float64))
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
    step = len(x) // _SAMPLE + 1
    sampled = int(np.maximum.reduce(x[::step]))
    bins = min(max(sampled + sampled // 16 + 1, _SAMPLE), most)
    found, top = _try_bins(x, weights, bins, step)
    if found is None and top < most:
        found, _ = _try_bins(x, weights, top + 1, step)
    if found is None or len(found) >= minlength:
        return found
    padded = np.zeros(minlength, found.dtype)
    padded[: len(found)] = found
    return padded


def _try_bins(x: Array, weights: Array | None, bins: int, step: int) -> tuple[Array | None, int]:
    """The histogram if it fits, and the largest value, where a negative one counts as 2**63 or more."""
    wanted = 16 if weights is not None else get_num_threads() * (4 if bins <= 4096 else 1)
    parts = max(min(wanted, len(x) // max(_PART, 4 * bins)), (len(x) >> 31) + 1)  # 32-bit counters must not wrap
    grain = -(-len(x) // parts)
    parts = -(-len(x) // grain)
    counter = _COUNT if weights is None else _SUM
    spread = (weights is None or parts > 1) and (bins * _COPIES * counter.itemsize <= _L1_BYTES or _repeats(x, step))
    copies = _COPIES if spread else 1
    if weights is None and bins * copies > _MANY_COUNTERS:
        counter, room, carries = _BYTE, bins, np.zeros(bins, np.int64)
    else:  # a sample misses a long tail, and room costs nothing until a value needs it
        room, carries = max(bins, min(len(x), _SPARE_COUNTERS) // (parts * copies)), None

    partial = np.empty((parts, (room + 16) * copies), counter)  # the padding keeps threads off each other's cache lines
    tops = np.empty(parts, np.uint64)
    weighting = (None, None) if weights is None else _strided(weights)
    _count(len(x), grain, *_strided(x), *weighting, grain, room, spread or None, partial, carries, tops)
    top = max(tops.tolist())
    if top >= room:
        return None, top
    out = np.zeros(top + 1, np.int64 if weights is None else _SUM) if carries is None else carries[: top + 1]
    _add_up(top + 1, grain_for(parts * copies * counter.itemsize), partial, tops, spread or None, out)
    return out, top


def _repeats(x: Array, step: int) -> bool:
    """Whether neighbours are often equal, as in sorted or skewed values."""
    return bool(np.count_nonzero(x[:-1:step] == x[1::step]) > _SAMPLE // 8)


def _strided(x: Array) -> tuple[Array, int | None]:
    """The span of a vector and its stride. None stands for 1, which compiles to a tighter loop."""
    return (x, None) if x.flags.c_contiguous else (span(x), x.strides[0] // x.itemsize)


@Loop
def _count(
    start: int, stop: int, x: Array, step: int | None, weights: Array | None, weight_step: int | None, grain: int,
    room: int, spread: int | None, partial: Array, carries: Array | None, tops: Array,
) -> None:  # fmt: skip
    histogram = partial[start // grain]
    copies = 1 if spread is None else _COPIES
    top, i, ready = at(0), start, 0
    while top < at(room) and i < stop:
        wider = min(2 * int(np.int64(top)) + _SAMPLE, room)
        zero_run(histogram, ready * copies, (wider - ready) * copies)
        ready = wider
        i, top = _count_below(ready, top, i, stop, x, step, weights, weight_step, spread, histogram, carries)
    if top >= at(room):  # the guess was wrong: all that is left to find is the right one
        for rest in range(i, stop):
            top = max(top, _value(x, rest, step))
    tops[start // grain] = top


@helper
def _count_below(
    bins: int, top: np.uint64, i: int, stop: int, x: Array, step: int | None, weights: Array | None,
    weight_step: int | None, spread: int | None, histogram: Array, carries: Array | None,
) -> tuple[int, np.uint64]:  # fmt: skip
    """Count up to the first value that has no bin. Where that is, and the largest value so far."""
    copies = 1 if spread is None else _COPIES
    while i < stop:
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
                    return i + lane, top
            cell = value * at(copies) + at(lane % copies)
            histogram[cell] += np.uint32(1) if weights is None else _item(weights, i + lane, weight_step)
            if carries is not None and rarely(histogram[cell] == 0):
                add(carries, value, 256)
        i += _TURN if stop - i >= _TURN else 1
    return i, top


@helper
def _item(x: Array, i: int, step: int | None) -> np.generic:
    item: np.generic = x[at(i if step is None else i * step)]
    return item


@helper
def _value(x: Array, i: int, step: int | None) -> np.uint64:
    return np.uint64(np.int64(_item(x, i, step)))


@Loop
def _add_up(start: int, stop: int, partial: Array, tops: Array, spread: int | None, out: Array) -> None:
    copies = 1 if spread is None else _COPIES
    for part in range(len(partial)):
        for i in range(start, min(stop, int(np.int64(tops[part])) + 1)):
            for copy in range(copies):
                out[at(i)] += partial[part, at(i * copies + copy)]
