"""Importing and building kernels, so that neither Ctrl-C nor a failure leaves anything half done."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from .forking import holding_off_fork, watch_forks

_Result = TypeVar("_Result")

_lock = threading.RLock()
_failure: tuple[object, ...] | None = None


class Unavailable(Exception):
    """A kernel cannot be built, so its twin must serve. It says why, unless numba is absent or switched off."""


def build(step: Callable[..., _Result], *args: object) -> _Result:
    """Run a step that imports or compiles. One thread does so at a time, and Ctrl-C takes effect when it ends."""

    def run() -> _Result:
        with _lock, _interrupts_deferred():
            try:
                return step(*args)
            except Unavailable:
                raise
            except Exception as error:
                raise Unavailable(f"{type(error).__name__}: {str(error).strip()[:200]}") from error

    return holding_off_fork(run)


@contextlib.contextmanager
def _interrupts_deferred() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    interrupts: list[object] = []
    signal.signal(signal.SIGINT, lambda number, frame: interrupts.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if interrupts:
            handler(signal.SIGINT, None)


@functools.cache
def require_numba() -> None:
    """A step for `build`. A failed import is never tried again, since it leaves modules half made."""
    global _failure
    if _failure is None:
        try:
            _import_numba()
            return
        except BaseException as error:
            _failure = error.args if isinstance(error, Unavailable) else (f"importing numba ended in {error!r}",)
            if not isinstance(error, Exception):
                raise
    raise Unavailable(*_failure)


def _import_numba() -> None:
    importlib.import_module("logging")  # numba logs, and that module's fork hook takes its lock
    watch_forks()
    if not has_numba():
        raise Unavailable
    importlib.import_module("numba")


def _is_installed(package: str) -> bool:
    from importlib.util import find_spec

    return sys.modules.get(package, True) is not None and find_spec(package) is not None


@functools.cache
def has_numba() -> bool:
    """Whether numba is installed and switched on. Importing it would take longer than most programs' kernels run."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0") and _is_installed("numba")


@functools.cache
def has_llvm() -> bool:
    """Whether llvmlite is installed, and Python's objects are as kernels expect."""
    is_supported = sys.implementation.name == "cpython" and sys.maxsize > 1 << 32 and sys.byteorder == "little"
    return is_supported and _is_installed("llvmlite")


def load(name: str) -> Callable[..., object]:
    """A function of this package, by a name such as "isnan.hasnan"."""
    module, _, function = name.rpartition(".")
    if not has_llvm():
        raise Unavailable
    return getattr(build(importlib.import_module, f"{__package__}.{module}"), function)
