"""How many threads the kernels may use."""

from __future__ import annotations

import contextlib
import contextvars
import math
import operator
import os

__all__ = ["get_num_threads", "set_num_threads"]

_MOST = (1 << 31) - 1
_CGROUP = "/sys/fs/cgroup"
_QUOTAS = ("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")  # of cgroup v2 and v1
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
    """Set the number of threads that kernels use, and NumPy's BLAS with them."""
    global _threads
    if isinstance(threads, bool) or not hasattr(threads, "__index__") or not 1 <= operator.index(threads) <= _MOST:
        raise RuntimeError(f"set_num_threads: got {threads!r}; pass a positive integer below 2**31")
    _threads = operator.index(threads)
    with contextlib.suppress(ImportError):  # the slim install may lack it
        from threadpoolctl import threadpool_limits

        threadpool_limits(_threads, "blas")


def _usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in _QUOTAS:  # a container's, which the affinity mask does not show
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, " ".join([_read(f"{_CGROUP}/{file}") for file in files]).split())
            return min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()
