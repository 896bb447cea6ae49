"""triu and tril. Both keep a band: the cells of each matrix with `low <= column - row < high`.

The bounds lie at most one step outside [-rows, columns]. `fill` holds the bytes of one element.
"""

from __future__ import annotations

import math

import numpy as np

from .copy import TILE, contiguous, copy_strip, tiling
from .jit import Array, helper
from .layout import BITS, at, dims_of, locate, span, table
from .memo import memoized
from .memory import empty
from .simd import zero_run
from .strides import memory_order
from .threads import Loop, Plan, grain_for

# Short rows cost more in loop overhead than in bytes, so small matrices stream through a repeating bit mask.
_SMALL_MATRIX_BYTES = 1 << 14
_MASK_BYTES = 1 << 11
_STRIP_BYTES = 1 << 12


def band(x: Array, low: int, high: int, fill: bytes, out: Array | None = None) -> Array:
    """The band of `x` with `fill` around it, in a contiguous `out` that shares no memory with `x`."""
    out = empty(x.shape, x.dtype) if out is None else out
    if not _is_small(x):
        _plan_strips(x.shape, x.strides, low, high, fill, False)(span(x), out.ravel())
    elif x.flags.c_contiguous:
        _plan_mask(x.shape, low, high, fill, False)(out.ravel().view(np.uint8), x.ravel().view(np.uint8))
    else:
        fill_outside_band(contiguous(x, out), low, high, fill)
    return out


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
    if x.flags.c_contiguous and _is_small(x):
        _plan_mask(x.shape, low, high, fill, True)(x.ravel().view(np.uint8))
    else:
        _plan_strips(x.shape, x.strides, low, high, fill, True)(span(x))


def _is_small(x: Array) -> bool:
    shape: tuple[int, ...] = x.shape
    return shape[-2] * shape[-1] * x.itemsize <= _SMALL_MATRIX_BYTES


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


@memoized
def _plan_mask(shape: tuple[int, ...], low: int, high: int, fill: bytes, in_place: bool) -> Plan:
    """The mask covers a run of matrices that is, if that keeps it small, a whole number of vectors long."""
    offsets = np.arange(shape[-1]) - np.arange(shape[-2])[:, None]
    keep = np.repeat((low <= offsets) & (offsets < high), len(fill)) * np.uint8(255)
    aligned = math.lcm(keep.size, 128)
    period = aligned if aligned <= _SMALL_MATRIX_BYTES else keep.size
    keep = np.tile(keep, -(-_MASK_BYTES // period) * period // keep.size)
    pattern = np.tile(np.frombuffer(fill, np.uint8), keep.size // len(fill)) & ~keep if any(fill) else None
    total, grain = math.prod(shape) * len(fill), grain_for(keep.size) * keep.size
    if in_place:
        return _mask.plan(total, grain, (BITS[1],), None, keep, pattern)
    return _mask.plan(total, grain, (BITS[1], BITS[1]), keep, pattern)


@Loop
def _mask(start: int, stop: int, out: Array, x: Array | None, keep: Array, fill: Array | None) -> None:
    """Mask the bytes of `x` into `out`, or those of `out` in place."""
    for origin in range(start, stop, len(keep)):
        for j in range(min(len(keep), stop - origin)):
            byte = (out[at(origin + j)] if x is None else x[at(origin + j)]) & keep[j]
            out[at(origin + j)] = byte if fill is None else byte | fill[j]
