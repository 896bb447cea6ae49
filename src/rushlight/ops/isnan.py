"""Tests for NaN and infinity. A complex number is NaN, or infinite, if either part is."""

from __future__ import annotations

import numpy as np

from .. import kernels
from ..core.arguments import require_tensor
from ..core.dispatch import bind, values
from ..core.forms import deliver
from ..core.geometry import empty_in_order
from ..core.primitive import CONSTANT, Primitive, primitive, quiet
from ..core.tensor import Array, Tensor, wrap
from ..kernels.strides import memory_order

__all__ = ["hasnan", "isfinite", "isinf", "isnan"]


@primitive(CONSTANT)
def _isnan(x: Array) -> Array:
    if x.dtype.kind in "biu":
        return empty_in_order(x.shape, np.dtype(bool), memory_order(x.shape, x.strides), np.zeros)
    return kernels.isnan.flags(x, nan=True) if x.itemsize > 1 and kernels.wanted(x.size) else np.isnan(x)


def isnan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements are NaN. Integers and bools never are.

    >>> torch.tensor([1.0, torch.nan, torch.inf]).isnan()
    tensor([False,  True, False])
    """
    if out is None and isinstance(input, Tensor) and input._family.trace is None:
        x = input._data
        if x.size < kernels.threshold and x.dtype.char in "fd":
            return wrap(np.isnan(x, out=...))
    result = bind(_isnan, require_tensor("isnan", input))
    return result if out is None else deliver("isnan", result, out)


def hasnan(input: Tensor) -> bool:
    """Whether any element is NaN. Unlike `isnan(input).any()`, it allocates no mask and stops at the first."""
    x = values(require_tensor("hasnan", input), "hasnan")
    if x.dtype.kind in "biu" or not x.size:
        return False
    if x.itemsize > 1 and kernels.wanted(x.size):
        return kernels.isnan.hasnan(x)
    pieces = np.nditer(x, ["external_loop", "buffered"], buffersize=1 << 14) if x.size > 1 << 14 else [x]
    return any(np.count_nonzero(quiet().run(np.isnan, piece)) for piece in pieces)


_isinf, _isfinite = Primitive(np.isinf, CONSTANT, {}), Primitive(np.isfinite, CONSTANT, {})


def isinf(input: Tensor) -> Tensor:
    """Which elements are infinite."""
    return bind(_isinf, require_tensor("isinf", input))


def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither infinite nor NaN."""
    return bind(_isfinite, require_tensor("isfinite", input))
