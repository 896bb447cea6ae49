"""The base classes. A sample's shape is `sample_shape + batch_shape + event_shape`."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from types import MethodType
from typing import Self, cast

from ..autograd import grad
from ..autograd.modes import enable_grad, is_grad_enabled, no_grad
from ..core.attributes import Size
from ..core.naming import module_of
from ..core.tensor import Tensor
from .constraints import Constraint, is_dependent
from .utils import _sum_rightmost, lazy_property

__all__ = ["Distribution", "ExponentialFamily"]


class Distribution:
    """A batch of independent distributions of one family.

    A subclass sets its parameters, calls `super().__init__`, and defines what it can of the rest.
    """

    # Other people's subclasses skip a family's `__init__` with `super(Family, self).__init__(batch_shape)`. So a
    # private base between a family and this class has no `__init__`.

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__
    _parts: tuple[str, ...] = ()  # the attributes that hold the distributions that this one is made of

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check parameters and samples, where `validate_args` does not say."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: got {value!r}; pass True or False")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        """The shape in which the independent distributions are laid out."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one draw from one distribution."""
        return self._event_shape

    @property
    def arg_constraints(self) -> Mapping[str, Constraint]:
        """The set in which each parameter must lie."""
        raise self._undefined("arg_constraints")

    @property
    def support(self) -> Constraint:
        """The set in which samples lie."""
        raise self._undefined("support")

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise self._undefined("mean")

    @property
    def mode(self) -> Tensor:
        """The likeliest value."""
        raise self._undefined("mode")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance of each element from its mean."""
        raise self._undefined("variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of the variance."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws without history."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws through which a gradient flows to the parameters."""
        raise self._undefined("rsample")

    def sample_n(self, n: int) -> Tensor:
        """An older spelling of `sample((n,))`."""
        warnings.warn("sample_n(n) is deprecated; call sample((n,))", FutureWarning, stacklevel=2)
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or mass at each value."""
        raise self._undefined("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The chance of a draw no greater than each value."""
        raise self._undefined("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The quantiles: the inverse of `cdf`."""
        raise self._undefined("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every possible value, along a new first dim. Without `expand` the batch dims have size 1."""
        raise self._undefined("enumerate_support")

    def entropy(self) -> Tensor:
        """The expected value of `-log_prob`."""
        raise self._undefined("entropy")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Self | None = None) -> Self:
        """The same distributions broadcast to a larger batch, on views of the same parameters.

        A subclass with an `__init__` of its own overrides this, and may pass on an `_instance` to be completed.
        """
        built_in = next(base for base in type(self).__mro__ if module_of(base).startswith(f"{__package__}."))
        new, shape = self._get_checked_instance(built_in, _instance), Size(batch_shape)
        inherited = cast(Distribution, built_in).arg_constraints  # a subclass may list other parameters
        parameters = self.arg_constraints if isinstance(inherited, property) else {**self.arg_constraints, **inherited}
        for name, value in vars(self).items():
            if name in vars(new):
                continue
            if name in self._parts:
                value = value.expand(shape + value.batch_shape[len(self.batch_shape) :])
            elif isinstance(value, Tensor) and name in parameters:
                value = value.expand(shape + value.shape[value.ndim - parameters[name].event_dim :])
            elif isinstance(getattr(type(self), name, None), lazy_property):
                continue
            elif isinstance(value, MethodType) and value.__self__ is self:
                value = MethodType(value.__func__, new)
            vars(new)[name] = value
        new._batch_shape = shape
        return new

    def __repr__(self) -> str:
        held = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = [f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in held.items() if isinstance(x, Tensor)]
        return f"{type(self).__name__}({', '.join(shown)})"

    # Subclasses written for PyTorch call the next three by name.

    def _get_checked_instance(self, cls: type[Distribution], _instance: Self | None = None) -> Self:
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:
            raise NotImplementedError(
                f"{type(self).__name__}.expand: the class has its own __init__; override expand too"
            )
        return object.__new__(type(self))

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _validate_sample(self, value: Tensor) -> None:
        name, expected = type(self).__name__, self._batch_shape + self._event_shape
        if not isinstance(value, Tensor):
            raise ValueError(f"{name}: the value is a {type(value).__name__}; pass a tensor")
        broadcasts = all(a == b or 1 in (a, b) for a, b in zip(reversed(value.shape), reversed(expected)))
        if not broadcasts or value.shape[value.ndim - len(self._event_shape) :] != self._event_shape:
            raise ValueError(
                f"{name}: the value has shape {list(value.shape)}; pass one that ends in {list(self._event_shape)} "
                f"and broadcasts with {list(expected)}"
            )
        try:
            support = self.support
        except NotImplementedError:
            self._warn_unchecked("support")
        else:
            self._require_within(support, "the value", value)

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value

    def _validate_parameters(self) -> None:
        try:
            constraints = self.arg_constraints
        except NotImplementedError:
            return self._warn_unchecked("arg_constraints")
        for name, constraint in constraints.items():
            derived = name not in vars(self) and isinstance(getattr(type(self), name, None), lazy_property)
            if not derived and not is_dependent(constraint):
                self._require_within(constraint, name, getattr(self, name))

    def _require_within(self, constraint: Constraint, role: str, value: Tensor) -> None:
        with no_grad():
            fits = constraint.check(value)
        if not (fits.all() if isinstance(fits, Tensor) else fits):
            raise ValueError(
                f"{type(self).__name__}: {role} must lie in {constraint}, but some of it does not:\n{value}"
            )

    def _warn_unchecked(self, missing: str) -> None:
        message = f"{type(self).__name__} has no {missing} to check against; define it, or pass validate_args=False"
        warnings.warn(message, stacklevel=4)

    def _undefined(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}; a subclass can define it")


class ExponentialFamily(Distribution):
    """A family with `log_prob(x) = <t(x), natural> - log_normalizer(natural) + carrier(x)`.

    The gradient of the normalizer is the mean of `t(x)`. So a subclass that defines `_natural_params`,
    `_log_normalizer` and `_mean_carrier_measure` gets its entropy and its KL divergence from autograd.
    """

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        raise self._undefined("_natural_params")

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        raise self._undefined("_log_normalizer")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._undefined("_mean_carrier_measure")

    def _expected_exponent(self, other: ExponentialFamily) -> Tensor:
        """The mean, under this distribution, of the other's `log_prob` without its carrier."""
        recording, natural = is_grad_enabled(), self._natural_params
        with enable_grad():
            # Aliases, so that each gradient is a partial one even if one parameter was computed from another.
            inputs = [x.clone() if x.requires_grad else x.detach().clone().requires_grad_() for x in natural]
            tracked = recording and any(x.requires_grad for x in natural)
            means = grad(self._log_normalizer(*inputs).sum(), inputs, create_graph=tracked)
        theirs = other._natural_params
        total = -other._log_normalizer(*theirs)
        for mean, parameter in zip(means, theirs):
            assert mean is not None
            total = total + _sum_rightmost(mean * parameter, mean.ndim - len(self.batch_shape))
        return total

    def entropy(self) -> Tensor:
        return -self._expected_exponent(self) - self._mean_carrier_measure
