"""Every public function, class, method and property of the reference has a docstring that `help` shows."""

import functools
import inspect
import pydoc
import runpy
from pathlib import Path

import pytest

import rushlight

REFERENCE = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "reference.py"))


@pytest.mark.parametrize("path", REFERENCE["NAMESPACES"].split())
def test_help_shows_a_docstring(path):
    members = dict(REFERENCE["members"](functools.reduce(getattr, path.split(".")[1:], rushlight)))
    assert members
    undocumented = []
    for name, value in members.items():
        summary = (value.__doc__ or "").strip().partition("\n")[0]  # a class does not inherit its __doc__
        generated = inspect.isclass(value) and summary.startswith(f"{name}(")  # as by NamedTuple and dataclass
        if not summary or generated or summary not in pydoc.plain(pydoc.render_doc(value)):
            undocumented.append(name)
    assert undocumented == []
