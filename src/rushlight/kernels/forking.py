"""Work that `fork` must wait for. It needs no numba.

OpenBLAS stops its threads before a fork, and hangs if another thread has work for them. A child that is forked in the
middle of an import or a compilation inherits locks that nobody will release.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import TypeVar

from .cores import is_sharing

_Result = TypeVar("_Result")

_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_turnstile = threading.RLock()  # a forking thread holds it, or a busy one would take its own lock again at once
_held: list[list[threading.RLock]] = []  # by the forking thread, once for each time that its hook has run


class _Thread(threading.local):
    lock: threading.RLock | None = None


_thread = _Thread()


def holding_off_fork(function: Callable[..., _Result], *args: object) -> _Result:
    """`function(*args)`. Threads that do so run side by side, and a fork waits for them all."""
    if (lock := _thread.lock) is None or _held:
        if is_sharing.get() or (lock is not None and lock._is_owned()):  # type: ignore[attr-defined]
            return function(*args)  # it is part of work that the fork is waiting for
        with _turnstile:
            lock = _thread.lock = lock or threading.RLock()
            _locks.add(lock)
    with lock:
        return function(*args)


def _before() -> None:
    _turnstile.acquire()
    _held.append(held := [])
    for lock in list(_locks):
        lock.acquire()
        held.append(lock)


def _after() -> None:
    for lock in _held.pop():
        lock.release()
    _turnstile.release()


def watch_forks() -> None:
    """Hooks run newest first. So call it again after an import whose hook takes a lock that the work may need."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)


watch_forks()
