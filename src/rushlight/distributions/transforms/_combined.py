"""Transforms that are made of others."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence

from ...core.tensor import Shape, Tensor
from ...ops.join import cat, stack
from ...ops.like import zeros_like
from .. import constraints
from ..constraints import _with_event_dim
from ..utils import _sum_rightmost
from ._base import BuiltIn, Transform


class ComposeTransform(BuiltIn):
    """Each of the `parts` in turn."""

    def __init__(self, parts: Iterable[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]
        self.bijective = all(part.bijective for part in self.parts)

    def _event_dims(self) -> tuple[int, int]:
        taken = added = 0  # a value needs enough dims for every part, after the dims that earlier parts add
        for part in self.parts:
            taken = max(taken, part.domain.event_dim - added)
            added += part.codomain.event_dim - part.domain.event_dim
        return taken, taken + added

    # These wait until they are asked for, since a part that is only ever called need not define its own.

    @functools.cached_property
    def domain(self) -> constraints.Constraint:  # type: ignore[override]
        """The set that the first part takes."""
        return _with_event_dim(self.parts[0].domain if self.parts else constraints.real, self._event_dims()[0])

    @functools.cached_property
    def codomain(self) -> constraints.Constraint:  # type: ignore[override]
        """The set that the last part gives."""
        return _with_event_dim(self.parts[-1].codomain if self.parts else constraints.real, self._event_dims()[1])

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    @property
    def inv(self) -> Transform:
        return ComposeTransform(part.inv for part in reversed(self.parts))

    @property
    def sign(self) -> Tensor | int:
        return functools.reduce(operator.mul, [part.sign for part in self.parts], 1)

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        event_dim, stretches = self.domain.event_dim, []
        for number, part in enumerate(self.parts, 1):
            after, extra = y if number == len(self.parts) else part(x), event_dim - part.domain.event_dim
            stretches.append(_sum_rightmost(part.log_abs_det_jacobian(x, after), extra))
            x, event_dim = after, extra + part.codomain.event_dim
        return functools.reduce(operator.add, stretches) if stretches else zeros_like(x)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return tuple(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self.inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.parts})"


identity_transform = ComposeTransform([])


class IndependentTransform(BuiltIn):
    """A transform that takes some more dims as part of one value, so that its log-determinant sums over them."""

    def __init__(self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = base_transform, reinterpreted_batch_ndims
        self.bijective = base_transform.bijective
        self.domain = constraints.independent(base_transform.domain, reinterpreted_batch_ndims)
        self.codomain = constraints.independent(base_transform.codomain, reinterpreted_batch_ndims)

    @staticmethod
    def _whole(value: Tensor, space: constraints.Constraint) -> Tensor:
        if value.ndim < space.event_dim:
            raise ValueError(f"IndependentTransform: got {value.ndim} dims; pass at least {space.event_dim}")
        return value

    @property
    def sign(self) -> Tensor | int:
        return self.base_transform.sign

    def _call(self, x: Tensor) -> Tensor:
        return self.base_transform(self._whole(x, self.domain))

    def _inverse(self, y: Tensor) -> Tensor:
        return self.base_transform.inv(self._whole(y, self.codomain))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return _sum_rightmost(self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform!r}, {self.reinterpreted_batch_ndims})"


class _SideBySide(BuiltIn):
    """One transform for each piece of a dim."""

    def __init__(self, tseq: Iterable[Transform], dim: int, cache_size: int) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim
        self.bijective = all(part.bijective for part in self.transforms)

    def _cut(self, value: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _pieces(self, *values: Tensor) -> Iterator[tuple[Transform, Sequence[Tensor]]]:
        return zip(self.transforms, zip(*map(self._cut, values)), strict=True)


class CatTransform(_SideBySide):
    """One transform for each stretch of a dim. The stretches are 1 long unless `lengths` is given."""

    def __init__(
        self, tseq: Iterable[Transform], dim: int = 0, lengths: Sequence[int] | None = None, cache_size: int = 0
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        self.length = sum(self.lengths)
        self.domain = constraints.cat([part.domain for part in self.transforms], dim, self.lengths)
        self.codomain = constraints.cat([part.codomain for part in self.transforms], dim, self.lengths)

    def _cut(self, value: Tensor) -> Sequence[Tensor]:
        return value.split(self.lengths, self.dim)

    def _call(self, x: Tensor) -> Tensor:
        return cat([part(*piece) for part, piece in self._pieces(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return cat([part.inv(*piece) for part, piece in self._pieces(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        stretches = [
            _sum_rightmost(part.log_abs_det_jacobian(*pair), self.event_dim - part.event_dim)
            for part, pair in self._pieces(x, y)
        ]
        dim = self.dim % x.ndim
        return cat(stretches, dim) if dim < x.ndim - self.event_dim else stack(stretches).sum(0)


class StackTransform(_SideBySide):
    """One transform for each position along a dim."""

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(tseq, dim, cache_size)
        self.domain = constraints.stack([part.domain for part in self.transforms], dim)
        self.codomain = constraints.stack([part.codomain for part in self.transforms], dim)

    def _cut(self, value: Tensor) -> Sequence[Tensor]:
        return value.unbind(self.dim)

    def _call(self, x: Tensor) -> Tensor:
        return stack([part(*piece) for part, piece in self._pieces(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return stack([part.inv(*piece) for part, piece in self._pieces(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return stack([part.log_abs_det_jacobian(*pair) for part, pair in self._pieces(x, y)], self.dim)
