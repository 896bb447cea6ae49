"""PyTorch's first format, and that of its first model zoo: a tar of storages, tensors and a pickle."""

from __future__ import annotations

import struct
import tarfile

from .._utils import _rebuild_tensor
from ..core.tensor import Tensor
from ..ops.create import empty
from ..storage import TypedStorage
from .errors import CheckpointError, Damaged
from .legacy_format import read_storage
from .storages import MapLocation, dtype_of, located, part_of, text
from .streams import Source
from .unpickling import Unpickle, plain_value


def starts(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def read(source: Source, unpickle: Unpickle, map_location: MapLocation) -> object:
    with tarfile.open(fileobj=source, mode="r:") as tar:
        members = {each.name: source.part(each.offset_data, each.offset_data + each.size) for each in tar}
    if not members.keys() & {"sys_info", "pickle", "tensors", "storages"}:
        raise CheckpointError(
            f"load: the file is a tar archive of {list(members)[:3]}; unpack it first, if the checkpoint is inside"
        )
    storages = _storages(members["storages"], map_location)
    objects: dict[int, object] = {**storages, **_tensors(members["tensors"], storages)}

    def referred(reference: object) -> object:
        # A model's class comes with its source.
        return reference[0] if isinstance(reference, tuple) else objects[int(text(reference))]

    return unpickle(members["pickle"].read(), referred)


def _count(source: Source) -> int:
    if not isinstance(count := plain_value(source), int):
        raise Damaged("a table in it has no length")
    return count


def _storages(source: Source, map_location: MapLocation) -> dict[int, TypedStorage]:
    storages = {}
    for _ in range(_count(source)):
        key, location, kind = plain_value(source)
        memory = located(read_storage(source, dtype := dtype_of(kind)), text(location), map_location)
        storages[key] = TypedStorage(wrap_storage=memory, dtype=dtype)
    for key, whole, start, length in plain_value(source):
        storages[key] = part_of(storages[whole], start, length)
    return storages


def _tensors(source: Source, storages: dict[int, TypedStorage]) -> dict[int, Tensor]:
    tensors = {}
    for _ in range(_count(source)):
        key, storage, kind = plain_value(source)
        (ndim,) = struct.unpack("<i4x", source.read(8))
        *geometry, offset = struct.unpack(f"<{2 * ndim + 1}q", source.read(8 * (2 * ndim + 1)))
        size, stride = geometry[:ndim], geometry[ndim:]
        tensors[key] = _rebuild_tensor(storages[storage], offset, size, stride) if ndim else empty(0, dtype=kind.dtype)
    return tensors
