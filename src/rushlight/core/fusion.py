"""Compositions of operators that run as one kernel where no level looks on. Levels see the operators."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, cast

from ..kernels import Kernel
from ..kernels.generator import Generated
from ..kernels.parts import ONE_CALL
from ..kernels.strides import is_dense
from ..kernels.tracing import Untraceable, is_symbol
from .dispatch import ambient_anywhere, as_a_whole, unobserved
from .forms import Operator, inplace, named
from .primitive import quiet
from .tensor import Array, Tensor, storage_of, wrap

_Rest = ParamSpec("_Rest")
_Composition = TypeVar("_Composition", bound=Callable[..., object])


def fused_by(kernel: Kernel, composition: _Composition) -> _Composition:
    """For one that gives a tensor or a tuple of them, and has a hand-written kernel."""

    def either(*args: Any) -> object:
        if unobserved(*args) and (result := quiet().run(kernel.attempt, *_arrays(args))) is not None:
            return tuple(map(wrap, result)) if isinstance(result, tuple) else wrap(result)
        if is_symbol(args[0]._data) and kernel.suits(*_arrays(args)):
            raise Untraceable  # a plan of the composition would not give the kernel's bits
        return composition(*args)

    @functools.wraps(composition)
    def fused(*args: Any) -> object:
        if ambient_anywhere and kernel.suits(*_arrays(args)):
            return as_a_whole(kernel.name.partition(".")[0], either, args)
        return either(*args)

    return cast(_Composition, fused)


def fused_update(composition: Callable[..., Sequence[Tensor]], count: int) -> Callable[..., None]:
    """For one that gives new values for its first `count` arguments. A generated kernel writes them in place.

    While it is traced its floats are 0-d tensors, so that one plan serves all their values. Those would promote a
    0-d destination, which therefore gets no kernel.
    """

    def write_all(*args: Array) -> Array:
        tensors = [wrap(cast(Array, arg.copy() if arg.is_weak else arg)) if is_symbol(arg) else arg for arg in args]
        for dest, new in zip(args[:count], composition(*tensors), strict=True):
            dest[...] = new._data
        return args[0]

    attempt = Generated(write_all, composition.__name__).attempt

    def update(*args: Any) -> None:
        dests: Sequence[Tensor] = args[:count]
        if unobserved(*args):
            for dest in dests:
                if not ((data := dest._data).ndim and (data.flags.carray or (data.flags.writeable and is_dense(data)))):
                    break
                storage_of(dest).version += 1
            else:
                if quiet().run(attempt, *_arrays(args)) is not None:
                    return
        for dest, new in zip(dests, composition(*args), strict=True):
            dest.copy_(new)

    return lambda *args: as_a_whole(composition.__name__, update, args) if ambient_anywhere else update(*args)


def fused_inplace(operator: Operator[_Rest]) -> Operator[_Rest]:
    """`inplace` for a map of one tensor, whose other arguments are settings. A large one needs no temporary."""
    general = inplace(operator)

    def overwrite(x: Array, settings: tuple[object, ...], spelled: str) -> Array:
        result = operator(wrap(x), *settings)._data  # type: ignore[call-arg,arg-type]
        if result.dtype != x.dtype or result.shape != x.shape:
            raise Untraceable
        x[...] = result
        return x

    attempt = Generated(overwrite, general.__name__).attempt

    def in_place(self: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        is_large = isinstance(self, Tensor) and self._data.size >= ONE_CALL and self._data.flags.carray
        if is_large and not kwargs and all(type(arg) in (int, float) for arg in args) and unobserved(self):
            (storage := storage_of(self)).version += 1
            if quiet().run(attempt, self._data, args, repr(args)) is not None:  # `==` takes -0.0 for 0
                return self
            storage.version -= 1
        return general(self, *args, **kwargs)

    return named(in_place, general.__name__, general.__doc__ or "")


def _arrays(args: Sequence[object]) -> list[object]:
    return [arg._data if isinstance(arg, Tensor) else arg for arg in args]
