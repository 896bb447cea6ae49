"""A new Python process from start to exit, with compiled kernels already in the disk cache."""

import subprocess
import sys
from functools import partial

from .case import LIBRARIES, Case

TRAINING_STEP = """
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.Adam(model.parameters())
model(torch.ones(8)).sum().backward()
optimizer.step()
"""


def execute(source: str) -> None:
    finished = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    if finished.returncode:
        kind, _, message = finished.stderr.strip().rpartition("\n")[2].partition(": ")
        if kind in ("AttributeError", "NotImplementedError"):
            raise NotImplementedError(message)
        raise RuntimeError(f"exit status {finished.returncode}, {kind} {message}")


def program(name: str, source: str, numpy: str | None = None) -> Case:
    sources = {library: f"import {library} as torch\n{source}" for library in LIBRARIES}
    if numpy is not None:
        sources["numpy"] = f"import numpy as np\n{numpy}"
    return Case(name, {library: lambda text=text: partial(execute, text) for library, text in sources.items()})


CASES = [
    program("import", "", ""),
    program("import, then a small triu", "torch.ones(8, 8).triu().nonzero()", "np.argwhere(np.triu(np.ones((8, 8))))"),
    program("import, then a large triu", "torch.ones(4096, 4096).triu()", "np.triu(np.ones((4096, 4096), 'f4'))"),
    program("import, then a training step", TRAINING_STEP),
]
