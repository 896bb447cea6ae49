"""Copies between layouts, in tiles that keep both sides in the cache."""

from __future__ import annotations

import math

import numpy as np

from .jit import Array, helper
from .layout import BITS, at, locate, table
from .memo import memoized
from .memory import empty
from .simd import VECTOR_BYTES, copy_run, stack_array, transpose_square
from .strides import merged
from .threads import Loop, Plan, grain_for

TILE = 64  # rows that are copied together
_TILE_BYTES = 256  # how much of each row a tile holds
_PIECE = 1 << 13  # columns in a unit of work, so that a few long rows spread over the threads too
_new_tile = stack_array(np.uint8, TILE * _TILE_BYTES)


def contiguous(x: Array, out: Array | None = None) -> Array:
    """A row-major copy of `x`, in `out` if there is one: any array whose last stride is 1."""
    out = empty(x.shape, x.dtype) if out is None else out
    _plan(x.shape, x.strides, out.strides, x.itemsize)(x, out)
    return out


@memoized
def _plan(shape: tuple[int, ...], strides: tuple[int, ...], out_strides: tuple[int, ...], itemsize: int) -> Plan:
    dims = merged((size, step // itemsize, out // itemsize) for size, step, out in zip(shape, strides, out_strides))
    *batch, (columns, column_step, _) = dims or [(1, 1, 1)]
    # Rows run along the source's fastest dim, so that a tile reads whole cache lines.
    rows, row_step, out_step = fastest = min(batch, key=lambda dim: dim[1] or math.inf, default=(1, 0, 0))
    batch = [dim for dim in batch if dim is not fastest]
    units = math.prod(dim[0] for dim in batch) * -(-rows // TILE) * -(-columns // _PIECE)
    grain = grain_for(math.prod(shape) * itemsize // units)
    layout = table(batch), rows, columns, row_step, column_step, out_step
    return _copy.plan(units, grain, (BITS[itemsize],) * 2, *layout, tiling(rows, columns, row_step, itemsize))


def tiling(rows: int, columns: int, row_step: int, itemsize: int) -> int | None:
    """The `tiled` argument of `copy_strip`: None, which halves the time to compile, unless rows lie side by side."""
    return 1 if row_step == 1 and min(rows, columns) * itemsize >= VECTOR_BYTES and rows * columns >= 64 else None


@Loop
def _copy(
    start: int, stop: int, x: Array, out: Array, batch: Array, rows: int, columns: int, row_step: int,
    column_step: int, out_step: int, tiled: int | None,
) -> None:  # fmt: skip
    matrix, rest = divmod(start, -(-rows // TILE) * -(-columns // _PIECE))
    strip, piece = divmod(rest, -(-columns // _PIECE))
    row, column = strip * TILE, piece * _PIECE
    for _ in range(start, stop):
        to = locate(batch, matrix, 1) + row * out_step + column
        source = locate(batch, matrix, 0) + row * row_step + column * column_step
        height, width = min(TILE, rows - row), min(_PIECE, columns - column)
        copy_strip(out, to, out_step, x, source, row_step, column_step, height, width, tiled)
        column += _PIECE
        if column >= columns:
            row, column = row + TILE, 0
            if row >= rows:
                matrix, row = matrix + 1, 0


@helper
def copy_strip(
    out: Array, to: int, out_step: int, x: Array, source: int, row_step: int, column_step: int, rows: int,
    columns: int, tiled: int | None,
) -> None:  # fmt: skip
    """Copy rows of any strides into rows of unit stride. At most TILE of them, if `tiled`."""
    if tiled is not None and min(rows, columns) * x.itemsize >= VECTOR_BYTES:
        _transpose_strip(out, to, out_step, x, source, column_step, rows, columns)
    elif column_step == 1 and row_step == columns == out_step:
        copy_run(out, to, x, source, rows * columns)
    elif column_step == 1 and columns >= 8:
        for i in range(rows):
            copy_run(out, to + i * out_step, x, source + i * row_step, columns)
    else:
        for i in range(rows):
            for j in range(columns):
                out[at(to + i * out_step + j)] = x[at(source + i * row_step + j * column_step)]


@helper
def _transpose_strip(
    out: Array, to: int, out_step: int, x: Array, source: int, step: int, rows: int, columns: int
) -> None:
    # Rows a power of two apart evict each other from the cache, so squares gather in a tile and leave as long runs.
    tile = _new_tile().view(x.dtype)
    side, tile_width = VECTOR_BYTES // x.itemsize, _TILE_BYTES // x.itemsize
    for left in range(0, columns, tile_width):
        # Ragged ends step back and overlap their neighbours, here and below.
        first = min(left, columns - side)
        width = min(tile_width, columns - first)
        for column in range(0, width, side):
            j = min(column, width - side)
            for row in range(0, rows, side):
                i = min(row, rows - side)
                transpose_square(tile, i * tile_width + j, tile_width, x, source + (first + j) * step + i, step)
        for i in range(rows):
            copy_run(out, to + i * out_step + first, tile, i * tile_width, width)
