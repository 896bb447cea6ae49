"""A primitive as a part of a larger trace, on symbols in the place of arrays."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from .. import kernels
from ..kernels.strides import memory_order
from ..kernels.tracing import Untraceable, is_symbol, quiet
from .dispatch import WIDE
from .geometry import empty_in_order
from .meta import hollow
from .primitive import MAP, Compute, Primitive
from .tensor import Array

if TYPE_CHECKING:
    from ..kernels.generator.symbols import Symbol


def on_symbols(primitive: Primitive, args: Sequence[object], anchor: Symbol) -> Symbol:
    """Its own loops, which may be shared with its neighbours'; or its kernel's launches; or else a call of it.

    `anchor` is any symbol of the trace.
    """
    symbols = [x for x in args if is_symbol(x)]
    if primitive.is_traced:
        anchor.trace.cells = primitive.cells(*args)
        with contextlib.suppress(Exception):
            return cast("Symbol", primitive.compute(*args))
    elif primitive.kernel is not None and (result := primitive.kernel.attempt(*args)) is not None:
        return cast("Symbol", result)
    if not callable(primitive.shape):
        raise Untraceable
    like = primitive.shape(*[hollow(x.shape, x.dtype, x.order) if is_symbol(x) else x for x in args])
    is_small = all(x.dtype in WIDE for x in symbols) and sum([x.size for x in symbols]) < primitive.small
    compute = primitive.body if is_small and kernels.threshold > 1 and primitive.structure is not MAP else None
    places = [i for i, x in enumerate(args) if is_symbol(x)]
    parameters = [None if i in places else x for i, x in enumerate(args)]
    call = functools.partial(_call, compute or primitive.compute, parameters, places, like.strides)
    return anchor.called(call, symbols, like)


def _call(
    compute: Compute, parameters: list[object], places: list[int], strides: tuple[int, ...], *arrays: Array
) -> Array | None:
    """None if it fails, so that the plan gives way to code that raises."""
    args = parameters.copy()
    for place, x in zip(places, arrays):
        args[place] = x
    try:
        result = np.asarray(quiet().run(compute, *args))
    except Exception:
        return None
    return result if result.strides == strides else laid_out(result, strides)


def laid_out(x: Array, strides: tuple[int, ...]) -> Array:
    """`x` with the dense strides that were promised for it, in a copy if need be."""
    if all(size == 1 or given == wanted for size, given, wanted in zip(x.shape, x.strides, strides)):
        return x
    out = empty_in_order(x.shape, x.dtype, memory_order(x.shape, strides))
    out[...] = x
    return out
