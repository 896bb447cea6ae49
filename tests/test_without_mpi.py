"""What `distributed` does where MPI is missing, or must not start. The tests with real ranks are in distributed/."""

import subprocess
import sys

import pytest

import rushlight as torch
import rushlight.distributed as dist
from rushlight.autograd.gradients import after_backward


def test_asking_does_not_load_mpi():
    program = (
        "import sys, rushlight as torch; torch.nn.parallel.DistributedDataParallel\n"
        "print(torch.distributed.is_available(), torch.distributed.is_initialized(), 'mpi4py' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False", "False"]


@pytest.mark.parametrize(
    ("options", "variables", "kind", "message"),
    [
        ({}, {}, RuntimeError, r"rushlight\[mpi\]"),
        ({"backend": "nccl"}, {}, RuntimeError, 'pass "gloo"'),
        ({"timeout": 5}, {}, TypeError, "timedelta"),
        ({}, {"RANK": "1", "WORLD_SIZE": "4", "TORCHELASTIC_RUN_ID": "x"}, RuntimeError, "mpiexec -n 4 rushlight run"),
        ({"init_method": "file:///unused?rank=0&world_size=3"}, {}, RuntimeError, "mpiexec -n 3 rushlight run"),
    ],
)
def test_a_group_that_cannot_start(monkeypatch, options, variables, kind, message):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(kind, match=message):
        dist.init_process_group(**options)
    assert not dist.is_initialized()


@pytest.mark.parametrize("call", [dist.get_rank, dist.barrier, lambda: torch.utils.data.DistributedSampler([1])])
def test_a_missing_group(call):
    with pytest.raises(ValueError, match="call init_process_group first"):
        call()


def test_the_names_of_backends():
    assert dist.Backend("GLOO") == dist.get_default_backend_for_device("cpu") == dist.Backend.GLOO == "gloo"


def test_a_misspelt_option_of_data_parallel():
    with pytest.raises(TypeError, match="find_unused_parameter"):
        torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1), find_unused_parameter=False)


def test_after_backward_runs_once_at_the_end_of_the_outermost_pass():
    x, inner, seen = torch.ones((), requires_grad=True), torch.ones((), requires_grad=True), []

    def look():
        seen.append(x.grad)

    inner.register_hook(lambda grad: after_backward(look))
    x.register_hook(lambda grad: (inner.backward(), inner.backward())[0])
    (x * 3).backward()
    torch.autograd.grad(inner, inner)
    assert seen == [3]
