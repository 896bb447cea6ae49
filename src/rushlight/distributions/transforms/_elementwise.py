"""Transforms of each element by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.dtypes import finfo
from ...core.tensor import Shape, Tensor
from ...nn.functional import logsigmoid, softplus
from ...ops.like import full_like
from ...ops.shape import broadcast_shapes
from .. import constraints
from ..distribution import Distribution
from ..utils import _sum_rightmost, broadcast_all
from ._base import BuiltIn


def inside_unit_interval(y: Tensor) -> Tensor:
    limits = finfo(y.dtype)
    return y.clamp(limits.tiny, 1 - limits.eps)


class _Rising(BuiltIn):
    domain: constraints.Constraint = constraints.real
    bijective, sign = True, 1


class ExpTransform(_Rising):
    """`exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Rising):
    """`sigmoid(x)`, kept from rounding to 0 or 1."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = inside_unit_interval(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)


class SoftplusTransform(_Rising):
    """`log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x)


class TanhTransform(_Rising):
    """`tanh(x)`. It soon rounds to 1 or -1, so give it `cache_size=1` if it is to invert its own outputs."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) + logsigmoid(2 * x) + logsigmoid(-2 * x)  # tanh(x) = 2 sigmoid(2x) - 1


class AbsTransform(BuiltIn):
    """`abs(x)`, whose inverse picks the positive root."""

    domain, codomain = constraints.real, constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class _Broadcasting(BuiltIn):
    """A bijection with parameters, which broadcast with its input."""

    bijective = True
    _parameter_shape: Shape

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return broadcast_shapes(tuple(shape), self._parameter_shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self.forward_shape(shape)


class PowerTransform(_Broadcasting):
    """`x ** exponent`, for a positive `x`."""

    domain = codomain = constraints.positive

    def __init__(self, exponent: Tensor | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)
        self._parameter_shape = self.exponent.shape

    @property
    def sign(self) -> Tensor:
        return self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()


class AffineTransform(_Broadcasting):
    """`loc + scale * x`. The last `event_dim` dims count as one value."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = constraints._with_event_dim(constraints.real, event_dim)
        self._parameter_shape = broadcast_shapes(getattr(loc, "shape", ()), getattr(scale, "shape", ()))

    @property
    def sign(self) -> Tensor | int:
        return self.scale.sign() if isinstance(self.scale, Tensor) else int(self.scale > 0) - int(self.scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        stretch = self.scale.abs().log() if isinstance(self.scale, Tensor) else full_like(y, math.log(abs(self.scale)))
        return _sum_rightmost(stretch.expand(self.forward_shape(x.shape)), self.event_dim)


class CumulativeDistributionTransform(_Broadcasting):
    """The `cdf` of a distribution, which makes its draws uniform."""

    codomain, sign = constraints.unit_interval, 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution, self.domain = distribution, distribution.support
        self._parameter_shape = distribution.batch_shape

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)
