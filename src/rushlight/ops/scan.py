"""Scans, in which each element reduces the input up to its position, and `prod`, whose gradient is two scans."""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from ..core import dtypes
from ..core.arguments import numpy_names, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.precision import widened
from ..core.primitive import LINEAR, OPAQUE, REDUCTION, Primitive, primitive
from ..core.replay import fused, replayed
from ..core.shapes import batch_shape, like, positions, same
from ..core.tensor import Array, Number, Shape, Tensor
from ..kernels.parts import in_parts
from ..kernels.tracing import is_symbol, positions_along, row_major
from .extremes import Pair, Selection, pick_along
from .join import cat
from .reduce import accumulator, one_dim, reduce, require_keepdim, restored

__all__ = ["cummax", "cummin", "cumprod", "cumsum", "logcumsumexp", "prod"]

_WIDE_STEP = 256  # cells, from which a step of a scan is worth a call


def _scan(ufunc: np.ufunc, x: Array, dim: int) -> Array:
    """Floats accumulate in double precision: a scan cannot add in pairs, so float32 would drift."""
    wide = np.promote_types(x.dtype, np.float64) if x.dtype.kind in "fc" else x.dtype

    def scan(part: Array) -> Array:
        if dim == -1 or part.size < _WIDE_STEP * part.shape[dim] or not part.size or is_symbol(part):
            return row_major(ufunc.accumulate(part, dim, wide), x.dtype)
        out = np.empty(part.shape, x.dtype)  # NumPy would run down each column in turn, against the memory
        steps, results = np.moveaxis(part, dim, 0), np.moveaxis(out, dim, 0)
        results[0] = running = steps[0].astype(wide)
        for i in range(1, len(steps)):
            results[i] = ufunc(running, steps[i], out=running)
        return out

    return in_parts(scan, x, whole=-dim)


def _shifted(x: Tensor, dim: int, steps: int, fill: Number) -> Tensor:
    """`x` moved along a dim, toward its end if `steps` is positive."""
    gap = min(abs(steps), x.shape[dim])
    padding, kept = x.new_full(x.narrow(dim, 0, gap).shape, fill), x.shape[dim] - gap
    return cat([padding, x.narrow(dim, 0, kept)] if steps > 0 else [x.narrow(dim, gap, kept), padding], dim)


def _carried_on(grad: Tensor, factors: Tensor, dim: int) -> Tensor:
    """The transpose of `carried_back_p`."""
    return bind(carried_back_p, grad.flip(dim), _shifted(factors.conj(), dim, -1, 0).flip(dim), dim).flip(dim)


@primitive(
    OPAQUE,
    shape=lambda terms, factors, dim: like(terms, batch_shape(0, terms, factors)),
    widen=True,
    terms=_carried_on,
    factors=lambda grad, factors, result, dim: _shifted(_carried_on(grad, factors, dim), dim, 1, 0) * result.conj(),
)
def carried_back_p(terms: Array, factors: Array, dim: int) -> Array:
    """`y[i] = terms[i] + factors[i + 1] * y[i + 1]`. It never divides, so a factor may be 0."""
    shape = np.broadcast_shapes(terms.shape, factors.shape)
    terms, factors = (np.flip(np.broadcast_to(x, shape), dim) for x in (terms, factors))
    if is_symbol(terms):
        return np.flip(cast(Array, terms.carried(factors, dim)), dim).copy()
    total, gains = (np.moveaxis(x.copy(), dim, 0) for x in (terms, factors))
    for reach in [1 << power for power in range((len(total) - 1).bit_length())] * bool(total.size):
        total[reach:] += gains[:-reach] * total[:-reach]  # each round doubles how far a term has been carried
        gains[:-reach] *= gains[reach:]
    return np.flip(np.moveaxis(total, 0, dim), dim).copy()


@primitive(
    OPAQUE, LINEAR, shape=same, widen=True, x=lambda grad, dim: bind(cumsum_p, grad.flip(dim), dim).flip(dim),
)  # fmt: skip
def cumsum_p(x: Array, dim: int) -> Array:
    return _scan(np.add, x, dim)


@primitive(
    OPAQUE,
    shape=same,
    widen=True,
    x=lambda grad, x, result, dim: _shifted(result, dim, 1, 1).conj() * bind(carried_back_p, grad, x.conj(), dim),
)
def cumprod_p(x: Array, dim: int) -> Array:
    return _scan(np.multiply, x, dim)


