"""TorchScript's interface without its compiler: scripted and traced code runs eagerly, as the Python that it is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, Generic, TypeVar

from .compat.eager import as_written, never
from .compat.refusals import refusal
from .nn import Module

__all__ = [
    "Attribute", "Final", "Future", "RecursiveScriptModule", "ScriptFunction", "ScriptModule", "TracerWarning",
    "annotate", "export", "fork", "freeze", "ignore", "interface", "is_scripting", "is_tracing", "load",
    "optimize_for_inference", "save", "script", "script_if_tracing", "script_method", "trace", "trace_module", "unused",
    "wait",
]  # fmt: skip

_Value = TypeVar("_Value")

script = script_method = script_if_tracing = trace = trace_module = freeze = optimize_for_inference = as_written
export = ignore = unused = interface = _overload = _overload_method = _script_if_tracing = as_written
is_scripting = is_tracing = never

load = refusal(
    "jit.load",
    "rushlight cannot run TorchScript; save the model's state_dict() in PyTorch, and load that into its Python class",
)
save = refusal("jit.save", "rushlight cannot write TorchScript; use save(model.state_dict(), path)")


class ScriptModule(Module):
    """An ordinary module, for classes that inherit from this one."""


class RecursiveScriptModule(ScriptModule):
    """For `isinstance`. Nothing is one, since `script` returns what it is given."""


class ScriptFunction:
    """For `isinstance`. Nothing is one, since `script` returns what it is given."""


class TracerWarning(Warning):
    """For warning filters. It is never issued."""


class Future(Generic[_Value]):
    """A result that is ready."""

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


def annotate(the_type: object, the_value: _Value) -> _Value:
    """The value itself."""
    return the_value


def Attribute(value: _Value, type: object) -> _Value:
    """The value itself."""
    return value
