"""The command line."""

import argparse
import gc
import importlib
import os
import re
import sys
import warnings

from . import __doc__ as usage
from . import verdicts


def parse(all_checks, held):
    parser = argparse.ArgumentParser(
        "python -m tests.oracle.opinfo", description=usage, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("checks", nargs="*", metavar="CHECK", help=f"any of: {' '.join(all_checks)} (default: all)")
    add("-k", default="", type=re.compile, metavar="REGEX", help="only the entries whose title matches")
    add("-v", action="store_true", help="say why each entry fails, known gaps too")
    add("--reference", action="store_true", help="take the longer lists of samples: extreme values, large shapes")
    add("--strided", action="store_true", help="make every input non-contiguous")
    add("--seed", type=int, default=0, help="for the samples' values")
    add("--lib", default="rushlight", help="the module to judge; `torch` tests the harness")
    add("--jobs", type=int, default=os.cpu_count() or 1, help="how many entries to judge at once")
    add("--json", metavar="FILE", help="write every verdict here")
    add("--record", action="store_true", help="write the gaps to known_gaps.txt (default checks: the held ones)")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(all_checks):
        parser.error(f"no check is called {', '.join(sorted(unknown))}; choose from {' '.join(all_checks)}")
    if options.jobs < 1:
        parser.error(f"--jobs is {options.jobs}; give 1 or more")
    if options.record and (options.reference or options.strided or options.seed or options.lib != "rushlight"):
        parser.error("--record takes the default samples: drop --reference, --strided, --seed and --lib")
    if options.record and options.k.pattern and (new := set(options.checks) - set(held)):
        parser.error(f"{', '.join(sorted(new))} is not held yet, so record it for every entry: drop -k")
    options.checks = options.checks or list(held if options.record else all_checks)
    return options


def main():
    # Before the libraries load: their thread pools do not survive a fork.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore")
    from .checks import CHECKS
    from .entries import entries
    from .runner import score

    gaps = verdicts.read_gaps()
    options = parse(CHECKS, gaps)
    selected = [entry for entry in entries() if options.k.search(entry.title)]
    if not selected:
        sys.exit(f"no entry's title matches {options.k.pattern!r}")
    lib = importlib.import_module(options.lib)
    gc.freeze()  # or every child's collector walks, and so copies, PyTorch's million objects
    scores = score(options.checks, selected, lib, options)

    if options.json:
        verdicts.save(scores, options.json)
    if options.v:
        print(*verdicts.failures(scores, {}), sep="\n")
    print(verdicts.table(scores))
    regressions = verdicts.failures({check: scores[check] for check in scores if check in gaps}, gaps)
    if regressions:
        print("\nNewly recorded as gaps:" if options.record else "\nNot known gaps:", *regressions, sep="\n")
    now = verdicts.updated(gaps, scores, {entry.title for entry in selected})
    if options.record:
        verdicts.write_gaps({check: now[check] for check in CHECKS if check in now})
    elif closed := sum(len(gaps[check] - now[check]) for check in gaps):
        print(f"\nKnown gaps that have closed: {closed}. Run with --record to keep them closed.")
    return int(bool(regressions) and not options.record)


if __name__ == "__main__":
    sys.exit(main())
