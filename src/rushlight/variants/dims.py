"""Following dims through a view."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ..core.primitive import Primitive
from ..core.tensor import Shape
from ..ops.complex import view_as_real_p
from ..ops.shape import expand_p, permute_p, transpose_p, view_p
from ..ops.slicing import diagonal_p, slice_p
from ..ops.squeeze import squeeze_p, unsqueeze_p

Origins = list[int | None]


def origins(primitive: Primitive, shape: Shape, parameters: Sequence[Any]) -> Origins | None:
    """For each dim of a view, the dim of its input that it is, or None if it is new. None if the view is unknown."""
    dims: Origins = list(range(len(shape)))
    if primitive is squeeze_p:
        return [dim for place, dim in enumerate(dims, -len(dims)) if place not in parameters[0]]
    if primitive is unsqueeze_p:
        old, new = iter(dims), parameters[0]
        return [None if place in new else next(old) for place in range(-len(dims) - len(new), 0)]
    if primitive is permute_p:
        return list(parameters[0])
    if primitive is transpose_p:
        first, second = parameters
        if dims:
            dims[first], dims[second] = dims[second], dims[first]
        return dims
    if primitive is slice_p:
        untouched = len(dims) - sum(item is not None for item in parameters[0])
        old = iter(dims[untouched:])
        pairs = [(item, None if item is None else next(old)) for item in parameters[0]]
        return dims[:untouched] + [dim for item, dim in pairs if not isinstance(item, int)]
    if primitive is expand_p:
        return [*[None] * (len(parameters[1]) - len(dims)), *dims]
    if primitive is view_p:  # the dims at either end that keep their size; the others are merged or split
        new = parameters[1]
        front = _common(shape, new)
        back = _common(shape[front:][::-1], new[front:][::-1])
        return [*dims[:front], *[None] * (len(new) - front - back), *dims[len(dims) - back :]]
    return [*dims[:-2], None] if primitive is diagonal_p else [*dims, None] if primitive is view_as_real_p else None


def _common(a: Shape, b: Shape) -> int:
    return sum(1 for _ in itertools.takewhile(lambda sizes: sizes[0] == sizes[1], zip(a, b)))


def item_at(key: Sequence[int | slice | None], dim: int, ndim: int) -> int | slice:
    """What the key of a slice, which applies to the last dims, does to one dim."""
    items = [item for item in key if item is not None]
    return items[dim - ndim] if ndim - dim <= len(items) else slice(None)
