import pytest

from rushlight.__main__ import main


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import torch\ntorch.nonesuch.deeper(torch.ones(1).sum())", "2: torch.nonesuch.deeper is missing"),
        ("import torch as t\ndef f():\n  t.nn.Nonesuch()", "3: torch.nn.Nonesuch is missing"),
        ("import torch.nn.functional as F\nF.relu(F.nonesuch)", "2: torch.nn.functional.nonesuch is missing"),
        ("from torch import nn as n\nclass A(n.Nonesuch): pass", "2: torch.nn.Nonesuch is missing"),
        ("from torch.nn import (Linear,\n  Nonesuch)", "2: torch.nn.Nonesuch is missing"),
        ("import torch\nF = torch.nn.functional\nF.nonesuch", "3: torch.nn.functional.nonesuch is missing"),
        ("import torch\ntorch.Tensor.nonesuch", "2: torch.Tensor.nonesuch is missing"),
        ("from torchvision.models import resnet18, vgg11", "1: torchvision needs PyTorch's C++"),
        ("import torch\ntorch.jit.load('f')", "2: torch.jit.load raises when called: rushlight cannot"),
        pytest.param("import torch\ntorch.nonesuch" + " + 1" * 1200, "2: torch.nonesuch is missing", id="a long sum"),
        ("import torch\nx = (", "2: cannot be read as Python"),
    ],
)
def test_a_finding(tmp_path, capsys, source, expected):
    (script := tmp_path / "script.py").write_text(source)
    assert main(["check", str(tmp_path)]) == 1
    [line] = capsys.readouterr().out.splitlines()
    assert line.startswith(f"{script}:{expected}")


@pytest.mark.parametrize(
    "source",
    [
        "raise SystemExit('it was run')",
        "import torch.utils.data as data\ndef f(data):\n  return data.nonesuch",
        "from .torch import nonesuch\nimport torchy\ntorchy.nonesuch",
        "import torch\ntorch.backends.cudnn.nonesuch = torch.__version__.split('.')",
        "import torch\nif torch.cuda.is_available():\n  torch.cuda.current_device()",
        "from torch.nn import *\nfrom torch.utils.data.dataloader import DataLoader",
    ],
)
def test_no_finding(tmp_path, source):
    (script := tmp_path / "script.py").write_text(source)
    assert main(["check", str(script)]) == 0


def test_a_virtual_environment_is_passed_over_and_a_missing_path_is_an_error(tmp_path):
    (venv := tmp_path / "venv").mkdir()
    (venv / "pyvenv.cfg").touch()
    (venv / "library.py").write_text("import torchvision")
    assert (main(["check", str(tmp_path)]), main(["check", str(tmp_path / "nonesuch")])) == (0, 2)


def test_several_paths(tmp_path, capsys):
    for name in "a.py", "b.py":
        (tmp_path / name).write_text("from torch.profiler import profile, record_function")
    assert main(["check", str(tmp_path / "a.py"), str(tmp_path / "b.py")]) == 1
    assert capsys.readouterr().out.count(".py:1: torch.profiler.profile raises") == 2
