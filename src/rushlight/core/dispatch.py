"""Dispatch: `bind` computes, `write` mutates, and levels interpret both.

A transform such as a gradient or vmap is a *level*. It wraps a tensor in a layer: the wrapper's *trace* is the triple
(level, inner tensor, payload). `bind` finds the outermost level among its operands; that level peels its layer off,
binds the same primitive on what was inside, and wraps the result. With no level left, the device runs it: NumPy or a
kernel on the CPU, and the shape rule on meta.

An *ambient* level needs no operand to be found: it sees every primitive in its thread, but for views of plain
tensors.
"""

from __future__ import annotations

import abc
import contextlib
import itertools
import math
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Generic, Self, TypeAlias, TypeVar, cast

import numpy as np

from .. import kernels
from ..kernels.parts import assign
from ..kernels.tracing import is_symbol
from .attributes import META
from .meta import MetaArray, NoValues, no_values
from .pending import Pending, computed, is_pending
from .primitive import BY_VALUES, DRAW, FACTORY, GATHER, MAP, Primitive, quiet
from .tensor import Array, Tensor, family_of, new_root, repoint, storage_of, view_of, wrap

__all__ = ["OutOfMemoryError", "detach"]

Payload = TypeVar("Payload")
Trace: TypeAlias = "tuple[Level[Any], Tensor, Any]"  # only the level knows the type of its payload

WIDE = frozenset(
    map(np.dtype, ["?", "u1", "i1", "i2", "i4", "i8", "f4", "f8", "c8", "c16"])
)  # dtypes that a body can take as they are
_NOT_SMALL = 1 << 20
_ndarray = np.ndarray


class OutOfMemoryError(RuntimeError, MemoryError):
    """A result is too large to allocate."""

    __module__ = "rushlight"


class _ThreadState(threading.local):
    recording_from: float = 0  # gradient levels of at least this rank record: infinity turns them all off
    inference = False
    ambient: tuple[Ambient, ...] = ()  # by rank


state = _ThreadState()
_ranks = itertools.count(1)
ambient_anywhere: list[int] = []  # the ids of those of all threads: mostly none, which is quicker to see than `state`


class Level(abc.ABC, Generic[Payload]):
    """One running transform. A level that starts later wraps outside the earlier ones, and has a higher rank."""

    is_variant = False  # see `variant.py`
    tape: ClassVar[Level[Any] | None] = None  # the one of rank 0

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


class Ambient(abc.ABC):
    """A level that sees every primitive and write in its thread, from `__enter__` to `__exit__`.

    It takes its turn among the other levels by its rank: a negative one lies below the tape. While it interprets a
    primitive it is switched off, so that it can hand the primitive on to `bind`.
    """

    rank: float

    def __enter__(self) -> Self:
        ambient_anywhere.append(id(self))
        state.ambient = tuple(sorted((*state.ambient, self), key=operator.attrgetter("rank")))
        return self

    def __exit__(self, *exception: object) -> None:
        state.ambient = tuple([level for level in state.ambient if level is not self])
        ambient_anywhere.remove(id(self))

    def __del__(self) -> None:
        if id(self) in ambient_anywhere:  # its thread ended inside it, as after `set_default_device`
            ambient_anywhere.remove(id(self))

    @abc.abstractmethod
    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        """Interpret `bind`."""

    def write(self, dest: Tensor, source: Tensor) -> None:
        """Interpret `write`."""
        write(dest, source)


class Deferring(Ambient):
    """An ambient level that puts primitives off: see `pending.py`. It must hear of all other access to memory."""

    rank = -3  # below all others
    has_values = True  # whether it can compute them at any time

    def __enter__(self) -> Self:
        _deferring_anywhere.append(self)
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        _deferring_anywhere.remove(self)

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        Ambient.__exit__(self)
        try:
            yield
        finally:
            Ambient.__enter__(self)

    def make_way(self, arrays: Sequence[Array], reason: str) -> None:
        """Some thread may be about to write to these arrays."""

    @abc.abstractmethod
    def lend(self, array: Array) -> None:
        """Its thread shares this memory with code that may write to it at any time."""

    @abc.abstractmethod
    def whole(self, name: str, function: Callable[..., Payload], args: Sequence[object]) -> Payload:
        """Interpret `function(*args)`, which has a kernel for all its primitives together."""


_deferring_anywhere: list[Deferring] = []


