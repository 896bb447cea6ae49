"""Scores, which are `{check: {entry: Verdict}}`, and the file of the gaps that are known in them."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

KNOWN_GAPS = Path(__file__).with_name("known_gaps.txt")
HEADER = """\
# Each line names an entry of PyTorch's test suite and the checks that it does not pass. Every other entry must pass
# all the held checks. Written by `python -m tests.oracle.opinfo --record`.
"""


class Verdict(NamedTuple):
    state: str  # "pass", "wrong" or "missing"
    samples: int = 0
    why: str = ""


def save(scores, path):
    plain = {check: {title: verdict._asdict() for title, verdict in row.items()} for check, row in scores.items()}
    Path(path).write_text(json.dumps(plain, indent=1, sort_keys=True))


def load(path):
    plain = json.loads(Path(path).read_text())
    return {check: {title: Verdict(**verdict) for title, verdict in row.items()} for check, row in plain.items()}


def table(scores):
    lines = [f"{'check':<12}{'entries':>8}{'pass':>8}{'wrong':>8}{'missing':>8}{'share':>8}{'samples':>9}"]
    for check, row in scores.items():
        states = Counter(verdict.state for verdict in row.values())
        counts = "".join(f"{count:8}" for count in (len(row), states["pass"], states["wrong"], states["missing"]))
        share = f"{states['pass'] / len(row):.1%}" if row else "-"
        lines.append(f"{check:<12}{counts}{share:>8}{sum(verdict.samples for verdict in row.values()):9}")
    return "\n".join(lines)


def failures(scores, excused):
    """A line for each verdict that is no pass, unless `excused[check]` has its entry."""
    return [
        f"{check} {title}: {verdict.why}"[:400]
        for check, row in scores.items()
        for title, verdict in sorted(row.items())
        if verdict.state != "pass" and title not in excused.get(check, ())
    ]


def read_gaps(path=KNOWN_GAPS):
    """For each held check, the entries that are known not to pass it."""
    (_, *held), *rows = (line.split() for line in path.read_text().splitlines() if line and not line.startswith("#"))
    return {check: {title for title, *checks in rows if check in checks} for check in held}


def write_gaps(gaps, path=KNOWN_GAPS):
    titles = sorted(set().union(*gaps.values()))
    rows = [f"{title:<48} {' '.join(check for check in gaps if title in gaps[check])}\n" for title in titles]
    path.write_text(f"{HEADER}held: {' '.join(gaps)}\n\n{''.join(rows)}")


def updated(gaps, scores, selected):
    """`gaps`, with what `scores` says of the entries whose titles are `selected`."""
    return gaps | {
        check: (gaps.get(check, set()) - selected) | {title for title in row if row[title].state != "pass"}
        for check, row in scores.items()
    }
