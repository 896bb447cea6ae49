"""Seeing calls of the public operators, which `bind` cannot: it knows only the primitives that they are made of.

`__torch_function__`, autocast, the profiler and the errors of variants need that. Few programs use those, so operators
have no wrappers until one does. Then each function object, which programs may have imported or put in tables by now,
has its code replaced with a jump to a handler. Only the outermost call counts, not those that an operator makes.
"""

from __future__ import annotations

import functools
import importlib
import threading
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, TypeVar

from .naming import module_of
from .overriding import Arguments, Keywords, active_modes, answer_of, offer, overriders, overriding
from .tensor import Tensor

if TYPE_CHECKING:
    from ..profiler._recording import Recording

_Result = TypeVar("_Result")
Cast = Callable[[object, Arguments, Keywords], tuple[Arguments, Keywords]]

NAMESPACES = ("", ".nn.functional", ".linalg", ".fft", ".special")
_PACKAGES = """
    ops methods nn linalg fft special signal storage autograd.attributes autograd.gradients core.dispatch core.forms
    core.printing compat.nn_forms compat.queries compat.subclasses
"""
OPERATOR_PACKAGES = tuple(f"rushlight.{name}" for name in _PACKAGES.split())
_INITIALISERS = "constant_", "kaiming_uniform_", "normal_", "uniform_"

# As in PyTorch, nobody overrides the first of these, and the second are no operators: what they call is overridden.
_PLUMBING = {"__new__", "__reduce_ex__", "__setstate__", "as_subclass", "from_numpy", "frombuffer", "typename"}
_NO_OPERATORS = {
    "__iter__", "__torch_function__", "is_tensor", "get_rng_state", "set_rng_state", "seed", "manual_seed",
    "initial_seed", "set_printoptions", "is_storage", "get_device_module",
}  # fmt: skip

# To an overrider, `x + y` is `Tensor.add(x, y)`.
_SPELLED = {
    "__add__": "add", "__radd__": "add", "__iadd__": "add_", "__sub__": "sub", "__isub__": "sub_", "__mul__": "mul",
    "__rmul__": "mul", "__imul__": "mul_", "__truediv__": "div", "__itruediv__": "div_", "__mod__": "remainder",
    "__imod__": "remainder_", "__pow__": "pow", "__ipow__": "pow_", "__matmul__": "matmul", "__lt__": "lt",
    "__le__": "le", "__gt__": "gt", "__ge__": "ge", "__ne__": "ne", "__ifloordiv__": "floor_divide_",
}  # fmt: skip


class _Calls(threading.local):
    outermost: str | None = None
    cast: Cast | None = None  # autocast's
    recording: Recording | None = None  # the profiler's


calls, _lock = _Calls(), threading.Lock()
intercepted: dict[Callable[..., object], str] = {}  # what overriders get as `func`, and its name


def calling_operator() -> str:
    """The operator that the user called, for an error that is raised far below it."""
    return calls.outermost or "rushlight"


def as_user(function: Callable[..., _Result], *args: object) -> _Result:
    """Call the user's code from inside an operator, as `backward` calls a hook. Its calls are outermost again."""
    name, calls.outermost = calls.outermost, None
    try:
        return function(*args)
    finally:
        calls.outermost = name


@functools.cache
def intercept_all_operators() -> None:
    for space in [*[importlib.import_module(f"rushlight{name}") for name in NAMESPACES], Tensor]:
        members = {name: getattr(space, name, None) for name in getattr(space, "__all__", None) or vars(space).copy()}
        intercept(members, OPERATOR_PACKAGES)
    for name, chosen in ("autograd", ("backward", "grad")), ("nn.init", _INITIALISERS):
        module = importlib.import_module(f"rushlight.{name}")
        intercept({each: getattr(module, each) for each in chosen}, "rushlight")


def intercept(members: Mapping[str, object], defined_in: str | tuple[str, ...]) -> None:
    """Intercept the public functions and properties among the members of a namespace."""
    for name, member in list(members.items()):
        function = member.fget if isinstance(member, property) else member
        is_public = (not name.startswith("_") or name.endswith("__")) and name not in _NO_OPERATORS
        if is_public and isinstance(function, FunctionType) and module_of(function).startswith(defined_in):
            public = member.__get__ if isinstance(member, property) else function
            _redirect(function, function.__name__ if function.__name__ in members else name, public)


def _redirect(function: FunctionType, name: str, public: Callable[..., object]) -> None:
    with _lock:
        if "_handler" in (function.__kwdefaults__ or ()):
            return
        original = FunctionType(
            function.__code__, function.__globals__, name, function.__defaults__, function.__closure__
        )
        original.__kwdefaults__ = function.__kwdefaults__
        original.__annotations__ = function.__annotations__
        vars(function).setdefault("__wrapped__", original)  # for `inspect.signature`
        function.__name__ = intercepted[public] = name  # overriders go by it, and a factory may have left its own
        function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_handler": _handler(original, name, public)}
        function.__code__ = _jump(len(function.__closure__ or ()))


def _handler(
    original: FunctionType, name: str, public: Callable[..., object]
) -> Callable[[Arguments, Keywords], object]:
    plain_name, can_be_overridden = name.strip("_") if name.endswith("__") else name, name not in _PLUMBING
    is_infix = module_of(original) == "rushlight.methods.infix"
    first = original.__code__.co_varnames[0] if name in _INITIALISERS and "nn" in module_of(original) else None

    def handle(args: Arguments, kwargs: Keywords) -> object:
        if calls.outermost is not None:
            return original(*args, **kwargs)
        takers = overriders((*args, *kwargs.values()) if kwargs else args)
        if can_be_overridden and (takers or (overriding.modes and active_modes())):
            if first is not None:  # modes look for an initialiser's tensor among the keywords
                args, kwargs = (), dict(zip(original.__code__.co_varnames, args)) | kwargs
            if not is_infix:
                return answer_of(public, takers, args, kwargs)
            is_operand = isinstance(args[1], (Tensor, int, float)) or overriders(args[1:])
            return offer(getattr(Tensor, _SPELLED.get(name, name)) if is_operand else public, takers, args, kwargs)
        try:
            calls.outermost = plain_name
            if calls.cast is not None:
                args, kwargs = calls.cast(public, args, kwargs)
            if calls.recording is not None and isinstance(public, FunctionType):  # reading a property is no event
                return calls.recording.operator(_SPELLED.get(name, plain_name), original, args, kwargs)
            return original(*args, **kwargs)
        finally:
            calls.outermost = None

    return handle


@functools.cache
def _jump(cells: int) -> CodeType:
    """Code that hands its arguments to `_handler`. It must close over as many variables as the code it replaces."""
    names = "".join(f"_{i}, " for i in range(cells))
    source = f"lambda {names}: lambda *args, _handler, **kwargs: _handler(args, kwargs) if True else ({names})"
    return eval(compile(source, "<rushlight operator>", "eval"))(*range(cells)).__code__
