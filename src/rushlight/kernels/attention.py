"""Attention, a block of keys at a time, so that no scores are kept. Arrays are (batch, heads, length, width).

The largest score so far, the sum of the weights and the weighted values are brought up to date after each block. Heads
of the keys and values that several queries' heads share are read where they lie.
"""

from __future__ import annotations

import math
import operator
from typing import NamedTuple

import numpy as np

from .matmul import copied
from .memory import empty
from .native import board, lanes
from .native.code import (
    BOOL,
    F64,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    constant,
    fma,
    fold,
    greatest,
    lane_numbers,
    least,
    loop,
    scratch,
    select,
    vector,
    when,
)
from .native.maths import FUNCTIONS
from .native.strided import Strided, launch
from .strides import inverse, memory_order
from .tiles import REGISTER, columns_of, computed_in, for_each_vector, lanes_of, multiply, pack

_WIDEST = 256  # head
_KEYS = 96  # in a block
_HEIGHT, _VECTORS = (8, 2) if REGISTER == 64 else (6, 64 // REGISTER)
_PITCH = _WIDEST + 16  # off a power of two, for the cache
_FEW_QUERIES = 5  # would leave most lanes of a panel empty


def attention(
    query: np.ndarray, key: np.ndarray, value: np.ndarray, mask: np.ndarray | None, scale: float, is_causal: bool
) -> np.ndarray | None:
    """The result lies in memory as the query does."""
    if query.ndim > 4 or max(key.ndim, value.ndim) > query.ndim or max(key.shape[-1], value.shape[-1]) > _WIDEST:
        return None
    shape, dtype = (*query.shape[:-1], value.shape[-1]), query.dtype
    q, k, v = [x if x.ndim == 4 else x[(None,) * (4 - x.ndim)] for x in (query, key, value)]
    if max(len(k), len(v)) > len(q) or max(k.shape[1], v.shape[1]) > q.shape[1]:
        return None
    q, k, v = [x if x.strides[-1] == x.itemsize else copied(x, dtype) for x in (q, k, v)]
    order = [*memory_order(q.shape[:3], q.strides[:3]), 3]
    out = empty(tuple([(*q.shape[:3], shape[-1])[dim] for dim in order]), dtype).transpose(inverse(order))
    if mask is not None:
        mask = np.broadcast_to(mask, (*q.shape[:3], k.shape[2]))
    is_shared = mask is not None and not mask.strides[2]
    settings = Settings(dtype, None if mask is None else mask.dtype, is_shared, is_causal)
    body, span = (_one_by_one, 1) if q.shape[2] < _FEW_QUERIES else (_in_panels, _VECTORS * lanes_of(dtype))
    units = len(q) * q.shape[1] * -(-q.shape[2] // span)
    unit_bytes = 1 << (span * k[0, 0].nbytes // 2).bit_length()  # rounded, so that a growing cache keeps its launcher
    launch(body, (settings,), units, unit_bytes)(q, k, v, out if mask is None else mask, out, float(scale))
    return out if len(shape) == 4 else out[(0,) * (4 - len(shape))]


class Settings(NamedTuple):
    dtype: np.dtype
    mask: np.dtype | None
    mask_is_shared: bool  # by all the queries
    is_causal: bool


class _Head:
    """The arrays of a unit of work, which is so many queries of one head."""

    def __init__(self, settings: Settings, arguments: Pointer, unit: Value, span: int) -> None:
        dtypes = *[settings.dtype] * 3, settings.mask or BOOL, settings.dtype
        q, k, v, mask, out = [Strided(arguments[i], dtype, 4) for i, dtype in enumerate(dtypes)]
        heads, units = q.shape[1], (q.shape[2] + span - 1) // span
        example, head, self.first = unit // units // heads, unit // units % heads, unit % units * span
        self.queries, self.width, self.value_width = least(span, q.shape[2] - self.first), q.shape[3], v.shape[3]
        self.length = least(k.shape[2], self.first + self.queries) if settings.is_causal else k.shape[2]
        self.query, self.mask, self.out = (x.at(example, head, self.first) for x in (q, mask, out))
        self.key, self.value = (x.at(example % x.shape[0], head // (heads // x.shape[1])) for x in (k, v))
        self.query_step, self.key_step, self.value_step, self.out_step = (x.step(2) for x in (q, k, v, out))
        self.mask_steps = mask.step(2), mask.step(3)
        self.scale = board.fields(arguments[5], F64)[0].astype(computed_in(settings.dtype))


def _masked(scores: Value, mask: Value) -> Value:
    return select(mask, scores, -math.inf) if mask.dtype == BOOL else scores + mask.astype(scores.dtype)


def _raise_peak(peak: Variable, mass: Variable, highest: Value) -> tuple[Value, Value]:
    """What to subtract from a block's scores, and how much all that came before shrinks."""
    shift = select(highest == -math.inf, 0, highest)  # or a query that may look nowhere would get NaN
    shrinkage = FUNCTIONS["exp"](peak.value - shift)
    peak.value, mass.value = highest, mass.value * shrinkage
    return shift, shrinkage


def _share(mass: Value) -> Value:
    return 1 / select(mass == 0, 1, mass)


def _in_panels(settings: Settings, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    """Each lane is a query. So neither product transposes the keys or values, and no sum crosses lanes."""
    dtype, width = computed_in(settings.dtype), lanes_of(settings.dtype)
    span, places = _VECTORS * width, range(0, _VECTORS * width, width)
    panel, totals = scratch(dtype, _WIDEST * span), scratch(dtype, (_WIDEST + _HEIGHT) * span)
    scores, offsets = scratch(dtype, (_KEYS + _HEIGHT) * span), scratch(I64, _KEYS)
    staged = None if dtype == settings.dtype else scratch(dtype, _KEYS * _PITCH)
    for unit in loop(start, stop):
        at = _Head(settings, arguments, unit, span)
        pack(panel, _VECTORS, at.query, (constant(1, I64), at.query_step), "columns", at.width, at.queries)
        for i in loop(0, (at.value_width + _HEIGHT) * span, width):
            (totals + i).store(constant(0, dtype).spread(width))
        for i in loop(0, _KEYS):
            offsets[i] = i * (at.value_step if staged is None else _PITCH)
        peaks, masses = ([Variable(constant(x, dtype).spread(width)) for _ in places] for x in (-math.inf, 0))

        for top in loop(0, at.length, _KEYS):
            count = least(_KEYS, at.length - top)
            block, step = _widened(at.key + top * at.key_step, at.key_step, count, at.width, staged)
            for i in loop(0, count, _HEIGHT):
                keys = [block + least(i + row, count - 1) * step for row in range(_HEIGHT)]
                for number, x in enumerate(multiply(keys, None, at.width, panel, _VECTORS)):
                    (scores + i * span + number * width).store(x * at.scale)

            shrinkages = []
            for place, peak, mass in zip(places, peaks, masses):
                highest = Variable(peak.value)
                for i in loop(0, count):
                    x = (cell := scores + i * span + place).load(width)
                    cell.store(x := _visible(settings, at, x, place, top + i))
                    highest.value = greatest(x, highest.value)
                shift, shrinkage = _raise_peak(peak, mass, highest.value)
                shrinkages.append(shrinkage)
                added = Variable(constant(0, dtype).spread(width))
                for i in loop(0, count):
                    (cell := scores + i * span + place).store(weight := FUNCTIONS["exp"](cell.load(width) - shift))
                    added.value += weight
                mass.value += added.value

            block, _ = _widened(at.value + top * at.value_step, at.value_step, count, at.value_width, staged)
            for c in loop(0, at.value_width, _HEIGHT):
                columns = [block + least(c + j, at.value_width - 1) for j in range(_HEIGHT)]
                for number, x in enumerate(multiply(columns, offsets, count, scores, _VECTORS)):
                    cell = totals + c * span + number * width
                    cell.store(fma(cell.load(width), shrinkages[number % _VECTORS], x))

        for place, mass in zip(places, masses):
            share = _share(mass.value)
            for c in loop(0, at.value_width):
                (cell := totals + c * span + place).store(cell.load(width) * share)
        _store_transposed(at, totals, span)


def _widened(
    rows: Pointer, step: Value, count: Value, length: Value, staged: Pointer | None
) -> tuple[Pointer, Value | int]:
    """So many rows in the dtype that computes, and their step. Half types are copied to `staged`."""
    if staged is None:
        return rows, step
    width = lanes_of(staged.dtype)
    for i in loop(0, count):

        def widen(c: Value, ragged: Value | None) -> None:
            (staged + i * _PITCH + c).store(lanes.load(rows + i * step + c, width, 1, ragged).astype(staged.dtype))

        for_each_vector(length, width, widen)
    return staged, _PITCH


def _visible(settings: Settings, at: _Head, scores: Value, place: int, key: Value) -> Value:
    if settings.mask is not None:
        cell, width = at.mask + key * at.mask_steps[1], scores.lanes
        if settings.mask_is_shared:
            scores = _masked(scores, cell.load())
        else:
            rows = [least(place + lane, at.queries - 1) * at.mask_steps[0] for lane in range(width)]
            scores = _masked(scores, vector([cell.view(cell.stored)[row] for row in rows]).astype(cell.dtype))
    if settings.is_causal:
        ahead = greatest(key - at.first - place, 0).astype(I32)
        scores = select(lane_numbers(I32, scores.lanes) < ahead, -math.inf, scores)
    return scores


def _store_transposed(at: _Head, totals: Pointer, span: int) -> None:
    width, side = lanes_of(totals.dtype), 16 // totals.dtype.itemsize
    for first in loop(0, at.queries, side):

        def store(c: Value, count: Value | None, first: Value = first) -> None:
            rows = [totals + least(c + row, at.value_width - 1) * span + first for row in range(width)]
            for number, x in enumerate(columns_of(rows, totals.dtype)):
                with when(first + number < at.queries):
                    lanes.store(at.out + (first + number) * at.out_step + c, x.astype(at.out.dtype), 1, count)

        for_each_vector(at.value_width, width, store)


def _one_by_one(settings: Settings, arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    """For decoding. The lanes lie along a head's width, and half types are widened in registers."""
    dtype, width = computed_in(settings.dtype), lanes_of(settings.dtype)
    query, totals, scores = scratch(dtype, _WIDEST), scratch(dtype, _WIDEST), scratch(dtype, _KEYS)
    zeros = constant(0, dtype).spread(width)

    def widened(row: Pointer, c: Value, count: Value | None) -> Value:
        return lanes.load(row + c, width, 1, count).astype(dtype)

    def score(at: _Head, key: Value) -> Value:
        total = Variable(zeros)

        def add_terms(c: Value, count: Value | None) -> None:
            total.value = fma(widened(at.key + key * at.key_step, c, count), (query + c).load(width), total.value)

        for_each_vector(at.width, width, add_terms)
        x = fold(operator.add, total.value) * at.scale
        return x if settings.mask is None else _masked(x, at.mask[key * at.mask_steps[1]])

    def add_value(at: _Head, key: Value, weight: Value) -> None:
        def add(c: Value, count: Value | None) -> None:
            (totals + c).store(fma(widened(at.value + key * at.value_step, c, count), weight, (totals + c).load(width)))

        for_each_vector(at.value_width, width, add)

    def attend(at: _Head) -> None:
        for_each_vector(at.width, width, lambda c, count: (query + c).store(widened(at.query, c, count)))
        for c in loop(0, at.value_width, width):
            (totals + c).store(zeros)
        peak, mass = Variable(constant(-math.inf, dtype)), Variable(constant(0, dtype))
        for top in loop(0, at.length, _KEYS):
            count, highest = least(_KEYS, at.length - top), Variable(peak.value)
            for i in loop(0, count):
                scores[i] = x = score(at, top + i)
                highest.value = greatest(x, highest.value)
            shift, shrinkage = _raise_peak(peak, mass, highest.value)
            for i in loop(0, count, width):
                x = select(lanes.first_lanes(count - i, width), (scores + i).load(width), -math.inf)
                (scores + i).store(weights := FUNCTIONS["exp"](x - shift))
                mass.value += fold(operator.add, weights)
            for c in loop(0, at.value_width, width):
                (totals + c).store((totals + c).load(width) * shrinkage)
            for i in loop(0, count):
                add_value(at, top + i, scores[i])

        def store(c: Value, count: Value | None) -> None:
            lanes.store(at.out + c, ((totals + c).load(width) * _share(mass.value)).astype(settings.dtype), 1, count)

        for_each_vector(at.value_width, width, store)

    for unit in loop(start, stop):
        attend(_Head(settings, arguments, unit, 1))
