"""`save`."""

from __future__ import annotations

import contextlib
import io
import os
import pathlib
import pickle
import secrets
import stat
from collections.abc import Iterator
from typing import IO, cast

from ..storage import TypedStorage
from ..types import FileLike
from . import archive, legacy_format, pickling, safetensors_format
from .streams import Sink


def save(
    obj: object, f: FileLike, pickle_module: object = pickle, pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:  # fmt: skip
    """Write tensors, and whatever else can be pickled, in PyTorch's format. Tensors that share memory still will.

    A path that ends in .safetensors gets that format, which holds a flat dict of tensors. A path is replaced only once
    the new file is whole. A file object needs only `write`. `pickle_module` may be dill or cloudpickle, for lambdas.

    >>> import io
    >>> torch.save({"step": 3, "weight": torch.ones(2)}, buffer := io.BytesIO())
    >>> torch.load(io.BytesIO(buffer.getvalue()))
    {'step': 3, 'weight': tensor([1., 1.])}
    """
    path = os.fspath(f) if isinstance(f, (str, os.PathLike)) else None
    if path is None and not hasattr(f, "write"):
        raise AttributeError(f"save: cannot write to a {type(f).__name__}; call save(obj, path), or pass a binary file")
    if isinstance(f, io.TextIOBase):
        raise TypeError(f'save: {getattr(f, "name", "the file")} is open as text; open it with "wb"')
    if path is not None and path.endswith(".safetensors"):
        arrays = safetensors_format.arrays_of(obj)
        with _replacing(path) as temporary:
            safetensors_format.write(arrays, temporary)
        return
    legacy = not _use_new_zipfile_serialization
    pickled, storages = pickling.pickled(obj, pickle_module, pickle_protocol, legacy)
    if path is None:
        _write(Sink(cast(IO[bytes], f)), pickled, storages, legacy)
        return
    with _replacing(path) as temporary, open(temporary, "wb") as file:
        _write(Sink(file), pickled, storages, legacy)


def _write(sink: Sink, pickled: bytes, storages: dict[str, TypedStorage], legacy: bool) -> None:
    if legacy:
        legacy_format.write(sink, pickled, storages)
    else:
        archive.write(sink, archive.records_of(pickled, storages))
    sink.flush()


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
        pathlib.Path(temporary).touch(0o600 if os.path.exists(target) else 0o666, exist_ok=False)
        # That of the old file, or else what the umask gives. The safetensors package would set one of its own.
        mode = stat.S_IMODE(os.stat(target if os.path.exists(target) else temporary).st_mode)
        yield temporary
        with open(temporary, "r+b") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):  # there may be no modes on this file system
            os.chmod(temporary, mode)
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
