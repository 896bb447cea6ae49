"""The singular value decomposition. It stands below `linalg` because `norm` needs it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..core.dispatch import bind, is_recording
from ..core.primitive import OPAQUE, Primitive, primitive
from ..core.shapes import like, same
from ..core.tensor import Array, Shape, Tensor
from .create import eye
from .diagonals import diag_embed
from .lapack import SMALL, lapack, lapack_factors
from .packing import pack_arrays, packed_like, unpack


class LinAlgError(RuntimeError):
    """A matrix is singular or not positive definite, or its factorisation did not converge."""

    __module__ = "rushlight.linalg"


def is_finite(x: Array) -> bool:
    return np.count_nonzero(np.isfinite(x)) == x.size


def require_finite(name: str, x: Array) -> Array:
    """LAPACK's iterations do not converge on other numbers, and some do not even stop."""
    if not is_finite(x):
        raise LinAlgError(f"{name}: the matrix holds NaN or infinity; find them with isfinite, or use nan_to_num")
    return x


def over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, and 0 on the diagonal. Where values tie, vectors have no derivative."""
    diagonal = eye(values.shape[-1], dtype=bool, device=x.device)
    return x.masked_fill(diagonal, 0) / (values[..., None, :] - values[..., None]).masked_fill(diagonal, 1)


@primitive(OPAQUE, shape=same)
def check_phases_p(x: Array, name: str) -> Array:
    turning = np.abs(np.diagonal(x, 0, -2, -1).imag)
    if (turning > 1e-2 * (1 + np.abs(x).max((-2, -1), initial=0))[..., None]).any():
        raise RuntimeError(
            f"{name}: the loss depends on the phases of complex vectors, which are arbitrary, so it has no gradient; "
            "use what they leave unchanged, such as abs() of the vectors"
        )
    return x


def require_no_turning(name: str, overlaps: Tensor) -> None:
    """`overlaps` is the vectors' adjoint times their gradient. An imaginary diagonal would turn their phases."""
    if overlaps.is_complex():
        bind(check_phases_p, overlaps, name)


def spectrum_primitive(name: str, sides: Callable[..., tuple[Tensor, Tensor]]) -> Primitive:
    """One that gives the `values` of a factorisation of `x`, which come as a row, the gradient `left @ diag @ right`.

    That gradient goes straight to `x`, so it exists even where values tie, and the factorisation's own does not.
    `sides(x, *options)` computes `left` and `right`.
    """

    def rule(grad: Tensor, x: Tensor, left: Tensor, right: Tensor, options: tuple[object, ...]) -> Tensor:
        if is_recording():  # the saved factors are constants here, but a second derivative must see them move
            left, right = sides(x, *options)
        return (left * grad[..., None, :]) @ right

    def body(x: Array, values: Array, left: Array, right: Array, options: tuple[object, ...]) -> Array:
        return values[..., 0, :].copy()

    return Primitive(body, OPAQUE, name=name, shape=lambda x, values, *_: like(values[..., 0, :]), x=rule)


def _factors(packed: Tensor, shape: Shape, full: bool) -> tuple[Tensor, Tensor, Tensor]:
    *_, m, n = shape
    k = min(m, n)
    u, s, vh = unpack(packed, (m, m if full else k), (k,), (n if full else k, n))
    return u, s.real, vh


def _thin_factors(packed: Tensor, shape: Shape, full: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Without the vectors that only complete a basis: they are arbitrary, so no gradient flows through them."""
    u, s, vh = _factors(packed, shape, full)
    return u[..., : s.shape[-1]], s, vh[..., : s.shape[-1], :]


def _svd_rule(grad: Tensor, result: Tensor, input_shape: Shape, full: bool) -> Tensor:
    (u, s, vh), (gu, gs, gvh) = _thin_factors(result, input_shape, full), _thin_factors(grad, input_shape, full)
    left, right, row, column = u.mH @ gu, vh @ gvh.mH, s[..., None, :], s[..., None]
    core = over_gaps((left - left.mH) * row + column * (right - right.mH), s * s) + diag_embed(gs)
    require_no_turning("svd", left + right)
    if u.is_complex():  # a pair of vectors can turn together, so each takes half of a turn between them
        core = core + diag_embed(0.5j * (left - right).diagonal(0, -2, -1).imag / s)
    pulled = u @ core @ vh
    if input_shape[-2] > input_shape[-1]:
        return pulled + ((gu - u @ left) / row) @ vh
    if input_shape[-2] < input_shape[-1]:
        return pulled + u @ ((gvh - right.mH @ vh) / column)
    return pulled


def _svd_shape(x: Array, full: bool) -> Array:
    m, n = x.shape[-2:]
    return packed_like(x, min(m, n) + (m * m + n * n if full else (m + n) * min(m, n)))


@primitive(OPAQUE, shape=_svd_shape, small=SMALL, x=_svd_rule)
def svd_p(x: Array, full: bool) -> Array:
    return pack_arrays(x.shape[:-2], *lapack_factors("svd_f" if full else "svd_s", require_finite("svd", x)))


def _sides(x: Tensor) -> tuple[Tensor, Tensor]:
    return _factors(bind(svd_p, x, False), x.shape, False)[::2]


svd_spectrum_p = spectrum_primitive("svd_spectrum", _sides)


def _svdvals_rule(grad: Tensor, x: Tensor) -> Tensor:
    u, vh = _sides(x)
    return (u * grad[..., None, :]) @ vh


@primitive(OPAQUE, shape=lambda x: packed_like(x, min(x.shape[-2:]), x.real.dtype), small=SMALL, x=_svdvals_rule)
def svdvals_p(x: Array) -> Array:
    return lapack("svd", require_finite("svd", x))


def singular_factors(x: Tensor, full: bool) -> tuple[Tensor, Tensor, Tensor]:
    u, s, vh = _factors(bind(svd_p, x, full), x.shape, full)
    k = s.shape[-1]
    return u.clone(), bind(svd_spectrum_p, x, s[..., None, :], u[..., :k], vh[..., :k, :], ()), vh.clone()


def singular_values(x: Tensor) -> Tensor:
    if x.requires_grad and is_recording():  # the gradient needs the vectors
        return singular_factors(x, False)[1]
    return bind(svdvals_p, x)
