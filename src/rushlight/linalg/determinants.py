"""Determinants, and their logarithms."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import like, same
from ..core.tensor import Array, Tensor
from ..kernels.generator import generated
from ..kernels.tracing import positions_along, row_major
from ..ops.join import stack
from ..ops.lapack import SMALL, signed_log
from ..ops.packing import packed_like
from ..ops.svd import LinAlgError
from .checks import require_square
from .elimination import are_many_small, eliminate
from .inverses import inverse_p, invert

_SMALL = 16


class SignedLog(NamedTuple):
    """A determinant as `sign * exp(logabsdet)`."""

    sign: Tensor
    logabsdet: Tensor


def _cofactors_rule(grad: Tensor, a: Tensor, result: Tensor) -> Tensor:
    inverse, cofactors = invert(a, "the second derivative of det").mH, result.conj()
    return (grad * inverse).sum((-2, -1), keepdim=True) * cofactors - cofactors @ grad.mT @ inverse


@primitive(OPAQUE, shape=same, a=_cofactors_rule)
def cofactors_p(a: Array) -> Array:
    """The derivative of the determinant. A singular matrix has one too, which the SVD gives without a division."""
    with contextlib.suppress(LinAlgError):
        return det_p.body(a)[..., None, None] * inverse_p.body(a, "det").mT
    finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vh = np.linalg.svd(np.where(finite, a, 0))
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
    return np.where(finite, np.linalg.det(u @ vh)[..., None, None] * ((u * others[..., None, :]) @ vh).conj(), np.nan)


@primitive(
    OPAQUE, shape=lambda a: like(a, a.shape[:-2]), a=lambda grad, a: grad[..., None, None] * bind(cofactors_p, a).conj()
)
def det_p(a: Array) -> Array:
    if not 0 < a.shape[-1] <= _SMALL or (a.dtype.char in "fF" and not are_many_small(a)):
        return np.linalg.det(a)
    # NumPy goes through float64 logarithms, which shows in the last digits: 2 * eye(3) would give 7.999999999999998.
    lu, pivots = eliminate(a)
    return _signed_product(lu.diagonal(0, -2, -1), pivots)


@generated
def _signed_product(diagonal: Array, pivots: Array) -> Array:
    """Each swap turns the sign. In float32 the product could overflow on its way."""
    factors = np.where(pivots == positions_along(pivots, -1) + 1, diagonal, -diagonal)
    product = factors[..., 0].astype(np.promote_types(diagonal.dtype, np.float64))
    for j in range(1, factors.shape[-1]):
        product = product * factors[..., j]
    return row_major(product + 0, diagonal.dtype)


def det(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The determinant of each matrix."""
    return deliver("linalg.det", bind(det_p, require_square("linalg.det", A)), out)


def _slogdet_rule(grad: Tensor, a: Tensor, result: Tensor) -> Tensor:
    scale = grad[..., 1].real
    if a.is_complex():
        scale = scale + 1j * (grad[..., 0] * result[..., 0].conj()).imag
    return scale[..., None, None] * invert(a).mH


def _slogdet_tangent(tangents: Sequence[Tensor], result: Tensor, a: Tensor) -> Tensor:
    change = (invert(a).mT * tangents[0]).sum((-2, -1))
    turn = 1j * change.imag * result[..., 0] if a.is_complex() else change.new_zeros(change.shape)
    return stack([turn, change.real], -1)


@primitive(OPAQUE, shape=lambda a: packed_like(a, 2), small=SMALL, a=_slogdet_rule, jvp=_slogdet_tangent)
def slogdet_p(a: Array) -> Array:
    both = np.empty((*a.shape[:-2], 2), a.dtype)
    if are_many_small(a):
        lu, pivots = eliminate(a)
        diagonal = lu.diagonal(0, -2, -1)
        both[..., 0], both[..., 1] = _signed_product(np.sign(diagonal), pivots), np.log(np.abs(diagonal)).sum(-1)
    else:
        both[..., 0], both[..., 1] = signed_log(a)
    return both


def slogdet(A: Tensor, *, out: Sequence[Tensor] | None = None) -> SignedLog:
    """The sign of each determinant and the logarithm of its size, which does not overflow as `det` can."""
    sign, size = bind(slogdet_p, require_square("linalg.slogdet", A)).unbind(-1)
    return SignedLog(*deliver_all("linalg.slogdet", (sign.clone(), size.real.clone()), out))


def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant: NaN for a negative real one."""
    sign, size = slogdet(require_square("logdet", input))
    return size + sign.log() if input.is_complex() else size.masked_fill(sign < 0, math.nan)
