"""Products with few rows, as in decoding. Each weight is used a few times at most, so none is worth copying."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from .native import board, jobs, lanes
from .native.code import (
    F32,
    I8,
    I16,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    fma,
    fold,
    greatest,
    index,
    intrinsic,
    least,
    loop,
    scratch,
    select,
    shuffle,
)
from .product import Plan
from .tiles import Grain, bias_dtype, computed_in, for_each_vector, lanes_of, prefetch

_COLUMNS = 4  # of the result, at a time
_ROWS = 3
_PAGE = 4096  # bytes
FEW_ROWS = 12
_SPAN, _TERMS = 512, 8  # of the weights' rows: how much of each is read at a time, and how many side by side


def _sums(rows: list[Pointer], columns: list[Pointer], depth: Value, ahead: Pointer, pace: int) -> list[list[Value]]:
    """For each column and row, a vector whose lanes add up to their dot product.

    Meanwhile `pace` columns are fetched from `ahead` on.
    """
    dtype = computed_in(columns[0].dtype)
    width = lanes_of(dtype) * (2 if len(rows) == 1 else 1)  # enough sums to hide their latency
    return _accumulated(rows, columns, depth, width, dtype, constant(0, dtype).spread(width), fma, ahead, pace)


def _integer_sums(rows: list[Pointer], columns: list[Pointer], depth: Value) -> list[list[Value]]:
    """`_sums` for int8 columns, and rows from `rounding_rows`. Integers take half the instructions that floats do."""
    width = lanes_of(F32)
    zero, slab = constant(0, I32).spread(width), 2 * width * 128  # a pair of terms is under 2**23, so no sum overflows
    sums = [[Variable(constant(0, F32).spread(width)) for _ in rows] for _ in columns]
    for k in loop(0, depth, slab):
        here = [row + k for row in rows], [column + k for column in columns]
        ahead = columns[-1] + depth + k * _COLUMNS  # the next columns, which follow these in memory
        found = _accumulated(*here, least(slab, depth - k), 2 * width, I32, zero, _add_pairs, ahead, _COLUMNS)
        for parts, totals in zip(found, sums):
            for part, total in zip(parts, totals):
                total.value += part.astype(F32)
    steps = [(row + depth).view(F32).load() for row in rows]
    return [[total.value * step for total, step in zip(totals, steps)] for totals in sums]


def _add_pairs(x: Value, y: Value, total: Value) -> Value:
    """LLVM makes one instruction of multiplying 16-bit integers and adding the neighbours."""
    terms = x * y
    return total + (shuffle(terms, range(0, x.lanes, 2)) + shuffle(terms, range(1, x.lanes, 2)))


def _accumulated(
    rows: list[Pointer], columns: list[Pointer], depth: Value, width: int, dtype: np.dtype, zero: Value,
    multiply_add: Callable[[Value, Value, Value], Value], ahead: Pointer, pace: int,
) -> list[list[Value]]:  # fmt: skip
    sums = [[Variable(zero) for _ in rows] for _ in columns]

    def add_terms(k: Value, count: Value | None) -> None:
        for offset in range(0, pace * width, 64 // ahead.dtype.itemsize):
            prefetch(ahead + k * pace + offset)
        xs = [lanes.load(row + k, width, 1, count).astype(dtype) for row in rows]
        for column, totals in zip(columns, sums):
            weights = lanes.load(column + k, width, 1, count).astype(dtype)
            for x, total in zip(xs, totals):
                total.value = multiply_add(x, weights, total.value)

    for_each_vector(depth, width, add_terms)
    return [[total.value for total in totals] for totals in sums]


def _round_rows(dtype: np.dtype, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    depth, pitch, width = table[0], table[1], lanes_of(dtype)
    for line in loop(start, stop):
        row, out = board.data(arguments[0], dtype) + line * depth, board.data(arguments[1], I16) + line * pitch
        largest = Variable(constant(2**-100, F32).view(I32).spread(width))  # as bits, among which NaN is the largest

        def look(k: Value, count: Value | None) -> None:
            sizes = abs(lanes.load(row + k, width, 1, count).astype(F32))
            largest.value = greatest(sizes.view(I32), largest.value)

        def store(k: Value, count: Value | None) -> None:
            x = lanes.load(row + k, width, 1, count).astype(F32) * (1 / step)
            lanes.store(out + k, intrinsic("rint", x).astype(I16), 1, count)

        for_each_vector(depth, width, look)
        step = fold(greatest, largest.value).view(F32) / 32767
        for_each_vector(depth, width, store)
        (out + depth).view(F32).store(select(step < np.inf, step, np.nan))


def rounding_rows(m: int, depth: int, dtype: np.dtype) -> tuple[jobs.Launch, int]:
    """A job that writes each row as int16, followed by the float32 that 1 stands for; and how long to make its rows."""
    pitch = -(-(depth + 2) // 32) * 32
    return jobs.launcher(jobs.compiled(_round_rows, dtype), m, max(jobs.grain_for(depth), 16), (depth, pitch)), pitch


def _dots(
    left: np.dtype, right: np.dtype, result: np.dtype, height: int, pace: int, shift: Grain | None,
    arguments: Pointer, table: Pointer, start: Value, stop: Value,
) -> None:  # fmt: skip
    a, b, out, bias, starts, scales = [
        board.data(arguments[i], each)
        for i, each in enumerate([left, right, result, bias_dtype(right, result), I64, F32])
    ]
    m, n, depth, a_step, b_step = [table[i] for i in range(5)]
    dtype, blocks = computed_in(right), (n + _COLUMNS - 1) // _COLUMNS
    for unit in loop(start, stop):
        first, origin = unit % blocks * _COLUMNS, starts + unit // blocks * 4
        places = [least(first + j, n - 1) for j in range(_COLUMNS)]  # a ragged end does its last one again
        columns = [b + origin[1] + place * b_step for place in places]
        for top in loop(0, m, height):
            lines = [least(top + i, m - 1) for i in range(height)]
            rows = [a + origin[0] + line * a_step for line in lines]
            ahead = columns[-1] + b_step * (1 + top // height * pace)  # each round of rows fetches its share
            sums = _integer_sums(rows, columns, depth) if left == I16 else _sums(rows, columns, depth, ahead, pace)
            for place, totals in zip(places, sums):
                for line, total in zip(lines, totals):
                    x = fold(operator.add, total)
                    x = x * scales[place] if right == I8 else x
                    x = x if shift is None else x + bias[place if shift == "rows" else line].astype(dtype)
                    out[origin[2] + line * n + place] = x.astype(result)


def plan(
    starts: np.ndarray,
    sizes: tuple[int, int, int],
    steps: tuple[int, int],
    dtypes: tuple[np.dtype, np.dtype, np.dtype],
    shift: Grain | None,
) -> Plan:
    """For rows of `a` and columns of `b` that are contiguous, and so many steps apart. The dtypes end with `out`'s."""
    m, n, depth = sizes
    in_pairs = m % 2 == 0 if dtypes[0] == I16 else m == 4  # then no row is done twice
    height = 2 if in_pairs else min(m, _ROWS)
    is_short = dtypes[0] != I16 and depth * dtypes[1].itemsize < _PAGE  # for the CPU to see what comes next
    job = jobs.compiled(_dots, *dtypes, height, -(-_COLUMNS // -(-m // height)) if is_short else 1, shift)
    grain = max((1 << 16) // (_COLUMNS * depth * -(-m // _ROWS)), 1)
    return Plan(jobs.launcher(job, len(starts) * -(-n // _COLUMNS), grain, (*sizes, *steps)), (starts,))


def _scaled_rows(
    right: np.dtype, shift: Grain | None, is_single: bool, arguments: Pointer, table: Pointer, start: Value, stop: Value
) -> None:
    dtype, width = computed_in(right), lanes_of(right)
    a, b, out, bias, starts = [board.data(arguments[i], each) for i, each in enumerate([dtype, *[right] * 3, I64])]
    m, n, depth, a_step, b_step, span = [table[i] for i in range(6)]
    m, spans, sums = index(1) if is_single else m, (n + span - 1) // span, scratch(dtype, FEW_ROWS * _SPAN)
    for unit in loop(start, stop):
        left, origin = unit % spans * span, starts + unit // spans * 4
        wide = least(span, n - left)
        for j in loop(0, m * _SPAN, width):
            (sums + j).store(constant(0, dtype).spread(width))

        def add_terms(k: Value, terms: int) -> None:
            def add(j: Value, count: Value | None) -> None:
                places = [b + origin[1] + (k + term) * b_step + left + j for term in range(terms)]
                weights = [lanes.load(place, width, 1, count).astype(dtype) for place in places]
                for place in places:
                    prefetch(place + _TERMS * b_step)
                for i in loop(0, m):
                    total = (sums + i * _SPAN + j).load(width)
                    for term, each in enumerate(weights):
                        total = fma(each, a[origin[0] + i * a_step + k + term], total)
                    (sums + i * _SPAN + j).store(total)

            for_each_vector(wide, width, add)

        for k in loop(0, depth & -_TERMS, _TERMS):
            add_terms(k, _TERMS)
        for k in loop(depth & -_TERMS, depth):
            add_terms(k, 1)
        for i in loop(0, m):

            def store(j: Value, count: Value | None) -> None:
                x = (sums + i * _SPAN + j).load(width)
                if shift is not None:
                    x += (lanes.load(bias + left + j, width, 1, count) if shift == "rows" else bias[i]).astype(dtype)
                lanes.store(out + origin[2] + i * n + left + j, x.astype(right), 1, count)

            for_each_vector(wide, width, store)


def plan_across(
    starts: np.ndarray, sizes: tuple[int, int, int], steps: tuple[int, int], dtype: np.dtype, shift: Grain | None
) -> Plan:
    """`plan` for contiguous rows of `b`, which are scaled and added up. `a` has the dtype that is computed in."""
    m, n, depth = sizes
    spans = -(-n // (2 * _SPAN)) * 2 if len(starts) == 1 else -(-n // _SPAN)  # an even number, for the threads
    span = -(-n // (spans * 16)) * 16
    job, grain = jobs.compiled(_scaled_rows, dtype, shift, m == 1), max((1 << 15) // (span * depth), 1)
    return Plan(jobs.launcher(job, len(starts) * -(-n // span), grain, (*sizes, *steps, span)), (starts,))
