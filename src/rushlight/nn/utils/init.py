"""Making a module whose values will come from elsewhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ...random import fork_rng
from ..modules.module import Module

__all__ = ["skip_init"]

_Module = TypeVar("_Module", bound=Module)


def skip_init(module_cls: Callable[..., _Module], *args: object, **kwargs: object) -> _Module:
    """A module with uninitialised tensors. It uses up no random numbers, though it is no quicker to make."""
    if Module not in getattr(module_cls, "__mro__", ()):
        raise RuntimeError(f"skip_init: got {module_cls!r}; pass a subclass of Module")
    with fork_rng():
        return module_cls(*args, **kwargs).to_empty(device="cpu")
