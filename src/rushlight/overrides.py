"""`__torch_function__`: modes, and the protocol for functions of your own."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import ParamSpec, Self, TypeVar, cast

from .core.interception import intercept_all_operators, intercepted
from .core.overriding import Arguments, Keywords, Mode, active_modes, answer_of, overriders, overrides, overriding
from .core.tensor import Tensor

__all__ = [
    "BaseTorchFunctionMode", "TorchFunctionMode", "get_default_nowrap_functions", "get_overridable_functions",
    "handle_torch_function", "has_torch_function", "has_torch_function_unary", "has_torch_function_variadic",
    "is_tensor_like", "is_tensor_method_or_property", "resolve_name", "wrap_torch_function",
]  # fmt: skip

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Function = Callable[..., object]


class TorchFunctionMode(Mode):
    """A block in which `__torch_function__` gets every call of an operator in this thread, factories too.

    >>> class Doubled(torch.overrides.TorchFunctionMode):
    ...     def __torch_function__(self, func, types, args=(), kwargs=None):
    ...         return func(*args, **kwargs) * 2
    >>> with Doubled():
    ...     x = torch.ones(2)
    >>> x
    tensor([2., 2.])
    """

    def __torch_function__(
        self, func: _Function, types: tuple[type, ...], args: Arguments = (), kwargs: Keywords | None = None
    ) -> object:
        raise NotImplementedError(f"{type(self).__name__} has no __torch_function__; define one in the subclass")

    def __enter__(self) -> Self:
        intercept_all_operators()
        overriding.modes += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        overriding.modes = overriding.modes[:-1]


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that changes nothing."""

    def __torch_function__(
        self, func: _Function, types: tuple[type, ...], args: Arguments = (), kwargs: Keywords | None = None
    ) -> object:
        return func(*args, **kwargs or {})


def has_torch_function(args: Iterable[object]) -> bool:
    """Whether a mode, or any of the arguments, would override a call."""
    return bool(active_modes() or overriders(args))


def has_torch_function_variadic(*args: object) -> bool:
    """`has_torch_function`, with the arguments spread out."""
    return has_torch_function(args)


has_torch_function_unary = has_torch_function_variadic


def is_tensor_like(inp: object) -> bool:
    """Whether it is a tensor, or has a `__torch_function__`."""
    return isinstance(inp, Tensor) or overrides(type(inp))


def handle_torch_function(
    public_api: _Function, relevant_args: Iterable[object], *args: object, **kwargs: object
) -> object:
    """Offer a call to the innermost mode and to the class of each relevant argument, and return the first answer."""
    return answer_of(public_api, overriders(relevant_args), args, kwargs)


def wrap_torch_function(
    dispatcher: Callable[..., Iterable[object]],
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """A decorator that lets a function be overridden. `dispatcher` picks the relevant ones of its arguments."""

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @functools.wraps(function)
        def overridable(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            if has_torch_function(relevant := list(dispatcher(*args, **kwargs))):
                return cast(_Result, answer_of(overridable, overriders(relevant), args, kwargs))
            return function(*args, **kwargs)

        return overridable

    return decorate


def get_default_nowrap_functions() -> set[_Function]:
    """The functions whose results do not get the class of a subclass."""
    return {vars(Tensor)[name].__get__ for name in ("grad", "_base")}


@functools.cache
def _members() -> dict[object, dict[_Function, str]]:
    """By namespace, what can be overridden there, with its name."""
    from . import fft, linalg, nn, special

    intercept_all_operators()
    found: dict[object, dict[_Function, str]] = {}
    for space in sys.modules["rushlight"], Tensor, nn.functional, linalg, fft, special, nn.init:
        found[space] = own = {}
        for name, member in list(vars(space).items()):
            function, suffix = (member.__get__, ".__get__") if isinstance(member, property) else (member, "")
            if (
                callable(function)
                and function in intercepted
                and (function not in own or intercepted[function] == name)
            ):
                own[function] = name + suffix
    return found


def get_overridable_functions() -> dict[object, list[_Function]]:
    """By namespace, the functions that can be overridden."""
    return {space: list(functions) for space, functions in _members().items()}


def resolve_name(f: _Function) -> str | None:
    """The full name of a function that can be overridden, such as "torch.add"."""
    for space, functions in _members().items():
        if f in functions:
            path = "torch.Tensor" if space is Tensor else vars(space)["__name__"].replace("rushlight", "torch", 1)
            return f"{path}.{functions[f]}"
    return None


def is_tensor_method_or_property(func: _Function) -> bool:
    """Whether it is one of Tensor's. Most operators are both a function and a method."""
    return func in _members()[Tensor]
