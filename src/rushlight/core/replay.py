"""Operators that run as a plan, with none of their Python, when they are called again with the same geometry.

The operator is traced once, on tensors that hold symbols. Its checks have then passed for good, its views have become
strides, and its primitives share kernels. It must write to no argument, and depend on nothing but its arguments and
the default dtype. Where a level looks on, it always runs as it is written.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from .. import kernels
from ..kernels import generator, loading
from ..kernels.memo import Table
from ..kernels.tracing import Untraceable, is_symbol
from . import dtypes
from .dispatch import Ambient, Level, ambient_anywhere, bind, recording_from, state
from .primitive import DRAW, Primitive
from .symbolic import on_symbols
from .tensor import Array, Family, Tensor, wrap

if TYPE_CHECKING:
    from ..kernels.describe import Describe
    from ..kernels.generator.symbols import Symbol

_Operator = TypeVar("_Operator", bound=Callable[..., object])
Plan = Callable[..., Any]  # from the key and the arrays to the operator's result, or to None if the operator should run

_USUAL_PLANS = 32  # for one operator
_MOST_COUNTED = 1 << 12
_describe: Describe | None = None
_calls: dict[object, int] = {}


def replayed(operator: _Operator, *, fuses: bool = False) -> _Operator:
    """For one that gives a tensor or a tuple of them. A hot loop gets a plan that gives the very same bits."""
    plans: Table[Plan] = Table()

    @functools.wraps(operator)
    def replay(*args: object, **kwargs: object) -> object:
        if not (ambient_anywhere and state.ambient) and (_describe or _has_started(fuses, (*args, *kwargs.values()))):
            tape = Level.tape if state.recording_from else None
            if kwargs:
                found = _describe(tape, kernels.threshold, dtypes._default, args, *kwargs.items())  # type: ignore[misc]
            else:
                found = _describe(tape, kernels.threshold, dtypes._default, args)  # type: ignore[misc]
            if found is not None:
                try:
                    if (plan := plans.get(found[0])) is None and _is_due(operator, fuses, plans, found):
                        plan = _make_plan(operator, fuses, plans, found, args, kwargs)
                    result = None if plan is None else plan(*found)
                except (TypeError, MemoryError):  # an argument has no hash; or the operator can say what ran out
                    result = None
                if result is not None:
                    return wrap(result) if type(result) is np.ndarray else result
        return operator(*args, **kwargs)

    return cast(_Operator, replay)


def fused(operator: _Operator) -> _Operator:
    """`replayed`, for one of several passes. Large operands get a plan from the first call, as a primitive's do."""
    return replayed(operator, fuses=True)


def _has_started(fuses: bool, args: Sequence[object]) -> bool:
    """Whether calls are being described, which takes LLVM. It is loaded once the program has work for it."""
    global _describe
    is_large = fuses and any(generator.is_large(x._data.size) for x in _tensors(args))
    if not (is_large or kernels.is_busy(generator.CALL)) or sys.is_finalizing():
        return False
    example = wrap(np.empty(0))
    example._family = Family(example._data, None, cast(Any, []))
    try:
        describer = loading.load("describe.describer")
        _describe = cast("Describe", describer(example, example._data, example._family, example._family.trace))
    except loading.Unavailable as error:
        kernels.warn_once("describe", error)
        _describe = generator.declines
    return True


def _tensors(x: object) -> Iterator[Tensor]:
    if isinstance(x, Tensor):
        yield x
    elif isinstance(x, (tuple, list)):
        for each in x:
            yield from _tensors(each)


def _is_due(operator: object, fuses: bool, plans: Table[Plan], found: tuple[Any, ...]) -> bool:
    """Whether to make a plan now. A model's first steps all come through here, so it does little."""
    if fuses and generator.is_large(max([x.size for x in found[1:]], default=0)):
        return True
    if len(_calls) > _MOST_COUNTED:
        _calls.clear()
    calls = _calls[counted] = _calls.get(counted := (operator, found[0]), 0) + 1
    patience = 1 + len(plans) // _USUAL_PLANS  # a cache of keys that grows with each token would get one for each
    return calls * generator.CALL >= generator.WORK_TO_COMPILE * (kernels.threshold - 1) * patience


