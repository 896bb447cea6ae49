"""Smooth stand-ins for discrete draws, through which a gradient flows. They harden as `temperature` falls to 0."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core.tensor import Tensor
from ..nn.functional import logsigmoid
from . import constraints
from ._categorical import Choice
from ._compound import TransformedDistribution
from ._counts import Trials
from .transforms import ExpTransform, SigmoidTransform
from .utils import broadcast_all, clamp_probs, probs_to_logits

__all__ = ["ExpRelaxedCategorical", "LogitRelaxedBernoulli", "RelaxedBernoulli", "RelaxedOneHotCategorical"]


class LogitRelaxedBernoulli(Trials):
    """The log-odds of a `RelaxedBernoulli` draw, which do not round to 0 or 1 as the draw does."""

    support = constraints.real
    has_rsample = True

    def __init__(
        self, temperature: Tensor | float, probs: Tensor | float | None = None, logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(self._set_chance(probs, logits), validate_args=validate_args)
        (self.temperature,) = broadcast_all(temperature)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        uniform = self.logits.new_empty(self._extended_shape(sample_shape)).uniform_()
        return (probs_to_logits(uniform, is_binary=True) + self.logits) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        noise = self._checked(value) * self.temperature - self.logits
        return self.temperature.log() + logsigmoid(noise) + logsigmoid(-noise)


class ExpRelaxedCategorical(Choice):
    """The logarithm of a `RelaxedOneHotCategorical` draw, which does not round to 0 as the draw does."""

    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self, temperature: Tensor | float, probs: Tensor | None = None, logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(*self._set_weights(probs, logits), validate_args)
        (self.temperature,) = broadcast_all(temperature)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        uniform = clamp_probs(self.logits.new_empty(self._extended_shape(sample_shape)).uniform_())
        return ((self.logits - (-uniform.log()).log()) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        count, scores = self._num_events, self.logits - self._checked(value) * self.temperature
        return scores.log_softmax(-1).sum(-1) + (count - 1) * self.temperature.log() + math.lgamma(count)


class _Relaxed(TransformedDistribution):
    base_dist: LogitRelaxedBernoulli | ExpRelaxedCategorical

    @property
    def temperature(self) -> Tensor:
        """How far draws stray from the discrete ones."""
        return self.base_dist.temperature

    @property
    def probs(self) -> Tensor:
        """The probabilities of the discrete distribution."""
        return self.base_dist.probs

    @property
    def logits(self) -> Tensor:
        """The logits of the discrete distribution."""
        return self.base_dist.logits

    def _validate_parameters(self) -> None:
        self._require_within(constraints.positive, "temperature", self.temperature)  # the base has checked the rest


class RelaxedBernoulli(_Relaxed):
    """A number between 0 and 1 that is above a half with the chance `probs`."""

    arg_constraints = Trials.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self, temperature: Tensor | float, probs: Tensor | float | None = None, logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)


class RelaxedOneHotCategorical(_Relaxed):
    """A vector of probabilities whose largest is at each category with the chance `probs`."""

    arg_constraints = Choice.arg_constraints
    support = constraints.simplex

    def __init__(
        self, temperature: Tensor | float, probs: Tensor | None = None, logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)
