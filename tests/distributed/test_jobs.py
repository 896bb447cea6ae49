"""How a job starts, and how it ends."""

import ast

import pytest

from rushlight.kernels.cores import _usable_cores
from tests.distributed.jobs import RUN, run_script

START = "import os, sys, time, datetime, rushlight as torch, rushlight.distributed as dist\n"
JOIN = START + "dist.init_process_group('gloo')\n"
SHOW = """
names = "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE".split()
with open("/proc/self/environ" if sys.platform == "linux" else os.devnull) as file:  # what the BLAS saw
    assert sys.platform != "linux" or f"OMP_NUM_THREADS={torch.get_num_threads()}" in file.read().split("\\0")
os.write(1, f"{[*(int(os.environ[name]) for name in names), torch.get_num_threads()]}\\n".encode())
"""


def shown(job):
    assert job.returncode == 0, job.stderr
    return sorted(map(ast.literal_eval, job.stdout.splitlines()))


def test_ranks_get_their_variables_and_a_share_of_the_cores():
    share = max(1, _usable_cores() // 2)
    assert shown(run_script(JOIN + SHOW)) == [[0, 2, 0, 2, share], [1, 2, 1, 2, share]]
    assert shown(run_script(JOIN + SHOW, OMP_NUM_THREADS="3")) == [[0, 2, 0, 2, 3], [1, 2, 1, 2, 3]]


@pytest.mark.parametrize(
    "variables",
    [
        "OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_SIZE=11 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=3",
        "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_NODEID=2",
    ],
    ids=["Open MPI", "Slurm"],
)
def test_the_variables_of_other_launchers(variables):
    job = run_script(START + SHOW, ranks=None, **dict(pair.split("=") for pair in variables.split()))
    assert shown(job) == [[9, 11, 1, 3, max(1, _usable_cores() // 3)]]


@pytest.mark.parametrize("command", [RUN, ()], ids=["run", "python"])
@pytest.mark.parametrize("others", ["dist.barrier()", "time.sleep(1000)"])
def test_an_exception_on_one_rank_ends_the_job(command, others):
    script = f"try:\n    1 / (1 - dist.get_rank())\n    {others}\nfinally:\n    dist.destroy_process_group()"
    job = run_script(JOIN + script, command=command)
    assert job.returncode != 0
    assert "1 / (1 - dist.get_rank())" in job.stderr and "ZeroDivisionError" in job.stderr


@pytest.mark.parametrize("failure", ["1 / 0", "sys.exit(1)"])
def test_a_failure_before_the_group_exists_ends_the_job(failure):
    job = run_script(START + f"if os.environ['RANK'] == '1': {failure}\ndist.init_process_group()")
    assert job.returncode != 0 and ("ZeroDivisionError" in job.stderr) == (failure == "1 / 0")


@pytest.mark.parametrize(("code", "message"), [(1, "status 1"), (7, "status 7"), ("no data", "no data")])
def test_an_exit_on_one_rank_ends_the_job(code, message):
    job = run_script(JOIN + f"sys.exit({code!r}) if dist.get_rank() else time.sleep(1000)")
    assert job.returncode != 0 and message in job.stderr  # the launcher may report a rank that it killed instead


@pytest.mark.parametrize(("code", "wait"), [(1, "dist.barrier()"), (0, "dist.recv(torch.ones(1), 1)")])
def test_no_rank_waits_for_one_that_has_ended(code, wait):
    job = run_script(JOIN + f"sys.exit({code}) if dist.get_rank() else {wait}", command=())
    assert job.returncode != 0 and "waits for rank 1, which has ended" in job.stderr


def test_a_rank_may_end_once_it_has_done_its_part():
    script = """
time.sleep(dist.get_rank() == 2)
dist.gather(torch.ones(1), None if dist.get_rank() else list(torch.zeros(3, 1)))
"""
    job = run_script(JOIN + script, ranks=3)
    assert job.returncode == 0, job.stderr


def test_the_timeout_of_the_group():
    script = "dist.init_process_group(timeout=datetime.timedelta(seconds=0.3))\n"
    job = run_script(START + script + "time.sleep(1000) if dist.get_rank() else dist.all_reduce(torch.ones(1))")
    assert job.returncode != 0 and "all_reduce: timed out after 0.3 s" in job.stderr


def test_a_process_alone_is_a_world_of_one():
    job = run_script(JOIN + "dist.all_reduce(x := torch.ones(1))\nprint(dist.get_world_size(), x.item())", ranks=None)
    assert job.stdout == "1 1.0\n", job.stderr


@pytest.mark.parametrize("ranks", [None, 1], ids=["alone", "inside a rank"])
def test_spawned_ranks_are_refused(ranks):
    script = """
import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(dist.init_process_group, ["gloo"], {"rank": 0, "world_size": 2})
"""
    job = run_script(START + script, ranks=ranks)
    assert job.returncode != 0 and "mpiexec -n 2 rushlight run" in job.stderr


def test_a_size_other_than_the_launchers_is_refused():
    job = run_script(START + "dist.init_process_group(world_size=4)")
    assert job.returncode != 0 and "world_size=4, but MPI launched" in job.stderr
