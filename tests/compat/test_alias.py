import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def run(tmp_path):
    def run(source, *command):
        (tmp_path / "program.py").write_text(textwrap.dedent(source))
        return subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


RUN = "-m", "rushlight", "run"


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"]])
def test_run_passes_arguments_and_status(run, program):
    source = """
        import sys, torch
        print(__name__, sys.argv[1:], torch.ones(2).sum(), torch.Tensor.__module__)
        sys.exit(3)
    """
    done = run(source, *RUN, *program, "-m", "--help", "x")
    assert (done.stdout, done.returncode) == ("__main__ ['-m', '--help', 'x'] tensor(2.) rushlight\n", 3), done.stderr


def test_deep_paths_and_version(run):
    source = """
        import importlib.metadata, importlib.util, pickle
        import torch.nn.functional as F
        from torch.nn.modules.linear import Linear
        from torch import nn, Tensor
        import rushlight, torch
        assert Linear is nn.Linear is rushlight.nn.Linear and F is rushlight.nn.functional
        assert torch.__version__ == importlib.metadata.version("torch") == "2.13.0" != rushlight.__version__
        assert torch.__version__ > "2.9" and torch.__version__ >= (2, 13) and importlib.util.find_spec("torch")
        assert importlib.util.find_spec("torch.nonesuch") is None and not hasattr(torch, "nonesuch")
        assert type(pickle.loads(pickle.dumps(Linear(1, 1)))) is Linear
    """
    done = run(source, *RUN, "program.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_have_the_alias(run, method):
    source = f"""
        import multiprocessing, torch
        def double(x):
            return x * 2, torch.__version__, torch.Tensor.__module__
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.apply(double, (torch.ones(1),)))
    """
    done = run(source, *RUN, "program.py")
    assert done.stdout == "(tensor([2.]), '2.13.0', 'rushlight')\n", done.stderr


def test_a_plain_import_leaves_the_name_alone_and_a_late_alias_is_refused(run):
    source = """
        import sys, types, rushlight
        rushlight.nn.Linear, rushlight.load
        assert "torch" not in sys.modules
        sys.modules["torch"] = types.ModuleType("torch")
        rushlight.alias()
    """
    assert "alias: PyTorch is imported already" in run(source, "program.py").stderr


def test_a_missing_script(run):
    done = run("", *RUN, "nonesuch.py")
    assert done.returncode == 2 and "no file nonesuch.py" in done.stderr
