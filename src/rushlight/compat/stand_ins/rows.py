"""A row of the table, the kinds of member that it may have, and how it fills a module."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TypeVar

_Named = TypeVar("_Named")

ROWS: dict[str, Row] = {}  # by full name


class Lazy:
    """A member that is made on first use, from its module's path and its own name."""

    def __init__(self, make: Callable[[str, str], object]) -> None:
        self.make = make


class Row:
    """A stand-in module. A key of `members` is one name, or several with spaces between them."""

    def __init__(self, path: str, doc: str, members: Mapping[str, object], needs_import: bool, also: str) -> None:
        self.path, self.doc, self.needs_import, self.also = path, doc, needs_import, also
        self.parent, _, self.name = f"rushlight.{path}".rpartition(".")
        self.members = {name: member for names, member in members.items() for name in names.split()}

    def fill(self, module: ModuleType) -> None:
        """Give the module its members. Each is made when it is first looked up."""
        namespace = vars(module)

        def names() -> list[str]:
            return sorted({*namespace, *self.members})

        def load(name: str) -> object:
            if name in self.members:
                return namespace.setdefault(name, self._make(name))
            if self.also and (name == "__all__" or not name.startswith("__")):
                return getattr(_module(self.also), name)
            if name == "__all__":
                return [each for each in names() if not each.startswith("_")]
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}. {self.doc}")

        namespace.update(__doc__=self.doc, __getattr__=load, __dir__=names)

    def _make(self, name: str) -> object:
        member = self.members[name]
        if getattr(member, "__name__", None) == "<lambda>":
            member.__doc__ = f"Stands in for PyTorch's `{self.path}.{name}`."
            return _published(member, self.path, name)
        return member.make(self.path, name) if isinstance(member, Lazy) else member


def row(
    path: str, doc: str, members: Mapping[str, object] | None = None, *, needs_import: bool = False, also: str = ""
) -> None:
    """Add a module, which may have the names of the module `also` too.

    It is an attribute of its parent from the start, unless it `needs_import`.
    """
    ROWS[f"rushlight.{path}"] = Row(path, doc, members or {}, needs_import, also)


def other_paths(parent: str, submodules: str) -> None:
    """Add the submodules over which PyTorch spreads a package's names. Each has all of them."""
    for name in submodules.split():
        row(f"{parent}.{name}", f"Another path to the names of `{parent}`.", also=parent)


def same_as(source: str, original: str | None = None) -> Lazy:
    """Another name for what the module `source` has, under the same name unless that is given."""
    return Lazy(lambda path, name: getattr(_module(source), original or name))


def defined_in(file: str) -> Lazy:
    """A function or class with some behaviour, from a file beside the table."""
    return Lazy(lambda path, name: _published(getattr(_module(f"compat.stand_ins.{file}"), name), path, name))


def refuses(advice: str, error: type[Exception] = NotImplementedError) -> Lazy:
    """A function that raises, with advice."""
    return Lazy(lambda path, name: _module("compat.refusals").refusal(f"{path}.{name}", advice, error))


def refuses_instances(advice: str, error: type[Exception] = NotImplementedError) -> Lazy:
    """A class that raises when it is made, with advice."""
    return Lazy(lambda path, name: _module("compat.refusals").refused_class(f"{path}.{name}", advice, error))


def _empty_class(path: str, name: str) -> type:
    return _published(type(name, (), {"__doc__": "For annotations and `isinstance`. Nothing is one."}), path, name)


empty_class = Lazy(_empty_class)
as_written, never, nothing = (same_as("compat.eager", name) for name in ("as_written", "never", "nothing"))


def _module(path: str) -> ModuleType:
    return importlib.import_module(f".{path}", "rushlight")


def _published(member: _Named, path: str, name: str) -> _Named:
    """Have pickles name a function or class by its public path, which PyTorch has too."""
    for attribute, value in ("__module__", f"rushlight.{path}"), ("__name__", name), ("__qualname__", name):
        setattr(member, attribute, value)
    return member