def _product_of_others(x: Tensor, dim: int) -> Tensor:
    """For each element, the product of all the others along a dim."""
    before, after = (bind(cumprod_p, _shifted(each, dim, 1, 1), dim) for each in (x, x.flip(dim)))
    return before * after.flip(dim)


@primitive(
    REDUCTION,
    widen=True,
    x=lambda grad, x, dims, keepdim: restored(grad, dims, keepdim) * _product_of_others(x, dims[0]).conj(),
)
def prod_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    return reduce(np.multiply, x, dims, keepdim, x.dtype)


def _logcumsumexp_rule(grad: Tensor, x: Tensor, result: Tensor, dim: int) -> Tensor:
    result = result.masked_fill(result == -math.inf, dtypes.finfo(result.dtype).min)  # or -inf - -inf is NaN
    shrinkage = (_shifted(result, dim, 1, -math.inf) - result).exp()
    return (x - result).exp().conj() * bind(carried_back_p, grad, shrinkage.conj(), dim)


@primitive(OPAQUE, shape=same, widen=True, x=_logcumsumexp_rule)
def logcumsumexp_p(x: Array, dim: int) -> Array:
    if x.dtype.kind != "c":
        return _scan(np.logaddexp, x, dim)
    out = x.copy()  # NumPy's logaddexp takes no complex numbers
    steps = np.moveaxis(out, dim, 0)
    for i in range(1, len(steps)):
        low, high = np.sort(steps[i - 1 : i + 1], 0)  # by the real part
        steps[i] = np.where(low.real == -np.inf, high, high + np.log1p(np.exp(low - high)))
    return out


def _accumulate(op: Primitive, input: Tensor, dim: int, dtype: dtypes.dtype | None, out: Tensor | None) -> Tensor:
    x, dim = one_dim(op.name, input, dim)
    result = bind(op, x.to(accumulator(op.name, x, dtype, out)), dim)
    return deliver(op.name, result if input.ndim else result[0], out)


@replayed
@numpy_names
def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, out: Tensor | None = None) -> Tensor:
    """The running sum along a dim. Integers and bools add up in int64."""
    return _accumulate(cumsum_p, input, dim, dtype, out)


@replayed
@numpy_names
def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, out: Tensor | None = None) -> Tensor:
    """The running product along a dim. Integers and bools multiply in int64."""
    return _accumulate(cumprod_p, input, dim, dtype, out)


@replayed
@numpy_names
def prod(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: dtypes.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """The product of all elements, or along a dim. Integers and bools multiply in int64."""
    require_keepdim("prod", keepdim)
    x, axis = (require_tensor("prod", input).flatten(), -1) if dim is None else one_dim("prod", input, dim)
    result = bind(prod_p, x.to(accumulator("prod", x, dtype, out)), (axis,), keepdim)
    return deliver(
        "prod", result.view((1,) * input.ndim) if keepdim and (dim is None or not input.ndim) else result, out
    )


@fused
@numpy_names
def logcumsumexp(input: Tensor, dim: int, *, out: Tensor | None = None) -> Tensor:
    """`log(cumsum(exp(input)))` along a dim, without overflow."""
    if require_tensor("logcumsumexp", input).dtype._category < dtypes.FLOATING:
        raise NotImplementedError(f"logcumsumexp: needs a floating or complex dtype, not {input.dtype}; use .float()")
    wide = widened(input)  # the rule takes differences of results, which a half type has rounded away
    return deliver("logcumsumexp", _accumulate(logcumsumexp_p, wide, dim, wide.dtype, None).to(input.dtype), out)


@primitive(OPAQUE, shape=positions, widen=True)
def latest_record_p(x: Array, dim: int, largest: bool) -> Array:
    is_record = (x == (np.maximum if largest else np.minimum).accumulate(x, dim)) | (x != x)
    return row_major(np.maximum.accumulate(np.where(is_record, positions_along(x, dim), 0), dim), np.int64)


@fused
@numpy_names
def cummax(input: Tensor, dim: int, *, out: Pair | None = None) -> Selection:
    """The largest element so far along a dim, as `(values, indices)`. The latest of equals wins."""
    return pick_along("cummax", input, dim, lambda x, dim: bind(latest_record_p, x, dim, True), True, out)


@fused
@numpy_names
def cummin(input: Tensor, dim: int, *, out: Pair | None = None) -> Selection:
    """The smallest element so far along a dim, as `(values, indices)`. The latest of equals wins."""
    return pick_along("cummin", input, dim, lambda x, dim: bind(latest_record_p, x, dim, False), True, out)
