"""The life of MPI in this process: starting it, and leaving so that no other rank waits for ever.

A rank that fails aborts the job. One that merely ends sends the others a farewell, which counts the operations that it
took part in, so they can tell whether the one that they wait for will ever come.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from types import TracebackType
from typing import NoReturn

from ._launch import launched_at, settle_in

_job: Job | None = None


class Job:
    """The ranks that were launched together. MPI can start only once, so this outlives every process group."""

    def __init__(self) -> None:
        from mpi4py import MPI

        self.world, self.pid = MPI.COMM_WORLD.Dup(), os.getpid()
        self.rank, self.size = self.world.rank, self.world.size
        self.counts: Counter[Hashable] = Counter()  # how many operations this rank has started, by channel
        self._farewells: dict[int, Counter[Hashable]] = {}
        if self.size > 1:
            self._report, sys.excepthook = sys.excepthook, self._fail
            atexit.register(self._leave)

    def count(self, channel: Hashable) -> int:
        """Number the next operation of a channel. All ranks that take part in it arrive at the same number."""
        self.counts[channel] += 1
        return self.counts[channel]

    def farewells(self) -> dict[int, Counter[Hashable]]:
        """The last counts of each rank that has ended."""
        while self.world.iprobe():
            rank, counts = self.world.recv()
            self._farewells[rank] = counts
        return self._farewells

    def is_running(self) -> bool:
        from mpi4py import MPI

        return os.getpid() == self.pid and not MPI.Is_finalized()  # a forked child has only a copy

    def _fail(self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        try:
            self._report(kind, error, traceback)
        finally:
            if self.is_running():
                _abort(self.rank, 1)

    def _leave(self) -> None:
        if self.is_running():
            sends = [self.world.isend((self.rank, self.counts), rank) for rank in range(self.size) if rank != self.rank]
            while len(self.farewells()) < self.size - 1:
                time.sleep(0.002)
            for send in sends:
                send.wait()


def the_job() -> Job:
    """The job, for which the first call starts MPI."""
    global _job
    if _job is None:
        _job = Job()
    return _job


@contextlib.contextmanager
def as_rank() -> Iterator[None]:
    """The block in which `rushlight run` runs a program. It also sees failures before MPI starts, and `sys.exit`."""
    if (place := launched_at()) is not None:
        settle_in(place)
    pid = os.getpid()
    try:
        yield
    except BaseException as error:
        code = error.code if isinstance(error, SystemExit) else 1
        if place is None or place.world_size == 1 or os.getpid() != pid or code in (None, 0):
            raise
        if not isinstance(error, SystemExit):
            sys.excepthook(type(error), error, error.__traceback__)
        elif not isinstance(code, int):
            print(code, file=sys.stderr)
        _abort(place.rank, code if isinstance(code, int) else 1)


def _abort(rank: int, status: int) -> NoReturn:
    """End every rank now."""
    with contextlib.suppress(OSError, ValueError):
        print(f"rushlight: rank {rank} failed with status {status}, which ends the job", file=sys.stderr, flush=True)
        sys.stdout.flush()
    time.sleep(0.2)  # a launcher drops the output that it has not passed on yet
    if _job is None:  # MPICH's launcher lets the others wait for a rank that exits this early, but not for a killed one
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    elif _job.is_running():
        _job.world.Abort(status)
    os._exit(status)
