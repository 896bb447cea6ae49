"""Draws from named distributions. Those built on uniform or normal numbers give PyTorch 2.13's for a seed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Unpack

import numpy as np

from ..core import dtypes
from ..core.arguments import Dims, as_int, broadcast, require_broadcasts_to, require_tensor
from ..core.dispatch import bind, detach, write
from ..core.forms import deliver, require_writable
from ..core.precision import widened
from ..core.primitive import LOOP, MAP, OPAQUE, primitive
from ..core.promotion import common_dtype
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Tensor
from .checks import require_between
from .create import OutOptions, chosen_dtype, on_device_of, shape_argument
from .generator import Generator
from .pointwise import as_real, with_zero_gradient
from .random import checked_std, draw, draw_like, normal_p, randint_p, uniform_p
from .unique import searchsorted_p

__all__ = ["bernoulli", "binomial", "multinomial", "normal", "poisson"]


def _uniform_like(name: str, x: Tensor, generator: Generator | None, dtype: dtypes.dtype = dtypes.float64) -> Tensor:
    return draw_like(name, uniform_p, x, dtype, generator, 0, 1)


def _refill(name: str, x: Tensor, generator: Generator | None, from_uniform: Callable[[Tensor], Tensor]) -> Tensor:
    require_writable(name, x)
    write(x, from_uniform(_uniform_like(name, x, generator)).to(x.dtype))
    return x


def _floating(name: str, x: Tensor, role: str = "input") -> dtypes.dtype:
    if not require_tensor(name, x, role).is_floating_point():
        raise NotImplementedError(f"{name}: {role} must be floating, not {x.dtype}; convert it with .float()")
    return x.dtype


def _real(name: str, x: Tensor) -> dtypes.dtype:
    if require_tensor(name, x).is_complex():
        raise NotImplementedError(f"{name}: cannot draw {x.dtype}; use a real dtype")
    return x.dtype


def _positive(name: str, role: str, value: float) -> float:
    if not (number := as_real(name, role, value)) > 0:
        raise RuntimeError(f"{name}: {role} is {number}; pass a number above 0")
    return number


def _coin_flips(name: str, x: Tensor, p: float | Tensor, generator: Generator | None) -> Tensor:
    dtype = _real(name, x)
    if not isinstance(p, Tensor):
        if not 0 <= (chance := as_real(name, "p", p)) <= 1:
            raise RuntimeError(f"{name}: p is {chance}; pass a probability from 0 to 1")
        return (_uniform_like(name, x, generator) < chance).to(dtype)
    wide = _floating(name, p, "p") is dtypes.float64
    require_broadcasts_to(name, p.shape, x.shape)
    require_between(name, p, 0, 1, "[]", "probabilities from 0 to 1")
    uniform = _uniform_like(name, x, generator, dtypes.float64 if wide else dtypes.float32)
    return with_zero_gradient((uniform < p).to(dtype), p)


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None, out: Tensor | None = None
) -> Tensor:
    """Ones and zeros. Each element of `input` is its chance of a one, unless `p` gives one chance for all."""
    dtype = None if out is None else require_tensor("bernoulli", out, "out").dtype
    blank = require_tensor("bernoulli", input).new_empty(input.shape, dtype=dtype)
    return deliver("bernoulli", _coin_flips("bernoulli", blank, input if p is None else p, generator), out)


def bernoulli_(input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with ones, each with the chance `p`, and zeros."""
    require_writable("bernoulli_", input)
    write(input, _coin_flips("bernoulli_", input, p, generator))
    return input


