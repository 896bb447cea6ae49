"""The Kullback-Leibler divergence: the mean, under `p`, of `p.log_prob - q.log_prob`."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import TypeVar, cast

from ..core.tensor import Tensor
from ..ops.join import stack
from ..ops.like import full_like
from ._categorical import Categorical, OneHotCategorical
from ._compound import Independent, TransformedDistribution
from ._continuous import LOG_TAU, Cauchy, Exponential, Laplace, Normal, Uniform
from ._counts import Bernoulli, Binomial, Geometric, Poisson, Trials
from ._derived import Gumbel, HalfCauchy, HalfNormal, Pareto
from ._gamma import Beta, Dirichlet, Gamma, log_beta, mean_log_share
from ._matrices import Wishart
from ._multivariate import Gaussian
from ._tilted import ContinuousBernoulli
from .distribution import Distribution, ExponentialFamily
from .utils import _sum_rightmost, _weighted, broadcast_all, euler_constant

__all__ = ["kl_divergence", "register_kl"]

_Formula = Callable[[Distribution, Distribution], Tensor]
_Function = TypeVar("_Function", bound=Callable[..., Tensor])
_KL_REGISTRY: dict[tuple[type, type], _Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Function], _Function]:
    """A decorator that makes a function of `p` and `q` the divergence of these two classes, and their subclasses."""
    for kind in (type_p, type_q):
        if not isinstance(kind, type):
            raise TypeError(f"register_kl: got {kind!r}; pass classes")

    def register(formula: _Function) -> _Function:
        _KL_REGISTRY[type_p, type_q] = cast(_Formula, formula)
        _formula_for.cache_clear()
        return formula

    return register


@functools.cache
def _formula_for(p: type, q: type) -> _Formula:
    pairs = [(a, b) for a in p.__mro__ for b in q.__mro__ if (a, b) in _KL_REGISTRY]
    if not pairs:
        raise _unknown(p, q)
    closest_to_p, closest_to_q = pairs[0], min(pairs, key=lambda pair: q.__mro__.index(pair[1]))
    if _KL_REGISTRY[closest_to_p] is not _KL_REGISTRY[closest_to_q]:
        names = f"{closest_to_p[0].__name__}, {closest_to_q[1].__name__}"
        message = f"kl_divergence: two formulas fit {p.__name__} and {q.__name__}; settle it with register_kl({names})"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return _KL_REGISTRY[closest_to_p]


def _unknown(p: type, q: type, reason: str = "") -> NotImplementedError:
    pair = f"{p.__name__} and {q.__name__}{reason}"
    return NotImplementedError(f"kl_divergence: no formula for {pair}; add one with register_kl")


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The divergence of each `p` from its `q`, by the formula that is registered for the closest classes."""
    kinds: tuple[type, type] = type(p), type(q)
    return _formula_for(*kinds)(p, q)


def _register_each(ps: list[type[Distribution]], qs: list[type[Distribution]]) -> Callable[[_Function], _Function]:
    def register(formula: _Function) -> _Function:
        for p in ps:
            for q in qs:
                register_kl(p, q)(formula)
        return formula

    return register


# Distributions that are made of others.


