"""How many threads the kernels may use."""

from __future__ import annotations

import contextvars
import math
import operator
import os

__all__ = ["get_num_threads", "set_num_threads"]

_MOST = (1 << 31) - 1
_threads = 0  # not chosen yet
is_sharing = contextvars.ContextVar("is_sharing", default=False)  # True inside work that has all the threads already


def get_num_threads() -> int:
    """The number of threads that kernels use: by default `OMP_NUM_THREADS`, or else the cores this process may use."""
    global _threads
    if not _threads:
        asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        _threads = (asked.isdecimal() and min(int(asked), _MOST)) or _usable_cores()
    return _threads


def set_num_threads(threads: int, /) -> None:
    """Set the number of threads that kernels use. NumPy's BLAS keeps its own setting."""
    global _threads
    if isinstance(threads, bool) or not hasattr(threads, "__index__") or not 1 <= operator.index(threads) <= _MOST:
        raise RuntimeError(f"set_num_threads: got {threads!r}; pass a positive integer below 2**31")
    _threads = operator.index(threads)


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:  # a container's quota, which the affinity mask does not show
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return cores
    return min(cores, math.ceil(quota / period))
