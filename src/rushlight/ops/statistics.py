"""Variance and covariance. `correction` is subtracted from the count that divides them: 1 is Bessel's."""

from __future__ import annotations

import math

import numpy as np

from ..core import dtypes
from ..core.arguments import Dims, as_int, numpy_names, require_tensor, warn
from ..core.dispatch import bind
from ..core.forms import deliver, owning
from ..core.precision import widened
from ..core.primitive import OPAQUE, POINTWISE, REDUCTION, primitive
from ..core.promotion import at_least_floating, common_dtype
from ..core.replay import replayed
from ..core.shapes import same
from ..core.tensor import Array, Shape, Tensor
from ..kernels.parts import in_parts
from ..kernels.tracing import row_major
from .checks import require_between
from .compare import where
from .complex import view_as_complex, view_as_real
from .norm import require_inexact
from .pointwise import as_real
from .reduce import add_up, reduced_dims, restored, spanned

__all__ = ["corrcoef", "cov", "std", "std_mean", "var", "var_mean"]


def _mean_square(x: Array, dims: Shape, keepdim: bool, divisor: float) -> Array:
    return in_parts(_squared_distances, x, dims, keepdim, whole=spanned(dims), cost=2) / divisor


def _squared_distances(x: Array, dims: Shape, keepdim: bool) -> Array:
    """From the mean, added up. In float64, where the squares of float32 neither overflow nor vanish."""
    # Measured from one of the elements, equal elements have no variance at all, however their mean would round.
    first = x[..., *[slice(1 if dim in dims else None) for dim in range(-x.ndim, 0)]]
    offsets = np.subtract(x, first, dtype=np.promote_types(x.dtype, np.float64), out=...)
    offsets -= add_up(offsets, dims, True) / math.prod([x.shape[dim] for dim in dims])
    return add_up((offsets * offsets.conj()).real[...], dims, keepdim)


def _variance_rule(grad: Tensor, x: Tensor, dims: Shape, keepdim: bool, divisor: float) -> Tensor:
    return (x - x.mean(dims, True)) / (divisor / 2) * restored(grad, dims, keepdim)


@primitive(REDUCTION, widen=True, x=_variance_rule)
def var_p(x: Array, dims: Shape, keepdim: bool, divisor: float) -> Array:
    return row_major(_mean_square(x, dims, keepdim, divisor), x.real.dtype)


def _deviation_rule(grad: Tensor, x: Tensor, result: Tensor, dims: Shape, keepdim: bool, divisor: float) -> Tensor:
    deviation = restored(result.masked_fill(result == 0, math.inf), dims, keepdim)  # equal elements get 0, not NaN
    return (x - x.mean(dims, True)) / deviation * restored(grad / divisor, dims, keepdim)


@primitive(REDUCTION, widen=True, x=_deviation_rule)
def std_p(x: Array, dims: Shape, keepdim: bool, divisor: float) -> Array:
    return row_major(np.sqrt(_mean_square(x, dims, keepdim, divisor)), x.real.dtype)


def _divisor(name: str, count: float, correction: float) -> float:
    if count <= correction:
        warn(f"{name}: a count of {count} with correction={correction} leaves no degrees of freedom; lower correction")
    return max(count - correction, 0)


def _spread(
    name: str, x: Tensor, dim: Dims | None, unbiased: bool | None, keepdim: bool, correction: float | None
) -> Tensor:
    if isinstance(dim, bool) and unbiased is None:
        dim, unbiased = None, dim
    if unbiased is not None and (type(unbiased) is not bool or correction is not None):
        raise TypeError(f"{name}: pass either unbiased, as True or False, or correction; several dims go in one tuple")
    dims = reduced_dims(name, require_inexact(name, x), dim, keepdim)
    correction = int(unbiased is not False) if correction is None else as_real(name, "correction", correction)
    divisor = _divisor(name, math.prod([x.shape[dim] for dim in dims]), correction)
    measure = std_p if name.startswith("std") else var_p
    return bind(measure, x, dims, keepdim, divisor)


