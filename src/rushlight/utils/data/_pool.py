"""A loader's worker processes, as the main process sees them.

Each worker has a pipe of its own and answers in order, so a queue of who owes a batch is all the bookkeeping, and a
worker that dies leaves no lock held.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import multiprocessing
import os
import pickle
import time
import weakref
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.context import DefaultContext
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, NamedTuple, NoReturn, cast

from ._fetch import Recipe, Signal, WorkerInfo
from ._utils.collate import Sample
from ._worker import Answer, Task, pack, work
from .dataset import Key

if TYPE_CHECKING:
    from .dataloader import DataLoader

_GRACE = 1.0  # seconds that workers get to finish their batch before they are killed
_PATIENCE = 0.5  # seconds between looks at whether they are all alive


class _Worker(NamedTuple):
    process: BaseProcess
    pipe: Connection


def _dismiss(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # a forked child has a copy of the pool
        return
    for worker in workers:
        with contextlib.suppress(OSError):
            worker.pipe.send_bytes(b"")
    deadline = time.monotonic() + _GRACE
    for process, pipe in workers:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
        pipe.close()


class Pool:
    """The workers end with the epoch unless they are persistent, and at the latest when the pool is dropped."""

    def __init__(self, loader: DataLoader[Sample], recipe: Recipe, seed: int) -> None:
        self._timeout, self._in_order = loader.timeout or math.inf, loader.in_order
        self._prefetch, self._persistent = loader.prefetch_factor or 1, loader.persistent_workers
        self._epoch = 0
        self._workers: list[_Worker] = []
        self._owing: collections.deque[_Worker] = collections.deque()
        self._close = weakref.finalize(self, _dismiss, self._workers, os.getpid())
        context = cast(DefaultContext, loader.multiprocessing_context or multiprocessing.get_context())
        parent = os.getpid() if context.get_start_method() == "fork" else None
        try:
            for number in range(loader.num_workers):
                info = WorkerInfo(number, loader.num_workers, seed + number, recipe.dataset)
                ours, theirs = context.Pipe()
                with theirs:
                    arguments = theirs, recipe, info, loader.worker_init_fn, parent
                    process = context.Process(target=work, args=arguments, daemon=True)
                    process.start()
                self._workers.append(_Worker(process, ours))
        except BaseException:
            self._close()
            raise

    @property
    def is_open(self) -> bool:
        return self._close.alive

    def begin(self, keys: Iterator[Key]) -> None:
        """Start an epoch. What is still owed for the last one is thrown away as it comes."""
        self._epoch, self._keys = self._epoch + 1, keys
        self._owing.clear()
        for worker in self._workers * self._prefetch:
            self._assign(worker)

    def _assign(self, worker: _Worker) -> None:
        for key in itertools.islice(self._keys, 1):
            message = pack(Task(self._epoch, key))
            self._owing.append(worker)
            with contextlib.suppress(OSError):  # a death is reported when its batch is due
                worker.pipe.send_bytes(message)

    def next_batch(self) -> Sample:
        deadline = time.monotonic() + self._timeout
        while self._owing:
            worker, answer = self._receive(deadline)
            if answer.epoch != self._epoch:
                continue
            if answer.batch is Signal.EXHAUSTED:
                self._owing = collections.deque(other for other in self._owing if other is not worker)
                continue
            self._owing.remove(worker)
            self._assign(worker)
            if answer.error is None:
                return answer.batch
            try:
                raise answer.error
            finally:
                del answer  # or the traceback and this frame would hold each other, and with them the workers
        if not self._persistent:
            self._close()
        return Signal.EXHAUSTED

    def _receive(self, deadline: float) -> tuple[_Worker, Answer]:
        if not self.is_open:
            raise RuntimeError("DataLoader: the workers of this epoch were stopped by an error; iterate anew")
        awaited = [self._owing[0]] if self._in_order else list(dict.fromkeys(self._owing))
        while not (ready := wait([each.pipe for each in awaited], min(_PATIENCE, deadline - time.monotonic()))):
            for worker in self._workers:
                if not worker.process.is_alive():
                    self._report_death(worker)
            if time.monotonic() >= deadline:
                self._close()
                raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds; pass a longer timeout, or 0")
        worker = next(each for each in awaited if each.pipe in ready)
        try:
            return worker, pickle.loads(worker.pipe.recv_bytes())
        except (EOFError, OSError):
            self._report_death(worker)
        except BaseException:  # half a message may be left in the pipe
            self._close()
            raise

    def _report_death(self, worker: _Worker) -> NoReturn:
        self._close()
        code = worker.process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited unexpectedly with code {code}"
        raise RuntimeError(
            f"DataLoader worker {self._workers.index(worker)} (pid {worker.process.pid}) {how}; check for a lack of "
            "memory, or pass num_workers=0 to see the failure in this process"
        ) from None
