"""The results as a chart: a row for each case, a mark for each of the other contenders."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from race import Result
from report import LABELS

MARKS = {
    "numpy": ("o", "#0072b2"),
    "torch": ("D", "#d55e00"),
    "jax": ("s", "#009e73"),
    "onnxruntime": ("^", "#cc79a7"),
    "copy": ("|", "#555555"),
}


def draw(path: Path, machine: str, results: dict[str, dict[str, Result]]) -> None:
    cases = {name: result for suite in results.values() for name, result in suite.items() if len(result.seconds) > 1}
    if not cases:
        raise SystemExit(f"{path} was not drawn: no case was timed beside another library")
    figure = Figure(figsize=(10, 1.8 + 0.26 * len(cases)), layout="constrained")
    axes = figure.subplots()
    for name, (marker, colour) in MARKS.items():
        points = [(speedup, row) for row, result in enumerate(cases.values()) if (speedup := result.speedup(name))]
        if points:
            axes.scatter(*zip(*points), marker=marker, color=colour, label=LABELS[name], zorder=3)
    axes.axvline(1, color="black", linewidth=1, label="rushlight")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel("time as a multiple of rushlight's (right of the line, rushlight is faster)")
    axes.set_yticks(range(len(cases)), list(cases))
    axes.set_ylim(len(cases) - 0.5, -0.5)
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    figure.suptitle(machine, fontsize="medium")
    figure.savefig(path, dpi=150)
