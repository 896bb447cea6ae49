"""Shape rules. One takes a primitive's arguments, reads no value, and gives a meta array like the result."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from .arguments import broadcast
from .meta import hollow
from .tensor import Array, Shape


def like(x: Array, shape: Sequence[int] | None = None, dtype: DTypeLike | None = None) -> Array:
    """A row-major result that differs from `x` only in what is given."""
    return hollow(x.shape if shape is None else shape, x.dtype if dtype is None else dtype)


def same(x: Array, *others: object) -> Array:
    """The rule of a primitive whose result has the shape and dtype of its first operand."""
    return like(x)


def positions(x: Array, *others: object) -> Array:
    """The rule of a primitive that gives a position for each element."""
    return like(x, dtype=np.int64)


def one_position(x: Array, dim: int, *others: object) -> Array:
    """The rule of a primitive that gives one position along a dim, which stays."""
    return like(x, resized(x.shape, dim, 1), np.int64)


def resized(shape: Shape, dim: int, size: int) -> Shape:
    """`shape` with another size in a dim, which counts from the end."""
    return (*shape[:dim], size, *shape[len(shape) + dim + 1 :])


def batch_shape(core: int, *arrays: Array | None) -> Shape:
    """What the dims before the last `core` broadcast to."""
    return broadcast("shape", *[x.shape[: max(x.ndim - core, 0)] for x in arrays if x is not None])
