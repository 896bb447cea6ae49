"""`__module__`, which says "torch" under the alias."""

from __future__ import annotations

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
