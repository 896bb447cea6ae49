"""Following dims through a view."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ..core.primitive import Primitive
from ..core.tensor import Shape

Origins = list[int | None]


def origins(primitive: Primitive, shape: Shape, parameters: Sequence[Any]) -> Origins | None:
    """For each dim of a view, the dim of its input that it is, or None if it is new. None if the view is unknown."""
    dims: Origins = list(range(len(shape)))
    call: list[Any] = [primitive.name, *parameters]
    match call:
        case "squeeze", gone:
            return [dim for place, dim in enumerate(dims, -len(dims)) if place not in gone]
        case "unsqueeze", new:
            old = iter(dims)
            return [None if place in new else next(old) for place in range(-len(dims) - len(new), 0)]
        case "permute", order:
            return list(order)
        case "transpose", first, second:
            if dims:
                dims[first], dims[second] = dims[second], dims[first]
            return dims
        case "slice", key:
            untouched = len(dims) - sum(item is not None for item in key)
            old = iter(dims[untouched:])
            pairs = [(item, None if item is None else next(old)) for item in key]
            return dims[:untouched] + [dim for item, dim in pairs if not isinstance(item, int)]
        case "expand", _, new:
            return [*[None] * (len(new) - len(dims)), *dims]
        case "view", _, new:  # the dims at either end that keep their size; the others are merged or split
            front = _common(shape, new)
            back = _common(shape[front:][::-1], new[front:][::-1])
            return [*dims[:front], *[None] * (len(new) - front - back), *dims[len(dims) - back :]]
        case "diagonal", _:
            return [*dims[:-2], None]
        case ("view_as_real",):
            return [*dims, None]
    return None


def _common(a: Shape, b: Shape) -> int:
    return sum(1 for _ in itertools.takewhile(lambda sizes: sizes[0] == sizes[1], zip(a, b)))


def item_at(key: Sequence[int | slice | None], dim: int, ndim: int) -> int | slice:
    """What the key of a slice, which applies to the last dims, does to one dim."""
    items = [item for item in key if item is not None]
    return items[dim - ndim] if ndim - dim <= len(items) else slice(None)
