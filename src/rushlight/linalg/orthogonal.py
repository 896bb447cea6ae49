"""The QR factorisation, and the Householder reflections that make up its `Q`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arguments import require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import like, resized
from ..core.tensor import Array, Shape, Tensor
from ..ops.create import empty, eye
from ..ops.diagonals import diag_embed
from ..ops.join import cat
from ..ops.matmul import require_same_dtype
from ..ops.packing import pack_arrays, packed_like, unpack
from .checks import require_matrices, require_system
from .factorisation import Factorisation
from .reflections import qr_factors
from .triangular import divide_left, divide_right


class QR(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


class Reflections(NamedTuple):
    """`R` with the reflections' vectors below its diagonal, and their scales."""

    a: Tensor
    tau: Tensor


def _factors(packed: Tensor, shape: Shape, complete: bool) -> list[Tensor]:
    *_, m, n = shape
    k = m if complete else min(m, n)
    return unpack(packed, (m, k), (k, n))


def _pulled_back(q: Tensor, r: Tensor, gq: Tensor, gr: Tensor) -> Tensor:
    k = r.shape[-2]
    if r.shape[-1] > k:  # the columns beyond the leading square are `q.mH` times those of the matrix
        square = _pulled_back(q, r[..., :k], gq + q @ r[..., k:] @ gr[..., k:].mH, gr[..., :k])
        return cat([square, q @ gr[..., k:]], -1)
    inner = r @ gr.mH - gq.mH @ q
    hermitian = inner.tril(-1) + inner.tril(-1).mH + diag_embed(inner.diagonal(0, -2, -1).real)
    return divide_right(gq + q @ hermitian, r.mH, upper=False)


def _qr_rule(grad: Tensor, result: Tensor, input_shape: Shape, parameters: tuple[bool]) -> Tensor:
    (complete,) = parameters
    if complete and input_shape[-2] > input_shape[-1]:
        raise RuntimeError('linalg.qr: the complete Q of a tall matrix has no derivative; use mode="reduced"')
    return _pulled_back(*_factors(result, input_shape, complete), *_factors(grad, input_shape, complete))


def _qr_likes(x: Array, complete: bool) -> list[Array]:
    *batch, m, n = x.shape
    k = m if complete else min(m, n)
    return [like(x, (*batch, m, k)), like(x, (*batch, k, n))]


qr_p = Factorisation(qr_factors, _qr_likes, x=_qr_rule)


def _r_rule(grad: Tensor, x: Tensor) -> Tensor:
    q, r = qr(x)
    return _pulled_back(q, r, q.new_zeros(q.shape), grad)


@primitive(OPAQUE, shape=lambda x: like(x, resized(x.shape, -2, min(x.shape[-2:]))), x=_r_rule)
def qr_r_p(x: Array) -> Array:
    return np.asarray(np.linalg.qr(x, "r"))


def qr(A: Tensor, mode: str = "reduced", *, out: Sequence[Tensor] | None = None) -> QR:
    """The factors in `A == Q @ R`. The mode "complete" makes `Q` square, and "r" leaves it empty."""
    name = "linalg.qr"
    require_matrices(name, A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f'{name}: mode is {mode!r}; pass "reduced", "complete" or "r"')
    if mode == "r":
        return QR(*deliver_all(name, (empty(0, dtype=A.dtype, device=A.device), bind(qr_r_p, A)), out))
    return QR(*deliver_all(name, qr_p.factors(A, mode == "complete"), out))


def _geqrf_rule(grad: Tensor) -> Tensor:
    raise NotImplementedError("geqrf: has no derivative; use linalg.qr")


@primitive(OPAQUE, shape=lambda x: packed_like(x, math.prod(x.shape[-2:]) + min(x.shape[-2:])), x=_geqrf_rule)
def geqrf_p(x: Array) -> Array:
    transposed, scales = np.linalg.qr(x, "raw")
    return pack_arrays(x.shape[:-2], transposed.mT, scales)


def geqrf(input: Tensor, *, out: Sequence[Tensor] | None = None) -> Reflections:
    """The QR factorisation with `Q` left as reflections, for `linalg.householder_product` and `ormqr`."""
    shape = require_matrices("geqrf", input).shape[-2:]
    parts = unpack(bind(geqrf_p, input), shape, (min(shape),))
    return Reflections(*deliver_all("geqrf", [part.clone() for part in parts], out))


def _as_update(name: str, x: Tensor, tau: Tensor) -> tuple[Tensor, Tensor]:
    """`v` and `w` such that the product of all the reflections is `eye - v @ w`."""
    require_same_dtype(name, require_matrices(name, x), require_tensor(name, tau, "tau"))
    if tau.ndim != x.ndim - 1 or tau.shape[:-1] != x.shape[:-2] or tau.shape[-1] > min(x.shape[-2:]):
        raise RuntimeError(
            f"{name}: tau of shape {list(tau.shape)} does not suit {list(x.shape)}; "
            f"pass up to {min(x.shape[-2:])} scales for each matrix"
        )
    v = x[..., : tau.shape[-1]].tril(-1) + eye(x.shape[-2], tau.shape[-1], dtype=x.dtype, device=x.device)
    scaled = tau[..., None] * v.mH
    return v, divide_left(scaled @ v, scaled, upper=True, unit=True)


def householder_product(input: Tensor, tau: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The first columns of the product of the reflections that `geqrf` gives: as many as `input` has."""
    name = "linalg.householder_product"
    (v, w), (m, n) = _as_update(name, input, tau), input.shape[-2:]
    if m < n:
        raise RuntimeError(f"{name}: the shape {list(input.shape)} is wider than tall; pass the first {m} columns")
    return deliver(name, eye(m, n, dtype=input.dtype, device=input.device) - v @ w[..., :n], out)


def ormqr(
    input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False, *,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`Q @ input3`, or `input3 @ Q` if not `left`, for the `Q` that `geqrf` gave as `input` and `input2`.

    With `transpose`, `Q.mH` replaces `Q`.
    """
    v, w = _as_update("ormqr", input, input2)
    v, w = (w.mH, v.mH) if transpose else (v, w)
    require_system("ormqr", v if left else w, input3, left)
    return deliver("ormqr", input3 - (v @ (w @ input3) if left else input3 @ v @ w), out)
