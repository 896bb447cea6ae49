"""Compiled code on disk: one checksummed file per kernel and signature.

numba's own cache shares an index between signatures without a lock, misses edits to helpers in other files, and
raises on a damaged or unwritable file. Here a name covers everything that the code depends on, a file appears
atomically, and any failure only costs a compilation.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def load(name: str) -> bytes | None:
    """What `store` saved under `name`, if it is still whole."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            content = (folder / name).read_bytes()
            digest, payload = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
            if digest == _checksum(name, payload):
                return payload
    return None


def store(name: str, payload: bytes) -> None:
    """Save `payload` in the first folder that takes it, if any does."""
    if (folder := writable_folder()) is not None:
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
            draft = Path(scratch, name)
            draft.write_bytes(_checksum(name, payload) + payload)
            draft.replace(folder / name)


def writable_folder() -> Path | None:
    """Where `store` would save."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder):
                return folder
    return None


def file_name(kernel: str, circumstances: object) -> str:
    """A name that changes with any kernel source, the interpreter, and the repr of `circumstances`."""
    key = f"{_source_digest()} {sys.implementation.cache_tag} {circumstances!r}"
    return f"{kernel}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


@functools.cache
def _source_digest() -> str:
    from importlib.resources import files

    sources = sorted((f for f in files(__package__).iterdir() if f.name.endswith((".py", ".pyc"))), key=str)
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def _folders() -> list[Path]:
    """Never a shared temporary folder: whoever can write to the cache can run code in this process."""
    if chosen := os.environ.get("RUSHLIGHT_CACHE_DIR"):
        return [Path(chosen)]
    folders = [Path(__file__).with_name("__pycache__")]
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return [*folders, user_cache / "rushlight"] if user_cache.is_absolute() else folders
