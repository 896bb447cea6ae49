"""Choosing how to multiply two batches of matrices, from their shapes and strides."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from . import dots
from .generator import Generated
from .memo import memoized
from .memory import empty
from .parts import assign
from .product import Product, offsets
from .strides import joint_shape
from .tiles import computed_in, lanes_of

Geometry = tuple[tuple[int, ...], tuple[int, ...]]  # a shape, and strides in bytes
Multiply = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray | None]

_FEW_ROWS = 12


def linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> np.ndarray | None:
    return matmul(x, weight.T, bias if bias is None or bias.flags.c_contiguous else bias.copy())


def matmul(x: np.ndarray, y: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray | None:
    if y.ndim == 2 != x.ndim:
        out = matmul(x.reshape(-1, len(y)), y, bias)
        return None if out is None else out.reshape(*x.shape[:-1], -1)
    return _method(x.shape, x.strides, y.shape, y.strides, x.dtype, bias is not None)[0](x, y, bias)


def copied(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    assign(out := empty(x.shape, dtype), x)
    return out


def _written_out(x: np.ndarray, y: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    """For the generator, where there is nothing for tiles to reuse."""
    dtype = computed_in(x.dtype)
    if x.shape[-1] <= 8:
        total = functools.reduce(
            operator.add, [x[..., k, None].astype(dtype) * y[..., None, k, :] for k in range(x.shape[-1])]
        )
    else:
        total = (x[..., None].astype(dtype) * y[..., None, :, :]).sum(-2)
    return (total if bias is None else total + bias).astype(x.dtype, "C")


_generated = Generated(_written_out, "matmul", lambda *args: 1 << 60).attempt


@memoized
def _method(
    x_shape: tuple[int, ...], x_strides: tuple[int, ...], y_shape: tuple[int, ...], y_strides: tuple[int, ...],
    dtype: np.dtype, has_bias: bool,
) -> tuple[Multiply, object]:  # fmt: skip
    """A function, and the tables that it holds."""
    batch, (m, k), n = joint_shape([x_shape[:-2], y_shape[:-2]]), x_shape[-2:], y_shape[-1]
    wide, width, shape = computed_in(dtype), lanes_of(dtype), (*batch, m, n)
    a_steps, b_steps = (
        (strides[-2] // dtype.itemsize, strides[-1] // dtype.itemsize) for strides in (x_strides, y_strides)
    )

    def starts(sizes: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
        steps = [stride // dtype.itemsize * (size > 1) for size, stride in zip(sizes[:-2], strides)]
        return offsets(batch, (0,) * (len(batch) - len(steps)) + tuple(steps))

    is_dots = min(m, n) <= _FEW_ROWS and k >= 4 * width and (b_steps[0] == 1 if m <= n else a_steps[1] == 1)
    if not is_dots and (min(m, n) == 1 or max(m, n) < 8):
        return _generated, None
    # The factor that is not copied had better be the large one, and the result's rows had better fill the vectors.
    swapped = not is_dots and (
        (n < width and m > n) or (2 * width <= m <= 64 and n > 2 * m and b_steps[0] == 1 and dtype == wide)
    )
    a, b = starts(x_shape, x_strides), starts(y_shape, y_strides)
    a_shape = (*y_shape[:-2], n, k) if swapped else x_shape
    if swapped:
        a, b, a_steps, b_steps = b, a, b_steps[::-1], a_steps[::-1]
    left = dtype if is_dots and min(m, n) < 4 else wide
    copies_a = left != dtype or (a_steps[1] != 1 and (is_dots or min(m, n) >= 64))
    copies_b = is_dots and b_steps[0] != 1
    if copies_a:
        a, a_steps = (
            starts(a_shape, [dtype.itemsize * math.prod(a_shape[d + 1 :]) for d in range(len(a_shape))]),
            (k, 1),
        )
    if copies_b:
        b, b_steps = (
            starts(y_shape, [dtype.itemsize * math.prod(y_shape[d + 1 :]) for d in range(len(y_shape))]),
            (1, k),
        )
    table = np.stack([a, b, np.arange(len(a)) * m * n, 0 * a], 1)
    if is_dots:
        plan = dots.plan(table, (m, n, k), (a_steps[0], b_steps[1]), (left, dtype), has_bias)
    else:
        rows, depth = np.arange(n if swapped else m) * a_steps[0], np.arange(k) * a_steps[1]
        bias = None if not has_bias else "columns" if swapped else "rows"
        plan = Product(table, rows, depth, m if swapped else n, b_steps, n, swapped, bias).plan(dtype, dtype)

    def multiply(x: np.ndarray, y: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
        x, y = (y.mT, x) if swapped else (x, y)
        plan(
            copied(x, left) if copies_a else x, copied(y.mT, dtype) if copies_b else y, out := empty(shape, dtype), bias
        )
        return out

    return multiply, plan
