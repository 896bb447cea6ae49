"""Operators that are intercepted stay what they were to the programs that hold them."""

import inspect
import pickle
import subprocess
import sys

import pytest

import rushlight as torch
from rushlight.core.interception import intercept_all_operators


def test_a_plain_program_intercepts_nothing():
    program = """
import rushlight as torch
dir(torch), torch.ones(2).names, torch.ones(2).is_sparse
before, code = torch.triu, torch.triu.__code__
print(code.co_name, end=" ")
torch.eye(2).to_sparse()
print(torch.triu is before, torch.triu.__code__ is code)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["triu", "True", "False"]


def test_signatures_pickles_and_errors_are_unchanged():
    intercept_all_operators()
    assert list(inspect.signature(torch.triu).parameters) == ["input", "diagonal", "fill_value", "out"]
    assert pickle.loads(pickle.dumps(torch.triu)) is torch.triu
    with pytest.raises(TypeError, match=r"triu\(\) got an unexpected keyword argument 'k'"):
        torch.triu(torch.ones(2, 2), k=1)


def test_a_refusal_names_the_operator_that_was_called():
    x = torch.eye(2).to_sparse()
    for name, call in ("flatten", x.flatten), ("cross_entropy", lambda: torch.nn.functional.cross_entropy(x, x)):
        with pytest.raises(NotImplementedError, match=f"^{name}: "):
            call()
