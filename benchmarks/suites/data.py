"""Seeded inputs, the same in every process."""

import numpy as np
from numpy.typing import DTypeLike


def normal(*shape: int, dtype: DTypeLike = np.float32, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def mask(density: float, *shape: int, dtype: DTypeLike = bool) -> np.ndarray:
    return (np.random.default_rng(0).random(shape) < density).astype(dtype)


def labels(classes: int, *shape: int, dtype: DTypeLike = np.int64) -> np.ndarray:
    return np.random.default_rng(0).integers(0, classes, shape).astype(dtype)


def with_nans(count: int, dtype: DTypeLike) -> np.ndarray:
    values = normal(count, dtype=dtype)
    values[::97] = np.nan
    return values
