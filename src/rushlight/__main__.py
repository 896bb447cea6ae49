"""The `rushlight` command."""

from __future__ import annotations

import argparse
import os
import pathlib
import sys
from collections.abc import Sequence

from . import __version__
from .compat.check import check
from .compat.running import run
from .distributed._job import as_rank


def _run(options: argparse.Namespace) -> int:
    if not options.module and not os.path.exists(options.program):
        print(
            f"rushlight run: there is no file {options.program}; for a module, write -m {options.program}",
            file=sys.stderr,
        )
        return 2
    with as_rank():
        run(options.program, options.arguments, options.module)
    return 0


def _compile(options: argparse.Namespace) -> int:
    from ._precompile import precompile

    return precompile(options.groups)


def _install(options: argparse.Namespace) -> int:
    from .compat.installing import CannotInstall, install

    try:
        return install(options.arguments)
    except CannotInstall as error:
        print(f"rushlight install: {error}", file=sys.stderr)
        return 1


def _stand_in(options: argparse.Namespace) -> int:
    from .compat.installing import write_stand_in

    try:
        write_stand_in(options.folder)
    except OSError as error:
        print(f"rushlight stand-in: {error}; name a folder that can be written", file=sys.stderr)
        return 1
    return 0


def _check(options: argparse.Namespace) -> int:
    if missing := [path for path in options.paths if not path.exists()]:
        print(f"rushlight check: there is no file or folder {missing[0]}", file=sys.stderr)
        return 2
    findings = [finding for path in options.paths for finding in check(path)]
    print("\n".join(map(str, findings)) or f"{', '.join(map(str, options.paths))}: found nothing that rushlight lacks")
    return 1 if findings else 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="rushlight", description="PyTorch's API on NumPy, for the CPU.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    # With no prefix of its own, it takes pip's options for arguments.
    installer = commands.add_parser(
        "install", help="pip install, with rushlight in the place of PyTorch", prefix_chars="\0", add_help=False
    )
    installer.add_argument("arguments", nargs="*", help="packages, and any other arguments of pip install")
    installer.set_defaults(command=_install)

    writer = commands.add_parser("stand-in", help="write the wheel and constraints that install uses, as for uv")
    writer.add_argument("folder", type=pathlib.Path)
    writer.set_defaults(command=_stand_in)

    runner = commands.add_parser("run", help="run a program, with `import torch` giving rushlight")
    runner.add_argument("-m", dest="module", action="store_true", help="the program is a module, as for python -m")
    runner.add_argument("program", help="a script, or with -m a module")
    runner.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the program")
    runner.set_defaults(command=_run)

    compiler = commands.add_parser("compile", help="compile the kernels ahead of time, as for a container image")
    compiler.add_argument("groups", nargs="*", help="any of: triu nonzero isnan bincount models (default: all)")
    compiler.set_defaults(command=_compile)

    checker = commands.add_parser("check", help="list the PyTorch names that a program uses and rushlight lacks")
    checker.add_argument("paths", nargs="+", type=pathlib.Path, help="scripts, or folders of them; nothing is run")
    checker.set_defaults(command=_check)

    options = parser.parse_args(arguments)
    status: int = options.command(options)
    return status


if __name__ == "__main__":
    sys.exit(main())
