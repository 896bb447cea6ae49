"""Making `import torch` give rushlight.

`torch` is a thin module in front of rushlight. Each submodule is the very same object under both names, so no class
exists twice, and a package that patches `sys.modules["torch.nn.init"]` patches what the layers call.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, cast

from ..core.lazy import stand_ins_under
from ..core.naming import AliasedPath, is_ours, module_of
from .torch_version import TorchVersion

if TYPE_CHECKING:
    from importlib.abc import Loader

__all__ = ["alias"]

PYTORCH_VERSION = "2.13.0"  # the release whose behaviour rushlight follows
STAND_IN_VERSION = f"{PYTORCH_VERSION}+rushlight"  # of the distribution that `rushlight install` makes
FOR_WORKERS = os.path.join(os.path.dirname(__file__), "for_workers")  # on sys.path, it is a `torch` with metadata


class _Torch(ModuleType):
    """rushlight under PyTorch's name and version."""

    def __getattr__(self, name: str) -> object:
        try:
            value = getattr(sys.modules["rushlight"], name)
        except AttributeError:
            raise AttributeError(
                f"module 'torch' has no attribute {name!r} (it is rushlight, which lacks it)"
            ) from None
        _rename(value, exported_by="rushlight")
        return vars(self).setdefault(name, value)

    def __dir__(self) -> list[str]:
        return dir(sys.modules["rushlight"])

    def __reduce__(self) -> tuple[object, ...]:
        return importlib.import_module, ("torch",)  # a function that is pickled by value names the modules it uses


def _rename(member: object, exported_by: str | None) -> None:
    """Have a class or function say that it is PyTorch's. A function goes by the package that exports it."""
    if not isinstance(member, (type, FunctionType)) or not is_ours(member):
        return
    home = member.__module__.ours if isinstance(member.__module__, AliasedPath) else member.__module__
    if exported_by and isinstance(member, FunctionType) and _is_private(home):
        is_found_there = getattr(sys.modules[exported_by], member.__qualname__, None) is member  # as pickle requires
        home = exported_by if is_found_there else home
    member.__module__ = AliasedPath.of(home, defined_in=module_of(member))


def _is_private(module: str) -> bool:
    return "._" in module or module.startswith(("rushlight.ops", "rushlight.core", "rushlight.compat"))


def _adopt(name: str) -> None:
    """Give a module of ours that has loaded, and the stand-ins that came with it, PyTorch's names too."""
    module = sys.modules[name]
    sys.modules.setdefault(name.replace("rushlight", "torch", 1), module)
    exports = hasattr(module, "__path__") and not _is_private(name)
    for member in list(vars(module).values()):
        _rename(member, exported_by=name if exports else None)
    for child in stand_ins_under(name):
        if f"{name}.{child}" in sys.modules:
            _adopt(f"{name}.{child}")


class _Importer:
    """Answers `import torch.a.b` with `rushlight.a.b`, and adopts each module of ours when it has loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.startswith("torch."):
            from importlib.util import find_spec

            # Only look. If the module were in `sys.modules` on return, Python would run it again by its own spec.
            return ModuleSpec(name, cast("Loader", self)) if find_spec(name.replace("torch", "rushlight", 1)) else None
        if not name.startswith("rushlight."):
            return None
        for finder in sys.meta_path:
            if finder is not self and (spec := finder.find_spec(name, path, target)) is not None:
                spec.loader_state, spec.loader = spec.loader, cast("Loader", self)
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """An ordinary module will do. Ours loads first, so that other threads do not meet an empty one meanwhile."""
        if spec.name.startswith("torch."):
            importlib.import_module(spec.name.replace("torch", "rushlight", 1))

    def exec_module(self, module: ModuleType) -> None:
        name, spec = module.__name__, cast(ModuleSpec, module.__spec__)
        if name.startswith("torch."):
            sys.modules[name] = sys.modules[name.replace("torch", "rushlight", 1)]
            return
        loader = module.__loader__ = spec.loader = spec.loader_state
        loader.exec_module(module)
        _adopt(name)


def alias() -> None:
    """Make `import torch`, and every path under it, resolve to rushlight in this process and its workers.

    Call it before anything imports PyTorch. `torch.__version__` is then that of the PyTorch which rushlight follows.
    """
    if isinstance(present := sys.modules.get("torch"), _Torch):
        return
    if present is not None:
        raise RuntimeError(
            "alias: PyTorch is imported already, and the two cannot share the name; call rushlight.alias() before the "
            "first `import torch`, or start the program with `rushlight run`"
        )
    torch = _Torch("torch", sys.modules["rushlight"].__doc__)
    spec = ModuleSpec("torch", None, origin=sys.modules["rushlight"].__file__, is_package=True)
    vars(torch).update(__version__=TorchVersion(PYTORCH_VERSION), __spec__=spec, __path__=[], __package__="torch")
    vars(torch)["torch"] = torch  # as in PyTorch, where programs have come to say `torch.torch.Tensor`
    sys.modules["torch"] = torch
    sys.meta_path.insert(0, _Importer())
    for name in sorted(name for name in sys.modules.copy() if name.partition(".")[0] == "rushlight"):
        _adopt(name)
    is_installed = any(os.path.isdir(os.path.join(each, f"torch-{STAND_IN_VERSION}.dist-info")) for each in sys.path)
    if not is_installed and FOR_WORKERS not in sys.path:
        sys.path.insert(1, FOR_WORKERS)  # a spawned worker starts afresh, but with this process's sys.path
