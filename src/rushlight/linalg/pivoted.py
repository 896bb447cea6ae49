"""The LU factorisation, with rows swapped so that each step divides by the largest number in its column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import like, resized
from ..core.tensor import Array, Shape, Tensor
from ..ops.create import arange, empty, eye
from ..ops.join import cat
from ..ops.packing import unpack
from .checks import first_failure, info_like, raise_failure, require_matrices, require_square, require_system
from .elimination import eliminate, row_order
from .factorisation import Factorisation
from .triangular import divide_left, divide_right

_SINGULAR = "is singular: pivot {} is zero, so lu_solve would divide by it; use lu_factor_ex to factor it anyway"


class LUFactors(NamedTuple):
    """Both triangles in one matrix, and the row that each step swapped in, counted from 1."""

    LU: Tensor
    pivots: Tensor


class LUResult(NamedTuple):
    """`LUFactors`, and for each matrix its first zero pivot counted from 1, or else 0."""

    LU: Tensor
    pivots: Tensor
    info: Tensor


class PLU(NamedTuple):
    """A permutation matrix, a lower triangle with ones on its diagonal, and an upper triangle."""

    P: Tensor
    L: Tensor
    U: Tensor


@primitive(OPAQUE, shape=lambda pivots, name, rows, inverse: like(pivots, resized(pivots.shape, -1, rows), np.int64))
def row_order_p(pivots: Array, name: str, rows: int, inverse: bool) -> Array:
    if (wrong := pivots[(pivots < 1) | (pivots > rows)]).size:
        raise RuntimeError(f"{name}: a pivot is {wrong[0]}; pass those of lu_factor, which run from 1 to {rows}")
    order = row_order(pivots, rows)
    return order.argsort(-1) if inverse else order


def _swapped(name: str, x: Tensor, pivots: Tensor, *, back: bool = False) -> Tensor:
    """`P.mT @ x`, or `P @ x` if `back`."""
    order = bind(row_order_p, pivots, name, x.shape[-2], back)[..., None]
    return x[(None,) * (order.ndim - x.ndim)].take_along_dim(order[(None,) * (x.ndim - order.ndim)], -2)


def _parts(packed: Tensor, shape: Shape) -> list[Tensor]:
    return unpack(packed, shape[-2:], (min(shape[-2:]),))


def _triangles(lu: Tensor) -> tuple[Tensor, Tensor]:
    k = min(lu.shape[-2:])
    return lu[..., :k].tril(-1) + eye(lu.shape[-2], k, dtype=lu.dtype, device=lu.device), lu[..., :k, :].triu()


def _lu_rule(grad: Tensor, result: Tensor, input_shape: Shape) -> Tensor:
    """The rule for the leading square. What lies beside or below it is a triangular solve with that square."""
    (lu, pivots), grad, k = _parts(result, input_shape), _parts(grad, input_shape)[0], min(input_shape[-2:])
    lower, upper = _triangles(lu[..., :k, :k])
    beside = divide_left(lower.mH, grad[..., :k, k:], upper=True)
    below = divide_right(grad[..., k:, :k], upper.mH, upper=False)
    to_lower = grad[..., :k, :k] - beside @ lu[..., :k, k:].mH
    to_upper = grad[..., :k, :k] - lu[..., k:, :k].mH @ below
    inner = (lower.mH @ to_lower).tril(-1) + (to_upper @ upper.mH).triu()
    square = divide_right(divide_left(lower.mH, inner, upper=True), upper.mH, upper=False)
    whole = cat([square, beside], -1) if input_shape[-1] > k else cat([square, below], -2)
    return _swapped("lu", whole, pivots.real.int(), back=True)


def _lu(x: Array, pivot: bool, name: str | None) -> tuple[Array, Array]:
    """A singular matrix is an error of operator `name`, if there is one."""
    lu, pivots = eliminate(x, pivot)
    if name and np.count_nonzero(lu.diagonal(0, -2, -1)) < pivots.size:
        raise_failure(zero_pivot_p.body(lu), name, _SINGULAR)
    return lu, pivots


lu_p = Factorisation(_lu, lambda x, *_: [like(x), like(x, (*x.shape[:-2], min(x.shape[-2:])), np.int32)], x=_lu_rule)


@primitive(OPAQUE, shape=info_like)
def zero_pivot_p(lu: Array) -> Array:
    return first_failure(np.diagonal(lu, 0, -2, -1) == 0)


def lu_factor(A: Tensor, *, pivot: bool = True, out: Sequence[Tensor] | None = None) -> LUFactors:
    """The LU factorisation in the compact form that `lu_solve` and `lu_unpack` take."""
    name = "linalg.lu_factor"
    return LUFactors(*deliver_all(name, lu_p.factors(require_matrices(name, A), bool(pivot), name), out))


def lu_factor_ex(
    A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Sequence[Tensor] | None = None
) -> LUResult:
    """`lu_factor` that reports in `info` which matrices are singular."""
    name = "linalg.lu_factor_ex"
    lu, pivots = lu_p.factors(require_matrices(name, A), bool(pivot), name if check_errors else None)
    return LUResult(*deliver_all(name, (lu, pivots, bind(zero_pivot_p, lu)), out))


def _require_pivots(name: str, lu: Tensor, pivots: Tensor) -> None:
    shape = (*lu.shape[:-2], min(lu.shape[-2:]))
    if require_tensor(name, pivots, "pivots").dtype is not dtypes.int32 or pivots.shape != shape:
        raise RuntimeError(
            f"{name}: got pivots of {pivots.dtype} {list(pivots.shape)}; pass those of lu_factor: int32 {list(shape)}"
        )


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True, *,
    out: Sequence[Tensor] | None = None,
) -> PLU:  # fmt: skip
    """`P`, `L` and `U` from the results of `linalg.lu_factor`. Those that are not asked for are empty."""
    name = "lu_unpack"
    rows, dtype = require_matrices(name, LU_data, any_dtype=True).shape[-2], LU_data.dtype
    permutation, lower, upper = [empty(0, dtype=dtype, device=LU_data.device) for _ in range(3)]
    if unpack_pivots:
        _require_pivots(name, LU_data, LU_pivots)
        permutation = (
            arange(rows, device=LU_data.device)[:, None]
            == bind(row_order_p, LU_pivots, name, rows, False)[..., None, :]
        ).to(dtype)
    if unpack_data:
        lower, upper = _triangles(LU_data)
    return PLU(*deliver_all(name, (permutation, lower, upper), out))


def lu(A: Tensor, *, pivot: bool = True, out: Sequence[Tensor] | None = None) -> PLU:
    """The factors in `A == P @ L @ U`. Without `pivot`, no rows are swapped and `P` is empty."""
    compact, pivots = lu_p.factors(require_matrices("linalg.lu", A), bool(pivot), None)
    return PLU(*deliver_all("linalg.lu", lu_unpack(compact, pivots, unpack_pivots=pivot), out))


def lu_solve(
    LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False, out: Tensor | None = None
) -> Tensor:
    """Solve `A @ X = B`, or `X @ A = B` if not `left`, given `lu_factor(A)`. With `adjoint`, `A.mH` replaces `A`."""
    name = "linalg.lu_solve"
    require_system(name, require_square(name, LU), B, left)
    _require_pivots(name, LU, pivots)
    x = B if left else B.mH
    if bool(adjoint) == bool(left):
        x = divide_left(LU.mH, divide_left(LU.mH, x, upper=False), upper=True, unit=True)
        x = _swapped(name, x, pivots, back=True)
    else:
        x = divide_left(LU, divide_left(LU, _swapped(name, x, pivots), upper=False, unit=True), upper=True)
    return deliver(name, x if left else x.mH, out)
