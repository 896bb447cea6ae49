"""Operators on several tensors that `cat`, `stack` and `expand` do the work for."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from ..core.arguments import as_int, broadcast, require_tensor
from ..core.dispatch import require_room
from ..core.tensor import Tensor, wrap
from .create import empty
from .join import cat, in_common_dtype, stack
from .rearrange import constant_pad_nd

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "block_diag", "broadcast_tensors", "cartesian_prod", "column_stack",
    "combinations", "dstack", "hstack", "meshgrid", "row_stack", "vstack",
]  # fmt: skip

Tensors = Tensor | Sequence[Tensor]


def _spread(name: str, starred: Sequence[Tensors]) -> list[Tensor]:
    """Tensors that come as `f(a, b)` or as `f([a, b])`."""
    given = starred[0] if len(starred) == 1 and isinstance(starred[0], (list, tuple)) else starred
    return [require_tensor(name, x, "each argument") for x in given]


def _with_dims(x: Tensor, ndim: int) -> Tensor:
    if x.ndim >= ndim:
        return x
    return _with_dims(x, 2)[..., None] if ndim == 3 else x[(None,) * (ndim - x.ndim)]


def _at_least(ndim: int, starred: Sequence[Tensors]) -> Tensor | tuple[Tensor, ...]:
    results = tuple([_with_dims(x, ndim) for x in _spread(f"atleast_{ndim}d", starred)])
    return results[0] if len(starred) == 1 and isinstance(starred[0], Tensor) else results


def atleast_1d(*tensors: Tensors) -> Tensor | tuple[Tensor, ...]:
    """Each tensor with at least one dim."""
    return _at_least(1, tensors)


def atleast_2d(*tensors: Tensors) -> Tensor | tuple[Tensor, ...]:
    """Each tensor with at least two dims. A vector becomes a row."""
    return _at_least(2, tensors)


def atleast_3d(*tensors: Tensors) -> Tensor | tuple[Tensor, ...]:
    """Each tensor with at least three dims. A vector becomes (1, n, 1), and a matrix (m, n, 1)."""
    return _at_least(3, tensors)


def _each(name: str, tensors: Sequence[Tensor], reshape: Callable[[Tensor], Tensor]) -> list[Tensor]:
    return [reshape(x) for x in in_common_dtype(name, tensors)]


def hstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join side by side: along dim 1, or along the only dim of vectors."""
    members = _each("hstack", tensors, lambda x: _with_dims(x, 1))
    return cat(members, 0 if members[0].ndim == 1 else 1, out=out)


def vstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 0. A vector counts as a row."""
    return cat(_each("vstack", tensors, lambda x: _with_dims(x, 2)), 0, out=out)


row_stack = vstack


def dstack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 2, after `atleast_3d`."""
    return cat(_each("dstack", tensors, lambda x: _with_dims(x, 3)), 2, out=out)


def column_stack(tensors: Sequence[Tensor], *, out: Tensor | None = None) -> Tensor:
    """Join along dim 1. A vector counts as a column."""
    return cat(_each("column_stack", tensors, lambda x: x.reshape(x.numel(), 1) if x.ndim < 2 else x), 1, out=out)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere. A vector counts as a row."""
    if not tensors:
        return empty(1, 0)
    blocks = _each("block_diag", tensors, lambda x: _with_dims(x, 2))
    if (ndim := max(block.ndim for block in blocks)) > 2:
        raise RuntimeError(f"block_diag: a block has {ndim} dims; pass tensors of at most 2")
    ends = list(itertools.accumulate(block.shape[1] for block in blocks))
    return cat([constant_pad_nd(block, (end - block.shape[1], ends[-1] - end)) for block, end in zip(blocks, ends)])


def broadcast_tensors(*tensors: Tensors) -> tuple[Tensor, ...]:
    """A view of each tensor, expanded to the shape that they all broadcast to."""
    given = _spread("broadcast_tensors", tensors)
    shape = broadcast("broadcast_tensors", *[x._data.shape for x in given])
    return tuple([x.expand(shape) for x in given])


def meshgrid(*tensors: Tensors, indexing: Literal["ij", "xy"] | None = None) -> tuple[Tensor, ...]:
    """Each vector expanded over a grid that has one dim for each of them. "xy" swaps the first two dims."""
    vectors = _spread("meshgrid", tensors)
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'meshgrid: indexing is {indexing!r}; pass "ij" or "xy"')
    if len({x.dtype for x in vectors}) != 1 or any(x.ndim > 1 for x in vectors):
        got = ", ".join(f"{x.dtype} {list(x.shape)}" for x in vectors)
        raise RuntimeError(f"meshgrid: got ({got}); pass one or more vectors of one dtype")
    shape = [x.numel() for x in vectors]
    grids = [x.view(shape[dim], *[1] * (len(shape) - 1 - dim)).expand(shape) for dim, x in enumerate(vectors)]
    return tuple([grid.transpose(0, 1) for grid in grids] if indexing == "xy" and len(grids) > 1 else grids)


def _require_vector(name: str, x: Tensor) -> Tensor:
    if require_tensor(name, x).ndim != 1:
        raise RuntimeError(f"{name}: needs 1-d tensors, but one has the shape {list(x.shape)}; flatten it")
    return x


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """One row for each way to pick an element from every vector."""
    vectors = [_require_vector("cartesian_prod", x) for x in tensors]
    return vectors[0] if len(vectors) == 1 else stack([grid.reshape(-1) for grid in meshgrid(vectors)], 1)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """One row for each way to pick `r` elements of a vector, in order."""
    positions = range(len(_require_vector("combinations", input)))
    if (r := as_int("combinations", "r", r)) < 0:
        raise RuntimeError(f"combinations: r is {r}; pass 0 or more")
    if r == 0:
        return input.new_empty(0)
    pool = len(positions) + (r - 1) * with_replacement  # so many picks with replacement are these without
    if pool < r:
        return input[:0, None].expand(0, r).clone()
    fewer = min(r, pool - r)
    count = math.comb(pool, fewer) if fewer < 64 else math.inf  # past 2**64, counting would itself take long
    if input.is_meta and count < 1 << 63:
        return input[input.new_empty((int(count), r), dtype=int)]
    require_room("combinations", min(count * r, 1e300) * (8 + input.itemsize), f"{r} of {len(input)} elements")
    picks = (itertools.combinations_with_replacement if with_replacement else itertools.combinations)(positions, r)
    return input[wrap(np.fromiter(itertools.chain.from_iterable(picks), np.int64, int(count) * r).reshape(-1, r))]
