"""Running a function on symbols."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence

import numpy as np

from ..strides import is_dense_layout
from ..tracing import Untraceable, is_tracing
from .graph import Cells, Node
from .symbols import FLOAT64, Symbol
from .trace import Trace

_log = logging.getLogger("rushlight.generator")


def trace_of(function: Callable[..., object], args: Sequence[object], faithful: bool) -> Trace | None:
    """None if the function cannot be traced. If that is for an error of its own, the twin will raise it."""
    trace, token = Trace(len(args), faithful), is_tracing.set(True)
    try:
        with np.errstate(all="ignore"):
            result = function(*[_argument(trace, arg, slot) for slot, arg in enumerate(args)])
        results = [_result(trace, x) for x in (result if isinstance(result, tuple) else [result])]
        trace.results = tuple(map(trace.slot_of, results)) if isinstance(result, tuple) else trace.slot_of(results[0])
        trace.check_assumptions()
    except Exception:
        _log.debug("%s is left to NumPy", getattr(function, "__name__", function), exc_info=True)
        return None
    finally:
        is_tracing.reset(token)
    return trace if trace.stages else None


def _argument(trace: Trace, arg: object, slot: int) -> object:
    if type(arg) is np.ndarray:
        return Symbol(trace, trace.given(arg, slot))
    if type(arg) is not float:
        return arg
    number = Symbol(trace, Node("number", FLOAT64, (), (), (slot,), cost=0))
    number.is_weak = True
    return number


def _result(trace: Trace, x: object) -> Cells:
    """It must be new, or one of the arguments. The twin takes a view in no time."""
    if not isinstance(x, Symbol) or (buffer := (cells := x.cells).buffer) is None:
        raise Untraceable
    if not (is_dense_layout(cells.shape, cells.strides) if buffer.is_temporary else x.is_argument):
        raise Untraceable
    return cells
