"""`load`: telling what a file is, and finding the storages that its pickle refers to."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeAlias, cast

import numpy as np

from ..core import dtypes
from ..core.attributes import device, require_cpu
from ..core.tensor import Array, wrap
from ..storage import TypedStorage, UntypedStorage
from ..types import FileLike
from . import archive, safetensors_format
from .archive import Damaged
from .names import LEGACY_MAGIC, LEGACY_PROTOCOL, StorageType
from .unpickling import Guarded, Refused, Trusting

MapLocation: TypeAlias = Callable[[UntypedStorage, str], object] | device | str | Mapping[str, str] | None
Unpickle: TypeAlias = Callable[[IO[bytes], Callable[[object], object]], object]


class CheckpointError(RuntimeError, pickle.UnpicklingError, EOFError):
    """A file is no whole checkpoint. PyTorch raises one of these three, depending on where it notices."""


_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer, not the weights; fetch them with `git lfs pull`",
    b"<": "an HTML or XML page, probably the error of a failed download; check the link, and download it again",
    b"{": "JSON text, perhaps the error of a failed download; check the link, or read it with json",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x93numpy": "a NumPy array; read it with numpy.load",
    b"gguf": "in the GGUF format; get the model as .safetensors or .pt",
}


def load(
    f: FileLike, map_location: MapLocation = None, pickle_module: object = None, *, weights_only: bool | None = None,
    mmap: bool | None = None, **pickle_load_args: str,
) -> Any:  # fmt: skip
    """Read what `save` wrote, here or in PyTorch, or a .safetensors file. Every tensor comes to the CPU.

    By default the file may hold only tensors and plain containers, and can run no code; `weights_only=False` trusts it
    fully. With `mmap`, tensors are read from the file as they are used, and writing to them leaves the file alone.
    """
    path = os.fspath(f) if isinstance(f, (str, os.PathLike)) else None
    if path is None and not hasattr(f, "read"):
        raise TypeError(f"load: got a {type(f).__name__}; pass a path or a binary file, such as io.BytesIO(data)")
    if mmap and path is None:
        raise ValueError("load: mmap=True needs a path, not a file object; pass the path")
    if pickle_module not in (None, pickle):
        raise NotImplementedError(
            f"load: only the standard pickle is supported, not {pickle_module}; drop pickle_module"
        )
    if unknown := pickle_load_args.keys() - {"encoding", "errors", "fix_imports"}:
        raise TypeError(f"load() got an unexpected keyword argument {unknown.pop()!r}")
    if isinstance(map_location, (str, device)):
        require_cpu("load", map_location)
    elif not (map_location is None or callable(map_location) or isinstance(map_location, Mapping)):
        raise TypeError(f'load: map_location is {map_location!r}; pass "cpu", a dict or a function')
    unpickler = Trusting if weights_only is False or (weights_only is None and pickle_module) else Guarded

    def unpickle(file: IO[bytes], storages: Callable[[object], object]) -> object:
        return unpickler(file, storages, **pickle_load_args).load()

    label = path or getattr(f, "name", "the file")
    with contextlib.nullcontext(cast(IO[bytes], f)) if path is None else open(path, "rb") as given:
        file = given if given.seekable() else io.BytesIO(given.read())
        start, head = file.tell(), file.read(64)
        if isinstance(head, str):
            raise TypeError(f'load: {label} is open as text; open it with "rb"')
        file.seek(start)
        reader = _reader_for(label, head, path, bool(mmap))
        try:
            return reader(file, unpickle, map_location)
        except (Refused, CheckpointError, ImportError):
            raise
        except Exception as error:
            if unpickler is Trusting and not isinstance(error, (Damaged, pickle.UnpicklingError, EOFError)):
                raise  # from the file's own classes, for all we know
            cause = error if isinstance(error, (Damaged, pickle.UnpicklingError)) else repr(error)
            raise CheckpointError(f"load: {label} is damaged: {cause}; get a fresh copy of it") from error


def _reader_for(
    label: str, head: bytes, path: str | None, mapped: bool
) -> Callable[[IO[bytes], Unpickle, MapLocation], object]:
    if head.startswith(b"PK"):
        return functools.partial(_read_archive, label, mapped)
    if head[6:9] == b"\0\0{":
        return functools.partial(_read_safetensors, path, mapped)
    if head[:1] == b"\x80" and LEGACY_MAGIC.to_bytes(10, "little") in head:
        if mapped:
            raise CheckpointError(f"load: {label} is in the legacy format, which cannot be mapped; drop mmap=True")
        return _read_legacy
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    what = next((what for start, what in _IMPOSTORS.items() if text.startswith(start)), None)
    if head[:1] == b"\x80" and len(head) > 14:
        what = "a plain pickle, or damaged; if you trust it, read it with pickle.load"
    if not head:
        what = "empty; save or download it again, and seek(0) a buffer that was just written"
    raise CheckpointError(
        f"load: {label} is {what or f'no checkpoint, or cut off: it starts with {head[:16]!r}; check the path'}"
    )


class _Storages:
    """Answers a pickle's references. All references to one key share one block of memory."""

    def __init__(self, fetch: Callable[[str, int, dtypes.dtype], Array], map_location: MapLocation) -> None:
        self.fetch, self.map_location = fetch, map_location
        self.by_key: dict[str, TypedStorage] = {}

    def __call__(self, reference: object) -> object:
        match reference:
            case ("module", kind, *_):  # the legacy format keeps the source of a model's classes beside them
                return kind
            case (_, StorageType(dtype), str(key), str(location), int(count), *window) if count >= 0:
                if key not in self.by_key:
                    memory = UntypedStorage._over(wrap(self.fetch(key, count * dtype.itemsize, dtype)))
                    placed = _located(memory, location, self.map_location)
                    self.by_key[key] = TypedStorage(wrap_storage=placed, dtype=dtype)
                memory = self.by_key[key].untyped()
                match window:
                    case [(_, int(start), int(length))]:  # in the oldest files, a storage can be part of another
                        part = memory._bytes.narrow(0, start * dtype.itemsize, length * dtype.itemsize)
                        memory = UntypedStorage._over(part)
                return TypedStorage(wrap_storage=memory, dtype=dtype)
        raise Damaged("a tensor refers to its memory in an unknown way")


