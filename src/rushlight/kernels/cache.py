"""Compiled code on disk: one checksummed object file per kernel, signature and instruction set.

numba's own cache shares an index between signatures without a lock, misses edits to helpers in other files, and
raises on a damaged or unwritable file. Here a name covers everything that the code depends on, a file appears
atomically, and any failure only costs a compilation.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size
LIMIT = 128 << 20
_STORES_PER_TRIM = 200
_stores = itertools.count()


def load(name: str) -> bytes | None:
    """What `store` saved under `name`, if it is still whole."""
    try:
        content = (_folder() / name).read_bytes()
    except OSError:
        return None
    digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return payload if digest == _checksum(name, payload) else None


def store(name: str, payload: bytes) -> None:
    """Save `payload`, if the folder takes it."""
    with contextlib.suppress(OSError), _draft() as draft:
        draft.write_bytes(_checksum(name, payload) + payload)
        draft.replace(draft.with_name(name))
        if next(_stores) % _STORES_PER_TRIM == 0:
            _trim(draft.parent)


def _trim(folder: Path) -> None:
    """Delete the kernels that were used longest ago, until the rest fit the limit."""
    files = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.name.endswith((".kernel", ".draft"))]
    room = LIMIT
    for status, path in sorted(files, key=lambda file: -max(file[0].st_atime, file[0].st_mtime)):
        if (room := room - max(status.st_size, 4096)) < 0:
            os.unlink(path)


def writable_folder() -> Path:
    """Where `store` would save. Raises OSError if it could not."""
    with _draft() as draft:
        return draft.parent


def file_name(kernel: str, circumstances: object) -> str:
    """A name that changes with any kernel source, the interpreter, and the repr of `circumstances`."""
    key = f"{_source_digest()} {sys.implementation.cache_tag} {circumstances!r}"
    return f"{kernel}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


@functools.cache
def _source_digest() -> str:
    from importlib.resources import files

    digest, waiting = hashlib.sha256(), [files(__package__)]
    while waiting:
        if (entry := waiting.pop()).name.endswith((".py", ".pyc")):
            digest.update(entry.read_bytes())
        elif entry.is_dir() and entry.name != "__pycache__":
            waiting += sorted(entry.iterdir(), key=str)
    return digest.hexdigest()


@contextlib.contextmanager
def _draft() -> Iterator[Path]:
    """A new file in the cache. `tempfile` will not do: where Windows denies access, it tries 2**31 other names."""
    draft = _folder() / f"{os.urandom(16).hex()}.draft"
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.touch(exist_ok=False)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def _folder() -> Path:
    """Not the package, where files would outlast an uninstall, nor a shared folder, where others could plant code."""
    if chosen := os.environ.get("RUSHLIGHT_CACHE_DIR"):
        return Path(chosen)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not user_cache.is_absolute():
        raise FileNotFoundError(f"the user's cache folder, {user_cache}, is not an absolute path")
    return user_cache / "rushlight"
