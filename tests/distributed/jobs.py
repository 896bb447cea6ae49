"""Starting real ranks on this machine."""

import inspect
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

MPIEXEC = Path(sysconfig.get_path("scripts")) / "mpiexec"
RUN = ("-m", "rushlight", "run")
TIMEOUT = 120


def environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")} | variables


def launch(*arguments, ranks=2, **variables):
    """Run Python under mpiexec, or with `ranks=None` alone."""
    command = [*([MPIEXEC, "-n", str(ranks)] if ranks else []), sys.executable, *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(**variables), text=True, **pipes) as job:
        try:
            out, err = job.communicate(timeout=TIMEOUT)
        finally:
            job.terminate()  # unlike a kill, this lets mpiexec take its ranks along
    return subprocess.CompletedProcess(command, job.returncode, out, err)


def run_script(text, *, command=RUN, **options):
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder) / "train.py").write_text(text)
        return launch(*command, script, **options)


def on_ranks(ranks):
    """Make a test of a function, which every rank of a job calls with its rank."""

    def decorate(function):
        script = f"""
import os, runpy, sys, warnings
import torch.distributed as dist
warnings.simplefilter("error")
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
function = runpy.run_path({inspect.getfile(function)!r})[{function.__name__!r}].on_each_rank
dist.init_process_group("gloo")
function(dist.get_rank())
os.write(1, b"passed ")
"""

        def test():
            job = run_script(script, ranks=ranks)
            assert (job.returncode, job.stdout.count("passed")) == (0, ranks), job.stderr

        test.on_each_rank = function
        return test

    return decorate
