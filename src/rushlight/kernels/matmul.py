"""Choosing how to multiply two batches of matrices, from their shapes and strides."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from . import dots
from .dots import FEW_ROWS
from .generator import Generated
from .memo import memoized
from .memory import empty, empty_beside
from .native.code import F32, I8, I16
from .native.jobs import Launch
from .parts import assign, cut
from .product import FEW_TILED_ROWS, Plan, Product, offsets
from .strides import dense_strides, joint_shape, merged
from .tiles import Grain, computed_in, lanes_of

if TYPE_CHECKING:
    from .generator.symbols import Symbol

Shape = tuple[int, ...]
Multiply = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray | None]

_FEW_INTEGER_ROWS = 48
_BLOCK, _LEAST_BLOCK_ROWS = 1 << 20, 384  # the cells of `x` that are copied at a time
_LEAST_TILED = 8  # rows or columns
_WORTH_WIDENING = 4  # rows, from which the few-row kernel is quicker on a float32 copy of them
_WORTH_TRANSPOSING = 64  # rows and columns, from which a left factor is better copied than read across its lines


def matmul(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    return linear(x, y.swapaxes(-1, -2), None)


def linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
    """`x @ weight.mT + bias`."""
    along: Grain | None = None if bias is None else "rows"
    multiply = _method(x.shape, x.strides, weight.shape, weight.strides, x.dtype, along, is_frozen(weight))[0]
    return multiply(x, weight, bias if bias is None or bias.flags.c_contiguous else bias.copy())


def linear_of_columns(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
    """`weight @ x + bias[:, None]`, for a batch of matrices `x` and a contiguous bias."""
    along: Grain | None = None if bias is None else "columns"
    y = x.swapaxes(1, 2)
    return _method(weight.shape, weight.strides, y.shape, y.strides, x.dtype, along, False)[0](weight, y, bias)


def is_frozen(weight: np.ndarray) -> bool:
    """Whether it is a constant of an exported model, and so is packed only once."""
    return type(weight) is not np.ndarray and cast("Symbol", weight).is_constant


def _as_one_matrix(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
    out = linear(x.reshape(-1, x.shape[-1]), weight, bias)
    return None if out is None else out.reshape(*x.shape[:-1], -1)


def _rows_in_block(depth: int) -> int:
    return max(_BLOCK // depth, _LEAST_BLOCK_ROWS)


def _in_blocks(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
    """For an `x` that has to be copied, so that the copy stays small."""
    out = empty_beside(x, (*x.shape[:-1], len(weight)), x.dtype)
    for rows in cut(x.shape[:-1], _rows_in_block(x.shape[-1])):
        if (part := linear(x[rows], weight, bias)) is None:
            return None
        assign(out[rows], part)
    return out


def int8_linear(x: np.ndarray, weight: np.ndarray, scales: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    """`x @ weight.T * scales + bias`. All but `x` are contiguous, and the last two are float32."""
    plan, rounding, pitched = _int8_method(x.shape, len(weight), x.dtype, bias is not None)
    out, left = empty((*x.shape[:-1], len(weight)), x.dtype), F32 if rounding is None else x.dtype
    rows = x if x.dtype == left and x.flags.c_contiguous else copied(x, left)
    if rounding is not None:
        rounding(rows, rows := empty(pitched, I16))
    plan(rows, weight, out, bias, scales)
    return out


@memoized
def _int8_method(x_shape: Shape, n: int, dtype: np.dtype, has_bias: bool) -> tuple[Plan, Launch | None, Shape]:
    """A plan; and if it wants `x` as int16, the job that rounds it and the shape that this fills."""
    m, k, starts = math.prod(x_shape[:-1]), x_shape[-1], np.zeros((1, 4), np.int64)
    bias: Grain | None = "rows" if has_bias else None
    if m <= _FEW_INTEGER_ROWS:
        rounding, pitch = dots.rounding_rows(m, k, dtype)
        return dots.plan(starts, (m, n, k), (pitch, k), (I16, I8, dtype), bias), rounding, (m, pitch)
    return Product(starts, np.arange(m) * k, np.arange(k), n, (1, k), n, False, bias).plan(I8, dtype), None, ()


def copied(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    assign(out := empty_beside(x, x.shape, dtype), x)
    return out


def _written_out(x: np.ndarray, y: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    """For the generator, where there is nothing for tiles to reuse."""
    dtype, y = computed_in(x.dtype), y.swapaxes(-1, -2)
    if x.shape[-1] <= 8:
        terms = [x[..., k, None].astype(dtype) * y[..., None, k, :] for k in range(x.shape[-1])]
        total = functools.reduce(operator.add, terms)
    else:
        total = (x[..., None].astype(dtype) * y[..., None, :, :]).sum(-2)
    return (total if bias is None else total + bias).astype(x.dtype, "C")


_generated = Generated(_written_out, "matmul", lambda *args: 1 << 60).attempt


class _Factor(NamedTuple):
    """A batch of matrices as a kernel reads it: in lines, each of which holds the terms of some sums."""

    starts: np.ndarray
    lines: int
    line_step: int
    term_step: int


def _factor(batch: Shape, shape: Shape, steps: Sequence[int]) -> _Factor:
    moving = [step * (size > 1) for size, step in zip(shape[:-2], steps)]
    return _Factor(offsets(batch, (0,) * (len(batch) - len(moving)) + tuple(moving)), shape[-2], steps[-2], steps[-1])


class _Choice(NamedTuple):
    is_dots: bool  # whether the few-row kernel serves, or else the tiled one
    swapped: bool  # whether it computes the transpose of the result
    left: np.dtype  # in which it reads the left factor
    copies: tuple[bool, bool]  # whether the left and the right factor are made contiguous first


def _choice(x: _Factor, y: _Factor, depth: int, dtype: np.dtype, is_frozen: bool) -> _Choice | None:
    """None if there is nothing for tiles to reuse."""
    m, n, width, wide = x.lines, y.lines, lanes_of(dtype), computed_in(dtype)
    if min(m, n) <= FEW_ROWS and depth >= 4 * width and (y if m <= n else x).term_step == 1:
        swapped, left = n == 1 < m, dtype if min(m, n) < _WORTH_WIDENING else wide  # a column lies as a row does
        a, b = (y, x) if swapped else (x, y)
        return _Choice(True, swapped, left, (left != dtype or a.term_step != 1, b.term_step != 1))
    if m <= FEW_ROWS and y.line_step == 1 and n >= 4 * width and depth >= 4 * width:
        return _Choice(True, False, wide, (wide != dtype or x.term_step != 1, False))
    if min(m, n) == 1 or max(m, n) < _LEAST_TILED:
        return None
    wastes_lanes = n < width and m > n
    has_large_weights = 2 * width <= m <= FEW_TILED_ROWS and n > 2 * m and y.term_step == 1 and dtype == wide
    a = y if (swapped := wastes_lanes or (has_large_weights and not is_frozen)) else x
    lies_across = a.term_step != 1 and min(m, n) >= _WORTH_TRANSPOSING
    return _Choice(False, swapped, wide, (wide != dtype or lies_across, False))


@memoized
def _method(
    x_shape: Shape, x_strides: Shape, y_shape: Shape, y_strides: Shape, dtype: np.dtype, along: Grain | None,
    is_frozen: bool,
) -> tuple[Multiply, object]:  # fmt: skip
    """For `x @ y.mT`, and a bias `along` its rows or columns: a function, and the tables that it holds."""
    shape: Shape = ()
    lines, is_long = merged(zip(x_shape[:-1], x_strides)), math.prod(x_shape[:-1]) > _rows_in_block(x_shape[-1])
    if len(y_shape) == 2 and is_long and (dtype.itemsize == 2 or len(lines) > 1):
        return _in_blocks, None
    if is_stacked := len(y_shape) == 2 != len(x_shape):  # then all of `x` is one matrix, and mostly needs no reshaping
        if len(lines) > 1:
            return _as_one_matrix, None
        (count, stride), shape = lines[0] if lines else (1, 0), (*x_shape[:-1], y_shape[0])
        x_shape, x_strides = (count, x_shape[-1]), (stride, x_strides[-1])
    batch, (m, k), n = joint_shape([x_shape[:-2], y_shape[:-2]]), x_shape[-2:], y_shape[-2]
    shape = shape or (*batch, m, n)
    a = _factor(batch, x_shape, [stride // dtype.itemsize for stride in x_strides])
    b = _factor(batch, y_shape, [stride // dtype.itemsize for stride in y_strides])
    if (choice := _choice(a, b, k, dtype, is_frozen)) is None:
        if along == "columns":
            return lambda x, y, bias: _generated(x, y, cast(np.ndarray, bias)[:, None]), None
        return _as_one_matrix if is_stacked else _generated, None

    is_dots, swapped, left, (copies_a, copies_b) = choice
    a, b, a_shape, b_shape = (b, a, y_shape, x_shape) if swapped else (a, b, x_shape, y_shape)
    a = _factor(batch, a_shape, dense_strides(a_shape)) if copies_a else a
    b = _factor(batch, b_shape, dense_strides(b_shape)) if copies_b else b
    starts = np.stack([a.starts, b.starts, np.arange(len(a.starts)) * m * n, 0 * a.starts], 1)
    bias: Grain | None = along and ("rows" if (along == "rows") != swapped else "columns")
    if is_dots and b.term_step != 1:
        plan = dots.plan_across(starts, (m, n, k), (a.line_step, b.term_step), dtype, bias)
    elif is_dots:
        plan = dots.plan(starts, (a.lines, b.lines, k), (a.line_step, b.line_step), (left, dtype, dtype), bias)
    else:
        rows, depth = np.arange(a.lines) * a.line_step, np.arange(k) * a.term_step
        plan = Product(starts, rows, depth, b.lines, (b.term_step, b.line_step), n, swapped, bias).plan(dtype, dtype)

    def multiply(x: np.ndarray, y: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
        x, y, out = *((y, x) if swapped else (x, y)), empty_beside(x, shape, dtype)
        plan(copied(x, left) if copies_a else x, copied(y, dtype) if copies_b else y, out, bias)
        return out

    return multiply, plan
