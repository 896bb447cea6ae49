"""The activations that are operators of their own. `nn.functional` has the others."""

from __future__ import annotations

import math

import numpy as np

from ..core import dtypes
from ..core.arguments import as_number, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver, inplace
from ..core.fusion import fused_inplace
from ..core.promotion import fit_number
from ..core.replay import replayed
from ..core.tensor import Array, Number, Tensor
from .erf import normal_cdf
from .generator import Generator
from .pointwise import Pointwise, as_real, flat, nary, require_category, unary

__all__ = [
    "celu", "celu_", "hardshrink", "prelu", "relu", "relu_", "rrelu", "rrelu_", "selu", "selu_", "threshold",
    "threshold_",
]  # fmt: skip

FLOATS = frozenset({dtypes.FLOATING})
ORDERED = FLOATS | {dtypes.INTEGER}

# Training spends time in relu, gelu and silu, so each direction is one primitive. A backward one takes the gradient as
# `x`, and what the forward pass saved as `y`.


def _relu(x: Array) -> Array:
    return np.maximum(x, 0)


def _relu_backward(x: Array, y: Array) -> Array:
    # `where` is slow on an irregular mask. Multiplying the bits is not, and it clears an infinity or a NaN too.
    return (x.view(f"i{x.itemsize}") * ~(y <= 0)).view(x.dtype)


relu_p = Pointwise("relu", _relu, lambda grad, result: bind(relu_backward_p, grad, result), takes=ORDERED)
relu_backward_p = Pointwise("relu_backward", _relu_backward, lambda grad, y: bind(relu_backward_p, grad, y), flat)

_BELL_PEAK = 1 / math.sqrt(2 * math.pi)
_LINEAR, _CUBIC = 2 * _BELL_PEAK, 2 * _BELL_PEAK * 0.044715  # of the polynomial inside the approximate gelu's tanh


def _gelu_value(x: Array) -> Array:
    return x * normal_cdf(x)


def _gelu_slope(x: Array, y: Array) -> Array:
    return x * (normal_cdf(y) + _BELL_PEAK * y * np.exp(-0.5 * y * y))


gelu_p = Pointwise("gelu", _gelu_value, lambda grad, x: bind(gelu_backward_p, grad, x), takes=FLOATS)
gelu_backward_p = Pointwise(
    "gelu_backward",
    _gelu_slope,
    lambda grad, y: bind(gelu_backward_p, grad, y),
    lambda grad, x, y: grad * x * _BELL_PEAK * (-0.5 * y * y).exp() * (2 - y * y),
)


def _tanh_gelu_value(x: Array) -> Array:
    return x * (0.5 + 0.5 * np.tanh(x * (_LINEAR + _CUBIC * x * x)))


def _tanh_gelu_slope(x: Array, y: Array) -> Array:
    square = y * y
    t = np.tanh(y * (_LINEAR + _CUBIC * square))
    gate = 0.5 + 0.5 * t
    return x * (gate + gate * (1 - t) * y * (_LINEAR + 3 * _CUBIC * square))  # a zero comes before any overflow


