"""What operators do to the coordinate format. Each takes and gives plain values with their pattern.

None makes the dense tensor: the work follows the number of entries.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core import attributes
from ..core.tensor import Array, Shape, Tensor, wrap
from ..ops.index import index, index_put
from ..ops.join import cat
from ..ops.slicing import ALL, Key
from .pattern import COMPRESSED_DIM, Pattern

PRODUCTS_PER_BLOCK = 1 << 20


Cells = tuple[Tensor, Pattern]


def _take(entries: Tensor, places: Array) -> Tensor:
    return index(entries, 0, [wrap(places)])


def _resized(shape: Shape, dim: int, size: int) -> Shape:
    return (*shape[:dim], size, *shape[dim + 1 :])


def _matches(keys: Array, wanted: Array) -> Iterator[Array]:
    """The pairs (i, j) for which `keys[i] == wanted[j]`, as columns, in the order of j. They come in blocks."""
    order = np.argsort(keys, kind="stable")
    starts, ends = (np.searchsorted(keys, wanted, side, order) for side in ("left", "right"))
    counts = ends - starts
    cuts = np.flatnonzero(np.diff(counts.cumsum() // PRODUCTS_PER_BLOCK)) + 1
    for block in np.split(np.arange(len(wanted)), cuts):
        places = np.repeat(block, counts[block])
        shifts = np.repeat(ends[block] - counts[block].cumsum(), counts[block])
        yield np.stack([order[np.arange(len(places)) + shifts], places])


def merged(entries: Tensor, pattern: Pattern) -> Cells:
    """The indices sorted, and the values of a repeated one added up."""
    if pattern.coalesced:
        return entries, pattern
    _, first, places = np.unique(pattern.cell_numbers(), return_index=True, return_inverse=True)
    summed = index_put(entries.new_zeros(len(first), *entries.shape[1:]), 0, [wrap(places)], entries, True)
    return summed, Pattern(np.ascontiguousarray(pattern.indices[:, first]), pattern.shape, True)


def laid_out(entries: Tensor, pattern: Pattern, layout: attributes.layout) -> Cells:
    """The same cells in another layout. A compressed one gets them sorted and distinct."""
    if layout is pattern.layout:
        return entries, pattern
    if layout not in COMPRESSED_DIM:
        return entries, Pattern(pattern.indices, pattern.shape, pattern.coalesced or pattern.is_in_order())
    by_column = COMPRESSED_DIM[layout]
    entries, by_row = merged(entries, pattern.transposed() if by_column else pattern)
    by_row = replace(by_row, layout=attributes.sparse_csr, index_type=pattern.index_type)
    return entries, by_row.transposed() if by_column else by_row


def permuted(entries: Tensor, pattern: Pattern, dims: Shape) -> Cells:
    """For an order of the dims that keeps the sparse ones in front."""
    sparse, dense = dims[: len(pattern.indices)], dims[len(pattern.indices) :]
    if sparse == (1, 0):
        pattern = pattern.transposed()
    elif list(sparse) != sorted(sparse):
        shape = *[pattern.shape[dim] for dim in sparse], *entries.shape[1:]
        pattern = Pattern(pattern.indices[list(sparse)], shape, False)
    if list(dense) == sorted(dense):
        return entries, pattern
    entries = entries.permute(0, *[dim - len(sparse) + 1 for dim in dense])
    return entries, replace(pattern, shape=(*pattern.shape[: len(sparse)], *entries.shape[1:]))


def sampled(entries: Tensor, pattern: Pattern, wanted: Pattern) -> Tensor:
    """The values in the cells of another pattern."""
    found, places = np.hstack([*_matches(pattern.cell_numbers(), wanted.cell_numbers())])
    zeros = entries.new_zeros(wanted.indices.shape[1], *entries.shape[1:])
    return index_put(zeros, 0, [wrap(places)], _take(entries, found), True)


def sliced(entries: Tensor, pattern: Pattern, key: Key) -> Cells:
    """Index the last dims by ints, slices and None."""
    items = [*[ALL] * (len(pattern.shape) - len(key) + key.count(None)), *key]
    count = pattern.indices.shape[1]
    kept, rows, sizes, dim = np.ones(count, bool), [], [], 0
    while items and (dim < len(pattern.indices) or items[0] is None):
        item = items.pop(0)
        if item is None:
            rows.append(np.zeros(count, np.int64))
            sizes.append(1)
            continue
        chosen, row = range(pattern.shape[dim])[item], pattern.indices[dim]
        if isinstance(chosen, int):
            kept &= row == chosen
        else:
            places, between = np.divmod(row - chosen.start, chosen.step)
            kept &= (between == 0) & (places >= 0) & (places < len(chosen))
            rows.append(places)
            sizes.append(len(chosen))
        dim += 1
    entries = _take(entries, np.flatnonzero(kept))[(ALL, *items)]
    indices = np.array([row[kept] for row in rows], np.int64).reshape(len(rows), len(entries))
    return entries, Pattern(indices, (*sizes, *entries.shape[1:]), pattern.coalesced)


def picked(entries: Tensor, pattern: Pattern, dim: int, positions: Array) -> Cells:
    """The slices at the listed positions of a dim."""
    shape = _resized(pattern.shape, dim, len(positions))
    if dim >= len(pattern.indices):
        return index(entries, dim - len(pattern.indices) + 1, [wrap(positions)]), replace(pattern, shape=shape)
    found, places = np.hstack([*_matches(pattern.indices[dim], positions % (pattern.shape[dim] or 1))])
    indices = pattern.indices[:, found]
    indices[dim] = places
    return _take(entries, found), Pattern(indices, shape, False)


def joined(parts: Sequence[Cells], dim: int, starts: Sequence[int]) -> Cells:
    """The parts in one tensor, each moved along a sparse dim to its start."""
    indices = np.hstack([pattern.indices for _, pattern in parts])
    indices[dim] += np.repeat(starts, [len(entries) for entries, _ in parts])
    last = parts[-1][1].shape
    return cat([entries for entries, _ in parts]), Pattern(indices, _resized(last, dim, starts[-1] + last[dim]), False)


def summed(entries: Tensor, pattern: Pattern, dims: Shape, keepdim: bool) -> Cells:
    """The sum along dims, which count from the end."""
    if dense_dims := [dim for dim in dims if -dim < entries.ndim]:
        entries = entries.sum(dense_dims, keepdim, dtype=entries.dtype)
    stays = np.array([dim - len(pattern.shape) not in dims for dim in range(len(pattern.indices))])
    sizes = np.where(stays, pattern.shape[: len(stays)], 1)
    indices, sizes = (pattern.indices * stays[:, None], sizes) if keepdim else (pattern.indices[stays], sizes[stays])
    return merged(entries, Pattern(indices, (*sizes.tolist(), *entries.shape[1:]), False))


def multiplied(a: Cells, b: Cells) -> Cells:
    """The elementwise product, which has the cells that both have."""
    (first, here), (second, there) = merged(*a), merged(*b)
    mine, theirs = np.hstack([*_matches(here.cell_numbers(), there.cell_numbers())])
    return _take(first, mine) * _take(second, theirs), replace(here, indices=here.indices[:, mine])


def block_diagonal(entries: Tensor, pattern: Pattern) -> Cells:
    """A batch of matrices as one, with them along its diagonal."""
    count, *sizes = pattern.shape
    indices = pattern.indices[1:] + pattern.indices[0] * np.array(sizes, np.int64)[:, None]
    return entries, Pattern(indices, (count * sizes[0], count * sizes[1]), pattern.coalesced)


def log_softmax(entries: Tensor, pattern: Pattern, dim: int) -> Tensor:
    """For distinct cells. Those that are not stored count as minus infinity."""
    if dim >= len(pattern.indices):
        return entries.log_softmax(dim - len(pattern.indices) + 1)
    others = np.delete(pattern.indices, dim, 0)
    numbers = Pattern(others, pattern.shape[:dim] + pattern.shape[dim + 1 :], False).cell_numbers()
    lines, zeros = wrap(np.unique(numbers, return_inverse=True)[1]), entries.new_zeros(entries.shape)
    shifted = entries - zeros.index_reduce(0, lines, entries.detach(), "amax", include_self=False)[lines]
    return shifted - zeros.index_add(0, lines, shifted.exp())[lines].log()


def matrix_product(a: Cells, b: Cells) -> Cells:
    """Each entry of `a` meets the row of `b` that its column names."""
    (first, here), (second, there) = merged(*a), b
    shape, blocks = (here.shape[0], there.shape[1]), []
    for theirs, mine in _matches(there.indices[0], here.indices[1]):
        indices = np.stack([here.indices[0, mine], there.indices[1, theirs]])
        blocks.append(merged(_take(first, mine) * _take(second, theirs), Pattern(indices, shape, False)))
    return merged(*joined(blocks, 0, [0] * len(blocks)))
