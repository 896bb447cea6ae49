# ruff: noqa: RUF012
"""Families that choose among the categories along the last dim of their parameter."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core.attributes import Size
from ..core.tensor import Tensor
from ..nn.functional import one_hot
from ..ops.create import arange, eye
from . import constraints
from ._counts import Binomial, ProbsOrLogits, enumerated, the_one_given
from .constraints import Constraint
from .utils import _weighted, broadcast_all, lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Categorical", "Multinomial", "OneHotCategorical", "OneHotCategoricalStraightThrough"]


class Choice(ProbsOrLogits):
    """A family whose categories have the weights `probs`, or the log-weights `logits`. Both are kept normalised."""

    arg_constraints = {"probs": constraints.simplex, "logits": constraints.real_vector}

    def _set_weights(self, probs: Tensor | None, logits: Tensor | None) -> tuple[Size, Size]:
        """Keep the one that is given, and return the shapes of the batch and of the categories."""
        name, weights = the_one_given(self, probs=probs, logits=logits)
        if not weights.ndim:
            raise ValueError(f"{type(self).__name__}: {name} has no dims; pass a vector, or a batch of them")
        if name == "probs":
            self.probs = weights / weights.sum(-1, True)
        else:
            self.logits = weights - weights.logsumexp(-1, True)
        self._given, self._num_events = name, weights.shape[-1]
        return weights.shape[:-1], weights.shape[-1:]

    @lazy_property
    def probs(self) -> Tensor:
        """The chance of each category."""
        return logits_to_probs(self.logits)

    @lazy_property
    def logits(self) -> Tensor:
        """The logarithm of each category's chance."""
        return probs_to_logits(self.probs)

    @lazy_property
    def _categorical(self) -> Categorical:
        """One such choice, as a number. Subclasses written for PyTorch read it."""
        given = self.probs if self._given == "probs" else None
        return Categorical(given, self.logits if given is None else None, validate_args=False)

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return Size((*self.batch_shape, self._num_events))

    def _choose(self, sample_shape: Sequence[int]) -> Tensor:
        chosen = self.probs.reshape(-1, self._num_events).multinomial(math.prod(sample_shape), replacement=True)
        return chosen.T.reshape((*sample_shape, *self.batch_shape))

    def _logit_of(self, category: Tensor) -> Tensor:
        category, logits = broadcast_all(category.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, category[..., :1]).squeeze(-1)

    def _entropy_of_one_choice(self) -> Tensor:
        return -_weighted(self.probs, self.logits).sum(-1)


class Categorical(Choice):
    """The position of one chosen category."""

    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(self._set_weights(probs, logits)[0], validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True)
    def support(self) -> Constraint:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self.probs.new_full(self.batch_shape, math.nan)  # positions are labels, not amounts

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._choose(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._logit_of(self._checked(value))

    def entropy(self) -> Tensor:
        return self._entropy_of_one_choice()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return enumerated(self, arange(self._num_events, device=self.probs.device), expand)


class OneHotCategorical(Choice):
    """A vector with a 1 at one chosen category."""

    support = constraints.one_hot
    has_enumerate_support = True

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(*self._set_weights(probs, logits), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return one_hot(self.probs.argmax(-1), self._num_events).to(self.probs.dtype)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return one_hot(self._choose(sample_shape), self._num_events).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._logit_of(self._checked(value).max(-1).indices)

    def entropy(self) -> Tensor:
        return self._entropy_of_one_choice()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return enumerated(self, eye(self._num_events, dtype=self.probs.dtype, device=self.probs.device), expand)


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """One-hot draws that pass their gradient on as if they were `probs`."""

    has_rsample = True

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())


class Multinomial(Choice):
    """How often each category comes up in `total_count` choices. `log_prob` takes its total from the value."""

    def __init__(
        self, total_count: int = 1, probs: Tensor | None = None, logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        if not isinstance(total_count, int):
            raise NotImplementedError(f"Multinomial: total_count is {total_count!r}; pass one int for the whole batch")
        self.total_count = total_count
        super().__init__(*self._set_weights(probs, logits), validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        chosen = self._choose((self.total_count, *sample_shape)).movedim(0, -1)
        counts = chosen.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add(-1, chosen, chosen.new_ones(chosen.shape)).to(self.probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        orders = (self._checked(value).sum(-1) + 1).lgamma() - (value + 1).lgamma().sum(-1)
        return orders + _weighted(value, self.logits).sum(-1)

    def entropy(self) -> Tensor:
        marginal = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginal.enumerate_support(False)
        repeats = (marginal.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return self.total_count * self._entropy_of_one_choice() - math.lgamma(self.total_count + 1) + repeats
