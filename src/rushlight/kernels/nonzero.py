"""nonzero in two passes: pack the input into a bitmap and count it, then turn set bits into coordinates.

The second pass reads only the bitmap, so it writes exactly as many hits as the first one counted, even while
another thread changes the input.
"""

from __future__ import annotations

import numpy as np

from .copy import contiguous
from .isnan import flags, magnitude_mask
from .jit import Array, helper
from .layout import BITS, at
from .memory import empty
from .simd import (
    LANES,
    add_eight,
    count_ones,
    lowest_one,
    prefetch_lanes,
    stack_array,
    test_one,
    test_to_bits,
)
from .strides import memory_order
from .threads import Loop

_BLOCK = LANES * LANES  # cells whose bitmap one comparison scans for words with hits
_GRAIN = 16  # blocks in a chunk
_FEW = 3  # hits in a word, up to which finding each is quicker than the table
_new_positions = stack_array(np.uint16, _BLOCK + 8)  # `add_eight` may write past the last hit

# For each byte, the positions of its set bits, padded to eight.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint16).ravel()


def nonzero(x: Array) -> Array:
    """The coordinates of the nonzero cells in row-major order, as an int64 array of shape (hits, ndim)."""
    bitmap, counts = _bitmap(x)
    ends = np.add.accumulate(counts)
    out = empty((x.ndim, int(ends[-1])), ends.dtype)
    if out.size:
        _unpack(len(bitmap) // LANES, _GRAIN, bitmap, ends, np.array(x.shape, np.int64), out)
    return out.T


def count_nonzero(x: Array) -> Array:
    return np.asarray(_bitmap(x.transpose(memory_order(x.shape, x.strides)))[1].sum())


def _bitmap(x: Array) -> tuple[Array, Array]:
    """One bit for each cell in row-major order, padded to whole blocks; and the number of hits in each chunk."""
    if x.dtype.kind == "c" or (x.itemsize > 1 and not x.flags.c_contiguous):
        x = flags(x, nan=False)  # bytes are cheaper to rearrange
    if not x.flags.c_contiguous:
        x = contiguous(x)
    blocks = -(-x.size // _BLOCK)
    bitmap, counts = np.empty(blocks * LANES, np.uint64), np.empty(-(-blocks // _GRAIN), np.int64)
    _pack(blocks, _GRAIN, x.ravel().view(BITS[x.itemsize]), magnitude_mask(x.dtype), bitmap, counts)
    return bitmap, counts


@Loop
def _pack(start: int, stop: int, x: Array, mask: int, bitmap: Array, counts: Array) -> None:
    hits = 0
    whole_words = min(stop * LANES, len(x) // LANES)
    for word in range(start * LANES, whole_words):
        prefetch_lanes(x, word * LANES)
        bits = test_to_bits(x, word * LANES, mask, None)
        bitmap[at(word)] = bits
        hits += count_ones(bits)
    for word in range(whole_words, stop * LANES):
        bitmap[word] = 0
        for cell in range(word * LANES, min(word * LANES + LANES, len(x))):
            bitmap[word] |= np.uint64(test_one(x, cell, mask, None)) << np.uint64(cell % LANES)
        hits += count_ones(bitmap[word])
    counts[start // _GRAIN] = hits


@Loop
def _unpack(start: int, stop: int, bitmap: Array, ends: Array, shape: Array, out: Array) -> None:
    positions = _new_positions()
    written = ends[start // _GRAIN - 1] if start else 0
    is_sparse = ends[start // _GRAIN] - written < (stop - start) * LANES * _FEW // 2
    for block in range(start, stop):
        hits = _find_positions(bitmap, block, positions, is_sparse)
        if hits:
            # Add the positions to the block's first cell as one adds to a number whose digits are coordinates.
            origin = block * _BLOCK
            for dim in range(len(shape) - 1, 0, -1):
                origin, digit = divmod(origin, shape[dim])
                _add_with_carry(digit, shape[dim], positions, out[dim, written : written + hits])
            leading = out[0, written : written + hits]
            for i in range(hits):
                leading[i] = origin + positions[i]
            written += hits


@helper
def _find_positions(bitmap: Array, block: int, positions: Array, is_sparse: bool) -> int:
    """List the set bits of a block, and count them. A table, not a branch for each bit, which would mispredict."""
    hits = 0
    words = np.uint64(test_to_bits(bitmap, block * LANES, -1, None))
    while words:
        word = lowest_one(words)
        words &= words - at(1)
        bits = bitmap[at(block * LANES + word)]
        ones = count_ones(bits)
        if is_sparse and ones <= _FEW:
            for i in range(_FEW):  # always so many: what lies past the last hit is overwritten
                positions[at(hits + i)] = word * LANES + lowest_one(bits | at(1) << at(LANES - 1))
                bits &= bits - at(1)
            hits += ones
            continue
        for shift in range(0, LANES, 8):
            byte = np.int64(bits >> at(shift)) & 255
            add_eight(positions, hits, _SET_BITS, byte * 8, word * LANES + shift)
            hits += count_ones(byte)
    return hits


@helper
def _add_with_carry(digit: int, size: int, addends: Array, sums: Array) -> None:
    """`addends, sums = divmod(digit + addends, size)`, without dividing, so that it vectorises."""
    if size >= _BLOCK:
        for i in range(len(sums)):
            total = digit + addends[i]
            addends[i] = total >= size
            sums[i] = total - size if total >= size else total
    else:
        # Totals are below 2**13, where this fixed-point reciprocal is exact.
        reciprocal = np.uint64((1 << 31) // size + 1) & at(0xFFFFFFFF)
        for i in range(len(sums)):
            small = np.uint16(digit + addends[i])
            addends[i] = carry = np.uint16(small * reciprocal >> at(31))
            sums[i] = np.uint16(small - carry * np.uint16(size))
