# ruff: noqa: RUF012
"""Distributions over covariance and correlation matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core.tensor import Tensor
from ..linalg import cholesky, solve_triangular
from ..ops.create import arange
from ..ops.shape import broadcast_shapes
from . import constraints
from ._counts import the_one_given
from ._gamma import Chi2
from ._multivariate import as_scale_tril, half_log_det
from .constraints import Constraint
from .distribution import Distribution, ExponentialFamily
from .utils import broadcast_all, lazy_property

__all__ = ["LKJCholesky", "Wishart"]


def _countdown(first: Tensor, size: int) -> Tensor:
    """`first, first - 1, ...` along a new last dim."""
    return first.unsqueeze(-1) - arange(size, dtype=first.dtype, device=first.device)


def _bartlett(degrees: Tensor) -> Tensor:
    """The Cholesky factor of a standard Wishart draw: normals below the diagonal, and roots of `Chi2` draws on it."""
    below = degrees.new_empty((*degrees.shape, degrees.shape[-1])).normal_().tril(-1)
    return below + Chi2(degrees, validate_args=False).rsample().sqrt().diag_embed()


class Wishart(ExponentialFamily):
    """The sum of the outer products of `df` normal vectors, given their covariance, its inverse or its factor."""

    support = constraints.positive_definite
    has_rsample = True

    def __init__(
        self, df: Tensor | float, covariance_matrix: Tensor | None = None, precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None, validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        name, matrix = the_one_given(
            self, covariance_matrix=covariance_matrix, precision_matrix=precision_matrix, scale_tril=scale_tril
        )
        if matrix.ndim < 2 or matrix.shape[-2] != matrix.shape[-1]:
            raise ValueError(f"Wishart: {name} has shape {list(matrix.shape)}; pass one that ends in [n, n]")
        df = df.to(matrix.dtype) if isinstance(df, Tensor) else matrix.new_tensor(df)
        batch = broadcast_shapes(df.shape, matrix.shape[:-2])
        self.df = df.expand(batch)
        setattr(self, name, matrix.expand((*batch, -1, -1)))
        super().__init__(batch, matrix.shape[-2:], validate_args)
        self._unbroadcasted_scale_tril = as_scale_tril(name, matrix)

    @property
    def arg_constraints(self) -> dict[str, Constraint]:
        return {
            "covariance_matrix": constraints.positive_definite,
            "precision_matrix": constraints.positive_definite,
            "scale_tril": constraints.lower_cholesky,
            "df": constraints.greater_than(self.event_shape[-1] - 1),
        }

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the vectors' covariance."""
        return self._unbroadcasted_scale_tril.expand(self._extended_shape())

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance of the vectors."""
        return self.scale_tril @ self.scale_tril.mT

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of their covariance."""
        return self.scale_tril.cholesky_inverse()

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        spare = self.df - self.event_shape[-1] - 1
        return spare.where(spare > 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        return self.df[..., None, None] * (
            self.covariance_matrix.square() + diagonal[..., None] * diagonal[..., None, :]
        )

    def rsample(self, sample_shape: Sequence[int] = (), max_try_correction: int | None = None) -> Tensor:
        """A draw that rounding has made singular is drawn again, up to `max_try_correction` times, by default 10."""
        degrees = _countdown(self.df, self.event_shape[-1]).expand(self._extended_shape(sample_shape)[:-1])

        def draw() -> Tensor:
            root = self.scale_tril @ _bartlett(degrees)
            return root @ root.mT

        sample = draw()
        for _ in range(10 if max_try_correction is None else max_try_correction):
            if (fits := self.support.check(sample.detach())).all():
                break
            sample = sample.where(fits[..., None, None], draw())
        return sample

    def _log_area(self) -> Tensor:
        size = self.event_shape[-1]
        return self.df * (size * math.log(2) / 2 + half_log_det(self.scale_tril)) + (self.df / 2).mvlgamma(size)

    def log_prob(self, value: Tensor) -> Tensor:
        root = cholesky(self._checked(value))
        trace = solve_triangular(self.scale_tril, root, upper=False).square().sum((-2, -1))
        return (self.df - self.event_shape[-1] - 1) * half_log_det(root) - trace / 2 - self._log_area()

    def _cross_entropy(self, other: Wishart) -> Tensor:
        """The mean, under this distribution, of the other's `-log_prob`."""
        size = self.event_shape[-1]
        mean_log_det = ((_countdown(self.df, size) / 2).digamma() + math.log(2)).sum(-1) + 2 * half_log_det(
            self.scale_tril
        )
        trace = solve_triangular(other.scale_tril, self.scale_tril, upper=False).square().sum((-2, -1))
        return other._log_area() + (self.df * trace - (other.df - size - 1) * mean_log_det) / 2

    def entropy(self) -> Tensor:
        return self._cross_entropy(self)


class LKJCholesky(Distribution):
    """The Cholesky factor of the correlations of `dim` variables. A high `concentration` weakens them."""

    arg_constraints = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim is {dim}; pass 2 or more")
        self.dim, (self.concentration,) = dim, broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _degrees(self) -> Tensor:
        """Those of the Wishart draw whose correlations these are."""
        return _countdown(2 * self.concentration + (self.dim - 1), self.dim)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        root = _bartlett(self._degrees().detach().expand(self._extended_shape(sample_shape)[:-1]))
        return root / root.square().sum(-1, True).sqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        degrees = self._degrees()  # the rows are independent, each on half a sphere
        log_areas = (degrees / 2).lgamma() - (degrees[..., :1] / 2).lgamma()
        log_areas = log_areas.sum(-1) + self.dim * (self.dim - 1) / 4 * math.log(math.pi)
        return ((degrees - 2) * self._checked(value).diagonal(0, -2, -1).log())[..., 1:].sum(-1) - log_areas