def _make_way(arrays: Sequence[Array], reason: str) -> None:
    for level in _deferring_anywhere.copy():
        level.make_way(arrays, reason)


def deferring() -> Deferring | None:
    ambient = state.ambient
    return ambient[0] if ambient and isinstance(ambient[0], Deferring) else None


def as_a_whole(name: str, function: Callable[..., Payload], args: Sequence[object]) -> Payload:
    """`function(*args)`, in one piece if only a deferring level looks on."""
    level, top = deferring(), outermost(args)
    if level is None or len(state.ambient) > 1 or (top and not top.rank == 0 < state.recording_from):
        return function(*args)
    return level.whole(name, function, args)


def lent(array: Array, name: str) -> Array:
    """Operator `name` lets other code have this memory."""
    if _deferring_anywhere:
        _make_way([array], name)
        if (level := deferring()) is not None:
            level.lend(array)
    return array


def _ambient_outside(level: Level[Any] | None) -> Ambient | None:
    ambient = state.ambient
    return ambient[-1] if ambient and (level is None or ambient[-1].rank >= level.rank) else None


def _switched_off(interpret: Callable[..., Payload], *args: object) -> Payload:
    ambient = state.ambient
    try:
        state.ambient = ambient[:-1]
        return interpret(*args)
    finally:
        state.ambient = ambient


def outermost(args: Iterable[object]) -> Level[Any] | None:
    level = None
    for arg in args:
        if isinstance(arg, Tensor) and (trace := arg._family.trace) and (level is None or trace[0].rank > level.rank):
            level = trace[0]
    return level


def unobserved(*args: object) -> bool:
    """Whether these tensors have NumPy arrays that may be worked on directly, since no level needs to see that."""
    for arg in args:
        if isinstance(arg, Tensor) and (
            type(arg._data) is not _ndarray
            or ((trace := arg._family.trace) and not trace[0].rank == 0 < state.recording_from)
        ):
            return False
    if ambient_anywhere:
        if state.ambient and not (len(state.ambient) == 1 and (level := deferring()) and level.has_values):
            return False
        _make_way([arg._data for arg in args if isinstance(arg, Tensor)], "a kernel of its own")
    return True


def bind(primitive: Primitive, x: Any, *rest: Any) -> Tensor:
    """Apply a primitive to tensors and parameters, which the caller has already checked."""
    if primitive.is_unary and x._family.trace is None and not ambient_anywhere:  # the fast entry for one plain tensor
        data = x._data
        if primitive.is_view:
            return view_of(x, primitive.body(data, *rest))
        if type(data) is _ndarray:
            try:
                if (
                    data.size >= primitive.small
                    or kernels.threshold <= 1
                    or (primitive.widen and data.dtype not in WIDE)
                ):
                    data = quiet().run(primitive.compute, data, *rest)
                else:
                    data = quiet().run(primitive.body, data, *rest) if rest else quiet().run(primitive.body, data)
            except MemoryError as error:
                raise out_of_memory(primitive.name, error) from None
            return wrap(data if type(data) is _ndarray else _as_array(data))

    args, level, arrays, size = (x, *rest), None, [], 0
    for arg in args:
        if isinstance(arg, Tensor):
            if (trace := arg._family.trace) and (level is None or trace[0].rank > level.rank):
                level = trace[0]
            arg = arg._data
            size += arg.size if type(arg) is _ndarray and arg.dtype in WIDE else _NOT_SMALL
        arrays.append(arg)
    if ambient_anywhere and state.ambient:
        if (ambient := _ambient_outside(level)) is not None:
            return _switched_off(ambient.apply, primitive, args)
    elif level is None or not (level.rank or primitive.is_view):
        # Nothing lies inside the tape, so compute first, and then let it record.
        if primitive.is_view:
            return view_of(x, primitive.body(*arrays))
        try:
            if (
                0 < size < primitive.small
                and kernels.threshold > 1
                and (primitive.structure is not MAP or _sets_the_layout(arrays[0]))
            ):
                data = quiet().run(primitive.body, *arrays)
            else:
                data = quiet().run(_on_device, primitive, arrays)
        except MemoryError as error:
            raise out_of_memory(primitive.name, error) from None
        result = wrap(data if type(data) is _ndarray else _as_array(data))
        return result if level is None or state.recording_from else level.record(primitive, args, result)
    assert level is not None
    result = level.apply(primitive, args)
    return view_of(x, result._data, result._family.trace) if primitive.is_view and not level.is_variant else result


