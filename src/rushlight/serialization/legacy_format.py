"""The format of PyTorch before 1.6: five pickles in a row, and then the storages."""

from __future__ import annotations

import pickle

from ..core import dtypes
from ..core.tensor import Array
from ..storage import TypedStorage, to_native_order
from .errors import Damaged
from .names import resolve
from .storages import MapLocation, Reference, Storages, dtype_of, text
from .streams import Sink, Source
from .survey import Name, Survey
from .unpickling import Unpickle, plain_value

_MAGIC, _PROTOCOL = 119547037146038801333356, 1001
_SYSTEM = {"protocol_version": _PROTOCOL, "little_endian": True, "type_sizes": {"short": 2, "int": 4, "long": 4}}


def starts(head: bytes) -> bool:
    return (head[:1] == b"\x80" and _MAGIC.to_bytes(10, "little") in head[:32]) or head.startswith(b"L%d" % _MAGIC)


def read_storage(source: Source, dtype: dtypes.dtype) -> Array:
    length = int.from_bytes(source.take(8).tobytes(), "little")
    return to_native_order(source.take(length * dtype.itemsize), dtype, "little")


def read(source: Source, unpickle: Unpickle, map_location: MapLocation) -> object:
    """Objects are computed from the storages, so those are read first. Only the pickle knows their element sizes."""
    _, protocol, _ = [plain_value(source) for _ in range(3)]
    start = source.tell()
    (survey := Survey(source)).load()
    pickled = source.part(start, source.tell()).read()
    kinds = {each.key: each.kind for each in map(Reference.parse, reversed(survey.references)) if each}
    keys = plain_value(source)
    if protocol != _PROTOCOL or not isinstance(keys, list) or sorted(map(text, keys)) != sorted(kinds):
        raise Damaged("its list of storages does not match its tensors")
    blocks = {}
    for key in keys:
        kind = kinds[key]
        blocks[key] = read_storage(source, dtype_of(resolve(*kind) if isinstance(kind, Name) else kind))

    def fetch(key: str, size: int, dtype: dtypes.dtype) -> Array:
        if len(memory := blocks.pop(key)) != size:
            raise Damaged(f"storage {key} has the wrong length")
        return memory

    return unpickle(pickled, Storages(fetch, map_location))


def write(sink: Sink, pickled: bytes, storages: dict[str, TypedStorage]) -> None:
    sink.write(b"".join(pickle.dumps(each, 2) for each in (_MAGIC, _PROTOCOL, _SYSTEM)))
    sink.write(pickled + pickle.dumps(list(storages), 2))
    for storage in storages.values():
        sink.write(len(storage).to_bytes(8, "little"))
        sink.write(storage.untyped().__buffer__(0))
