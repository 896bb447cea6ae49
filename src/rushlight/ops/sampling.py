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
from ..core.primitive import CONSTANT, LOOP, POINTWISE, primitive
from ..core.promotion import common_dtype
from ..core.tensor import Array, Tensor
from .create import OutOptions, chosen_dtype, finish, shape_argument
from .generator import Generator
from .pointwise import as_real, with_zero_gradient
from .random import Recipe, draw, draw_like, fill_randomly, normal_recipe
from .reduce import require_all, widened
from .unique import search_rows

__all__ = ["bernoulli", "binomial", "multinomial", "normal", "poisson"]


def _from_uniform(dtype: dtypes.dtype, transform: Callable[[Array], Array], *, wide: bool = True) -> Recipe:
    return lambda generator, count: transform(generator._uniform(count, wide=wide)).astype(dtype._numpy, copy=False)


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


def _coin_flips(name: str, like: Tensor, p: float | Tensor, generator: Generator | None) -> Tensor:
    dtype = _real(name, like)
    if not isinstance(p, Tensor):
        if not 0 <= (chance := as_real(name, "p", p)) <= 1:
            raise RuntimeError(f"{name}: p is {chance}; pass a probability from 0 to 1")
        return draw_like(name, like, generator, _from_uniform(dtype, lambda u: u < chance))
    wide = _floating(name, p, "p") is dtypes.float64
    require_broadcasts_to(name, p.shape, like.shape)
    require_all(name, p, lambda p: (p >= 0) & (p <= 1), "probabilities from 0 to 1")
    uniform = draw_like(name, like, generator, lambda generator, count: generator._uniform(count, wide=wide))
    return with_zero_gradient((uniform < p).to(dtype), p)


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None, out: Tensor | None = None
) -> Tensor:
    """Ones and zeros. Each element of `input` is its chance of a one, unless `p` gives one chance for all."""
    dtype = None if out is None else require_tensor("bernoulli", out, "out").dtype
    like = require_tensor("bernoulli", input).new_empty(input.shape, dtype=dtype)
    return deliver("bernoulli", _coin_flips("bernoulli", like, input if p is None else p, generator), out)


