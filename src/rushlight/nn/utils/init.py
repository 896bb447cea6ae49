"""Making a module whose values will come from elsewhere."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar, cast

from ...core.attributes import CPU, META, DeviceLike
from ...random import fork_rng
from ..modules.module import Module

__all__ = ["skip_init"]

_Module = TypeVar("_Module", bound=Module)


def skip_init(module_cls: Callable[..., _Module], *args: object, **kwargs: object) -> _Module:
    """A module with uninitialised tensors, which uses up no random numbers. One that takes `device` is made on meta."""
    if Module not in getattr(module_cls, "__mro__", ()):
        raise RuntimeError(f"skip_init: got {module_cls!r}; pass a subclass of Module")
    where = cast(DeviceLike, kwargs.get("device")) or CPU
    if "device" in inspect.signature(module_cls).parameters:
        kwargs["device"] = META
    with fork_rng():
        return module_cls(*args, **kwargs).to_empty(device=where)
