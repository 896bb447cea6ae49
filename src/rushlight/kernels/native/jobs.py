"""Compiled jobs as Python functions, and the threads that help with them. `board.py` says what a job is."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .. import tally
from ..cores import get_num_threads, is_sharing
from ..loading import build
from . import board
from .code import I64, Pointer, Value, source
from .machine import address_of

Launch = Callable[..., bool]  # it takes the job's arguments, and says whether it failed

_FASTCALL = 0x80
_CHUNK_BYTES = 1 << 16


def grain_for(unit_bytes: int) -> int:
    """How many units of this size make a chunk: enough to hide the cost of claiming it."""
    return _CHUNK_BYTES // (unit_bytes or 1) or 1


def compiled(body: Callable[..., Value | None], *settings: Hashable, name: str = "") -> int:
    """The address of the job that `body(*settings, arguments, table, start, stop)` writes."""
    return _compiled(body, settings, name or body.__name__.strip("_"))


@functools.cache
def _compiled(body: Callable[..., Value | None], settings: tuple[Hashable, ...], name: str) -> int:
    def job(arguments: Pointer, table: Pointer, start: Value, stop: Value) -> Value | None:
        return body(*settings, arguments, table + board.HEAD, start, stop)

    circumstances = body.__module__, body.__name__, settings
    return build(address_of, name, circumstances, lambda symbol: source(symbol, job, I64, I64, Value, Value))


def launcher(job: int, units: int, grain: int, table: Sequence[int] | np.ndarray = ()) -> Launch:
    """A function that runs a job on all its units, in stretches that start at multiples of `grain`, on any threads.

    It checks nothing: its arguments must be what the job expects. Making it takes a few microseconds, so keep it.
    """
    numbers = np.empty(board.HEAD + len(table), np.int64)
    numbers[: board.HEAD] = job, units, grain, _pool.address * (units >= grain), tally.ADDRESS
    numbers[board.HEAD :] = table
    launch: Launch = builtin(board.launch, numbers)
    if (chunks := -(-units // grain)) < 2:
        return launch

    def launch_with_help(*args: object) -> bool:
        if not is_sharing.get():
            _pool.wake(chunks)
        return launch(*args)

    return launch_with_help


# A builtin is called in a twentieth of the time that ctypes takes, and gets arrays as they are.
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class _Method(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def builtin(body: Callable[[Value, Value, Value], Value], table: np.ndarray) -> Callable[..., Any]:
    """A function in Python's fast calling convention: `body(table, arguments, count)`, whose values are addresses."""
    function: Callable[..., Any] = _new_builtin(_method(body), table, None)
    return function


@functools.cache
def _method(body: Callable[[Value, Value, Value], Value]) -> int:
    name = body.__name__.strip("_")
    code = build(address_of, name, (), lambda symbol: source(symbol, body, Value, Value, Value))
    method = _Method(name.encode(), code, _FASTCALL)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))  # the builtins point to it, and do not own it
    return ctypes.addressof(method)


@functools.cache
def _serve() -> Callable[[int, int], object]:
    code = build(address_of, "serve", (), lambda symbol: source(symbol, board.serve, I64, Value))
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(code)


class _Pool:
    """The workers, each asleep on a lock of its own until `wake` releases it."""

    def __init__(self) -> None:
        self._board = np.zeros(board.THREADS + 1, np.int64)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._board))  # a worker may look at it while Python shuts down
        self.address = self._board.ctypes.data
        self.reset()

    def reset(self) -> None:
        self._board[:] = self._threads = 0
        self._alarms: list[threading.Lock] = []
        self._hiring = threading.Lock()

    def wake(self, chunks: int) -> None:
        threads = get_num_threads()
        if threads != self._threads:
            self._board[board.THREADS] = self._threads = threads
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
        serve = _serve()

        def live(alarm: threading.Lock, rank: int) -> None:
            while alarm.acquire():
                serve(self.address, rank)

        with self._hiring, contextlib.suppress(RuntimeError):  # no more threads to be had: manage with fewer
            while len(self._alarms) < workers:
                alarm, rank = threading.Lock(), len(self._alarms) + 1
                threading.Thread(target=live, args=(alarm, rank), name=f"rushlight-{rank}", daemon=True).start()
                self._alarms.append(alarm)


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)
