"""Matrices that may be singular or oblong: their rank, pseudoinverse and least-squares solutions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core import dtypes
from ..core.arguments import require_broadcasts_to
from ..core.dispatch import bind, unobserved
from ..core.forms import deliver, deliver_all
from ..core.primitive import BY_VALUES, LOOP, OPAQUE, primitive
from ..core.promotion import promote_types
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Tensor
from ..ops.convert import as_tensor
from ..ops.create import empty, eye
from ..ops.join import cat
from ..ops.lapack import lapack_factors
from ..ops.svd import require_finite, singular_values
from .checks import holds_vectors, require_matrices, require_square, require_system
from .orthogonal import qr
from .spectra import eigvalsh
from .triangular import divide_left

Tolerance: TypeAlias = float | Tensor | None


class LeastSquares(NamedTuple):
    """The solutions, their squared errors, and the matrices' ranks and singular values."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _tolerances(name: str, x: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    """Both as float64, with two dims added so that they broadcast against the matrices."""

    def per_matrix(tolerance: float | Tensor) -> Tensor:
        if isinstance(tolerance, complex) or (isinstance(tolerance, Tensor) and tolerance.is_complex()):
            raise RuntimeError(f"{name}: a tolerance is complex; pass a real one")
        wide = as_tensor(tolerance, dtypes.float64, device=x.device).detach()
        require_broadcasts_to(name, wide.shape, x.shape[:-2])
        return wide[..., None, None]

    absolute, rounding = per_matrix(0.0 if atol is None else atol), dtypes.finfo(x.dtype).eps * max(x.shape[-2:])
    return absolute, (absolute <= 0).double() * rounding if rtol is None else per_matrix(rtol)


def _one_of(name: str, older: Tolerance, newer: Tolerance) -> Tolerance:
    if older is not None and newer is not None:
        raise TypeError(f"{name}: got a tolerance under two names; pass only atol and rtol")
    return newer if older is None else older


def _rank(sizes: Tensor, atol: Tensor, rtol: Tensor) -> Tensor:
    largest = sizes.amax(-1, keepdim=True) if sizes.shape[-1] else sizes
    return (sizes > atol[..., 0].maximum(rtol[..., 0] * largest)).sum(-1)


