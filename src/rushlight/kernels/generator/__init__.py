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
from ..tracing import is_array

if TYPE_CHECKING:
    from .trace import Trace

_Function = TypeVar("_Function", bound=Callable[..., object])
Plan = Callable[..., Any]  # it takes the function's arguments, and gives its result, or None if the twin should run

CALL = 1 << 14  # the work, in cells, that the Python of one call is worth
WORK_TO_COMPILE = 12  # in thresholds: so 48 tiny calls, or one of a million cells
_ndarray = np.ndarray


def is_large(cells: float) -> bool:
    return 8 * cells >= kernels.threshold


def largest(*args: object) -> int:
    return max([arg.size for arg in args if is_array(arg)], default=0)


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
            return declines
        cells, trace = self.cells(*args), None
        if is_large(cells) and not self.exact:
            trace = trace_of(self.function, args, faithful=False)
            if trace is None or not trace.is_exact:
                return self._compile(key, trace)
        heat, work, enough = 0.0, CALL + cells, WORK_TO_COMPILE * (kernels.threshold - 1)
        enough = enough if trace is None else min(enough, 2 * work)  # tracing was the dearer half of making a plan

        def warming(*args: object) -> object:
            nonlocal heat
            heat += work
            if not (kernels.is_busy(work) and heat >= enough):
                return None
            traced = trace or trace_of(self.function, args, faithful=True)
            result = self._compile(key, traced)(*args)
            if traced is None or result is None or traced.writes_arguments or not any(map(_is_expanded, args)):
                return result
            if _layouts(result) != _layouts(expected := self.function(*args)):
                self._plans.keep(key, declines, 0)
            return expected

        return self._plans.keep(key, warming, trace.nbytes if trace else 0)

    def _compile(self, key: tuple[object, ...], trace: Trace | None) -> Plan:
        plan = plan_for(trace if trace and trace.has_kernels else None, self.name)
        return self._plans.keep(key, plan, trace.nbytes if trace else 0)


def _is_expanded(x: object) -> bool:
    """Some of NumPy's functions lay such an array's dims out as a symbol does not, and a program might notice."""
    return is_array(x) and any(size > 1 and not stride for size, stride in zip(x.shape, x.strides))


def _layouts(result: np.ndarray | tuple[np.ndarray, ...]) -> list[tuple[int, ...]]:
    return [x.squeeze().strides for x in (result if isinstance(result, tuple) else [result])]


def trace_of(function: Callable[..., object], args: tuple[object, ...], faithful: bool) -> Trace | None:
    """None if the function cannot be traced. The logger "rushlight.generator" says why."""
    try:
        return cast("Trace | None", loading.load("generator.recording.trace_of")(function, args, faithful))
    except loading.Unavailable as error:
        kernels.warn_once("generator", error)
        return None


def plan_for(trace: Trace | None, name: str) -> Plan:
    try:
        return declines if trace is None else cast(Plan, loading.load("generator.plans.plan_for")(trace))
    except loading.Unavailable as error:
        kernels.warn_once(name, error)
        return declines


def declines(*args: object) -> None:
    return None


def is_possible() -> bool:
    """A late `__del__` can neither import nor wake threads."""
    return kernels.threshold < sys.maxsize and not sys.is_finalizing() and loading.has_llvm()


def generated(function: _Function) -> _Function:
    """For an exact routine that bodies share. It must give something: one that only writes gives its destination."""
    attempt = Generated(function, function.__name__.strip("_"), exact=True).attempt

    @functools.wraps(function)
    def either(*args: object) -> object:
        result = attempt(*args)
        return function(*args) if result is None else result

    return cast(_Function, either)