def _located(memory: UntypedStorage, location: str, map_location: MapLocation) -> UntypedStorage:
    if callable(map_location):
        return placed if isinstance(placed := map_location(memory, location), UntypedStorage) else memory
    if isinstance(map_location, Mapping) and device(target := map_location.get(location, "cpu")).type != "cpu":
        raise CheckpointError(f'load: map_location sends {location} to {target}; rushlight has only "cpu"')
    return memory


def _to_native_order(memory: Array, dtype: dtypes.dtype, order: str) -> Array:
    if order != sys.byteorder:
        memory.view(f"u{dtype.to_real().itemsize}").byteswap(inplace=True)
    return memory


def _read_archive(label: str, mapped: bool, file: IO[bytes], unpickle: Unpickle, map_location: MapLocation) -> object:
    reader = archive.Reader(file, mapped)
    if "constants.pkl" in reader.records:
        raise CheckpointError(
            f"load: {label} is a TorchScript archive, whose code rushlight cannot run; in PyTorch, save "
            "torch.jit.load(path).state_dict(), and load that into the model's Python class"
        )
    order = reader.read("byteorder").tobytes().decode() if "byteorder" in reader.records else "little"
    if order not in ("little", "big"):
        raise Damaged(f"its byte order is {order[:20]!r}")

    def fetch(key: str, size: int, dtype: dtypes.dtype) -> Array:
        if len(memory := reader.read(f"data/{key}")) < size:
            raise Damaged(f"the record data/{key} has {len(memory)} bytes, and needs {size}")
        return _to_native_order(memory[:size], dtype, order)

    return unpickle(io.BytesIO(reader.read("data.pkl").data), _Storages(fetch, map_location))


def _read_safetensors(
    path: str | None, mapped: bool, file: IO[bytes], unpickle: Unpickle, map_location: MapLocation
) -> object:
    tensors = safetensors_format.mapped(path) if path and mapped else safetensors_format.read(path or file.read())
    for x in tensors.values():
        if (placed := _located(memory := x.untyped_storage(), "cpu", map_location)) is not memory:
            x.set_(placed, 0, x.shape)
    return tensors


class _Bounded(io.RawIOBase):
    """A file that asks for no more than it has left, whatever length a damaged pickle claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, start = file, file.tell()
        self.end = file.seek(0, io.SEEK_END)
        file.seek(start)

    def read(self, size: int = -1) -> bytes:
        return self.file.read(size if size < 1 << 16 else min(size, self.end - self.file.tell()))


def _read_legacy(file: IO[bytes], unpickle: Unpickle, map_location: MapLocation) -> object:
    """Five pickles, and then the storages. So the tensors are made first, and their memory is filled last."""
    bounded = _Bounded(file)
    room = bounded.end - file.tell()

    def allocate(key: str, size: int, dtype: dtypes.dtype) -> Array:
        nonlocal room
        if (room := room - size) < 0:
            raise Damaged("its tensors need more bytes than it has, as when a download or a save was cut off")
        return blocks.setdefault(key, np.zeros(size, np.uint8))

    blocks: dict[str, Array] = {}
    storages = _Storages(allocate, map_location)
    _, protocol, _, result, keys = [unpickle(cast(IO[bytes], bounded), storages) for _ in range(5)]
    if protocol != LEGACY_PROTOCOL or not isinstance(keys, list) or sorted(keys) != sorted(blocks):
        raise Damaged("its list of storages does not match its tensors")
    for key in keys:
        if int.from_bytes(file.read(8), "little") != len(storage := storages.by_key[key]):
            raise Damaged(f"storage {key} has the wrong length")
        archive.fill(blocks[key], file)
        _to_native_order(blocks[key], storage.dtype, "little")
    return result
