import os
import signal
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import os, sys, threading, time
import numpy as np
import rushlight as torch

def works(side=300):
    '''Whether every operator is right on a matrix, by default one that is large enough for the kernels.'''
    upper = torch.ones(side, side).triu()
    return (
        upper.nonzero()[:, 0].bincount().tolist() == list(range(side, 0, -1))
        and (upper / upper).isnan().count_nonzero() == side * (side - 1) // 2
        and not upper[None].squeeze().tril_().hasnan()
    )

def on_kernels():
    machine = sys.modules.get("rushlight.kernels.native.machine")
    return machine is not None and any(name.startswith("isnan.") for name in machine._addresses)
"""


@pytest.fixture
def run():
    """Run a program after PRELUDE in a new interpreter, which must end cleanly, and return the words that it prints.

    Keywords are environment variables.
    """

    def run(program, **variables):
        defaults = {"RUSHLIGHT_KERNELS": "auto", "OMP_NUM_THREADS": "3"}
        # From Python 3.12 on, fork warns in any process that has threads.
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(program)]
        environment = {**os.environ, **defaults, **{name: str(value) for name, value in variables.items()}}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes) as process:
            try:
                output, errors = process.communicate(timeout=180)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)  # with any child that it forked
                raise
        assert (process.returncode, errors) == (0, ""), errors
        return output.split()

    return run
