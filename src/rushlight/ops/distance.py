"""Distances between the rows of matrices."""

from __future__ import annotations

import math

import numpy as np

from ..core.arguments import broadcast, require_tensor
from ..core.dispatch import bind, require_room
from ..core.precision import widened
from ..core.primitive import MAP, OPAQUE, primitive
from ..core.replay import fused
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Tensor
from ..kernels.tracing import row_major
from .join import cat
from .matmul import require_same_dtype
from .norm import p_norm
from .pointwise import as_real
from .triangular import triu_indices

__all__ = ["cdist", "pdist"]

_CHUNK = 1 << 22  # how many differences to hold at a time
# For each compute_mode, the number of rows above which Euclidean distances come from a matrix product.
_PRODUCT_ABOVE = {
    "use_mm_for_euclid_dist_if_necessary": 25, "use_mm_for_euclid_dist": 0, "donot_use_mm_for_euclid_dist": math.inf,
}  # fmt: skip


def _require_points(name: str, x: Tensor, p: float) -> Tensor:
    if require_tensor(name, x)._data.ndim < 2 or not x.is_floating_point():
        raise RuntimeError(f"{name}: got {x.dtype} of shape {list(x.shape)}; pass floats, with one point in each row")
    if not as_real(name, "p", p) >= 0:
        raise RuntimeError(f"{name}: p is {p}; pass 0 or more")
    return widened(x)


def _gaps(x: Tensor, y: Tensor) -> Tensor:
    return x.unsqueeze(-2) - y.unsqueeze(-3)


def _pulls(grad: Tensor, x: Tensor, y: Tensor, result: Tensor, p: int) -> Tensor:
    """The gradient of each difference."""
    if p == 1:
        return grad[..., None] * _gaps(x, y).sign()
    return (grad / result.where(result != 0, math.inf))[..., None] * _gaps(x, y)


@primitive(
    OPAQUE,
    shape=lambda x, y, p: like(x, (*batch_shape(2, x, y), x.shape[-2], y.shape[-2])),
    small=1 << 9,
    x=lambda grad, x, y, result, p: _pulls(grad, x, y, result, p).sum(-2),
    y=lambda grad, x, y, result, p: -_pulls(grad, x, y, result, p).sum(-3),
)
def distances_p(x: Array, y: Array, p: int) -> Array:
    """For `p` of 1 or 2. The differences are not saved, and a kernel never stores them."""
    gaps = x[..., None, :] - y[..., None, :, :]
    return row_major(np.add.reduce(np.abs(gaps), -1) if p == 1 else np.sqrt(np.add.reduce(gaps * gaps, -1)))


def _distances(x: Tensor, y: Tensor, p: float) -> Tensor:
    return bind(distances_p, x, y, int(p)) if p in (1, 2) else _other_distances(x, y, str(float(p)))


@fused
def _other_distances(x: Tensor, y: Tensor, p: str) -> Tensor:
    """As a float, `p` would be unknown while the kernel is written."""
    return p_norm("cdist", _gaps(x, y), float(p) if x.shape[-1] else 1, (-1,))


def _rows_per_chunk(x: Tensor, differences: int) -> int:
    """Each row makes so many differences. On meta they take no memory."""
    return 1 + (x.shape[-2] if x.is_meta else _CHUNK // (differences + 1))


@primitive(MAP, squares=lambda grad, result: grad / (2 * result.where(result != 0, math.inf)))
def root_p(squares: Array) -> Array:
    """Rounding may have taken a square below 0. There, and at 0, the root and its derivative are 0."""
    return np.sqrt(np.maximum(squares, 0))


def _by_product(x: Tensor, y: Tensor) -> Tensor:
    """Euclidean distances from `|x|^2 + |y|^2 - 2 x.y`: quick, but the terms cancel for points that are close."""
    return bind(root_p, (-2 * x) @ y.mT + (x * x).sum(-1, True) + (y * y).sum(-1, True).mT)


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
    ours, theirs = x._data.shape, y._data.shape
    if ours[-1] != theirs[-1]:
        raise RuntimeError(f"{name}: the points have {ours[-1]} and {theirs[-1]} coordinates; they must match")
    shape = (
        *(ours[:-2] if ours[:-2] == theirs[:-2] else broadcast(name, ours[:-2], theirs[:-2])),
        ours[-2],
        theirs[-2],
    )
    is_small = math.prod(shape) * (ours[-1] + 1) <= _CHUNK
    if not (is_small or x.is_meta):
        require_room(name, math.prod(shape) * x.itemsize, f"distances of shape {list(shape)}")
    if p == 2 and max(shape[-2:]) > _PRODUCT_ABOVE[compute_mode]:
        return _by_product(x, y).to(x1.dtype)
    if is_small:
        return _distances(x, y, p) if x is x1 else _distances(x, y, p).to(x1.dtype)
    chunks = x.split(_rows_per_chunk(x, math.prod(shape[:-2] + theirs[-2:])), -2)
    return cat([_distances(rows, y, p) for rows in chunks], -2).to(x1.dtype)


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm distances between all pairs of rows, in the order (0, 1), (0, 2) ... (1, 2) ..."""
    x = _require_points("pdist", input, p)
    if x.ndim != 2:
        raise RuntimeError(f"pdist: needs a matrix, not {list(x.shape)}; use cdist for a batch")
    if not x.is_meta:
        require_room("pdist", len(x) ** 2 // 2 * 2 * x.itemsize, f"the pairs of {len(x)} points")
    parts, step = [], _rows_per_chunk(x, x.numel())
    for start in range(0, len(x) or 1, step):
        block = _distances(x[start : start + step], x[start + 1 :], p)
        parts.append(block[tuple(triu_indices(*block.shape, device=x.device))])
    return cat(parts).to(input.dtype)
