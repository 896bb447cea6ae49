"""Loops in Python, which numba compiles once, as jobs for the threads of `native/jobs.py`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import cast

import numpy as np

from .jit import Array, ArrayOf, Kind
from .loading import Unavailable, build, has_numba, require_numba
from .memo import Table, weight
from .native import machine
from .native.jobs import grain_for, launcher

__all__ = ["Loop", "Plan", "grain_for"]

Plan = Callable[..., None]
_Argument = Array | float | None

_INTEGERS = int, np.integer
_CHECKS = os.environ.get("NUMBA_BOUNDSCHECK")  # numba reads it, and it changes the code


class Loop:
    """A function `body(start, stop, *args)`, called as `kernel(total, grain, *args)`.

    The body runs on every `grain`-sized piece of `range(total)`, in any order and on any thread. Arguments are
    C-contiguous arrays, ints, floats and None. It is compiled once for each mix of dtypes and Nones, with the branches
    on `is None` resolved.
    """

    def __init__(self, body: Callable[..., None], name: str = "") -> None:
        self._body = body
        self._name = f"{body.__module__.rpartition('.')[2]}.{name or body.__name__}"  # what the cache knows it by
        self._jobs: dict[tuple[Kind, ...], int] = {}
        self._launches: Table[Callable[..., bool]] = Table()

    def __call__(self, total: int, grain: int, *args: _Argument) -> None:
        key = total, grain, *[x.dtype if type(x) is np.ndarray else float if type(x) is float else x for x in args]
        if (launch := self._launches.get(key)) is None:
            launch = self._launches.keep(key, self._launcher(total, grain, (), args), 0)
        if launch(*args):
            raise self._failure()

    def plan(self, total: int, grain: int, vectors: tuple[np.dtype, ...], *rest: _Argument) -> Plan:
        """A call that lacks only its first arguments: any arrays, whose spans the body gets as vectors of these dtypes.

        A plan is worth caching: on a megabyte, working out the arguments takes as long as the loop.
        """
        launch = self._launcher(total, grain, vectors, rest)

        def run(*arrays: Array) -> None:
            if launch(*arrays + rest):
                raise self._failure()

        vars(run)["nbytes"] = weight(rest)
        return run

    def _launcher(
        self, total: int, grain: int, vectors: tuple[np.dtype, ...], rest: tuple[_Argument, ...]
    ) -> Callable[..., bool]:
        kinds = (*[ArrayOf(dtype, is_span=True) for dtype in vectors], *map(_kind, rest))
        if (job := self._jobs.get(kinds)) is None:
            job = self._jobs[kinds] = build(self._load, kinds)
        numbers = [int(cast(int, x)) for x in rest if isinstance(x, _INTEGERS)]
        return launcher(job, total, grain, numbers)

    def _load(self, kinds: tuple[Kind, ...]) -> int:
        def write(symbol: str) -> str:
            require_numba()
            machine.spend(machine.PATIENCE)  # numba takes that long to get going
            from .lowering import job_source

            return job_source(self._body, kinds, symbol)

        if not has_numba():  # even if the code is cached, or the cache would decide the bits of a result
            raise Unavailable
        return machine.address_of(self._name, (kinds, _CHECKS), write)

    def _failure(self) -> IndexError:
        return IndexError(f"kernel {self._name} left its buffer; please report this rushlight bug")


def _kind(x: _Argument) -> Kind:
    if isinstance(x, np.ndarray):
        return ArrayOf(x.dtype, x.ndim)
    if isinstance(x, _INTEGERS):
        return np.int64
    if x is None or isinstance(x, float):
        return None if x is None else np.float64
    raise TypeError(f"a kernel cannot take {x!r}; please report this rushlight bug")
