"""Dispatch: `bind` computes, `write` mutates, and levels interpret both.

A transform such as a gradient or vmap is a *level*. It wraps a tensor in a layer: the wrapper's *trace* is the triple
(level, inner tensor, payload). `bind` finds the outermost level among its operands; that level peels its layer off,
binds the same primitive on what was inside, and wraps the result. With no level left, NumPy runs.
"""

from __future__ import annotations

import abc
import itertools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Self, TypeAlias, TypeVar

import numpy as np

from .. import kernels
from ..kernels.forking import holding_off_fork
from .primitive import Primitive, quiet
from .tensor import Array, Shape, Tensor, family_of, new_root, repoint, storage_of, view_of, wrap

__all__ = ["OutOfMemoryError", "detach"]

Payload = TypeVar("Payload")
Trace: TypeAlias = "tuple[Level[Any], Tensor, Any]"  # only the level knows the type of its payload
RandomHook: TypeAlias = Callable[[str, Callable[[Shape], Tensor], Shape], Tensor]  # (operator, inner draw, shape)


class OutOfMemoryError(RuntimeError, MemoryError):
    """A result is too large to allocate."""

    __module__ = "rushlight"


class _ThreadState(threading.local):
    recording_from: float = 0  # gradient levels of at least this rank record: infinity turns them all off
    inference = False
    # One for each running vmap: a random operator has no operand to find it by.
    random_hooks: tuple[RandomHook, ...] = ()


state = _ThreadState()
_ranks = itertools.count(1)


class Level(abc.ABC, Generic[Payload]):
    """One running transform. A level that starts later wraps outside the earlier ones, and has a higher rank."""

    is_variant = False  # see `variant.py`

    def __init__(self, rank: float | None = None) -> None:
        self.rank = next(_ranks) if rank is None else rank
        self.running = True  # a tensor can outlive its level, in a closure or a global

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.running = False

    @abc.abstractmethod
    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        """Interpret `bind`. The result of a view must be wrapped at this level."""

    @abc.abstractmethod
    def write(self, dest: Tensor, source: Tensor) -> None:
        """Interpret `write`."""

    @abc.abstractmethod
    def retrace(self, view: Tensor) -> Tensor:
        """The cells of `view`, taken anew from its root, whose trace a write has replaced."""

    def record(self, primitive: Primitive, args: Sequence[object], result: Tensor) -> Tensor:
        """A quicker `apply` for rank 0. Nothing lies inside that level, so `bind` has the result already."""
        raise NotImplementedError

    def check_write(self, dest: Tensor, name: str) -> None:
        """Raise if operator `name` must not write to `dest`, which has this level's layer."""
        root = dest._family.trace
        if root is not None and (inner := root[1]._family.trace) is not None:
            inner[0].check_write(root[1], name)

    def detach(self, x: Tensor) -> Tensor:
        return detach(self.peel(x)[0])

    def values(self, x: Tensor, name: str) -> Array:
        return values(self.peel(x)[0], name)

    def repoint(self, x: Tensor, view: Tensor, name: str) -> None:
        """Interpret an in-place view such as `squeeze_`."""
        repoint(x, view)

    def box(self, inner: Tensor, payload: Payload | None, data: Array | None = None) -> Tensor:
        """Wrap `inner` in this level's layer. `data` gives the wrapper another shape."""
        return new_root(inner._data if data is None else data, None, (self, inner, payload))

    def peel(self, x: Tensor) -> tuple[Tensor, Payload | None]:
        """What lies inside this level's layer, and its payload; `x` and None if it has no such layer."""
        trace = x._family.trace
        if trace is None or trace[0] is not self:
            return x, None
        if x._view is not None:
            base, seen, own = x._view
            if seen is not trace or own is None:
                fresh = self.retrace(x)
                own = fresh._view[2] if fresh._view else fresh._family.trace
                x._view = (base, trace, own)
            assert own is not None
            trace = own
        return trace[1], trace[2]

    def peel_all(self, args: Iterable[object]) -> tuple[list[Any], list[Payload | None]]:
        """`peel` for a primitive's arguments, of which only some are tensors."""
        inner = list(args)
        payloads: list[Payload | None] = [None] * len(inner)
        for position, arg in enumerate(inner):
            if isinstance(arg, Tensor) and (trace := arg._family.trace) and trace[0] is self:
                inner[position], payloads[position] = trace[1:] if arg._view is None else self.peel(arg)
        return inner, payloads

    def adopt(self, x: Tensor) -> tuple[Tensor, Payload | None]:
        """Peel the root of `x`, first giving its whole family this level's layer if it lacks one."""
        family = family_of(x)
        if family.trace is None or family.trace[0] is not self:
            family.trace = (self, new_root(family.root, storage_of(x), family.trace), None)
        return family.trace[1], family.trace[2]


