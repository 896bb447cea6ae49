"""`compile`, and the choice of which calls to record."""

from __future__ import annotations

import functools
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

_SHARE = 0.02  # of a function's time that may go to finding out again that recording does not pay
_FOR_GOOD = sys.maxsize


def _recording(function: Callable[..., object]) -> Callable[..., object]:
    """Its calls are recorded for as long as that pays."""
    rests: dict[int, int] = {}  # by the size of the arguments: how many calls are yet to run as written
    name, has_just_traced = getattr(function, "__qualname__", type(function).__name__), False

    def call(*args: object, **kwargs: object) -> object:
        cells = 0
        for x in (*args, *kwargs.values()) if kwargs else args:
            if isinstance(x, Tensor):
                cells += x._data.size
        if rest := rests.get(size := cells.bit_length()):
            rests[size] = rest - 1
        elif deferring() is None and generator.is_possible():
            with Recorder(name, is_careful=size not in rests) as recorder:
                result = function(*args, **kwargs)
            weigh(recorder, size)
            return result
        return function(*args, **kwargs)

    def weigh(recorder: Recorder, size: int) -> None:
        nonlocal has_just_traced
        loss = recorder.tracing * has_just_traced - recorder.gain  # if it traces again, its shapes may never repeat
        has_just_traced, rests[size] = recorder.tracing > 0 and size in rests, 0
        if recorder.snapshots.found_a_change():
            rests.update(dict.fromkeys(range(128), _FOR_GOOD))
            explaining.say(f"compile: {name}: it changes a tensor through NumPy, so from now on it runs as written")
        elif loss > 0 and kernels.threshold > 1:
            rests[size] = rest = 1 + int(loss / (_SHARE * recorder.work))
            explaining.say(f"compile: {name}: fusing saved less than recording cost, so {rest} calls run as written")

    return call


class Compiled(functools.partial[object]):
    """It passes for the function. As a `partial` it is called with no frame of its own."""

    __wrapped__: Callable[..., object]

    def __get__(self, instance: object, owner: type | None = None) -> object:
        is_method = instance is not None and isinstance(self.__wrapped__, types.FunctionType)
        return types.MethodType(self, instance) if is_method else self

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __repr__(self) -> str:
        return f"compile({self.__wrapped__!r})"

    def __reduce__(self) -> str | tuple[object, ...]:
        """As a decorator it has taken the function's name, under which pickle would look for that."""
        found: object = sys.modules.get(self.__module__)
        for part in (name := getattr(self, "__qualname__", "")).split("."):
            found = getattr(found, part, None)
        return name if found is self else (compile, (self.__wrapped__,))


@overload
def compile(model: None = None, *args: object, **options: object) -> Callable[[_Code], _Code]: ...
@overload
def compile(model: _Code, *args: object, **options: object) -> _Code: ...
def compile(model: object = None, *args: object, **options: object) -> object:
    """A function or module that gives the same results, with its large elementwise operators and reductions fused.

    Its Python runs on every call. A compiled module shares all its attributes with the original. `disable=True` and
    `backend="eager"` give the model itself; the other options tune PyTorch's compiler, and have nothing to act on.

    >>> distances = torch.compile(lambda a, b: (a[:, None] - b).abs().sum(-1))
    >>> distances(torch.zeros(400, 64), torch.ones(500, 64))[0, :2]  # without the 12.8 million differences
    tensor([64., 64.])
    """
    if model is None:
        return functools.partial(compile, **options)
    if options.get("disable") or options.get("backend") == "eager" or isinstance(model, (type, Compiled)):
        return model
    if not callable(model):
        raise TypeError(f"compile: got {type(model).__name__}; pass a function or a module")
    module = sys.modules.get("rushlight.nn.modules.module")
    if module is None or not isinstance(model, module.Module):
        return functools.update_wrapper(Compiled(_recording(model)), model, updated=())
    kind = type(model)
    twin = model
    if kind.__basicsize__ == module.Module.__basicsize__ and not hasattr(kind, "__del__"):  # all its state is in `vars`
        object.__setattr__(twin := object.__new__(kind), "__dict__", vars(model))
    twin.compile()
    return twin


compile.__module__ = "rushlight"


@overload
def disable(fn: None = None, recursive: bool = True, *, reason: str | None = None) -> Callable[[_Code], _Code]: ...
@overload
def disable(fn: _Code, recursive: bool = True, *, reason: str | None = None) -> _Code: ...
def disable(fn: object = None, recursive: bool = True, *, reason: str | None = None) -> object:
    """Have a function, with all that it calls, run as written inside compiled code."""
    if fn is None:
        return disable
    if not isinstance(fn, types.FunctionType):
        return fn

    @functools.wraps(fn)
    def as_written(*args: object, **kwargs: object) -> object:
        if not isinstance(recorder := deferring(), Recorder):
            return fn(*args, **kwargs)
        recorder.__exit__()
        try:
            return fn(*args, **kwargs)
        finally:
            recorder.snapshots.forget_all()
            recorder.__enter__()

    return as_written
