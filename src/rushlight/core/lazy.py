"""Names that load on first use, which keeps `import rushlight` nearly as quick as `import numpy`."""

from __future__ import annotations

import _imp
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar, cast

from .naming import under_name

if TYPE_CHECKING:
    from importlib.abc import Loader

    from ..compat.stand_ins.rows import Row

_Method = TypeVar("_Method", bound=Callable[..., object])


def lazy_namespace(
    package: str, modules: Sequence[str], members_of: Sequence[str] = (), private: Mapping[str, str] | None = None
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`, which add its stand-ins, some submodules, and the `__all__` of others.

    `private` says which submodule has the names that start with a given prefix.
    """
    namespace = vars(sys.modules[package])

    def sources() -> Iterator[ModuleType]:
        return (importlib.import_module(f"{package}.{module}") for module in members_of)

    def names() -> list[str]:
        members = [name for source in sources() for name in source.__all__]
        return sorted({*namespace, *modules, *stand_ins_under(package), *members})

    def load(name: str) -> object:
        if name in modules:
            return importlib.import_module(f"{package}.{name}")
        if name == "__all__":
            return [name for name in names() if not name.startswith("_")]
        for prefix, module in (private or {}).items():
            if name.startswith(prefix):
                return namespace.setdefault(name, getattr(importlib.import_module(f"{package}.{module}"), name))
        # `from . import submodule` asks here first, and should not set off a search.
        if not PathFinder.find_spec(name, namespace["__path__"]):
            if name in stand_ins_under(package):
                return importlib.import_module(f"{package}.{name}")
            for source in () if name.startswith("_") else sources():
                if name in source.__all__:
                    return namespace.setdefault(name, under_name(getattr(source, name), name))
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


def attach_stand_ins(package: str) -> None:
    """Make the stand-ins under a module its attributes. A package with a `lazy_namespace` has them already.

    An import would replace a function such as `nn.utils.weight_norm` by the module of that name, so this enters each
    in `sys.modules` beforehand.
    """
    from importlib.util import module_from_spec

    namespace = vars(sys.modules[package])
    namespace.setdefault("__path__", [])  # Python looks for submodules only under a package
    for name in stand_ins_under(package):
        module = module_from_spec(_importer.spec(f"{package}.{name}"))
        module = sys.modules.setdefault(module.__name__, module)
        _importer.exec_module(module)
        namespace.setdefault(name, module)


def stand_ins_under(package: str) -> list[str]:
    return [row.name for row in _stand_ins().values() if row.parent == package and not row.needs_import]


@functools.cache
def _stand_ins() -> Mapping[str, Row]:
    # Python calls a finder with this lock held. A thread that began to load the table without it would wait for the
    # finder, and the finder for that thread.
    _imp.acquire_lock()
    try:
        importlib.import_module("rushlight.compat.stand_ins.table")
        return sys.modules["rushlight.compat.stand_ins.rows"].ROWS
    finally:
        _imp.release_lock()


class _StandInImporter:
    """Imports the rows of `compat/stand_ins/table.py`. It comes last, so it is asked only for what has no file."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return self.spec(name) if name.startswith("rushlight.") and name in _stand_ins() else None

    def spec(self, name: str) -> ModuleSpec:
        return ModuleSpec(name, cast("Loader", self), is_package=True)  # not a subclass, as importlib.abc loads slowly

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do."""

    def exec_module(self, module: ModuleType) -> None:
        _stand_ins()[module.__name__].fill(module)
        attach_stand_ins(module.__name__)


sys.meta_path.append(_importer := _StandInImporter())
