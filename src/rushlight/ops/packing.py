"""A primitive has one result, so a factorisation lays its factors end to end along a last dim."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import DTypeLike

from ..core.shapes import like
from ..core.tensor import Array, Shape, Tensor
from .join import cat


def pack_arrays(batch: Shape, *factors: Array) -> Array:
    return np.concatenate([x.reshape(*batch, math.prod(x.shape[len(batch) :])) for x in factors], -1)


def packed_like(x: Array, cells: int, dtype: DTypeLike | None = None) -> Array:
    """The shape rule of a factorisation of matrices `x`, whose factors have so many cells together."""
    return like(x, (*x.shape[:-2], cells), dtype)


def pack(batch: Shape, *factors: Tensor) -> Tensor:
    return cat([x.flatten(len(batch)) for x in factors], -1)


def unpack(packed: Tensor, *shapes: Shape) -> list[Tensor]:
    """Views of the factors, which have these shapes after the batch dims."""
    parts = packed.split([math.prod(shape) for shape in shapes], -1)
    return [part.reshape(packed.shape[:-1] + shape) for part, shape in zip(parts, shapes)]