def _waiting_time(uniform: Tensor, rate: float) -> Tensor:
    return -1 / rate * (-uniform).log1p()


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor from the exponential distribution with the rate `lambd`."""
    name = "exponential_"
    _floating(name, input)
    rate = _positive(name, "lambd", lambd)
    return _refill(name, input, generator, lambda u: _waiting_time(u, rate))


def cauchy_(input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor from the Cauchy distribution. Half of it lies within `sigma` of the median."""
    name = "cauchy_"
    median, sigma = as_real(name, "median", median), _positive(name, "sigma", sigma)
    _floating(name, input)
    return _refill(name, input, generator, lambda u: median + sigma * (math.pi * (u - 0.5)).tan())


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with how many trials it takes to succeed, if each has the chance `p`."""
    name = "geometric_"
    if not 0 < (chance := as_real(name, "p", p)) < 1:
        raise RuntimeError(f"{name}: p is {chance}; pass a probability above 0 and below 1")
    _real(name, input)
    return _refill(name, input, generator, lambda u: (u.log() / math.log1p(-chance)).ceil())


def log_normal_(input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers whose logarithm is normal, with the given mean and standard deviation."""
    name = "log_normal_"
    dtype, mean, std = _floating(name, input), as_real(name, "mean", mean), _positive(name, "std", std)
    require_writable(name, input)
    write(input, draw_like(name, normal_p, input, dtypes.float64, generator, mean, std, False).exp().to(dtype))
    return input


