"""`rushlight install`, with real pip and an index that is a folder."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pip
import pytest

import rushlight


def wheel(folder, name, version, *requires, source=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as file:
        file.writestr(f"{name}/__init__.py", source)
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        file.writestr(f"{info}/METADATA", "\n".join([*fields, *[f"Requires-Dist: {each}" for each in requires]]))
        file.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        file.writestr(f"{info}/RECORD", "")


@pytest.fixture
def python(tmp_path):
    """An environment with rushlight, NumPy and pip alone. Its index has a newer PyTorch, and a torchvision for that."""
    venv.create(tmp_path / "env", symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    for package in rushlight, np, pip:
        Path(paths["purelib"], package.__name__).symlink_to(package.__path__[0])
    (index := tmp_path / "index").mkdir()
    for name in "filelock", "fsspec", "jinja2", "typing_extensions":
        wheel(index, name, "1")
    for ours, theirs in ("0.28.0", "2.13.0"), ("0.29.0", "2.14.0"):
        wheel(index, "torch", theirs)
        wheel(index, "torchvision", ours, f"torch=={theirs}")
    wheel(index, "app", "1", "torch>=2", "torchvision", source="import torch.nn")
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index), "PIP_CONFIG_FILE": os.devnull, "PIP_NO_COMPILE": "1"}
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "PYTHON"))} | settings
    command = Path(paths["scripts"], Path(sys.executable).name)
    return lambda *args: subprocess.run([command, *args], env=env, cwd=tmp_path, capture_output=True, text=True)


def test_it_meets_the_dependency_and_can_be_undone(python):
    done = python("-m", "rushlight", "install", "--upgrade", "app")
    assert done.returncode == 0, done.stderr
    program = """if True:
        import app, importlib.metadata as metadata, torch
        print(torch.nn.__name__, torch.__version__, *map(metadata.version, ["torch", "torchvision"]))
    """
    assert python("-c", program).stdout.split() == ["rushlight.nn", "2.13.0", "2.13.0+rushlight", "0.28.0"]
    assert python("-m", "rushlight", "install", "torch>=2.14").returncode == 1
    python("-m", "pip", "uninstall", "-y", "torch")
    assert "No module named 'torch'" in python("-c", "import torch").stderr


def test_it_leaves_pytorch_alone(python):
    python("-m", "pip", "install", "torch")
    done = python("-m", "rushlight", "install", "app")
    assert done.returncode == 1 and "PyTorch 2.14.0 is installed" in done.stderr
    assert python("-c", "import torch").returncode == 0 and python("-c", "import app").returncode == 1


def test_the_stand_in_is_always_the_same_file(tmp_path):
    from rushlight.__main__ import main

    assert main(["stand-in", str(tmp_path / "a")]) == main(["stand-in", str(tmp_path / "b")]) == 0
    first, second = ({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in "ab")
    assert first == second and len(first) == 2
