"""Matrix products in float32, where the left factor is read through tables of offsets.

    out[m, n] = bias + sum over k of a[rows[m] + depth[k]] * b[k, n]

So the left factor is never copied, whatever its strides, and can be the windows of a convolution as well as a matrix.
The right factor is copied a panel at a time. A tile of the result stays in registers while `k` runs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import Array, helper
from .layout import at, span
from .llvm import I64, Emitter, Operand, instruction
from .memo import memoized
from .memory import empty
from .simd import square_transposer, stack_array
from .threads import Loop, Plan
from .vector import FLOATS, HAS_AVX512, WIDTH, call, load, store

# The tiles, as rows by vectors, that fit the registers: 32 wide ones with AVX-512, and a quarter as much room without.
# LLVM may load a whole column before it multiplies, so each row needs a spare one.
TILES = ((8, 1), (8, 2), (6, 4)) if HAS_AVX512 else ((6, 1),)
BEATS_BLAS = HAS_AVX512  # on plain matrices; elsewhere only a convolution gains, by copying no windows
_DEPTH, _HEIGHT = 128, 384  # of a panel, which fits the L1 cache, and of the block of the result that a thread makes
_FLOAT32 = np.dtype(np.float32)
_transpose_square = square_transposer(4 * WIDTH)


def tile_product(height: int, vectors: int) -> Callable[..., int]:
    @instruction()
    def multiply(
        emit: Emitter, block: Operand, to: Operand, keep: Operand, a: Operand, start: Operand, rows: Operand,
        depth: Operand, panel: Operand,
    ) -> None:  # fmt: skip
        """Add one tile to the block, or without `keep` overwrite it."""
        builder = emit.builder

        def vector_at(array: Operand, index: ir.Value, offset: int) -> ir.Value:
            return builder.bitcast(
                emit.address(array, builder.add(index, I64(offset * WIDTH)), WIDTH), FLOATS.as_pointer()
            )

        starts = [builder.add(emit.integer(start), builder.load(emit.address(rows, I64(i)))) for i in range(height)]
        sums = [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(height * vectors)]
        with cgutils.for_range(builder, builder.extract_value(depth.value, 2)) as loop:  # its length
            offset, row = builder.load(emit.address(depth, loop.index)), builder.mul(loop.index, I64(vectors * WIDTH))
            right = [builder.load(vector_at(panel, row, j), align=4) for j in range(vectors)]
            for i in range(height):
                left = emit.splat(builder.load(emit.address(a, builder.add(starts[i], offset))), WIDTH)
                for each, total in zip(right, sums[i * vectors :]):
                    builder.store(call(builder, "fmuladd.v16f32", FLOATS, left, each, builder.load(total)), total)
        with builder.if_then(keep.value):
            for j, total in enumerate(sums):
                builder.store(
                    builder.fadd(builder.load(total), builder.load(vector_at(block, emit.integer(to), j))), total
                )
        for j, total in enumerate(sums):
            builder.store(builder.load(total), vector_at(block, emit.integer(to), j))

    return multiply


@helper
def _move(
    out: Array, to: int, out_step: int, x: Array, source: int, steps: tuple[int, int], rows: int, columns: int
) -> None:
    """Copy a matrix of any strides into rows of unit stride."""
    row_step, column_step = steps
    if column_step == 1:
        for i in range(rows):
            for j in range(0, columns, WIDTH):
                store(out, to + i * out_step + j, columns - j, load(x, source + i * row_step + j, columns - j))
    elif row_step == 1 and rows >= WIDTH and columns >= WIDTH:
        for left in range(0, columns, WIDTH):  # a ragged end steps back, and overlaps its neighbour
            for top in range(0, rows, WIDTH):
                i, j = min(top, rows - WIDTH), min(left, columns - WIDTH)
                _transpose_square(out, to + i * out_step + j, out_step, x, source + j * column_step + i, column_step)
    else:
        for i in range(rows):
            for j in range(columns):
                out[at(to + i * out_step + j)] = x[at(source + i * row_step + j * column_step)]


@functools.cache
def _kernel(height: int, vectors: int) -> Loop:
    multiply, width = tile_product(height, vectors), vectors * WIDTH
    new_panel, new_block = stack_array(types.float32, _DEPTH * width), stack_array(types.float32, _HEIGHT * width)

    def body(
        start: int, stop: int, a: Array, b: Array, out: Array, bias: Array, starts: Array, rows: Array, depth: Array,
        numbers: Array,
    ) -> None:  # fmt: skip
        m, n, strip, terms, a_term, b_term = numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]
        b_steps, out_step, transposed, bias_step = (numbers[6], numbers[7]), numbers[8], numbers[9], numbers[10]
        panel, block = new_panel(), new_block()
        for unit in range(start, stop):
            rest, left = divmod(unit, -(-n // width))
            matrix, top = divmod(rest, -(-m // strip))
            top, left, origin = top * strip, left * width, starts[4 * matrix :]
            tall, wide = min(strip, m - top), min(width, n - left)
            if wide < width:
                panel[: min(len(depth), _DEPTH) * width] = 0  # stale bits could be subnormal, and slow
            for term in range(terms):
                for k in range(0, len(depth), _DEPTH):
                    part = depth[k : k + _DEPTH]
                    source = origin[1] + term * b_term + k * b_steps[0] + left * b_steps[1]
                    _move(panel, 0, width, b, source, b_steps, len(part), wide)
                    for i in range(0, tall, height):
                        multiply(
                            block, i * width, term + k > 0, a, origin[0] + term * a_term, rows[top + i :], part, panel
                        )
            for i in range(tall if len(bias) else 0):
                for j in range(0, wide, WIDTH):
                    here = load(block, i * width + j, WIDTH)
                    here = here + load(bias, origin[3] + left + j, wide - j) if bias_step else here + bias[top + i]
                    store(block, i * width + j, WIDTH, here)
            to = origin[2] + (left * out_step + top if transposed else top * out_step + left)
            steps, shape = ((1, width), (wide, tall)) if transposed else ((width, 1), (tall, wide))
            _move(out, to, out_step, block, 0, steps, shape[0], shape[1])

    return Loop(body, f"tile{height}x{vectors}")


class Product(NamedTuple):
    """Where everything lies, in elements."""

    starts: Array  # for each matrix of the batch, where it starts in a, b, out and bias
    rows: Array
    depth: Array
    columns: int
    b_steps: tuple[int, int]
    out_step: int
    transposed: bool  # whether the result is stored as out[n, m]
    bias_by_row: bool = False
    terms: tuple[int, int, int] = (1, 0, 0)  # how many products are added up, and how far apart they lie in a and in b

    def plan(self) -> Plan:
        """The call that takes `a`, `b`, `out` and `bias`, which may be empty."""
        m, n, batch = len(self.rows), self.columns, len(self.starts)
        # The widest tile among those that waste the least on the last columns.
        height, vectors = min(TILES, key=lambda tile: -(-n // (tile[1] * WIDTH)) * (tile[1] + 0.3))
        panels = batch * -(-n // (vectors * WIDTH))
        strips = max(-(-m // _HEIGHT), min(-(-8 // panels), -(-m // 48)))  # a few units at least, for the threads
        strip = -(-m // (strips * height)) * height
        rows = np.concatenate([self.rows, np.full(height, self.rows[-1])])  # a last tile repeats the last row
        numbers = m, n, strip, *self.terms, *self.b_steps, self.out_step, self.transposed, not self.bias_by_row
        grain = max((1 << 18) // (strip * vectors * WIDTH * len(self.depth) * self.terms[0]), 1)
        tables = [np.ascontiguousarray(each, np.int64).ravel() for each in (self.starts, rows, self.depth, numbers)]
        return _kernel(height, vectors).plan(panels * -(-m // strip), grain, (_FLOAT32,) * 4, *tables)


NO_BIAS = np.empty(0, _FLOAT32)


def offsets(shape: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    """The offset of each cell, in row-major order."""
    return functools.reduce(
        np.add.outer, [np.arange(n) * step for n, step in zip(shape, steps)], np.zeros((), int)
    ).ravel()


def linear(x: Array, weight: Array, bias: Array | None) -> Array | None:
    return matmul(x, weight.T, bias)


def matmul(x: Array, y: Array, bias: Array | None = None) -> Array | None:
    """`x @ y + bias` for arrays that are not empty, where the bias is a row."""
    if not BEATS_BLAS:
        return None
    if y.ndim == 2 < x.ndim:
        return cast(Array, matmul(x.reshape(-1, len(y)), y, bias)).reshape(*x.shape[:-1], -1)
    plan, shape, swapped = _matmul_plan(x.shape, x.strides, y.shape, y.strides)
    out, (a, b) = empty(shape, _FLOAT32), (y, x) if swapped else (x, y)
    plan(span(a), span(b), out.ravel(), NO_BIAS if bias is None else bias.ravel())
    return out


@memoized
def _matmul_plan(*geometry: tuple[int, ...]) -> tuple[Plan, tuple[int, ...], bool]:
    x_shape, x_strides, y_shape, y_strides = geometry
    batch, (m, k), n = np.broadcast_shapes(x_shape[:-2], y_shape[:-2]), x_shape[-2:], y_shape[-1]

    def starts(shape: tuple[int, ...], strides: tuple[int, ...]) -> Array:
        steps = [stride // 4 * (size > 1) for size, stride in zip(shape[:-2], strides)]
        return offsets(batch, (0,) * (len(batch) - len(steps)) + tuple(steps))

    a, b = starts(x_shape, x_strides), starts(y_shape, y_strides)
    a_steps, b_steps = ((strides[-2] // 4, strides[-1] // 4) for strides in (x_strides, y_strides))
    # The transposed product, if that fills the vectors better or copies much less.
    swapped = (n < WIDTH and m > n) or (WIDTH <= m <= 64 and n > 2 * m and b_steps[1] != 1)
    if swapped:
        a, b, a_steps, b_steps = b, a, b_steps[::-1], a_steps[::-1]
    table = np.stack([a, b, np.arange(len(a)) * m * n, 0 * a], 1)
    rows, depth = np.arange(n if swapped else m) * a_steps[0], np.arange(k) * a_steps[1]
    product = Product(table, rows, depth, m if swapped else n, b_steps, n, swapped, swapped)
    return product.plan(), (*batch, m, n), swapped
