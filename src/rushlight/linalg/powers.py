"""Powers of matrices, and their exponential."""

from __future__ import annotations

import math

import numpy as np

from ..core.arguments import as_int, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import same
from ..core.tensor import Array, Tensor
from ..ops.create import eye
from ..ops.join import cat
from ..ops.norm import require_inexact
from ..ops.pointwise import with_zero_gradient
from .checks import require_square
from .inverses import invert

_SMALL = 32  # up to this size, double precision costs nothing


def matrix_power(input: Tensor, n: int, *, out: Tensor | None = None) -> Tensor:
    """Each matrix multiplied by itself `n` times. A negative `n` takes powers of the inverse."""
    name = "linalg.matrix_power"
    n = as_int(name, "n", n)
    require_square(name, input, any_dtype=n >= 0)
    if n == 0:
        ones = input.new_zeros(input.shape) + eye(input.shape[-1], dtype=input.dtype, device=input.device)
        return deliver(name, with_zero_gradient(ones, input), out)
    result = base = input if n > 0 else invert(input, name)
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return deliver(name, result.clone() if n == 1 else result, out)


def _exp_along(x: Tensor, direction: Tensor) -> Tensor:
    """The derivative of the exponential: a corner of the exponential of `[[x, direction], [0, x]]`."""
    scale = direction.detach().abs().sum((-2, -1), keepdim=True)  # a long direction would cost precision
    scale, size = scale.where((scale > 0) & scale.isfinite(), 1), x.shape[-1]
    blocks = cat([cat([x, direction / scale], -1), cat([x.new_zeros(x.shape), x], -1)], -2)
    return bind(matrix_exp_p, blocks)[..., :size, size:] * scale


@primitive(
    OPAQUE,
    shape=same,
    widen=True,
    x=lambda grad, x: _exp_along(x.mH, grad),
    jvp=lambda tangents, _, x: _exp_along(x, tangents[0]),
)
def matrix_exp_p(x: Array) -> Array:
    """Halve each matrix until it is small, approximate its exponential, and square that as many times."""
    if x.shape[-1] <= 1:
        return np.exp(x)
    a = x.astype(np.promote_types(x.dtype, np.float64)) if x.shape[-1] <= _SMALL else x
    norms = np.abs(a).sum(-2, keepdims=True).max(-1, keepdims=True)
    if not (finite := np.isfinite(norms)).all():
        return np.where(finite, matrix_exp_p.body(np.where(finite, x, 0)), np.nan)
    halvings = np.maximum(np.frexp(norms)[1], 0)
    scales = (0.5**halvings).astype(norms.dtype)
    result = _taylor_sum(a * scales, float((norms * scales).max(initial=0)))
    for done in range(halvings.max(initial=0)):
        result = np.where(halvings > done, result @ result, result)
    return result.astype(x.dtype, "C", copy=False)


def _taylor_sum(a: Array, norm: float) -> Array:
    """As many terms of the exponential as its derivative needs. They are summed in blocks, which saves products."""
    degree, precision = 3, np.finfo(a.dtype).eps / 2
    while norm**degree / math.factorial(degree) > precision:
        degree += 1
    powers = [a]
    while len(powers) ** 2 < degree:
        powers.append(powers[-1] @ a)

    def block(first: int) -> Array:
        terms = [power * (1 / math.factorial(first + k)) for k, power in enumerate(powers, 1)]
        return sum(terms[-2::-1], terms[-1])

    *earlier, last = range(0, degree, len(powers))
    result = block(last)
    for first in reversed(earlier):
        result = powers[-1] @ result + block(first)
    return result + np.eye(a.shape[-1], dtype=a.dtype)


def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of each matrix: the sum of `matrix_power(input, k) / k!` over all `k`."""
    name = "linalg.matrix_exp"
    return bind(matrix_exp_p, require_inexact(name, require_square(name, input, any_dtype=True)))


def rising_powers(x: Tensor, count: int) -> Tensor:
    """The powers 0 to `count - 1` of each element, along a new last dim."""
    factors = cat([x.new_ones(*x.shape, 1), x[..., None].expand(*x.shape, max(count - 1, 0))], -1)
    return factors[..., :count].cumprod(-1)


def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """The Vandermonde matrix of each vector: its powers 0 to `N - 1` as columns. It is square by default."""
    name = "linalg.vander"
    vectors = x if require_tensor(name, x, "x").ndim else x[None]
    if (count := vectors.shape[-1] if N is None else as_int(name, "N", N)) < 2:
        raise RuntimeError(f"{name}: N is {count}; pass 2 or more")
    return rising_powers(vectors, count)
