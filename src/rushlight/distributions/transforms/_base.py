"""What every transform shares: its inverse, its cache and its equality."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property

from ...core.tensor import Shape, Tensor
from ..constraints import Constraint


class Transform:
    """A map from `domain` to `codomain`. A subclass defines both, `_call`, `_inverse` and `log_abs_det_jacobian`.

    With `cache_size=1` it remembers its last pair, and so inverts its own output exactly, even where rounding lost it.
    """

    bijective = False
    domain: Constraint
    codomain: Constraint
    _cached_x_y: tuple[Tensor, Tensor] | tuple[None, None] = None, None  # subclasses read it by this name

    def __init__(self, cache_size: int = 0) -> None:
        self._start_cache(cache_size)
        super().__init__()

    def _start_cache(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size is {cache_size!r}; pass 0 or 1")
        self._cache_size = cache_size
        self._cached_x_y = None, None

    def with_cache(self, cache_size: int = 1) -> Transform:
        """The same map with this size of cache."""
        if cache_size == self._cache_size:
            return self
        twin = copy.copy(self)
        twin._start_cache(cache_size)
        return twin

    @property
    def event_dim(self) -> int:
        """How many dims make up one value, if that is the same before and after."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(f"{type(self).__name__} changes event_dim; read domain.event_dim or codomain.event_dim")
        return self.domain.event_dim

    @property
    def inv(self) -> Transform:
        """The inverse map."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Tensor | int:
        """1 where a map of single numbers rises, and -1 where it falls."""
        raise self._undefined("sign")

    def __call__(self, x: Tensor) -> Tensor:
        if self._cached_x_y[1] is not None and self._cached_x_y[0] is x:
            return self._cached_x_y[1]
        y = self._call(x)
        if self._cache_size:
            self._cached_x_y = x, y
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        if self._cached_x_y[0] is not None and self._cached_x_y[1] is y:
            return self._cached_x_y[0]
        x = self._inverse(y)
        if self._cache_size:
            self._cached_x_y = x, y
        return x

    def _call(self, x: Tensor) -> Tensor:
        raise self._undefined("_call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise self._undefined("_inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """The logarithm of how much the map stretches volume at `x`, which it sends to `y`."""
        raise self._undefined("log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        """The shape of the output for an input of this shape."""
        return tuple(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        """The shape of the input for an output of this shape."""
        return tuple(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _undefined(self, name: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {name}; a subclass can define it")


class BuiltIn(Transform):
    """A transform that its class and its public attributes define, so that two can be compared."""

    def __eq__(self, other: object) -> bool:
        derived = "bijective", "domain", "codomain"
        settings = [name for name in vars(self) if not name.startswith("_") and name not in derived]
        return type(self) is type(other) and all(_same(vars(self)[name], vars(other).get(name)) for name in settings)


def _same(a: object, b: object) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a.shape != b.shape:
        return False
    equal = a == b
    return bool(equal.all()) if isinstance(equal, Tensor) else equal


class _InverseTransform(BuiltIn):
    def __init__(self, transform: Transform) -> None:
        super().__init__()  # the cache is the other's
        self.transform, self.bijective = transform, transform.bijective

    @cached_property
    def domain(self) -> Constraint:  # type: ignore[override]
        return self.transform.codomain

    @cached_property
    def codomain(self) -> Constraint:  # type: ignore[override]
        return self.transform.domain

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self.transform.with_cache(cache_size).inv

    @property
    def inv(self) -> Transform:
        return self.transform

    @property
    def sign(self) -> Tensor | int:
        return self.transform.sign

    def _call(self, x: Tensor) -> Tensor:
        return self.transform._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self.transform.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Shape:
        return self.transform.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Shape:
        return self.transform.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.transform!r})"
