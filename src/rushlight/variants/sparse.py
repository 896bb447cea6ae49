"""Sparse tensors in the coordinate format: the indices of some cells, and their values. All other cells are zero.

The first `sparse_dim` dims are indexed, and each value fills the dims after them. An index may repeat until the tensor
is coalesced; its values then add up. Gradients flow through the values.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import as_int, as_ints, check_shape, require_tensor
from ..core.attributes import DeviceLike, sparse_coo
from ..core.dispatch import bind, is_recording, write
from ..core.interception import intercept
from ..core.primitive import MAP, Primitive
from ..core.printing import with_note
from ..core.tensor import Array, Shape, Tensor, repoint, wrap
from ..core.variant import Recipe, Variant
from ..ops.arithmetic import add_p, div_p, mul_p, scale_p, sub_p
from ..ops.convert import as_tensor
from ..ops.copy import clone_p
from ..ops.index import index, index_put
from ..ops.join import cat
from ..ops.matmul import mm_p
from ..ops.reduce import sum_p
from ..ops.shape import permute_p, transpose_p

__all__ = ["sparse_coo_tensor"]

_PRODUCTS_PER_BLOCK = 1 << 20


class Pattern(NamedTuple):
    indices: Array  # int64 (sparse dims, entries), read-only since tensors share it
    shape: Shape
    coalesced: bool

    @property
    def at(self) -> list[Tensor]:
        return [wrap(row) for row in self.indices]


class _Sparse(Variant[Pattern]):
    kind, way_out = "sparse", "call to_dense() first"
    has_strides = False

    def rebox(self, inner: Tensor, payload: Pattern) -> Tensor:
        payload.indices.flags.writeable = False
        return self.box(inner, payload, np.broadcast_to(np.zeros((), inner._data.dtype), payload.shape))

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        x, *rest = cast(Sequence[Tensor], args)
        if primitive is mm_p:
            return _product(x, rest[0]) if self.has(x) else _product(rest[0].mT, x.mT).mT
        if primitive in (add_p, sub_p) and x.shape == rest[0].shape:
            return _sum(x, rest[0] if primitive is add_p else -rest[0])
        if primitive is mul_p and not self.has(x):
            x, rest = rest[0], [x]
        if not isinstance(x, Tensor) or not self.has(x):
            self.refuse()
        entries, pattern = self.parts(x)
        if primitive is clone_p:
            return self.rebox(bind(primitive, entries, rest[0], None), pattern)
        if primitive is scale_p or (primitive in (mul_p, div_p) and rest[0].ndim == 0 and not self.has(rest[0])):
            return self.rebox(bind(primitive, entries, rest[0]), pattern)
        if primitive in (transpose_p, permute_p) and len(pattern.indices) == x.ndim == 2:
            swaps = rest[0] != rest[1] if primitive is transpose_p else args[1] == (1, 0)
            return self.rebox(
                entries, Pattern(pattern.indices[::-1].copy(), x.shape[::-1], False) if swaps else pattern
            )
        if primitive is sum_p and len(rest[0]) == x.ndim and not rest[1]:
            return entries.sum()
        elementwise = primitive.structure is MAP
        if not elementwise or rest or bind(primitive, entries.new_zeros(())).is_nonzero():
            self.refuse()
        entries, pattern = self.parts(coalesce(x))  # a function that keeps zero at zero keeps the pattern
        return self.rebox(bind(primitive, entries), pattern)

    def write(self, dest: Tensor, source: Tensor) -> None:
        if not self.has(dest) or not self.has(source) or dest.shape != source.shape:
            self.refuse()
        if _same_cells(dest, source):  # its transposes, its `values()` and its place in the graph all follow
            write(self.parts(dest)[0], self.parts(source)[0])
            return
        copy = source.clone()
        repoint(dest, copy.requires_grad_() if dest.requires_grad and not is_recording() else copy)

    def wrap_gradient(self, plain: Tensor, payload: Pattern) -> Tensor:
        """Each entry of a repeated index gets the whole gradient of its cell, so only the first may count."""
        if payload.coalesced or len(first := np.unique(_cell_numbers(payload), return_index=True)[1]) == len(plain):
            return self.rebox(plain, payload)
        return self.rebox(plain[wrap(first)], Pattern(payload.indices[:, first], payload.shape, True))

    def unwrap_gradient(self, x: Tensor, grad: Tensor) -> Tensor:
        if not self.has(x) or not self.has(grad) or not _same_cells(x, grad) or count_entries(coalesce(x)) < x._nnz():
            self.refuse(" unless a tensor and its gradient have the same distinct indices", "backward")
        return self.parts(grad)[0]

    def describe(self, x: Tensor) -> str:
        entries, pattern = self.parts(x)
        lines = [
            f"{label}{part!r}".replace("\n", "\n" + " " * len(label))
            for label, part in (("tensor(indices=", wrap(pattern.indices)), ("       values=", entries.detach()))
        ]
        text = f"{lines[0]},\n{lines[1]},\n       size={pattern.shape}, nnz={len(entries)}, layout={sparse_coo})"
        return with_note(text, "requires_grad=True") if x.requires_grad else text

    def recipe(self, x: Tensor) -> Recipe:
        entries, pattern = self.parts(x.detach())
        return sparse_coo_tensor, (wrap(pattern.indices), entries, pattern.shape)


SPARSE = _Sparse(rank=0.4)


def _same_cells(a: Tensor, b: Tensor) -> bool:
    return np.array_equal(SPARSE.parts(a)[1].indices, SPARSE.parts(b)[1].indices)


def _sum(a: Tensor, b: Tensor) -> Tensor:
    if not SPARSE.has(a) or not SPARSE.has(b):
        return to_dense(a) + to_dense(b)
    (first, here), (second, there) = SPARSE.parts(a), SPARSE.parts(b)
    if len(here.indices) != len(there.indices):
        SPARSE.refuse(" with different numbers of sparse dims")
    if _same_cells(a, b):
        return SPARSE.rebox(first + second, here)
    return SPARSE.rebox(cat([first, second]), Pattern(np.hstack([here.indices, there.indices]), here.shape, False))


def _product(sparse: Tensor, dense: Tensor) -> Tensor:
    entries, pattern = SPARSE.parts(sparse)
    if SPARSE.has(dense) or (len(pattern.indices), sparse.ndim, dense.ndim) != (2, 2, 2):
        SPARSE.refuse(" other than one sparse matrix and one dense one")
    (rows, columns), result = pattern.at, wrap(np.zeros((len(sparse), dense.shape[1]), dense._data.dtype))
    step = max(_PRODUCTS_PER_BLOCK, result.numel()) // max(dense.shape[1], 1)
    for start in range(0, len(entries) or 1, step):
        block = slice(start, start + step)
        result = index_put(result, 0, [rows[block]], entries[block, None] * index(dense, 0, [columns[block]]), True)
    return result


def sparse_coo_tensor(
    indices: object = None, values: object = None, size: Sequence[int] | None = None, *,
    dtype: dtypes.dtype | None = None, device: DeviceLike = None, requires_grad: bool = False,
    pin_memory: bool = False, check_invariants: bool | None = None, is_coalesced: bool | None = None,
) -> Tensor:  # fmt: skip
    """A sparse tensor from indices of shape (sparse dims, entries) and their values, or an empty one from a size.

    The indices are always checked, and so is whether they are coalesced. `pin_memory` gives ordinary memory.

    >>> torch.sparse_coo_tensor([[0, 1, 1], [1, 0, 0]], [1.0, 2.0, 3.0]).to_dense()
    tensor([[0., 1.],
            [5., 0.]])
    """
    name = "sparse_coo_tensor"
    if values is None:
        size = as_ints(name, "size", indices if size is None else size)
        indices, values = np.empty((len(size), 0), np.int64), []
    entries = SPARSE.require_memory(SPARSE.require_outside_transforms(as_tensor(values, dtype, device)))
    given = as_tensor(indices, device=entries.device)
    if given.ndim == 2 and not len(given):
        raise NotImplementedError(f"{name}: the indices {list(given.shape)} name no sparse dim; use a dense tensor")
    if given.ndim != 2 or (given.numel() and given.dtype._category != dtypes.INTEGER):
        raise RuntimeError(f"{name}: the indices are {given.dtype} {list(given.shape)}; pass integers (dims, entries)")
    where, entries = np.array(given.numpy(), np.int64, order="C"), entries[...] if entries.ndim else entries[None]
    spanned = tuple(int(top) + 1 for top in where.max(1, initial=-1))
    shape = spanned + tuple(entries.shape[1:]) if size is None else check_shape(name, as_ints(name, "size", size))
    if len(shape) < len(where) or entries.shape != (where.shape[1], *shape[len(where) :]):
        raise RuntimeError(
            f"{name}: indices {list(where.shape)} and values {list(entries.shape)} do not make the size {list(shape)}; "
            "pass one value, of the shape of the dims that are not indexed, for each column of the indices"
        )
    if where.min(initial=0) < 0 or any(top > limit for top, limit in zip(spanned, shape)):
        raise RuntimeError(f"{name}: indices from {where.min()} to {where.max()} are out of bounds for {list(shape)}")
    if math.prod(shape) * entries.itemsize > sys.maxsize:
        raise NotImplementedError(f"{name}: the size {list(shape)} has too many cells to number; use smaller sizes")
    pattern = Pattern(where, shape, False)
    in_order = bool(np.all(np.diff(_cell_numbers(pattern)) > 0))
    if is_coalesced and not in_order:
        raise RuntimeError(f"{name}: is_coalesced is True, but the indices repeat or are out of order; drop it")
    result = SPARSE.rebox(entries, pattern._replace(coalesced=bool(is_coalesced) or len(entries) < 2))
    return result.detach().requires_grad_() if requires_grad else result


def _cell_numbers(pattern: Pattern) -> Array:
    sizes = [size or 1 for size in pattern.shape[: len(pattern.indices)]]
    return np.ravel_multi_index(tuple(pattern.indices), sizes)


def to_sparse(input: Tensor, sparse_dim: int | None = None, *, layout: attributes.layout | None = None) -> Tensor:
    """The nonzero cells, coalesced. With `sparse_dim`, the slices under so many first dims that are not all zero."""
    if layout not in (None, sparse_coo):
        raise NotImplementedError(f"to_sparse: layout is {layout}; only sparse_coo is supported")
    if SPARSE.has(input) and sparse_dim in (None, get_sparse_dim(input)):
        return input
    SPARSE.require_outside_transforms(input)
    count = input.ndim if sparse_dim is None else as_int("to_sparse", "sparse_dim", sparse_dim)
    if not 0 < count <= input.ndim:
        raise RuntimeError(f"to_sparse: cannot index {count} dims of {list(input.shape)}; pass from 1 to {input.ndim}")
    occupied = input if count == input.ndim else input.bool().any(tuple(range(count, input.ndim)))
    pattern = Pattern(occupied.nonzero().numpy().T, tuple(input.shape), True)
    return SPARSE.rebox(index(input, 0, pattern.at), pattern)


def to_dense(input: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """The plain tensor with the same cells."""
    if not SPARSE.has(input):
        return input.to(dtype=dtype)
    entries, pattern = SPARSE.parts(input)
    return index_put(entries.new_zeros(pattern.shape), 0, pattern.at, entries, True).to(dtype=dtype)


def coalesce(input: Tensor) -> Tensor:
    """The same cells, with the indices sorted and the values of a repeated one added up."""
    entries, pattern = SPARSE.parts(input)
    if pattern.coalesced:
        return input
    _, first, places = np.unique(_cell_numbers(pattern), return_index=True, return_inverse=True)
    summed = index_put(entries.new_zeros(len(first), *entries.shape[1:]), 0, [wrap(places)], entries, True)
    return SPARSE.rebox(summed, Pattern(np.ascontiguousarray(pattern.indices[:, first]), pattern.shape, True))


def is_coalesced(input: Tensor) -> bool:
    """Whether the indices are known to be sorted and distinct."""
    return SPARSE.parts(input)[1].coalesced


def _require_coalesced(name: str, x: Tensor) -> Tensor:
    if not is_coalesced(require_tensor(name, x)):
        raise RuntimeError(f"{name}: the tensor is uncoalesced, so an index may repeat; call coalesce() first")
    return x


def raw_indices(input: Tensor) -> Tensor:
    """The indices, coalesced or not. They are read-only."""
    return wrap(SPARSE.parts(input)[1].indices)


def raw_values(input: Tensor) -> Tensor:
    """The values, coalesced or not, without their history."""
    return SPARSE.parts(input)[0].detach()


def indices(input: Tensor) -> Tensor:
    """The indices of a coalesced tensor, of shape (sparse dims, entries). They are read-only."""
    return raw_indices(_require_coalesced("indices", input))


def values(input: Tensor) -> Tensor:
    """The values of a coalesced tensor."""
    return SPARSE.parts(_require_coalesced("values", input))[0][...]


def count_entries(input: Tensor) -> int:
    """The number of values."""
    return len(SPARSE.parts(input)[0])


def get_sparse_dim(input: Tensor) -> int:
    """The number of dims that are indexed."""
    return len(SPARSE.parts(input)[1].indices) if SPARSE.has(input) else 0


def dense_dim(input: Tensor) -> int:
    """The number of dims that each value fills."""
    return input.ndim - get_sparse_dim(input)


intercept(globals(), __name__)  # their errors may come before there is any such tensor
