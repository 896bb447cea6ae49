"""Time rushlight beside NumPy, PyTorch (if it is installed) and a plain memory copy.

    python benchmarks/run.py                         # the five operators
    python benchmarks/run.py -k triu --chart triu.png
    python benchmarks/run.py overhead models --json times.json
    python benchmarks/run.py sweep --seed 3          # the common operators in seven forms, briefly
    python benchmarks/run.py sweep -k '^bfloat16 .*norm'

Each library runs with its default threads in a process of its own, and they take turns. A case is timed only if
rushlight's result agrees with its rivals'. The speed-up is over the faster of NumPy and PyTorch. `copy` is no rival
but a yardstick: one thread copying the input's bytes into memory that it already has. On a busy machine a case can be
off by a third, so run it again before acting on it.
"""

import argparse
import importlib.util
import re
import sys
from pathlib import Path

import report
from race import BRIEF_ROUNDS, ROUNDS, Race, Result
from suites import all_suites


def parse() -> argparse.Namespace:
    names = list(all_suites())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of: {' '.join(names)} (default: headline)")
    add("-k", default="", metavar="REGEX", help="only the cases whose name matches")
    add("--rounds", type=int, help=f"how many turns each library gets (default: {ROUNDS}; in sweep, {BRIEF_ROUNDS})")
    add("--seed", type=int, default=0, help="draws the shapes and values of sweep (default: 0)")
    add("--jax", action="store_true", help="also race compiled JAX, where it can run the case")
    add("--chart", type=Path, metavar="FILE", help="draw the speed-ups here (.png, .svg or .pdf); needs matplotlib")
    add("--json", type=Path, metavar="FILE", help="write the times here")
    options = parser.parse_args()

    # Everything that could refuse does so now, not after minutes of timing.
    if unknown := set(options.suites) - set(names):
        parser.error(f"no suite is called {', '.join(sorted(unknown))}; choose from {' '.join(names)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}; give 1 or more")
    if options.seed < 0:
        parser.error(f"--seed is {options.seed}; give 0 or more")
    if options.seed and "sweep" not in options.suites:
        parser.error(f"--seed {options.seed} changes only the sweep suite; name that, or leave the seed out")
    if "sweep" in options.suites and not installed("torch"):
        parser.error("sweep needs PyTorch, which decides the forms that each operator takes: pip install torch")
    for path in filter(None, (options.chart, options.json)):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"cannot write {path}; name a file in a folder that exists")
    if options.chart and options.chart.suffix not in (".png", ".svg", ".pdf"):
        parser.error(f"cannot draw {options.chart}; end its name in .png, .svg or .pdf")
    if options.chart and not installed("matplotlib"):
        parser.error("--chart needs matplotlib: pip install -e '.[bench]'")
    if options.jax and not installed("jax"):
        parser.error("--jax needs JAX: pip install jax")
    if not installed("rushlight"):
        parser.error("rushlight is not installed: pip install -e .")
    try:
        wanted = re.compile(options.k).search
    except re.error as error:
        parser.error(f"-k {options.k!r} is no regular expression: {error}")
    suites = all_suites(options.seed)
    chosen = {suite: [case for case in suites[suite] if wanted(case.name)] for suite in options.suites or ["headline"]}
    options.cases = {suite: cases for suite, cases in chosen.items() if cases}
    if not options.cases:
        parser.error(f"no case of {', '.join(chosen)} matches {options.k!r}")
    return options


def installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def progress(text: str) -> None:
    """Show `text` until the next line is printed. In a log, the rows themselves show the progress."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def main() -> int:
    options = parse()
    contenders = ["rushlight", "numpy", *filter(installed, ["torch", "onnxruntime"]), *["jax"] * options.jax, "copy"]
    machine = report.machine(contenders)
    print(machine)
    if "torch" not in contenders:
        print("PyTorch is not installed. Cases that NumPy cannot run are timed alone, and their results unchecked.")

    results: dict[str, dict[str, Result]] = {}
    race = Race(contenders, options.rounds, options.seed)
    for suite, cases in options.cases.items():
        columns = [name for name in contenders if any(name in case.builders for case in cases)]
        width = max(len(case.name) for case in cases)
        print(f"\n{report.heading(suite, columns, width)}", flush=True)
        results[suite] = {}
        for number, case in enumerate(cases, 1):
            progress(f"[{number}/{len(cases)}] {case.name}")
            result = race.run(case)
            progress("")
            if result.state != "refused":
                results[suite][case.name] = result
                print(report.row(case.name.ljust(width), result, columns), flush=True)
        print(report.summary(results[suite]))
        if totals := report.totals(cases, results[suite]):
            print(totals)

    if options.json:
        report.write_json(options.json, machine, results)
    if options.chart:
        import chart

        chart.draw(options.chart, machine, results)
    return int(any(result.state == "failed" for suite in results.values() for result in suite.values()))


if __name__ == "__main__":
    sys.exit(main())
