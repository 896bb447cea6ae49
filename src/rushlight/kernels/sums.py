"""Sums of a contiguous float32 array over neighbouring dims."""

from __future__ import annotations

import math

import numpy as np

from .. import kernels
from .jit import Array
from .normalize import sums
from .strides import as_sets, reduced
from .threads import Loop, grain_for
from .vector import WIDTH, load, store

_BLOCK = 64  # rows that are added in float32 before the sum moves on in float64
_RUN = 256  # the threads take a sum of everything in runs of this length: longer ones would lose accuracy


def add_up(x: Array, dims: tuple[int, ...], keepdim: bool) -> Array | None:
    total = _add_up(x, dims) if dims else None
    return None if total is None else total.reshape(reduced(x.shape, dims, keepdim))


def _add_up(x: Array, dims: tuple[int, ...]) -> Array | None:
    if (sets := as_sets(x, dims)) is not None:
        if sets.shape[1] > 1:
            return sums(sets)
        is_long = x.size >= max(4 * kernels.threshold, _RUN)  # a single run is what NumPy adds up best
        return _add_all(x.reshape(-1)) if is_long else None
    first, last = x.ndim + dims[0], x.ndim + dims[-1]
    if not x.flags.c_contiguous or last - first >= len(dims) or (size := math.prod(x.shape[last + 1 :])) < 2:
        return None
    return _add_down(x.reshape(math.prod(x.shape[:first]), -1, size))


def _add_all(x: Array) -> Array:
    runs, rest = np.split(x, [x.size - x.size % _RUN])
    return np.array(sums(runs.reshape(1, -1, _RUN)).sum(dtype=np.float64) + rest.sum(dtype=np.float64), x.dtype)


def _add_down(x: Array) -> Array:
    """The sum over the middle dim of a 3-d array."""
    outer, rows, size = x.shape
    abreast = math.lcm(size, 4 * WIDTH) // size if size < 4 * WIDTH and rows >= 16 * _BLOCK else 1  # narrow rows
    width = abreast * size
    blocks = -(-rows // (abreast * _BLOCK))
    partial = np.empty((outer, blocks * abreast, size), x.dtype)
    grain = grain_for(min(rows * size, _BLOCK * width) * 4)
    _add_columns(outer * blocks, grain, x.ravel(), partial.ravel(), rows * size, width)
    return partial[:, 0] if rows <= _BLOCK else np.add.reduce(partial, 1, np.float64).astype(x.dtype)


@Loop
def _add_columns(start: int, stop: int, x: Array, out: Array, cells: int, width: int) -> None:
    """Each matrix has so many cells, in rows of which the last may be short."""
    for unit in range(start, stop):
        matrix, block = divmod(unit, -(-cells // (_BLOCK * width)))
        top = block * _BLOCK * width
        for row in range(top, min(top + _BLOCK * width, cells), 2 * width):  # two at a time, for half the stores
            base, left, so_far = matrix * cells + row, cells - row, width if row > top else 0
            for i in range(0, width, WIDTH):
                pair = load(x, base + i, min(width, left) - i) + load(x, base + width + i, min(width, left - width) - i)
                store(out, unit * width + i, width - i, load(out, unit * width + i, so_far - i) + pair)
