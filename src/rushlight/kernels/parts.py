"""Run a NumPy function on all threads, a part of its operands at a time. It needs no numba.

NumPy lets go of the GIL while it loops. A part's temporaries stay in the cache, and bound the scratch. The parts depend
on the shapes alone, so the result has the same bits whatever the number of threads.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .cores import get_num_threads, is_sharing

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

Key = tuple[int | slice, ...]
_Item = TypeVar("_Item")

PART = 1 << 19  # bytes: with fewer, the threads would spend their time waiting for the GIL
ONE_LOOP = 0.375  # the cost of a function that needs no temporaries, and so gains from the threads alone


def cut(shape: Sequence[int], most: int) -> list[Key]:
    """Keys that cut an array into parts of at most so many cells, or of one."""
    if not shape or math.prod(shape) <= most:
        return [()]
    if fit := most // math.prod(shape[1:]):
        count = -(-shape[0] // fit)
        return [(slice(shape[0] * i // count, shape[0] * (i + 1) // count),) for i in range(count)]
    return [(slice(i, i + 1), *rest) for i in range(shape[0]) for rest in cut(shape[1:], most)]


def in_parts(
    function: Callable[..., np.ndarray], *args: object, whole: int = 0, cost: float = 1, out: np.ndarray | None = None
) -> np.ndarray:
    """`function(*args)`, for one that acts on the last `whole` dims of its arrays and broadcasts over the others.

    The higher its `cost`, the smaller the parts. A ufunc may have an `out`, which must not partly overlap an operand.
    """
    cost = ONE_LOOP if type(function) is np.ufunc else cost
    for arg in args:
        if type(arg) is np.ndarray and arg.nbytes * cost >= 2 * PART and math.prod(arg.shape[: -whole or None]) > 1:
            break
    else:
        return function(*args) if out is None else function(*args, out=out)
    arrays = [arg for arg in args if type(arg) is np.ndarray and arg.ndim > whole]
    shapes = {x.shape[: x.ndim - whole] for x in arrays}
    lead = next(iter(shapes)) if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    stretched = {id(x): x if len(shapes) == 1 else np.broadcast_to(x, lead + x.shape[x.ndim - whole :]) for x in arrays}
    unit = max(math.prod(x.shape[x.ndim - whole :]) * x.itemsize for x in arrays)

    def operands(key: Key) -> list[object]:
        return [stretched[id(arg)][key] if id(arg) in stretched else arg for arg in args]

    if out is None:
        sample = function(*operands((slice(0),) * len(lead)))
        out = np.empty(lead + sample.shape[len(lead) :], sample.dtype)

    def run(key: Key) -> None:
        if type(function) is np.ufunc:
            function(*operands(key), out=out[key])
        else:
            out[key] = function(*operands(key))

    share_out(run, cut(lead, int(PART / cost / unit)))
    return out


def share_out(task: Callable[[_Item], object], items: Sequence[_Item]) -> None:
    """Run a task for each item. The caller starts at once, so it finishes even if no other thread ever comes."""
    waiting = list(items[::-1])

    def work() -> None:
        is_sharing.set(True)
        try:
            while waiting:
                try:
                    item = waiting.pop()
                except IndexError:  # another thread was first
                    return
                task(item)
        finally:
            waiting.clear()  # after an error or Ctrl-C the others stop too

    helpers = []
    with contextlib.suppress(RuntimeError, ImportError):  # the interpreter is exiting, or has no more threads
        for _ in range(0 if is_sharing.get() else min(get_num_threads(), len(items)) - 1):
            helpers.append(_executor().submit(contextvars.copy_context().run, work))
    try:
        contextvars.copy_context().run(work)
    finally:
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in filter(None, errors):
        raise error


@functools.cache
def _executor() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "rushlight-numpy")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)
