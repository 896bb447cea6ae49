"""Running a program as `python` would."""

from __future__ import annotations

import os
import pkgutil
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType

from .aliasing import FOR_WORKERS, alias

# What `python -m` calls. The public functions of runpy take `__main__` and `argv` away again when the last line has
# run, so that threads and atexit handlers could not pickle the program's classes.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def run(program: str, arguments: Sequence[str], is_module: bool) -> None:
    """Run a module, a script, or a folder or zip file that has a `__main__.py`. It and its children are aliased."""
    path = os.path.abspath(program)
    is_folder = not is_module and pkgutil.get_importer(path) is not None
    sys.argv = [program, *arguments]
    sys.path.insert(0, os.getcwd() if is_module else path if is_folder else os.path.dirname(os.path.realpath(path)))
    alias()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [FOR_WORKERS, os.environ.get("PYTHONPATH")]))
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = sys.modules["builtins"]
    if is_module or is_folder:
        _run_as_main(program if is_module else "__main__", is_module)
        return
    loader = (SourcelessFileLoader if path.endswith(".pyc") else SourceFileLoader)("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __cached__=None)
    code = loader.get_code("__main__") if path.endswith(".pyc") else loader.source_to_code(loader.get_data(path), path)
    exec(code or "", vars(main))
