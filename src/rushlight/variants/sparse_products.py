"""Products of a sparse matrix, given as its values and their pattern, with dense ones.

The two that have derivatives are each other's. None needs memory for a row of features at each entry.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..core.dispatch import bind
from ..core.primitive import CONTRACTION, LOOP, OPAQUE, primitive
from ..core.shapes import like
from ..core.tensor import Array, Tensor, wrap
from ..kernels import Kernel
from . import coordinates
from .pattern import Lines, Pattern


def _kernel(name: str) -> Kernel:
    def work(x: Array, dense: Array, pattern: Pattern, *others: object) -> int:
        return 8 * pattern.indices.shape[1] * dense.shape[1]

    return Kernel(f"sparse.{name}", work, takes="fd")


def _blocks(entries: Array, dense: Array, rows: Lines) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Some rows that have entries; where each starts among their terms; the terms; and the terms' entries."""
    filled = np.flatnonzero(np.diff(rows.pointers))
    bounds = np.append(rows.pointers[filled], len(entries))
    blocks = bounds[:-1] * dense.shape[1] // coordinates.PRODUCTS_PER_BLOCK
    for first, last in pairwise([*np.flatnonzero(np.diff(blocks, prepend=-1)), len(filled)]):
        order, across = (each[bounds[first] : bounds[last]] for each in (rows.order, rows.across))
        starts = (bounds[first:last] - bounds[first]).astype(np.intp)
        yield filled[first:last], starts, entries[order, None] * dense[across], order


@primitive(
    CONTRACTION, shape=lambda entries, dense, pattern: like(dense, (pattern.shape[0], dense.shape[1])), widen=True,
    kernel=_kernel("row_sums"), batch=LOOP,
    entries=lambda grad, dense, pattern: bind(sampled_mm_p, grad, dense.conj(), pattern),
    dense=lambda grad, entries, pattern: bind(sparse_mm_p, entries.conj(), grad, pattern.transposed()),
)  # fmt: skip
def sparse_mm_p(entries: Array, dense: Array, pattern: Pattern) -> Array:
    out = np.zeros((pattern.shape[0], dense.shape[1]), dense.dtype)
    for rows, starts, terms, _ in _blocks(entries, dense, pattern.lines(0)):
        out[rows] = np.add.reduceat(terms, starts, dtype=out.dtype)
    return out


@primitive(
    CONTRACTION, shape=lambda left, right, pattern: like(left, pattern.indices.shape[1:]), widen=True,
    kernel=_kernel("sampled_dots"), batch=LOOP,
    left=lambda grad, right, pattern: bind(sparse_mm_p, grad, right.conj(), pattern),
    right=lambda grad, left, pattern: bind(sparse_mm_p, grad, left.conj(), pattern.transposed()),
)  # fmt: skip
def sampled_mm_p(left: Array, right: Array, pattern: Pattern) -> Array:
    """The cells of `left @ right.T` that the pattern has."""
    (rows, columns), step = pattern.indices, coordinates.PRODUCTS_PER_BLOCK // max(left.shape[1], 1) or 1
    out = np.empty(len(rows), left.dtype)
    for start in range(0, len(rows), step):
        block = slice(start, start + step)
        out[block] = np.einsum("ij,ij->i", left[rows[block]], right[columns[block]])
    return out


@primitive(
    OPAQUE, shape=lambda entries, dense, pattern, largest: like(dense, (pattern.shape[0], dense.shape[1]), np.int64),
    widen=True, kernel=_kernel("row_winners"), batch=LOOP,
)  # fmt: skip
def winners_p(entries: Array, dense: Array, pattern: Pattern, largest: bool) -> Array:
    """For each cell of the product, the entry with the first NaN or extreme term; or -1 if its row has none."""
    out = np.full((pattern.shape[0], dense.shape[1]), -1, np.int64)
    for rows, starts, terms, order in _blocks(entries, dense, pattern.lines(0)):
        best = (np.maximum if largest else np.minimum).reduceat(terms, starts)
        wins = (terms == best.repeat(np.diff(starts, append=len(terms)), 0)) | (terms != terms)
        out[rows] = np.minimum.reduceat(np.where(wins, order[:, None], len(entries)), starts)
    return out


def mean_mm(entries: Tensor, dense: Tensor, pattern: Pattern) -> Tensor:
    """The product, with the mean of each row's terms in the place of their sum."""
    return bind(sparse_mm_p, entries, dense, pattern) / wrap(np.diff(pattern.lines(0).pointers).clip(1)[:, None])


def extreme_mm(entries: Tensor, dense: Tensor, pattern: Pattern, largest: bool) -> Tensor:
    """The product, with the largest or smallest of each row's terms in the place of their sum."""
    if not len(entries):
        return bind(sparse_mm_p, entries, dense, pattern)
    winners = bind(winners_p, entries.detach(), dense.detach(), pattern, largest)
    left, right = entries[winners], dense.gather(0, pattern.at[1][winners])
    filled = winners >= 0
    return left.where(filled, 0) * right.where(filled, 0)
