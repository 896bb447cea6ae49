"""The results as a table and as JSON."""

import dataclasses
import json
import os
import platform
import statistics
from importlib import metadata
from pathlib import Path

from race import RIVALS, Result
from suites.case import Case

LABELS = {
    "rushlight": "rushlight",
    "numpy": "NumPy",
    "torch": "PyTorch",
    "jax": "JAX",
    "onnxruntime": "ONNX",
    "copy": "copy",
}
NAME_WIDTH, COLUMN_WIDTH = 42, 11
BOUNDS = 0.5, 0.2  # the totals count the speed-ups under these


def machine(contenders: list[str]) -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = ", ".join(f"{LABELS[name]} {metadata.version(name)}" for name in contenders if name != "copy")
    return f"{versions}; Python {platform.python_version()}; {platform.system()} {platform.machine()}, {cores} cores"


def heading(suite: str, columns: list[str], width: int) -> str:
    line = _line(suite.ljust(width), [*(LABELS[name] for name in columns), "speed-up"])
    return f"{line}\n{'-' * len(line)}"


def row(name: str, result: Result, columns: list[str]) -> str:
    if result.state != "timed":
        return f"{name:<{NAME_WIDTH}}  {result.state}: {result.why}"
    times = [_duration(result.seconds[column]) if column in result.seconds else "-" for column in columns]
    speedup = result.speedup(*RIVALS)
    return _line(name, [*times, f"{speedup:.2f}x" if speedup else "-"])


def summary(results: dict[str, Result]) -> str:
    lines = [f"\n{sum(result.state == 'timed' for result in results.values())} of {len(results)} cases timed"]
    ran = [rival for rival in RIVALS if any(rival in result.seconds for result in results.values())]
    groups = {LABELS[rival]: [rival] for rival in ran} | ({"the faster": ran} if len(ran) > 1 else {})
    for label, rivals in groups.items():
        speedups = {name: speedup for name, result in results.items() if (speedup := result.speedup(*rivals))}
        mean, worst = statistics.geometric_mean(speedups.values()), min(speedups, key=speedups.__getitem__)
        lines.append(f"against {label + ':':<12}geometric mean {mean:.2f}x, worst {speedups[worst]:.2f}x ({worst})")
    return "\n".join(lines)


def totals(cases: list[Case], results: dict[str, Result]) -> str:
    """A line for each group of the timed cases, or nothing if they have no groups."""
    speedups: dict[str, dict[str, list[float]]] = {}
    for case in cases:
        if case.name in results and (speedup := results[case.name].speedup(*RIVALS)):
            for kind, group in case.groups:
                speedups.setdefault(kind, {}).setdefault(group, []).append(speedup)
    lines = ["", _line("", ["cases", "geo. mean", *(f"under {bound}x" for bound in BOUNDS)])] if speedups else []
    for kind, groups in speedups.items():
        for group, ratios in groups.items():
            under = [str(sum(ratio < bound for ratio in ratios)) for bound in BOUNDS]
            lines.append(
                _line(f"{kind} {group}", [str(len(ratios)), f"{statistics.geometric_mean(ratios):.2f}x", *under])
            )
    return "\n".join(lines)


def write_json(path: Path, machine: str, results: dict[str, dict[str, Result]]) -> None:
    path.write_text(json.dumps({"machine": machine, "suites": results}, indent=1, default=dataclasses.asdict) + "\n")


def _line(first: str, cells: list[str]) -> str:
    return first.ljust(NAME_WIDTH) + "".join(cell.rjust(COLUMN_WIDTH) for cell in cells)


def _duration(seconds: float) -> str:
    scale, unit = (1, "s ") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.2f} {unit}"
