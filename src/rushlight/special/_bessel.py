"""Bessel and Airy functions, from SciPy. As in PyTorch, only `i0e` and `i1e` here have derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ..core.forms import named
from ..core.primitive import Rule
from ..core.tensor import Array, Tensor
from ..ops.gamma import i0, i1
from ..ops.numerics import from_scipy, in_float64
from ..ops.pointwise import REAL, Pointwise, unary

__all__ = [
    "airy_ai", "bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "i0e", "i1e", "modified_bessel_i0",
    "modified_bessel_i1", "modified_bessel_k0", "modified_bessel_k1", "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1", "spherical_bessel_j0",
]  # fmt: skip


class _Unary(Protocol):
    def __call__(self, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...


def _operator(name: str, function: str | Callable[[Array], Array], doc: str, *rule: Rule) -> _Unary:
    """An operator from a function of arrays, or from the name of one in SciPy."""
    compute = in_float64(from_scipy(name, function) if isinstance(function, str) else function)
    op = Pointwise(name, compute, *rule, takes=REAL, floating=True)

    def operator(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return unary(op, input, out)

    return named(operator, name, f"{doc} Needs SciPy.")


def _i1e_rule(grad: Tensor, x: Tensor, result: Tensor) -> Tensor:
    return grad * (i0e(x) - result * (x.sign() + 1 / x.where(x != 0, 1))).where(x != 0, 0.5)


i0e: _Unary = _operator(
    "i0e", "i0e", "`exp(-abs(input)) * i0(input)`.", lambda grad, x, result: grad * (i1e(x) - x.sign() * result)
)
i1e: _Unary = _operator("i1e", "i1e", "`exp(-abs(input)) * i1(input)`.", _i1e_rule)
bessel_j0 = _operator("bessel_j0", "j0", "The Bessel function of the first kind, of order 0.")
bessel_j1 = _operator("bessel_j1", "j1", "The Bessel function of the first kind, of order 1.")
bessel_y0 = _operator("bessel_y0", "y0", "The Bessel function of the second kind, of order 0.")
bessel_y1 = _operator("bessel_y1", "y1", "The Bessel function of the second kind, of order 1.")
modified_bessel_i0, modified_bessel_i1 = i0, i1
modified_bessel_k0 = _operator("modified_bessel_k0", "k0", "The modified Bessel function K of order 0.")
modified_bessel_k1 = _operator("modified_bessel_k1", "k1", "The modified Bessel function K of order 1.")
scaled_modified_bessel_k0 = _operator("scaled_modified_bessel_k0", "k0e", "`exp(input) * modified_bessel_k0(input)`.")
scaled_modified_bessel_k1 = _operator("scaled_modified_bessel_k1", "k1e", "`exp(input) * modified_bessel_k1(input)`.")
spherical_bessel_j0 = _operator(
    "spherical_bessel_j0", lambda x: from_scipy("spherical_bessel_j0", "spherical_jn")(0, x), "`sin(input) / input`."
)
airy_ai = _operator("airy_ai", lambda x: from_scipy("airy_ai", "airy")(x)[0], "The Airy function that decays.")
