"""Seeing calls of the public operators, which `bind` cannot: it knows only the primitives that they are made of.

Few programs need that, so the operators have no wrappers until one does. Then each function object, which programs may
have imported or put in tables by now, has its code replaced with a jump to a handler.
"""

from __future__ import annotations

import functools
import importlib
import threading
from collections.abc import Mapping
from types import CodeType, FunctionType

from .tensor import Tensor

_NAMESPACES = ("", ".nn.functional", ".linalg", ".fft", ".special")
_OPERATOR_PACKAGES = tuple(
    f"rushlight.{name}" for name in ["ops", "methods", "core.forms", "nn", "linalg", "fft", "special", "signal"]
)


class _Calls(threading.local):
    outermost: str | None = None


_calls, _lock = _Calls(), threading.Lock()


def calling_operator() -> str:
    """The operator that the user called, for an error that is raised far below it."""
    return _calls.outermost or "rushlight"


@functools.cache
def intercept_all_operators() -> None:
    spaces = [Tensor, *[importlib.import_module(f"rushlight{name}") for name in _NAMESPACES]]
    for space in spaces:
        members = {name: getattr(space, name, None) for name in getattr(space, "__all__", None) or vars(space).copy()}
        intercept(members, _OPERATOR_PACKAGES)


def intercept(members: Mapping[str, object], defined_in: str | tuple[str, ...]) -> None:
    """Intercept the public functions and properties among the members of a namespace."""
    for name, member in list(members.items()):
        function = member.fget if isinstance(member, property) else member
        is_public = not name.startswith("_") or name.endswith("__")
        if is_public and isinstance(function, FunctionType) and function.__module__.startswith(defined_in):
            _redirect(function, function.__name__ if function.__name__ in members else name)


def _redirect(function: FunctionType, name: str) -> None:
    with _lock:
        if "_handler" in (function.__kwdefaults__ or ()):
            return
        original = FunctionType(
            function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
        )
        original.__kwdefaults__ = function.__kwdefaults__
        original.__annotations__ = function.__annotations__
        vars(function).setdefault("__wrapped__", original)  # for `inspect.signature`
        handler = functools.partial(_handle, original, name.strip("_") if name.endswith("__") else name)
        function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_handler": handler}
        function.__code__ = _jump(len(function.__closure__ or ()))


def _handle(original: FunctionType, name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    if _calls.outermost is not None:
        return original(*args, **kwargs)
    try:
        _calls.outermost = name
        return original(*args, **kwargs)
    finally:
        _calls.outermost = None


@functools.cache
def _jump(cells: int) -> CodeType:
    """Code that hands its arguments to `_handler`. It must close over as many variables as the code it replaces."""
    names = "".join(f"_{i}, " for i in range(cells))
    source = f"lambda {names}: lambda *args, _handler, **kwargs: _handler(args, kwargs) if True else ({names})"
    return eval(compile(source, "<rushlight operator>", "eval"))(*range(cells)).__code__
