"""A pickle names its classes and functions. A checkpoint uses PyTorch's names, so that either library can read it."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import NamedTuple

from ..core import dtypes
from ..ops.copy import LEGACY_TYPES
from ..variants.quantized import qint8, qint32, quint8


class StorageType(NamedTuple):
    """What `torch.FloatStorage` and its kin mean in a checkpoint."""

    dtype: dtypes.dtype


STORAGE_TYPES = {f"{name}Storage": StorageType(dtype) for name, dtype in LEGACY_TYPES.items() if name[0] != "U"}
STORAGE_TYPES |= {
    f"{name}Storage": StorageType(each) for name, each in [("QUInt8", quint8), ("QInt8", qint8), ("QInt32", qint32)]
}
LEGACY_MAGIC, LEGACY_PROTOCOL = 119547037146038801333356, 1001


def find(module: str, name: str) -> object | None:
    """Ours for one of PyTorch's names. Where we lack the module, the name is sought in the packages above it."""
    parts = ["rushlight", *module.replace("torch._C._nn", "torch.nn.functional").split(".")[1:]]
    while parts:
        with contextlib.suppress(ImportError, AttributeError):
            return functools.reduce(getattr, name.split("."), importlib.import_module(".".join(parts)))
        parts.pop()
    return None


def module_in_pytorch(obj: object, module: str, name: str) -> str:
    """Where PyTorch keeps something of ours: our path without its private parts, or else the top level."""
    public = ".".join(["torch", *[part for part in module.split(".")[1:] if not part.startswith("_")]])
    candidates = ("torch",) if module.split(".")[1:2] in (["ops"], ["core"]) else (public,)
    return next((candidate for candidate in candidates if find(candidate, name) is obj), module)
