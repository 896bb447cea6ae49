"""These tests compare with one release of PyTorch. Without it they stop, since skipping would look like success."""

from importlib import metadata

import pytest

RELEASE = "2.13"


def pytest_configure():
    try:
        found = metadata.version("torch")
    except metadata.PackageNotFoundError:
        found = "none"
    if not found.startswith(f"{RELEASE}."):
        raise pytest.UsageError(f"tests/oracle needs PyTorch {RELEASE} and found {found}: pip install -e '.[oracle]'")
