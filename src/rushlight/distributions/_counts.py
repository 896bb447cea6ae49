# ruff: noqa: RUF012
"""Families that count: successes, failures and arrivals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from ..autograd.modes import no_grad
from ..core.attributes import Size
from ..core.dtypes import finfo
from ..core.tensor import Tensor
from ..nn.functional import logsigmoid
from ..ops.create import arange
from ..ops.sampling import binomial, poisson, standard_gamma
from . import constraints
from .constraints import Constraint
from .distribution import Distribution, ExponentialFamily
from .utils import _weighted, broadcast_all, lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Bernoulli", "Binomial", "Geometric", "NegativeBinomial", "Poisson"]


def the_one_given(owner: Distribution, **options: Tensor | float | None) -> tuple[str, Tensor]:
    """The name and value of the only option that is not None."""
    given = {name: value for name, value in options.items() if value is not None}
    if len(given) != 1:
        got = " and ".join(given) or "none"
        raise ValueError(f"{type(owner).__name__}: pass exactly one of {', '.join(options)}; got {got}")
    name, value = given.popitem()
    return name, broadcast_all(value)[0]


def enumerated(owner: Distribution, values: Tensor, expand: bool) -> Tensor:
    """A list of events, with room for the batch dims after the first."""
    values = values.reshape(len(values), *[1] * len(owner.batch_shape), *owner.event_shape)
    return values.expand(owner._extended_shape([len(values)])) if expand else values


class ProbsOrLogits(Distribution):
    """A family that is given one of the two. Subclasses written for PyTorch use these members by name."""

    _given: str

    @lazy_property
    def _param(self) -> Tensor:
        return cast(Tensor, getattr(self, self._given))

    def _new(self, *args: object) -> Tensor:
        return self._param.new(*args)


class Trials(ProbsOrLogits):
    """A family built on trials whose chance of success is given as `probs`, or as the log-odds `logits`."""

    arg_constraints = {"probs": constraints.unit_interval, "logits": constraints.real}

    def _set_chance(self, probs: Tensor | float | None, logits: Tensor | float | None) -> Size:
        """Keep the one that is given, and return the shape of the batch."""
        self._given, chance = the_one_given(self, probs=probs, logits=logits)
        setattr(self, self._given, chance)
        return chance.shape

    @lazy_property
    def probs(self) -> Tensor:
        """The chance of a success."""
        return logits_to_probs(self.logits, is_binary=True)

    @lazy_property
    def logits(self) -> Tensor:
        """The log-odds of a success."""
        return probs_to_logits(self.probs, is_binary=True)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return self.batch_shape

    def _log_chance(self, successes: Tensor, failures: Tensor) -> Tensor:
        """The log-probability of one sequence of outcomes."""
        return _weighted(successes, logsigmoid(self.logits)) + _weighted(failures, logsigmoid(-self.logits))


class Bernoulli(Trials, ExponentialFamily):
    """One trial: 1 for a success, and 0 for a failure."""

    support = constraints.boolean
    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | float | None = None, logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_chance(self._checked(value), 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return enumerated(self, arange(2, dtype=self.probs.dtype, device=self.probs.device), expand)


class Geometric(Trials):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self, probs: Tensor | float | None = None, logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)

    def _validate_parameters(self) -> None:
        super()._validate_parameters()
        if self._given == "probs":
            self._require_within(constraints.positive, "probs", self.probs)

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def mode(self) -> Tensor:
        return self.probs.new_zeros(self.batch_shape)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs.detach()
        uniform = probs.new_empty(self._extended_shape(sample_shape)).uniform_(finfo(probs.dtype).tiny, 1)
        return (uniform.log() / (-probs).log1p()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        certain = (self.probs == 1) & (self._checked(value) == 0)
        return value * (-self.probs.masked_fill(certain, 0)).log1p() + self.probs.log()

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, 1 - self.probs) / self.probs


class _CountedTrials(Trials):
    def _set_trials(
        self, total_count: Tensor | float, probs: Tensor | float | None, logits: Tensor | float | None
    ) -> Size:
        name, chance = the_one_given(self, probs=probs, logits=logits)
        total_count, chance = broadcast_all(total_count, chance)
        self.total_count = total_count.to(chance.dtype)
        return self._set_chance(chance, None) if name == "probs" else self._set_chance(None, chance)


class Binomial(_CountedTrials):
    """The number of successes in `total_count` trials."""

    arg_constraints = {"total_count": constraints.nonnegative_integer, **Trials.arg_constraints}
    has_enumerate_support = True

    def __init__(
        self, total_count: Tensor | float = 1, probs: Tensor | float | None = None,
        logits: Tensor | float | None = None, validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(self._set_trials(total_count, probs, logits), validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True)
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return binomial(self.total_count.expand(self._extended_shape(sample_shape)), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count - self._checked(value)
        orders = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return orders + self._log_chance(value, failures)

    def entropy(self) -> Tensor:
        log_probs = self.log_prob(self.enumerate_support(False))
        return -_weighted(log_probs.exp(), log_probs).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        least, most = int(self.total_count.min()), int(self.total_count.max())
        if least != most:
            raise NotImplementedError(f"Binomial: total_count runs from {least} to {most}; use one for the whole batch")
        return enumerated(self, arange(most + 1, dtype=self.total_count.dtype, device=self.total_count.device), expand)


class NegativeBinomial(_CountedTrials):
    """The number of successes before `total_count` failures."""

    arg_constraints = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    def __init__(
        self, total_count: Tensor | float, probs: Tensor | float | None = None, logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(self._set_trials(total_count, probs, logits), validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return poisson(
                standard_gamma(self.total_count.expand(self._extended_shape(sample_shape))) * self.logits.exp()
            )

    def log_prob(self, value: Tensor) -> Tensor:
        failures = self.total_count.masked_fill(self.total_count + self._checked(value) == 0, 1)  # no trials: one order
        orders = (failures + value).lgamma() - (value + 1).lgamma() - failures.lgamma()
        return orders + self._log_chance(value, self.total_count)


class Poisson(ExponentialFamily):
    """The number of independent events in a time in which `rate` are expected."""

    arg_constraints = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        rate, value = broadcast_all(self.rate, self._checked(value))
        return value.xlogy(rate) - rate - (value + 1).lgamma()

    def entropy(self) -> Tensor:
        raise self._undefined("entropy")
