"""Eigenvalues and singular values. Their vectors are fixed only up to sign or phase, and may differ from PyTorch's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..core.dispatch import bind, is_recording
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.tensor import Array, Tensor
from ..ops.diagonals import diag_embed
from ..ops.lapack import SMALL, lapack, lapack_factors
from ..ops.packing import pack, pack_arrays, packed_like, unpack
from ..ops.svd import (
    is_finite,
    over_gaps,
    require_finite,
    require_no_turning,
    singular_factors,
    singular_values,
    spectrum_primitive,
)
from .checks import require_matrices, require_square
from .inverses import invert

Triangle = Literal["L", "U"]
_SIDE = {"L": "lo", "U": "up"}


class Eigenpairs(NamedTuple):
    """Eigenvalues, and in the columns of a matrix their eigenvectors of length 1."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class SVD(NamedTuple):
    """The factors in `U @ diag(S) @ Vh`."""

    U: Tensor
    S: Tensor
    Vh: Tensor


def _pairs(packed: Tensor, size: int) -> list[Tensor]:
    return unpack(packed, (size,), (size, size))


def _eigh_rule(grad: Tensor, result: Tensor, input_shape: Sequence[int]) -> Tensor:
    (values, v), (to_values, to_v) = _pairs(result, input_shape[-1]), _pairs(grad, input_shape[-1])
    require_no_turning("linalg.eigh", overlaps := v.mH @ to_v)
    return v @ (over_gaps((overlaps - overlaps.mH) / 2, values.real) + diag_embed(to_values.real)) @ v.mH


def _eigh_tangent(tangents: Sequence[Tensor], result: Tensor, x: Tensor, _: Triangle) -> Tensor:
    values, v = _pairs(result, x.shape[-1])
    change = v.mH @ tangents[0] @ v
    return pack(x.shape[:-2], change.diagonal(0, -2, -1).real, v @ over_gaps(change, values.real))


def _finite_triangle(name: str, x: Array, triangle: Triangle) -> Array:
    return x if is_finite(x) else require_finite(name, np.tril(x) if triangle == "L" else np.triu(x))


@primitive(
    OPAQUE,
    shape=lambda x, _: packed_like(x, x.shape[-1] * (x.shape[-1] + 1)),
    small=SMALL,
    x=_eigh_rule,
    jvp=_eigh_tangent,
)
def eigh_p(x: Array, triangle: Triangle) -> Array:
    return pack_arrays(
        x.shape[:-2], *lapack_factors(f"eigh_{_SIDE[triangle]}", _finite_triangle("linalg.eigh", x, triangle))
    )


def _eigh_sides(x: Tensor, triangle: Triangle) -> tuple[Tensor, Tensor]:
    v = _pairs(bind(eigh_p, x, triangle), x.shape[-1])[1]
    return v, v.mH


eigh_spectrum_p = spectrum_primitive("eigh_spectrum", _eigh_sides)


def _eigvalsh_rule(grad: Tensor, x: Tensor, triangle: Triangle) -> Tensor:
    v, vh = _eigh_sides(x, triangle)
    return (v * grad[..., None, :]) @ vh


@primitive(OPAQUE, shape=lambda x, _: packed_like(x, x.shape[-1], x.real.dtype), small=SMALL, x=_eigvalsh_rule)
def eigvalsh_p(x: Array, triangle: Triangle) -> Array:
    return lapack(f"eigvalsh_{_SIDE[triangle]}", _finite_triangle("linalg.eigvalsh", x, triangle))


def _triangle(name: str, given: str) -> Triangle:
    if given not in ("L", "l", "U", "u"):
        raise RuntimeError(f'{name}: UPLO is {given!r}; pass "L" or "U"')
    return "L" if given in "Ll" else "U"


def eigh(input: Tensor, UPLO: str = "L", *, out: Sequence[Tensor] | None = None) -> Eigenpairs:
    """The rising eigenvalues and the eigenvectors of Hermitian matrices, read from the "L"ower or "U"pper triangle."""
    name, triangle = "linalg.eigh", _triangle("linalg.eigh", UPLO)
    values, v = _pairs(bind(eigh_p, require_square(name, input), triangle), input.shape[-1])
    values = bind(eigh_spectrum_p, input, values.real[..., None, :], v, v.mH, (triangle,))
    return Eigenpairs(*deliver_all(name, (values, v.clone()), out))


