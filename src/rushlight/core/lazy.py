"""Names that load on first use, which keeps `import rushlight` nearly as quick as `import numpy`."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import PathFinder
from types import ModuleType
from typing import TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., object])


def lazy_namespace(
    package: str, modules: Sequence[str], members_of: Sequence[str] = (), private: Mapping[str, str] | None = None
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which add some submodules, and the `__all__` of some others.

    `private` says which submodule has the names that start with a given prefix.
    """
    namespace = vars(sys.modules[package])

    def sources() -> Iterator[ModuleType]:
        return (importlib.import_module(f"{package}.{module}") for module in members_of)

    def names() -> list[str]:
        return sorted({*namespace, *modules, *[name for source in sources() for name in source.__all__]})

    def load(name: str) -> object:
        if name in modules:
            return importlib.import_module(f"{package}.{name}")
        if name == "__all__":
            return [name for name in names() if not name.startswith("_")]
        # `from . import submodule` asks here first, and should not set off a search.
        for prefix, module in (private or {}).items():
            if name.startswith(prefix):
                return getattr(importlib.import_module(f"{package}.{module}"), name)
        for source in () if name.startswith("_") or PathFinder.find_spec(name, namespace["__path__"]) else sources():
            if name in source.__all__:
                return namespace.setdefault(name, getattr(source, name))
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load, names


def deferred(load: Callable[[], _Method]) -> _Method:
    """A method whose module is not imported until it is first looked up."""
    return cast(_Method, Deferred(load))


class Deferred:
    def __init__(self, load: Callable[[], Callable[..., object]]) -> None:
        self.load = load

    def __get__(self, instance: object, owner: type) -> object:
        method = self.load()
        for base in owner.__mro__:
            for name in [name for name, entry in list(vars(base).items()) if entry is self]:
                setattr(base, name, method)
        return method if instance is None else functools.partial(method, instance)


def also_known_as(package: str, submodules: str) -> None:
    """Let programs import a package's names from the submodules in which PyTorch keeps them."""
    real = sys.modules[package]
    for name in submodules.split():
        stand_in = ModuleType(f"{package}.{name}", f"Another name for `{package}`.")
        vars(stand_in)["__getattr__"] = functools.partial(_public_attribute, real)
        sys.modules[stand_in.__name__] = stand_in
        vars(real).setdefault(name, stand_in)


def _public_attribute(module: ModuleType, name: str) -> object:
    if name.startswith("__") and name != "__all__":  # with the package's __path__, it would pass for a package too
        raise AttributeError(name)
    return getattr(module, name)
