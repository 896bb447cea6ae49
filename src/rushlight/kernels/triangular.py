"""triu and tril. Both keep a band: the cells of each matrix with `low <= column - row < high`.

The bounds lie at most one step outside [-rows, columns]. `fill` holds the bytes of one element.
"""

from __future__ import annotations

import math

import numpy as np

from .atomics import fence
from .copy import TILE, contiguous, copy_strip, tiling
from .jit import Array, helper
from .layout import BITS, at, dims_of, locate, table
from .memo import memoized
from .memory import empty
from .simd import LANES, VECTOR_BYTES, mask_lanes, zero_run
from .strides import memory_order
from .threads import Loop, Plan, grain_for

# Short rows cost more in loop overhead than in bytes, so small matrices stream through a repeating bit mask.
_SMALL_MATRIX_BYTES = 1 << 14
_MASK_BYTES = 1 << 11
_STRIP_BYTES = 1 << 12
_SHORT_ROW_BYTES = 1 << 11  # up to which masking a row beats a call to copy one part and a call to fill the rest
_STREAM_BYTES = 1 << 25  # so large a result outgrows the cache, which would only read each line before it is written


def band(x: Array, low: int, high: int, fill: bytes, out: Array | None = None) -> Array:
    """The band of `x` with `fill` around it, in a contiguous `out` that shares no memory with `x`."""
    out = empty(x.shape, x.dtype) if out is None else out
    streams = out.nbytes >= _STREAM_BYTES and out.ctypes.data % VECTOR_BYTES == 0
    if (plan := _plan_copy(x.shape, x.strides, x.flags.c_contiguous, streams, low, high, fill)) is not None:
        plan(x, out)
    else:
        fill_outside_band(contiguous(x, out), low, high, fill)
    return out


@memoized
def _plan_copy(
    shape: tuple[int, ...], strides: tuple[int, ...], is_contiguous: bool, streams: bool, low: int, high: int,
    fill: bytes,
) -> Plan | None:  # fmt: skip
    """None for small matrices that are best copied first and masked afterwards."""
    if _is_small(shape, fill):
        return _plan_mask(shape, low, high, fill, False) if is_contiguous else None
    rows, columns = shape[-2:]
    width = columns * len(fill)
    streams = streams and width % VECTOR_BYTES == 0
    # Most rows of a tall matrix are all copy or all fill, which strips do in long runs.
    if is_contiguous and rows <= 2 * columns and width >= LANES and (streams or width <= _SHORT_ROW_BYTES):
        return _plan_rows(shape, low, high, fill, streams)
    return _plan_strips(shape, strides, low, high, fill, False)


def band_into(out: Array, x: Array, low: int, high: int, fill: bytes) -> Array:
    if out is not x:
        return band(x, low, high, fill, out)
    fill_outside_band(x, low, high, fill)
    return x


def fill_outside_band(x: Array, low: int, high: int, fill: bytes) -> None:
    """Overwrite all but the band of `x`."""
    if not x.flags.c_contiguous:  # the order of work is free, so follow the memory
        if x.strides[-1] > x.strides[-2]:
            x, low, high = x.mT, 1 - high, 1 - low
        x = x.transpose(*memory_order(x.shape[:-2], x.strides), -2, -1)
    if x.flags.c_contiguous and _is_small(x.shape, fill):
        _plan_mask(x.shape, low, high, fill, True)(x)
    else:
        _plan_strips(x.shape, x.strides, low, high, fill, True)(x)


def _is_small(shape: tuple[int, ...], fill: bytes) -> bool:
    return shape[-2] * shape[-1] * len(fill) <= _SMALL_MATRIX_BYTES


