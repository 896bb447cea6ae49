"""Arithmetic on shapes and strides. It needs no numba, so the rest of the library uses it too."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

Dim = tuple[int, ...]  # a size, then its stride in one array or more


def memory_order(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The dims from the largest stride to the smallest. Those that never move through memory keep their places."""
    moving = [dim for dim, (size, stride) in enumerate(zip(shape, strides)) if size > 1 and stride]
    ranked = dict(zip(moving, sorted(moving, key=lambda dim: -strides[dim])))
    return [ranked.get(dim, dim) for dim in range(len(shape))]


def inverse(order: Sequence[int]) -> list[int]:
    """The permutation that undoes `order`."""
    return sorted(range(len(order)), key=order.__getitem__)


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
