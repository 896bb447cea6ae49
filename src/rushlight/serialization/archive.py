"""The zip archive of a checkpoint: one folder, with the pickle in `data.pkl` and each storage in `data/<key>`."""

from __future__ import annotations

import io
import struct
import sys
import zipfile
import zlib
from collections.abc import Iterable
from typing import IO, cast

from ..core import dtypes
from ..core.tensor import Array
from ..storage import TypedStorage, to_native_order
from .errors import CheckpointError, Damaged, Unsupported
from .storages import MapLocation, Storages
from .streams import Sink, Source, read_array
from .unpickling import Unpickle

SIGNATURE = b"PK\x03\x04"
ALIGNMENT = 64
# The records may unpack to this much in all, or to this many times the archive, whichever is more.
UNPACKED_BYTES, UNPACKED_RATIO = 1 << 30, 100

_HEADER = struct.Struct("<4s22xHH")  # a record's signature, and the lengths of its name and extra field


def open_zip(source: Source) -> zipfile.ZipFile:
    """The archive that starts here, which the source moves past.

    An archive's index is at its end. So where several were appended to one file, they are found from the last back.
    """
    start, end = source.tell(), source.end
    while True:
        try:
            archive = zipfile.ZipFile(source.part(start, end))
        except zipfile.BadZipFile:
            raise Damaged("its end is missing, as when a download or a save was cut off") from None
        if not start < (first := min([info.header_offset for info in archive.infolist()], default=start)) < end:
            break
        end = first
    if sum(info.file_size for info in archive.infolist()) > max(UNPACKED_BYTES, UNPACKED_RATIO * (end - start)):
        raise Unsupported(
            f"load: the archive unpacks to over {UNPACKED_RATIO} times its size; if you trust it, zip it again without "
            "compression"
        )
    for info in archive.infolist():
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.flag_bits & 1:
            raise Unsupported("load: the archive is encrypted, or not compressed with deflate; zip it again plainly")
    source.seek(end)
    return archive


def only_member(file: IO[bytes]) -> IO[bytes] | None:
    """The file inside, if this is a zip of just one."""
    if file.read(len(SIGNATURE)) != SIGNATURE:
        return None
    try:
        archive = open_zip(Source(file, 0, file.seek(0, io.SEEK_END)))
    except Damaged:
        return None  # for `load` to report
    members = [info for info in archive.infolist() if not info.is_dir()]
    return archive.open(members[0]) if len(members) == 1 else None


class _Records:
    def __init__(self, source: Source) -> None:
        self.archive, self.source = open_zip(source), source.part(0, source.tell())
        names = self.archive.namelist()
        if not (pickles := [name for name in names if name.rpartition("/")[2] == "data.pkl"]):
            raise CheckpointError(
                f"load: the file is a zip archive of {names[:3]}, with no data.pkl; unzip it first, if the checkpoint "
                "is inside"
            )
        folder = min(pickles, key=len).removesuffix("data.pkl")
        self.by_name = {info.filename.removeprefix(folder): info for info in self.archive.infolist()}

    def read(self, name: str) -> Array:
        if (info := self.by_name.get(name)) is None:
            raise Damaged(f"the record {name} is missing")
        if info.compress_type == zipfile.ZIP_DEFLATED:
            with self.archive.open(info) as stream:
                return read_array(stream, info.file_size)
        self.source.seek(info.header_offset)
        signature, *lengths = _HEADER.unpack(self.source.read(_HEADER.size))
        if signature != SIGNATURE:
            raise Damaged(f"the record {name} is not where the index says")
        self.source.seek(sum(lengths), io.SEEK_CUR)
        memory = self.source.take(info.file_size)
        # PyTorch can be told to write no checksums, and checking a mapped record would read it.
        if info.CRC and memory.flags.owndata and zlib.crc32(memory.data) != info.CRC:
            raise Damaged(f"the record {name} fails its checksum")
        return memory


def read(source: Source, unpickle: Unpickle, map_location: MapLocation) -> object:
    records = _Records(source)
    if "constants.pkl" in records.by_name:
        raise Unsupported(
            "load: the file is a TorchScript archive, whose code rushlight cannot run; in PyTorch, save "
            "torch.jit.load(path).state_dict(), and load that into the model's Python class"
        )
    order = records.read("byteorder").tobytes().decode() if "byteorder" in records.by_name else "little"
    if order not in ("little", "big"):
        raise Damaged(f"its byte order is {order[:20]!r}")

    def fetch(key: str, size: int, dtype: dtypes.dtype) -> Array:
        if len(memory := records.read(f"data/{key}")) < size:
            raise Damaged(f"the record data/{key} has {len(memory)} bytes, and needs {size}")
        return to_native_order(memory[:size], dtype, order)

    return unpickle(records.read("data.pkl").tobytes(), Storages(fetch, map_location))


def records_of(pickled: bytes, storages: dict[str, TypedStorage]) -> list[tuple[str, bytes | memoryview]]:
    data = [(f"data/{key}", storage.untyped().__buffer__(0)) for key, storage in storages.items()]
    return [("data.pkl", pickled), ("byteorder", sys.byteorder.encode()), *data, ("version", b"3\n")]


def write(sink: Sink, records: Iterable[tuple[str, bytes | memoryview]]) -> None:
    """Write the records uncompressed and aligned, so that they can be mapped."""
    with zipfile.ZipFile(cast(IO[bytes], sink), "w") as archive:
        for name, data in records:
            info, is_large = zipfile.ZipInfo(f"archive/{name}"), len(data) > 1 << 30
            start = sink.tell() + _HEADER.size + len(info.filename) + 4 + 20 * is_large
            info.extra = struct.pack(f"<2sH{-start % ALIGNMENT}x", b"FB", -start % ALIGNMENT)
            with archive.open(info, "w", force_zip64=is_large) as stream:
                stream.write(data)
