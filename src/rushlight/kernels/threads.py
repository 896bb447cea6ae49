"""Split a kernel's range over threads.

The caller posts its job on a board in shared memory and starts on the chunks at once, from the front. Workers take
chunks from the back as they wake. Nobody waits for a sleeping thread, so a hand-off costs about a microsecond, and
a job finishes even if no worker ever comes: after `fork`, during interpreter exit, or on a crowded machine.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable

import numpy as np

from .atomics import add, call_job, compare_and_swap, job_maker, load, store, yield_core
from .cores import get_num_threads, is_sharing
from .jit import Array, helper, machine_code
from .loading import build
from .memo import weight

# Fields of the board. UNCLAIMED packs the range of chunks that nobody has taken as `front << 32 | back`.
_UNCLAIMED, _FINISHED, _FAILED, _JOB, _ARGUMENTS, _BUSY = range(6)
_THREADS = 16  # on a cache line of its own, away from the fields that change
_LOOKS = 1 << 12  # how often a waiting thread looks at the board before it offers its core to others
_PATIENCE = 64  # how many such rounds an idle worker waits for another job before it sleeps: about 200 microseconds
_CHUNK_BYTES = 1 << 16

Plan = Callable[..., None]


class Loop:
    """A function `body(start, stop, *args)`, called as `kernel(total, grain, *args)`.

    The body runs on every `grain`-sized piece of `range(total)`, in any order and on any thread. Arguments are
    C-contiguous arrays, ints, floats and None. It is compiled once for each mix of dtypes and Nones, with the branches
    on `is None` resolved.
    """

    def __init__(self, body: Callable[..., None], name: str = "") -> None:
        self._body = body
        self._name = f"{body.__module__.rpartition('.')[2]}.{name or body.__name__}"  # what the cache knows it by
        self._launchers: dict[tuple[object, ...], Callable[..., int]] = {}

    def __call__(self, total: int, grain: int, *args: Array | float | None) -> None:
        self._bound(total, grain, (), args)()

    def plan(self, total: int, grain: int, vectors: tuple[np.dtype, ...], *rest: Array | float | None) -> Plan:
        """A call that lacks only its first arguments: vectors, whose bits it will read as the given dtypes.

        A plan is worth caching: on a megabyte, working out the arguments takes as long as the loop.
        """
        run = self._bound(total, grain, vectors, rest)
        vars(run)["nbytes"] = weight(rest)
        return run

    def _bound(self, total: int, grain: int, vectors: tuple[np.dtype, ...], rest: tuple[object, ...]) -> Plan:
        key = vectors + tuple([arg.dtype if type(arg) is np.ndarray else type(arg) for arg in rest])
        if (launch := self._launchers.get(key)) is None:
            launch = self._launchers[key] = build(self._compile, (*(np.empty(0, dtype) for dtype in vectors), *rest))
        chunks = -(-total // grain)

        def run(*arrays: Array) -> None:
            if chunks > 1 and not is_sharing.get():
                _pool.wake(chunks)
            if launch(_pool.board, total, grain, arrays + rest):
                raise IndexError(f"kernel {self._name} left its buffer; please report this rushlight bug")

        return run

    def _compile(self, args: tuple[object, ...]) -> Callable[..., int]:
        body = helper(self._body)

        @helper
        def run_chunk(chunk: int, total: int, grain: int, args: tuple[object, ...]) -> None:
            body(chunk * grain, min(chunk * grain + grain, total), *args)

        make_job = job_maker(run_chunk)

        def launch(board: Array, total: int, grain: int, args: tuple[object, ...]) -> int:
            job, arguments = make_job((total, grain, args))
            return _run(board, job, arguments, (total + grain - 1) // grain)

        return machine_code(launch, self._name, (_pool.board, 0, 0, args))


def grain_for(unit_bytes: int) -> int:
    """How many units of this size make a chunk: enough to hide the cost of claiming it."""
    return _CHUNK_BYTES // unit_bytes or 1


@helper
def _run(board: Array, job: int, arguments: int, chunks: int) -> int:
    """Run all the chunks of a job, with whoever helps. Nonzero if one failed numba's optional bounds check."""
    if chunks < 2 or not compare_and_swap(board, _BUSY, 0, 1):  # another caller has the workers: go alone
        failed = 0
        for chunk in range(chunks):
            failed |= call_job(job, arguments, chunk)
        return failed
    board[_JOB], board[_ARGUMENTS], board[_FINISHED], board[_FAILED] = job, arguments, 0, 0
    store(board, _UNCLAIMED, chunks)
    theirs = chunks - _work(board, True)
    looks = 0
    while load(board, _FINISHED) < theirs:
        looks += 1
        if looks % _LOOKS == 0:
            yield_core()
    failed = board[_FAILED]
    store(board, _BUSY, 0)
    return failed


@helper
def _work(board: Array, is_caller: bool) -> int:
    """Run chunks until none is left, and count them. Keeping to one end keeps the data in one core's cache."""
    done = 0
    while True:
        unclaimed = load(board, _UNCLAIMED)
        front, back = unclaimed >> 32, unclaimed & 0xFFFFFFFF
        if front >= back:
            return done
        # Long stretches first, for the prefetcher, and single chunks last, so that the threads end together.
        count = max((back - front) // (board[_THREADS] + 1), 1)
        if compare_and_swap(board, _UNCLAIMED, unclaimed, unclaimed + (count << 32 if is_caller else -count)):
            # The job cannot end before these chunks do, so its fields are safe to read now, and only now.
            job, arguments, first = load(board, _JOB), load(board, _ARGUMENTS), front if is_caller else back - count
            for chunk in range(first, first + count):
                if call_job(job, arguments, chunk):
                    store(board, _FAILED, 1)
            done += count
            if not is_caller:
                add(board, _FINISHED, count)


def _serve(board: Array, rank: int) -> None:
    looks = 0
    while looks < _PATIENCE * _LOOKS and rank < board[_THREADS]:
        looks = 1 if _work(board, False) else looks + 1
        if looks % _LOOKS == 0:
            yield_core()


@functools.cache
def _compiled_serve() -> Callable[..., int]:
    return build(machine_code, _serve, "threads._serve", (_pool.board, 0))


class _Pool:
    """The workers, each asleep on a lock of its own until `wake` releases it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.board = np.zeros(_THREADS + 1, np.int64)
        self._threads = 0
        self._alarms: list[threading.Lock] = []
        self._hiring = threading.Lock()

    def wake(self, chunks: int) -> None:
        threads = get_num_threads()
        if threads != self._threads:
            self.board[_THREADS] = self._threads = threads
        workers = (threads if threads < chunks else chunks) - 1
        if len(self._alarms) < workers:
            self._hire(workers)
        for alarm in self._alarms[:workers]:
            if alarm.locked():
                try:  # noqa: SIM105 (contextlib.suppress would double the cost of a hand-off)
                    alarm.release()
                except RuntimeError:  # another caller was first
                    pass

    def _hire(self, workers: int) -> None:
        serve = _compiled_serve()

        def live(alarm: threading.Lock, board: Array, rank: int) -> None:
            while alarm.acquire():
                serve(board, rank)

        with self._hiring, contextlib.suppress(RuntimeError):  # no more threads to be had: manage with fewer
            while len(self._alarms) < workers:
                alarm, rank = threading.Lock(), len(self._alarms) + 1
                name = f"rushlight-{rank}"
                threading.Thread(target=live, args=(alarm, self.board, rank), name=name, daemon=True).start()
                self._alarms.append(alarm)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
