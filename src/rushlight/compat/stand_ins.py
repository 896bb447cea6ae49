"""Modules of PyTorch's that have too little in them here to deserve a file."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType


def stand_in(name: str, doc: str, **members: object) -> ModuleType:
    """A module that `import` finds under this full name."""
    module = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(members, __doc__=doc)
    return sys.modules.setdefault(name, module)
