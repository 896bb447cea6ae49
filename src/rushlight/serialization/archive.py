"""The zip archive of a checkpoint: one folder, with the pickle in `data.pkl` and each storage in `data/<key>`."""

from __future__ import annotations

import io
import mmap
import struct
import zipfile
import zlib
from collections.abc import Iterable
from typing import IO

import numpy as np

from ..core.tensor import Array

ALIGNMENT = 64
# The records may unpack to this much in all, or to this many times the archive, whichever is more.
UNPACKED_BYTES, UNPACKED_RATIO = 1 << 30, 100

_HEADER = struct.Struct("<4s22xHH")  # a record's signature, and the lengths of its name and extra field
_CHUNK = 1 << 20


class Damaged(ValueError):
    """Says what is wrong with a file, for `load` to report."""


def fill(memory: Array, file: IO[bytes]) -> int:
    """Read into a vector of bytes, in pieces so that no second copy is held. Returns the checksum."""
    checksum = 0
    for start in range(0, len(memory), _CHUNK):
        part = memory[start : start + _CHUNK].data
        if (file.readinto(part) if hasattr(file, "readinto") else _copy(file, part)) != len(part):
            raise Damaged("it ends in the middle of a tensor")
        checksum = zlib.crc32(part, checksum)
    return checksum


def _copy(file: IO[bytes], part: memoryview) -> int:
    data = file.read(len(part))
    part[: len(data)] = data
    return len(data)


class Reader:
    def __init__(self, file: IO[bytes], mapped: bool) -> None:
        self.file, self.size = file, file.seek(0, io.SEEK_END)
        try:
            self.archive = zipfile.ZipFile(file)
        except zipfile.BadZipFile:
            raise Damaged("its end is missing, as when a download or a save was cut off") from None
        pickles = [name for name in self.archive.namelist() if name.rpartition("/")[2] == "data.pkl"]
        if not pickles:
            raise Damaged("it is a zip archive with no data.pkl in it (unzip it first, if the checkpoint is inside)")
        self.folder = min(pickles, key=len).removesuffix("data.pkl")
        self.records = {info.filename.removeprefix(self.folder): info for info in self.archive.infolist()}
        self.allowance = max(UNPACKED_BYTES, UNPACKED_RATIO * self.size)
        self.map = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8) if mapped else None

    def read(self, name: str) -> Array:
        """A record's bytes."""
        if (info := self.records.get(name)) is None:
            raise Damaged(f"the record {name} is missing")
        self.allowance -= info.file_size
        if self.allowance < 0 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Damaged(
                f"it unpacks to over {UNPACKED_RATIO} times its size, or uses a compression other than deflate"
            )
        if info.compress_type == zipfile.ZIP_DEFLATED:
            with self.archive.open(info) as stream:
                fill(memory := np.empty(info.file_size, np.uint8), stream)
            return memory
        self.file.seek(info.header_offset)
        signature, *lengths = _HEADER.unpack(self.file.read(_HEADER.size))
        start = self.file.seek(sum(lengths), io.SEEK_CUR)
        if signature != b"PK\x03\x04" or start + info.file_size > self.size:
            raise Damaged(f"the record {name} is not where the index says")
        if self.map is not None and start % 16 == 0:  # the kernels need aligned elements
            return self.map[start : start + info.file_size]
        checksum = fill(memory := np.empty(info.file_size, np.uint8), self.file)
        if info.CRC not in (0, checksum):  # PyTorch can be told to write none
            raise Damaged(f"the record {name} fails its checksum")
        return memory


def write(file: IO[bytes], records: Iterable[tuple[str, bytes | memoryview]]) -> None:
    """Write the records uncompressed and aligned, so that they can be mapped."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in records:
            info, is_large = zipfile.ZipInfo(f"archive/{name}"), len(data) > 1 << 30
            assert archive.fp is not None
            start = archive.fp.tell() + _HEADER.size + len(info.filename) + 4 + 20 * is_large
            info.extra = struct.pack(f"<2sH{-start % ALIGNMENT}x", b"FB", -start % ALIGNMENT)
            with archive.open(info, "w", force_zip64=is_large) as stream:
                stream.write(data)
