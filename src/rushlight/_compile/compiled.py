"""`compile`, and the choice of which calls to record."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import TypeVar, overload

from .. import kernels
from ..core.dispatch import deferring
from ..core.tensor import Tensor
from ..kernels import generator
from . import explaining
from .recorder import Recorder

__all__ = ["compile"]

_Code = TypeVar("_Code")
_Function = Callable[..., object]

_SHARE = 0.02  # of a function's time that may go to finding out again that recording does not pay


class _Caller:
    """It records the calls of a function for as long as that pays."""

    def __init__(self, function: _Function) -> None:
        self.function, self.name = function, getattr(function, "__qualname__", type(function).__name__)
        self.rests: dict[int, int] = {}  # for each size of arguments so far: how many calls are yet to run as written
        self.writes_unseen = self.has_just_traced = False

    def call(self, /, *args: object, **kwargs: object) -> object:
        cells = 0
        for x in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(x, Tensor):
                cells += x._data.size
        if rest := self.rests.get(size := cells.bit_length()):
            self.rests[size] = rest - 1
        elif not self.writes_unseen and deferring() is None and generator.is_possible():
            with Recorder(self.name, is_careful=rest is None) as recorder:
                result = self.function(*args, **kwargs)
            self.rests[size] = self._rest_after(recorder, is_first=rest is None)
            return result
        return self.function(*args, **kwargs)

    def _rest_after(self, recorder: Recorder, is_first: bool) -> int:
        if recorder.snapshots.settle():
            self.writes_unseen = True
            explaining.say(f"compile: {self.name}: it changes a tensor through NumPy, so it will run as written")
            return 0
        loss = -recorder.gain
        if self.has_just_traced:  # then its shapes may never repeat
            loss += recorder.tracing
        self.has_just_traced = recorder.tracing > 0 and not is_first
        if loss <= 0 or kernels.threshold == 1:
            return 0
        rest = 1 + int(loss / (_SHARE * recorder.work))
        explaining.say(f"compile: {self.name}: fusing saved less than recording cost, so {rest} calls run as written")
        return rest


class _StandIn(functools.partial[object]):
    """It passes for `__wrapped__`, but calls another function. As a `partial` it has no frame of its own."""

    __wrapped__: _Function
    _made_by: _Function

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __get__(self, instance: object, owner: type | None = None) -> object:
        function = self.__wrapped__
        bound = getattr(type(function), "__get__", lambda *args: function)(function, instance, owner)
        return types.MethodType(self, instance) if bound is not function and type(bound) is types.MethodType else self

    def __getattr__(self, name: str) -> object:
        return getattr(vars(self)["__wrapped__"], name)

    def __setattr__(self, name: str, value: object) -> None:
        vars(self).pop(name, None)
        setattr(self.__wrapped__, name, value)

    def __repr__(self) -> str:
        return f"{self._made_by.__name__}({self.__wrapped__!r})"

    def __reduce_ex__(self, protocol: object) -> str | tuple[object, ...]:
        """As a decorator it has taken the function's name, under which pickle would look for that."""
        found: object = sys.modules.get(self.__module__)
        for part in (name := getattr(self, "__qualname__", "")).split("."):
            found = getattr(found, part, None)
        return name if found is self else (self._made_by, (self.__wrapped__,))


def _wrapped(code: object, wrap: Callable[[_Function], _Function], made_by: _Function) -> object:
    """A module stays itself, since hooks, tables and parametrizations know it by identity."""
    if not callable(code):
        raise TypeError(f"{made_by.__name__}: got {type(code).__name__}; pass a function or a module")
    is_deferred = inspect.isgeneratorfunction(code) or inspect.iscoroutinefunction(code)  # its call runs nothing
    if is_deferred or isinstance(code, type):
        return code
    if hasattr(type(code), "_wrap_calls"):
        type(code)._wrap_calls(code, wrap)  # type: ignore[attr-defined]
        return code
    made = _StandIn(wrap(code))
    vars(made).update(
        __wrapped__=code, _made_by=made_by, __doc__=code.__doc__, __module__=getattr(code, "__module__", "")
    )
    return made


@overload
def compile(model: None = None, *args: object, **options: object) -> Callable[[_Code], _Code]: ...
@overload
def compile(model: _Code, *args: object, **options: object) -> _Code: ...
def compile(model: object = None, *args: object, **options: object) -> object:
    """A function that gives the same results, with its large elementwise operators and reductions fused.

    Its Python runs on every call. A module is compiled in place, and returned. `disable=True` and `backend="eager"`
    leave the model alone; the other options tune PyTorch's compiler, and have nothing to act on.

    >>> distances = torch.compile(lambda a, b: (a[:, None] - b).abs().sum(-1))
    >>> distances(torch.zeros(400, 64), torch.ones(500, 64))[0, :2]  # without the 12.8 million differences
    tensor([64., 64.])
    """
    if model is None:
        return functools.partial(compile, **options)
    if options.get("disable") or options.get("backend") == "eager":
        return model
    return _wrapped(model, lambda function: _Caller(function).call, compile)


compile.__module__ = "rushlight"


def _as_written(function: _Function, /, *args: object, **kwargs: object) -> object:
    if not isinstance(recorder := deferring(), Recorder):
        return function(*args, **kwargs)
    recorder.catch_up("compiler.disable")
    recorder.snapshots.settle()
    with recorder.suspended():
        return function(*args, **kwargs)


@overload
def disable(fn: None = None, recursive: bool = True, *, reason: str | None = None) -> Callable[[_Code], _Code]: ...
@overload
def disable(fn: _Code, recursive: bool = True, *, reason: str | None = None) -> _Code: ...
def disable(fn: object = None, recursive: bool = True, *, reason: str | None = None) -> object:
    """Have a function or a module, with all that it calls, run as written inside compiled code."""
    if fn is None or not callable(fn):  # such as a property
        return disable if fn is None else fn
    return _wrapped(fn, lambda function: functools.partial(_as_written, function), disable)
