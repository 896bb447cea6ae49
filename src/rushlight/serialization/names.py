"""A pickle names its classes and functions. A checkpoint uses PyTorch's names, so that either library can read it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from typing import NamedTuple

from ..core import dtypes
from ..ops.copy import LEGACY_TYPES
from ..variants.quantized import qint8, qint32, quint8


class StorageType(NamedTuple):
    """What `torch.FloatStorage` and its kin mean in a checkpoint."""

    dtype: dtypes.dtype


class ResultType(NamedTuple):
    """What `torch.return_types.max` and its kin mean in a checkpoint, where they take all their fields as one tuple."""

    name: str

    def __call__(self, fields: tuple[object, ...], hidden_fields: object = None) -> tuple[object, ...]:
        if not isinstance(fields, tuple) or (kind := _result_types().get(self.name)) is None:
            raise TypeError(f"there is no return type {self.name} that is made of a {type(fields).__name__}")
        return kind(*fields)


def _result_types() -> dict[str, type]:
    from .. import return_types  # it loads all of linalg

    return {name: kind for name, kind in vars(return_types).items() if isinstance(kind, type) and name.islower()}


def result_type_of(obj: object) -> ResultType | None:
    if not isinstance(obj, tuple) or not type(obj).__module__.startswith(("rushlight.ops.", "rushlight.linalg.")):
        return None
    return next((ResultType(name) for name, kind in _result_types().items() if kind is type(obj)), None)


STORAGE_TYPES = {f"{name}Storage": StorageType(dtype) for name, dtype in LEGACY_TYPES.items() if name[0] != "U"}
STORAGE_TYPES |= {
    f"{name}Storage": StorageType(each) for name, each in [("QUInt8", quint8), ("QInt8", qint8), ("QInt32", qint32)]
}
LEGACY_MAGIC, LEGACY_PROTOCOL = 119547037146038801333356, 1001


def find(module: str, name: str) -> object | None:
    """Ours for one of PyTorch's names. Where we lack the module, the name is sought in the packages above it."""
    if (module, name) == ("torch._C", "_VariableFunctionsClass"):  # PyTorch pickles `tanh` as an attribute of this
        return sys.modules["rushlight"]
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
