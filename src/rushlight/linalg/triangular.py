"""Triangular systems, and the Cholesky factorisation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import same
from ..core.tensor import Array, Tensor
from ..kernels import Kernel
from ..ops.lapack import SMALL, lapack
from .checks import first_failure, info_like, raise_failure, require_square, require_system, solution_like
from .elimination import cholesky_regardless, side_by_side, substitute

_INDEFINITE = (
    "is not positive-definite: its leading minor of order {} is not positive; "
    "add a small multiple of the identity, or use cholesky_ex to find such matrices"
)


class CholeskyResult(NamedTuple):
    """The factors, and for each the order of the first leading minor that is not positive, or else 0."""

    L: Tensor
    info: Tensor


def _triangle_rule(grad: Tensor, a: Tensor, result: Tensor, upper: bool, unit: bool) -> Tensor:
    full = -divide_left(a.mH, grad, not upper, unit) @ result.mH
    return full.triu(int(unit)) if upper else full.tril(-int(unit))


@primitive(
    OPAQUE,
    shape=solution_like,
    small=SMALL,
    a=_triangle_rule,
    b=lambda grad, a, upper, unit: divide_left(a.mH, grad, not upper, unit),
)
def solve_triangular_p(a: Array, b: Array, upper: bool, unit: bool) -> Array:
    return side_by_side(functools.partial(substitute, upper=upper, unit=unit), a, b)


def divide_left(a: Tensor, b: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`inv(a) @ b` for a triangular `a`."""
    return bind(solve_triangular_p, a, b, bool(upper), bool(unit))


def divide_right(b: Tensor, a: Tensor, upper: bool, unit: bool = False) -> Tensor:
    """`b @ inv(a)` for a triangular `a`."""
    return divide_left(a.mT, b.mT, not upper, unit).mT


def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False, out: Tensor | None = None
) -> Tensor:
    """Solve `input @ X = B`, or `X @ input = B` if not `left`, reading only one triangle of `input`.

    With `unitriangular`, the diagonal counts as ones.
    """
    name = "linalg.solve_triangular"
    require_system(name, require_square(name, input), B, left)
    result = divide_left(input, B, upper, unitriangular) if left else divide_right(B, input, upper, unitriangular)
    return deliver(name, result, out)


def _cholesky_rule(grad: Tensor, result: Tensor) -> Tensor:
    inner = (result.mH @ grad).tril()
    return divide_right(divide_left(result.mH, (inner + inner.tril(-1).mH) / 2, upper=True), result, upper=False)


def _cholesky_tangent(tangents: Sequence[Tensor], result: Tensor, *_: object) -> Tensor:
    inner = divide_right(divide_left(result, tangents[0], upper=False), result.mH, upper=True)
    return result @ ((inner.tril() + inner.tril(-1)) / 2)


@Kernel("matrices.cholesky", takes="fd", when=lambda x: x.shape[-1] <= 16).with_twin
def _lower_factor(x: Array) -> Array:
    try:
        return lapack("cholesky_lo", x)
    except np.linalg.LinAlgError:
        return cholesky_regardless(x)


@primitive(OPAQUE, shape=same, small=SMALL, x=_cholesky_rule, jvp=_cholesky_tangent)
def cholesky_p(x: Array, from_upper: bool, name: str | None) -> Array:
    """The lower factor. A failure is an error of operator `name`, if there is one.

    Its rules take `x` for Hermitian, whichever triangle it reads.
    """
    factor = _lower_factor(x.mT.conj() if from_upper else x)
    if name and factor.size:  # a failure reaches the last cell
        last = factor[..., -1, -1].real
        if not (last.min() if last.ndim else last.item()) > 0:
            raise_failure(failed_minor_p.body(factor), name, _INDEFINITE)
    return factor


@primitive(OPAQUE, shape=info_like)
def failed_minor_p(factor: Array) -> Array:
    return first_failure(~(factor.diagonal(0, -2, -1).real > 0))


def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """The lower triangular `L` with `L @ L.mH == input`, or its adjoint if `upper`. Only that triangle is read.

    >>> torch.linalg.cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    name = "linalg.cholesky"
    factor = bind(cholesky_p, require_square(name, input), upper, name)
    return deliver(name, factor.mH if upper else factor, out)


def cholesky_ex(
    input: Tensor, *, upper: bool = False, check_errors: bool = False, out: Sequence[Tensor] | None = None
) -> CholeskyResult:
    """`cholesky` that reports in `info` which matrices are not positive definite. Their factors hold NaN."""
    name = "linalg.cholesky_ex"
    factor = bind(cholesky_p, require_square(name, input), upper, name if check_errors else None)
    return CholeskyResult(*deliver_all(name, (factor.mH if upper else factor, bind(failed_minor_p, factor)), out))


def _factor_rule(grad: Tensor, lower: Tensor, result: Tensor) -> Tensor:
    """As in PyTorch, it is the gradient through `lower @ lower.mH`, which has the other triangle too."""
    half = bind(cholesky_solve_p, lower, grad) @ result.mH
    return -(half + half.mH) @ (lower - lower.detach().triu(1))


@primitive(OPAQUE, shape=solution_like, lower=_factor_rule, b=lambda grad, lower: bind(cholesky_solve_p, lower, grad))
def cholesky_solve_p(lower: Array, b: Array) -> Array:
    return solve_triangular_p.compute(lower.mT.conj(), solve_triangular_p.compute(lower, b, False, False), True, False)


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False, *, out: Tensor | None = None) -> Tensor:
    """Solve `A @ X = input`, where `input2` is the Cholesky factor of `A`."""
    name = "cholesky_solve"
    require_system(name, require_square(name, input2), input)
    return deliver(name, bind(cholesky_solve_p, input2.mH if upper else input2, input), out)