def normal(
    mean: float | Tensor, std: float | Tensor = 1.0, size: Dims | None = None, *, generator: Generator | None = None,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """Normal numbers: in the shape `size`, or else in the shape that a tensor `mean` or `std` broadcasts to."""
    name, tensors = "normal", [x for x in (mean, std) if isinstance(x, Tensor)]
    if size is not None:
        parameters = as_real(name, "mean", mean), checked_std(name, as_real(name, "std", std))
        shape, dtype = shape_argument(name, (), size), chosen_dtype(name, dtypes.get_default_dtype(), options)
        return draw(name, normal_p, shape, dtype, options, generator, *parameters, True)
    if not tensors or options.keys() - {"out"}:
        raise TypeError(f"{name}: pass two numbers and a size, or a tensor for mean or std and no option but out")
    shape, dtype = broadcast(name, *[x.shape for x in tensors]), common_dtype(*tensors)
    if isinstance(std, Tensor):
        _real(name, std)
        require_between(name, std, 0, math.inf, "[]", "a std of 0 or more")
        noise = draw(name, normal_p, shape, dtype, on_device_of(std), generator, 0, 1, True) * detach(std)
    else:
        noise = draw(name, normal_p, shape, dtype, on_device_of(tensors[0]), generator, 0, checked_std(name, std), True)
    sample = noise + (detach(mean) if isinstance(mean, Tensor) else mean)
    return deliver(name, with_zero_gradient(sample, mean, std), options.get("out"))


@primitive(
    OPAQUE,
    shape=lambda weights, uniform: like(uniform, (*batch_shape(1, weights, uniform), uniform.shape[-1]), np.int64),
)
def invert_distribution_p(weights: Array, uniform: Array) -> Array:
    """For each row, the first category at which the cumulative probability reaches each uniform number."""
    cumulative = weights.cumsum(-1)
    cumulative = cumulative / cumulative[..., -1:]
    if weights.shape[-1] * uniform.shape[-1] > 512 or weights.size <= weights.shape[-1] ** 2:
        return searchsorted_p.body(cumulative, uniform, "left")
    # A search costs a call for each row, so short rows are quicker to count. No uniform number reaches the last sum.
    passed = np.zeros((*np.broadcast_shapes(weights.shape[:-1], uniform.shape[:-1]), uniform.shape[-1]), np.int64)
    for category in range(weights.shape[-1] - 1):
        passed = passed + (cumulative[..., category, None] < uniform)
    return passed


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """Positions drawn from a vector of weights, or from each row of a matrix of them.

    Without replacement, positions of weight 0 come only once all the others are used up.
    """
    name = "multinomial"
    count = as_int(name, "num_samples", num_samples)
    if not require_tensor(name, input).is_floating_point() or input.ndim not in (1, 2) or not input.shape[-1]:
        raise RuntimeError(f"{name}: got {input.dtype} of shape {list(input.shape)}; pass a vector or matrix of floats")
    if count < 1 or (count > input.shape[-1] and not replacement):
        raise RuntimeError(
            f"{name}: cannot draw {count} of {input.shape[-1]} categories; pass a num_samples of at least 1, and "
            "replacement=True to draw more than there are"
        )
    weights = widened(detach(input))
    require_between(name, weights, 0, math.inf, "[)", "finite weights of 0 or more")
    require_between(name, weights.amax(-1), 0, math.inf, "(]", "a positive weight in each row")
    if replacement and count > 1:
        uniform = draw(
            name, uniform_p, (*input.shape[:-1], count), dtypes.float64, on_device_of(input), generator, 0, 1
        )
        return deliver(name, bind(invert_distribution_p, weights, uniform), out)
    # A race: each category arrives after an exponential wait, at a rate that is its weight.
    speeds = weights / _waiting_time(_uniform_like(name, weights, generator), 1).to(weights.dtype)
    return deliver(name, speeds.argmax(-1, True) if count == 1 else speeds.topk(count).indices, out)


@primitive(OPAQUE, shape=lambda seed, _, *parameters: like(seed, batch_shape(0, *parameters), np.float64), batch=LOOP)
def numpy_sample_p(seed: Array, distribution: str, *parameters: Array) -> Array:
    return np.asarray(getattr(np.random.default_rng(seed.view(np.uint64)), distribution)(*parameters), np.float64)


def _by_rejection(name: str, generator: Generator | None, *parameters: Tensor) -> Tensor:
    """A rejection sampler cannot say how many numbers it will need, so draw only a seed, and let NumPy sample."""
    seed = draw(name, randint_p, (2,), dtypes.int64, on_device_of(parameters[0]), generator, 0, 1 << 64, True)
    return bind(numpy_sample_p, seed, name, *parameters)


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts drawn from Poisson distributions with the rates in `input`."""
    dtype = _floating("poisson", input)
    require_between("poisson", input, 0, 9e18, "[)", "rates from 0 to 9e18")
    return with_zero_gradient(_by_rejection("poisson", generator, input.double()).to(dtype), input)


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials, each with the chance `prob`."""
    name = "binomial"
    dtype, _ = _floating(name, count, "count"), _floating(name, prob, "prob")
    broadcast(name, count.shape, prob.shape)
    require_between(name, count, 0, 9e18, "[)", "counts from 0 to 9e18")
    require_between(name, prob, 0, 1, "[]", "probabilities from 0 to 1")
    return _by_rejection(name, generator, count.long(), prob.double()).to(dtype)


def _no_second_derivative(grad: Tensor) -> Tensor:
    raise NotImplementedError("standard_gamma: a sample has only a first derivative; detach it, or its gradient")


@primitive(MAP, a=_no_second_derivative)
def gamma_slope_p(a: Array, x: Array, digamma: Array) -> Array:
    """How a sample `x` moves with the concentration `a` at a fixed quantile: -(dCDF/da) / density.

    That is the derivative of the CDF's power series, which takes some 8 sqrt(a) terms. For a large `a` it is an
    expansion around the normal limit. `digamma` is that of `a + 1`.
    """
    ratio, is_large = x / a, a > 1000
    limit = np.where(ratio == 1, 1, ratio * np.log(ratio) / (ratio - 1)) * (1 + 1 / (6 * a))
    term, factor = np.where(is_large, 0, ratio), digamma - np.log(x)
    total, n = term * factor, 0
    while (term > 1e-12 * ratio).any():
        n += 1
        term, factor = term * x / (a + n), factor + 1 / (a + n)
        total = total + term * factor
    return np.where(is_large, limit, total)


def _gamma_rule(grad: Tensor, a: Tensor, sample: Tensor) -> Tensor:
    wide = a.double()
    return grad * bind(gamma_slope_p, wide, sample.double(), (detach(wide) + 1).digamma()).to(a.dtype)


@primitive(MAP, a=_gamma_rule)
def reparameterised_p(a: Array, sample: Array) -> Array:
    return np.broadcast_arrays(a, sample)[1].copy()


def standard_gamma(concentration: Tensor, generator: Generator | None = None) -> Tensor:
    """Draws from gamma distributions of rate 1. They are never 0, and a gradient flows to `concentration`."""
    name = "standard_gamma"
    dtype = _floating(name, concentration, "concentration")
    require_between(name, concentration, 0, math.inf, "[)", "finite concentrations of 0 or more")
    sample = _by_rejection(name, generator, concentration.double()).clamp(min=dtypes.finfo(dtype).tiny)
    return bind(reparameterised_p, concentration, sample.to(dtype))
