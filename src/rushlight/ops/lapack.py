"""LAPACK in the operands' own precision.

`np.linalg` computes float32 in float64, and its checks take longer than a small matrix does. The ufuncs behind it do
neither. SciPy's would bring a second BLAS, whose threads compete with NumPy's.
"""

from __future__ import annotations

import contextvars
from typing import NoReturn

import numpy as np
from numpy.linalg import _umath_linalg

from ..core.tensor import Array

SMALL = 1 << 10  # cells: below this LAPACK wakes no thread, and a call costs more than its work


def _fail(*_: object) -> NoReturn:
    raise np.linalg.LinAlgError("the matrix is singular or indefinite, or the iteration did not converge")


# A routine reports a failure as an invalid operation.
_strict = contextvars.Context()
_strict.run(np.seterr, all="ignore", invalid="call")
_strict.run(np.seterrcall, _fail)


def lapack(routine: str, *operands: Array) -> Array:
    """The result of a routine such as "solve". If it fails on any matrix, it raises `np.linalg.LinAlgError`."""
    return _strict.copy().run(getattr(_umath_linalg, routine), *operands)


def lapack_factors(routine: str, x: Array) -> tuple[Array, ...]:
    """`lapack`, for a routine with several results."""
    return tuple(lapack(routine, x))


def signed_log(a: Array) -> tuple[Array, Array]:
    """The sign and the logarithm of each determinant. It cannot fail, so NaN passes through."""
    return _umath_linalg.slogdet(a)