def outermost(args: Iterable[object]) -> Level[Any] | None:
    level = None
    for arg in args:
        if isinstance(arg, Tensor) and (trace := arg._family.trace) and (level is None or trace[0].rank > level.rank):
            level = trace[0]
    return level


def unobserved(*args: object) -> bool:
    """Whether an operator may work on the arrays of these tensors, since no level needs to see it."""
    level = outermost(args)
    return level is None or level.rank == 0 < state.recording_from  # the tape, switched off


def bind(primitive: Primitive, *args: Any) -> Tensor:
    """Apply a primitive to tensors and parameters, which the caller has already checked."""
    level, arrays = None, []
    for arg in args:  # `outermost`, spelled out: every operator comes through here
        if isinstance(arg, Tensor):
            if (trace := arg._family.trace) and (level is None or trace[0].rank > level.rank):
                level = trace[0]
            arg = arg._data
        arrays.append(arg)
    if primitive.is_view:
        if level is None:
            return view_of(args[0], primitive.compute(*arrays))
        result = level.apply(primitive, args)
        return result if level.is_variant else view_of(args[0], result._data, result._family.trace)
    if level is not None and level.rank:
        return level.apply(primitive, args)
    try:
        data = quiet().run(holding_off_fork, primitive.compute, *arrays)
    except kernels.loading.Unavailable:
        kernels.threshold = sys.maxsize
        return bind(primitive, *args)
    except MemoryError as error:
        raise out_of_memory(primitive.name, error) from None
    result = wrap(data if type(data) is np.ndarray else np.asarray(data))
    return result if level is None or state.recording_from else level.record(primitive, args, result)


def write(dest: Tensor, source: Tensor) -> None:
    """The one meaning of mutation. `source` has the dtype of `dest`, and broadcasts to its shape."""
    level = outermost((dest, source))
    if level is None:
        storage_of(dest).version += 1  # first, as in every write: Ctrl-C must not leave a change uncounted
        dest._data[...] = source._data
    else:
        level.write(dest, source)


def detach(input: Tensor) -> Tensor:
    """A tensor over the same memory, with the same version counter, through which no gradient flows."""
    trace = input._family.trace
    return new_root(input._data, storage_of(input)) if trace is None else trace[0].detach(input)


def values(x: Tensor, name: str) -> Array:
    """The numbers in `x`, for operator `name`, which hands them to Python. Elsewhere `_data` is only for its shape."""
    trace = x._family.trace
    return x._data if trace is None else trace[0].values(x, name)


def is_recording() -> bool:
    return state.recording_from != math.inf


class recording_from:
    """A block in which only the gradient levels of at least some rank record."""

    def __init__(self, rank: float) -> None:
        self.rank = rank

    def __enter__(self) -> None:
        self.before, state.recording_from = state.recording_from, self.rank

    def __exit__(self, *exception: object) -> None:
        state.recording_from = self.before


def require_room(name: str, size: float, what: str) -> None:
    """Refuse at once more bytes than the machine has. The system might grant them, and kill the process later."""
    if size > 1 << 28 and size > min(_physical_memory(), sys.maxsize):
        raise out_of_memory(name, f"{what} would take {size / 2**30:.6g} GiB")


def _physical_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 40


def out_of_memory(name: str, cause: object) -> OutOfMemoryError:
    if isinstance(cause, OutOfMemoryError):
        return cause
    return OutOfMemoryError(f"{name}: not enough memory ({cause}); check the sizes, or work in smaller pieces")
