# ruff: noqa: RUF012
"""Distributions that are made of others."""

from __future__ import annotations

from collections.abc import Sequence

from ..autograd.modes import no_grad
from ..core.tensor import Tensor
from ..ops.shape import broadcast_shapes
from . import constraints
from ._categorical import Categorical
from .constraints import Constraint, _with_event_dim
from .distribution import Distribution
from .transforms import ComposeTransform, Transform
from .utils import _sum_rightmost

__all__ = ["Independent", "MixtureSameFamily", "TransformedDistribution"]


class Independent(Distribution):
    """A distribution whose last batch dims are taken as part of one event, so that `log_prob` sums over them."""

    arg_constraints: dict[str, Constraint] = {}
    _parts = ("base_dist",)

    def __init__(
        self, base_distribution: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        base, count = base_distribution, reinterpreted_batch_ndims
        if not 0 <= count <= len(base.batch_shape):
            raise ValueError(f"Independent: cannot take {count} dims of the batch {list(base.batch_shape)}; take fewer")
        self.base_dist, self.reinterpreted_batch_ndims = base, count
        kept = len(base.batch_shape) - count
        super().__init__(base.batch_shape[:kept], base.batch_shape[kept:] + base.event_shape, validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        """Whether the base has `rsample`."""
        return self.base_dist.has_rsample

    @property
    def has_enumerate_support(self) -> bool:  # type: ignore[override]
        """Whether the base can list its values, and no dim is taken from its batch."""
        return self.base_dist.has_enumerate_support and not self.reinterpreted_batch_ndims

    @constraints.dependent_property
    def support(self) -> Constraint:
        support = self.base_dist.support
        return _with_event_dim(support, support.event_dim + self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise NotImplementedError("Independent: cannot enumerate every combination; enumerate base_dist")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamily(Distribution):
    """A draw from one of the components along the last batch dim, which a `Categorical` chooses."""

    arg_constraints: dict[str, Constraint] = {}
    _parts = ("mixture_distribution", "component_distribution")

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        mixture, components = mixture_distribution, component_distribution
        if not isinstance(mixture, Categorical) or not isinstance(components, Distribution):
            got = f"{type(mixture).__name__} and {type(components).__name__}"
            raise ValueError(f"MixtureSameFamily: got {got}; pass a Categorical and a Distribution")
        weights, shape = mixture.param_shape, components.batch_shape
        if weights[-1:] != shape[-1:] or any(a != b and 1 not in (a, b) for a, b in zip(weights[::-1], shape[::-1])):
            raise ValueError(
                f"MixtureSameFamily: the weights have shape {list(weights)} and the components {list(shape)}; "
                "pass shapes that broadcast and end in the same size"
            )
        whole = broadcast_shapes(weights, shape)
        self.mixture_distribution = mixture
        self.component_distribution = components if whole == shape else components.expand(whole)
        super().__init__(whole[:-1], components.event_shape, validate_args)

    def _beside_components(self, value: Tensor) -> Tensor:
        return value.unsqueeze(-1 - len(self.event_shape))

    def _average(self, values: Tensor) -> Tensor:
        weights, event_dim = self.mixture_distribution.probs, len(self.event_shape)
        return (weights.reshape(weights.shape + (1,) * event_dim) * values).sum(-1 - event_dim)

    @constraints.dependent_property
    def support(self) -> Constraint:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        components = self.component_distribution
        return self._average(components.variance + (components.mean - self._beside_components(self.mean)).square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        chosen = self.mixture_distribution.expand(self.batch_shape).sample(sample_shape)
        draws, dim = self.component_distribution.sample(sample_shape), chosen.ndim
        return draws.take_along_dim(chosen.reshape(chosen.shape + (1,) * (draws.ndim - dim)), dim).squeeze(dim)

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(self._beside_components(self._checked(value)))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(self._beside_components(value)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n  {self.mixture_distribution},\n  {self.component_distribution})"


class TransformedDistribution(Distribution):
    """The distribution of a draw from the base that has gone through each transform in turn."""

    arg_constraints: dict[str, Constraint] = {}
    _parts = ("base_dist",)

    def __init__(
        self, base_distribution: Distribution, transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        self.transforms = list(transforms) if isinstance(transforms, Sequence) else [transforms]
        if not all(isinstance(part, Transform) for part in self.transforms):
            raise ValueError(f"TransformedDistribution: got {transforms!r}; pass a Transform or a list of them")
        base, whole = base_distribution, ComposeTransform(self.transforms)
        before, taken = base._extended_shape(), whole.domain.event_dim
        if len(before) < taken:
            raise ValueError(
                f"TransformedDistribution: draws have shape {list(before)}; the transforms need {taken} dims"
            )
        # A transform's own parameters may widen the batch, and it may take batch dims as part of its event.
        after = whole.forward_shape(before)
        if (widened := whole.inverse_shape(after)) != before:
            base = base.expand(widened[: len(widened) - len(base.event_shape)])
        if taken > len(base.event_shape):
            base = Independent(base, taken - len(base.event_shape))
        self.base_dist, kept = base, len(base.batch_shape)
        super().__init__(after[:kept], after[kept:], validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        """Whether the base has `rsample`."""
        return self.base_dist.has_rsample

    @constraints.dependent_property
    def support(self) -> Constraint:
        if not self.transforms:
            return self.base_dist.support
        return _with_event_dim(self.transforms[-1].codomain, len(self.event_shape))

    def _forward(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            x = transform(x)
        return x

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self._forward(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, event_dim, stretches = self._checked(value), len(self.event_shape), []
        for transform in reversed(self.transforms):
            x, extra = transform.inv(y), event_dim - transform.codomain.event_dim
            stretches.append(_sum_rightmost(transform.log_abs_det_jacobian(x, y), extra))
            y, event_dim = x, extra + transform.domain.event_dim
        return self.base_dist.log_prob(y) - sum(stretches)

    def _mirrored_if_falling(self, chance: Tensor) -> Tensor:
        sign = ComposeTransform(self.transforms).sign
        return chance if isinstance(sign, int) and sign == 1 else sign * (chance - 0.5) + 0.5

    def cdf(self, value: Tensor) -> Tensor:
        return self._mirrored_if_falling(self.base_dist.cdf(ComposeTransform(self.transforms).inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._mirrored_if_falling(value)))
