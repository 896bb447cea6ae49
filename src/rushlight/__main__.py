"""The `rushlight` command."""

from __future__ import annotations

import argparse
import os
import pathlib
import runpy
import sys
from collections.abc import Sequence

from . import __version__
from .compat.aliasing import alias
from .compat.check import check
from .distributed._job import as_rank


def _run(options: argparse.Namespace) -> int:
    if not options.module and not os.path.exists(options.program):
        print(
            f"rushlight run: there is no file {options.program}; for a module, write -m {options.program}",
            file=sys.stderr,
        )
        return 2
    sys.argv = [options.program, *options.arguments]
    sys.path.insert(0, os.getcwd() if options.module else os.path.dirname(os.path.realpath(options.program)))
    alias()
    with as_rank():
        if options.module:
            runpy.run_module(options.program, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(options.program, run_name="__main__")
    return 0


def _compile(options: argparse.Namespace) -> int:
    from ._precompile import precompile

    return precompile(options.groups)


def _check(options: argparse.Namespace) -> int:
    if not options.path.exists():
        print(f"rushlight check: there is no file or folder {options.path}", file=sys.stderr)
        return 2
    findings = list(check(options.path))
    print("\n".join(map(str, findings)) or f"{options.path}: found nothing that rushlight lacks")
    return 1 if findings else 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="rushlight", description="PyTorch's API on NumPy, for the CPU.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", help="run a program, with `import torch` giving rushlight")
    run.add_argument("-m", dest="module", action="store_true", help="the program is a module, as for python -m")
    run.add_argument("program", help="a script, or with -m a module")
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the program")
    run.set_defaults(command=_run)

    warm = commands.add_parser("compile", help="compile the kernels ahead of time, as for a container image")
    warm.add_argument("groups", nargs="*", help="any of: triu nonzero isnan bincount models (default: all)")
    warm.set_defaults(command=_compile)

    checker = commands.add_parser("check", help="list the PyTorch names that a program uses and rushlight lacks")
    checker.add_argument("path", type=pathlib.Path, help="a script, or a folder of them; nothing is run")
    checker.set_defaults(command=_check)

    options = parser.parse_args(arguments)
    status: int = options.command(options)
    return status


if __name__ == "__main__":
    sys.exit(main())
