"""Orthogonal polynomials, each by its three-term recurrence. As in PyTorch, they have no derivatives."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Protocol, TypeAlias

import numpy as np

from ..core.forms import named
from ..core.tensor import Array, Tensor
from ..ops.numerics import in_float64_of_two
from ..ops.pointwise import REAL, Operand, Pointwise, binary

__all__ = [
    "chebyshev_polynomial_t", "chebyshev_polynomial_u", "chebyshev_polynomial_v", "chebyshev_polynomial_w",
    "hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p",
    "shifted_chebyshev_polynomial_t", "shifted_chebyshev_polynomial_u", "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w",
]  # fmt: skip

_Step: TypeAlias = Callable[[int, Array, Array, Array], Array]  # from k, x, and degrees k and k - 1, to degree k + 1


class _Family(Protocol):
    def __call__(self, x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor: ...


def _family(name: str, title: str, step: _Step) -> _Family:
    def evaluate(x: Array, n: Array) -> Array:
        result, places = np.zeros_like(x), np.flatnonzero((n > -1) & (n < np.inf))
        x, degree, this, last = x[places], np.trunc(n[places]), np.ones(len(places)), np.zeros(len(places))
        for k in itertools.count():
            if (done := (degree == k) | np.isnan(this)).any():
                result[places[done]] = this[done]
                places, x, degree, this, last = (each[~done] for each in (places, x, degree, this, last))
            if not len(places):
                break
            this, last = step(k, x, this, last), this
        return result

    op = Pointwise(name, in_float64_of_two(evaluate), takes=REAL, floating=True)

    def operator(x: Operand, n: Operand, *, out: Tensor | None = None) -> Tensor:
        return binary(op, x, n, out)

    return named(operator, name, f"{title} of degree `n`, at `x`. A negative degree gives 0.")


def _chebyshev(kind: str, slope: int, offset: int) -> tuple[_Family, _Family]:
    """The polynomials on [-1, 1], and those shifted to [0, 1]. The four kinds differ only in degree 1."""

    def step(k: int, x: Array, this: Array, last: Array) -> Array:
        return 2 * x * this - last if k else slope * x + offset

    name, title = f"chebyshev_polynomial_{kind.lower()}", f"Chebyshev polynomial {kind}"
    shifted = _family(f"shifted_{name}", f"The shifted {title}", lambda k, x, *values: step(k, 2 * x - 1, *values))
    return _family(name, f"The {title}", step), shifted


chebyshev_polynomial_t, shifted_chebyshev_polynomial_t = _chebyshev("T", 1, 0)
chebyshev_polynomial_u, shifted_chebyshev_polynomial_u = _chebyshev("U", 2, 0)
chebyshev_polynomial_v, shifted_chebyshev_polynomial_v = _chebyshev("V", 2, -1)
chebyshev_polynomial_w, shifted_chebyshev_polynomial_w = _chebyshev("W", 2, 1)
hermite_polynomial_h = _family(
    "hermite_polynomial_h", "The physicists' Hermite polynomial", lambda k, x, this, last: 2 * (x * this - k * last)
)
hermite_polynomial_he = _family(
    "hermite_polynomial_he", "The probabilists' Hermite polynomial", lambda k, x, this, last: x * this - k * last
)
laguerre_polynomial_l = _family(
    "laguerre_polynomial_l",
    "The Laguerre polynomial",
    lambda k, x, this, last: ((2 * k + 1 - x) * this - k * last) / (k + 1),
)
legendre_polynomial_p = _family(
    "legendre_polynomial_p",
    "The Legendre polynomial",
    lambda k, x, this, last: ((2 * k + 1) * x * this - k * last) / (k + 1),
)
