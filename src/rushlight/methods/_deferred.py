"""Operators that load when their method is first looked up."""

import importlib

from ..core.lazy import Deferred

# These make mypy read the lazy modules before the table, which would otherwise take `exp_ = inplace(exp)` for Any.
# Imports under TYPE_CHECKING do not count towards that order.
if False:
    from ..ops import (  # noqa: F401, I001
        activation, calculus, callbacks, clamp, diagonals, elementary, erf, extremes, fused, gamma, gather, histogram,
        norm, order, products, random, rearrange, rounding, sampling, scan, scatter, softmax, sort, split, statistics,
        trigonometry, unique, view_forms,
    )  # fmt: skip


class DeferredOperators:
    """Stands in for a module of `ops` in the table of methods: each of its functions is `deferred`."""

    def __init__(self, module: str) -> None:
        self._module = f"rushlight.ops.{module}"

    def __getattr__(self, name: str) -> Deferred:
        return Deferred(lambda: getattr(importlib.import_module(self._module), name))
