"""Operators that PyTorch keeps apart for sparse tensors. Here the ordinary ones take them."""

from __future__ import annotations

from .core import dtypes
from .core.arguments import Dims, require_tensor
from .core.tensor import Tensor
from .ops.products import addmm, mm

__all__ = ["addmm", "mm", "sum"]


def sum(input: Tensor, dim: Dims | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The sum of all cells, or along the given dims. It is sparse while a sparse dim is left."""
    if not require_tensor("sparse.sum", input).is_sparse:
        raise RuntimeError("sparse.sum: the input is dense; use sum, or call to_sparse() first")
    return input.sum(dim, dtype=dtype)