@replayed
@numpy_names
def var(
    input: Tensor, dim: Dims | None = None, unbiased: bool | None = None, keepdim: bool = False, *,
    correction: float | None = None, out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The variance of all elements, or along the given dims. `unbiased=False` means `correction=0`; the default is 1.

    >>> torch.tensor([1.0, 2.0, 3.0]).var()
    tensor(1.)
    """
    return deliver("var", _spread("var", input, dim, unbiased, keepdim, correction), out, cast=True)


@replayed
@numpy_names
def std(
    input: Tensor, dim: Dims | None = None, unbiased: bool | None = None, keepdim: bool = False, *,
    correction: float | None = None, out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The standard deviation: the square root of `var`."""
    return deliver("std", _spread("std", input, dim, unbiased, keepdim, correction), out, cast=True)


@numpy_names
def var_mean(
    input: Tensor, dim: Dims | None = None, unbiased: bool | None = None, keepdim: bool = False, *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """`var` and `mean`."""
    spread = _spread("var_mean", input, dim, unbiased, keepdim, correction)
    return spread, input.mean(None if isinstance(dim, bool) else dim, keepdim)


@numpy_names
def std_mean(
    input: Tensor, dim: Dims | None = None, unbiased: bool | None = None, keepdim: bool = False, *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """`std` and `mean`."""
    spread = _spread("std_mean", input, dim, unbiased, keepdim, correction)
    return spread, input.mean(None if isinstance(dim, bool) else dim, keepdim)


def _weights(role: str, weights: Tensor | None, x: Tensor, category: int) -> Tensor:
    count = x.shape[1]
    if weights is None:
        return x.new_ones(count, dtype=x.dtype.to_real())
    if require_tensor("cov", weights, role).ndim > 1 or weights.numel() != count or weights.dtype._category != category:
        raise RuntimeError(
            f"cov: {role} is {weights.dtype} of shape {list(weights.shape)}; pass a vector of {count} "
            f"{'integers' if category == dtypes.INTEGER else 'floats'}, one for each observation"
        )
    require_between("cov", weights, 0, math.inf, "[]", f"{role} of 0 or more")
    return weights.reshape(count).to(x.dtype.to_real())


@primitive(OPAQUE, POINTWISE, shape=same, x=lambda grad: grad)
def degrees_of_freedom_p(x: Array, name: str) -> Array:
    if (x <= 0).any():
        warn(f"{name}: the correction leaves no degrees of freedom; lower it, or pass more observations")
    return np.maximum(x, 0)


def _covariance(name: str, input: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    if require_tensor(name, input).ndim > 2 or input.dtype is dtypes.bool_:
        raise RuntimeError(
            f"{name}: got {input.dtype} of shape {list(input.shape)}; pass numbers, with one row for each variable"
        )
    x = widened(input.to(at_least_floating(input.dtype)))
    x = x if x.ndim == 2 else x.reshape(1, x.numel())
    importance = _weights("aweights", aweights, x, dtypes.FLOATING)
    weights = _weights("fweights", fweights, x, dtypes.INTEGER) * importance
    total = weights.sum()
    if fweights is not None or aweights is not None:
        require_between(name, total, 0, math.inf, "(]", "weights whose sum is positive")
    lost = correction * (1 if aweights is None else (weights * importance).sum() / total)
    divisor = bind(degrees_of_freedom_p, total - lost, name)
    offsets = x - (x * weights).sum(1, True) / total
    return offsets @ (offsets * weights).mH / divisor


def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """The covariance of the rows. `fweights` counts how often each column was seen, and `aweights` rates it."""
    if aweights is not None and require_tensor("cov", input).dtype is not dtypes.bool_:
        input = input.to(common_dtype(input, require_tensor("cov", aweights, "aweights")))
    result = _covariance("cov", input, as_int("cov", "correction", correction), fweights, aweights)
    return owning(result.squeeze().to(at_least_floating(input.dtype)))


def _within_one(x: Tensor) -> Tensor:
    if x.is_complex():
        return view_as_complex(_within_one(view_as_real(x)))
    return where(x.abs() > 1, x.detach().sgn(), x)


def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation between the rows."""
    covariance = _covariance("corrcoef", input, 1, None, None)
    scale = covariance.diagonal().real.sqrt()
    return owning(_within_one(covariance / scale[:, None] / scale).squeeze().to(at_least_floating(input.dtype)))
