"""Reading a program and what it imports, without running them, for the PyTorch names that rushlight lacks."""

from __future__ import annotations

import os
import pathlib
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from .modules import Module, Modules
from .names import Use, parse, problem_with
from .program import all_uses, optional_lines


class Finding(NamedTuple):
    """Something in a program that will not work."""

    path: pathlib.Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def _sources(path: pathlib.Path) -> Iterator[pathlib.Path]:
    if not path.is_dir():
        yield path
    for folder, inner, files in os.walk(path):
        inner[:] = sorted(
            name for name in inner if name[0] != "." and not pathlib.Path(folder, name, "pyvenv.cfg").exists()
        )
        yield from (pathlib.Path(folder, name) for name in sorted(files) if name.endswith(".py"))


class _Checker:
    """Reports each file once, and each thing that installed packages lack once."""

    def __init__(self) -> None:
        self.modules = Modules()
        self.visited: set[Module] = set()
        self.own_files: set[pathlib.Path] = set()
        self.reported: set[str] = set()

    def own(self, file: pathlib.Path, package: str) -> Iterator[Finding]:
        if file.resolve() in self.own_files:
            return
        self.own_files.add(file.resolve())
        try:
            tree = parse(file.read_bytes())
        except (OSError, SyntaxError, ValueError) as error:
            yield Finding(file, getattr(error, "lineno", None) or 1, f"cannot be read as Python: {error}")
            return
        uses, optional = sorted(all_uses(tree, package, {})), optional_lines(tree)
        yield from sorted({Finding(file, use.line, message) for use in uses if (message := problem_with(use))})
        for use in uses:
            if use.line not in optional:
                yield from self.behind(use, f"{file}:{use.line} loads it for {use.dotted}")

    def behind(self, start: Use, origin: str) -> Iterator[Finding]:
        waiting = deque([start])
        while waiting:
            for module in self.modules.loaded_by(waiting.popleft()):
                if module in self.visited or module.file is None:
                    continue
                self.visited.add(module)
                if module.is_own:
                    yield from self.own(module.file, module.package)
                    continue
                for use in sorted(self.modules.read(module).uses):
                    waiting.append(use)
                    if (message := problem_with(use)) and message not in self.reported:
                        self.reported.add(message)
                        yield Finding(module.file, use.line, f"{message} ({origin})")


def check(path: pathlib.Path) -> Iterator[Finding]:
    """What will not work in a script, or in a folder's scripts apart from hidden ones and virtual environments.

    The modules beside a script that it imports are read as it is. In installed packages, only what is certain to run
    on import counts.
    """
    checker = _Checker()
    for source in _sources(path):
        checker.modules.folder = os.path.abspath(source.parent)
        yield from checker.own(source, "")
