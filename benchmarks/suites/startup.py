"""A new Python process from start to exit, with compiled kernels in the disk cache unless the case says not."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from .case import LIBRARIES, Case

TRAINING_STEP = """
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.Adam(model.parameters())
model(torch.ones(8)).sum().backward()
optimizer.step()
"""
TWO_MODELS = """
nn = torch.nn
cnn = nn.Sequential(
    nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2),
    nn.Conv2d(16, 32, 3, padding=1, stride=2), nn.ReLU(), nn.Flatten(), nn.Dropout(0.1), nn.Linear(32 * 64, 10),
)
layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True, activation="gelu")
transformer = nn.Sequential(nn.Embedding(1000, 128), nn.TransformerEncoder(layer, 2), nn.Linear(128, 1000))
for model, inputs, labels in (
    (cnn, torch.randn(32, 3, 32, 32), torch.randint(10, (32,))),
    (transformer, torch.randint(1000, (16, 64)), torch.randint(1000, (16 * 64,))),
):
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels)
        loss.backward()
        optimizer.step()
    assert loss.isfinite()
"""


def execute(source: str, cold: bool) -> None:
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"RUSHLIGHT_CACHE_DIR": empty} if cold else None
        finished = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, env=environment)
    if finished.returncode:
        kind, _, message = finished.stderr.strip().rpartition("\n")[2].partition(": ")
        if kind in ("AttributeError", "NotImplementedError"):
            raise NotImplementedError(message)
        raise RuntimeError(f"exit status {finished.returncode}, {kind} {message}")


def program(name: str, source: str, numpy: str | None = None, cold: bool = False) -> Case:
    sources = {library: f"import {library} as torch\n{source}" for library in LIBRARIES}
    if numpy is not None:
        sources["numpy"] = f"import numpy as np\n{numpy}"
    return Case(name, {library: lambda text=text: partial(execute, text, cold) for library, text in sources.items()})


CASES = [
    program("import", "", ""),
    program("import, then a small triu", "torch.ones(8, 8).triu().nonzero()", "np.argwhere(np.triu(np.ones((8, 8))))"),
    program("import, then a large triu", "torch.ones(4096, 4096).triu()", "np.triu(np.ones((4096, 4096), 'f4'))"),
    program("import, then a training step", TRAINING_STEP),
    program("empty cache, CNN and transformer, 3 steps", TWO_MODELS, cold=True),
]
