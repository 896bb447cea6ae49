"""What pytest needs on Pyodide. The table's samples and references are replayed as the host computed them.

Here they would have int32 wherever NumPy chooses the integer, and PyPI has no SciPy or ml_dtypes for this platform.
"""

import copy
import importlib
import pickle
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

ABSENT = ["ml_dtypes", "scipy", "scipy.fft", "scipy.linalg", "scipy.signal", "scipy.spatial", "scipy.special"]
records = {}  # by the id of the sample


def pytest_sessionstart():
    sys.modules.update(dict.fromkeys(ABSENT, MagicMock()))
    table = importlib.import_module("tests.table")
    for row in table.ROWS:
        row.samples = [list(sample) for sample in row.samples]  # rows share samples, but not their results
    ids = [id(sample) for row in table.ROWS for sample in row.samples]
    records.update(zip(ids, pickle.loads(Path("/packages/table.pickle").read_bytes()), strict=True))
    table.realise = lambda sample, seed=0: copy.deepcopy(records[id(sample)][0][seed])


def pytest_collection_finish():
    for name in ABSENT:
        del sys.modules[name]


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    if {"row", "sample"} <= (given := pyfuncitem.funcargs).keys():
        given["row"].reference = lambda *args, **kwargs: pickle.loads(records[id(given["sample"])][1])
    try:
        return (yield)
    except ImportError as error:
        if (missing := getattr(error.__cause__ or error, "name", None)) in ABSENT:
            pytest.skip(f"needs {missing}")
        raise
