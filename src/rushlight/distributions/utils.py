"""Helpers for writing a distribution."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import TypeVar

from ..autograd.modes import enable_grad
from ..core.attributes import CPU, DeviceLike
from ..core.dtypes import dtype, finfo, get_default_dtype
from ..core.tensor import Tensor
from ..ops.combine import broadcast_tensors
from ..ops.convert import tensor
from ..ops.create import empty
from ..ops.triangular import tril_indices

__all__ = [
    "broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits", "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]  # fmt: skip

euler_constant = 0.5772156649015329

_Owner = TypeVar("_Owner")
_Value = TypeVar("_Value")


class lazy_property(functools.cached_property[_Value]):
    """A property that is computed once. It records history even under `no_grad`, since later readers may want it."""

    def __init__(self, wrapped: Callable[[_Owner], _Value]) -> None:
        @functools.wraps(wrapped)
        def recorded(owner: _Owner) -> _Value:
            with enable_grad():
                return wrapped(owner)

        super().__init__(recorded)


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype of the first floating tensor, or else the default one."""
    for value in values:
        if not isinstance(value, Tensor | numbers.Number):
            raise ValueError(f"broadcast_all: got a {type(value).__name__}; pass tensors or numbers")
    dtype = next((x.dtype for x in values if isinstance(x, Tensor) and x.is_floating_point()), get_default_dtype())
    device = next((x.device for x in values if isinstance(x, Tensor)), None)
    tensors = tuple(x if isinstance(x, Tensor) else tensor(x, dtype=dtype, device=device) for x in values)
    return tensors if len({x.shape for x in tensors}) == 1 else broadcast_tensors(*tensors)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds if `is_binary`, and else from unnormalised log-probabilities along the last dim."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities one rounding error away from 0 and 1, so that their logits are finite."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Log-odds if `is_binary`, and else log-probabilities, of the clamped probabilities."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements of each matrix on and below a diagonal, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"tril_matrix_to_vec: diag is {diag}; pass one from {-size} to {size - 1}")
    rows, columns = tril_indices(size, size, diag, device=CPU)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above the diagonal."""
    size = _triangle_side(vec.shape[-1], diag)
    rows, columns = tril_indices(size, size, diag, device=CPU)
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    matrix[..., rows, columns] = vec
    return matrix


def _triangle_side(count: int, diag: int) -> int:
    """The side of the square that has `count` elements on and below a diagonal."""
    whole = count + max(diag, 0) * (diag + 1)  # with the two corners that the square cuts off
    base = (math.isqrt(8 * whole + 1) - 1) // 2
    if base * (base + 1) // 2 != whole:
        raise ValueError(
            f"vec_to_tril_matrix: {count} elements fill no triangle up to diagonal {diag}; add or drop some"
        )
    return base - diag


def _standard_normal(shape: Sequence[int], dtype: dtype, device: DeviceLike) -> Tensor:
    return empty(shape, dtype=dtype, device=device).normal_()


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _weighted(weight: Tensor, logarithm: Tensor) -> Tensor:
    """Their product, in which a weight of 0 cancels even an infinity."""
    infinite = logarithm.isinf()
    return weight * logarithm.masked_fill(infinite & (weight == 0), 0)