@register_kl(ExponentialFamily, ExponentialFamily)
def _exponential_families(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise _unknown(type(p), type(q))
    return p._expected_exponent(p) - p._expected_exponent(q)


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise _unknown(type(p), type(q), " that reinterpret different dims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape or not all(t.bijective for t in p.transforms):
        raise _unknown(type(p), type(q), " that do not go through the same bijections")
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(HalfNormal, HalfNormal)
@register_kl(HalfCauchy, HalfCauchy)
def _folded(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


# Discrete families.


def _impossible(p: Trials, q: Trials) -> Tensor:
    """Where `q` rules out an outcome that `p` allows. Clamped logits hide that, and rounded probs invent it."""
    ruled_out = (q.probs == 0) & (p.probs != 0) | (q.probs == 1) & (p.probs != 1)
    return ruled_out & (q._given == "probs")


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Trials, q: Trials) -> Tensor:
    outcomes = p.probs, 1 - p.probs
    return (p._log_chance(*outcomes) - q._log_chance(*outcomes)).masked_fill(_impossible(p, q), math.inf)


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise _unknown(type(p), type(q), " where the second has more trials")
    return _weighted(p.total_count, _one_trial(p, q)).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    terms = _weighted(p.probs, p.logits) - _weighted(p.probs, q.logits)
    return terms.masked_fill((q.probs == 0) & (p.probs != 0) & (q._given == "probs"), math.inf).sum(-1)


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return p.rate.xlogy(p.rate) - p.rate.xlogy(q.rate) + q.rate - p.rate


@register_kl(Bernoulli, Poisson)
def _bernoulli_from_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs.xlogy(q.rate) - p.entropy()


# Continuous families. The divergence is `-entropy(p) - mean(log q)`, and each `q` asks for only a few means under `p`.


def _mean_log(p: Distribution) -> Tensor:
    """The mean of `log(x)`."""
    match p:
        case Gamma():
            return p.concentration.digamma() - p.rate.log()
        case Exponential():
            return -euler_constant - p.rate.log()
        case Beta():
            return mean_log_share(p._dirichlet.concentration)[..., 0]
        case Pareto():
            return p.scale.log() + 1 / p.alpha
    assert isinstance(p, Uniform)
    return _mean_log_between(p.low, p.high)


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (high.xlogy(high) - low.xlogy(low)) / (high - low) - 1


def _log_mean_decay(p: Distribution, rate: Tensor) -> Tensor:
    """The logarithm of the mean of `exp(-rate * x)`."""
    match p:
        case Gamma():
            return -p.concentration * (rate / p.rate).log1p()
        case Exponential():
            return -(rate / p.rate).log1p()
        case Normal():
            return (rate * p.scale).square() / 2 - rate * p.loc
        case Gumbel():
            return (1 + rate * p.scale).lgamma() - rate * p.loc
    assert isinstance(p, Uniform)
    width = rate * (p.high - p.low)
    return (-(-width).expm1() / width).log() - rate * p.low


def _within(p: Distribution, q: Distribution, divergence: Tensor) -> Tensor:
    """The divergence where the support of `q` holds that of `p`, and infinity elsewhere."""
    (low, high), (floor, ceiling) = (
        (getattr(d.support, "lower_bound", -math.inf), getattr(d.support, "upper_bound", math.inf)) for d in (p, q)
    )
    divergence, low, high, floor, ceiling = broadcast_all(divergence, low, high, floor, ceiling)
    return divergence.masked_fill((low < floor) | (high > ceiling), math.inf)


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return 0.5 * (ratio.square() + ((p.loc - q.loc) / q.scale).square() - 1) - ratio.log()


@_register_each([Beta, ContinuousBernoulli, Exponential, Gamma, Gumbel, Laplace, Pareto, Uniform], [Normal])
def _from_normal(p: Distribution, q: Normal) -> Tensor:
    return 0.5 * ((p.variance + (p.mean - q.loc).square()) / q.variance + LOG_TAU) + q.scale.log() - p.entropy()


@_register_each([Beta, ContinuousBernoulli, Exponential, Gamma, Pareto, Uniform], [Exponential])
def _from_exponential(p: Distribution, q: Exponential) -> Tensor:
    return _within(p, q, q.rate * p.mean - q.rate.log() - p.entropy())


@_register_each([Beta, Exponential, Gamma, Pareto, Uniform], [Gamma])
def _from_gamma(p: Distribution, q: Gamma) -> Tensor:
    a = q.concentration
    return _within(p, q, a.lgamma() - a * q.rate.log() - (a - 1) * _mean_log(p) + q.rate * p.mean - p.entropy())


@_register_each([Exponential, Gamma, Gumbel, Normal, Uniform], [Gumbel])
def _from_gumbel(p: Distribution, q: Gumbel) -> Tensor:
    decay = (q.loc / q.scale + _log_mean_decay(p, 1 / q.scale)).exp()
    return q.scale.log() + (p.mean - q.loc) / q.scale + decay - p.entropy()


@_register_each([Pareto, Uniform], [Pareto])
def _from_pareto(p: Distribution, q: Pareto) -> Tensor:
    return _within(p, q, (q.alpha + 1) * _mean_log(p) - q.alpha * q.scale.log() - q.alpha.log() - p.entropy())


@_register_each([Beta, ContinuousBernoulli, Uniform], [Uniform])
def _from_uniform(p: Distribution, q: Uniform) -> Tensor:
    return _within(p, q, q.entropy() - p.entropy())


@_register_each([Beta, ContinuousBernoulli, Uniform], [ContinuousBernoulli])
def _from_continuous_bernoulli(p: Distribution, q: ContinuousBernoulli) -> Tensor:
    return _within(p, q, q._log_area() - q.logits * p.mean - p.entropy())


@register_kl(Uniform, Beta)
def _uniform_from_beta(p: Uniform, q: Beta) -> Tensor:
    a, mean_logs = q._dirichlet.concentration, stack([_mean_log(p), _mean_log_between(1 - p.high, 1 - p.low)], -1)
    return _within(p, q, log_beta(a) - ((a - 1) * mean_logs).sum(-1) - p.entropy())


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(Normal, Laplace)
def _normal_from_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (math.sqrt(2) * p.scale)
    mean_distance = math.sqrt(2) * p.scale * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    return (2 * q.scale).log() + mean_distance / q.scale - p.entropy()


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)).log1p()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    a, b = p.concentration, q.concentration
    return log_beta(b) - log_beta(a) + ((a - b) * mean_log_share(a)).sum(-1)


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


@register_kl(Gaussian, Gaussian)
def _gaussians(p: Gaussian, q: Gaussian) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"kl_divergence: the vectors have {p.event_shape[0]} and {q.event_shape[0]} elements; match them"
        )
    offset, root = p.loc - q.loc, p._root()
    # The trace of precision(q) @ covariance(p) is the sum of the squared distances of the columns of its root.
    columns = root.reshape((1,) * (offset.ndim + 1 - root.ndim) + root.shape).movedim(-1, 0)
    spread = q._mahalanobis(columns).sum(0)
    return q._half_log_det() - p._half_log_det() + 0.5 * (spread + q._mahalanobis(offset) - p.event_shape[0])


@register_kl(Wishart, Wishart)
def _wisharts(p: Wishart, q: Wishart) -> Tensor:
    return p._cross_entropy(q) - p.entropy()


@_register_each([Exponential, Gamma, Gumbel, Laplace, Normal, Pareto], [ContinuousBernoulli])
@_register_each([Gumbel, Laplace, Normal], [Beta, Exponential, Gamma, Pareto, Uniform])
@_register_each([Exponential, Gamma], [Beta, Pareto, Uniform])
@_register_each([Pareto], [Beta, Uniform])
@_register_each([Beta, ContinuousBernoulli], [Pareto])
@_register_each([Poisson], [Bernoulli, Binomial])
def _beyond_the_support(p: Distribution, q: Distribution) -> Tensor:
    return full_like(broadcast_all(p.mean, q.mean)[0], math.inf)
