"""Running one function in several processes, which stand or fall together."""

from __future__ import annotations

import multiprocessing
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

__all__ = [
    "ProcessContext", "ProcessException", "ProcessExitedException", "ProcessRaisedException", "spawn",
    "start_processes",
]  # fmt: skip


class ProcessException(Exception):
    """Process number `error_index` failed."""

    def __init__(self, msg: str, error_index: int, pid: int | None) -> None:
        super().__init__(msg, error_index, pid)
        self.msg, self.error_index, self.pid = msg, error_index, pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """A process raised an exception, whose traceback is in the message."""


class ProcessExitedException(ProcessException):
    """A process exited with `exit_code`, which is negative for a signal."""

    exit_code: int | None = None

    @property
    def signal_name(self) -> str | None:
        """The signal that ended it, such as "SIGKILL", if one did."""
        return next((each.name for each in signal.Signals if -each == self.exit_code), None)


class ProcessContext:
    """The processes that `spawn` started."""

    def __init__(self, processes: list[BaseProcess], reports: list[Connection]) -> None:
        self.processes = processes
        self._unheard = dict(enumerate(reports))

    def pids(self) -> list[int | None]:
        """Their ids."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for one to end, and return whether all have. If one failed, stop the others and raise."""
        signs = [sign for i, report in self._unheard.items() for sign in (report, self.processes[i].sentinel)]
        ready = wait(signs, timeout) if signs else []
        for index, report in list(self._unheard.items()):
            if report in ready or self.processes[index].sentinel in ready:
                self._hear(index, grace_period or 0)
        return not self._unheard

    def _hear(self, index: int, grace_period: float) -> None:
        process = self.processes[index]
        with self._unheard.pop(index) as report:
            try:
                trace = report.recv() if report.poll() else None
            except EOFError:
                trace = None
        if trace is None:
            process.join()
            if not process.exitcode:
                return
        self._stop_all(grace_period)
        if trace is not None:
            raise ProcessRaisedException(f"spawn: process {index} raised:\n{trace}", index, process.pid)
        error = ProcessExitedException(f"spawn: process {index} exited with {process.exitcode}", index, process.pid)
        error.exit_code = process.exitcode
        raise error

    def _stop_all(self, grace_period: float) -> None:
        for patience, stop in (grace_period, BaseProcess.terminate), (5, BaseProcess.kill):
            deadline = time.monotonic() + patience
            for process in self.processes:
                process.join(max(deadline - time.monotonic(), 0))
            for process in self.processes:
                stop(process)
        for process in self.processes:
            process.join()
        while self._unheard:
            self._unheard.popitem()[1].close()


def _run(fn: Callable[..., object], index: int, args: Sequence[object], report: Connection) -> None:
    try:
        fn(index, *args)
    except Exception:
        report.send(traceback.format_exc())
        sys.exit(1)


def spawn(
    fn: Callable[..., object], args: Sequence[object] = (), nprocs: int = 1, join: bool = True, daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:  # fmt: skip
    """Call `fn(i, *args)` in each of `nprocs` new processes. Wait for them, or without `join` return them."""
    context = multiprocessing.get_context(start_method)
    processes, reports = [], []
    for index in range(nprocs):
        receiver, sender = context.Pipe(duplex=False)
        with sender:
            process = context.Process(target=_run, args=(fn, index, args, sender), daemon=daemon)  # type: ignore[attr-defined]
            process.start()
        processes.append(process)
        reports.append(receiver)
    started = ProcessContext(processes, reports)
    while join and not started.join():
        pass
    return None if join else started


start_processes = spawn
