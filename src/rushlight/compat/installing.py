"""Installing packages that depend on PyTorch, with a stand-in distribution in its place."""

from __future__ import annotations

import base64
import hashlib
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from .aliasing import FOR_WORKERS, STAND_IN_VERSION

# Each torchvision demands one PyTorch, so the newest would bring a newer torch with it, and CUDA with that.
_CONSTRAINTS = f"torch=={STAND_IN_VERSION}\ntorchvision==0.28.*\n"

_MODULE = '''\
"""This is not PyTorch. It makes `import torch` give rushlight; `pip uninstall torch` removes it."""

import sys

import rushlight

del sys.modules[__name__]
rushlight.alias()
'''

# Packages use these small dependencies of PyTorch without declaring them, as transformers does jinja2. rushlight itself
# is not among them, or an upgrade would ask an index for that name.
_METADATA = f"""\
Metadata-Version: 2.1
Name: torch
Version: {STAND_IN_VERSION}
Summary: Not PyTorch: a local stand-in that makes `import torch` give rushlight
Classifier: Private :: Do Not Upload
Requires-Dist: filelock
Requires-Dist: fsspec
Requires-Dist: jinja2
Requires-Dist: typing-extensions
"""


class CannotInstall(Exception):
    """The environment is not fit for the stand-in, and nothing has been changed."""


def write_stand_in(folder: Path) -> None:
    """Write the stand-in's wheel, and `constraints.txt`, which holds an installer to it."""
    info = f"torch-{STAND_IN_VERSION}.dist-info"
    files = {
        "torch/__init__.py": _MODULE,
        f"{info}/METADATA": _METADATA,
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: rushlight\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/top_level.txt": "torch\n",
    }
    record = [f"{name},sha256={_digest(text)},{len(text)}\n" for name, text in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"torch-{STAND_IN_VERSION}-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(name), text)  # undated, so that a lock file's hash of it holds
    (folder / "constraints.txt").write_text(_CONSTRAINTS)


def _digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def _without_alias(folders: Sequence[str]) -> list[str]:
    """Under `rushlight run` there seems to be a PyTorch already."""
    return [folder for folder in folders if folder != FOR_WORKERS]


def install(arguments: Sequence[str]) -> int:
    """Run `pip install` with these arguments and the stand-in. The result is pip's exit status."""
    for found in importlib.metadata.distributions(name="torch", path=_without_alias(sys.path)):
        if not found.version.endswith("+rushlight"):
            raise CannotInstall(
                f"PyTorch {found.version} is installed in {found.locate_file('')}, and the two cannot share the name; "
                "use a fresh virtual environment, or `rushlight run`, or `pip uninstall torch` first"
            )
    if importlib.util.find_spec("pip") is None:
        raise CannotInstall(
            "this environment has no pip; with uv, run `rushlight stand-in FOLDER` and then "
            "`uv pip install -f FOLDER -c FOLDER/constraints.txt torch PACKAGE...`"
        )
    search_path = os.pathsep.join(_without_alias(os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    with tempfile.TemporaryDirectory() as name:
        write_stand_in(folder := Path(name))
        options = "--find-links", name, "--constraint", str(folder / "constraints.txt")
        command = [sys.executable, "-m", "pip", "install", *options, "torch", *arguments]
        return subprocess.call(command, env=os.environ | {"PYTHONPATH": search_path})
