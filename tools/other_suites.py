"""Run a seeded sample of other packages' own tests on PyTorch and on rushlight, and print the table of the manual.

    pip install torch==2.13.0 -e . -r tools/other_suites.txt
    python tools/other_suites.py FOLDER                    # the sources and PyTorch's results are kept there
    python tools/other_suites.py FOLDER pyro --seed 2 -v   # one package, another sample, and why each test fails

A test counts if it passes on PyTorch, unless it fails here for want of TorchScript, `fx` or ONNX, or on the wording of
a message. None may use the network. Each package runs from its source.
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Suite(NamedTuple):
    version: str
    tests: str
    repository: str = ""  # for one whose source distribution has no tests; the version is then a tag


SUITES = {
    "kornia": Suite("v0.8.3", "tests", "kornia/kornia"),
    "gpytorch": Suite("1.15.2", "test"),
    "pyro": Suite("1.9.1", "tests", "pyro-ppl/pyro"),
    "captum": Suite("v0.8.0", "tests", "pytorch/captum"),
    "pytorch_optimizer": Suite("4.1.2", "tests"),
    "zuko": Suite("1.6.0", "tests"),
    "torch_geometric": Suite("2.8.0", "test", "pyg-team/pytorch_geometric"),
    "linear_operator": Suite("0.6.1", "test"),
    "opt_einsum": Suite("3.4.0", "opt_einsum/tests/test_backends.py opt_einsum/tests/test_sharing.py"),
}
SECONDS = 10  # for one test on PyTorch. rushlight gets more, since its kernels may have to be compiled
LEFT_OUT = re.compile(r"TorchScript|\bfx\b|ONNX|Regex pattern did not match|\" does not match \"")


def source(name: str, folder: Path) -> Path:
    suite, target = SUITES[name], folder / name
    if target.exists():
        return target
    if suite.repository:
        url = f"https://github.com/{suite.repository}"
        subprocess.run(["git", "clone", "-q", "--depth=1", "--branch", suite.version, url, target], check=True)
        return target
    with tempfile.TemporaryDirectory() as scratch:
        download = ["download", "-q", "--no-deps", "--no-binary", name, "-d", scratch, f"{name}=={suite.version}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        shutil.unpack_archive(next(Path(scratch).iterdir()), Path(scratch, "unpacked"))
        return Path(shutil.move(next(Path(scratch, "unpacked").iterdir()), target))


def sample(names: list[str], seed: int, count: int) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())[:count]


class Plugin:
    """It picks the tests, and writes down each one's error as it ends, so that a crash loses only the rest."""

    def __init__(self, job: dict) -> None:
        self.job = job

    def pytest_collection_modifyitems(self, items: list) -> None:
        chosen = set(self.job["tests"] or sample([item.nodeid for item in items], self.job["seed"], self.job["count"]))
        items[:] = [item for item in items if item.nodeid in chosen]

    def pytest_runtest_logreport(self, report) -> None:
        if report.when == "call" or not report.passed:
            self.pytest_collectreport(report, has_run=True)

    def pytest_collectreport(self, report, has_run: bool = False) -> None:
        if has_run or report.failed:
            lines = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
            error = "" if report.passed else " ".join(lines) or report.outcome
            with open(self.job["log"], "a") as log:
                print(json.dumps([report.nodeid, error]), file=log)


def refuse_network(event: str, args: tuple) -> None:
    is_remote = event == "socket.connect" and type(args[1]) is tuple
    if is_remote or event in ("socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError("these tests must not use the network")


def work(job: dict) -> None:
    """In a process of its own, in the package's folder."""
    sys.path[0] = "."
    sys.addaudithook(refuse_network)
    if job["tests"]:
        import rushlight

        rushlight.alias()
    import pytest

    seconds = SECONDS * (6 if job["tests"] else 1)
    options = ["-o", "addopts=", "-W", "ignore", "--tb=short", "--continue-on-collection-errors"]
    pytest.main([*options, f"--timeout={seconds}", *job["files"]], [Plugin(job)])


def errors_of(root: Path, **job: object) -> dict[str, str]:
    """By test; "" for one that passes."""
    with tempfile.NamedTemporaryFile("r") as log:
        command = [sys.executable, Path(__file__).resolve(), "--work"]
        given = json.dumps(job | {"log": log.name})
        ended = subprocess.run(command, input=given, text=True, cwd=root, capture_output=True)
        errors: dict[str, str] = {}
        for test, error in map(json.loads, log):
            errors[test] = errors.get(test) or error
        if not errors:
            sys.exit(f"pytest ran nothing in {root}:\n{(ended.stdout + ended.stderr)[-2000:]}")
        return errors


def compare(name: str, options: argparse.Namespace) -> str:
    root, kept = source(name, options.folder), options.folder / f"{name}-{options.seed}-{options.count}.json"
    if not kept.exists():
        places = [root / place for place in SUITES[name].tests.split()]
        files = [str(file.relative_to(root)) for place in places for file in [*place.rglob("test_*.py")] or [place]]
        files = [file for file in files if not file.endswith("tests/test_examples.py")]  # its scripts download data
        files = sorted(sample(files, options.seed, options.count // 6))  # some suites take minutes to collect
        found = errors_of(root, files=files, tests=None, seed=options.seed, count=options.count)
        kept.write_text(json.dumps([test for test, error in found.items() if not error]))
    if not (tests := json.loads(kept.read_text())):
        kept.unlink()
        sys.exit(f"no test of {name} passes on PyTorch; run pytest in {root} to see what it lacks")
    found = errors_of(root, files=sorted({test.partition("::")[0] for test in tests}), tests=tests)
    errors = {test: found.get(test, found.get(test.partition("::")[0], "it did not run")) for test in tests}
    failed = {test: error for test, error in errors.items() if error and not LEFT_OUT.search(error)}
    for test, error in errors.items() if options.verbose else ():
        if error:
            print(f"{'FAILED' if test in failed else 'left out'} {test}: {error[:300]}", file=sys.stderr)
    passed = sum(not error for error in errors.values())
    counts = len(tests), len(tests) - passed - len(failed), f"{passed} ({passed / (passed + len(failed) or 1):.1%})"
    return f"| {name} {SUITES[name].version.lstrip('v')} | {' | '.join(map(str, counts))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", nargs="*", help=f"any of: {' '.join(SUITES)} (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300, help="the most tests of a package (default: 300)")
    parser.add_argument("-v", "--verbose", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.packages) - set(SUITES):
        parser.error(f"there is no package {unknown.pop()}; choose from {' '.join(SUITES)}")
    options.folder.mkdir(parents=True, exist_ok=True)
    print("| Package | Pass on PyTorch | Left out | Pass here |\n|---|--:|--:|--:|")
    for name in options.packages or SUITES:
        print(compare(name, options), flush=True)


if __name__ == "__main__":
    work(json.load(sys.stdin)) if sys.argv[1:] == ["--work"] else main()
