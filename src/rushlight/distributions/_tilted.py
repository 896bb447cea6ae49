# ruff: noqa: RUF012
"""Families with a parameter that bends a simpler one. At 0 their formulas are 0 / 0, and a series takes over."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..core.tensor import Tensor
from ..ops.compare import where
from . import constraints
from ._counts import Trials
from .constraints import Constraint
from .distribution import Distribution, ExponentialFamily
from .utils import _weighted, broadcast_all

__all__ = ["ContinuousBernoulli", "GeneralizedPareto"]

_Formula = Callable[[Tensor], Tensor]
_SMALL = 1e-4  # below this, four terms of a series are exact in float64


def _patched(x: Tensor, is_small: Tensor, formula: _Formula, series: _Formula) -> Tensor:
    """Each function sees only what it is good for, so that no NaN reaches the gradient."""
    return where(is_small, series(x.where(is_small, 0)), formula(x.where(~is_small, 1)))


def _log1p_ratio(x: Tensor) -> Tensor:
    return _patched(x, x.abs() < _SMALL, lambda x: x.log1p() / x, lambda x: 1 - x / 2 + x**2 / 3 - x**3 / 4)


def _expm1_ratio(x: Tensor) -> Tensor:
    return _patched(x, x.abs() < _SMALL, lambda x: x.expm1() / x, lambda x: 1 + x / 2 + x**2 / 6 + x**3 / 24)


class GeneralizedPareto(Distribution):
    """The excess over `loc` in a tail: exponential at `concentration` 0, a power law above it, and bounded below it."""

    arg_constraints = {"loc": constraints.real, "scale": constraints.positive, "concentration": constraints.real}
    has_rsample = True

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @constraints.dependent_property
    def support(self) -> Constraint:
        end = self.loc - self.scale / self.concentration
        return constraints.interval(self.loc, end.where(self.concentration < 0, math.inf))

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale / (1 - self.concentration).where(self.concentration < 1, math.nan)

    @property
    def mode(self) -> Tensor:
        c = self.concentration
        return self.loc - self.scale / c.where(c < -1, math.inf)  # below -1 the density rises to its end

    @property
    def variance(self) -> Tensor:
        c = self.concentration
        return (self.scale / (1 - c)).square() / (1 - 2 * c).where(c < 0.5, math.nan)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(self.loc.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_survival_function(self, value: Tensor) -> Tensor:
        """The logarithm of the chance of a draw above each value."""
        z = (self._checked(value) - self.loc) / self.scale
        return -z * _log1p_ratio(self.concentration * z)

    def log_prob(self, value: Tensor) -> Tensor:
        return _weighted(1 + self.concentration, self.log_survival_function(value)) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def log_cdf(self, value: Tensor) -> Tensor:
        """The logarithm of `cdf`."""
        return self.cdf(value).log()

    def icdf(self, value: Tensor) -> Tensor:
        c, wait = self.concentration, -(-value).log1p()
        excess = _patched(
            c, c.abs() < _SMALL, lambda c: (c * wait).expm1() / c, lambda c: wait * _expm1_ratio(c * wait)
        )
        return self.loc + self.scale * excess

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1


class ContinuousBernoulli(Trials, ExponentialFamily):
    """A number from 0 to 1 whose density is in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    Series stand in for the formulas where `probs` lies between the `lims`.
    """

    support = constraints.unit_interval
    has_rsample = True

    def __init__(
        self, probs: Tensor | float | None = None, logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501), validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        self._lims = lims
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)

    def _of_logits(self, formula: _Formula, series: _Formula) -> Tensor:
        """In float64, since just outside the `lims` the formulas lose half their digits."""
        is_flat = ((self.probs > self._lims[0]) & (self.probs <= self._lims[1])) | (self.logits == 0)
        return _patched(self.logits.double(), is_flat, formula, series).to(self.logits.dtype)

    def _log_area(self) -> Tensor:
        """The logarithm of the integral of `exp(logits * x)`."""
        return self._of_logits(
            lambda t: t.relu() + _expm1_ratio(-t.abs()).log(), lambda t: t / 2 + t**2 / 24 - t**4 / 2880
        )

    @property
    def mean(self) -> Tensor:
        return self._of_logits(lambda t: 0.5 + 0.5 / (t / 2).tanh() - 1 / t, lambda t: 0.5 + t / 12 - t**3 / 720)

    @property
    def variance(self) -> Tensor:
        return self._of_logits(
            lambda t: t**-2 + (1 - (t / 2).tanh() ** -2) / 4, lambda t: 1 / 12 - t**2 / 240 + t**4 / 6048
        )

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(self.logits.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_prob(self, value: Tensor) -> Tensor:
        return self.logits * self._checked(value) - self._log_area()

    def cdf(self, value: Tensor) -> Tensor:
        x = self._checked(value).clamp(0, 1)
        return self._of_logits(
            lambda t: (t.relu() * (x - 1)).exp() * (-t.abs() * x).expm1() / (-t.abs()).expm1(),
            lambda t: x + t * x * (x - 1) * (0.5 + t * (2 * x - 1) / 12),
        )

    def icdf(self, value: Tensor) -> Tensor:
        def formula(t: Tensor) -> Tensor:
            """A rising density is mirrored, so that nothing overflows."""
            falling = (value.where(t < 0, 1 - value.double()) * (-t.abs()).expm1()).log1p() / -t.abs()
            return falling.where(t < 0, 1 - falling).clamp(0, 1)

        return self._of_logits(formula, lambda t: value + t * value * (1 - value) * (0.5 + t * (1 - 2 * value) / 6))

    def entropy(self) -> Tensor:
        return self._log_area() - self.logits * self.mean
