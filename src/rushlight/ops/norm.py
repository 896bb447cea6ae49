"""Norms. Where a norm is 0 its gradient is 0."""

from __future__ import annotations

import math

import numpy as np

from ..core import dtypes
from ..core.arguments import Dims, as_int, as_number, numpy_names, require_tensor, wrap_dim, wrap_dims
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.precision import widened
from ..core.primitive import REDUCTION, primitive
from ..core.promotion import promote_types
from ..core.replay import replayed
from ..core.tensor import Array, Shape, Tensor
from ..core.variant import variant_of
from ..kernels.parts import in_parts
from ..kernels.tracing import row_major
from .reduce import add_up, reduced_dims, require_keepdim, restored, spanned

__all__ = ["dist", "frobenius_norm", "norm", "norm_except_dim", "nuclear_norm", "renorm"]


def require_inexact(name: str, x: Tensor, role: str = "input") -> Tensor:
    if require_tensor(name, x, role).dtype._category < dtypes.FLOATING:
        raise RuntimeError(f"{name}: needs a floating or complex dtype, not {x.dtype}; convert it with .float()")
    return x


def _real_scalar(name: str, role: str, value: object) -> float:
    """`as_real`, with the exception that PyTorch raises for the arguments of norms."""
    if isinstance(number := as_number(name, role, value), complex):
        raise RuntimeError(f"{name}: {role} is {number}; pass a real number")
    return float(number)


def _sum_of_squares(x: Array, dims: Shape, keepdim: bool) -> Array:
    return add_up((x * x.conj()).real[...], dims, keepdim)


