"""The LDL factorisation of symmetric matrices that need not be positive definite, by LAPACK through SciPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver, deliver_all
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Tensor
from ..ops.numerics import scipy_module
from ..ops.packing import pack_arrays, packed_like, unpack
from ..ops.pointwise import no_rule
from .checks import require_square, require_success, require_system


class LDLFactors(NamedTuple):
    """L and the block-diagonal D in one lower triangle, and LAPACK's pivots: a pair of negative ones marks a block."""

    LD: Tensor
    pivots: Tensor


class LDLResult(NamedTuple):
    """`LDLFactors`, and for each matrix its first zero pivot counted from 1, or else 0."""

    LD: Tensor
    pivots: Tensor
    info: Tensor


def _lapack(name: str, step: str, x: Array, hermitian: bool) -> Callable[..., tuple[Array, ...]]:
    routine = ("he" if hermitian and x.dtype.kind == "c" else "sy") + step
    found: Callable[..., tuple[Array, ...]] = scipy_module(name, "linalg").get_lapack_funcs(routine, (x,))
    return found


@primitive(
    OPAQUE, shape=lambda x, _: packed_like(x, x.shape[-1] * (x.shape[-1] + 1) + 1), x=no_rule("linalg.ldl_factor", "A")
)
def ldl_factor_p(x: Array, hermitian: bool) -> Array:
    factor, batch = _lapack("linalg.ldl_factor", "trf", x, hermitian), x.shape[:-2]
    ld, pivots, info = np.tril(x), np.zeros(x.shape[:-1], x.dtype), np.zeros(batch, x.dtype)
    for each in np.ndindex(batch) if x.size else ():
        ld[each], pivots[each], info[each] = factor(ld[each], lower=True)
    return pack_arrays(batch, ld, pivots, info)


@primitive(
    OPAQUE,
    shape=lambda ld, pivots, b, _: like(b, batch_shape(2, ld, pivots, b) + b.shape[-2:]),
    ld=no_rule("linalg.ldl_solve", "LD"),
    b=no_rule("linalg.ldl_solve", "B"),
)
def ldl_solve_p(ld: Array, pivots: Array, b: Array, hermitian: bool) -> Array:
    """The pivots come as a column, so that all operands have their batch in the same dims."""
    name, size, pivots = "linalg.ldl_solve", ld.shape[-1], pivots[..., 0]
    # LAPACK follows the pivots unchecked, and takes the row after a negative one for the rest of its block.
    is_open = np.cumsum(pivots < 0, -1) % 2 == 1
    is_unpaired = is_open & (np.append(pivots[..., 1:], np.zeros_like(pivots[..., :1]), -1) >= 0)
    if (wrong := pivots[is_unpaired | (pivots == 0) | (pivots > size) | (pivots < -size)]).size:
        raise RuntimeError(f"{name}: the pivot {wrong[0]} does not fit {size} rows; pass those of ldl_factor")
    solve = _lapack(name, "trs", ld, hermitian)
    batch = np.broadcast_shapes(ld.shape[:-2], pivots.shape[:-1], b.shape[:-2])
    ld, pivots = np.broadcast_to(ld, (*batch, size, size)), np.broadcast_to(pivots, (*batch, size))
    x = np.broadcast_to(b, batch + b.shape[-2:]).copy()
    for each in np.ndindex(batch) if x.size else ():
        x[each] = solve(ld[each], pivots[each].astype(np.int32), x[each], lower=True)[0]
    return x


def _factors(name: str, x: Tensor, hermitian: bool, check: bool) -> tuple[Tensor, Tensor, Tensor]:
    size = require_square(name, x).shape[-1]
    ld, pivots, info = unpack(bind(ldl_factor_p, x, hermitian), (size, size), (size,), ())
    if check:
        require_success(name, info.real.int(), "is singular: pivot {} is zero; use ldl_factor_ex to factor it anyway")
    return ld.clone(), pivots.real.int(), info.real.int()


def ldl_factor(A: Tensor, *, hermitian: bool = False, out: Sequence[Tensor] | None = None) -> LDLFactors:
    """Factor `A` as `L @ D @ L.mT`, or with `L.mH` if `hermitian`, in the compact form that `ldl_solve` takes.

    It reads the lower triangle, needs the `scipy` extra, and has no derivative.
    """
    name = "linalg.ldl_factor"
    return LDLFactors(*deliver_all(name, _factors(name, A, hermitian, check=True)[:2], out))


def ldl_factor_ex(
    A: Tensor, *, hermitian: bool = False, check_errors: bool = False, out: Sequence[Tensor] | None = None
) -> LDLResult:
    """`ldl_factor` that reports in `info` which matrices are singular."""
    name = "linalg.ldl_factor_ex"
    return LDLResult(*deliver_all(name, _factors(name, A, hermitian, check_errors), out))


def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False, out: Tensor | None = None) -> Tensor:
    """Solve `A @ X = B`, given `ldl_factor(A)`."""
    name = "linalg.ldl_solve"
    require_system(name, require_square(name, LD), B)
    if require_tensor(name, pivots, "pivots").dtype._category != dtypes.INTEGER or pivots.shape != LD.shape[:-1]:
        raise RuntimeError(
            f"{name}: got pivots of {pivots.dtype} {list(pivots.shape)}; pass those of ldl_factor: "
            f"integers {list(LD.shape[:-1])}"
        )
    return deliver(name, bind(ldl_solve_p, LD, pivots.long()[..., None], B, hermitian), out)
