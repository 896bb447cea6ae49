"""Activations. With `inplace=True`, one overwrites its input."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ...core import dtypes, forms
from ...core.arguments import require_tensor, warn, wrap_dim
from ...core.fusion import fused_inplace
from ...core.replay import fused, replayed
from ...core.tensor import Array, Number, Tensor
from ...ops import activation as ops
from ...ops.activation import FLOATS, ORDERED, celu_, hardshrink, prelu, relu_, rrelu_, selu_, threshold_
from ...ops.like import empty_like
from ...ops.pointwise import Pointwise, as_real, nary, require_category, unary
from ._arguments import require_floating

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish",
    "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid", "mish", "prelu", "relu", "relu6",
    "relu_", "rrelu", "rrelu_", "selu", "selu_", "sigmoid", "silu", "softmax", "softmin", "softplus", "softshrink",
    "softsign", "tanh", "tanhshrink", "threshold", "threshold_",
]  # fmt: skip


_in_place_form = functools.cache(fused_inplace)


def _overwrite(activation: Callable[..., Tensor], x: Tensor, *args: object) -> Tensor:
    return _in_place_form(activation)(x, *args)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(input, 0)`."""
    return relu_(input) if inplace else ops.relu(input)


def threshold(input: Tensor, threshold: Number, value: Number, inplace: bool = False) -> Tensor:
    """Replace with `value` whatever is not above `threshold`."""
    return (threshold_ if inplace else ops.threshold)(input, threshold, value)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """The input where it is positive, and else times `negative_slope`."""
    if inplace:
        return leaky_relu_(input, negative_slope)
    return ops.leaky("leaky_relu", input, as_real("leaky_relu", "negative_slope", negative_slope))


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """`leaky_relu`. In training each slope is drawn from `[lower, upper)`; otherwise it is their middle."""
    return (rrelu_ if inplace else ops.rrelu)(input, lower, upper, training)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input where it is positive, and else `alpha * expm1(input)`."""
    return elu_(input, alpha) if inplace else ops.exponential_unit("elu", input, 1, as_real("elu", "alpha", alpha), 1)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The scaled `elu` under which activations keep a mean of 0 and a variance of 1."""
    return selu_(input) if inplace else ops.selu(input)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """The input where it is positive, and else `alpha * expm1(input / alpha)`."""
    return celu_(input, alpha) if inplace else ops.celu(input, alpha)


