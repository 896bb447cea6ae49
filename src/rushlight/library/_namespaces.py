"""`torch.ops`: operators by namespace and name."""

from __future__ import annotations

import functools
import importlib
import inspect
import pathlib
from collections.abc import Callable, Iterator
from typing import cast

from ..compat.refusals import refusal
from ..core.interception import NAMESPACES
from ..core.tensor import Tensor
from . import _aten
from ._operator import COMPOSITE, OpOverload, OpOverloadPacket

# The libraries of C++ that we have a Python twin of: their folder and file, the namespace, and the twin.
_TWINS = {("torchvision", "_C"): ("torchvision", "operators"), ("torchvision", "image"): ("image", "images")}

# What FlopCounterMode and packages' tables name, though nothing here is called so.
_ONLY_NAMED = {"convolution", "convolution_backward", "_pin_memory", "_sparse_addmm", "_sparse_mm_reduce_impl"}


class Namespace:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> OpOverloadPacket:
        raise AttributeError(f"torch.ops.{self.__name__} has no operator {name!r}; define it with torch.library")

    def __iter__(self) -> Iterator[str]:
        return (name for name, each in vars(self).copy().items() if isinstance(each, OpOverloadPacket))

    def __repr__(self) -> str:
        return f"<torch.ops.{self.__name__}>"


class _Builtin(OpOverloadPacket):
    """One of our operators. It is one function, whichever of PyTorch's overloads is asked for."""

    def __getattr__(self, name: str) -> OpOverload:
        return super().__getattr__(name if name.startswith("_") else "default")


class Supplied(Namespace):
    """A namespace whose operators are our own functions."""

    def __init__(self, name: str, find: Callable[[str], Callable[..., object] | None]) -> None:
        self.__name__, self._find = name, find

    def __getattr__(self, name: str) -> OpOverloadPacket:
        if name.startswith("__") or (function := self._find(name)) is None:
            raise AttributeError(f"torch.ops.{self.__name__} has no operator {name!r} in rushlight")
        packet = _Builtin(full_name := f"{self.__name__}::{name}")
        packet._overloads["default"] = op = OpOverload(full_name)
        op.kernels[COMPOSITE] = function
        return vars(self).setdefault(name, packet)


def _our_operator(name: str) -> Callable[..., object] | None:
    if name in _aten.__all__:
        return cast(Callable[..., object], getattr(_aten, name))
    if name in _ONLY_NAMED:
        return refusal(f"ops.aten.{name}", "rushlight has no such function; call the public operator that it serves")
    for path in NAMESPACES:
        own_name = name.removeprefix(f"{path[1:]}_") if path else name
        found = getattr(importlib.import_module(f"rushlight{path}"), own_name, None) or getattr(Tensor, name, None)
        if callable(found) and not isinstance(found, type):
            return _with_aten_positions(name, found) if path == ".nn.functional" else found
    return None


def _with_aten_positions(name: str, function: Callable[..., object]) -> Callable[..., object]:
    """aten has a numbered reduction in the place of `size_average`, and other options in those of two flags."""
    parameters = list(inspect.signature(function).parameters)

    def operator(*args: object, **kwargs: object) -> object:
        given = dict(zip(parameters, args))
        reduction = given.pop("size_average", 1)
        if len(args) > len(parameters) or given.keys() & {"reduce", "inplace"} or not isinstance(reduction, int):
            raise NotImplementedError(
                f"ops.aten.{name}: cannot take these {len(args)} arguments by position; call nn.functional.{name}"
            )
        if len(given) < len(args):
            given["reduction"] = ("none", "mean", "sum")[reduction]
        return function(**given, **kwargs)

    return operator if {"size_average", "inplace"} & set(parameters) else function


def _twin_operator(file: str, name: str) -> Callable[..., object]:
    """The package names all its operators as it is imported, so one that we lack raises only when it is called."""
    module = importlib.import_module(f"rushlight.compat.torchvision.{file}")
    return getattr(module, name) if name in module.__all__ else refusal(name, "rushlight lacks it; use PyTorch")


class _Operators:
    """Its attributes are namespaces, which come to be when they are first named."""

    def __init__(self) -> None:
        self.aten = Supplied("aten", _our_operator)
        self.loaded_libraries: set[str] = set()

    def __getattr__(self, name: str) -> Namespace:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Namespace(name))

    def load_library(self, path: str | pathlib.Path) -> None:
        """Stand in for one of torchvision's libraries. Any other needs PyTorch's C++, and is an OSError."""
        file = pathlib.Path(path)
        if (twin := _TWINS.get((file.parent.name, file.name.partition(".")[0]))) is None:
            raise OSError(f"load_library: {path} needs PyTorch's C++; write its operators with torch.library instead")
        setattr(self, twin[0], Supplied(twin[0], functools.partial(_twin_operator, twin[1])))
        self.loaded_libraries.add(str(path))


ops = _Operators()
aten = ops.aten


def _place(name: str) -> tuple[dict[str, OpOverloadPacket], str, str]:
    namespace, separator, rest = name.partition("::")
    if not separator or not namespace.isidentifier() or not rest.replace(".", "_", 1).isidentifier():
        raise ValueError(f'library: {name!r} is no name for an operator; write one such as "mylib::name"')
    own_name, _, overload = rest.partition(".")
    return vars(getattr(ops, namespace)), own_name, overload or "default"


def enter(op: OpOverload) -> None:
    packets, name, overload = _place(op.name())
    packets.setdefault(name, OpOverloadPacket(f"{op.namespace}::{name}"))._overloads[overload] = op


def remove(op: OpOverload) -> None:
    packets, name, overload = _place(op.name())
    if lookup(op.name()) is op:
        del packets[name]._overloads[overload]
        if not packets[name]._overloads:
            del packets[name]


def lookup(name: str) -> OpOverload | None:
    packets, own_name, overload = _place(name)
    return packets[own_name]._overloads.get(overload) if own_name in packets else None
