"""The linear algebra at the top level: what `linalg` lacks, and older spellings of what it has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..core.arguments import as_int, require_tensor
from ..core.forms import deliver, deliver_all
from ..core.tensor import Tensor
from ..ops.create import eye
from . import determinants, inverses, orthogonal, pivoted, ranks, spectra, triangular
from .checks import require_square, require_success
from .determinants import logdet
from .lowrank import pca_lowrank, svd_lowrank
from .orthogonal import geqrf, ormqr
from .pivoted import lu_unpack
from .powers import matrix_exp, matrix_power, rising_powers
from .triangular import cholesky_solve

__all__ = [
    "cholesky", "cholesky_inverse", "cholesky_solve", "det", "geqrf", "inverse", "logdet", "lu", "lu_solve",
    "lu_unpack", "matrix_exp", "matrix_power", "orgqr", "ormqr", "pca_lowrank", "pinverse", "qr", "slogdet", "svd",
    "svd_lowrank", "triangular_solve", "vander",
]  # fmt: skip


class USV(NamedTuple):
    """The factors in `U @ diag(S) @ V.mH`."""

    U: Tensor
    S: Tensor
    V: Tensor


class TriangularSolution(NamedTuple):
    """The solutions, and a copy of the matrix for each."""

    solution: Tensor
    cloned_coefficient: Tensor


def cholesky(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """`linalg.cholesky`."""
    return triangular.cholesky(input, upper=upper, out=out)


def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The inverse of the matrix that has this Cholesky factor."""
    name = "cholesky_inverse"
    zeros = require_square(name, input).diagonal(0, -2, -1) == 0
    require_success(name, zeros.sum(-1), "has {} zeros on its diagonal; pass the factor of an invertible matrix")
    return deliver(
        name, cholesky_solve(eye(input.shape[-1], dtype=input.dtype, device=input.device), input, upper), out
    )


def det(input: Tensor) -> Tensor:
    """`linalg.det`."""
    return determinants.det(input)


def slogdet(input: Tensor, *, out: Sequence[Tensor] | None = None) -> determinants.SignedLog:
    """`linalg.slogdet`."""
    return determinants.slogdet(input, out=out)


def inverse(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`linalg.inv`."""
    return inverses.inv(input, out=out)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a fixed default tolerance."""
    return ranks.pinv(input, rcond)


def lu(
    A: Tensor, pivot: bool = True, get_infos: bool = False, out: Sequence[Tensor] | None = None
) -> tuple[Tensor, ...]:
    """`linalg.lu_factor_ex`, without its `info` unless `get_infos`."""
    return tuple(deliver_all("lu", pivoted.lu_factor_ex(A, pivot=pivot)[: 3 if get_infos else 2], out))


def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return pivoted.lu_solve(LU_data, LU_pivots, input, out=out)


def qr(input: Tensor, some: bool = True, *, out: Sequence[Tensor] | None = None) -> orthogonal.QR:
    """`linalg.qr`: reduced if `some`, or else complete."""
    return orthogonal.qr(input, "reduced" if some else "complete", out=out)


def orgqr(input: Tensor, input2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`linalg.householder_product`."""
    return orthogonal.householder_product(input, input2, out=out)


def svd(input: Tensor, some: bool = True, compute_uv: bool = True, *, out: Sequence[Tensor] | None = None) -> USV:
    """`linalg.svd`, but reduced by default, and with `V` for `Vh`. Without `compute_uv`, `U` and `V` are zeros."""
    if compute_uv:
        u, s, vh = spectra.svd(input, full_matrices=not some)
        return USV(*deliver_all("svd", (u, s, vh.mH), out))
    s, (*batch, m, n) = spectra.svdvals(input), input.shape
    return USV(*deliver_all("svd", (input.new_zeros(*batch, m, m), s, input.new_zeros(*batch, n, n)), out))


def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False, *,
    out: Sequence[Tensor] | None = None,
) -> TriangularSolution:  # fmt: skip
    """`linalg.solve_triangular`, with the right-hand side first. With `transpose`, `A.mT` replaces `A`."""
    name = "triangular_solve"
    a = require_square(name, A).mT if transpose else A
    x = triangular.solve_triangular(a, input, upper=upper != transpose, unitriangular=unitriangular)
    return TriangularSolution(*deliver_all(name, (x, A.expand(*x.shape[:-2], -1, -1).clone()), out))


def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The powers `N - 1` down to 0 of a vector, or up if `increasing`, as columns. It is square by default."""
    if require_tensor("vander", x, "x").ndim != 1:
        raise RuntimeError(f"vander: needs a vector, not {list(x.shape)}; use linalg.vander for a batch")
    if (count := len(x) if N is None else as_int("vander", "N", N)) < 0:
        raise RuntimeError(f"vander: N is {count}; pass 0 or more")
    return rising_powers(x, count) if increasing else rising_powers(x, count).flip(-1)