def _make_plan(
    operator: Callable[..., object], fuses: bool, plans: Table[Plan], found: tuple[Any, ...], args: tuple[object, ...],
    kwargs: dict[str, object],
) -> Plan:  # fmt: skip
    key, *arrays = found
    is_large = generator.is_large(generator.largest(*arrays))
    if any(isinstance(x, (float, complex, np.inexact)) and _has_signed_zero(x) for x in key):
        return plans.keep(key, generator.declines, 0)
    faithful = not (fuses and is_large)
    kinds: list[type] = []

    def traced(_: object, *symbols: Symbol) -> object:
        given, named = _with_arrays((args, tuple(kwargs.items())), iter(symbols))
        with _Tracing(symbols[0]), recording_from(np.inf):
            result = operator(*given, **dict(named))
        if any(id(x._data) != id(symbol) for x, symbol in zip(_tensors((given, named)), symbols)):
            raise Untraceable  # an argument was given other memory, as an empty `out` is
        kinds.append(type(result))
        results = [cast(Tensor, x)._data for x in (result if isinstance(result, tuple) else [result])]
        if any(is_symbol(x) and x.is_argument for x in results) or len(set(map(id, results))) < len(results):
            raise Untraceable  # only the operator knows that two tensors are one
        return tuple(results) if isinstance(result, tuple) else results[0]

    trace = generator.trace_of(traced, (None, *arrays), faithful) if generator.is_possible() else None
    plan = generator.plan_for(trace if trace and (trace.has_kernels or not is_large) else None, operator.__name__)
    if kinds and issubclass(kinds[0], tuple):
        plan = functools.partial(_in_tuple, kinds[0], plan)
    if faithful and trace and not _lies_alike(plan(*found), operator(*args, **kwargs)):
        plan = generator.declines
    return plans.keep(key, plan, trace.nbytes if trace else 0)


def _has_signed_zero(x: complex | np.inexact) -> bool:
    """A key holds a plain float by its bits, but any other number by `==`, which takes -0.0 for 0.0."""
    return bool(x.real == 0 or (np.iscomplexobj(x) and x.imag == 0))


def _with_arrays(x: Any, arrays: Iterator[object]) -> Any:  # any argument
    if isinstance(x, Tensor):
        return wrap(cast(Array, next(arrays)))
    if isinstance(x, slice):
        return slice(*_with_arrays((x.start, x.stop, x.step), arrays))
    if not (isinstance(x, tuple) or type(x) is list):
        return x
    items = [_with_arrays(each, arrays) for each in x]
    return tuple.__new__(type(x), items) if isinstance(x, tuple) else items


def _in_tuple(kind: type[tuple[Tensor, ...]], plan: Plan, *found: object) -> tuple[Tensor, ...] | None:
    arrays = plan(*found)
    return arrays and tuple.__new__(kind, map(wrap, arrays))


def _lies_alike(result: object, expected: object) -> bool:
    """A symbol's strides are a guess at NumPy's, which a program might notice."""
    arrays = [result] if isinstance(result, np.ndarray) else [x._data for x in _tensors(result)]
    layouts = [
        [(x.shape, x.strides, x.dtype) for x in each] for each in (arrays, [x._data for x in _tensors(expected)])
    ]
    return layouts[0] == layouts[1]


class _Tracing(Ambient):
    """It sees the primitives of an operator whose tensors hold symbols."""

    rank = -1

    def __init__(self, symbol: Symbol) -> None:
        self.symbol = symbol  # any of the trace's

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        if primitive.structure is DRAW:
            raise Untraceable
        if primitive.is_view or not any(is_symbol(x._data) for x in _tensors(args)):
            return bind(primitive, *args)
        arrays = [self.symbol.beside(x._data) if isinstance(x, Tensor) else x for x in args]
        return wrap(cast(Array, on_symbols(primitive, arrays, self.symbol)))

    def write(self, dest: Tensor, source: Tensor) -> None:
        if not (is_symbol(cells := dest._data) and cells.is_temporary):
            raise Untraceable
        cells[...] = source._data
