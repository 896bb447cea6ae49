"""Functionalization: the levels inside see no view and no write.

A wrapper's own array only says where its cells lie. Its values are in the inner tensor, which is never written:
a write gives the root a new one, and a view is a copy of the root's cells. The payload says whether it is detached.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..core.dispatch import Level, bind, detach, write
from ..core.primitive import Primitive
from ..core.tensor import Array, Family, Storage, Tensor, family_of, root_of, storage_of, view_of
from ..ops.window import Window, overwritten


class Functional(Level[bool]):
    def __init__(self) -> None:
        super().__init__()
        self._borrowed: list[tuple[Family, Tensor]] = []  # families from outside, and their real memory

    def own(self, value: Tensor) -> Tensor:
        """Wrap a tensor with a version counter of its own, since a write to the wrapper leaves the tensor alone."""
        wrapper = self.box(value, False)
        wrapper._family.storage = Storage(storage_of(value).array)
        return wrapper

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        if not primitive.is_view:
            return self.own(bind(primitive, *self.peel_all(args)[0]))
        x = args[0]
        assert isinstance(x, Tensor)
        return self._cells(x._family, primitive.body(x._data, *args[1:]), bool(self.peel(x)[1]))

    def _cells(self, family: Family, view: Array, detached: bool) -> Tensor:
        cells = Window(family.root, view).read(self.peel(root_of(family))[0])
        return self.box(detach(cells) if detached else cells, detached, view)

    def retrace(self, view: Tensor) -> Tensor:
        own = view._view[2] if view._view else None
        return self._cells(view._family, view._data, own is not None and own[0] is self and own[2])

    def detach(self, x: Tensor) -> Tensor:
        return view_of(x, x._data, self._cells(x._family, x._data, True)._family.trace)

    def write(self, dest: Tensor, source: Tensor) -> None:
        family, value = family_of(dest), self.peel(source)[0]
        is_new = family.trace is None or family.trace[0] is not self
        root = self.adopt(dest)[0]
        if is_new:
            self._borrowed.append((family, root))
        family.trace = (self, overwritten(dest, root, value), False)
        storage_of(dest).version += 1

    def check_write(self, dest: Tensor, name: str) -> None:
        """Anything may be written, since nothing inside will be."""

    def __exit__(self, *exception: object) -> None:
        """Put the last values of the tensors that were made outside this level into their memory."""
        for family, memory in self._borrowed:
            with contextlib.suppress(RuntimeError):  # it now holds a batch, and says so if it is used after the vmap
                write(memory, self.peel(root_of(family))[0])
                family.trace = memory._family.trace
        self._borrowed.clear()
        super().__exit__()
