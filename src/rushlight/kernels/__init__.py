"""Compiled loops over NumPy arrays. Private, and ignorant of Tensor.

Most are generated from NumPy code (`generator/`). The rest of the library only *declares* the others, each a `Kernel`
beside its NumPy twin, and `Kernel.attempt` chooses between the two.
"""

from __future__ import annotations

import functools
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from . import loading
from .tracing import is_symbol

_Twin = TypeVar("_Twin", bound=Callable[..., object])

USUAL_THRESHOLD = 1 << 16
_THRESHOLDS = {"auto": USUAL_THRESHOLD, "always": 1, "never": sys.maxsize}
_mode = os.environ.get("RUSHLIGHT_KERNELS") or "auto"
if _mode not in _THRESHOLDS:
    raise ValueError(f"RUSHLIGHT_KERNELS is {_mode!r}; set it to one of {', '.join(_THRESHOLDS)}")

threshold = _THRESHOLDS[_mode]  # the work, in NumPy's passes over one element, from which a kernel pays
_WORK_TO_LOAD = 400  # in thresholds: a third of the time that loading LLVM takes, as busy programs go on
_work_done = 0.0
_has_warned = False


class Kernel:
    """A function of this package, such as "isnan.hasnan", and when it should take the place of its twin.

    It gets the twin's arguments, and may still decline with None.

    work        what the twin has to do: its passes over the first argument, or a function of all the arguments
    takes       the dtypes of the first argument, as NumPy's letters; or None for any
    when        a further test of the arguments
    deferrable  it gives the twin's very bits, so it can wait until LLVM is loaded or the program has proved busy.
                Any other is chosen by its arguments alone, so that the same input always gives the same bits
    traceable   it takes symbols too, and then adds its launches to their trace
    """

    def __init__(
        self, name: str, work: float | Callable[..., float] = 1, *, takes: str | None = "f",
        when: Callable[..., object] | None = None, deferrable: bool = False, traceable: bool = False,
    ) -> None:  # fmt: skip
        self.name, self.work, self.takes, self.when, self.deferrable = name, work, takes, when, deferrable
        self.traceable = traceable
        self.fewest = 0 if callable(work) else int(USUAL_THRESHOLD / work)  # no smaller first argument suits it
        self._function: Callable[..., Any] | None = None

    def suits(self, *args: Any) -> bool:  # the arguments are those of any twin
        work = self.work(*args) if callable(self.work) else self.work * args[0].size
        if work < threshold or (self.takes and args[0].dtype.char not in self.takes):
            return False
        return (not self.when or bool(self.when(*args))) and (not self.deferrable or is_busy(work))

    def attempt(self, *args: Any) -> Any:
        """The kernel's result, or None if the twin should run."""
        if not self.suits(*args) or sys.is_finalizing():  # a late `__del__` can neither import nor wake threads
            return None
        for arg in () if self.traceable else args:
            if type(arg) is not np.ndarray and is_symbol(arg):
                return None
        try:
            if self._function is None:
                self._function = loading.load(self.name)
            return self._function(*args)
        except loading.Unavailable as error:
            self._function = lambda *args: None
            warn_once(self.name, error)
            return None

    def with_twin(self, twin: _Twin) -> _Twin:
        """For a routine that the bodies of several primitives share."""

        @functools.wraps(twin)
        def either(*args: object) -> object:
            result = self.attempt(*args)
            return twin(*args) if result is None else result

        return cast(_Twin, either)


def is_busy(work: float) -> bool:
    """Count work that a kernel could have done, and say whether LLVM is loaded or worth loading."""
    global _work_done
    _work_done += work
    return _work_done > _WORK_TO_LOAD * (threshold - 1) or "llvmlite" in sys.modules


def warn_once(name: str, error: loading.Unavailable) -> None:
    global _has_warned
    if error.args and not _has_warned:
        _has_warned = True
        warnings.warn(
            f"rushlight cannot build the kernel {name} ({error}), so NumPy does its work, and that of any other that "
            "fails, more slowly; install a numba that works, or set RUSHLIGHT_KERNELS=never",
            RuntimeWarning,
            stacklevel=2,
        )
