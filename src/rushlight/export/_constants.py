"""The arrays that a program owns. Its plans, one for each size of input, share them."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Hashable, Iterable

from ..core.geometry import address, bytes_of, restride
from ..core.tensor import Array, Tensor, storage_of


class Constants:
    def __init__(self, own: Iterable[Tensor]) -> None:
        """Nothing else can write to the tensors that it is to `own`."""
        self._own = {id(block := storage_of(x).array): block for x in own}
        self._copies: dict[int, tuple[weakref.ref[Array], Array]] = {}
        self.derived: weakref.WeakValueDictionary[Hashable, Array] = weakref.WeakValueDictionary()

    def frozen(self, x: Tensor) -> Array:
        """The cells of `x`, as they were when its memory was first seen. It may be a global's."""
        block, cells, copies = storage_of(x).array, x._data, self._copies
        if (key := id(block)) in self._own or not cells.size:
            return cells
        if key not in copies:
            copies[key] = weakref.ref(block, lambda _: copies.pop(key)), bytes_of(block).copy()
        return restride(copies[key][1], cells.shape, cells.strides, address(cells) - address(block), cells.dtype)

    def shared(self, x: Array) -> Array:
        """`x`, or an equal array that another plan has."""
        if not x.size:
            return x
        return self.derived.setdefault((x.dtype, x.shape, x.strides, hashlib.sha256(bytes_of(x).data).digest()), x)