def gelu(input: Tensor, approximate: str = "none", *, out: Tensor | None = None) -> Tensor:
    """The input times the normal distribution function at it; or with `approximate="tanh"`, a formula close to that."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f'gelu: approximate is {approximate!r}; pass "none" or "tanh"')
    return forms.deliver("gelu", unary(ops.gelu_p if approximate == "none" else ops.tanh_gelu_p, input), out)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    if inplace:
        return _overwrite(silu, input)
    return input * input.sigmoid() if require_tensor("silu", input).is_complex() else unary(ops.silu_p, input)


def _clip(x: Array, low: float, high: float) -> Array:
    return x.clip(low, high)


def _ramp(x: Array) -> Array:
    return (x + 3).clip(0, 6) / 6


def _gated_by_ramp(x: Array) -> Array:
    return x * _ramp(x)


def _soft_ramp(x: Array, beta: float = 1, limit: float = np.inf) -> Array:
    scaled = x * beta
    return np.where(scaled > limit, x, (np.maximum(scaled, 0) + np.log1p(np.exp(-np.abs(scaled)))) / beta)


def _log_of_sigmoid(x: Array) -> Array:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def _gated_by_tanh(x: Array) -> Array:
    return x * np.tanh(np.log1p(np.exp(x)))


def _mish_rule(grad: Tensor, x: Tensor) -> Tensor:
    gate = softplus(x, 1, 40).tanh()
    return grad * (gate + x * x.sigmoid() * (1 - gate * gate))


hardtanh_p = Pointwise("hardtanh", _clip, lambda grad, x, low, high: grad.masked_fill((x <= low) | (x >= high), 0))
hardsigmoid_p = Pointwise("hardsigmoid", _ramp, lambda grad, x: (grad / 6).where(x.abs() < 3, 0), takes=FLOATS)
hardswish_p = Pointwise(
    "hardswish",
    _gated_by_ramp,
    lambda grad, x: (grad * (x / 3 + 0.5)).where(x < 3, grad).masked_fill(x <= -3, 0),
    takes=FLOATS,
)
softplus_p = Pointwise(
    "softplus",
    _soft_ramp,
    lambda grad, x, beta, limit: grad.where(x * beta > limit, grad * (x * beta).sigmoid()),
    takes=FLOATS,
)
logsigmoid_p = Pointwise("logsigmoid", _log_of_sigmoid, lambda grad, x: grad * (-x).sigmoid(), takes=FLOATS)
mish_p = Pointwise("mish", _gated_by_tanh, _mish_rule, takes=FLOATS)


@replayed
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Clamp to `[min_val, max_val]`. Unlike with `clamp`, the gradient is 0 at the bounds."""
    if inplace:
        return hardtanh_(input, min_val, max_val)
    require_category("hardtanh", require_tensor("hardtanh", input).dtype, ORDERED)
    low, high = as_real("hardtanh", "min_val", min_val), as_real("hardtanh", "max_val", max_val)
    if low > high:
        raise ValueError(f"hardtanh: min_val is {min_val} and max_val is {max_val}; pass the lower bound first")
    if input.is_floating_point():
        return nary(hardtanh_p, [input], low, high)
    if input.dtype is dtypes.uint8 and int(low) < 0:
        raise RuntimeError(f"hardtanh: min_val is {min_val}, but {input.dtype} has no sign; pass bounds of 0 or more")
    return input.clamp(int(low), int(high))


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Clamp to `[0, 6]`."""
    return hardtanh(input, 0, 6, inplace)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A straight ramp from 0 at -3 to 1 at 3."""
    return _overwrite(hardsigmoid, input) if inplace else unary(hardsigmoid_p, input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _overwrite(hardswish, input) if inplace else unary(hardswish_p, input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _overwrite(mish, input) if inplace else unary(mish_p, input)


@replayed
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0, *, out: Tensor | None = None) -> Tensor:
    """`log(1 + exp(beta * input)) / beta`, or the input itself where `beta * input` is above `threshold`."""
    name = "softplus"
    result = nary(softplus_p, [input], as_real(name, "beta", beta), as_real(name, "threshold", threshold))
    return forms.deliver(name, result, out)


@replayed
def logsigmoid(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The logarithm of `sigmoid`, which stays finite where `sigmoid` rounds to 0."""
    return forms.deliver("logsigmoid", unary(logsigmoid_p, input).contiguous(), out)


@fused
def softshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """Move each element towards zero by `lambd`, and no further than zero."""
    largest = dtypes.finfo(require_floating("softshrink", input).dtype).max
    if not 0 <= (lambd := as_real("softshrink", "lambd", lambd)) <= largest:
        raise RuntimeError(f"softshrink: lambd is {lambd}; pass a number from 0 to {largest}")
    return forms.deliver("softshrink", (input - input.sign() * lambd).masked_fill(input.abs() <= lambd, 0), out)


@fused
def softsign(input: Tensor) -> Tensor:
    """`input / (1 + abs(input))`."""
    return input / (require_tensor("softsign", input).abs() + 1)


@fused
def tanhshrink(input: Tensor) -> Tensor:
    """`input - tanh(input)`."""
    return input - tanh(input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return require_tensor("tanh", input).tanh()


def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-input))`."""
    return require_tensor("sigmoid", input).sigmoid()


@fused
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """Split a dim in two, and multiply the first half by the `sigmoid` of the second."""
    if not require_floating("glu", input).ndim or input.shape[wrap_dim("glu", dim, input.ndim)] % 2:
        raise RuntimeError(f"glu: expected an even size in dim {dim}, but got the shape {list(input.shape)}")
    values, gates = input.tensor_split(2, dim)
    return values * gates.sigmoid()


def _given_or_guessed(name: str, x: Tensor, dim: int | None) -> int:
    ndim = require_tensor(name, x).ndim
    if dim is None:
        dim = 0 if ndim in (0, 1, 3) else 1
        warn(f"{name}: no dim was given, so dim {dim} is used; pass the dim you mean")
    return dim


def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None) -> Tensor:
    """`exp` of each element, scaled so that each slice along a dim sums to 1."""
    dim = _given_or_guessed("softmax", input, dim)
    return input.softmax(dim, dtype)


def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None) -> Tensor:
    """`softmax` of the negated input."""
    dim = _given_or_guessed("softmin", input, dim)
    return (-input).softmax(dim, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtypes.dtype | None = None
) -> Tensor:
    """The logarithm of `softmax`, which stays finite where `softmax` rounds to 0."""
    dim = _given_or_guessed("log_softmax", input, dim)
    return input.log_softmax(dim, dtype)


def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """A differentiable draw of a category, sharper as `tau` falls. A `hard` one is one-hot, with the soft gradient."""
    if eps != 1e-10:
        warn("gumbel_softmax: eps has no effect; leave it out")
    noise = empty_like(require_floating("gumbel_softmax", logits).contiguous()).exponential_().log()
    soft = ((logits - noise) / tau).softmax(dim)
    return soft.new_zeros(soft.shape).scatter(dim, soft.argmax(dim, True), 1) - soft.detach() + soft if hard else soft


elu_, hardtanh_, leaky_relu_ = fused_inplace(elu), fused_inplace(hardtanh), fused_inplace(leaky_relu)