def quick_view(x: Tensor, take: Callable[[Array, Any], Array], argument: object) -> Tensor | None:
    """The fast entry for a view whose argument NumPy checks as PyTorch would. None if the operator must do the work."""
    try:
        if x._family.trace is not None or (ambient_anywhere and is_pending(x._data)):
            return None
        return view_of(x, take(x._data, argument))
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError):
        return None


def _on_device(primitive: Primitive, args: list[Any]) -> Array:
    if primitive.structure is FACTORY or primitive.structure is DRAW:
        return (_rule_for_meta(primitive) if args[0] is META else primitive.compute)(*args[1:])
    if Pending in (kinds := [*map(type, args)]):  # another thread's
        args = [computed(arg, primitive.name) for arg in args]
    if MetaArray not in kinds:
        return primitive.compute(*args)
    _require_one_device(primitive, args)
    return _rule_for_meta(primitive)(*args)


def _sets_the_layout(x: Array) -> bool:
    """Whether NumPy lays out a map of `x` and other operands as PyTorch does."""
    return x.ndim > 0 and (x.flags.c_contiguous or not any(x.strides))


def _as_array(data: object) -> Array:
    """NumPy gives scalars for 0-d results."""
    return cast(Array, data) if type(data) is MetaArray or is_symbol(data) else np.asarray(data)


def _rule_for_meta(primitive: Primitive) -> Callable[..., Array]:
    if primitive.shape == BY_VALUES:
        raise NoValues(
            f"{primitive.name}: the shape of the result depends on values, which a meta tensor lacks; run it on the CPU"
        )
    return primitive.shape


def _require_one_device(primitive: Primitive, args: Sequence[object]) -> None:
    """As in PyTorch, numbers and indices may stay on the CPU."""
    for position, x in enumerate(args):
        if type(x) is _ndarray and x.ndim and not (primitive.structure is GATHER and position and x.dtype.kind == "i"):
            raise RuntimeError(
                f'{primitive.name}: expected all tensors on the same device, but got one on "meta" and one of shape '
                f'{list(x.shape)} on "cpu"; move one with .to(device)'
            )


def write(dest: Tensor, source: Tensor) -> None:
    """The one meaning of mutation. `source` has the dtype of `dest`, and broadcasts to its shape."""
    level = outermost((dest, source)) if dest._family.trace or source._family.trace else None
    if ambient_anywhere and (ambient := _ambient_outside(level)) is not None:
        _switched_off(ambient.write, dest, source)
    elif level is not None:
        level.write(dest, source)
    elif isinstance(dest._data, MetaArray):
        storage_of(dest).version += 1
    elif isinstance(source._data, MetaArray):
        raise no_values("copy_")
    else:
        cells, new = computed(dest._data, "copy_"), computed(source._data, "copy_")
        if _deferring_anywhere:
            _make_way([cells], "a write")
        storage_of(dest).version += 1  # first, as in every write: Ctrl-C must not leave a change uncounted
        assign(cells, new)


def write_result(dest: Tensor, primitive: Primitive, *args: object) -> None:
    """`write(dest, bind(primitive, *args))`, with no temporary if the primitive can do without."""
    if primitive.into is None or not unobserved(dest, *args):
        write(dest, bind(primitive, *args))
        return
    (storage := storage_of(dest)).version += 1
    try:
        primitive.into(dest._data, *[arg._data if isinstance(arg, Tensor) else arg for arg in args])
    except IndexError:
        storage.version -= 1  # a primitive refuses before it writes
        raise


def detach(input: Tensor) -> Tensor:
    """A tensor over the same memory, with the same version counter, through which no gradient flows."""
    trace = input._family.trace
    return (
        new_root(input._data, input._family.storage or storage_of(input)) if trace is None else trace[0].detach(input)
    )


def values(x: Tensor, name: str) -> Array:
    """The numbers in `x`, for operator `name`, which hands them to Python. Elsewhere `_data` is only for its shape."""
    trace = x._family.trace
    if trace is not None:
        return trace[0].values(x, name)
    if type(data := x._data) is not _ndarray:
        if isinstance(data, MetaArray):
            raise no_values(name)
        data = computed(data, name)
    return data


def is_readable(x: Tensor) -> bool:
    """Whether an operator may take the number in `x` for `x`: it has one, and nothing would miss the tensor."""
    data = x._data
    return x._family.trace is None and (data.owner.has_values if is_pending(data) else not isinstance(data, MetaArray))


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