def _length_rule(grad: Tensor, x: Tensor, result: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return restored(grad, dims, keepdim) * (x / restored(result.where(result != 0, math.inf), dims, keepdim))


@primitive(REDUCTION, widen=True, x=_length_rule)
def norm_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return row_major(np.sqrt(in_parts(_sum_of_squares, x, dims, keepdim, whole=spanned(dims))))


def _power(x: Tensor, p: float) -> Tensor:
    """`x ** p`, with a derivative of 0 at 0."""
    zero = x == 0
    return (x.masked_fill(zero, 1) ** p).masked_fill(zero, 0 if p > 0 else math.inf)


def p_norm(name: str, x: Tensor, p: float, dims: Shape, keepdim: bool = False) -> Tensor:
    """The norm over dims as `reduced_dims` gives them."""
    if variant_of(x) and x.is_sparse and len(dims) == x.ndim and not keepdim and p >= 0:  # zeros add nothing
        stored = x.coalesce().values().flatten()
        x, dims = stored if len(stored) else stored.new_zeros(1), (-1,)
    if p == 2:
        return bind(norm_p, x, dims, keepdim)
    if (p < 0 or p == math.inf) and 0 in [x.shape[dim] for dim in dims]:
        raise RuntimeError(f"{name}: the norm of order {p} needs elements, but the shape is {list(x.shape)}; pass some")
    sizes = widened(x).abs()
    if math.isinf(p):
        result = sizes.amax(dims, keepdim) if p > 0 else sizes.amin(dims, keepdim)
    elif p in (0, 1):
        result = (sizes if p else sizes.where(sizes == 0, 1).sgn()).sum(dims, keepdim)
    else:
        result = _power(_power(sizes, p).sum(dims, keepdim), 1 / p)
    return result.to(x.dtype.to_real())


def _converted(name: str, x: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    require_inexact(name, x)
    if dtype is None:
        return x
    dtype = dtypes.as_dtype(name, dtype)
    if dtype.is_complex != x.dtype.is_complex or promote_types(x.dtype, dtype) is not dtype:
        raise RuntimeError(f"{name}: cannot compute a norm of {x.dtype} in {dtype}; pass a wider dtype of its kind")
    return x.to(dtype)


@replayed
@numpy_names
def vector_norm(
    input: Tensor, ord: float = 2, dim: Dims | None = None, keepdim: bool = False, *,
    dtype: dtypes.dtype | None = None, out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`sum(abs(input) ** ord) ** (1 / ord)`, in all or along the given dims. Order 0 counts the nonzero elements."""
    name = "vector_norm"
    dims = reduced_dims(name, input, dim, keepdim)
    return deliver(
        name, p_norm(name, _converted(name, input, dtype), _real_scalar(name, "ord", ord), dims, keepdim), out
    )


@numpy_names
def matrix_norm(
    input: Tensor, ord: float | str = "fro", dim: Dims = (-2, -1), keepdim: bool = False, *,
    dtype: dtypes.dtype | None = None, out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The norm of each matrix in two dims.

    "fro" is the 2-norm of the elements, and "nuc" the sum of the singular values. 1, 2 and inf are the largest column
    sum, singular value and row sum; their negatives are the smallest.
    """
    name = "matrix_norm"
    x = _converted(name, input, dtype)
    require_keepdim(name, keepdim)
    if x.ndim < 2 or len(dims := wrap_dims(name, dim, x.ndim)) != 2:
        raise RuntimeError(f"{name}: got dim={dim} for the shape {list(x.shape)}; name two dims, or use vector_norm")
    if ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f'{name}: ord is {ord!r}; pass "fro", "nuc", or 1, 2 or inf with either sign')
    matrices = widened(x).movedim(dims, (-2, -1))
    if ord == "fro":
        result = p_norm(name, matrices, 2, (-2, -1))
    else:
        from .svd import singular_values  # few programs need it

        sizes = singular_values(matrices) if ord in ("nuc", 2, -2) else matrices.abs().sum(-2 if ord in (1, -1) else -1)
        if isinstance(ord, str) or (ord > 0 and not sizes.shape[-1]):
            result = sizes.sum(-1)
        else:
            result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    result = result.unsqueeze(tuple(sorted(dims))) if keepdim else result
    return deliver(name, result.to(x.dtype.to_real()), out)


@replayed
@numpy_names
def norm(
    input: Tensor, p: float | str | None = "fro", dim: Dims | None = None, keepdim: bool = False,
    out: Tensor | None = None, dtype: dtypes.dtype | None = None,
) -> Tensor:  # fmt: skip
    """The `p`-norm of all elements, or along the given dims. "fro" means 2, and "nuc" sums singular values.

    >>> torch.tensor([3.0, 4.0]).norm()
    tensor(5.)
    """
    dims = reduced_dims("norm", input, dim, keepdim)
    if isinstance(p, str) and p != "fro":
        return matrix_norm(input, p, dims, keepdim, dtype=dtype, out=out)
    order = 2 if p is None or isinstance(p, str) else _real_scalar("norm", "p", p)
    return deliver("norm", p_norm("norm", _converted("norm", input, dtype), order, dims, keepdim), out)


@numpy_names
def frobenius_norm(input: Tensor, dim: Dims, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The 2-norm along the given dims."""
    return norm(input, 2, dim, keepdim, out)


@numpy_names
def nuclear_norm(input: Tensor, dim: Dims = (-2, -1), keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """The sum of the singular values of each matrix in two dims."""
    if isinstance(dim, bool):  # it also comes as nuclear_norm(input, keepdim)
        return matrix_norm(input, "nuc", keepdim=dim, out=out)
    return matrix_norm(input, "nuc", dim, keepdim, out=out)


def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The `pow`-norm of each slice along a dim, in a shape that broadcasts against `v`. A dim of -1 means none."""
    name = "norm_except_dim"
    dims = reduced_dims(name, require_inexact(name, v, "v"), None)
    dim = as_int(name, "dim", dim)
    others = dims if dim == -1 else tuple([each for each in dims if each != wrap_dim(name, dim, v.ndim) - v.ndim])
    return p_norm(name, v, _real_scalar(name, "pow", pow), others, keepdim=dim != -1)


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    gap = require_inexact("dist", require_tensor("dist", input) - require_tensor("dist", other, "other"))
    return p_norm("dist", gap, _real_scalar("dist", "p", p), reduced_dims("dist", gap, None))


@numpy_names
def renorm(input: Tensor, p: float, dim: int, maxnorm: float, *, out: Tensor | None = None) -> Tensor:
    """Scale down each slice along a dim whose `p`-norm exceeds `maxnorm`, until it does not."""
    name = "renorm"
    ndim, p, maxnorm = (
        require_inexact(name, input).ndim,
        _real_scalar(name, "p", p),
        _real_scalar(name, "maxnorm", maxnorm),
    )
    if ndim < 2 or not p > 0 or not maxnorm >= 0:
        raise RuntimeError(
            f"{name}: got {ndim} dims, p={p} and maxnorm={maxnorm}; pass at least 2 dims, p > 0 and maxnorm >= 0"
        )
    x, kept = widened(input), wrap_dim(name, dim, ndim) - ndim
    norms = p_norm(name, x, p, tuple([other for other in range(-ndim, 0) if other != kept]), keepdim=True)
    scales = (maxnorm / (norms + 1e-7)).where(norms > maxnorm, 1)
    return deliver(name, (x * scales).to(input.dtype), out)
