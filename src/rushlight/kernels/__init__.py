"""Compiled loops over NumPy arrays. Private, and ignorant of Tensor.

Importing numba takes longer than most programs spend in small operators, so callers ask `wanted` first and only
then touch a kernel module, which loads on first use.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
import threading
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import bincount as bincount
    from . import copy as copy
    from . import isnan as isnan
    from . import nonzero as nonzero
    from . import triangular as triangular

_THRESHOLDS = {"auto": 1 << 16, "always": 1, "never": sys.maxsize}
_mode = os.environ.get("RUSHLIGHT_KERNELS") or "auto"
if _mode not in _THRESHOLDS:
    raise ValueError(f"RUSHLIGHT_KERNELS is {_mode!r}; set it to one of {', '.join(_THRESHOLDS)}")

threshold = _THRESHOLDS[_mode]

# A child forked while another thread imports or compiles would inherit locks that nobody will release.
loading = threading.RLock()


def wanted(elements: int) -> bool:
    """Whether an input of this size should take a kernel rather than NumPy."""
    return elements >= threshold and not sys.is_finalizing() and _numba_works()  # a late `__del__` cannot import


@functools.cache
def _numba_works() -> bool:
    try:
        import logging  # fork hooks run newest first, and its hook takes a lock that numba needs to finish

        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=loading.acquire, after_in_parent=loading.release, after_in_child=loading.release)
        with loading:
            import numba
    except Exception:  # absent, broken in any way, or first asked for during interpreter exit
        return False
    return not numba.config.DISABLE_JIT


def __getattr__(name: str) -> ModuleType:
    if name not in ("bincount", "copy", "isnan", "nonzero", "triangular"):
        raise AttributeError(name)
    with loading:
        return importlib.import_module(f"{__name__}.{name}")
