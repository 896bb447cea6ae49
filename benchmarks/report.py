"""The results as a table and as JSON."""

import dataclasses
import json
import os
import platform
import statistics
from importlib import metadata
from pathlib import Path

from race import RIVALS, Result

LABELS = {"rushlight": "rushlight", "numpy": "NumPy", "torch": "PyTorch", "jax": "JAX", "copy": "copy"}
NAME_WIDTH, COLUMN_WIDTH = 42, 11


def machine(contenders: list[str]) -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = ", ".join(f"{LABELS[name]} {metadata.version(name)}" for name in contenders if name != "copy")
    return f"{versions}; Python {platform.python_version()}; {platform.system()} {platform.machine()}, {cores} cores"


def heading(suite: str, columns: list[str]) -> str:
    line = _line(suite, [*(LABELS[name] for name in columns), "speed-up"])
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


def write_json(path: Path, machine: str, results: dict[str, dict[str, Result]]) -> None:
    path.write_text(json.dumps({"machine": machine, "suites": results}, indent=1, default=dataclasses.asdict) + "\n")


def _line(first: str, cells: list[str]) -> str:
    return first.ljust(NAME_WIDTH) + "".join(cell.rjust(COLUMN_WIDTH) for cell in cells)


def _duration(seconds: float) -> str:
    scale, unit = (1, "s ") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.2f} {unit}"
