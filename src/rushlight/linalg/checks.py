"""Checks that the operators on matrices share."""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import broadcast, require_tensor
from ..core.dispatch import bind
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import batch_shape, like, same
from ..core.tensor import Array, Tensor
from ..ops.matmul import require_same_dtype
from ..ops.svd import LinAlgError

_LAPACK = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)


def require_matrices(name: str, x: Tensor, *, any_dtype: bool = False) -> Tensor:
    if require_tensor(name, x).ndim < 2:
        raise RuntimeError(f"{name}: needs a matrix or a batch of them, not the shape {list(x.shape)}; add a dim")
    if not any_dtype and x.dtype not in _LAPACK:
        raise RuntimeError(
            f"{name}: needs float32, float64 or a complex dtype, not {x.dtype}; convert it with .float()"
        )
    return x


def require_square(name: str, x: Tensor, *, any_dtype: bool = False) -> Tensor:
    if require_matrices(name, x, any_dtype=any_dtype).shape[-1] != x.shape[-2]:
        raise RuntimeError(f"{name}: the shape is {list(x.shape)}; pass square matrices")
    return x


def require_system(name: str, a: Tensor, b: Tensor, left: bool = True) -> None:
    """`a` and `b` must fit the equation `a @ x = b`, or `x @ a = b` if not `left`."""
    require_same_dtype(name, require_matrices(name, a), require_matrices(name, b))
    if a.shape[dim := -2 if left else -1] != b.shape[dim]:
        raise RuntimeError(
            f"{name}: the shapes {list(a.shape)} and {list(b.shape)} do not fit {'A @ X' if left else 'X @ A'} = B; "
            f"A and B need equally many {'rows' if left else 'columns'}"
        )
    broadcast(name, a.shape[:-2], b.shape[:-2])


def holds_vectors(name: str, a: Tensor, b: Tensor) -> bool:
    """Whether the right-hand side `b` is one vector, or one for each matrix of `a`."""
    return require_tensor(name, b, "B").ndim == 1 or b.shape == a.shape[:-1]


def first_failure(failed: Array) -> Array:
    """LAPACK's `info`: 0 where all is well, or else the first failing position along the last dim, counted from 1."""
    return np.concatenate([~failed.any(-1, keepdims=True), failed], -1).argmax(-1).astype(np.int32)


def raise_failure(info: Array, name: str, complaint: str) -> Array:
    """Raise for the first matrix that failed. Its `info` fills the braces in `complaint`."""
    if info.any():
        place = int(np.flatnonzero(info)[0])
        which = f"matrix {place} of the batch" if info.ndim else "the matrix"
        raise LinAlgError(f"{name}: {which} {complaint.format(info.flat[place])}")
    return info


@primitive(OPAQUE, shape=same)
def check_p(info: Array, name: str, complaint: str) -> Array:
    """A primitive, so that it sees the values under vmap too."""
    return raise_failure(info, name, complaint)


def require_success(name: str, info: Tensor, complaint: str) -> None:
    bind(check_p, info, name, complaint)


def info_like(a: Array) -> Array:
    """The shape rule of a primitive that reports on each matrix, as LAPACK's `info` does."""
    return like(a, a.shape[:-2], np.int32)


def solution_like(a: Array, b: Array, *others: object) -> Array:
    """The shape rule of a solver."""
    return like(b, batch_shape(2, a, b) + b.shape[-2:])