def eigvalsh(input: Tensor, UPLO: str = "L", *, out: Tensor | None = None) -> Tensor:
    """The eigenvalues of `eigh` alone."""
    name = "linalg.eigvalsh"
    if require_square(name, input).requires_grad and is_recording():  # the gradient needs the vectors
        return deliver(name, eigh(input, _triangle(name, UPLO)).eigenvalues, out)
    return deliver(name, bind(eigvalsh_p, input, _triangle(name, UPLO)), out)


def _eig_rule(grad: Tensor, result: Tensor, input_shape: Sequence[int]) -> Tensor:
    (values, v), (to_values, to_v) = _pairs(result, input_shape[-1]), _pairs(grad, input_shape[-1])
    require_no_turning("linalg.eig", overlaps := v.mH @ to_v)
    overlaps = overlaps - v.mH @ (v * overlaps.diagonal(0, -2, -1).real[..., None, :])  # the lengths stay 1
    return invert(v).mH @ (over_gaps(overlaps, values.conj()) + diag_embed(to_values)) @ v.mH


def _complex(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.complex64)


@primitive(OPAQUE, shape=lambda x: packed_like(x, x.shape[-1] * (x.shape[-1] + 1), _complex(x.dtype)), x=_eig_rule)
def eig_p(x: Array) -> Array:
    return pack_arrays(x.shape[:-2], *np.linalg.eig(require_finite("linalg.eig", x))).astype(_complex(x.dtype))


def _eig_sides(x: Tensor) -> tuple[Tensor, Tensor]:
    v = _pairs(bind(eig_p, x), x.shape[-1])[1]
    return invert(v).mH, v.mH


eig_spectrum_p = spectrum_primitive("eig_spectrum", _eig_sides)


@primitive(OPAQUE, shape=lambda x: packed_like(x, x.shape[-1], _complex(x.dtype)))
def eigvals_p(x: Array) -> Array:
    return np.linalg.eigvals(require_finite("linalg.eigvals", x)).astype(_complex(x.dtype))


def eig(input: Tensor, *, out: Sequence[Tensor] | None = None) -> Eigenpairs:
    """The eigenvalues and eigenvectors of square matrices: always complex, and in no particular order."""
    values, v = _pairs(bind(eig_p, require_square("linalg.eig", input)), input.shape[-1])
    values = bind(eig_spectrum_p, input, values[..., None, :], invert(v.detach()).mH, v.mH, ())
    return Eigenpairs(*deliver_all("linalg.eig", (values, v.clone()), out))


def eigvals(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The eigenvalues of `eig` alone."""
    # A derivative needs the vectors from the same run: another might list the values in another order.
    is_plain = require_square("linalg.eigvals", input)._family.trace is None
    return deliver("linalg.eigvals", bind(eigvals_p, input) if is_plain else eig(input).eigenvalues, out)


def _require_no_driver(name: str, driver: str | None) -> None:
    if driver is not None:
        raise RuntimeError(f"{name}: driver={driver!r} picks a method on a GPU, which rushlight lacks; leave it out")


def svd(
    A: Tensor, full_matrices: bool = True, *, driver: str | None = None, out: Sequence[Tensor] | None = None
) -> SVD:
    """The singular value decomposition, with `S` falling. `full_matrices` completes `U` and `Vh` to squares."""
    name = "linalg.svd"
    _require_no_driver(name, driver)
    return SVD(*deliver_all(name, singular_factors(require_matrices(name, A), full_matrices), out))


def svdvals(A: Tensor, *, driver: str | None = None, out: Tensor | None = None) -> Tensor:
    """The singular values alone, falling."""
    name = "linalg.svdvals"
    _require_no_driver(name, driver)
    return deliver(name, singular_values(require_matrices(name, A)), out)
