"""`save`."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from types import FunctionType, NotImplementedType
from typing import IO, ClassVar, cast

from .. import _utils
from ..core import attributes, dtypes
from ..core.geometry import address
from ..core.tensor import Tensor
from ..ops.generator import Generator
from ..storage import TypedStorage, UntypedStorage
from ..types import FileLike
from . import archive, safetensors_format
from .names import (
    LEGACY_MAGIC,
    LEGACY_PROTOCOL,
    STORAGE_TYPES,
    ResultType,
    StorageType,
    module_in_pytorch,
    result_type_of,
)
from .recipes import recipe
from .unpickling import _layout

_STORAGE_NAMES = {kind.dtype: name for name, kind in STORAGE_TYPES.items()}


def _path_in_pytorch(obj: object, module: str, name: str) -> tuple[str, str]:
    if obj is _layout:
        return "torch.serialization", "_get_layout"
    if isinstance(obj, ResultType):
        return "torch.return_types", name
    if module == _utils.__name__:
        return "torch._tensor" if obj is _utils._rebuild_from_type_v2 else "torch._utils", name
    return "torch" if isinstance(obj, StorageType) else module_in_pytorch(obj, module, name), name


class _Pickler(pickle._Pickler):
    """Writes PyTorch's names for ours, and a reference in the place of each storage."""

    def __init__(self, file: IO[bytes], protocol: int, legacy: bool) -> None:
        super().__init__(file, protocol)
        self.legacy = legacy
        self.storages: dict[tuple[int, int, dtypes.dtype], tuple[str, TypedStorage]] = {}

    def persistent_id(self, obj: object) -> tuple[object, ...] | None:
        if not isinstance(obj, (TypedStorage, UntypedStorage)):
            return None
        storage = obj if isinstance(obj, TypedStorage) else TypedStorage(wrap_storage=obj, dtype=dtypes.uint8)
        place = address(storage.untyped()._bytes._data), storage.nbytes(), storage.dtype
        key = self.storages.setdefault(place, (str(len(self.storages)), storage))[0]
        return "storage", StorageType(storage.dtype), key, "cpu", len(storage), *[None] * self.legacy

    def reducer_override(self, obj: object) -> tuple[object, ...] | str | NotImplementedType:  # type: ignore[override]
        if isinstance(obj, Tensor) and type(obj).__reduce_ex__ is Tensor.__reduce_ex__:
            return recipe(obj)
        if isinstance(obj, attributes.device):
            return attributes.device, (obj.type,) if obj.index is None else (obj.type, obj.index)
        if isinstance(obj, attributes.Size):
            return attributes.Size, (tuple(obj),)
        if isinstance(obj, attributes.layout):
            return _layout, (repr(obj),)
        if isinstance(obj, Generator) and not self.legacy:  # the legacy format fills its tensors too late for this
            return Generator, (obj.device,), (obj.initial_seed(), None, obj.get_state())
        if kind := result_type_of(obj):
            return kind, (tuple(cast(Iterable[object], obj)), {})
        if isinstance(obj, ResultType):
            return obj.name
        return _STORAGE_NAMES[obj.dtype] if isinstance(obj, StorageType) else NotImplemented

    def save_global(self, obj: object, name: str | None = None) -> None:
        module, name = getattr(obj, "__module__", None) or "", name or getattr(obj, "__qualname__", "")
        if module.partition(".")[0] != "rushlight":
            super().save_global(obj, name)  # type: ignore[misc]  # the stubs leave out the pickler's steps
            return
        if "<" in name:
            raise pickle.PicklingError(f"save: {name} is a local function, which has no name to save; remove it first")
        home, name = _path_in_pytorch(obj, module, name)
        self.write(pickle.GLOBAL + f"{home}\n{name}\n".encode())  # type: ignore[attr-defined]

    dispatch: ClassVar = {**pickle._Pickler.dispatch, FunctionType: save_global}  # type: ignore[dict-item]


def save(
    obj: object, f: FileLike, pickle_module: object = pickle, pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:  # fmt: skip
    """Write tensors, and whatever else can be pickled, in PyTorch's format. Tensors that share memory still will.

    A path that ends in .safetensors gets that format, which holds a flat dict of tensors. A path is replaced only once
    the new file is whole.

    >>> import io
    >>> torch.save({"step": 3, "weight": torch.ones(2)}, buffer := io.BytesIO())
    >>> torch.load(io.BytesIO(buffer.getvalue()))
    {'step': 3, 'weight': tensor([1., 1.])}
    """
    path = os.fspath(f) if isinstance(f, (str, os.PathLike)) else None
    if path is None and not hasattr(f, "write"):
        raise AttributeError(f"save: cannot write to a {type(f).__name__}; call save(obj, path), or pass a binary file")
    if pickle_module is not pickle:
        raise NotImplementedError(
            f"save: only the standard pickle is supported, not {pickle_module}; drop pickle_module"
        )
    if path is not None and path.endswith(".safetensors"):
        arrays = safetensors_format.arrays_of(obj)
        with _replacing(path) as temporary:
            safetensors_format.write(arrays, temporary)
        return
    pickler = _Pickler(pickled := io.BytesIO(), pickle_protocol, not _use_new_zipfile_serialization)
    pickler.dump(obj)
    write, storages = _write_legacy if pickler.legacy else _write_archive, dict(pickler.storages.values())
    if path is None:
        write(cast(IO[bytes], f), pickled.getvalue(), storages)
        return
    with _replacing(path) as temporary, open(temporary, "wb") as file:
        write(file, pickled.getvalue(), storages)


def _bytes(storage: TypedStorage) -> memoryview:
    return storage.untyped()._bytes._data.data


def _write_archive(file: IO[bytes], pickled: bytes, storages: dict[str, TypedStorage]) -> None:
    records = [(f"data/{key}", _bytes(storage)) for key, storage in storages.items()]
    archive.write(file, [("data.pkl", pickled), ("byteorder", sys.byteorder.encode()), *records, ("version", b"3\n")])


def _write_legacy(file: IO[bytes], pickled: bytes, storages: dict[str, TypedStorage]) -> None:
    system = {
        "protocol_version": LEGACY_PROTOCOL,
        "little_endian": True,
        "type_sizes": {"short": 2, "int": 4, "long": 4},
    }
    file.write(b"".join(pickle.dumps(each, 2) for each in (LEGACY_MAGIC, LEGACY_PROTOCOL, system)))
    file.write(pickled + pickle.dumps(list(storages), 2))
    for storage in storages.values():
        file.write(len(storage).to_bytes(8, "little"))
        file.write(_bytes(storage))


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[str]:
    """A path to write to, which takes the place of `path` if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        yield path
        return
    folder = os.path.dirname(target := os.path.realpath(path))
    if not os.path.isdir(folder):
        raise RuntimeError(f"save: the folder {folder} does not exist; create it first")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(f"save: {path} is read-only; change its permissions, or pick another path")
    temporary = os.path.join(folder, f".{secrets.token_hex(8)}.saving")
    try:
        yield temporary
        with open(temporary, "r+b") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # there may be no old file, or no modes on this file system
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
