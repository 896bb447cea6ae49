# ruff: noqa: RUF012
"""Normal distributions over vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..core.tensor import Tensor
from ..linalg import cholesky, solve_triangular
from ..ops.create import eye
from ..ops.join import cat
from ..ops.shape import broadcast_shapes
from . import constraints
from ._continuous import LOG_TAU
from ._counts import the_one_given
from .distribution import Distribution
from .utils import _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal", "MultivariateNormal"]


def _times(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix @ vector.unsqueeze(-1)).squeeze(-1)


def half_log_det(lower: Tensor) -> Tensor:
    return lower.diagonal(0, -2, -1).log().sum(-1)


def _identity(like: Tensor) -> Tensor:
    return eye(like.shape[-1], dtype=like.dtype, device=like.device)


def as_scale_tril(name: str, matrix: Tensor) -> Tensor:
    """The lower Cholesky factor of a covariance that was given as the parameter `name`."""
    if name == "precision_matrix":
        # Factoring in reverse order gives precision = upper @ upper.T, so inverse(upper.T) is the factor wanted.
        upper = cholesky(matrix.flip(-2, -1)).flip(-2, -1)
        return solve_triangular(upper.mT, _identity(matrix), upper=False)
    return cholesky(matrix) if name == "covariance_matrix" else matrix


def _whitened_square(lower: Tensor, vector: Tensor) -> Tensor:
    """The squared length of `inverse(lower) @ vector`."""
    # Vectors that share their matrix become the columns of one system, which is solved once.
    shared = vector.shape[: max(vector.ndim - lower.ndim + 1, 0)]
    columns = vector.reshape((math.prod(shared), *vector.shape[len(shared) :])).movedim(0, -1)
    squares = solve_triangular(lower, columns, upper=False).square().sum(-2)
    return squares.movedim(-1, 0).reshape(shared + squares.shape[:-1])


class Gaussian(Distribution):
    """What the normal distributions over vectors share. They differ in how they hold the covariance.

    It reads the shapes as they were given, since a subclass may show its vector in another shape.
    """

    support = constraints.real_vector
    has_rsample = True
    loc: Tensor

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        """`offset @ precision_matrix @ offset`."""
        raise NotImplementedError

    def _half_log_det(self) -> Tensor:
        """Half the log-determinant of the covariance."""
        raise NotImplementedError

    def _root(self) -> Tensor:
        """A matrix whose product with its transpose is the covariance."""
        raise NotImplementedError

    def _for_each(self, matrix: Tensor) -> Tensor:
        return matrix.expand(self._batch_shape + self._event_shape * 2)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        """The covariance of each pair of elements."""
        root = self._root()
        return self._for_each(root @ root.mT)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    def log_prob(self, value: Tensor) -> Tensor:
        distance = self._mahalanobis(self._checked(value) - self.loc)
        return -0.5 * (self._event_shape[0] * LOG_TAU + distance) - self._half_log_det()

    def entropy(self) -> Tensor:
        return (0.5 * self._event_shape[0] * (1 + LOG_TAU) + self._half_log_det()).expand(self._batch_shape)


class MultivariateNormal(Gaussian):
    """A normal over vectors, given its covariance, the inverse of that, or its lower Cholesky factor."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }

    def __init__(
        self, loc: Tensor, covariance_matrix: Tensor | None = None, precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None, validate_args: bool | None = None,
    ) -> None:  # fmt: skip
        name, matrix = the_one_given(
            self, covariance_matrix=covariance_matrix, precision_matrix=precision_matrix, scale_tril=scale_tril
        )
        if not loc.ndim or matrix.shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError(
                f"MultivariateNormal: loc has shape {list(loc.shape)} and {name} {list(matrix.shape)}; "
                "pass shapes that end in [n] and [n, n]"
            )
        batch = broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand((*batch, -1))
        setattr(self, name, matrix)  # broadcast only once it is checked, so that a shared matrix is checked once
        super().__init__(batch, loc.shape[-1:], validate_args)
        setattr(self, name, self._for_each(matrix))
        self._unbroadcasted_scale_tril = as_scale_tril(name, matrix)

    def _root(self) -> Tensor:
        return self._unbroadcasted_scale_tril

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        return _whitened_square(self._root(), offset)

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._root())

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        return self._for_each(self._root())

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        return self._for_each(self._root().cholesky_inverse())

    @property
    def variance(self) -> Tensor:
        return self._root().square().sum(-1).expand(self._batch_shape + self._event_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _standard_normal(self._extended_shape(sample_shape), self.loc.dtype, self.loc.device)
        return self.loc + _times(self._root(), noise)


class LowRankMultivariateNormal(Gaussian):
    """A normal over vectors with the covariance `cov_factor @ cov_factor.T + diag(cov_diag)`.

    By Woodbury's identity, its density takes only a factorisation as large as the rank.
    """

    arg_constraints = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }

    def __init__(self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None) -> None:
        shapes = (
            f"LowRankMultivariateNormal: got the shapes {[list(x.shape) for x in (loc, cov_factor, cov_diag)]}; "
            "pass shapes that end in [n], [n, rank] and [n], and broadcast before that"
        )
        if not loc.ndim or not loc.shape[-1:] == cov_factor.shape[-2:-1] == cov_diag.shape[-1:]:
            raise ValueError(shapes)
        try:
            batch = broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        except RuntimeError:
            raise ValueError(shapes) from None
        self.loc, self.cov_diag = loc.expand((*batch, -1)), cov_diag.expand((*batch, -1))
        self.cov_factor = cov_factor.expand((*batch, -1, -1))
        super().__init__(batch, loc.shape[-1:], validate_args)
        self._factor, self._diagonal = cov_factor, cov_diag
        self._projection = cov_factor.mT / cov_diag.unsqueeze(-2)
        self._capacitance_tril = cholesky(self._projection @ cov_factor + _identity(cov_factor))

    def _root(self) -> Tensor:
        diagonal = self._diagonal.sqrt().diag_embed()
        batch = broadcast_shapes(diagonal.shape[:-2], self._factor.shape[:-2])
        return cat([part.expand((*batch, -1, -1)) for part in (self._factor, diagonal)], -1)

    def _mahalanobis(self, offset: Tensor) -> Tensor:
        explained = _whitened_square(self._capacitance_tril, _times(self._projection, offset))
        return (offset.square() / self._diagonal).sum(-1) - explained

    def _half_log_det(self) -> Tensor:
        return half_log_det(self._capacitance_tril) + 0.5 * self._diagonal.log().sum(-1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        """The lower Cholesky factor of the covariance."""
        scale = self._diagonal.sqrt().unsqueeze(-1)
        factor = self._factor / scale  # what is factored then has no eigenvalue below 1
        return self._for_each(scale * cholesky(factor @ factor.mT + _identity(self._diagonal)))

    @lazy_property
    def precision_matrix(self) -> Tensor:
        """The inverse of the covariance."""
        explained = solve_triangular(self._capacitance_tril, self._projection, upper=False)
        return self._for_each(self._diagonal.reciprocal().diag_embed() - explained.mT @ explained)

    @property
    def variance(self) -> Tensor:
        return self._factor.square().sum(-1) + self.cov_diag

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        common = self.loc.new_empty(shape[:-1] + self._factor.shape[-1:]).normal_()
        return self.loc + _times(self._factor, common) + self._diagonal.sqrt() * self.loc.new_empty(shape).normal_()
