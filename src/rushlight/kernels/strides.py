"""Arithmetic on shapes and strides. It needs no numba, so the rest of the library uses it too."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

Dim = tuple[int, ...]  # a size, then its stride in one array or more


def memory_order(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The dims from the largest stride to the smallest. Those that never move through memory keep their places."""
    moving = [dim for dim, (size, stride) in enumerate(zip(shape, strides)) if size > 1 and stride]
    ranked = dict(zip(moving, sorted(moving, key=lambda dim: -abs(strides[dim]))))
    return [ranked.get(dim, dim) for dim in range(len(shape))]


def joint_shape(shapes: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    """What shapes that are known to broadcast together give. NumPy takes several times as long to say."""
    columns = itertools.zip_longest(*[shape[::-1] for shape in shapes], fillvalue=1)
    return tuple([min(sizes) and max(sizes) for sizes in columns])[::-1]


def inverse(order: Sequence[int]) -> list[int]:
    """The permutation that undoes `order`."""
    return sorted(range(len(order)), key=order.__getitem__)


def dense_strides(shape: tuple[int, ...], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """Row-major, or with the dims in an order from the outermost."""
    if order is not None:
        strides = dense_strides(tuple([shape[dim] for dim in order]))
        return tuple([strides[dim] for dim in inverse(order)])
    return tuple([math.prod(shape[dim + 1 :]) for dim in range(len(shape))])


def reach(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How far the last cell of a non-empty array lies from its first."""
    return sum([(size - 1) * stride for size, stride in zip(shape, strides)])


def merged(dims: Iterable[Dim]) -> list[Dim]:
    """The fewest dims that visit the same cells in the same order."""
    result: list[Dim] = []
    for size, *strides in dims:
        if result and list(result[-1][1:]) == [size * stride for stride in strides]:
            result[-1] = (result[-1][0] * size, *strides)
        elif size != 1:
            result.append((size, *strides))
    return result


def is_row_major(x: np.ndarray) -> bool:
    """Whether the dims that move through memory do so in order, gaps or not."""
    return x.flags.c_contiguous or (strides := [*filter(None, x.strides)]) == sorted(strides, reverse=True)


def is_dense_layout(shape: Sequence[int], steps: Sequence[int]) -> bool:
    """`is_dense`, for strides that count elements."""
    dims = merged([(shape[dim], steps[dim]) for dim in memory_order(shape, steps)])
    return not dims or (len(dims) == 1 and dims[0][1] == 1)


def is_dense(x: np.ndarray) -> bool:
    """Whether the cells fill a block of memory, in any order."""
    return x.flags.forc or x.transpose(memory_order(x.shape, x.strides)).flags.c_contiguous


def reduced(shape: Sequence[int], dims: Sequence[int], keepdim: bool) -> tuple[int, ...]:
    """The shape that is left by a reduction over dims, which count from the end."""
    return tuple([1 if dim in dims else n for dim, n in enumerate(shape, -len(shape)) if keepdim or dim not in dims])


def as_sets(x: np.ndarray, dims: Sequence[int]) -> np.ndarray | None:
    """A view (runs, sets, length) in which the outer dims are `dims`, as the kernels take it; None if there is none."""
    kept = [dim for dim in range(-x.ndim, 0) if dim not in dims and x.shape[dim] > 1] or [-x.ndim - 1]
    length, sets = (
        math.prod(x.shape[x.ndim + kept[-1] + 1 :]),
        math.prod(x.shape[max(x.ndim + kept[0], 0) : x.ndim + kept[-1] + 1]),
    )
    in_one_block = sets * math.prod([x.shape[dim] for dim in dims]) == x.size
    return x.reshape(-1, sets, length) if in_one_block and length >= 8 and x.flags.c_contiguous else None


def copy_order(x: np.ndarray, order: Sequence[int] | None) -> list[int]:
    """The dim order of a copy of `x`: its own, or row-major but for the last dims, which lie in `order`."""
    batch = 0 if order is None else x.ndim - len(order)
    return memory_order(x.shape, x.strides) if order is None else [*range(batch), *[batch + dim for dim in order]]
