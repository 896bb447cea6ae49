"""Finding the modules that a dotted name loads, without running any of them."""

from __future__ import annotations

import ast
import dataclasses
import functools
import importlib.util
import pathlib
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec

from .import_time import ImportTime
from .names import NEED_CPP, Use, parse

_WITHOUT_TORCH = {"matplotlib", "numba", "numpy", "pandas", "scipy", "sklearn", "sympy"}  # and so large as to be slow
_NOT_READ = {*sys.stdlib_module_names, *NEED_CPP, *_WITHOUT_TORCH, "torch", "rushlight", "__main__", ""}
# An `AutoModel` imports a model's module by a name that it computes. What all of those import is known, though.
_LOADS_ON_USE = {"transformers.models.auto.modeling_auto": "transformers.modeling_utils"}
_MOST_HOPS = 20  # two modules may each claim that the other has a name
_DEFINITION = re.compile(rb"\n(?:(?:class|def) (\w+)|(\w+) ?[:=])")


@dataclasses.dataclass(frozen=True)
class Module:
    name: str
    file: pathlib.Path | None  # an extension and a namespace package have no source
    folders: tuple[str, ...] = ()  # where a package has its submodules
    is_own: bool = False  # whether it is a part of the program

    @property
    def package(self) -> str:
        return self.name if self.folders else self.name.rpartition(".")[0]


def _described(spec: ModuleSpec, is_own: bool) -> Module:
    file = pathlib.Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    return Module(spec.name, file, tuple(spec.submodule_search_locations or ()), is_own)


def _search(name: str, folders: Iterable[str], is_own: bool) -> Module | None:
    specs = (finder.find_spec(name) for folder in folders if (finder := pkgutil.get_importer(folder)))
    return next((_described(spec, is_own) for spec in specs if spec), None)


def _submodule(parent: Module, name: str) -> Module | None:
    return _search(f"{parent.name}.{name}", parent.folders, parent.is_own)


def _installed(name: str) -> Module | None:
    try:
        spec = None if name in _NOT_READ else importlib.util.find_spec(name)  # only a dotted name would import
    except ValueError:  # it is in sys.modules, without a spec
        return None
    return None if spec is None else _described(spec, False)


def _text(module: Module) -> bytes:
    try:
        return module.file.read_bytes() if module.file else b""
    except OSError:
        return b""


class Modules:
    """The modules that scripts can import. Each is read once."""

    def __init__(self) -> None:
        self.folder = "."  # that of the script, which Python searches first
        self._installed, self._submodule = functools.cache(_installed), functools.cache(_submodule)
        self._own = functools.cache(_search)
        self.read, self._names_in = functools.cache(self._read), functools.cache(self._starred)

    def _read(self, module: Module) -> ImportTime:
        try:
            tree = parse(_text(module))
        except (SyntaxError, ValueError, RecursionError):  # that is not rushlight's doing
            tree = ast.Module([], [])
        return ImportTime(tree, module.package, lambda name: self._installed(name) is not None)

    def _top(self, name: str) -> Module | None:
        own = None if name in _NOT_READ else self._own(name, (self.folder,), True)
        return own if own and own.file else self._installed(name) or own  # a mere folder comes last

    def _path_to(self, dotted: str) -> list[Module]:
        """A module after the packages that it is in, as far as they exist."""
        top, *parts = dotted.split(".")
        found = [self._top(top)]
        for part in parts:
            found.append(found[-1] and self._submodule(found[-1], part))
        return [module for module in found if module]

    def loaded_by(self, use: Use, hops: int = 0) -> Iterator[Module]:
        """The modules on the way to a name."""
        if not (path := self._path_to(use.module or use.dotted.partition(".")[0])):
            return
        yield from path
        if (module := path[-1]).name != use.module and use.module:
            return
        while module.name != use.dotted:
            name, dot, rest = use.dotted.removeprefix(f"{module.name}.").partition(".")
            contents, inside = self.read(module), f"{module.name}.{name}"
            meaning = contents.meanings.get(name)
            if meaning is None and name in contents.bound:
                if name.startswith("Auto") and module.name in _LOADS_ON_USE:
                    yield from self._path_to(_LOADS_ON_USE[module.name])
                return
            if meaning in (None, inside) and (inner := self._submodule(module, name)):
                yield (module := inner)
                continue
            if meaning is None and (home := self._names_in(module).get(name)):
                meaning = f"{home}.{name}"
            if meaning is not None and hops < _MOST_HOPS:
                yield from self.loaded_by(Use(use.line, meaning + dot + rest, self._module_of(meaning)), hops + 1)
            return

    def _module_of(self, meaning: str) -> str:
        path = self._path_to(meaning.rpartition(".")[0] or meaning)
        return path[-1].name if path else ""

    def _starred(self, module: Module) -> dict[str, str]:
        """The module that defines each name that comes by a `*`. A package may have thousands, too many to parse."""
        homes: dict[str, str] = {}
        waiting, seen = list(self.read(module).stars), {module.name}
        while waiting:
            if (name := waiting.pop()) in seen or not (path := self._path_to(name)) or path[-1].name != name:
                continue
            seen.add(name)
            if path[-1].folders:
                contents = self.read(path[-1])
                waiting += contents.stars
                defined = contents.bound
            else:
                defined = {b"".join(each).decode() for each in _DEFINITION.findall(b"\n" + _text(path[-1]))}
            homes |= dict.fromkeys(defined - homes.keys(), name)
        return homes
