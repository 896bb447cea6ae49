"""Copies of the arrays that a compiled call reads, and whether NumPy changed any of them behind its back."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import numpy as np

from ..core.geometry import bytes_of, extent, may_overlap, restride
from ..core.tensor import Array
from ..kernels.parts import cut

_COMPARED = 1 << 18  # cells at a time


class Snapshots:
    def __init__(self) -> None:
        self._taken: dict[int, tuple[weakref.ref[Array], Array]] = {}
        self._saw_change = False

    def of(self, x: Array) -> Array:
        """A copy of `x` as it is now."""
        taken, key = self._taken, id(x)
        if key in taken and _same_bits(x, taken[key][1]):
            return taken[key][1]
        self._saw_change |= key in taken
        if extent(x) <= 4 * x.nbytes:  # the same strides get the same plan
            copy = restride(bytes_of(x).copy(), x.shape, x.strides, 0, x.dtype)
        else:
            copy = np.broadcast_to(_distinct(x).copy("K"), x.shape)
        taken[key] = weakref.ref(x, lambda _: self._retire(key)), copy
        return copy

    def _retire(self, key: int) -> None:
        self._taken.pop(key, None)

    def forget(self, arrays: Sequence[Array]) -> None:
        """These are about to be written to in the open."""
        for key, (reference, copy) in list(self._taken.items()):
            if (x := reference()) is not None and any(may_overlap(x, each) for each in arrays):
                self._saw_change |= not _same_bits(x, copy)
                self._retire(key)

    def forget_all(self) -> None:
        self._taken.clear()

    def found_a_change(self) -> bool:
        taken, self._taken = self._taken, {}
        pairs = [(reference(), copy) for reference, copy in taken.values()]
        return self._saw_change or any(x is not None and not _same_bits(x, copy) for x, copy in pairs)


def _distinct(x: Array) -> Array:
    return x[(*[slice(None if stride else 1) for stride in x.strides], ...)]


def _same_bits(x: Array, copy: Array) -> bool:
    a, b = [_distinct(each)[..., None].view(f"u{min(x.itemsize, 8)}") for each in (x, copy)]
    return all(np.array_equal(a[key], b[key]) for key in cut(a.shape, _COMPARED))
