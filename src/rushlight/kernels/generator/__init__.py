"""Kernels that are generated from NumPy functions, and the choice of when to use one.

A function is *traced*: it runs once on `symbols`, which record a `graph` in the place of computing. The `trace` cuts
that into stages, `schedule` lays each out as a nest of loops, and `loops` writes the nest as machine code. So the
function is both the kernel's source and its twin. A *plan* is all that, ready to run for one geometry of the arguments.

The same arguments always give the same bits:

- Large ones get a kernel with its own maths and order of summation, from the first call.
- A kernel that gives the twin's very bits may wait until it has been wanted often enough to repay compiling it.
- Small ones only ever get such a *faithful* kernel, which leaves to NumPy what it could not match.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from ... import kernels
from .. import loading
from ..memo import Table

if TYPE_CHECKING:
    from .trace import Trace

_Function = TypeVar("_Function", bound=Callable[..., object])
Plan = Callable[..., Any]  # it takes the function's arguments, and gives its result, or None if the twin should run

_ndarray = np.ndarray


def is_large(cells: float) -> bool:
    return 8 * cells >= kernels.threshold


def largest(*args: object) -> int:
    return max([arg.size for arg in args if type(arg) is _ndarray], default=0)


class Generated:
    """A function of arrays, floats and other plain data. It gives an array or a tuple of them, and may write to some.

    Floats are passed to the kernel; a change in any other data makes another plan. An argument that is written to must
    not overlap another, unless they are the same cells. `cells` measures a call, if the largest argument does not.
    One that is `exact` only gets faithful kernels, and so is not traced for a geometry that may never come again.
    """

    def __init__(
        self, function: Callable[..., Any], name: str, cells: Callable[..., int] = largest, *, exact: bool = False
    ) -> None:
        self.function, self.name, self.cells, self.exact = function, name, cells, exact
        self._plans: Table[Plan] = Table()

    def attempt(self, *args: Any) -> Any:  # the arguments and the result are those of any function
        """The kernel's result, or None if the function should run."""
        parts: list[object] = [kernels.threshold]
        for arg in args:
            kind = type(arg)
            parts += (arg.shape, arg.strides, arg.dtype) if kind is _ndarray else (kind, kind is float or arg)
        try:
            plan = self._plans.get(key := tuple(parts))
        except TypeError:  # symbols have no hash, so a function that is being traced runs into the same trace
            return None
        return (plan or self._first_plan(key, args))(*args)

    def _first_plan(self, key: tuple[object, ...], args: tuple[object, ...]) -> Plan:
        if not is_possible() or any(isinstance(arg, np.generic) for arg in args):
            return _declines
        cells, trace = self.cells(*args), None
        if is_large(cells) and not self.exact:
            if (trace := self._trace(args, faithful=False)) is None or not trace.is_exact:
                return self._compile(key, trace)
        heat = 0.0

        def warming(*args: object) -> object:
            nonlocal heat
            heat += (work := _CALL + cells)
            if not (kernels.is_busy(work) and heat >= _WORK_TO_COMPILE * (kernels.threshold - 1)):
                return None
            return self._compile(key, trace or self._trace(args, faithful=True))(*args)

        return self._plans.keep(key, warming, trace.nbytes if trace else 0)

    def _trace(self, args: tuple[object, ...], *, faithful: bool) -> Trace | None:
        return cast("Trace | None", _tracer().trace_of(self.function, args, faithful))

    def _compile(self, key: tuple[object, ...], trace: Trace | None) -> Plan:
        try:
            plan = _declines if trace is None else loading.load("generator.plans.plan_for")(trace)
        except loading.Unavailable as error:
            kernels.warn_once(self.name, error)
            plan = _declines
        return self._plans.keep(key, cast(Plan, plan), trace.nbytes if trace else 0)


_CALL = 1 << 14  # the work, in cells, that the Python of one call is worth
_WORK_TO_COMPILE = 12  # in thresholds


def _declines(*args: object) -> None:
    return None


def is_possible() -> bool:
    """A late `__del__` can neither import nor wake threads."""
    return kernels.threshold < sys.maxsize and not sys.is_finalizing() and loading.has_llvm()


@functools.cache
def _tracer() -> Any:  # a module
    return loading.build(importlib.import_module, f"{__package__}.symbols")


def generated(function: _Function, *, exact: bool = True) -> _Function:
    """For a routine that bodies share. It must give something: one that only writes gives its destination."""
    attempt = Generated(function, function.__name__.strip("_"), exact=exact).attempt

    @functools.wraps(function)
    def either(*args: object) -> object:
        result = attempt(*args)
        return function(*args) if result is None else result

    return cast(_Function, either)
