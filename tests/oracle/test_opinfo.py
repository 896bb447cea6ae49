"""Hold the level that rushlight has reached on PyTorch's own samples. See `python -m tests.oracle.opinfo --help`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.oracle.opinfo import verdicts
from tests.oracle.opinfo.verdicts import Verdict

ROOT = Path(__file__).parents[2]
GAPS = verdicts.read_gaps()
FIVE_OPERATORS = r"^(tri[ul]|nonzero|argwhere|count_nonzero|isnan$|bincount|squeeze)"

FAULTY_LIBRARY = """
import os
import rushlight
from rushlight import *

triu = rushlight.tril
squeeze = lambda *args, **kwargs: rushlight.squeeze(*args, **kwargs).clone()
argwhere = lambda input: rushlight.argwhere(input).int()
bincount = lambda *args, **kwargs: os._exit(1)
del isnan
"""


def run(folder, *arguments, **environment):
    """The command's scores and exit status. It forks and sets its own threads and warnings, so it runs apart."""
    report = folder / "scores.json"
    command = [sys.executable, "-m", "tests.oracle.opinfo", *arguments, "--json", report]
    finished = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
    assert report.exists(), finished.stderr
    return verdicts.load(report), finished.returncode


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    return run(tmp_path_factory.mktemp("opinfo"), *GAPS, RUSHLIGHT_KERNELS="auto")[0]


@pytest.mark.parametrize("check", GAPS)
def test_every_entry_passes_but_the_known_gaps(scores, check):
    assert scores[check]
    failures = verdicts.failures({check: scores[check]}, GAPS)
    assert not failures, "\n".join(failures)


def test_the_same_entries_pass_with_every_kernel_forced_on(tmp_path):
    forced, _ = run(tmp_path, "values", "half", "forms", RUSHLIGHT_KERNELS="always")
    failures = verdicts.failures(forced, GAPS)
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    ("kernels", "samples"),
    [("auto", "--reference --strided"), ("always", "--reference"), ("always", "--reference --strided")],
)
def test_the_five_operators_pass_on_harder_samples(tmp_path, kernels, samples):
    scores, _ = run(tmp_path, *GAPS, "-k", FIVE_OPERATORS, *samples.split(), RUSHLIGHT_KERNELS=kernels)
    assert scores["values"].keys() >= {"triu", "tril", "nonzero", "isnan", "bincount", "squeeze@multiple"}
    failures = verdicts.failures(scores, {})
    assert not failures, "\n".join(failures)


def test_the_harness_catches_a_faulty_library(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY_LIBRARY)
    titles = "^(triu|tril|squeeze|argwhere|bincount|isnan)$"
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    scores, status = run(tmp_path, "values", "-k", titles, "--lib", "faulty", PYTHONPATH=search_path)
    found = scores["values"]
    assert status == 1
    assert found["tril"].state == "pass"
    assert found["isnan"].state == "missing"
    for title, symptom in {"triu": " at [", "squeeze": "'copy'", "argwhere": "int32", "bincount": "crashed"}.items():
        assert found[title].state == "wrong"
        assert symptom in found[title].why


def test_recording_some_entries_keeps_the_other_gaps(tmp_path):
    before = {"values": {"fixed", "unselected"}, "half": {"fixed"}, "errors": set()}
    scores = {"values": {"fixed": Verdict("pass"), "broken": Verdict("wrong")}}
    verdicts.write_gaps(verdicts.updated(before, scores, {"fixed", "broken"}), tmp_path / "gaps.txt")
    assert verdicts.read_gaps(tmp_path / "gaps.txt") == before | {"values": {"broken", "unselected"}}
