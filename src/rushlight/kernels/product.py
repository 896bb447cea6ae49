"""Matrix products whose left factor is read through tables of offsets.

    out[m, n] = bias + sum over k of a[rows[m] + depth[k]] * b[k, n]

So the left factor is never copied, and can be the windows of a convolution as well as a matrix. The right factor is
copied, and widened, a panel at a time. A tile of the result stays in registers while `k` runs.
If the right factor is int8, each of its columns has a scale, which multiplies the finished sum.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import epilogues
from .epilogues import Epilogue
from .memory import aligned
from .native import board, jobs, lanes
from .native.code import F32, I8, I64, Pointer, Value, either, least, loop, scratch, select, when
from .tiles import (
    REGISTER,
    TILES,
    Grain,
    bias_dtype,
    columns_of,
    computed_in,
    for_each_vector,
    grain_of,
    lanes_of,
    multiply,
    pack,
)

if TYPE_CHECKING:
    from .generator.symbols import Symbol

Side = Literal["left", "right"]

_PANEL_BYTES = 1 << (15 if REGISTER == 64 else 14)  # a good part of the first cache
_HEIGHT, _SPAN_BYTES = 192, 512  # of a block of the result. Its rows of `a` fit the second cache
_TURNS = 8  # pairs of float32 in a line of the cache
FEW_TILED_ROWS = 64  # with no more, fetching the weights takes about as long as using them


class Settings(NamedTuple):
    right: np.dtype
    out: np.dtype
    tile: tuple[int, int]
    grain: Grain  # of the right factor
    is_plain: bool  # whether `depth` just counts
    transposed: bool
    bias: Grain | None  # "rows" for one that runs along each row
    is_packed: bool  # whether the right factor lies in panels already
    streamed: Side | None  # the factor whose next piece is fetched while this one is used
    pace: int  # of a packed one: the lines to fetch for each pair of terms, so that all the tiles share the work
    epilogue: Epilogue


def _product(settings: Settings, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    dtype, (height, vectors), width = computed_in(settings.right), settings.tile, lanes_of(settings.right)
    dtypes = dtype, settings.right, settings.out, bias_dtype(settings.right, settings.out), I64, I64, I64, F32
    a, b, out, bias, starts, rows, offsets, scales = [board.data(arguments[i], each) for i, each in enumerate(dtypes)]
    m, n, depth, strip, span, slab, terms, a_term, b_term, out_step, *b_steps = [table[i] for i in range(12)]
    wide_panel, line = vectors * width, 64 // settings.right.itemsize
    pitch = _share(_SPAN_BYTES // dtype.itemsize, 1, wide_panel) + width  # off a power of two, for the cache
    panel, block = scratch(dtype, _PANEL_BYTES // dtype.itemsize), scratch(dtype, (_HEIGHT + width) * pitch)
    spans, strips = (n + span - 1) // span, (m + strip - 1) // strip

    for unit in loop(start, stop):
        left, top, origin = unit % spans * span, unit // spans % strips * strip, starts + unit // spans // strips * 4
        tall, wide = least(strip, m - top), least(span, n - left)
        for term in loop(0, terms):
            for k in loop(0, depth, slab):
                deep, first = least(slab, depth - k), a + origin[0] + term * a_term + (k if settings.is_plain else 0)
                for j in loop(0, wide, wide_panel):
                    is_last = j + wide_panel >= wide
                    if settings.is_packed:
                        panel = b + origin[1] + (left + j) * depth + k * wide_panel
                        coming = panel + select(is_last, deep * wide_panel - j * depth, wide_panel * depth)
                    else:
                        source = b + origin[1] + term * b_term + k * b_steps[0] + (left + j) * b_steps[1]
                        pack(panel, vectors, source, b_steps, settings.grain, deep, wide - j)
                        onward = select(k + slab < depth, slab * b_steps[0], span * b_steps[1] - k * b_steps[0])
                        coming = source + select(is_last, onward - j * b_steps[1], wide_panel * b_steps[1])
                    for i in loop(0, tall, height):
                        passed, last_turn = i // height * deep, deep * wide_panel // line

                        def ahead(at: Value) -> list[Pointer]:
                            if settings.streamed is None:
                                return []
                            if settings.streamed == "left":  # the next rows take turns
                                return [first + rows[top + i + height + (at >> 1 & _TURNS - 1)] + at]
                            if settings.is_packed:
                                pace = settings.pace
                                return [coming + (passed + at >> 1) * (pace * line) + n * line for n in range(pace)]
                            turn = least(passed + at >> 1, last_turn)  # the next columns take turns
                            along = (turn >> wide_panel.bit_length() - 1) * line
                            return [coming + (turn & wide_panel - 1) * b_steps[1] + along]

                        tile = [first + rows[top + i + row] for row in range(height)]
                        sums = multiply(tile, None if settings.is_plain else offsets + k, deep, panel, vectors, ahead)
                        places = [
                            block + i * pitch + j + (row * pitch + v * width)
                            for row in range(height)
                            for v in range(vectors)
                        ]
                        _add_or_set(term + k > 0, places, sums)

        def finished(x: Value, along: Grain, line: Value, place: Value, count: Value | None) -> Value:
            if settings.right == I8:
                x *= lanes.load(scales + left + place, width, 1, count) if along == "rows" else scales[left + line]
            if settings.bias is None:
                return x.astype(out.dtype)
            first = bias + origin[3] + (left if settings.bias == "rows" else top)
            shift = lanes.load(first + place, width, 1, count) if settings.bias == along else first[line]
            return (x + shift.astype(dtype)).astype(out.dtype)

        def store(offset: Value, x: Value, count: Value | None) -> None:
            def load(operand: int, dtype: np.dtype) -> Value:
                return lanes.load(board.data(arguments[len(dtypes) + operand], dtype) + offset, width, 1, count)

            x = epilogues.finished(settings.epilogue, x, load) if settings.epilogue else x
            lanes.store(out + offset, x, 1, count)

        if settings.transposed:
            for j in loop(0, wide, 16 // dtype.itemsize):

                def store_columns(i: Value, count: Value | None) -> None:
                    columns = columns_of([block + i * pitch + j + row * pitch for row in range(width)], dtype)
                    for number, column in enumerate(columns):
                        with when((across := j + number) < wide):
                            to = origin[2] + (left + across) * out_step + top + i
                            store(to, finished(column, "columns", across, i, count), count)

                for_each_vector(tall, width, store_columns)
        else:
            for i in loop(0, tall):

                def store_row(j: Value, count: Value | None) -> None:
                    row = finished((block + i * pitch + j).load(width), "rows", i, j, count)
                    store(origin[2] + (top + i) * out_step + left + j, row, count)

                for_each_vector(wide, width, store_row)


def _add_or_set(adds: Value, places: list[Pointer], sums: list[Value]) -> None:
    totals = either(adds, lambda: [x + at.load(x.lanes) for at, x in zip(places, sums)], lambda: sums)
    for at, x in zip(places, totals):
        at.store(x)


class Plan(NamedTuple):
    launch: jobs.Launch
    tables: tuple[np.ndarray, ...]
    product: Product | None = None  # what it was made from, if that can be planned anew

    def __call__(
        self, a: np.ndarray, b: np.ndarray, out: np.ndarray, bias: np.ndarray | None, scales: np.ndarray | None = None
    ) -> None:
        """`a` is float32 or float64. The bias, in `bias_dtype`, and the float32 scales are contiguous."""
        operands = a, b, out, out if bias is None else bias, *self.tables, out if scales is None else scales
        if type(out) is np.ndarray:
            self.launch(*operands)
        else:
            cast("Symbol", out).launch(self.launch, operands, self.product)


class Product(NamedTuple):
    """A batch of products. Offsets and steps count elements."""

    starts: np.ndarray  # for each product, where its a, b, out and bias start
    rows: np.ndarray
    depth: np.ndarray
    columns: int
    b_steps: tuple[int, int]
    out_step: int
    transposed: bool  # whether each row of `out` holds a column of the product
    bias: Grain | None = None
    terms: tuple[int, int, int] = (1, 0, 0)  # so many products are added up, at these steps through a and b

    def _tile(self, width: int) -> tuple[int, int]:
        return min(TILES, key=lambda tile: -(-self.columns // (tile[1] * width)) * (tile[1] + 0.3))

    def _panels(self, dtype: np.dtype) -> tuple[np.ndarray, tuple[int, int, int]]:
        """Where the distinct right factors start, and the shape of one's panels."""
        span = self._tile(lanes_of(dtype))[1] * lanes_of(dtype)
        return np.unique(self.starts[:, 1]), (-(-self.columns // span), len(self.depth), span)

    def packed(self, b: np.ndarray) -> np.ndarray:
        """The right factors, from a dense array, in the panels that the kernel would copy them to."""
        (starts, shape), n = self._panels(b.dtype), self.columns
        out = aligned(len(starts) * math.prod(shape) * b.itemsize).view(b.dtype).reshape(-1, *shape)
        out[:, -1] = 0
        for panels, start in zip(out, starts):
            matrix = as_strided(b.ravel("K")[start:], (shape[1], n), [step * b.itemsize for step in self.b_steps])
            for panel, left in zip(panels, range(0, n, shape[2])):
                panel[:, : n - left] = matrix[:, left : left + shape[2]]
        return out

    def _streamed(self, vectors: int, is_plain: bool, is_packed: bool) -> Side | None:
        """Only the widest tile has the time to spare for finding the columns of a factor that is yet to be packed."""
        m, n = len(self.rows), self.columns
        if is_packed:
            return "right" if m <= FEW_TILED_ROWS else None
        if is_plain and n <= FEW_TILED_ROWS and n < m:
            return "left"
        pays = vectors == 4 and (is_plain or m <= 2 * _HEIGHT)
        return "right" if pays and grain_of(*self.b_steps) == "columns" else None

    def plan(self, right: np.dtype, out: np.dtype, *, is_packed: bool = False, epilogue: Epilogue = ()) -> Plan:
        """The other operands of an epilogue follow the usual ones."""
        (m, n, k), width, itemsize = (
            (len(self.rows), self.columns, len(self.depth)),
            lanes_of(right),
            computed_in(right).itemsize,
        )
        height, vectors = tile = self._tile(width)
        panel = vectors * width
        strips, spans = -(-m // _HEIGHT), -(-n * itemsize // _SPAN_BYTES)
        # Make work for the threads.
        while len(self.starts) * strips * spans < 16 and (n > spans * panel or m > strips * FEW_TILED_ROWS):
            strips, spans = (strips, spans + 1) if n > spans * panel else (strips + 1, spans)
        strip, span = _share(m, strips, height), _share(n, spans, panel)
        slab = _share(k, -(-k // (_PANEL_BYTES // (panel * itemsize) & -8)), 8)
        is_plain = np.array_equal(self.depth, np.arange(k))
        form = grain_of(*self.b_steps), is_plain, self.transposed, self.bias
        streamed = self._streamed(vectors, is_plain, is_packed)
        pace = -(-2 * panel * right.itemsize // (64 * strip // height)) if is_packed and streamed else 0
        settings = Settings(right, out, tile, *form, is_packed, streamed, pace, epilogue)
        units, grain = (
            len(self.starts) * -(-m // strip) * -(-n // span),
            (1 << 18) // (strip * span * k * self.terms[0]),
        )
        table = m, n, k, strip, span, slab, *self.terms, self.out_step, *self.b_steps
        rows = np.concatenate([self.rows, np.full(2 * height + _TURNS, self.rows[-1])])
        starts = self.starts.copy()
        if is_packed:
            distinct, shape = self._panels(right)
            starts[:, 1] = distinct.searchsorted(starts[:, 1]) * math.prod(shape)
        tables = tuple([np.ascontiguousarray(each, np.int64) for each in (starts, rows, self.depth)])
        return Plan(jobs.launcher(jobs.compiled(_product, settings), units, max(grain, 1), table), tables, self)


def _share(total: int, parts: int, multiple: int) -> int:
    return -(-total // (parts * multiple)) * multiple


def offsets(shape: tuple[int, ...], steps: tuple[int, ...]) -> np.ndarray:
    """Of each cell of a grid, in row-major order."""
    return functools.reduce(
        np.add.outer, [np.arange(n) * step for n, step in zip(shape, steps)], np.zeros((), int)
    ).ravel()
