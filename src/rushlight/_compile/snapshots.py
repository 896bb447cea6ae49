"""Copies of the arrays that a compiled call reads, and whether NumPy changed any of them behind its back."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.geometry import address, bytes_of, extent, may_overlap, restride
from ..core.tensor import Array
from ..kernels.parts import cut

_COMPARED = 1 << 18  # cells at a time


class _Snapshot(NamedTuple):
    """It lasts as long as the memory does. A view of that may be gone at once."""

    memory: weakref.ref[Array]
    offset: int
    strides: tuple[int, ...]
    copy: Array

    def original(self) -> Array | None:
        memory = self.memory()
        return None if memory is None else restride(memory, self.copy.shape, self.strides, self.offset, self.copy.dtype)

    def is_stale(self) -> bool:
        return (x := self.original()) is not None and not _same_bits(x, self.copy)


class Snapshots:
    def __init__(self) -> None:
        self._taken: dict[Hashable, _Snapshot] = {}
        self._saw_change = False

    def of(self, x: Array) -> Array:
        """A copy of `x` as it is now."""
        taken, key = self._taken, (address(x), x.shape, x.strides, x.dtype)
        if (old := taken.get(key)) is not None and not old.is_stale():
            return old.copy
        self._saw_change |= old is not None
        if extent(x) <= 4 * x.nbytes:  # the same strides get the same plan
            copy = restride(bytes_of(x).copy(), x.shape, x.strides, 0, x.dtype)
        else:
            copy = np.broadcast_to(_distinct(x).copy("K"), x.shape)
        memory = x.base if isinstance(x.base, np.ndarray) else x
        reference = weakref.ref(memory, lambda _: taken.pop(key, None))
        taken[key] = _Snapshot(reference, address(x) - address(memory), x.strides, copy)
        return copy

    def forget(self, arrays: Sequence[Array]) -> None:
        """These are about to be written to in the open."""
        for key, snapshot in list(self._taken.items()):
            if (x := snapshot.original()) is not None and any(may_overlap(x, each) for each in arrays):
                self._saw_change |= snapshot.is_stale()
                self._taken.pop(key, None)

    def settle(self) -> bool:
        """Forget them all, and say whether any has ever changed."""
        self._saw_change |= any(snapshot.is_stale() for snapshot in list(self._taken.values()))
        self._taken.clear()
        return self._saw_change


def _distinct(x: Array) -> Array:
    return x[(*[slice(None if stride else 1) for stride in x.strides], ...)]


def _same_bits(x: Array, copy: Array) -> bool:
    a, b = [_distinct(each)[..., None].view(f"u{min(x.itemsize, 8)}") for each in (x, copy)]
    return all(np.array_equal(a[key], b[key]) for key in cut(a.shape, _COMPARED))
