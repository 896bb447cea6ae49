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
import sys
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from .cores import get_num_threads, is_sharing
from .forking import holding_off_fork
from .generator import generated
from .strides import inverse, is_row_major, memory_order
from .tracing import is_symbol

if TYPE_CHECKING:
    from .generator.symbols import Symbol

Key = tuple[int | slice, ...]
_Item = TypeVar("_Item")

ONE_CALL = 1 << 15  # up to so many cells, nothing is quicker than a single call of NumPy's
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


def elementwise(function: Callable[..., np.ndarray], *args: object) -> np.ndarray:
    """`in_parts` for a map. As in PyTorch, the result is laid out like the first full-size operand."""
    if any(map(is_symbol, args)):
        given: list[np.ndarray] = [arg for arg in args if hasattr(arg, "strides")]  # type: ignore[misc]
        traced = cast("Symbol", function(*args))
        return cast(np.ndarray, traced.laid_out(leading_order(traced.shape, given)))
    for arg in args:
        if type(arg) is np.ndarray and not (arg.flags.c_contiguous or is_row_major(arg)):
            break
    else:
        return in_parts(function, *args)
    arrays = [arg for arg in args if type(arg) is np.ndarray]
    if (order := leading_order(np.broadcast(*arrays).shape, arrays)) is None:
        return in_parts(function, *args)
    turned = {id(x): x[(None,) * (len(order) - x.ndim)].transpose(order) for x in arrays if x.ndim}
    result = in_parts(function, *[turned.get(id(arg), arg) for arg in args])
    return np.ascontiguousarray(result).transpose(inverse(order))


def leading_order(shape: Sequence[int], operands: Sequence[np.ndarray]) -> list[int] | None:
    """The dim order of the first operand that has the whole shape, if one has."""
    return next((memory_order(shape, x.strides) for x in operands if x.shape == shape and any(x.strides)), None)


def assign(dest: np.ndarray, source: np.ndarray) -> None:
    """`dest[...] = source`."""
    if dest.size < ONE_CALL or is_symbol(source) or np.may_share_memory(dest, source):
        dest[...] = source
    else:
        _assign(dest, source)


@generated
def _assign(dest: np.ndarray, source: np.ndarray) -> np.ndarray:
    if is_symbol(dest) or dest.nbytes * ONE_LOOP < 2 * PART:
        dest[...] = source
    else:
        full = np.broadcast_to(source, dest.shape)
        share_out(
            lambda key: np.copyto(dest[key], full[key], "unsafe"), cut(dest.shape, int(PART / ONE_LOOP / dest.itemsize))
        )
    return dest


def share_out(task: Callable[[_Item], object], items: Sequence[_Item]) -> None:
    """Run a task for each item. The caller starts at once, so it finishes even if no other thread ever comes."""
    holding_off_fork(_share_out, task, items)


def _share_out(task: Callable[[_Item], object], items: Sequence[_Item]) -> None:
    waiting = list(items[::-1])
    errors: list[BaseException] = []

    def work(shift: threading.Lock) -> None:
        """A thread holds its `shift` while it works, so that the caller can wait for it."""
        is_sharing.set(True)
        with shift:
            while True:
                try:
                    item = waiting.pop()
                except IndexError:
                    return
                try:
                    task(item)
                except BaseException as error:
                    waiting.clear()
                    errors.append(error)

    helpers = 0 if is_sharing.get() else _crew.hire(min(get_num_threads(), len(items)) - 1)
    shifts = [threading.Lock() for _ in range(helpers)]
    try:
        for shift in shifts:
            _crew.inbox.put(functools.partial(contextvars.copy_context().run, work, shift))
        contextvars.copy_context().run(work, threading.Lock())
    finally:
        waiting.clear()  # after Ctrl-C the others stop too
        for shift in shifts:
            with shift:  # a helper that comes later finds nothing to do
                pass
        task = id  # the task holds the operands, which that helper must not keep alive
    if errors:
        raise errors.pop(0)  # left in the list, it would keep this frame alive through its traceback


class _Crew:
    """Threads that run what comes into an inbox. A ThreadPoolExecutor will not do: Ctrl-C can leave it locked."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._size = 0

    def hire(self, wanted: int) -> int:
        """How many of the wanted threads there are, after starting those that can be had."""
        with contextlib.suppress(RuntimeError):
            while self._size < wanted and not sys.is_finalizing():
                threading.Thread(target=self._serve, name="rushlight-numpy", daemon=True).start()
                self._size += 1
        return min(self._size, wanted)

    def _serve(self) -> None:
        while True:
            self.inbox.get()()


_crew = _Crew()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_crew.reset)