@memoized
def _plan_strips(
    shape: tuple[int, ...], strides: tuple[int, ...], low: int, high: int, fill: bytes, in_place: bool
) -> Plan:
    """Units of work are strips of rows: as tall as a tile where they must be transposed, else about a page."""
    itemsize, bits = len(fill), BITS[len(fill)]
    *batch, (rows, row_step), (columns, column_step) = dims_of(shape, strides, itemsize)
    tiled = None if in_place else tiling(rows, columns, row_step, itemsize)
    height = min(rows, TILE if tiled else _STRIP_BYTES // (columns * itemsize) + 1)
    strips, grain = math.prod(shape[:-2]) * -(-rows // height), grain_for(height * columns * itemsize)
    pattern = np.frombuffer(fill, bits) if any(fill) else None
    constants = table(batch), rows, columns, row_step, column_step, height, low, high, pattern
    if in_place:
        return _fill_band.plan(strips, grain, (bits,), *constants)
    return _copy_band.plan(strips, grain, (bits, bits), *constants, tiled)


@Loop
def _copy_band(
    start: int, stop: int, x: Array, out: Array, batch: Array, rows: int, columns: int, row_step: int,
    column_step: int, height: int, low: int, high: int, fill: Array | None, tiled: int | None,
) -> None:  # fmt: skip
    for strip in range(start, stop):
        matrix, number = divmod(strip, -(-rows // height))
        top = number * height
        count = min(height, rows - top)
        left, right = _clip(top + low, columns), _clip(top + count - 1 + high, columns)  # as far as any row reaches
        source, to = locate(batch, matrix) + top * row_step + left * column_step, (matrix * rows + top) * columns
        copy_strip(out, to + left, columns, x, source, row_step, column_step, count, right - left, tiled)
        _fill_strip(out, to, columns, 1, count, columns, top + low, top + high, fill)


@Loop
def _fill_band(
    start: int, stop: int, x: Array, batch: Array, rows: int, columns: int, row_step: int, column_step: int,
    height: int, low: int, high: int, fill: Array | None,
) -> None:  # fmt: skip
    for strip in range(start, stop):
        matrix, number = divmod(strip, -(-rows // height))
        top = number * height
        origin, count = locate(batch, matrix) + top * row_step, min(height, rows - top)
        _fill_strip(x, origin, row_step, column_step, count, columns, top + low, top + high, fill)


@helper
def _clip(column: int, columns: int) -> int:
    return min(max(column, 0), columns)


@helper
def _fill_strip(
    x: Array, origin: int, row_step: int, step: int, rows: int, columns: int, left: int, right: int, fill: Array | None
) -> None:
    """Fill around a band whose first row runs from column `left` to `right`."""
    if left + rows <= 1 and right >= columns:
        return
    if (left >= columns or right + rows <= 1) and row_step == columns * step:  # nothing stays: one long row
        rows, columns, left, right = 1, rows * columns, 0, 0
    for row in range(rows):
        for begin, end in ((0, _clip(left + row, columns)), (_clip(right + row, columns), columns)):
            _fill_run(x, origin + row * row_step + begin * step, step, end - begin, fill)


@helper
def _fill_run(x: Array, origin: int, step: int, count: int, fill: Array | None) -> None:
    """None stands for zero bits."""
    if fill is None and step == 1 and count >= 8:
        zero_run(x, origin, count)
    else:
        value = x.dtype.type(0) if fill is None else fill[0]
        for j in range(count):
            x[at(origin + j * step)] = value


def _masks(offsets: Array, low: int, high: int, fill: bytes) -> tuple[Array, Array | None]:
    """For cells with these values of `column - row`, the bits to keep and any to set."""
    keep = np.repeat((low <= offsets) & (offsets < high), len(fill)) * np.uint8(255)
    return keep, np.tile(np.frombuffer(fill, np.uint8), len(offsets)) & ~keep if any(fill) else None


@memoized
def _plan_mask(shape: tuple[int, ...], low: int, high: int, fill: bytes, in_place: bool) -> Plan:
    """The mask covers a run of matrices that is, if that keeps it small, a whole number of vectors long."""
    offsets = np.arange(shape[-1]) - np.arange(shape[-2])[:, None]
    size = offsets.size * len(fill)
    aligned = math.lcm(size, 128)
    period = aligned if aligned <= _SMALL_MATRIX_BYTES else size
    keep, pattern = _masks(np.tile(offsets.ravel(), -(-_MASK_BYTES // period) * period // size), low, high, fill)
    total, grain = math.prod(shape) * len(fill), grain_for(keep.size) * keep.size
    if in_place:
        return _mask.plan(total, grain, (BITS[1],), None, keep, pattern)
    return _mask.plan(total, grain, (BITS[1], BITS[1]), keep, pattern)


@Loop
def _mask(start: int, stop: int, x: Array, out: Array | None, keep: Array, fill: Array | None) -> None:
    """Mask the bytes of `x` into `out`, or else in place."""
    target = x if out is None else out
    for origin in range(start, stop, len(keep)):
        for j in range(min(len(keep), stop - origin)):
            byte = x[at(origin + j)] & keep[j]
            target[at(origin + j)] = byte if fill is None else byte | fill[j]


def _plan_rows(shape: tuple[int, ...], low: int, high: int, fill: bytes, streams: bool) -> Plan:
    """The mask of a row is that of the row above, moved by one cell. So each is a window on one longer mask."""
    (rows, columns), itemsize = shape[-2:], len(fill)
    keep, pattern = _masks(np.arange(1 - rows, columns), low, high, fill)
    constants = rows, columns * itemsize, itemsize, low, high, keep, pattern, streams or None
    return _mask_rows.plan(math.prod(shape[:-1]), grain_for(columns * itemsize), (BITS[1], BITS[1]), *constants)


@Loop
def _mask_rows(
    start: int, stop: int, x: Array, out: Array, rows: int, width: int, itemsize: int, low: int, high: int,
    keep: Array, fill: Array | None, streaming: int | None,
) -> None:  # fmt: skip
    row, last = start % rows, width - LANES  # a ragged end steps back and overlaps its neighbour
    for origin in range(start * width, stop * width, width):
        window = (rows - 1 - row) * itemsize
        left, right = _clip((row + low) * itemsize & -LANES, last), _clip((row + high) * itemsize, last)
        for j in range(0, last, LANES):
            # Outside the band any bytes will do, so a stream spares the memory bus and reads the nearest inside again.
            source = j if streaming is None else min(max(j, left), right)
            mask_lanes(out, origin + j, x, origin + source, keep, fill, window + j, streaming)
        mask_lanes(out, origin + last, x, origin + last, keep, fill, window + last, streaming)
        row = row + 1 if row + 1 < rows else 0
    if streaming is not None:
        fence()
