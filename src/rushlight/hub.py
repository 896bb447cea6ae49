"""Downloading checkpoints, into the same cache as PyTorch's."""

from __future__ import annotations

import hashlib
import os
import pathlib
import re
import sys
import tempfile
import urllib.parse
import urllib.request
from typing import Any

from .compat.refusals import refusal
from .core.attributes import device
from .serialization import archive
from .serialization import load as _load

_chosen_dir: str | None = None

load, list, help = (
    refusal(
        f"hub.{name}",
        "rushlight does not fetch and run repositories; copy the model's code, and get its weights with "
        "hub.load_state_dict_from_url",
    )
    for name in ("load", "list", "help")
)


def get_dir() -> str:
    """The cache: what `set_dir` was given, or else `$TORCH_HOME/hub`, which is `~/.cache/torch/hub` by default."""
    home = os.environ.get("TORCH_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    return _chosen_dir or os.path.join(os.path.expanduser(home), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    """Choose the cache."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Download a file, which appears only once it is whole and its SHA-256 starts with `hash_prefix`."""
    target, digest = pathlib.Path(dst).expanduser(), hashlib.sha256()
    request = urllib.request.Request(url, headers={"User-Agent": "rushlight"})
    with tempfile.TemporaryDirectory(dir=target.parent) as folder, urllib.request.urlopen(request) as response:
        with (partial := pathlib.Path(folder, target.name)).open("wb") as file:
            while chunk := response.read(1 << 20):
                file.write(chunk)
                digest.update(chunk)
                if progress:
                    print(f"\r{target.name}: {file.tell() / 1e6:.1f} MB", end="", file=sys.stderr)
        if progress:
            print(file=sys.stderr)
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
    name = file_name or os.path.basename(urllib.parse.urlparse(url).path)
    path = pathlib.Path(model_dir or os.path.join(get_dir(), "checkpoints"), name).expanduser()
    if not path.exists():
        found = re.search(r"-([0-9a-f]+)\.", name) if check_hash else None
        if check_hash and not found:
            raise ValueError(f"load_state_dict_from_url: the name {name!r} holds no hash to check; drop check_hash")
        path.parent.mkdir(parents=True, exist_ok=True)
        download_url_to_file(url, path, found[1] if found else None, progress)
    with path.open("rb") as file:
        return _load(archive.only_member(file) or path, map_location, weights_only=weights_only)
