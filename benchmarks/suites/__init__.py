"""The work that is timed: a module for each suite."""

from . import general, gpt2, headline, models, overhead, startup, untuned

SUITES = {
    "headline": headline.CASES,
    "overhead": overhead.CASES,
    "general": general.CASES,
    "untuned": untuned.CASES,
    "models": models.CASES,
    "gpt2": gpt2.CASES,
    "startup": startup.CASES,
}
CASES = {case.name: case for suite in SUITES.values() for case in suite}
assert len(CASES) == sum(map(len, SUITES.values())), "two cases share a name"
