"""The work that is timed: a module for each suite."""

from . import compiled, general, gpt2, headline, models, overhead, pretrained, startup, sweep
from .case import Case


def all_suites(seed: int = 0) -> dict[str, list[Case]]:
    suites = {
        "headline": headline.CASES,
        "overhead": overhead.CASES,
        "general": general.CASES,
        "sweep": sweep.cases(seed),
        "models": models.CASES,
        "compiled": compiled.CASES,
        "gpt2": gpt2.CASES,
        "pretrained": pretrained.CASES,
        "startup": startup.CASES,
    }
    names = [case.name for cases in suites.values() for case in cases]
    assert len(set(names)) == len(names), "two cases share a name"
    return suites
