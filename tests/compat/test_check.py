import sys

import pytest

from rushlight.__main__ import main
from rushlight.compat.check import check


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
        ("from torchaudio.models import Conformer, WaveRNN", "1: torchaudio needs PyTorch's C++"),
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
    (venv / "library.py").write_text("import torchaudio")
    assert (main(["check", str(tmp_path)]), main(["check", str(tmp_path / "nonesuch")])) == (0, 2)


def test_several_paths(tmp_path, capsys):
    for name in "a.py", "b.py":
        (tmp_path / name).write_text("from torch.jit import load, script")
    assert main(["check", str(tmp_path / "a.py"), str(tmp_path / "b.py")]) == 1
    assert capsys.readouterr().out.count(".py:1: torch.jit.load raises") == 2


@pytest.fixture
def findings(tmp_path, monkeypatch):
    """Check a script against some installed files, none of which can be run."""

    def run(script, files):
        for name, source in {"../job/script.py": script, **files}.items():
            (file := (tmp_path / "site" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{source}\nraise SystemExit('it was run')")
        monkeypatch.syspath_prepend(tmp_path / "site")
        return [str(each).replace(f"{tmp_path}/", "") for each in check(tmp_path / "job" / "script.py")]

    return run


def test_a_finding_in_a_package_names_the_import_that_leads_there(findings):
    files = {
        "zoo/__init__.py": "from .nets import vision\nimport zoo.other",
        "zoo/nets/vision.py": "from .. import layers",
        "zoo/layers.py": "import zoo\nfrom torch import nonesuch\nnonesuch.deeper",
        "zoo/other.py": "x = (",
        "zoo/unused.py": "import torch.unused",
    }
    assert findings("import os\nimport zoo", files) == [
        "site/zoo/layers.py:2: torch.nonesuch is missing (job/script.py:2 loads it for zoo)"
    ]


@pytest.mark.parametrize(
    "source",
    [
        "class A(torch.nonesuch): pass",
        "class A:\n  x = [torch.nonesuch]",
        "@torch.nonesuch\ndef f(): pass",
        "def f(*, x=torch.nonesuch): pass",
        "def f(*x: torch.nonesuch): pass",
        "x: torch.nonesuch = 1",
        "nn = torch.nn\nnn.nonesuch",
        "import torch.nn.Linear",
        "import xformers",
        "torch.jit.load('f')",
        "with torch.no_grad():\n  torch.nonesuch",
        "try:\n  pass\nfinally:\n  torch.nonesuch",
        "if TYPE_CHECKING:\n  pass\nelse:\n  torch.nonesuch",
        "if is_torch_available() and utils.is_zoo_available():\n  torch.nonesuch",
        "NEW = is_torch_greater_or_equal('2.5')\nif NEW or unknown():\n  torch.nonesuch",
        "if not torch.cuda.is_available():\n  torch.nonesuch",
        "if not is_torch_version('<', '2.9'):\n  torch.nonesuch",
    ],
)
def test_what_runs_on_import_counts(findings, source):
    [finding] = findings("import zoo", {"zoo.py": f"import torch\n{source}"})
    assert finding.startswith("site/zoo.py:")


@pytest.mark.parametrize(
    "source",
    [
        "def f():\n  torch.nonesuch",
        "f = lambda: torch.nonesuch",
        "from __future__ import annotations\ndef f(x: torch.nonesuch): pass",
        "try:\n  import torch.nonesuch\nexcept ImportError:\n  torch.nonesuch",
        "with contextlib.suppress(ImportError):\n  import torch.nonesuch",
        "if TYPE_CHECKING:\n  import torch.nonesuch",
        "if unknown():\n  torch.nonesuch\nelse:\n  torch.nonesuch",
        "if is_torch_available() and is_nonesuch_available():\n  torch.nonesuch",
        "NEW = is_torch_available()\nif unknown():\n  NEW = False\nif NEW:\n  torch.nonesuch",
        "if torch.cuda.is_available():\n  torch.nonesuch",
        "x = torch.nonesuch if unknown() else y and torch.nonesuch",
        "from torch.jit import load\nloaders = [load]",
        "torch = other()\ntorch.nonesuch",
        "class A:\n  nn = torch.nn\nnn.nonesuch",
        "from zoo import a as b\nfrom zoo import b as a\nfrom zoo import *\na.x",
    ],
)
def test_what_may_not_run_on_import_does_not(findings, source):
    assert findings("import zoo", {"zoo.py": f"import torch\n{source}"}) == []


@pytest.mark.parametrize("laziness", ["else:\n  sys.modules[__name__] = Lazy()", "def __getattr__(name): pass"])
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("import zoo", []),
        ("from zoo import Trainer", ["site/zoo/training.py"]),
        ("from zoo import Cat", ["site/zoo/models/cat.py"]),
        ("import zoo\ndef main():\n  zoo.Dog.load()", ["site/zoo/models/dog.py"]),
        ("try:\n  from zoo import Cat\nexcept ImportError:\n  pass", []),
    ],
)
def test_a_lazy_module_loads_only_what_is_named(findings, laziness, script, expected):
    files = {
        "zoo/__init__.py": f"if TYPE_CHECKING:\n  from .training import Trainer\n  from .models import *\n{laziness}",
        "zoo/training.py": "import torch.training\nclass Trainer: pass",
        "zoo/models/__init__.py": f"if TYPE_CHECKING or SLOW:\n  from .cat import *\n  from .dog import *\n{laziness}",
        "zoo/models/cat.py": "import torch.paws\nclass Cat: pass",
        "zoo/models/dog.py": "import torch.tails\nclass Dog: pass",
    }
    assert [each.partition(":")[0] for each in findings(script, files)] == expected


def test_an_auto_model_loads_the_base_of_all_models(findings, monkeypatch):
    monkeypatch.delitem(sys.modules, "transformers", raising=False)
    files = {
        "transformers/__init__.py": "",
        "transformers/models/auto/modeling_auto.py": "class AutoModel: pass",
        "transformers/modeling_utils.py": "import torch.nonesuch",
    }
    [finding] = findings("from transformers.models.auto.modeling_auto import AutoModel", files)
    assert finding.startswith("site/transformers/modeling_utils.py:1:")


def test_a_module_beside_the_script_is_read_whole_and_once(findings):
    files = {"../job/helper.py": "import script, torch\ndef f():\n  torch.nonesuch", "helper.py": "import torch.hidden"}
    assert findings("import helper, helper", files) == ["job/helper.py:3: torch.nonesuch is missing"]
