"""Compiled loops over NumPy arrays. Private, and ignorant of Tensor.

Importing numba takes longer than most programs spend in small operators, so callers ask `wanted` first and only
then touch a kernel module, which loads on first use.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from . import loading

if TYPE_CHECKING:
    import numpy as np

    from . import bincount as bincount
    from . import cholesky as cholesky
    from . import copy as copy
    from . import elementwise as elementwise
    from . import isnan as isnan
    from . import lstm as lstm
    from . import nonzero as nonzero
    from . import normalize as normalize
    from . import product as product
    from . import random as random
    from . import rows as rows
    from . import triangular as triangular
    from . import updates as updates
    from . import windows as windows

_MODULES = (
    "bincount", "cholesky", "copy", "elementwise", "isnan", "lstm", "nonzero", "normalize", "product", "random",
    "rows", "triangular", "updates", "windows",
)  # fmt: skip
_THRESHOLDS = {"auto": 1 << 16, "always": 1, "never": sys.maxsize}
_mode = os.environ.get("RUSHLIGHT_KERNELS") or "auto"
if _mode not in _THRESHOLDS:
    raise ValueError(f"RUSHLIGHT_KERNELS is {_mode!r}; set it to one of {', '.join(_THRESHOLDS)}")

threshold = _THRESHOLDS[_mode]
_WORK_TO_LOAD = 1500  # in thresholds: a third of the time that importing numba takes, as busy programs go on
_work_done = 0.0


def wanted(elements: float) -> bool:
    """Whether an input of this size should take a kernel rather than NumPy."""
    return elements >= threshold and not sys.is_finalizing() and _numba_works()  # a late `__del__` cannot import


def wanted_for(x: np.ndarray, cost: float = 1) -> bool:
    """`wanted` for the kernels that compute, which take float32. `cost` is NumPy's work for each element, in passes."""
    return x.size * cost >= threshold and x.dtype.char == "f" and x.size > 0 and wanted(threshold)


def repays(work: float) -> bool:
    """`wanted` for a kernel that gives NumPy's very bits, and so can wait until a program has shown that it is busy."""
    global _work_done
    if work < threshold:
        return False
    _work_done += work
    return (_work_done > _WORK_TO_LOAD * (threshold - 1) or "numba" in sys.modules) and wanted(threshold)


def earned(x: np.ndarray, cost: float = 1) -> bool:
    """`repays` for the kernels that take float32."""
    return x.dtype.char == "f" and x.size > 0 and repays(x.size * cost)


@functools.cache
def _numba_works() -> bool:
    try:
        loading.build(loading._import_numba)
    except loading.Unavailable:
        return False
    return True


def __getattr__(name: str) -> ModuleType:
    if name not in _MODULES:
        raise AttributeError(name)
    return loading.build(importlib.import_module, f"{__name__}.{name}")
