"""Run tests on Pyodide, where NumPy's own integers have 32 bits and there are no threads, processes or numba.

    python -m tests.pyodide [pytest's arguments]

It needs node and npm, and installs Pyodide and its wheels into a temporary folder.
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes  # noqa: F401  (the references name bfloat16)

from tests.table import ROWS, realise

HERE = Path(__file__).parent
PYODIDE, PYTHON, PLATFORM = "pyodide@314.0.8", "3.14", "pyemscripten_2026_0_wasm32"  # these change together
QUICK = [
    "tests/test_table.py::test_value",
    "tests/test_integer_width.py",
    "tests/autograd/test_reverse.py::test_a_graph_of_200_000_nodes",
]


def install(folder):
    subprocess.run(["npm", "install", "--silent", "--prefix", folder, PYODIDE], check=True)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--no-warn-conflicts", "--target", folder]
    wheels = ["--only-binary=:all:", "--platform", PLATFORM, "--python-version", PYTHON, "--ignore-requires-python"]
    subprocess.run([*pip, *wheels, "numpy", "pytest", "hypothesis"], check=True)


def record(row, sample):
    """What `plugin.py` replays: the arguments for each seed, and the result, which may need ml_dtypes to unpickle."""
    args, kwargs = realise(sample)
    return [realise(sample, seed) for seed in range(3)], pickle.dumps(row.reference(*args, **kwargs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        install(folder)
        records = [record(row, sample) for row in ROWS for sample in row.samples]
        Path(folder, "table.pickle").write_bytes(pickle.dumps(records))
        arguments = sys.argv[1:] or ["-q", *QUICK]
        sys.exit(subprocess.run(["node", HERE / "pytest.mjs", folder, HERE.parents[1], *arguments]).returncode)
