"""`load`: checking its arguments, and telling what a file is."""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
from collections.abc import Callable, Mapping
from typing import IO, Any, cast

from ..core.arguments import warn
from ..core.attributes import CPU, META, as_device, device
from ..core.devices import chosen_default
from ..types import FileLike
from . import archive, legacy_format, safetensors_format, tar_format
from .errors import CheckpointError, Damaged, NotTheFile, Refused, Unsupported
from .storages import MapLocation
from .streams import Source, source_of
from .unpickling import Unpickle, unpickle

_FORCE, _FORCE_NOT = "TORCH_FORCE_WEIGHTS_ONLY_LOAD", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer, not the weights; fetch them with `git lfs pull`",
    b"<": "an HTML or XML page, probably the error of a failed download; check the link, and download it again",
    b"{": "JSON text, perhaps the error of a failed download; check the link, or read it with json",
    b"\x1f\x8b": "compressed with gzip; unpack it first, or pass gzip.open(path)",
    b"bzh": "compressed with bzip2; unpack it first, or pass bz2.open(path)",
    b"\xfd7zxz": "compressed with xz; unpack it first, or pass lzma.open(path)",
    b"\x93numpy": "a NumPy array; read it with numpy.load",
    b"gguf": "in the GGUF format; get the model as .safetensors or .pt",
}


def load(
    f: FileLike, map_location: MapLocation = None, pickle_module: object = None, *, weights_only: bool | None = None,
    mmap: bool | None = None, **pickle_load_args: object,
) -> Any:  # fmt: skip
    """Read what `save` wrote, here or in PyTorch, or a .safetensors file. Tensors from a GPU come to the CPU.

    By default the file may hold only tensors and plain containers, and can run no code; `weights_only=False` trusts it
    fully. With `mmap`, tensors are read from the file as they are used, and writing to them leaves the file alone.
    """
    path = os.fspath(f) if isinstance(f, (str, os.PathLike)) else None
    if path is None and not hasattr(f, "read"):
        raise TypeError(f"load: got a {type(f).__name__}; pass a path or a binary file, such as io.BytesIO(data)")
    if mmap and path is None:
        raise ValueError("load: mmap=True needs a path, not a file object; pass the path")
    unknown = pickle_load_args.keys() - {"encoding", "errors", "fix_imports"}
    if unknown and pickle_module in (None, pickle):
        raise TypeError(f"load() got an unexpected keyword argument {unknown.pop()!r}")
    is_mapped = bool(mmap)
    if isinstance(map_location, (str, device)):
        if as_device("load", map_location) is META and path is not None:  # then no value is ever read
            is_mapped = os.path.isfile(path) and os.path.getsize(path) > 0
    elif not (map_location is None or callable(map_location) or isinstance(map_location, Mapping)):
        raise TypeError(f'load: map_location is {map_location!r}; pass "cpu", a dict or a function')
    guarded = _is_guarded(weights_only, pickle_module)
    read_pickle = functools.partial(unpickle, guarded=guarded, module=pickle_module, options=pickle_load_args)
    label = path or getattr(f, "name", "the file")
    with (
        contextlib.nullcontext(cast(IO[bytes], f)) if path is None else open(path, "rb") as file,
        source_of(file, is_mapped) as source,
        CPU if chosen_default() else contextlib.nullcontext(),
    ):
        try:
            read = _reader_for(label, source.part(source.tell(), source.end).read(512), bool(mmap))
            return read(source, read_pickle, map_location)
        except (Refused, CheckpointError, ImportError):
            raise
        except NotTheFile as carrier:
            carried = carrier.error
        except NotImplementedError as error:
            raise Unsupported(f"load: {label} holds what rushlight cannot rebuild: {error}") from error
        except Exception as error:
            cause = error if isinstance(error, (Damaged, pickle.UnpicklingError)) else repr(error)
            raise CheckpointError(f"load: {label} is damaged: {cause}; get a fresh copy of it") from error
        raise carried


def _is_guarded(weights_only: bool | None, pickle_module: object) -> bool:
    """One variable of the environment overrides the caller, and the other only the default."""
    force, force_not = (os.environ.get(name, "").lower() in ("1", "y", "yes", "true") for name in (_FORCE, _FORCE_NOT))
    if force and force_not:
        raise RuntimeError(f"load: both {_FORCE} and {_FORCE_NOT} are set; unset one of them")
    if force_not and weights_only is None:
        warn(f"load: {_FORCE_NOT} is set, so the file may run any code; pass weights_only to decide for this call")
    guarded = force or (not force_not and pickle_module is None if weights_only is None else bool(weights_only))
    if guarded and pickle_module not in (None, pickle):
        cause = _FORCE if force else "weights_only=True"
        raise RuntimeError(f"load: {cause} rules out a pickle_module, which could run any code; drop one of the two")
    return guarded


def _reader_for(label: str, head: bytes, mapped: bool) -> Callable[[Source, Unpickle, MapLocation], object]:
    if safetensors_format.starts(head):  # it starts with a length, which can look like any signature
        return safetensors_format.read
    if head.startswith(b"PK"):
        return archive.read
    if legacy_format.starts(head) or tar_format.starts(head):
        if mapped:
            raise CheckpointError(f"load: {label} is in a legacy format, which cannot be mapped; drop mmap=True")
        return legacy_format.read if legacy_format.starts(head) else tar_format.read
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    what = next((what for start, what in _IMPOSTORS.items() if text.startswith(start)), None)
    if head[:1] == b"\x80" and len(head) > 14:
        what = "a plain pickle, not a checkpoint; if you trust it, read it with pickle.load"
    if not head:
        what = "empty; save or download it again, and seek(0) a buffer that was just written"
    raise CheckpointError(
        f"load: {label} is {what or f'no checkpoint, or cut off: it starts with {head[:16]!r}; check the path'}"
    )
