"""The big packages, in an environment where `import torch` gives rushlight:

    rushlight install pytest -r tests/packages/requirements.txt
    pytest -c tests/packages/pytest.ini tests/packages

A test hands its results to `agrees`, which compares them with those that PyTorch gave, kept in `expected/`. To record
those, run the test with `--record` in an environment that has PyTorch itself.
"""

import json

import pytest
import torch

IS_RUSHLIGHT = torch.nn.__name__.startswith("rushlight")


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write the results to expected/")


def pytest_configure(config):
    if config.getoption("record") and IS_RUSHLIGHT:
        raise pytest.UsageError("--record needs PyTorch itself, and this torch is rushlight")


def numbers(value):
    if hasattr(value, "tolist"):
        return numbers(value.tolist())
    if isinstance(value, (list, tuple)):
        return [number for each in value for number in numbers(each)]
    return [float(f"{value:.7g}") if isinstance(value, float) else value]


@pytest.fixture
def agrees(request):
    """`agrees(loss=..., ids=..., tolerance=1e-4)`, for numbers, strings, and small tensors or lists of them."""
    path = request.path.parent / "expected" / f"{request.path.stem.removeprefix('test_')}.json"

    def check(*, tolerance=1e-4, **results):
        known = json.loads(path.read_text()) if path.exists() else {}
        found = {f"{request.node.name} {name}": numbers(value) for name, value in results.items()}
        if request.config.getoption("record"):
            lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted((known | found).items())]
            path.parent.mkdir(exist_ok=True)
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
            return
        for key, value in found.items():
            is_inexact = any(isinstance(number, float) for number in known[key])
            assert value == (pytest.approx(known[key], tolerance, tolerance / 10) if is_inexact else known[key]), key

    return check


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