def _tanh_gelu_curvature(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    t, inner_slope = (y * (_LINEAR + _CUBIC * y * y)).tanh(), _LINEAR + 3 * _CUBIC * y * y
    return grad * x * (1 - t * t) * (inner_slope + y * (3 * _CUBIC * y - t * inner_slope * inner_slope))


tanh_gelu_p = Pointwise(
    "gelu_tanh", _tanh_gelu_value, lambda grad, x: bind(tanh_gelu_backward_p, grad, x), takes=FLOATS
)
tanh_gelu_backward_p = Pointwise(
    "gelu_tanh_backward", _tanh_gelu_slope, lambda grad, y: bind(tanh_gelu_backward_p, grad, y), _tanh_gelu_curvature
)


def _silu_value(x: Array) -> Array:
    return x / (1 + np.exp(-x))


def _silu_slope(x: Array, y: Array) -> Array:
    gate = 1 / (1 + np.exp(-y))
    return x * gate * (1 + y * (1 - gate))


def _silu_curvature(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    gate = y.sigmoid()
    return grad * x * gate * (1 - gate) * (2 + y * (1 - 2 * gate))


silu_p = Pointwise("silu", _silu_value, lambda grad, x: bind(silu_backward_p, grad, x), takes=FLOATS)
silu_backward_p = Pointwise(
    "silu_backward", _silu_slope, lambda grad, y: bind(silu_backward_p, grad, y), _silu_curvature
)


def relu(input: Tensor) -> Tensor:
    """`max(input, 0)`.

    >>> torch.tensor([-1.0, 2.0]).relu()
    tensor([0., 2.])
    """
    return unary(relu_p, input)


def _above(x: Array, limit: Number, value: Number) -> Array:
    return np.where(x <= limit, value, x)


threshold_p = Pointwise("threshold", _above, lambda grad, x, limit: grad.masked_fill(x <= limit, 0), takes=ORDERED)


def threshold(input: Tensor, threshold: Number, value: Number) -> Tensor:
    """Replace with `value` whatever is not above `threshold`."""
    name, dtype = "threshold", require_tensor("threshold", input).dtype
    given = [("threshold", threshold), ("value", value)]
    return nary(threshold_p, [input], *[fit_number(name, as_number(name, *each), dtype) for each in given])


def _exponential_below_zero(x: Array, above: float, below: float, rate: float) -> Array:
    return above * np.maximum(x, 0) + below * np.expm1(rate * np.minimum(x, 0))


def _elu_rule(grad: Tensor, x: Tensor, above: float, below: float, rate: float) -> Tensor:
    return grad * ((x.clamp_max(0) * rate).exp() * (below * rate)).masked_fill(x > 0, above)


elu_p = Pointwise("elu", _exponential_below_zero, _elu_rule, takes=FLOATS)


@replayed
def exponential_unit(name: str, x: Tensor, above: float, below: float, rate: float) -> Tensor:
    """`above * x` for a positive `x`, and else `below * expm1(rate * x)`."""
    require_category(name, require_tensor(name, x).dtype, FLOATS)
    return nary(elu_p, [x], above, below, rate)


def selu(input: Tensor) -> Tensor:
    """The scaled `elu` under which activations keep a mean of 0 and a variance of 1."""
    return exponential_unit("selu", input, 1.0507009873554805, 1.7580993408473766, 1.0)


def celu(input: Tensor, alpha: float = 1.0) -> Tensor:
    """The input where it is positive, and else `alpha * expm1(input / alpha)`."""
    if (alpha := as_real("celu", "alpha", alpha)) == 0:
        raise RuntimeError("celu: alpha is 0, and the input is divided by it; use relu, or pass another alpha")
    return exponential_unit("celu", input, 1.0, alpha, 1 / alpha)


def _leak(x: Array, y: Array, slope: float) -> Array:
    return np.where(y > 0, x, x * slope)


# Given its input twice, this is the leaky relu. Given a gradient and the input, it is the backward pass.
leaky_p = Pointwise("leaky_relu", _leak, lambda grad, y, slope: bind(leaky_p, grad, y, slope))


@replayed
def leaky(name: str, x: Tensor, slope: Tensor | float) -> Tensor:
    """`x` where it is positive, and else `slope * x`."""
    require_category(name, require_tensor(name, x).dtype, FLOATS)
    return x.where(x > 0, x * slope) if isinstance(slope, Tensor) else bind(leaky_p, x, x, slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """The input where it is positive, and else times `weight`: one slope, or one for each channel (dim 1)."""
    shape, slopes = require_tensor("prelu", input).shape, require_tensor("prelu", weight, "weight").numel()
    if weight.ndim > 1 or (slopes,) not in ((1,), shape[1:2]) or weight.dtype is not input.dtype:
        raise RuntimeError(
            f"prelu: for an input of {input.dtype} {list(shape)}, expected a weight of that dtype with one slope, or "
            f"one for each channel, but got {weight.dtype} {list(weight.shape)}"
        )
    return leaky("prelu", input, weight.reshape(() if slopes == 1 else (slopes, *[1] * (len(shape) - 2))))


def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False,
    generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    """A leaky `relu`. In training each slope is drawn from `[lower, upper)`; otherwise it is their middle."""
    lower, upper = as_real("rrelu", "lower", lower), as_real("rrelu", "upper", upper)
    if not -math.inf < lower <= upper < math.inf:
        raise RuntimeError(f"rrelu: got lower={lower} and upper={upper}; pass finite bounds, the lower one first")
    if not training:
        return leaky("rrelu", input, (lower + upper) / 2)
    require_category("rrelu", require_tensor("rrelu", input).dtype, FLOATS)
    if input.is_meta:  # how many slopes to draw depends on the values, but the shape does not
        return leaky("rrelu", input, lower)
    leaks = input <= 0
    slopes = input.new_empty(int(leaks.sum()), dtype=dtypes.float64).uniform_(lower, upper, generator=generator)
    return input * input.new_ones(input.shape).masked_scatter(leaks, slopes.to(input.dtype))


def hardshrink(input: Tensor, lambd: float = 0.5, *, out: Tensor | None = None) -> Tensor:
    """Zero whatever lies within `lambd` of zero."""
    require_category("hardshrink", require_tensor("hardshrink", input).dtype, FLOATS)
    return deliver("hardshrink", input.where(~(input.abs() <= as_real("hardshrink", "lambd", lambd)), 0), out)


relu_, selu_, celu_ = fused_inplace(relu), fused_inplace(selu), fused_inplace(celu)
rrelu_, threshold_ = inplace(rrelu), fused_inplace(threshold)
