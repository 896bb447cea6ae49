import py_compile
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
    assert (done.stdout, done.returncode) == ("__main__ ['-m', '--help', 'x'] tensor(2.) torch\n", 3), done.stderr


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"], ["folder"], ["program.pyc"]])
def test_a_program_sees_what_it_would_under_python(run, program, tmp_path):
    source = """
        import atexit, os, pickle, sys
        class Model: pass
        atexit.register(lambda: print(pickle.loads(pickle.dumps(Model)) is Model, sys.argv))
        print(os.path.isabs(__file__), __package__, os.path.realpath(sys.path[0]), type(__builtins__))
        sys.exit()
    """
    (tmp_path / "folder").mkdir()
    (main := tmp_path / "folder" / "__main__.py").write_text(textwrap.dedent(source))
    py_compile.compile(main, tmp_path / "program.pyc")
    ours, plain = (run(source, *command, *program, "x", "--", "y") for command in (RUN, ()))
    assert (ours.stdout, ours.stderr) == (plain.stdout, "") and plain.stdout.count("True") == 2


def test_importing_a_module_leaves_the_function_of_its_name(run):
    source = """
        from torch.nn.utils.weight_norm import weight_norm
        from torch.multiprocessing.spawn import spawn
        import torch.nn.utils.spectral_norm
        assert torch.nn.utils.weight_norm is weight_norm and torch.multiprocessing.spawn is spawn
        assert callable(torch.nn.utils.spectral_norm)
    """
    done = run(source, *RUN, "program.py")
    assert done.returncode == 0, done.stderr


