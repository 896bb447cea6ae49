"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.attributes import Size
from ...core.dtypes import finfo
from ...core.tensor import Shape, Tensor
from ...linalg import cholesky
from ...nn.functional import logsigmoid, pad
from ...ops.create import arange, eye
from .. import constraints
from ..utils import _triangle_side, tril_matrix_to_vec, vec_to_tril_matrix
from ._base import BuiltIn, Transform
from ._elementwise import TanhTransform, inside_unit_interval


def _last_size(owner: Transform, shape: Sequence[int]) -> int:
    if not shape:
        raise ValueError(f"{type(owner).__name__}: got a shape with no dims; pass at least one")
    return shape[-1]


def _before_each(totals: Tensor, first: float) -> Tensor:
    """Running totals moved along by one, so that each leaves out its own element."""
    return pad(totals[..., :-1], (1, 0), value=first)


class SoftmaxTransform(BuiltIn):
    """`softmax` along the last dim. It is no bijection, since it ignores a shift of the whole vector."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(BuiltIn):
    """From `n` numbers to `n + 1` probabilities: each number breaks its share off what is left of a stick."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        """What to take off the log-odds so that zeros give equal pieces."""
        return arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _call(self, x: Tensor) -> Tensor:
        shares = inside_unit_interval((x - self._offsets(x)).sigmoid())
        return pad(shares, (0, 1), value=1) * pad((1 - shares).cumprod(-1), (1, 0), value=1)

    def _inverse(self, y: Tensor) -> Tensor:
        pieces, left = y[..., :-1], y[..., 1:].flip(-1).cumsum(-1).flip(-1)
        return pieces.log() - left.clamp(min=finfo(y.dtype).tiny).log() + self._offsets(pieces)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() + logsigmoid(self._offsets(x) - x)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return (*shape[:-1], _last_size(self, shape) + 1)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return (*shape[:-1], _last_size(self, shape) - 1)


class LowerCholeskyTransform(BuiltIn):
    """The lower triangle of a matrix, with the exponential of its diagonal."""

    domain = constraints.independent(constraints.real, 2)
    codomain: constraints.Constraint = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(LowerCholeskyTransform):
    """The matrix whose Cholesky factor `LowerCholeskyTransform` gives."""

    codomain = constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        lower = super()._call(x)
        return lower @ lower.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return super()._inverse(cholesky(y))


class CorrCholeskyTransform(BuiltIn):
    """From a vector to the Cholesky factor of a correlation matrix.

    Each row breaks a stick of squared length 1, and `tanh` of an element is the signed root of its share.
    """

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        eps = finfo(x.dtype).eps
        roots = vec_to_tril_matrix(x.tanh().clamp(eps - 1, 1 - eps), -1)
        left = _before_each((1 - roots.square()).sqrt().cumprod(-1), 1)
        return (roots + eye(roots.shape[-1], dtype=x.dtype, device=x.device)) * left

    def _inverse(self, y: Tensor) -> Tensor:
        left = _before_each(1 - y.square().cumsum(-1), 1)  # the diagonal follows from the rest, and is not read
        return (tril_matrix_to_vec(y, -1) / tril_matrix_to_vec(left, -1).sqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        kept = TanhTransform().log_abs_det_jacobian(x, x.tanh())  # also the log of the share that an element leaves
        left = _before_each(vec_to_tril_matrix(kept, -1).cumsum(-1), 0)
        return (0.5 * tril_matrix_to_vec(left, -1) + kept).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        side = _triangle_side(_last_size(self, shape), -1)
        return (*shape[:-1], side, side)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        if len(shape) < 2 or shape[-2] != shape[-1]:
            raise ValueError(f"CorrCholeskyTransform: got the shape {list(shape)}; pass that of square matrices")
        return (*shape[:-2], math.comb(shape[-1], 2))


class ReshapeTransform(BuiltIn):
    """Give the last dims, which have `in_shape`, the shape `out_shape`."""

    bijective = True

    def __init__(self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0) -> None:
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(f"ReshapeTransform: got {list(in_shape)} and {list(out_shape)}; pass shapes of one size")
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        self.domain = constraints.independent(constraints.real, len(in_shape))
        self.codomain = constraints.independent(constraints.real, len(out_shape))

    @staticmethod
    def _batch(shape: Sequence[int], event: Size) -> Shape:
        kept = len(shape) - len(event)
        if tuple(shape[kept:]) != event:
            raise ValueError(f"ReshapeTransform: got the shape {list(shape)}; pass one that ends in {list(event)}")
        return tuple(shape[:kept])

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(self._batch(x.shape, self.in_shape))

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return (*self._batch(shape, self.in_shape), *self.out_shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return (*self._batch(shape, self.out_shape), *self.in_shape)
