"""The classes of `jit`, and its futures, which are computed at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from ...futures import Future
from ...nn import Module

_Value = TypeVar("_Value")


class ScriptModule(Module):
    """An ordinary module, for classes that inherit from this one."""


class RecursiveScriptModule(ScriptModule):
    """For `isinstance`. Nothing is one, since `script` returns what it is given."""


class TracerWarning(Warning):
    """For warning filters. It is never issued."""


def fork(func: Callable[..., _Value], *args: object, **kwargs: object) -> Future[_Value]:
    """Call `func` now."""
    future: Future[_Value] = Future()
    future.set_result(func(*args, **kwargs))
    return future


def wait(future: Future[_Value]) -> _Value:
    """The result of a `fork`."""
    return future.wait()


class BroadcastingList(Generic[_Value]):
    """In an annotation: several values, or one that stands for them all."""

    __module__, __qualname__ = "rushlight.jit.annotations", "BroadcastingList1"
