# ruff: noqa: RUF012
"""Families on the real line and on intervals of it, sampled by shifting and scaling a standard draw."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core.attributes import Size
from ..core.dtypes import finfo
from ..core.tensor import Tensor
from ..ops.like import full_like, zeros_like
from . import constraints
from ._gamma import Chi2
from .constraints import Constraint
from .distribution import Distribution, ExponentialFamily
from .utils import broadcast_all

__all__ = ["Cauchy", "Exponential", "Laplace", "Normal", "StudentT", "Uniform"]

LOG_TAU = math.log(math.tau)


class _LocationScale(Distribution):
    """The distribution of `loc + scale * z`, for a standard `z` that is symmetric about 0."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive}
    support = constraints.real
    has_rsample = True
    loc: Tensor
    scale: Tensor

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.loc + self._standard_sample(self._extended_shape(sample_shape)) * self.scale

    def _standard_sample(self, shape: Size) -> Tensor:
        raise NotImplementedError

    def _standardized(self, value: Tensor) -> Tensor:
        return (self._checked(value) - self.loc) / self.scale


class Normal(_LocationScale, ExponentialFamily):
    """The bell curve with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def _standard_sample(self, shape: Size) -> Tensor:
        return self.loc.new_empty(shape).normal_()

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * (self._standardized(value).square() + LOG_TAU) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (self._standardized(value) * -math.sqrt(0.5)).erfc()  # 1 + erf would round the left tail to 0

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * (2 * value - 1).erfinv()

    def entropy(self) -> Tensor:
        return 0.5 * (1 + LOG_TAU) + self.scale.log()


class Laplace(_LocationScale):
    """Two exponential tails that fall away from `loc`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def _standard_sample(self, shape: Size) -> Tensor:
        uniform = self.loc.new_empty(shape).uniform_(finfo(self.loc.dtype).eps - 1, 1)
        return -uniform.sign() * (-uniform.abs()).log1p()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardized(value)
        tail = 0.5 * z.where(z < 0, -z).exp()  # `abs` would have no slope at the centre
        return tail.where(z < 0, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        distance = (2 * value.where(value < 0.5, 1 - value)).log()
        return self.loc + self.scale * distance.where(value < 0.5, -distance)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


class Cauchy(_LocationScale):
    """The ratio of two normals, whose tails are too heavy for a mean. Half of it lies within `scale` of `loc`."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return full_like(self.loc, math.inf)

    def _standard_sample(self, shape: Size) -> Tensor:
        return self.loc.new_empty(shape).cauchy_()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardized(value).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 + self._standardized(value).atan() / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()


class StudentT(_LocationScale):
    """A normal whose variance is itself uncertain. The fewer degrees of freedom `df`, the heavier the tails."""

    arg_constraints = {"df": constraints.positive, "loc": constraints.real, "scale": constraints.positive}

    def __init__(
        self, df: Tensor | float, loc: Tensor | float = 0.0, scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        self.df, self.loc, self.scale = broadcast_all(df, loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc.where(self.df > 1, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df - 2).where(self.df > 2, 1)
        return finite.where(self.df > 2, math.inf).where(self.df > 1, math.nan)

    def _standard_sample(self, shape: Size) -> Tensor:
        normal = self.df.new_empty(shape).normal_()
        return normal * (Chi2(self.df.expand(shape), validate_args=False).rsample() / self.df).rsqrt()

    def _log_area(self) -> Tensor:
        half = self.df / 2
        return self.scale.log() + 0.5 * (math.pi * self.df).log() + half.lgamma() - (half + 0.5).lgamma()

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * (self.df + 1) * (self._standardized(value).square() / self.df).log1p() - self._log_area()

    def entropy(self) -> Tensor:
        half = self.df / 2
        return self._log_area() + (half + 0.5) * ((half + 0.5).digamma() - half.digamma())


class Uniform(Distribution):
    """An equal density from `low` up to, but not at, `high`."""

    has_rsample = True

    def __init__(self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)

    @property
    def arg_constraints(self) -> dict[str, Constraint]:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}

    @constraints.dependent_property
    def support(self) -> Constraint:
        return constraints.interval(self.low, self.high)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def mode(self) -> Tensor:
        return self.low * math.nan

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.low + self.low.new_empty(self._extended_shape(sample_shape)).uniform_() * (self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        inside = (self.low <= self._checked(value)) & (self.high > value)
        return (-(self.high - self.low).log()).where(inside, -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        return ((self._checked(value) - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        return self.low + value * (self.high - self.low)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class Exponential(ExponentialFamily):
    """The wait for an event that happens `rate` times in a unit of time."""

    arg_constraints = {"rate": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate.reciprocal()

    @property
    def mode(self) -> Tensor:
        return zeros_like(self.rate)

    @property
    def variance(self) -> Tensor:
        return self.mean.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.rate.new_empty(self._extended_shape(sample_shape)).exponential_() / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        return self.rate.log() - self.rate * self._checked(value)

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * self._checked(value)).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()
