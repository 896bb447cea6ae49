"""Tests for NaN and infinity. A complex number is NaN, or infinite, if either part is."""

from __future__ import annotations

import numpy as np

from ..core.arguments import require_tensor
from ..core.dispatch import bind, values
from ..core.forms import deliver
from ..core.primitive import quiet
from ..core.tensor import Array, Tensor
from ..kernels import Kernel
from .pointwise import Pointwise

__all__ = ["hasnan", "isfinite", "isinf", "isnan"]


# The kernels test bits, which serves every floating type but some of float8.
isnan_p = Pointwise("isnan", np.isnan, widen=False, kernel=Kernel("isnan.isnan", takes="eEfdFD"))
isinf_p, isfinite_p = Pointwise("isinf", np.isinf, widen=False), Pointwise("isfinite", np.isfinite, widen=False)


def isnan(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Which elements are NaN. Integers and bools never are.

    >>> torch.tensor([1.0, torch.nan, torch.inf]).isnan()
    tensor([False,  True, False])
    """
    result = bind(isnan_p, require_tensor("isnan", input))
    return result if out is None else deliver("isnan", result, out)


def hasnan(input: Tensor) -> bool:
    """Whether any element is NaN. Unlike `isnan(input).any()`, it allocates no mask and stops at the first."""
    x = values(require_tensor("hasnan", input), "hasnan")
    return x.dtype.kind not in "biu" and _has_nan(x)


@Kernel("isnan.hasnan", takes="eEfdFD").with_twin
def _has_nan(x: Array) -> bool:
    pieces = np.nditer(x, ["external_loop", "buffered"], buffersize=1 << 14) if x.size > 1 << 14 else [x]
    return any(np.count_nonzero(quiet().run(np.isnan, piece)) for piece in pieces)


def isinf(input: Tensor) -> Tensor:
    """Which elements are infinite."""
    return bind(isinf_p, require_tensor("isinf", input))


def isfinite(input: Tensor) -> Tensor:
    """Which elements are neither infinite nor NaN."""
    return bind(isfinite_p, require_tensor("isfinite", input))
