"""Products with few rows, as in decoding. Each weight is used a few times at most, so none is worth copying."""

from __future__ import annotations

import operator

import numpy as np

from .native import board, jobs, lanes
from .native.code import F32, I8, I64, Pointer, Value, Variable, constant, fma, fold, least, loop
from .product import Plan
from .tiles import Grain, bias_dtype, computed_in, for_each_vector, lanes_of

_COLUMNS = 4  # of the result, at a time
_ROWS = 3


def _dots(
    left: np.dtype, right: np.dtype, result: np.dtype, height: int, shift: Grain | None, arguments: Pointer,
    table: Pointer, start: Value, stop: Value,
) -> None:  # fmt: skip
    a, b, out, bias, scales, starts = [
        board.data(arguments[i], each)
        for i, each in enumerate([left, right, result, bias_dtype(right, result), F32, I64])
    ]
    m, n, depth, a_step, b_step = [table[i] for i in range(5)]
    dtype, width = computed_in(right), lanes_of(right) * (2 if height == 1 else 1)  # enough sums to hide their latency
    blocks = (n + _COLUMNS - 1) // _COLUMNS
    for unit in loop(start, stop):
        first, origin = unit % blocks * _COLUMNS, starts + unit // blocks * 4
        places = [least(first + j, n - 1) for j in range(_COLUMNS)]  # a ragged end does its last one again
        columns = [b + origin[1] + place * b_step for place in places]
        for top in loop(0, m, height):
            lines = [least(top + i, m - 1) for i in range(height)]
            rows = [a + origin[0] + line * a_step for line in lines]
            sums = [[Variable(constant(0, dtype).spread(width)) for _ in rows] for _ in columns]

            def add_terms(k: Value, count: Value | None) -> None:
                xs = [lanes.load(row + k, width, 1, count).astype(dtype) for row in rows]  # noqa: B023
                for column, totals in zip(columns, sums):  # noqa: B023
                    weights = lanes.load(column + k, width, 1, count).astype(dtype)
                    for x, total in zip(xs, totals):
                        total.value = fma(x, weights, total.value)

            for_each_vector(depth, width, add_terms)
            for place, totals in zip(places, sums):
                for line, total in zip(lines, totals):
                    x = fold(operator.add, total.value)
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
    job = jobs.compiled(_dots, *dtypes, min(m, _ROWS) if m != 4 else 2, shift)
    grain = max((1 << 16) // (_COLUMNS * depth * -(-m // _ROWS)), 1)
    return Plan(jobs.launcher(job, len(starts) * -(-n // _COLUMNS), grain, (*sizes, *steps)), (starts,))
