"""The pieces of a matrix product: a tile that stays in registers, and moving blocks to and from the order it wants."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from .loading import Unavailable
from .native import lanes
from .native.code import (
    F32,
    F64,
    I8,
    I32,
    Pointer,
    Value,
    Variable,
    call,
    constant,
    either,
    emit,
    fma,
    least,
    loop,
    shuffle,
    when,
)
from .native.machine import TARGET

if not (TARGET.has_avx2 or TARGET.is_arm):
    raise Unavailable  # without fused multiply-adds, BLAS is the quicker

REGISTER = 64 if TARGET.has_avx512 else 32 if TARGET.has_avx2 else 16  # bytes
TILES = ((6, 2),) if REGISTER == 32 else ((8, 1), (8, 2), (8, 3), (6, 4))  # rows and vectors, in the registers

Grain = Literal["rows", "columns", "neither"]  # what is contiguous in a block


def computed_in(dtype: np.dtype) -> np.dtype:
    return F64 if dtype == F64 else F32


def bias_dtype(right: np.dtype, out: np.dtype) -> np.dtype:
    """Int8 weights serve inputs of several dtypes, with one bias."""
    return F32 if right == I8 else out


def lanes_of(dtype: np.dtype) -> int:
    return REGISTER // computed_in(dtype).itemsize


def grain_of(row_step: int, column_step: int) -> Grain:
    return "rows" if column_step == 1 else "columns" if row_step == 1 else "neither"


def multiply(
    rows: Sequence[Pointer],
    offsets: Pointer | None,
    depth: Value,
    panel: Pointer,
    vectors: int,
    ahead: Callable[[Value], Sequence[Pointer]] = lambda k: (),
) -> list[Value]:
    """The sums over k of `row[offsets[k]] * panel[k]`, for each row and each vector of the panel's width.

    Meanwhile, at each even k, the lines `ahead(k)` are fetched.
    """
    width = lanes_of(panel.dtype)
    sums = [Variable(constant(0, panel.dtype).spread(width)) for _ in range(len(rows) * vectors)]

    def add_term(k: Value) -> None:
        right = [(panel + k * (vectors * width) + j * width).load(width) for j in range(vectors)]
        offset = k if offsets is None else offsets[k]
        for i, row in enumerate(rows):
            left = row[offset].spread(width)
            for each, total in zip(right, sums[i * vectors :]):
                total.value = _in_turn(fma(left, each, total.value))

    for k in loop(0, depth & -2, 2):
        for line in ahead(k):
            prefetch(line)
        add_term(k)
        add_term(k + 1)
    with when((depth & 1) != 0):
        add_term(depth - 1)
    return [total.value for total in sums]


def _in_turn(x: Value) -> Value:
    """Keep later loads after this value. LLVM would start them all first, and then run out of registers."""
    if TARGET.is_arm:
        return x
    return emit(x.dtype, x.lanes, f'call {x.type} asm sideeffect "", "=v,0,~{{memory}}"({x})')


def prefetch(at: Pointer) -> None:
    """Start to read a line into the cache. Any address will do."""
    call("llvm.prefetch.p0", None, 0, at, *[constant(flag, I32) for flag in (0, 3, 1)])


def for_each_vector(count: Value, width: int, do: Callable[[Value, Value | None], object]) -> None:
    """`do(start, None)` for the whole vectors, and `do(start, lanes)` for a ragged one."""
    for start in loop(0, count & -width, width):
        do(start, None)
    with when((count & width - 1) != 0):
        do(count & -width, count & width - 1)


def columns_of(rows: Sequence[Pointer], dtype: np.dtype) -> list[Value]:
    """The first 16 bytes' worth of columns of a vector's worth of rows. No shuffle crosses 16 bytes, which is slow."""
    side, width = 16 // dtype.itemsize, len(rows)
    vectors = [joined([row.load(side) for row in rows[i::side]]).astype(dtype) for i in range(side)]
    zipped = [
        [group + half + i + width * b for group in range(0, width, side) for i in range(side // 2) for b in (0, 1)]
        for half in (0, side // 2)
    ]
    for _ in range(side.bit_length() - 1):
        vectors = [shuffle(a, picks, b) for a, b in zip(vectors[: side // 2], vectors[side // 2 :]) for picks in zipped]
    return vectors


def _byte_columns_of(rows: Sequence[Pointer], dtype: np.dtype) -> list[Value]:
    """`columns_of` for 16 columns of int8. They move four to a word, which takes a quarter of the shuffles."""
    words = columns_of([row.view(I32) for row in rows], I32)
    return [(word << shift >> 24).astype(dtype) for word in words for shift in (24, 16, 8, 0)]


def joined(parts: list[Value]) -> Value:
    while len(parts) > 1:
        parts = [shuffle(a, range(2 * a.lanes), b) for a, b in zip(parts[::2], parts[1::2])]
    return parts[0]


def pack(
    panel: Pointer, vectors: int, x: Pointer, steps: Sequence[Value], grain: Grain, depth: Value, wide: Value
) -> None:
    """Copy a block into a panel, and widen it. Columns past `wide` get zeros, or the last one again."""
    dtype, width = panel.dtype, lanes_of(panel.dtype)
    side, transpose = (16, _byte_columns_of) if x.dtype == I8 else (16 // dtype.itemsize, columns_of)
    span = vectors * width

    def by_rows(is_whole: bool) -> None:
        for k in loop(0, depth):
            for j in range(0, span, width):
                count = None if is_whole else least(wide - j, width)
                found = lanes.load(x + k * steps[0] + j * steps[1], width, 1 if grain == "rows" else steps[1], count)
                (panel + k * span + j).store(found.astype(dtype))

    if grain != "columns":
        either(wide >= span, lambda: by_rows(True), lambda: by_rows(False))
        return
    for j in loop(0, span, width):
        columns = [x + least(j + lane, wide - 1) * steps[1] for lane in range(width)]
        for k in loop(0, depth & -side, side):
            for i, row in enumerate(transpose([column + k for column in columns], dtype)):
                (panel + (k + i) * span + j).store(row)
    for k in loop(depth & -side, depth):
        for j in loop(0, span):
            panel[k * span + j] = x[k + least(j, wide - 1) * steps[1]].astype(dtype)
