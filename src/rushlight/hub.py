"""Downloading checkpoints, into the same cache as PyTorch's."""

from __future__ import annotations

import hashlib
import os
import pathlib
import re
import sys
import tempfile
import urllib.request
from typing import Any, Self
from urllib.parse import urlparse as urlparse  # packages import it from here

from .compat.refusals import refusal
from .core.attributes import device
from .serialization import archive
from .serialization import load as _load

HASH_REGEX = re.compile(r"-([0-9a-f]+)\.")
_chosen_dir: str | None = None

load, list, help = (
    refusal(
        f"hub.{name}",
        "rushlight does not fetch and run repositories; copy the model's code, and get its weights with "
        "hub.load_state_dict_from_url",
    )
    for name in ("load", "list", "help")
)


def _get_torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME") or os.path.join(cache, "torch"))


def get_dir() -> str:
    """The cache: what `set_dir` was given, or else `$TORCH_HOME/hub`, which is `~/.cache/torch/hub` by default."""
    return _chosen_dir or os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Choose the cache."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


class tqdm:
    """The progress of a download, on one line. It takes tqdm's other options, which are all about looks."""

    def __init__(self, total: float | None = None, disable: bool = False, desc: str = "", **looks: object) -> None:
        self.total, self.disable, self.desc, self.n = total, disable, desc, 0.0

    def update(self, n: float) -> None:
        """Count so many more."""
        self.n += n
        if not self.disable:
            amount = f"{self.n / self.total:.1%}" if self.total else f"{self.n / 1e6:.1f} MB"
            print(f"\r{self.desc}{': ' * bool(self.desc)}{amount}", end="", file=sys.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self.disable:
            print(file=sys.stderr)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Download a file, which appears only once it is whole and its SHA-256 starts with `hash_prefix`."""
    target, digest = pathlib.Path(dst).expanduser(), hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "rushlight"})
    with tempfile.TemporaryDirectory(dir=target.parent) as folder, urllib.request.urlopen(request) as response:
        partial = pathlib.Path(folder, target.name)
        with partial.open("wb") as file, tqdm(disable=not progress, desc=target.name) as bar:
            while chunk := response.read(1 << 20):
                file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
        if (size := partial.stat().st_size) < int(promised := response.headers.get("Content-Length", 0)):
            raise RuntimeError(f"download_url_to_file: {url} ended after {size} of {promised} bytes; try again")
        if not digest.hexdigest().startswith(hash_prefix or ""):
            raise RuntimeError(
                f"download_url_to_file: the SHA-256 of {url} is {digest.hexdigest()}, not {hash_prefix}...; "
                "check the address"
            )
        partial.replace(target)


def load_state_dict_from_url(
    url: str, model_dir: str | None = None, map_location: device | str | None = None, progress: bool = True,
    check_hash: bool = False, file_name: str | None = None, weights_only: bool | None = None,
) -> Any:  # fmt: skip
    """`load` a checkpoint, downloading it unless it is in `model_dir` already.

    With `check_hash`, the file's name must hold the start of its SHA-256, as in `resnet18-f37072fd.pth`. The
    checkpoint may be the only file in a zip.
    """
    name = file_name or os.path.basename(urlparse(url).path)
    path = pathlib.Path(model_dir or os.path.join(get_dir(), "checkpoints"), name).expanduser()
    if not path.exists():
        found = HASH_REGEX.search(name) if check_hash else None
        if check_hash and not found:
            raise ValueError(f"load_state_dict_from_url: the name {name!r} holds no hash to check; drop check_hash")
        path.parent.mkdir(parents=True, exist_ok=True)
        download_url_to_file(url, path, found[1] if found else None, progress)
    with path.open("rb") as file:
        return _load(archive.only_member(file) or path, map_location, weights_only=weights_only)
