"""Primitives with several results."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ..core.dispatch import bind, unobserved
from ..core.primitive import OPAQUE, Primitive, Rule, quiet
from ..core.tensor import Array, Tensor, wrap
from ..kernels.forking import holding_off_fork
from ..ops.packing import pack_arrays, packed_like, unpack


class Factorisation(Primitive):
    """Of matrices `x`, by `factor(x, *parameters)`. Its factors are packed only if a level looks on.

    `likes` is the shape rule: it gives a list of arrays like the factors.
    """

    def __init__(self, factor: Callable[..., Sequence[Array]], likes: Callable[..., Sequence[Array]], x: Rule) -> None:
        def body(x: Array, parameters: tuple[object, ...]) -> Array:
            return pack_arrays(x.shape[:-2], *[each.astype(x.dtype, copy=False) for each in factor(x, *parameters)])

        def shape(x: Array, parameters: tuple[object, ...]) -> Array:
            return packed_like(x, sum([math.prod(each.shape[x.ndim - 2 :]) for each in likes(x, *parameters)]))

        super().__init__(body, OPAQUE, name=factor.__name__.strip("_"), shape=shape, x=x)
        self._factor, self._likes = factor, likes

    def factors(self, x: Tensor, *parameters: object) -> list[Tensor]:
        if unobserved(x):
            return [*map(wrap, quiet().run(holding_off_fork, self._factor, x._data, *parameters))]
        likes = self._likes(x._data, *parameters)
        parts = unpack(bind(self, x, parameters), *[each.shape[x.ndim - 2 :] for each in likes])
        return [part.real.int() if like.dtype.kind == "i" else part.clone() for part, like in zip(parts, likes)]
