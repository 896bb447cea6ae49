"""The classes of `jit`, and its futures, which are computed at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from ...nn import Module

_Value = TypeVar("_Value")


class ScriptModule(Module):
    """An ordinary module, for classes that inherit from this one."""


class RecursiveScriptModule(ScriptModule):
    """For `isinstance`. Nothing is one, since `script` returns what it is given."""


class TracerWarning(Warning):
    """For warning filters. It is never issued."""


class Future(Generic[_Value]):
    """A result that is ready."""

    __module__ = "rushlight.jit"  # `fork` makes one without going through the table

    def __init__(self, value: _Value) -> None:
        self._value = value

    def wait(self) -> _Value:
        """The result."""
        return self._value


def fork(func: Callable[..., _Value], *args: object, **kwargs: object) -> Future[_Value]:
    """Call `func` now."""
    return Future(func(*args, **kwargs))


def wait(future: Future[_Value]) -> _Value:
    """The result of a `fork`."""
    return future.wait()


class BroadcastingList(Generic[_Value]):
    """In an annotation: several values, or one that stands for them all."""

    __module__, __qualname__ = "rushlight.jit.annotations", "BroadcastingList1"
