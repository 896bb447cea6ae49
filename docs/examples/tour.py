"""Byte-pair statistics of a file: a tour of bincount, squeeze, isnan, triu/tril and nonzero.

    python docs/examples/tour.py [FILE]

With no FILE it reads several megabytes of the standard library's sources.
"""

import argparse
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

import rushlight as torch

PARTS = 4  # the input is cut into this many parts, and each gets its own table of pairs
TOP = 5  # lines in each ranking
DEFAULT_BYTES = 4_000_000


def standard_library() -> bytes:
    text = bytearray()
    for source in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        text += source.read_bytes()
        if len(text) >= DEFAULT_BYTES:
            break
    return bytes(text)


def count_pairs(data: bytes) -> torch.Tensor:
    """`counts[part, a, b]` is how often byte `b` follows byte `a` in that part of `data`."""
    values = torch.tensor(np.frombuffer(data, np.uint8))
    pairs = len(values) - 1
    cuts = [pairs * part // PARTS for part in range(PARTS + 1)]
    tables = []
    for start, stop in pairwise(cuts):
        codes = values[start:stop].int() * 256 + values[start + 1 : stop + 1]
        tables.append(codes.bincount(minlength=256 * 256))
    return torch.stack(tables).view(PARTS, 256, 256)


def largest(scores: torch.Tensor) -> Iterator[tuple[int, int]]:
    """The coordinates of the highest positive cells of a matrix, the best first."""
    rows, columns = (scores > 0).nonzero(as_tuple=True)
    candidates = scores[rows, columns]
    for _ in range(min(TOP, len(candidates))):
        best = candidates.argmax()
        candidates[best] = 0
        yield int(rows[best]), int(columns[best])


def spell(*values: int) -> str:
    return repr(bytes(values))[1:]


def section(title: str, lines: Iterable[str]) -> None:
    print(f"\n{title}")
    for line in list(lines) or ["none"]:
        print(f"  {line}")


def report(data: bytes) -> None:
    counts = count_pairs(data)
    overall = counts.sum(0)
    lines = [f"{spell(a, b):12}{overall[a, b].item():>11,}" for a, b in largest(overall)]
    distinct = f"{len(overall.nonzero()):,} distinct pairs among {overall.sum().item():,}"
    section("Commonest pairs (bincount, nonzero)", [*lines, distinct])

    # A byte that nothing follows has a row of 0 / 0, which is NaN.
    chance = overall.double() / overall.sum(1, keepdim=True)
    unknown = chance.isnan()
    bits = -(overall * chance.log()).masked_fill(overall == 0, 0).sum().item() / np.log(2)
    lines = [
        f"{int(unknown.all(1).sum())} of 256 byte values are never followed by another",
        f"{abs(bits) / (len(data) - 1):.3f} bits a byte, given the byte before",
    ]
    section("Predicting the next byte (isnan)", lines)

    # Above the diagonal the second byte is the larger, below it the smaller. One call serves all the parts.
    rising, falling = counts.triu(1), counts.tril(-1)
    totals = counts.sum((1, 2), keepdim=True)  # (PARTS, 1, 1), to broadcast over each part's table
    up, down = ((half / totals.double()).sum((1, 2)).tolist() for half in (rising, falling))
    lines = [
        f"part {part + 1}: {size:>11,} pairs, {up[part]:6.1%} rise, {down[part]:6.1%} fall"
        for part, size in enumerate(totals.squeeze((1, 2)).tolist())
        if size
    ]
    section("Does the byte value rise or fall? (batched triu and tril, squeeze)", lines)

    one_way = overall * (overall.T == 0)
    lines = [f"{spell(a, b):12}{one_way[a, b].item():>11,}   but never {spell(b, a)}" for a, b in largest(one_way)]
    section("Commonest pairs that never occur reversed (nonzero)", lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="any file, text or binary")
    file = parser.parse_args().file
    try:
        data = standard_library() if file is None else file.read_bytes()
    except OSError as error:
        sys.exit(f"tour: cannot read {error.filename}: {error.strerror}; name a readable file")

    print(f"Byte pairs in {file or 'the sources of the standard library'}: {len(data):,} bytes")
    if len(data) < 2:
        print("There are no pairs to count. Name a file of at least 2 bytes.")
        return
    print("The first run compiles the kernels, which takes a while; later runs load them from disk.", flush=True)
    start = time.perf_counter()
    report(data)
    print(f"\nDone in {time.perf_counter() - start:.2f} s, with loading or compiling the kernels.")


if __name__ == "__main__":
    main()
