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
from .checks import first_failure, info_like, require_square, require_success, require_system, solution_like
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


@primitive(
    OPAQUE,
    shape=same,
    kernel=Kernel("cholesky.factors", when=lambda x, _: x.shape[-1] <= 16),
    x=_cholesky_rule,
    jvp=_cholesky_tangent,
)
def cholesky_p(x: Array, from_upper: bool) -> Array:
    """The lower factor. Its rules take `x` for Hermitian, whichever triangle it reads."""
    x = x.mT.conj() if from_upper else x
    try:
        return np.linalg.cholesky(x)
    except np.linalg.LinAlgError:
        return cholesky_regardless(x)


@primitive(OPAQUE, shape=info_like)
def failed_minor_p(factor: Array) -> Array:
    return first_failure(~(np.diagonal(factor, 0, -2, -1).real > 0))


def _factor(name: str, x: Tensor, upper: bool, check: bool) -> tuple[Tensor, Tensor]:
    factor = bind(cholesky_p, require_square(name, x), upper)
    info = bind(failed_minor_p, factor)
    if check:
        require_success(name, info, _INDEFINITE)
    return factor.mH if upper else factor, info


def cholesky(input: Tensor, *, upper: bool = False, out: Tensor | None = None) -> Tensor:
    """The lower triangular `L` with `L @ L.mH == input`, or its adjoint if `upper`. Only that triangle is read.

    >>> torch.linalg.cholesky(torch.tensor([[4.0, 2.0], [2.0, 10.0]]))
    tensor([[2., 0.],
            [1., 3.]])
    """
    return deliver("linalg.cholesky", _factor("linalg.cholesky", input, upper, check=True)[0], out)


def cholesky_ex(
    input: Tensor, *, upper: bool = False, check_errors: bool = False, out: Sequence[Tensor] | None = None
) -> CholeskyResult:
    """`cholesky` that reports in `info` which matrices are not positive definite. Their factors hold NaN."""
    name = "linalg.cholesky_ex"
    return CholeskyResult(*deliver_all(name, _factor(name, input, upper, check_errors), out))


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
