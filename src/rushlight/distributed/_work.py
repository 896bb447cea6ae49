"""An operation under way: the memory that MPI reads and writes for it, and the wait for its end.

Every operation starts without blocking. One that is not asynchronous is simply waited for at once, which is how all of
them come to have a timeout.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np

from ..core.arguments import require_tensor
from ..core.dispatch import detach, lent, values
from ..core.forms import require_writable
from ..core.primitive import quiet
from ..core.tensor import Array, Tensor, storage_of
from ._groups import ProcessGroup

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["DistBackendError", "DistError", "Work"]

_SPIN, _NAP = 0.02, 0.0001  # seconds: how long a wait stays awake, and how long it then sleeps between looks

_PIECE = 1 << 30  # bytes. Before version 4, MPI counts in C ints, and its libraries reckon sizes in them too

_unfinished: list[Work] = []  # MPI uses their memory, even if the program has dropped them


class DistError(RuntimeError):
    """The base of the errors that arise between ranks."""


class DistBackendError(DistError):
    """An operation failed, timed out, or waits for a rank that has ended."""


def readable(name: str, x: Tensor) -> Array:
    return lent(values(require_tensor(name, x, "each tensor"), name), name)


def writable(name: str, x: Tensor) -> Array:
    data = readable(name, x)
    require_writable(name, detach(x))  # autograd does not see an operation, so a parameter may receive one
    return data


def as_bytes(data: Array) -> Array:
    """Bytes carry every dtype. They are the array's own memory if that is contiguous."""
    return data.ravel().view(np.uint8)


def pieces(data: Array) -> list[Array]:
    """A vector, cut into as few parts as MPI can count."""
    step = _PIECE // data.itemsize
    return [data[start : start + step] for start in range(0, len(data) or 1, step)]


class Work:
    """An operation that has started. Leave its tensors alone until `wait` returns."""

    def __init__(self, name: str, group: ProcessGroup, timeout: timedelta | None = None) -> None:
        self._name, self._group, self._timeout, self._source = name, group, timeout or group._timeout, -1
        self._requests: list[tuple[MPI.Request, int | None]] = []
        self._datatypes: list[MPI.Datatype] = []
        self._afterwards: list[Callable[[], object]] = []
        self._outputs: list[tuple[Tensor, Array]] = []
        self._needs: tuple[Sequence[int], Hashable, int] = ((), None, 0)
        self._error: DistBackendError | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Block until the operation has ended, for at most `timeout`, which is by default the group's."""
        limit, start = (timeout or self._timeout).total_seconds(), time.monotonic()
        while not self.is_completed():
            if (waited := time.monotonic() - start) > limit:
                raise DistBackendError(
                    f"{self._name}: timed out after {limit:g} s on rank {self._group._job.rank}; check that all ranks "
                    "make the same calls in the same order, or give the group a longer timeout"
                )
            if waited > _SPIN:
                self._require_peers()
                time.sleep(_NAP)
            elif hasattr(os, "sched_yield"):
                os.sched_yield()  # the rank that we wait for may need this very core
        if self._error is not None:
            raise self._error
        return True

    def is_completed(self) -> bool:
        """Whether the operation has ended. MPI gets on with its work during calls such as this one."""
        for work in list(_unfinished):
            work._advance()
        return self not in _unfinished

    def result(self) -> list[Tensor]:
        """The tensors that the operation writes, once it has."""
        self.wait()
        return [tensor for tensor, _ in self._outputs]

    def source_rank(self) -> int:
        """The group's number for the process whose message an `irecv` got."""
        self.wait()
        if self._source < 0:
            raise RuntimeError(f"source_rank: {self._name} has received no message; ask the Work of an irecv")
        return self._source

    def _buffer_for(self, x: Tensor, dtype: np.dtype | None = None, *, keep: bool = False) -> Array:
        """Flat memory that ends up in `x`: its own if MPI can write there. With `keep` it starts with x's values."""
        data = buffer = writable(self._name, x)
        if not (data.flags.c_contiguous and data.flags.aligned) or (dtype is not None and dtype != data.dtype):
            buffer = np.array(data, dtype, order="C") if keep else np.empty(data.shape, dtype or data.dtype)
        self._outputs.append((x, buffer))
        return buffer.reshape(-1)

    def _message(self, data: Array, parts: int = 1) -> tuple[Array, int, MPI.Datatype]:
        """Bytes as MPI takes them, for so many ranks. Too many to count become one element of a type of that size."""
        from mpi4py import MPI

        if (size := len(data) // parts) <= _PIECE:
            return data, size, MPI.BYTE
        starts = range(0, size, _PIECE)
        datatype = MPI.BYTE.Create_hindexed([min(_PIECE, size - start) for start in starts], starts).Commit()
        self._datatypes.append(datatype)
        return data, 1, datatype

    def _add(self, request: MPI.Request, expected_bytes: int | None = None) -> None:
        self._requests.append((request, expected_bytes))

    def _start(self, channel: Hashable, peers: Sequence[int]) -> Work:
        """Count the operation, which cannot end unless the processes `peers` start it too."""
        self._needs = (peers, channel, self._group._job.count(channel))
        _unfinished.append(self)
        return self

    def _start_collective(self, async_op: bool) -> Work | None:
        self._start(self._group._channel, self._group._ranks)
        if async_op:
            return self
        self.wait()
        return None

    def _require_peers(self) -> None:
        peers, channel, number = self._needs
        for rank, counts in self._group._job.farewells().items():
            if rank in peers and counts[channel] < number:
                raise DistBackendError(
                    f"{self._name}: rank {self._group._job.rank} waits for rank {rank}, which has ended; make the same "
                    "calls on all ranks, and give them equally many batches"
                )

    def _advance(self) -> None:
        from mpi4py import MPI

        status = MPI.Status()
        while self._requests:
            request, expected = self._requests[-1]
            try:
                if not request.Test(status):
                    return
                if expected is not None:
                    self._source = status.source
                    if (got := status.Get_elements(MPI.BYTE)) != expected:
                        self._fail(f"got {got} bytes for a tensor of {expected}")
            except MPI.Exception as error:
                self._fail(f"MPI reports {MPI.Get_error_string(error.Get_error_class()).strip()!r}")
            self._requests.pop()
        _unfinished.remove(self)
        for datatype in self._datatypes:
            datatype.Free()
        for step in () if self._error else self._afterwards:
            step()
        for tensor, buffer in self._outputs:
            storage_of(tensor).version += 1
            if not self._error and buffer is not (data := lent(values(tensor, self._name), self._name)):
                quiet().run(np.copyto, data, buffer, "unsafe")

    def _fail(self, problem: str) -> None:
        self._error = DistBackendError(f"{self._name}: {problem}; check that the ranks agree on sizes and dtypes")
