"""Distances between the rows of matrices."""

from __future__ import annotations

import math

from ..core.arguments import broadcast, require_tensor
from ..core.dispatch import require_room
from ..core.precision import widened
from ..core.tensor import Tensor
from .join import cat
from .matmul import require_same_dtype
from .norm import p_norm
from .pointwise import as_real
from .triangular import triu_indices

__all__ = ["cdist", "pdist"]

_CHUNK = 1 << 20  # how many differences to hold at a time
# For each compute_mode, the number of rows above which Euclidean distances come from a matrix product.
_PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25, "use_mm_for_euclid_dist": 0, "donot_use_mm_for_euclid_dist": math.inf,
}  # fmt: skip


def _require_points(name: str, x: Tensor, p: float) -> Tensor:
    if require_tensor(name, x).ndim < 2 or not x.is_floating_point():
        raise RuntimeError(f"{name}: got {x.dtype} of shape {list(x.shape)}; pass floats, with one point in each row")
    if not as_real(name, "p", p) >= 0:
        raise RuntimeError(f"{name}: p is {p}; pass 0 or more")
    return widened(x)


def _lengths(name: str, gaps: Tensor, p: float) -> Tensor:
    return p_norm(name, gaps, float(p) if gaps.shape[-1] else 1, (-1,))


def _chunks(x: Tensor, differences: int, dim: int) -> tuple[Tensor, ...]:
    """Pieces along a dim, each step of which makes so many differences. On meta they take no memory."""
    return (x,) if x.is_meta else x.split(_CHUNK // (differences + 1) + 1, dim)


def _by_product(x: Tensor, y: Tensor) -> Tensor:
    """Euclidean distances from `|x|^2 + |y|^2 - 2 x.y`: quick, but the terms cancel for points that are close."""
    squares = (-2 * x) @ y.mT + (x * x).sum(-1, True) + (y * y).sum(-1, True).mT
    touching = squares <= 0
    return squares.masked_fill(touching, 1).sqrt().masked_fill(touching, 0)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`, over broadcast batch dims.

    For `p=2` and more than 25 rows it uses a matrix product, which is quicker and less exact. `compute_mode` forces
    that with "use_mm_for_euclid_dist", and forbids it with "donot_use_mm_for_euclid_dist".
    """
    name = "cdist"
    if compute_mode not in _PRODUCT_ABOVE:
        raise ValueError(f"{name}: compute_mode is {compute_mode!r}; pass one of {', '.join(_PRODUCT_ABOVE)}")
    x, y = _require_points(name, x1, p), _require_points(name, x2, p)
    require_same_dtype(name, x1, x2)
    if x.shape[-1] != y.shape[-1]:
        raise RuntimeError(f"{name}: the points have {x.shape[-1]} and {y.shape[-1]} coordinates; they must match")
    batch = broadcast(name, x.shape[:-2], y.shape[:-2])
    shape = (*batch, x.shape[-2], y.shape[-2])
    if not x.is_meta:
        require_room(name, math.prod(shape) * x.itemsize, f"distances of shape {list(shape)}")
    if p == 2 and max(x.shape[-2], y.shape[-2]) > _PRODUCT_ABOVE[compute_mode]:
        return _by_product(x, y).to(x1.dtype)
    chunks = _chunks(x, math.prod(batch + y.shape[-2:]), -2)
    return cat([_lengths(name, rows.unsqueeze(-2) - y.unsqueeze(-3), p) for rows in chunks], -2).to(x1.dtype)


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm distances between all pairs of rows, in the order (0, 1), (0, 2) ... (1, 2) ..."""
    x = _require_points("pdist", input, p)
    if x.ndim != 2:
        raise RuntimeError(f"pdist: needs a matrix, not {list(x.shape)}; use cdist for a batch")
    if not x.is_meta:
        require_room("pdist", len(x) ** 2 // 2 * (16 + x.itemsize), f"the pairs of {len(x)} points")
    chunks = _chunks(triu_indices(len(x), len(x), 1, device=x.device), x.shape[1], 1)
    return cat([_lengths("pdist", x[first] - x[second], p) for first, second in chunks]).to(input.dtype)
