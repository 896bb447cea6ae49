"""Copy on write, for tensors over another library's read-only memory.

Sharing costs nothing, and a huge read-only map is never copied unless it is written. Then every tensor over that memory
moves to the copy together. They keep no list of each other, which would slow every view, so the garbage collector finds
them.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable
from typing import TypeVar

from .dispatch import lent
from .geometry import address, bytes_of, restride
from .tensor import Array, Family, Storage, Tensor, new_root, storage_of, wrap

_Holder = TypeVar("_Holder")


class _Borrowed(Storage):
    __slots__ = ()


class _Held(Storage):
    """Programs key caches by the `id` of an array, and count on its tensor to keep that very object alive."""

    __slots__ = ("source",)
    source: Array


def borrow(array: Array, source: Array | None = None) -> Tensor:
    """A tensor over somebody else's array, which may be a view of a `source`."""
    lent(array, "from_numpy")
    if not array.flags.writeable:
        return new_root(array, _Borrowed(array))
    if source is None or array.base is source:
        return wrap(array)
    (storage := _Held(array)).source = source
    return new_root(array, storage)


def take_over(x: Tensor) -> bool:
    """If `x` borrows read-only memory, move it and all that shares its storage to a copy. Whether it did."""
    if type(storage_of(x)) is not _Borrowed:
        return False
    # Mostly there is only `x` and perhaps its base. Counting references shows that, and spares a search of the heap.
    tensors = [x] if x._base is None or x._base._family is not x._family else [x, x._base]
    families = [x._family]
    if sys.getrefcount(x._family.storage) > 2:
        families = _holders(Family, [x._family.storage])
    if len(families) > 1 or sys.getrefcount(x._family) > len(tensors) + 2:
        tensors = [*tensors, *_holders(Tensor, families)]

    storage = storage_of(x)
    old, copy = storage.array, bytes_of(storage.array).copy()

    def moved(data: Array) -> Array:
        if data.flags.writeable:
            return data
        return restride(copy, data.shape, data.strides, address(data) - address(old) if data.size else 0, data.dtype)

    for tensor in tensors:
        tensor._data = moved(tensor._data)
    for family in (x._family, *families):
        family.root = moved(family.root)
    storage.array, storage.__class__ = copy, Storage
    return True


def _holders(kind: type[_Holder], held: Iterable[object]) -> list[_Holder]:
    return [each for each in gc.get_referrers(*held) if issubclass(type(each), kind)]