def test_a_module_that_is_first_imported_as_torch_runs_once(run):
    source = """
        import sys, torch.utils.data, torch.utils.checkpoint, torch.distributions
        for name in "utils.data", "utils.checkpoint", "distributions":
            assert sys.modules[f"torch.{name}"] is sys.modules[f"rushlight.{name}"], name
        assert torch.utils.data.dataloader.default_collate is torch.utils.data.default_collate
    """
    done = run(source, *RUN, "program.py")
    assert done.returncode == 0, done.stderr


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
            return x * 2, torch.__version__, repr(torch.Tensor)
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.apply(double, (torch.ones(1),)))
    """
    done = run(source, *RUN, "program.py")
    assert done.stdout == "(tensor([2.]), '2.13.0', \"<class 'torch.Tensor'>\")\n", done.stderr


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


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_spawn_shares_memory_and_reports_failures(run, method):
    source = f"""
        import os, signal, time, torch, torch.multiprocessing as mp
        def write(rank, model, view, private):
            model.bias.data[rank] = view[rank] = private[rank] = rank + 5
        def fail(rank, how):
            time.sleep(600) if rank == 0 else eval(how)
        if __name__ == "__main__":
            model, private = torch.nn.Linear(1, 2).share_memory(), torch.zeros(2)
            shared = torch.zeros(3).share_memory_()
            mp.spawn(write, (model, shared[1:], private), nprocs=2, start_method="{method}")
            print(model.bias.tolist(), shared.tolist(), private.tolist(), shared.is_shared(), private.is_shared())
            for how in "1 / 0", "os._exit(3)", "signal.raise_signal(9)":
                try:
                    mp.spawn(fail, (how,), nprocs=2, start_method="{method}")
                except mp.ProcessException as error:
                    print(error.error_index, str(error).splitlines()[-1], getattr(error, "signal_name", None))
    """
    done = run(source, *RUN, "program.py")
    assert done.stdout.splitlines() == [
        "[5.0, 6.0] [0.0, 5.0, 6.0] [0.0, 0.0] True False",
        "1 ZeroDivisionError: division by zero None",
        "1 spawn: process 1 exited with 3 None",
        "1 spawn: process 1 exited with -9 SIGKILL",
    ], done.stderr


def test_shims_import_by_their_deep_paths(run):
    source = """
        import torch.backends.cudnn as cudnn, torch.cuda.amp, torch.version
        from torch.autograd import Variable
        from torch.nn.common_types import _size_2_t
        from torch.utils.tensorboard import SummaryWriter
        from torch.utils.tensorboard.writer import SummaryWriter
        from torch.amp.grad_scaler import GradScaler
        from torch.cuda.amp.autocast_mode import autocast
        from torch.distributed.elastic.multiprocessing.errors import record
        from torch.distributed.nn.functional import all_gather
        from torch.distributed.algorithms.join import Join
        from torch.distributed.fsdp.fully_sharded_data_parallel import FullyShardedDataParallel
        from torch.distributed.tensor import DTensor
        from torch.functional import *
        from torch._dynamo.eval_frame import OptimizedModule
        import torch._dynamo.config, torch._inductor.config as config, torch.cpu.amp
        cudnn.benchmark = config.triton.unique_kernel_names = torch._dynamo.config.suppress_errors = True
        print(torch.backends.cudnn.benchmark, torch.version.cuda)
    """
    done = run(source, *RUN, "program.py")
    assert done.stdout == "True None\n", done.stderr


def test_einops_and_safetensors(run):
    source = """
        import einops, torch
        from einops.layers.torch import Rearrange
        from safetensors.torch import load, load_file, load_model, save, save_file, save_model
        x = torch.arange(6.0).view(2, 3).requires_grad_()
        einops.reduce(Rearrange("a b -> b a")(x), "b a -> a", "max").sum().backward()
        assert x.grad.tolist() == [[0, 0, 1], [0, 0, 1]]

        saved = {str(dtype): x.detach().to(dtype) for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.bool)}
        save_file(saved, "x.safetensors")
        torch.testing.assert_close(load_file("x.safetensors"), saved)
        torch.testing.assert_close(load(save(saved)), saved)

        first, second = (torch.nn.Sequential(*[torch.nn.Linear(2, 2)] * 2) for _ in range(2))  # tied weights
        save_model(first, "model.safetensors")
        load_model(second, "model.safetensors")
        torch.testing.assert_close(second.state_dict(), first.state_dict())
    """
    done = run(source, *RUN, "program.py")
    assert done.returncode == 0, done.stderr


def test_every_module_has_both_names_and_says_torch(run):
    source = """
        import sys, rushlight.nn
        import torch
        rushlight.optim.Adam, rushlight.backends.cudnn, rushlight.distributions.Gamma
        for name, module in list(sys.modules.items()):
            assert not name.startswith("rushlight.") or sys.modules[name.replace("rushlight", "torch")] is module, name
        members = torch.Tensor, torch.sum, torch.exp, torch.nn.Linear, torch.nn.functional.linear, torch.optim.Adam
        print(*[member.__module__ for member in members], torch.nn.init.normal_.__module__)
    """
    done = run(source, *RUN, "program.py")
    expected = "torch torch torch torch.nn.modules.linear torch.nn.functional torch.optim.adam torch.nn.init\n"
    assert done.stdout == expected, done.stderr


def test_a_subprocess_has_the_alias(run):
    source = """
        import subprocess, sys
        child = "import importlib.metadata as m; print(m.version('torch')); import torch; print(torch.nn.__name__)"
        subprocess.run([sys.executable, "-c", child])
    """
    done = run(source, *RUN, "program.py")
    assert done.stdout.split() == ["2.13.0", "rushlight.nn"], done.stderr


@pytest.mark.parametrize(("writer", "reader"), [(RUN, ()), ((), RUN)])
def test_files_open_with_and_without_the_alias(run, writer, reader):
    source = """
        import cloudpickle, pickle, sys, rushlight as torch
        if sys.argv[1] == "write":
            model = torch.nn.TransformerEncoderLayer(2, 1, 2)
            optimizer, gamma = torch.optim.Adam(model.parameters()), torch.distributions.Gamma(1.0, 1.0)
            data = model, optimizer, gamma, torch.ones(2).max(0), torch.float16, torch.Size([1]), torch.tanh
            open("pickle", "wb").write(pickle.dumps(data) + cloudpickle.dumps(data))
            torch.save(data, "whole.pt")
            torch.save({"made by": type(model).__module__, **model.state_dict()}, "weights.pt")
        else:
            with open("pickle", "rb") as file:
                for data in pickle.load(file), pickle.load(file), torch.load("whole.pt", weights_only=False):
                    assert data[0](torch.ones(1, 2)).shape == (1, 2) and type(data[1]) is torch.optim.Adam
                    assert data[3].values == 1 and data[4:] == (torch.float16, (1,), torch.tanh)
            assert torch.load("weights.pt")["made by"].endswith("modules.transformer")
            print("torch" in sys.modules)
    """
    written, read = run(source, *writer, "program.py", "write"), run(source, *reader, "program.py", "read")
    assert read.stdout == f"{bool(reader)}\n", written.stderr + read.stderr


def test_type_hints_of_every_class_can_be_read(run):
    source = """
        import typing, torch
        for space in torch, torch.nn, torch.optim, torch.optim.lr_scheduler, torch.utils.data, torch.distributions:
            for name in dir(space):
                if isinstance(member := getattr(space, name), type):
                    typing.get_type_hints(type(member)(name, (member,), {}) if name == "Module" else member)
    """
    done = run(source, *RUN, "program.py")
    assert done.returncode == 0, done.stderr


def test_a_function_that_uses_torch_is_pickled_by_value(run):
    source = """
        import cloudpickle, torch
        print(cloudpickle.loads(cloudpickle.dumps(lambda: torch.ones(1)))())
    """
    assert run(source, *RUN, "program.py").stdout == "tensor([1.])\n"


def test_operators_that_say_torch_are_overridden(run):
    source = """
        import torch
        from torch import add, cat, ones, stack
        class Tagged(torch.Tensor): pass
        class Names(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                return func.__name__
        x = ones(2).as_subclass(Tagged)
        assert {type(y) for y in (cat([x]), stack([x]), add(x, 1), torch.nn.Parameter(x))} == {Tagged}
        with Names():
            assert ones(2) == "ones"
        assert cat.__module__ == "torch"
    """
    done = run(source, *RUN, "program.py")
    assert done.returncode == 0, done.stderr


def test_the_same_operators_are_overridable_with_and_without_the_alias(run):
    source = """
        import rushlight
        from rushlight.overrides import get_overridable_functions, resolve_name
        print(sorted(resolve_name(f) for functions in get_overridable_functions().values() for f in functions))
    """
    aliased, plain = (run(source, *command, "program.py").stdout for command in (RUN, ()))
    assert aliased == plain and "'torch.cat'" in plain