def bernoulli_(input: Tensor, p: float | Tensor = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with ones, each with the chance `p`, and zeros."""
    require_writable("bernoulli_", input)
    write(input, _coin_flips("bernoulli_", input, p, generator))
    return input


def _exponential(dtype: dtypes.dtype, rate: float) -> Recipe:
    return _from_uniform(dtype, lambda u: -1 / rate * np.log1p(-u))


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor from the exponential distribution with the rate `lambd`."""
    name = "exponential_"
    return fill_randomly(name, input, generator, _exponential(_floating(name, input), _positive(name, "lambd", lambd)))


def cauchy_(input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor from the Cauchy distribution. Half of it lies within `sigma` of the median."""
    name = "cauchy_"
    median, sigma = as_real(name, "median", median), _positive(name, "sigma", sigma)
    recipe = _from_uniform(_floating(name, input), lambda u: median + sigma * np.tan(math.pi * (u - 0.5)))
    return fill_randomly(name, input, generator, recipe)


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with how many trials it takes to succeed, if each has the chance `p`."""
    name = "geometric_"
    if not 0 < (chance := as_real(name, "p", p)) < 1:
        raise RuntimeError(f"{name}: p is {chance}; pass a probability above 0 and below 1")
    recipe = _from_uniform(_real(name, input), lambda u: np.ceil(np.log(u) / math.log1p(-chance)))
    return fill_randomly(name, input, generator, recipe)


def log_normal_(input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None) -> Tensor:
    """Fill the tensor with numbers whose logarithm is normal, with the given mean and standard deviation."""
    name = "log_normal_"
    dtype, mean, std = _floating(name, input), as_real(name, "mean", mean), _positive(name, "std", std)

    def recipe(generator: Generator, count: int) -> Array:
        return np.exp(generator._normal_one_by_one(count) * std + mean).astype(dtype._numpy)

    return fill_randomly(name, input, generator, recipe)


def normal(
    mean: float | Tensor, std: float | Tensor = 1.0, size: Dims | None = None, *, generator: Generator | None = None,
    **options: Unpack[OutOptions],
) -> Tensor:  # fmt: skip
    """Normal numbers: in the shape `size`, or else in the shape that a tensor `mean` or `std` broadcasts to."""
    name, tensors = "normal", [x for x in (mean, std) if isinstance(x, Tensor)]
    if size is not None:
        center, scale = as_real(name, "mean", mean), as_real(name, "std", std)
        recipe = normal_recipe(name, chosen_dtype(name, dtypes.get_default_dtype(), options), center, scale)
        return finish(name, draw(name, shape_argument(name, (), size), generator, recipe), options)
    if not tensors or options.keys() - {"out"}:
        raise TypeError(f"{name}: pass two numbers and a size, or a tensor for mean or std and no option but out")
    shape, dtype = broadcast(name, *[x.shape for x in tensors]), common_dtype(*tensors)
    if isinstance(std, Tensor):
        _real(name, std)
        require_all(name, std, lambda std: std >= 0, "a std of 0 or more")
        noise = draw(name, shape, generator, normal_recipe(name, dtype, 0, 1)) * detach(std)
    else:
        noise = draw(name, shape, generator, normal_recipe(name, dtype, 0, as_real(name, "std", std)))
    sample = noise + (detach(mean) if isinstance(mean, Tensor) else mean)
    return deliver(name, with_zero_gradient(sample, mean, std), options.get("out"))


@primitive(CONSTANT)
def _invert_distribution(weights: Array, uniform: Array) -> Array:
    """For each row, the first category at which the cumulative probability reaches each uniform number."""
    cumulative = weights.cumsum(-1)
    return search_rows.function(cumulative / cumulative[..., -1:], uniform, "left")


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
    require_all(name, weights, lambda w: (w >= 0) & (w < math.inf), "finite weights of 0 or more")
    require_all(name, weights.amax(-1), lambda w: w > 0, "a positive weight in each row")
    if replacement and count > 1:
        uniform = draw(name, (*input.shape[:-1], count), generator, _from_uniform(dtypes.float64, np.asarray))
        return deliver(name, bind(_invert_distribution, weights, uniform), out)
    # A race: each category arrives after an exponential wait, at a rate that is its weight.
    speeds = weights / draw_like(name, weights, generator, _exponential(weights.dtype, 1))
    return deliver(name, speeds.argmax(-1, True) if count == 1 else speeds.topk(count).indices, out)


@primitive(CONSTANT, batch=LOOP)
def _numpy_sample(seed: Array, distribution: str, *parameters: Array) -> Array:
    return np.asarray(getattr(np.random.default_rng(seed), distribution)(*parameters))


def _by_rejection(name: str, generator: Generator | None, *parameters: Tensor) -> Tensor:
    """A rejection sampler cannot say how many numbers it will need, so draw only a seed, and let NumPy sample."""
    seed = draw(name, (2,), generator, lambda generator, count: generator._words(count, wide=True))
    return bind(_numpy_sample, seed, name, *parameters)


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts drawn from Poisson distributions with the rates in `input`."""
    dtype = _floating("poisson", input)
    require_all("poisson", input, lambda rate: (rate >= 0) & (rate < 9e18), "rates from 0 to 9e18")
    return with_zero_gradient(_by_rejection("poisson", generator, input.double()).to(dtype), input)


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials, each with the chance `prob`."""
    name = "binomial"
    dtype, _ = _floating(name, count, "count"), _floating(name, prob, "prob")
    broadcast(name, count.shape, prob.shape)
    require_all(name, count, lambda count: (count >= 0) & (count < 9e18), "counts from 0 to 9e18")
    require_all(name, prob, lambda p: (p >= 0) & (p <= 1), "probabilities from 0 to 1")
    return _by_rejection(name, generator, count.long(), prob.double()).to(dtype)


def _no_second_derivative(grad: Tensor) -> Tensor:
    raise NotImplementedError("standard_gamma: a sample has only a first derivative; detach it, or its gradient")


@primitive(POINTWISE, a=_no_second_derivative)
def _gamma_slope(a: Array, x: Array, digamma: Array) -> Array:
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
    return grad * bind(_gamma_slope, wide, sample.double(), (detach(wide) + 1).digamma()).to(a.dtype)


@primitive(POINTWISE, a=_gamma_rule)
def _reparameterised(a: Array, sample: Array) -> Array:
    return np.broadcast_arrays(a, sample)[1].copy()


def standard_gamma(concentration: Tensor, generator: Generator | None = None) -> Tensor:
    """Draws from gamma distributions of rate 1. They are never 0, and a gradient flows to `concentration`."""
    name = "standard_gamma"
    dtype = _floating(name, concentration, "concentration")
    require_all(name, concentration, lambda a: (a >= 0) & (a < math.inf), "finite concentrations of 0 or more")
    sample = _by_rejection(name, generator, concentration.double()).clamp(min=dtypes.finfo(dtype).tiny)
    return bind(_reparameterised, concentration, sample.to(dtype))
