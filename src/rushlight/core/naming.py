"""What functions and classes are called: `__module__` says "torch" under the alias, and a synonym has its own name."""

from __future__ import annotations

import sys
from types import FunctionType
from typing import Self


class AliasedPath(str):
    """A module's name under the alias. A pickle gets rushlight's instead, so that it opens without the alias too."""

    defined_in: str  # the name that it replaced, which may be that of a private module

    @classmethod
    def of(cls, ours: str, defined_in: str) -> Self:
        path = cls(ours.replace("rushlight", "torch", 1))
        path.defined_in = defined_in
        return path

    @property
    def ours(self) -> str:
        return self.replace("torch", "rushlight", 1)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (self.ours,)


def module_of(obj: object) -> str:
    """What `obj.__module__` says without the alias."""
    module = getattr(obj, "__module__", None)
    return module.defined_in if isinstance(module, AliasedPath) else module if isinstance(module, str) else ""


def is_ours(obj: object) -> bool:
    return module_of(obj).partition(".")[0] == "rushlight"


def under_name(member: object, name: str) -> object:
    """What to export as `name`. A function of another name gets a twin, which runs the same code with no detour."""
    if not isinstance(member, FunctionType) or member.__name__ == name:
        return member
    twin = FunctionType(member.__code__, member.__globals__, name, member.__defaults__, member.__closure__)
    for attribute in "__kwdefaults__", "__annotations__", "__doc__", "__module__":
        setattr(twin, attribute, getattr(member, attribute))
    twin.__qualname__ = name
    vars(twin).update(vars(member), _synonym_of=member)
    setattr(sys.modules[module_of(member)], name, twin)  # where pickle looks for it
    return twin


def name_synonyms(namespace: dict[str, object]) -> None:
    namespace.update({name: under_name(member, name) for name, member in namespace.items() if name[0] != "_"})
