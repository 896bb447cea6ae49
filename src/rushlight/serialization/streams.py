"""The caller's file, which may offer little more than `read` or `write`, as one that the formats can rely on."""

from __future__ import annotations

import contextlib
import errno
import io
import mmap
import os
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

import numpy as np

from ..core.tensor import Array
from .errors import Damaged, not_the_file

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_CHUNK = 1 << 20
_DECOMPRESSORS = ("gzip", "bz2", "lzma", "zipfile", "compression")  # the modules whose files seek by starting over


class _Prefix(io.RawIOBase):
    """The first `end` bytes of a file."""

    def __init__(self, file: IO[bytes], end: int) -> None:
        self.file, self.end, self.position = file, end, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self.position, self.end)[whence]) < 0:
            raise OSError(errno.EINVAL, "a position before the start")
        self.position = position
        return position

    def readinto(self, buffer: WriteableBuffer) -> int:
        if not (size := min(len(view := memoryview(buffer)), max(self.end - self.position, 0))):
            return 0
        with not_the_file():
            self.file.seek(self.position)
            if hasattr(self.file, "readinto"):
                count: int = self.file.readinto(view[:size])
            else:  # in pieces, so that no second copy is held
                count = len(data := self.file.read(min(size, _CHUNK)))
                view[:count] = data
        self.position += count
        return count


class Source(io.BufferedReader):
    """A file from `start` up to `end`. It allocates no more than it has left, whatever length a damaged file claims."""

    def __init__(self, file: IO[bytes], start: int, end: int, mapping: Array | None = None) -> None:
        super().__init__(_Prefix(file, end))
        self.file, self.end, self.mapping = file, end, mapping
        self.seek(start)

    def part(self, start: int, end: int) -> Source:
        return Source(self.file, start, min(end, self.end), self.mapping)

    def left(self) -> int:
        return max(self.end - self.tell(), 0)

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size if size is None or size < _CHUNK else min(size, self.left()))

    def take(self, size: int, alignment: int = 16) -> Array:
        """The next bytes. They are a view of the mapping if there is one and they are aligned, as the kernels need."""
        if not 0 <= size <= self.left():
            raise Damaged("it ends in the middle of a tensor, as when a download or a save was cut off")
        if self.mapping is not None and (start := self.tell()) % alignment == 0:
            return self.mapping[start : self.seek(size, io.SEEK_CUR)]
        return read_array(self, size)


def read_array(file: IO[bytes], size: int) -> Array:
    """Read in pieces, so that a file that unpacks as it goes holds no second copy."""
    with not_the_file():
        memory = np.empty(size, np.uint8)
    for start in range(0, size, _CHUNK):
        if file.readinto(part := memory[start : start + _CHUNK].data) != len(part):  # type: ignore[attr-defined]
            raise Damaged("it ends in the middle of a tensor")
    return memory


@contextlib.contextmanager
def source_of(file: IO[bytes], mapped: bool) -> Iterator[Source]:
    """The rest of a file. If the file can seek, it ends up behind what was read, where another checkpoint may start."""
    if isinstance(file.read(0), str):
        raise TypeError(f'load: {getattr(file, "name", "the file")} is open as text; open it with "rb"')
    can_seek = file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")
    if can_seek and type(file).__module__.partition(".")[0] not in _DECOMPRESSORS:
        start = file.tell()
        file.seek(0, io.SEEK_END)
        source = Source(file, start, file.tell())
        if mapped and source.end:
            source.mapping = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    else:
        source = Source(io.BytesIO(data := file.read()), 0, len(data))
    yield source
    if can_seek and source.file is file:
        file.seek(source.tell())
    elif can_seek and source.left():
        file.seek(-source.left(), io.SEEK_CUR)


class Sink:
    """Writes forward only, and counts from its own start: a file may be appended to, compressed, or have a header."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.position = file, 0

    def tell(self) -> int:
        return self.position

    def write(self, data: ReadableBuffer) -> int:
        size = len(rest := memoryview(data))
        while rest:
            count: int | None = self.file.write(data if len(rest) == size else rest)
            if not isinstance(self.file, io.RawIOBase) or (count is None and _blocks(self.file)):
                break  # only a raw file takes part of what it is given, and others may return anything
            if not count:
                raise BlockingIOError(errno.EAGAIN, "save: the file takes no more bytes for now; make it blocking")
            rest = rest[count:]
        self.position += size
        return size

    def flush(self) -> None:
        if hasattr(self.file, "flush"):
            self.file.flush()


def _blocks(file: io.RawIOBase) -> bool:
    try:
        return os.get_blocking(file.fileno())
    except OSError:  # it has no descriptor
        return True
