"""Names that load on first use, which keeps `import rushlight` nearly as quick as `import numpy`."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence


def lazy_attributes(package: str, modules: Sequence[str], **members: Sequence[str]) -> Callable[[str], object]:
    """A package's `__getattr__`, for its submodules and for the members that it re-exports from each of some."""
    homes = {name: module for module, names in members.items() for name in names}

    def load(name: str) -> object:
        if name in homes:
            value = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        elif name in modules:
            value = importlib.import_module(f"{package}.{name}")
        else:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        setattr(sys.modules[package], name, value)
        return value

    return load
