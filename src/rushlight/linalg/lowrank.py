"""Approximate decompositions that look only at a matrix's action on a few random directions."""

from __future__ import annotations

from ..core.arguments import as_int
from ..core.tensor import Tensor
from ..ops.random import randn
from .checks import require_matrices
from .orthogonal import qr
from .spectra import svd


def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, `S` and `V` for about the `q` largest singular values of `A - M`. More iterations make them more exact."""
    name = "svd_lowrank"
    x = require_matrices(name, A) if M is None else require_matrices(name, A) - M
    q, niter = 6 if q is None else as_int(name, "q", q), 2 if niter is None else as_int(name, "niter", niter)
    if q < 0 or niter < 0:
        raise ValueError(f"{name}: got q={q} and niter={niter}; pass 0 or more for both")
    if x.shape[-2] < x.shape[-1]:
        v, s, u = svd_lowrank(x.mH, q, niter)
        return u, s, v
    basis = qr(x @ randn(x.shape[-1], q, dtype=x.dtype, device=x.device)).Q
    for _ in range(niter):
        basis = qr(x @ qr(x.mH @ basis).Q).Q
    u, s, vh = svd(basis.mH @ x, full_matrices=False)
    return basis @ u, s, vh.mH


def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean: the columns of `V` are the principal directions."""
    most = min(require_matrices("pca_lowrank", A).shape[-2:])
    if q is not None and not 0 <= q <= most:
        raise ValueError(f"pca_lowrank: q is {q}; pass a number from 0 to {most}")
    return svd_lowrank(A, min(6, most) if q is None else q, niter, A.mean(-2, keepdim=True) if center else None)
