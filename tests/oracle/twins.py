"""Run each line of a program under both libraries, and say where they part."""

import math
import warnings

import numpy as np
import torch

import rushlight

INTEGERS = ["uint8", "int8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]
TOLERANCE = {
    "float16": 2e-3,
    "bfloat16": 2e-2,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 1e-12,
    "complex128": 1e-12,
}


class Twins:
    """Two namespaces, in which `torch` is rushlight and PyTorch."""

    def __init__(self, *setup):
        self.ours, self.theirs = (
            {"torch": lib, "np": np, "inf": math.inf, "nan": math.nan} for lib in (rushlight, torch)
        )
        self.lines = []
        for line in setup:
            assert self.run(line) == (None, None), line

    def run(self, line):
        """The exception that each library raises, or None."""
        self.lines.append(line)
        code = compile(line, "<program>", "exec")
        return _attempt(code, self.ours), _attempt(code, self.theirs)

    def difference(self, name, strides=True):
        return difference(self.ours[name], self.theirs[name], strides)

    def disagreement(self, expression, strides=True):
        """How the outcomes of an expression differ, or None."""
        ours, theirs = self.run(f"result = {expression}")
        self.lines.pop()
        return error_difference(ours, theirs) if ours or theirs else self.difference("result", strides)


def _attempt(code, namespace):
    with warnings.catch_warnings(action="ignore"):
        try:
            exec(code, namespace)
        except Exception as error:
            return error
    return None


def error_difference(ours, theirs):
    """Code that catches PyTorch's exception must catch ours."""
    return None if theirs and isinstance(ours, type(theirs)) else f"raised {ours!r}, not {theirs!r}"


def difference(ours, theirs, strides=True):
    if isinstance(theirs, tuple) and isinstance(ours, tuple) and len(ours) == len(theirs):
        return next(filter(None, (difference(a, b, strides) for a, b in zip(ours, theirs))), None)
    if not isinstance(theirs, torch.Tensor):
        return None if repr(ours) == repr(theirs) else f"{ours!r}, not {theirs!r}"
    a, b = _facts(ours, strides), _facts(theirs, strides)
    if a != b:
        return f"{a}, not {b}"
    a, b, tolerance = ours.tolist(), theirs.tolist(), TOLERANCE.get(str(theirs.dtype).removeprefix("torch."))
    same = a == b or (tolerance and np.allclose(a, b, tolerance, tolerance, equal_nan=True))
    return None if same else f"{a}, not {b}"


def _facts(x, strides):
    """A stride means nothing on a dim of size 1, or in an empty tensor."""
    moving = [step for step, size in zip(x.stride(), x.shape) if size > 1 and x.numel()]
    return (str(x.dtype), tuple(x.shape), *([moving, x.storage_offset()] if strides and x.numel() else []))
