"""The tour's figures, held against plain Python."""

import math
import os
import random
import re
import runpy
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

TOUR = Path(__file__).parents[1] / "docs" / "examples" / "tour.py"


@pytest.fixture
def tour(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [str(TOUR), *map(str, arguments)])
        runpy.run_path(str(TOUR), run_name="__main__")
        return capsys.readouterr().out

    return run


def spell(pair):
    return repr(bytes(pair))[1:]


def commonest(counts):
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:5]


def expected_sections(data):
    pairs = list(pairwise(data))
    counts, firsts = Counter(pairs), Counter(data[:-1])
    bits = sum(n * math.log2(firsts[a] / n) for (a, _), n in counts.items()) / len(pairs)
    parts = [pairs[len(pairs) * i // 4 : len(pairs) * (i + 1) // 4] for i in range(4)]
    one_way = {pair: n for pair, n in counts.items() if pair[::-1] not in counts}
    return [
        [f"{spell(pair)} {n:,}" for pair, n in commonest(counts)]
        + [f"{len(counts):,} distinct pairs among {len(pairs):,}"],
        [
            f"{256 - len(firsts)} of 256 byte values are never followed by another",
            f"{bits:.3f} bits a byte, given the byte before",
        ],
        [
            f"part {number}: {len(part):,} pairs, {sum(a < b for a, b in part) / len(part):.1%} rise, "
            f"{sum(a > b for a, b in part) / len(part):.1%} fall"
            for number, part in enumerate(parts, 1)
            if part
        ],
        [f"{spell(pair)} {n:,} but never {spell(pair[::-1])}" for pair, n in commonest(one_way)] or ["none"],
    ]


@pytest.mark.parametrize(
    "data",
    [b"ab", b"\0\0\0", b"abracadabra\xff\n", random.Random(0).randbytes(300_001), TOUR.read_bytes()],
    ids=["one pair", "one value", "tiny", "binary", "text"],
)
def test_figures(tour, tmp_path, data):
    (tmp_path / "input").write_bytes(data)
    sections = tour(tmp_path / "input").split("\n\n")[1:-1]
    printed = [[line.split() for line in section.splitlines()[1:]] for section in sections]
    assert printed == [[line.split() for line in section] for section in expected_sections(data)]


@pytest.mark.parametrize("data", [b"", b"x"])
def test_a_file_without_pairs(tour, tmp_path, data):
    (tmp_path / "input").write_bytes(data)
    assert "no pairs" in tour(tmp_path / "input")


@pytest.mark.parametrize("name", ["missing", "."])
def test_an_unreadable_file(tour, tmp_path, name):
    with pytest.raises(SystemExit, match=re.escape(f"cannot read {tmp_path / name}")):
        tour(tmp_path / name)


def test_by_default_it_reads_megabytes_and_runs_on_the_kernels():
    program = f"import runpy, sys; runpy.run_path({str(TOUR)!r}, run_name='__main__'); print(*sys.modules)"
    environment = {**os.environ, "RUSHLIGHT_KERNELS": "auto"}
    output = subprocess.check_output([sys.executable, "-W", "error", "-c", program], env=environment, text=True)
    size, pairs = (int(re.search(pattern, output)[1].replace(",", "")) for pattern in (r"(\S+) bytes", r"among (\S+)"))
    assert pairs + 1 == size > 2_000_000
    kernels = {f"rushlight.kernels.{name}" for name in ("bincount", "isnan", "nonzero", "triangular")}
    assert kernels <= set(output.split())
