"""Initial values for weights. Each function fills a tensor in place, unseen by autograd, and returns it."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..core import dtypes
from ..core.arguments import require_tensor, warn
from ..core.attributes import CPU
from ..core.tensor import Number, Tensor
from ..ops import create
from ..ops.generator import Generator
from ..ops.like import empty_like
from ..ops.random import randperm

__all__ = [
    "calculate_gain", "constant_", "dirac_", "eye_", "kaiming_normal_", "kaiming_uniform_", "normal_", "ones_",
    "orthogonal_", "sparse_", "trunc_normal_", "uniform_", "xavier_normal_", "xavier_uniform_", "zeros_",
]  # fmt: skip

_LINEAR = ["linear", "sigmoid", *[f"conv{kind}{dims}d" for kind in ("", "_transpose") for dims in (1, 2, 3)]]
_GAINS: dict[str, float] = {"relu": math.sqrt(2), "tanh": 5 / 3, "selu": 3 / 4, **dict.fromkeys(_LINEAR, 1)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that makes up for an activation. `param` is the slope of "leaky_relu"."""
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        raise ValueError(f"calculate_gain: got {nonlinearity!r}; pass leaky_relu or one of {', '.join(_GAINS)}")
    if isinstance(param, bool) or not isinstance(param, int | float | None):
        raise ValueError(f"calculate_gain: the slope is {param!r}; pass a number")
    return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))


def _values(name: str, tensor: Tensor, least: int = 0, most: float = math.inf) -> Tensor:
    """The tensor's memory without its history, once its number of dims is checked."""
    if not least <= require_tensor(name, tensor, "tensor").ndim <= most:
        wanted = least if least == most else f"at least {least}" if most == math.inf else f"{least} to {most}"
        raise ValueError(f"{name}: expected a tensor with {wanted} dims, but got the shape {list(tensor.shape)}")
    return tensor.detach()


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw evenly from `[a, b)`."""
    _values("uniform_", tensor).uniform_(a, b, generator=generator)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw from a normal distribution."""
    _values("normal_", tensor).normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    """Draw from the part of a normal distribution that lies in `[a, b]`."""
    values = _values("trunc_normal_", tensor)
    if not (std > 0 and a <= b):
        raise ValueError(f"trunc_normal_: got std={std}, a={a} and b={b}; pass a positive std, and a below b")
    densest = min(max(mean, a), b)
    if abs(densest - mean) > 2 * std:
        warn(f"trunc_normal_: the mean, {mean}, is far from [{a}, {b}]; these bounds are values, not multiples of std")

    def from_bell() -> tuple[Tensor, Tensor]:
        draws = empty_like(values).normal_(mean, std, generator=generator)
        return draws, (draws < a) | (draws > b)

    def from_interval() -> tuple[Tensor, Tensor]:
        draws = empty_like(values).uniform_(a, b, generator=generator)
        log_density = (((densest - mean) / std) ** 2 - ((draws - mean) / std) ** 2) / 2
        return draws, empty_like(values).uniform_(generator=generator).log() > log_density

    below_a, below_b = (math.erf((bound - mean) / std / math.sqrt(2)) / 2 for bound in (a, b))
    values.copy_(_until_accepted(from_bell if below_b - below_a > 0.3 else from_interval))
    return tensor


def _until_accepted(propose: Callable[[], tuple[Tensor, Tensor]]) -> Tensor:
    """Rejection sampling. `propose` gives a whole tensor of draws, and which of them are rejected."""
    kept, missing = propose()
    while not missing.is_meta and missing.any():
        draws, rejected = propose()
        kept, missing = draws.where(missing, kept), missing & rejected
    return kept


def constant_(tensor: Tensor, val: Number | Tensor) -> Tensor:
    """Fill with one number."""
    _values("constant_", tensor).fill_(val.detach() if isinstance(val, Tensor) else val)
    return tensor


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0)


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity, so that a linear layer passes its inputs on."""
    _values("eye_", tensor, 2, 2).copy_(create.eye(tensor.shape[0], tensor.shape[1], device=tensor.device))
    return tensor


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that each group passes its channels on."""
    values = _values("dirac_", tensor, 3, 5)
    outputs, inputs, *kernel = values.shape
    if outputs % groups:
        raise ValueError(f"dirac_: {outputs} filters do not divide into {groups} groups; pass the layer's groups")
    channels = create.arange(min(outputs // groups, inputs), device=values.device)
    values.zero_().unflatten(0, (groups, -1))[:, channels, channels, *[size // 2 for size in kernel]] = 1
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """How many inputs an output sees, and how many outputs an input reaches. Libraries import it by this name."""
    outputs, inputs, *kernel = _values("init", tensor, 2).shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f'init: mode is {mode!r}; pass "fan_in" or "fan_out"')
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / (sum(_calculate_fan_in_and_fan_out(tensor)) or 1))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    return calculate_gain(nonlinearity, slope) / math.sqrt(_calculate_correct_fan(tensor, mode) or 1)


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw evenly, with a variance of `2 * gain**2 / (fan_in + fan_out)`."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with a variance of `2 * gain**2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    """Draw evenly, with a variance of `calculate_gain(nonlinearity, a)**2` over the fan that `mode` names."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    """Draw normally, with a variance of `calculate_gain(nonlinearity, a)**2` over the fan that `mode` names."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw a matrix with orthonormal rows or columns, times `gain`. Dims after the first count as one."""
    from ..linalg import qr  # few models need linalg, so it is not loaded with nn

    values = _values("orthogonal_", tensor, 2)
    if values.numel():
        draws = values.new_empty(values.flatten(1).shape).normal_(generator=generator)
        wide = draws.shape[0] < draws.shape[1]
        q, r = qr((draws.T if wide else draws).to(dtypes.float32 if draws.itemsize == 2 else draws.dtype))
        q = q * r.diagonal().sgn() * gain  # without the signs, QR would favour some directions
        values.copy_((q.T if wide else q).reshape(values.shape))
    return tensor


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Tensor:
    """Draw a matrix normally, then zero a share `sparsity` of each column."""
    values = _values("sparse_", tensor, 2, 2).normal_(0, std, generator=generator)
    for column in () if values.is_meta else values.T:
        column[randperm(len(column), generator=generator, device=CPU)[: math.ceil(sparsity * len(column))]] = 0
    return tensor


# Older programs spell them without the underscore.
uniform, normal, constant, dirac, orthogonal, sparse = uniform_, normal_, constant_, dirac_, orthogonal_, sparse_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal, eye = kaiming_uniform_, kaiming_normal_, eye_
