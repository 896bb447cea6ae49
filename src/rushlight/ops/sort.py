"""Sorting. NaN counts as the largest number, and equal elements keep their order."""

from __future__ import annotations

from types import EllipsisType

import numpy as np

from ..core.arguments import as_int, numpy_names
from ..core.dispatch import bind, unobserved
from ..core.forms import deliver
from ..core.primitive import OPAQUE, primitive
from ..core.replay import replayed
from ..core.shapes import like, positions, resized
from ..core.tensor import Array, Tensor, wrap
from ..kernels import Kernel
from ..kernels.parts import in_parts
from .extremes import Pair, Selection, pick_along, require_ordered
from .reduce import one_dim

__all__ = ["argsort", "msort", "sort", "topk"]


ORDERED = "fdbBhilq"  # the dtypes that the searching kernels take
FEW = 1 << 10  # with fewer cells, the fewest calls of NumPy are the quickest


def _as_integers(x: Array) -> Array:
    """Signed integers in the same order."""
    if x.dtype.kind != "f":
        return x
    bits = (x + x.dtype.type(0)).view(f"i{x.itemsize}")  # adding zero turns -0.0 into 0.0
    most = np.iinfo(bits.dtype).max
    return np.where(x != x, most, bits ^ ((bits >> 8 * x.itemsize - 1) & most))


def _order_by_keys(x: Array, descending: bool) -> Array:
    """NumPy sorts integers with vector instructions. A key holds a value above its position, so none tie."""
    ranks = ~_as_integers(x) if descending else _as_integers(x)
    keys, room, dropped = ranks.astype(np.int64, "C"), (x.shape[-1] - 1).bit_length(), 0
    if 8 * x.itemsize + room > 64:
        low, high = int(keys.min()), int(keys.max())
        dropped = max((high - low).bit_length() + room - 62, 0)
        keys >>= dropped
        keys -= low >> dropped
    keys <<= room
    keys |= np.arange(x.shape[-1])
    keys.sort()
    is_rough = dropped and ((keys[..., 1:] ^ keys[..., :-1]) < 1 << room).any()
    keys &= (1 << room) - 1
    if is_rough:  # only the dropped bits can be out of order, and merging mends that quickly
        return np.take_along_axis(keys, np.take_along_axis(ranks, keys, -1).argsort(kind="stable"), -1)
    return keys


def stable_order(x: Array, dim: int, descending: bool) -> Array:
    if x.size >= FEW and x.shape[dim] >= 16 and x.dtype.char in "fdilq":
        return _order_by_keys(x.swapaxes(dim, -1), descending).swapaxes(dim, -1)
    if not descending:
        return x.argsort(dim, kind="stable")
    # Negating would misplace NaN and the lowest integer, and reversing only once would swap equal elements.
    backwards: tuple[EllipsisType | slice, ...] = (..., slice(None, None, -1), *[slice(None)] * (-1 - dim))
    return x.shape[dim] - 1 - x[backwards].argsort(dim, kind="stable")[backwards]


@primitive(OPAQUE, shape=positions, widen=True, small=FEW)
def argsort_p(x: Array, dim: int, descending: bool) -> Array:
    return np.asarray(in_parts(stable_order, x, dim, descending, whole=-dim, cost=4), np.int64, "C")


def _order(name: str, x: Tensor, dim: int, descending: bool) -> Tensor:
    if type(descending) is not bool:
        raise TypeError(f"{name}: descending must be True or False, not {descending!r}")
    return bind(argsort_p, x, dim, descending)


@replayed
@numpy_names
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False, out: Pair | None = None
) -> Selection:
    """The elements in order along a dim, as `(values, indices)`. The sort is stable, whatever `stable` says.

    >>> torch.tensor([3, 1, 2]).sort().indices
    tensor([1, 2, 0])
    """
    return pick_along("sort", input, dim, lambda x, dim: _order("sort", x, dim, descending), True, out)


@numpy_names
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Tensor | None = None
) -> Tensor:
    """The indices that `sort` gives."""
    x, dim = one_dim("argsort", require_ordered("argsort", input), dim)
    return deliver("argsort", _order("argsort", x, dim, descending).view(input.shape), out)


def in_order(x: Tensor, dim: int) -> Tensor:
    """The values of `sort`, but zeros of either sign may swap. It is much quicker if no level needs the positions."""
    if not unobserved(x):
        return sort(x, dim).values
    return wrap(in_parts(np.sort, x._data, dim, whole=-dim))


def msort(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The elements in order along the first dim."""
    return deliver("msort", sort(require_ordered("msort", input), 0).values, out)


@primitive(
    OPAQUE, shape=lambda x, dim, k, largest: like(x, resized(x.shape, dim, k), np.int64), widen=True, small=FEW,
    kernel=Kernel("searching.top_positions", takes=ORDERED, when=lambda x, dim, k, _: 0 < k * k <= x.shape[dim] > 1),
)  # fmt: skip
def topk_p(x: Array, dim: int, k: int, largest: bool) -> Array:
    return np.ascontiguousarray(in_parts(_top_positions, x, dim, k, largest, whole=-dim))


def _top_positions(x: Array, dim: int, k: int, largest: bool) -> Array:
    """Partition first, so that only `k` elements need sorting."""
    rows = x.swapaxes(dim, -1)
    size = rows.shape[-1]
    if not 0 < 6 * k < size or x.size < FEW:
        found = stable_order(rows, -1, largest)[..., :k]
    else:
        found = rows.argpartition(size - k)[..., size - k :] if largest else rows.argpartition(k - 1)[..., :k]
        found.sort()
        found = np.take_along_axis(found, stable_order(np.take_along_axis(rows, found, -1), -1, largest), -1)
    return np.asarray(found.swapaxes(dim, -1), np.int64, "C")


@replayed
@numpy_names
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Pair | None = None
) -> Selection:
    """The `k` largest or smallest elements along a dim, as `(values, indices)`. They always come sorted."""
    k = as_int("topk", "k", k)

    def find(x: Tensor, dim: int) -> Tensor:
        if not 0 <= k <= x.shape[dim]:
            raise RuntimeError(f"topk: k is {k}, which is out of range; pass one from 0 to {x.shape[dim]}")
        return bind(topk_p, x, dim, k if input.ndim else 1, largest)

    return pick_along("topk", input, dim, find, True, out)
