"""Making `import torch` give rushlight."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.metadata
import importlib.util
import os
import pathlib
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from .torch_version import TorchVersion

__all__ = ["alias"]

PYTORCH_VERSION = "2.13.0"  # the release whose behaviour rushlight follows


class _Torch(ModuleType):
    """rushlight under PyTorch's name and version."""

    def __getattr__(self, name: str) -> object:
        try:
            value = getattr(sys.modules["rushlight"], name)
        except AttributeError:
            raise AttributeError(
                f"module 'torch' has no attribute {name!r} (it is rushlight, which lacks it)"
            ) from None
        return vars(self).setdefault(name, value)

    def __dir__(self) -> list[str]:
        return dir(sys.modules["rushlight"])


class _Installed(importlib.metadata.Distribution):
    """For libraries that ask the package metadata which PyTorch there is."""

    def read_text(self, filename: str) -> str | None:
        return f"Metadata-Version: 2.1\nName: torch\nVersion: {PYTORCH_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> pathlib.Path:
        return pathlib.Path(path)


class _Finder(importlib.metadata.DistributionFinder, importlib.abc.Loader):
    """Answers `import torch.a.b` with the very module `rushlight.a.b`, so that no class exists twice."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("torch."):
            return None
        ours = name.replace("torch", "rushlight", 1)
        try:
            importlib.import_module(ours)
        except ModuleNotFoundError as error:
            if error.name != ours:
                raise
            return None
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        ours = module.__name__.replace("torch", "rushlight", 1)
        sys.modules[module.__name__] = real = sys.modules[ours]
        # Enter the submodules that Python must not import itself: it would set `nn.utils.weight_norm`, which is a
        # function, to the module of that name.
        for name, submodule in list(sys.modules.items()):
            parent, _, child = name.rpartition(".")
            if parent == ours and vars(real).get(child, submodule) is not submodule:
                sys.modules[f"{module.__name__}.{child}"] = submodule

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context | None = None
    ) -> Iterator[importlib.metadata.Distribution]:
        if context is not None and context.name == "torch":
            yield _Installed()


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
    spec = ModuleSpec("torch", None, is_package=True)
    vars(torch).update(__version__=TorchVersion(PYTORCH_VERSION), __spec__=spec, __path__=[], __package__="torch")
    sys.modules["torch"] = torch
    sys.meta_path.insert(0, _Finder())
    # A spawned worker starts afresh, but with this process's sys.path.
    sys.path.insert(1, os.path.join(os.path.dirname(__file__), "for_workers"))
