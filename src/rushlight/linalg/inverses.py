"""Square systems and inverses."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arguments import Dims, as_int, require_tensor, wrap_dims
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import like, same
from ..core.tensor import Array, Tensor
from ..ops.join import cat
from ..ops.lapack import SMALL, lapack, signed_log
from .checks import (
    first_failure,
    holds_vectors,
    info_like,
    raise_failure,
    require_square,
    require_system,
    solution_like,
)
from .elimination import are_many_small, eliminate, side_by_side, solve_regardless

_SINGULAR = "is singular: its pivot {} is zero; use pinv or lstsq, or add a small multiple of the identity"


class SolveResult(NamedTuple):
    """The solutions, and for each matrix its zero pivot counted from 1, or else 0."""

    result: Tensor
    info: Tensor


class InverseResult(NamedTuple):
    """The inverses, and for each matrix its zero pivot counted from 1, or else 0."""

    inverse: Tensor
    info: Tensor


@primitive(OPAQUE, shape=info_like)
def singularity_p(a: Array) -> Array:
    """LAPACK decides whether a matrix is singular, but NumPy does not pass on where: that is the smallest pivot."""
    if are_many_small(a):
        return first_failure(eliminate(a)[0].diagonal(0, -2, -1) == 0)
    singular = np.asarray(signed_log(a)[0] == 0)
    if not singular.any():
        return singular.astype(np.int32)
    sizes = np.abs(np.diagonal(eliminate(a)[0], 0, -2, -1))
    return first_failure(singular[..., None] & (sizes == np.fmin.reduce(sizes, -1, keepdims=True)))


@primitive(
    OPAQUE,
    shape=solution_like,
    small=SMALL,
    a=lambda grad, a, result: -bind(solve_p, a.mH, grad, None) @ result.mH,
    b=lambda grad, a: bind(solve_p, a.mH, grad, None),
)
def solve_p(a: Array, b: Array, name: str | None) -> Array:
    """A singular matrix is an error of operator `name`. Without a name, it gives infinities or NaNs."""
    return side_by_side(functools.partial(_solve, name=name), a, b)


def _solve(a: Array, b: Array, name: str | None) -> Array:
    if are_many_small(a):
        x, diagonal = solve_regardless(a, b)
        if name and not diagonal.all():
            raise_failure(first_failure(diagonal == 0), name, _SINGULAR)
        return x
    try:
        return lapack("solve", a, b)
    except np.linalg.LinAlgError:
        if name:
            raise_failure(singularity_p.compute(a), name, _SINGULAR)
        return solve_regardless(a, b)[0]


@primitive(OPAQUE, shape=same, small=SMALL, a=lambda grad, result: -result.mH @ grad @ result.mH)
def inverse_p(a: Array, name: str | None) -> Array:
    return _solve(a, np.eye(a.shape[-1], dtype=a.dtype), name)


def _augmented_rule(grad: Tensor, both: Tensor, result: Tensor) -> Tensor:
    to_b = bind(solve_p, both[..., : both.shape[-2]].mH, grad, None)
    return cat([-to_b @ result.mH, to_b], -1)


@primitive(
    OPAQUE,
    shape=lambda both, name: like(both, (*both.shape[:-1], both.shape[-1] - both.shape[-2])),
    both=_augmented_rule,
)
def solve_augmented_p(both: Array, name: str | None) -> Array:
    """`solve_p` with its operands side by side, so that their two gradients take one solution and not two."""
    return _solve(both[..., : both.shape[-2]], both[..., both.shape[-2] :], name)


def _divide(a: Tensor, b: Tensor, name: str | None) -> Tensor:
    if a.requires_grad and b.requires_grad and a.numel() >= SMALL and a.shape[:-1] == b.shape[:-1]:
        return bind(solve_augmented_p, cat([a, b], -1), name)
    return bind(solve_p, a, b, name)


def invert(a: Tensor, name: str | None = None) -> Tensor:
    """A singular matrix is an error of operator `name`. Without a name, it gives infinities or NaNs."""
    return bind(inverse_p, a, name)


def _solution(name: str, a: Tensor, b: Tensor, left: bool, check: bool) -> Tensor:
    vectors = holds_vectors(name, require_square(name, a), b)
    if vectors and not left:
        raise RuntimeError(f"{name}: left=False needs matrices, but B has the shape {list(b.shape)}; use unsqueeze(-2)")
    require_system(name, a, b := b[..., None] if vectors else b, left)
    if not left:
        return _divide(a.mT, b.mT, name if check else None).mT
    x = _divide(a, b, name if check else None)
    return x.squeeze(-1) if vectors else x


def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Tensor | None = None) -> Tensor:
    """Solve `A @ X = B`, or `X @ A = B` if not `left`. `B` holds matrices, one vector, or a vector for each matrix.

    >>> torch.linalg.solve(torch.tensor([[2.0, 0.0], [1.0, 1.0]]), torch.tensor([2.0, 4.0]))
    tensor([1., 3.])
    """
    return deliver("linalg.solve", _solution("linalg.solve", A, B, left, check=True), out)


def solve_ex(
    A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Sequence[Tensor] | None = None
) -> SolveResult:
    """`solve` that reports in `info` which matrices are singular."""
    name = "linalg.solve_ex"
    x = _solution(name, A, B, left, check_errors)
    return SolveResult(*deliver_all(name, (x, bind(singularity_p, A if left else A.mT)), out))


def inv(A: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The inverse of each matrix. To multiply by it, `solve` is quicker and more exact."""
    return deliver("linalg.inv", invert(require_square("linalg.inv", A), "linalg.inv"), out)


def inv_ex(A: Tensor, *, check_errors: bool = False, out: Sequence[Tensor] | None = None) -> InverseResult:
    """`inv` that reports in `info` which matrices are singular."""
    name = "linalg.inv_ex"
    inverse = invert(require_square(name, A), name if check_errors else None)
    return InverseResult(*deliver_all(name, (inverse, bind(singularity_p, A)), out))


def _as_square(name: str, x: Tensor, split: int) -> Tensor:
    rows, columns = math.prod(x.shape[:split]), math.prod(x.shape[split:])
    if rows != columns:
        raise RuntimeError(
            f"{name}: the shape splits into {list(x.shape[:split])} and {list(x.shape[split:])}; "
            "both parts need equally many elements"
        )
    return require_square(name, x.reshape(rows, columns))


def tensorinv(input: Tensor, ind: int = 2, *, out: Tensor | None = None) -> Tensor:
    """The inverse under `tensordot`, of a tensor whose first `ind` dims act as rows and the rest as columns."""
    name = "linalg.tensorinv"
    if (ind := as_int(name, "ind", ind)) < 1:
        raise RuntimeError(f"{name}: ind is {ind}; pass 1 or more")
    inverse = invert(_as_square(name, require_tensor(name, input), ind), name)
    return deliver(name, inverse.reshape(input.shape[ind:] + input.shape[:ind]), out)


def tensorsolve(input: Tensor, other: Tensor, dims: Dims | None = None, *, out: Tensor | None = None) -> Tensor:
    """Solve `tensordot(input, X, X.ndim) = other`, after moving `dims` of `input` to the end."""
    name = "linalg.tensorsolve"
    moved = wrap_dims(name, () if dims is None else dims, require_tensor(name, input).ndim)
    a, split = input.movedim(moved, tuple(range(-len(moved), 0))), require_tensor(name, other, "other").ndim
    x = _solution(name, _as_square(name, a, split), other.reshape(-1), left=True, check=True)
    return deliver(name, x.reshape(a.shape[split:]), out)