def matrix_rank(
    input: Tensor, tol: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """How many singular values exceed both `atol` (or `tol`) and `rtol` times the largest.

    `rtol` defaults to the dtype's `eps` times the longer side, or to 0 if `atol` is positive.
    """
    name = "linalg.matrix_rank"
    x = (require_square if hermitian else require_matrices)(name, input).detach()
    tolerances = _tolerances(name, x, _one_of(name, tol, atol), _one_of(name, None if tol is None else 0.0, rtol))
    return deliver(name, _rank(eigvalsh(x).abs() if hermitian else singular_values(x), *tolerances), out)


def _pinv_rule(grad: Tensor, x: Tensor, result: Tensor) -> Tensor:
    """It holds while the rank stays the same. No product here is square on the longer side."""
    if x.shape[-2] < x.shape[-1]:
        return _pinv_rule(grad.mH, x.mH, result.mH).mH
    left, right = grad.mH @ (result @ result.mH), result.mH @ (result @ grad.mH)
    return left - x @ (result @ left) + right - right @ (result @ x) - result.mH @ (grad @ result.mH)


@primitive(
    OPAQUE, shape=lambda x, atol, rtol, _: like(x, batch_shape(2, x, atol, rtol) + x.shape[:-3:-1]), x=_pinv_rule
)
def pinv_p(x: Array, atol: Array, rtol: Array, hermitian: bool) -> Array:
    require_finite("linalg.pinv", x)
    u, s, vh = np.linalg.svd(x, hermitian=True) if hermitian else lapack_factors("svd_s", x)
    s = s[..., None, :]
    return (vh.mT.conj() * np.where(s > np.maximum(atol, rtol * s[..., :1]), 1 / s, 0)) @ u.mT.conj()


def pinv(
    input: Tensor, rcond: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The Moore-Penrose pseudoinverse. Singular values count as in `matrix_rank`; `rcond` is `rtol`."""
    name = "linalg.pinv"
    x = (require_square if hermitian else require_matrices)(name, input)
    return deliver(name, bind(pinv_p, x, *_tolerances(name, x, atol, _one_of(name, rcond, rtol)), hermitian), out)


@primitive(OPAQUE, shape=BY_VALUES, batch=LOOP)
def if_all_p(full: Array) -> Array:
    """One element if all hold, and else none. Unlike a value, a shape can be read under vmap."""
    return np.zeros(int(full.all()), bool)


def _by_qr(a: Tensor, b: Tensor, rtol: Tensor) -> Tensor | None:
    """The least-squares solution, if a bound on the condition number proves that all columns are independent."""
    m, n = a.shape[-2:]
    if not (0 < n <= m and a.shape[:-2] == b.shape[:-2] and unobserved(a, b)):
        return None
    both = qr(cat([a, b], -1), "r").R[..., :n, :]
    inverse = divide_left(r := both[..., :n], eye(n, dtype=a.dtype, device=a.device), upper=True)
    bound = r.norm(dim=(-2, -1), keepdim=True) * inverse.norm(dim=(-2, -1), keepdim=True)
    is_sure = (2 * bound * rtol.clamp(min=m * dtypes.finfo(a.dtype).eps) < 1).all()
    return divide_left(r, both[..., n:], upper=True) if is_sure else None


def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None,
    out: Sequence[Tensor] | None = None,
) -> LeastSquares:  # fmt: skip
    """The shortest `X` that minimises the norm of `input @ X - b`. `rcond` is the `rtol` of `matrix_rank`.

    `driver` only says which results are not left empty: "gelsy" (the default) gives the rank, "gels" assumes a full
    rank and gives the residuals, and "gelsd" and "gelss" give all. Only tall matrices of full rank have residuals.
    """
    name, driver = "linalg.lstsq", "gelsy" if driver is None else str(driver).lower()
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f'{name}: driver is {driver!r}; pass "gels", "gelsy", "gelsd" or "gelss"')
    vectors = holds_vectors(name, require_matrices(name, input), b)
    require_system(name, input, b := b[..., None] if vectors else b)
    if b.ndim != input.ndim:
        raise RuntimeError(f"{name}: got {input.ndim} dims and {b.ndim}; give b as many dims as the matrices have")
    if rcond is not None and rcond < 0:  # LAPACK's way to ask for the precision of the dtype
        rcond = dtypes.finfo(input.dtype).eps
    tolerances = _tolerances(name, input, None, 0.0 if driver == "gels" else rcond)
    (m, n), wide = input.shape[-2:], promote_types(input.dtype, dtypes.float64)  # a pseudoinverse magnifies rounding
    a, columns = input.to(wide), b.to(wide)
    quick = _by_qr(a, columns, tolerances[1])
    solution = (bind(pinv_p, a, *tolerances, False) @ columns if quick is None else quick).to(input.dtype)
    residuals, sizes = [empty(0, dtype=input.dtype.to_real(), device=input.device) for _ in range(2)]
    rank = empty(0, dtype=dtypes.int64, device=input.device)
    if driver == "gelsy" and quick is not None:
        rank = rank.new_full(solution.shape[:-2], n)
    elif driver != "gels":
        found = singular_values(input.detach()).expand(*solution.shape[:-2], min(m, n)).clone()
        rank, sizes = _rank(found, *tolerances), sizes if driver == "gelsy" else found
    if m > n and driver != "gelsy" and bind(if_all_p, rank == n).numel():
        errors = input @ solution - b
        residuals = (errors * errors.conj()).real.sum(-2)
    return LeastSquares(
        *deliver_all(name, (solution.squeeze(-1) if vectors else solution, residuals, rank, sizes), out)
    )
