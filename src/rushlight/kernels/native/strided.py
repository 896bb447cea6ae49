"""Jobs that read their arrays' shapes and strides as they run, so that one serves every geometry."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable

import numpy as np

from . import board, jobs
from .code import I64, Pointer, Value


class Strided:
    """A NumPy array among a job's arguments."""

    def __init__(self, address: Value, dtype: np.dtype, ndim: int) -> None:
        data, _, shape, strides = (board.fields(address)[field] for field in range(4))
        self._data, self._dtype = data, dtype
        self.shape = [Pointer.at(shape, I64)[dim] for dim in range(ndim)]
        self._strides = [Pointer.at(strides, I64)[dim] for dim in range(ndim)]

    def at(self, *place: int | Value) -> Pointer:
        """Dims that are left out are at 0. To go on from there, the last stride must be one element."""
        return Pointer.at(sum([stride * i for stride, i in zip(self._strides, place)], self._data), self._dtype)

    def step(self, dim: int) -> Value:
        """A stride, in elements."""
        return self._strides[dim] // self._dtype.itemsize

    def __getitem__(self, place: tuple[int | Value, ...]) -> Value:
        return self.at(*place).load()


@functools.lru_cache(1024)
def launch(
    body: Callable[..., Value | None], settings: tuple[Hashable, ...], units: int, unit_bytes: int, *table: int
) -> jobs.Launch:
    """The job that `body(*settings, arguments, table, start, stop)` writes, ready to be called on its arrays."""
    return jobs.launcher(jobs.compiled(body, *settings), units, jobs.grain_for(unit_bytes), table)
