"""What `mypy --strict` sees in a user's script."""

import inspect
import re
import subprocess
import sys

import pytest

import rushlight

pytest.importorskip("mypy", reason="needs mypy: pip install -e '.[lint]'")

SCRIPT = """
from typing import assert_type

import rushlight as torch
from rushlight import Tensor, nn
from rushlight.nn import functional as F


class Scorer(nn.Module):
    def forward(self, x: Tensor, scale: float) -> list[Tensor]:
        return [x * scale]


x = torch.randn(3, 3, requires_grad=True)
assert_type(torch.triu(x), Tensor)
assert_type(torch.softmax(x, 0), Tensor)
assert_type(torch.linalg.inv(x), Tensor)
assert_type(F.gelu(x), Tensor)
assert_type(2 * x @ x.T - x[0], Tensor)
assert_type(x.exp_().clip(0, 1).det(), Tensor)
assert_type(x.shape, torch.Size)
assert_type(x.grad, Tensor | None)
assert_type(x.requires_grad, bool)
assert_type(nn.Linear(3, 3)(x), Tensor)
assert_type(nn.LazyLinear(3)(x), Tensor)
assert_type(nn.Embedding(3, 3)(x), Tensor)
assert_type(nn.CrossEntropyLoss()(x, x), Tensor)
assert_type(nn.ConvTranspose1d(3, 3, 1)(x, output_size=[3]), Tensor)
assert_type(nn.TransformerEncoderLayer(3, 1)(x, is_causal=True), Tensor)
assert_type(nn.MultiheadAttention(3, 1)(x, x, x), tuple[Tensor, Tensor | None])
assert_type(Scorer()(x, 2), list[Tensor])
x.grad = None

# What these return depends on their settings, and a union would make every ordinary use an error.
nn.MaxPool2d(2)(x).relu()
output, (h, c) = nn.LSTM(3, 3)(x)
output.relu()

# The stand-ins have no types, but a checker must know that they are there.
scripted: torch.jit.ScriptModule = torch.jit.script(Scorer())
torch.backends.cudnn.benchmark = torch.cuda.is_available()

# Under --strict an unused ignore is an error, so each of these must be refused.
x.triu("one")  # type: ignore[arg-type]
x.no_such_method()  # type: ignore[attr-defined]
torch.no_such_function(x)  # type: ignore[attr-defined]
nn.Linear(3, 3)([1.0])  # type: ignore[arg-type]
"""
NAMES = [f"torch.{name}" for name in rushlight.__all__ if not inspect.ismodule(getattr(rushlight, name))]
NAMES += [f"x.{name}" for name in dir(rushlight.Tensor) if not name.startswith("_")]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    (folder / "script.py").write_text(SCRIPT + "".join(f"reveal_type({name})\n" for name in NAMES))
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "script.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_a_script_is_checked_with_real_types(report):
    assert [line for line in report.splitlines() if "error:" in line] == []
    assert "Success" in report


def test_no_function_method_or_property_is_any(report):
    types = re.findall(r'Revealed type is "(.*)"', report)
    assert [name for name, revealed in zip(NAMES, types, strict=True) if revealed == "Any"] == []
