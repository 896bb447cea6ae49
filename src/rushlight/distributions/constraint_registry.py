"""Transforms from unconstrained numbers onto a constraint, for optimising a parameter that must stay inside it.

`biject_to` gives a bijection, with a log-determinant. `transform_to` may give a cheaper map that is not one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast

from ..core.tensor import Tensor
from . import constraints, transforms
from .constraints import Constraint
from .transforms import AffineTransform, ComposeTransform, ExpTransform, SigmoidTransform, Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

_Kind = TypeVar("_Kind", bound=Constraint)


class ConstraintRegistry:
    """A table from each class of constraint to a function that builds its transform."""

    def __init__(self) -> None:
        self._registry: dict[type, Callable[[Constraint], Transform]] = {}

    def register(
        self, constraint: _Kind | type[_Kind], factory: Callable[[_Kind], Transform] | None = None
    ) -> Callable[..., object]:
        """Set the factory for a constraint's class. Without `factory`, this is a decorator."""
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, Constraint):
            raise TypeError(f"register: got {constraint!r}; pass a Constraint, or a subclass of it")
        if factory is None:
            return lambda factory: self.register(constraint, factory)
        self._registry[kind] = cast(Callable[[Constraint], Transform], factory)
        return factory

    def __call__(self, constraint: Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"no transform onto {constraint!r} is known; add one with register")
        return self._registry[type(constraint)](constraint)


def _beyond(bound: Tensor | float, direction: int) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(bound, direction)])


def _between(interval: constraints._Interval) -> Transform:
    low, high = interval.lower_bound, interval.upper_bound
    if not isinstance(low, Tensor) and not isinstance(high, Tensor) and (low, high) == (0, 1):
        return SigmoidTransform()
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


def _with_common_entries() -> ConstraintRegistry:
    table = ConstraintRegistry()
    table.register(constraints.real, lambda _: transforms.identity_transform)
    table.register(constraints.greater_than, lambda c: _beyond(c.lower_bound, 1))
    table.register(constraints.greater_than_eq, lambda c: _beyond(c.lower_bound, 1))
    table.register(constraints.less_than, lambda c: _beyond(c.upper_bound, -1))
    table.register(constraints.interval, _between)
    table.register(constraints.half_open_interval, _between)
    table.register(constraints.corr_cholesky, lambda _: transforms.CorrCholeskyTransform())
    table.register(constraints.cat, lambda c: transforms.CatTransform(map(table, c.cseq), c.dim, c.lengths))
    table.register(constraints.stack, lambda c: transforms.StackTransform(map(table, c.cseq), c.dim))
    table.register(
        constraints.independent,
        lambda c: transforms.IndependentTransform(table(c.base_constraint), c.reinterpreted_batch_ndims),
    )
    return table


biject_to = _with_common_entries()
biject_to.register(constraints.simplex, lambda _: transforms.StickBreakingTransform())

transform_to = _with_common_entries()
transform_to.register(constraints.simplex, lambda _: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda _: transforms.LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda _: transforms.PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda _: transforms.PositiveDefiniteTransform())
