"""The table of operators: one row each, with samples and a NumPy reference. `tests/test_table.py` runs it.

    row("triu", np.triu, [F(3, 4)], [F(2, 3, 3), 1], [F(3, 3), kw(diagonal=-1)])

A sample lists the arguments. `F`, `C`, `N` and `B` stand for random float64, complex128, int64 and bool tensors, and
an array for a tensor with those values. The reference gets the same arguments, with arrays for the tensors.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import rushlight


@dataclass
class Random:
    """A tensor that `draw(rng)` makes."""

    draw: Callable

    def map(self, function):
        """The same draw, passed through a function of arrays: to make it positive definite, say."""
        return Random(lambda rng: function(self.draw(rng)))


def F(*shape, low=-2.0, high=2.0):
    return Random(lambda rng: rng.uniform(low, high, shape))


def C(*shape):
    return Random(lambda rng: rng.uniform(-2, 2, shape) + 1j * rng.uniform(-2, 2, shape))


def N(*shape, low=0, high=5):
    return Random(lambda rng: rng.integers(low, high, shape))


def B(*shape):
    return Random(lambda rng: rng.random(shape) < 0.5)


class kw(dict):
    """The keyword arguments of a sample. It comes last."""


@dataclass
class Row:
    name: str  # under `rushlight`, as in "triu", "linalg.inv" or "Tensor.view"
    reference: Callable
    samples: tuple
    call: Callable | None = None  # stands in for the operator, to pick what is well defined in its result
    order: int = 2  # how many derivatives exist
    vmap: bool = True  # False if vmap must refuse it, because its shape or a Python value depends on the data
    random: bool = False  # or uninitialised: only the shape and dtype are held against the reference
    meta: bool | None = (
        None  # False if it must read values, or has a rule of its own for devices. By default as for vmap
    )

    def __post_init__(self):
        self.meta = self.vmap if self.meta is None else self.meta

    @property
    def operator(self):
        found = functools.reduce(getattr, self.name.split("."), rushlight)
        return found.fget if isinstance(found, property) else found


ROWS = []
EXEMPT = []


def exempt(names):
    """Excuse from having a row the functions that compute no tensor from tensors. They have tests of their own."""
    EXEMPT.extend(names.split())


def row(name, reference, *samples, **traits):
    ROWS.append(Row(name, reference, samples, **traits))


def realise(sample, seed=0):
    """A sample's positional and keyword arguments, with arrays for its tensors."""
    rng = np.random.default_rng(seed)

    def made(x):
        if isinstance(x, (list, tuple)):
            return type(x)(map(made, x))
        return np.array(x.draw(rng)) if isinstance(x, Random) else x.copy() if isinstance(x, np.ndarray) else x

    keywords = sample[-1] if sample and isinstance(sample[-1], kw) else kw()
    return [made(x) for x in sample if x is not keywords], {key: made(x) for key, x in keywords.items()}


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
