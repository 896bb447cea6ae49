"""`__torch_function__`: how a class, or a mode, takes over a call of a public operator."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar, Protocol, cast

from .tensor import Tensor

Arguments = tuple[object, ...]
Keywords = dict[str, object]


class Overrider(Protocol):
    def __torch_function__(
        self, func: Callable[..., object], types: tuple[type, ...], args: Arguments, kwargs: Keywords, /
    ) -> object: ...


class Mode:
    """The base of `TorchFunctionMode`."""


class _Overriding(threading.local):
    modes: tuple[Overrider, ...] = ()  # the innermost last
    classes_on = True
    modes_on = True


overriding = _Overriding()


def disabled_torch_function(*args: object, **kwargs: object) -> object:
    """The `__torch_function__` by which a subclass asks to be treated as a plain tensor."""
    return _call_plainly(*args, **kwargs)  # type: ignore[arg-type]


def _call_plainly(
    func: Callable[..., object], types: object, args: Arguments = (), kwargs: Keywords | None = None
) -> object:
    with DisableTorchFunctionSubclass():
        return func(*args, **kwargs or {})


class DisableTorchFunctionSubclass:
    """A block in which no class overrides an operator."""

    _keeps_modes: ClassVar[bool] = True

    def __enter__(self) -> None:
        self._before = overriding.classes_on, overriding.modes_on
        overriding.classes_on, overriding.modes_on = False, overriding.modes_on and self._keeps_modes

    def __exit__(self, *exception: object) -> None:
        overriding.classes_on, overriding.modes_on = self._before


class DisableTorchFunction(DisableTorchFunctionSubclass):
    """A block in which neither a class nor a mode overrides an operator."""

    _keeps_modes = False


def overrides(cls: type) -> bool:
    method = getattr(cls, "__torch_function__", disabled_torch_function)
    return method is not disabled_torch_function and cls is not Tensor and not _is_from_pytorch(cls)


def _is_from_pytorch(cls: type) -> bool:
    """Where both libraries are loaded, PyTorch's tensors would hand our call back to us for ever."""
    return not issubclass(cls, Tensor) and any(base.__module__ == "torch._C" for base in cls.__mro__)


_ORDINARY = frozenset({Tensor, int, float, bool, str, slice, type(None), type(...)})


def overriders(args: Iterable[object]) -> list[Overrider]:
    """One argument of each class that overrides operators: from left to right, but a subclass before its base."""
    found: list[Overrider] = []
    for arg in args:
        if (kind := type(arg)) in _ORDINARY:
            continue
        is_sequence = isinstance(arg, (tuple, list)) and not overrides(kind)
        for each in overriders(cast(Arguments, arg)) if is_sequence else [cast(Overrider, arg)] * overrides(kind):
            if type(each) not in map(type, found):
                found.insert(next((i for i, old in enumerate(found) if isinstance(each, type(old))), len(found)), each)
    return found if overriding.classes_on else []


def active_modes() -> tuple[Overrider, ...]:
    return overriding.modes if overriding.modes_on else ()


def offer(
    func: Callable[..., object], takers: list[Overrider], args: Arguments, kwargs: Mapping[str, object]
) -> object:
    """The first answer of the innermost mode, which is off meanwhile, and then of the takers; or NotImplemented."""
    types = tuple(map(type, takers))
    if modes := active_modes():
        overriding.modes = modes[:-1]
        try:
            answer = modes[-1].__torch_function__(func, types, args, dict(kwargs))
        finally:
            overriding.modes = modes
        if answer is not NotImplemented:
            return answer
    for taker in takers:
        if (answer := taker.__torch_function__(func, types, args, dict(kwargs))) is not NotImplemented:
            return answer
    return NotImplemented


def answer_of(
    func: Callable[..., object], takers: list[Overrider], args: Arguments, kwargs: Mapping[str, object]
) -> object:
    """`offer`, where somebody has to answer."""
    if (answer := offer(func, takers, args, kwargs)) is NotImplemented:
        asked = ", ".join(type(each).__name__ for each in (*active_modes()[-1:], *takers))
        raise TypeError(
            f"{getattr(func, '__name__', func)}: no implementation found in the __torch_function__ of {asked}; "
            "handle it there, or pass plain tensors"
        )
    return answer
