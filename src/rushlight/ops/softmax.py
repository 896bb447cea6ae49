"""Softmax and its logarithms. Each subtracts the largest element before `exp`, which then cannot overflow.

Training spends time here, so each direction is one primitive.
"""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import Dims, numpy_names, require_tensor, wrap_dim
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.precision import widened
from ..core.primitive import OPAQUE, REDUCTION, Primitive, primitive
from ..core.promotion import at_least_floating
from ..core.replay import fused, replayed
from ..core.shapes import batch_shape, like, same
from ..core.tensor import Array, Shape, Tensor
from ..kernels.parts import in_parts
from .reduce import add_up, reduced_dims, restored

__all__ = ["log_softmax", "logsumexp", "softmax"]


def _broadcast(flow: Array, y: Array, dim: int) -> Array:
    return like(y, batch_shape(0, flow, y))


def _below_peak(x: Array, dim: int) -> Array:
    return np.subtract(x, np.maximum.reduce(x, dim, keepdims=True, initial=-np.inf), order="C")


@primitive(
    OPAQUE,
    shape=same,
    widen=True,
    x=lambda grad, result, dim: bind(softmax_backward_p, grad, result, dim),
    jvp=lambda tangents, result, x, dim: bind(softmax_backward_p, tangents[0], result, dim),  # a symmetric Jacobian
)
def softmax_p(x: Array, dim: int) -> Array:
    return in_parts(_shares, x, dim, whole=-dim)


def _shares(x: Array, dim: int) -> Array:
    out = _below_peak(x, dim)
    np.exp(out, out)
    out *= 1 / add_up(out, (dim,), True)
    return out


@primitive(
    OPAQUE,
    shape=_broadcast,
    widen=True,
    flow=lambda grad, y, dim: bind(softmax_backward_p, grad, y, dim),
    y=lambda grad, flow, y, dim: grad * (flow - (flow * y).sum(dim, True)) - flow * (grad * y).sum(dim, True),
)
def softmax_backward_p(flow: Array, y: Array, dim: int) -> Array:
    out = flow * y
    np.subtract(flow, add_up(out, (dim,), True), out)
    out *= y
    return out


def _centred(x: Tensor, log_weights: Tensor, dim: int) -> Tensor:
    return x - (x * log_weights.exp()).sum(dim, True)


@primitive(
    OPAQUE,
    shape=same,
    widen=True,
    x=lambda grad, result, dim: bind(log_softmax_backward_p, grad, result, dim),
    jvp=lambda tangents, result, x, dim: _centred(tangents[0], result, dim),
)
def log_softmax_p(x: Array, dim: int) -> Array:
    return in_parts(_log_shares, x, dim, whole=-dim)


def _log_shares(x: Array, dim: int) -> Array:
    out = _below_peak(x, dim)
    out -= np.log(add_up(np.exp(out), (dim,), True))
    return out


@primitive(
    OPAQUE,
    shape=_broadcast,
    widen=True,
    flow=lambda grad, y, dim: _centred(grad, y, dim),
    y=lambda grad, flow, y, dim: grad * y.exp() * -flow.sum(dim, True),
)
def log_softmax_backward_p(flow: Array, y: Array, dim: int) -> Array:
    return flow - np.exp(y) * add_up(flow, (dim,), True)


def _normalise(op: Primitive, x: Tensor, dim: int, dtype: dtypes.dtype | None, out: Tensor | None) -> Tensor:
    name, ndim = op.name, require_tensor(op.name, x)._data.ndim
    dim = wrap_dim(name, dim, ndim)
    if dtype is not None:
        x = x.to(dtypes.as_dtype(name, dtype))
    if not x.dtype.is_floating_point:
        raise NotImplementedError(f"{name}: needs a floating dtype, not {x.dtype}; use .float() or dtype=")
    return deliver(name, bind(op, x, dim - ndim) if ndim else bind(op, x[None], -1)[0], out)


@replayed
@numpy_names
def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None, *, out: Tensor | None = None) -> Tensor:
    """`exp` of each element, scaled so that each slice along a dim sums to 1.

    >>> torch.tensor([0.0, 0.0, -torch.inf]).softmax(0)
    tensor([0.5000, 0.5000, 0.0000])
    """
    return _normalise(softmax_p, input, dim, dtype, out)


@replayed
@numpy_names
def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of `softmax`, which stays finite where `softmax` rounds to 0."""
    return _normalise(log_softmax_p, input, dim, dtype, out)


@primitive(
    REDUCTION,
    x=lambda grad, x, result, dims, keepdim: (
        restored(grad, dims, keepdim) * (x - restored(result, dims, keepdim)).exp().conj()
    ),
)
def logsumexp_p(x: Array, dims: Shape, keepdim: bool) -> Array:
    peak = np.maximum.reduce(x.real, dims, keepdims=True, initial=-np.inf)
    peak = np.where(np.isinf(peak), 0, peak)  # inf - inf would turn an infinite answer into NaN
    total = np.log(add_up(np.exp(x - peak, out=...), dims, keepdim))
    return total + peak.reshape(total.shape)


@fused
@numpy_names
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False, *, out: Tensor | None = None) -> Tensor:
    """`log(sum(exp(input)))` along the given dims, without overflow."""
    dims = reduced_dims("logsumexp", input, dim, keepdim)
    dtype = at_least_floating(input.dtype)
    result = bind(logsumexp_p, widened(input.to(dtype)), dims, keepdim).to(dtype)  # the rule needs every digit of it
    return deliver("logsumexp", result, out, cast=True)
