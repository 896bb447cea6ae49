"""The handle that registering a hook returns."""

from __future__ import annotations

import itertools
from collections.abc import MutableMapping
from typing import Self, TypeVar

_Hook = TypeVar("_Hook")
_ids = itertools.count()


class RemovableHandle:
    """Removes a hook, by `remove()` or at the end of a `with` block."""

    def __init__(self, hooks: MutableMapping[int, _Hook]) -> None:
        self.id = next(_ids)
        while self.id in hooks:  # hooks that were unpickled keep the ids of another process
            self.id = next(_ids)
        self._hooks = hooks

    def remove(self) -> None:
        """Remove the hook. Doing so twice is harmless."""
        self._hooks.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(hooks: MutableMapping[int, _Hook], hook: _Hook) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    hooks[handle.id] = hook
    return handle
