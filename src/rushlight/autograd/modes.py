"""Turning gradients on and off for a block or a function. Each thread has its own mode."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Generator
from typing import Self, TypeVar, cast, overload

from ..core import tensor
from ..core.arguments import require_tensor
from ..core.dispatch import is_recording, state
from ..core.tensor import Tensor
from ..levels.graph import Anomalies

__all__ = [
    "enable_grad", "inference_mode", "is_anomaly_enabled", "is_grad_enabled", "is_inference",
    "is_inference_mode_enabled", "no_grad", "set_grad_enabled",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., object])


class _Mode:
    """A context manager that is a decorator too. On a generator it holds while the generator runs, not between."""

    def __enter__(self) -> None:
        self._before = [*vars(self).get("_before", ()), (state.recording_from, state.inference)]
        self._switch()

    def __exit__(self, *exception: object) -> None:
        state.recording_from, state.inference = self._before.pop()

    def _switch(self) -> None:
        raise NotImplementedError

    def _within(self, function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
        before = state.recording_from, state.inference  # not kept on `self`, which several threads may share
        try:
            self._switch()
            return function(*args, **kwargs)
        finally:
            state.recording_from, state.inference = before

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def generate(*args: object, **kwargs: object) -> Generator[object, object, object]:
            generator = cast(Generator[object, object, object], function(*args, **kwargs))
            resume: Callable[[], object] = generator.__next__
            while True:
                try:
                    item = self._within(resume)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume = functools.partial(generator.send, (yield item))
                except BaseException as error:
                    resume = functools.partial(generator.throw, error)

        @functools.wraps(function)
        def run(*args: object, **kwargs: object) -> object:
            return self._within(function, *args, **kwargs)

        return cast(_Function, generate if inspect.isgeneratorfunction(function) else run)


class _BareDecorator(_Mode):
    """A mode that also decorates without parentheses, as in `@no_grad`."""

    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    @overload
    def __new__(cls, mode: _Function) -> _Function: ...  # type: ignore[misc]
    def __new__(cls, mode: bool | _Function = True) -> Self | _Function:  # type: ignore[misc]
        made = super().__new__(cls)
        vars(made)["_on"] = bool(mode)
        if not callable(mode) and not mode and cls is not inference_mode:
            raise TypeError(f"{cls.__name__}: takes no flag; use set_grad_enabled({mode})")
        return made(mode) if callable(mode) else made


def _record(on: bool) -> None:
    state.recording_from = 0 if on and not state.inference else math.inf


class no_grad(_BareDecorator):
    """Record no history: results do not require grad, and leaves can be changed in place.

    >>> x = torch.ones(2, requires_grad=True)
    >>> with torch.no_grad():
    ...     (x * 2).requires_grad
    False
    """

    def _switch(self) -> None:
        _record(False)


class enable_grad(_BareDecorator):
    """Record history again, inside `no_grad`."""

    def _switch(self) -> None:
        _record(True)


class inference_mode(_BareDecorator):
    """`no_grad` that `enable_grad` cannot undo. `inference_mode(False)` leaves it."""

    _on: bool

    def _switch(self) -> None:
        state.inference, tensor.new_owner = self._on, _marked
        _record(not self._on)


def _marked(kind: type[Tensor]) -> Tensor:
    made = object.__new__(kind)
    made._is_inference = state.inference
    return made


def is_inference(input: Tensor) -> bool:
    """Whether the tensor, or the one that it is a view of, was computed inside `inference_mode`."""
    base = require_tensor("is_inference", input)._base
    return getattr(input if base is None else base, "_is_inference", False)


class set_grad_enabled(_Mode):
    """Turn recording on or off: from now on if it is just called, or for a block or a function."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled: got {mode!r}; pass True or False")
        self._on, self._outside = mode, [state.recording_from]
        self._switch()

    def _switch(self) -> None:
        _record(self._on)

    def _undo_call(self) -> None:
        if self._outside:
            state.recording_from = self._outside.pop()

    def __enter__(self) -> None:
        self._undo_call()
        super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        self._undo_call()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether this thread records history."""
    return is_recording()


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return state.inference


class set_detect_anomaly:
    """`detect_anomaly` on or off: from now on if it is just called, or for a block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = Anomalies.traced, Anomalies.check_nan
        Anomalies.traced, Anomalies.check_nan = mode, mode and check_nan

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        Anomalies.traced, Anomalies.check_nan = self._before


class detect_anomaly:
    """Raise when a gradient becomes NaN, and name the line of the forward pass in every error of the backward pass.

    It makes each operator much slower. Both passes must run inside the block.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._check_nan = check_nan

    def __enter__(self) -> None:
        self._setting = set_detect_anomaly(True, self._check_nan)

    def __exit__(self, *exception: object) -> None:
        self._setting.__exit__()


def is_anomaly_enabled() -> bool:
    """Whether `detect_anomaly` is on."""
    return Anomalies.traced
