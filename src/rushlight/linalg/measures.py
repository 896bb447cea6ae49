"""Norms, condition numbers and products, with the defaults that `linalg` gives them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core import dtypes
from ..core.arguments import Dims, as_ints, numpy_names, require_tensor
from ..core.forms import deliver
from ..core.precision import widened
from ..core.tensor import Tensor
from ..ops import products, slicing
from ..ops.matmul import require_same_dtype
from ..ops.norm import matrix_norm, require_inexact, vector_norm
from ..ops.spellings import also_named
from ..ops.svd import singular_values
from .checks import require_matrices, require_square
from .inverses import invert


@numpy_names
def norm(
    input: Tensor, ord: float | str | None = None, dim: Dims | None = None, keepdim: bool = False, *,
    out: Tensor | None = None, dtype: dtypes.dtype | None = None,
) -> Tensor:  # fmt: skip
    """`vector_norm` along one dim, or `matrix_norm` in two. With no `ord`, the 2-norm of the elements."""
    name = "linalg.norm"
    dims = tuple(range(require_tensor(name, input).ndim)) if dim is None else as_ints(name, "dim", dim)
    if len(dims) not in (1, 2) and (ord is not None or dim is not None):
        raise RuntimeError(f"{name}: got {len(dims)} dims to reduce; name one or two with dim, or use vector_norm")
    if isinstance(ord, str) or (ord is not None and len(dims) == 2):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype, out=out)
    return vector_norm(input, 2 if ord is None else ord, dims, keepdim, dtype=dtype, out=out)


def cond(input: Tensor, p: float | str | None = None, *, out: Tensor | None = None) -> Tensor:
    """The condition number: the `matrix_norm` of order `p` (by default 2) times that of the inverse."""
    name = "linalg.cond"
    if p not in (None, 2, -2):
        result = matrix_norm(require_square(name, input), p) * matrix_norm(invert(input), p)
        return deliver(name, result.masked_fill(result.isnan() & ~input.isnan().any((-2, -1)), math.inf), out)
    sizes = singular_values(require_matrices(name, input))
    if not sizes.shape[-1]:
        return deliver(name, sizes.sum(-1), out)
    return deliver(name, sizes[..., -1] / sizes[..., 0] if p == -2 else sizes[..., 0] / sizes[..., -1], out)


@numpy_names
def cross(input: Tensor, other: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """The cross products of the 3-vectors along a dim."""
    return products.cross(input, other, dim, out=out)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of the diagonal of each matrix."""
    return slicing.diagonal(A, offset, dim1, dim2)


@also_named(axis="dim")
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """The dot products of the vectors along a dim, with `x` conjugated. The two broadcast."""
    name = "linalg.vecdot"
    require_same_dtype(name, require_inexact(name, x, "x"), require_tensor(name, y, "y"))
    if x.ndim == y.ndim == 1 and x.shape != y.shape:
        raise RuntimeError(f"{name}: the vectors have {len(x)} and {len(y)} elements; they must match")
    return deliver(name, (widened(x).conj() * y).sum(dim).to(x.dtype), out)


def multi_dot(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """The product of two or more matrices, taken in the cheapest order. The first and the last may be vectors."""
    name = "linalg.multi_dot"
    if len(tensors) < 2:
        raise RuntimeError(f"{name}: got {len(tensors)} tensors; pass at least two")
    first, *middle, last = [require_tensor(name, x, "each factor") for x in tensors]
    chain = [first[None] if first.ndim == 1 else first, *middle, last[:, None] if last.ndim == 1 else last]
    return deliver(name, products.multiply_chain(name, chain).view(first.shape[:-1] + last.shape[1:]), out)
