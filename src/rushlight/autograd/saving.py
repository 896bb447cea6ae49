"""Saved tensors that the user's hooks have packed."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from ..core.dispatch import detach, recording_from
from ..core.interception import as_user
from ..core.tensor import Tensor

Unpack = Callable[[Any], Tensor]  # it takes whatever its partner gave


class _Packing(threading.local):
    hooks: tuple[tuple[Callable[[Tensor], object], Unpack], ...] = ()  # only the last pair applies
    refusal: str | None = None


packing = _Packing()


class Packed(NamedTuple):
    value: object
    hook: Unpack

    def unpack(self) -> Tensor:
        if not isinstance(x := as_user(self.hook, self.value), Tensor):
            raise TypeError(f"saved_tensors_hooks: the unpack hook returned {type(x).__name__}; return a tensor")
        return detach(x)


def pack(x: Tensor) -> Packed:
    pack_hook, unpack_hook = packing.hooks[-1]
    with recording_from(math.inf):
        return Packed(as_user(pack_hook, x), unpack_hook)
