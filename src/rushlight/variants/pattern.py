"""Which cells a sparse tensor stores. Every layout keeps their coordinates; a compressed one has them grouped."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from ..core import attributes
from ..core.attributes import sparse_coo, sparse_csc, sparse_csr
from ..core.tensor import Array, Shape, Tensor, wrap

COMPRESSED_DIM = {sparse_csr: 0, sparse_csc: 1}
_TRANSPOSED = {sparse_coo: sparse_coo, sparse_csr: sparse_csc, sparse_csc: sparse_csr}


class Lines(NamedTuple):
    """A matrix's entries, grouped by row or by column. Kernels trust these arrays, so no user may get them."""

    pointers: Array  # where each line starts in the other two, and where the last one ends
    order: Array  # each entry's place among the values
    across: Array  # its index in the other dim


@dataclasses.dataclass(frozen=True, eq=False)
class Pattern:
    indices: Array  # int64 (sparse dims, entries), read-only since tensors share it
    shape: Shape
    coalesced: bool  # known to be distinct, and sorted by the first dim first
    layout: attributes.layout = sparse_coo
    index_type: type[np.integer] = np.int64  # of the indices that a compressed layout shows
    vouched_for: bool = False  # the user says that it is coalesced, which nothing here relies on
    # What `lines` found for each dim. A transpose shares the two lists.
    _found: tuple[list[Lines], list[Lines]] = dataclasses.field(init=False, default_factory=lambda: ([], []))

    __hash__ = None  # type: ignore[assignment]  # or the tables of plans would keep old matrices alive

    @property
    def at(self) -> list[Tensor]:
        return [wrap(row) for row in self.indices]

    def cell_numbers(self) -> Array:
        if not len(self.indices):
            return np.zeros(self.indices.shape[1], np.int64)
        return np.ravel_multi_index(tuple(self.indices), [size or 1 for size in self.shape[: len(self.indices)]])

    def is_in_order(self) -> bool:
        return bool(np.all(np.diff(self.cell_numbers()) > 0))

    def transposed(self) -> Pattern:
        """For two sparse dims. The entries keep their order."""
        shape = self.shape[1], self.shape[0], *self.shape[2:]
        turned = Pattern(self.indices[::-1], shape, False, _TRANSPOSED[self.layout], self.index_type)
        object.__setattr__(turned, "_found", self._found[::-1])
        return turned

    def lines(self, dim: int) -> Lines:
        """Worked out once, since a matrix mostly serves many products."""
        if not (found := self._found[dim]):
            keys, size = self.indices[dim], self.shape[dim]
            order = _stable_order(keys, size)
            found.append(Lines(pointers_to(keys, size), order, self.indices[1 - dim].take(order)))
        return found[0]


def pointers_to(keys: Array, size: int) -> Array:
    """Where each of the numbers below `size` starts among the sorted keys, and then where they end."""
    pointers = np.zeros(size + 1, np.int64)
    np.cumsum(np.bincount(keys.astype(np.intp, copy=False), minlength=size), out=pointers[1:])
    return pointers


def _stable_order(keys: Array, size: int) -> Array:
    places, bits = np.arange(len(keys), dtype=np.int64), len(keys).bit_length()
    if np.all(keys[:-1] <= keys[1:]):
        return places
    if size.bit_length() + bits > 63:
        return np.argsort(keys, kind="stable").astype(np.int64)
    return np.sort(keys << bits | places) & (1 << bits) - 1  # NumPy sorts numbers far quicker than it finds their order
