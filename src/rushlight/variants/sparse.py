"""Sparse tensors in the coordinate format: the indices of some cells, and their values. All other cells are zero.

The first `sparse_dim` dims are indexed, and each value fills the dims after them. An index may repeat until the tensor
is coalesced; its values then add up. Gradients flow through the values.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import as_int, as_ints, check_shape, require_tensor
from ..core.attributes import DeviceLike, sparse_coo
from ..core.dispatch import bind, is_recording, write
from ..core.interception import calling_operator, intercept
from ..core.primitive import MAP, Primitive
from ..core.printing import with_note
from ..core.tensor import Shape, Tensor, repoint, wrap
from ..core.variant import Recipe, Variant
from ..ops.arithmetic import add_p, div_p, mul_p, scale_p, sub_p
from ..ops.convert import as_tensor
from ..ops.copy import clone_p
from ..ops.gather import checked_indices
from ..ops.index import index, index_p, index_put
from ..ops.join import cat_p
from ..ops.matmul import mm_p
from ..ops.reduce import sum_p
from ..ops.shape import permute_p, transpose_p
from ..ops.slicing import ALL, Key, slice_p
from ..ops.squeeze import unsqueeze_p
from . import coordinates
from .coordinates import Cells, Pattern

__all__ = ["sparse_coo_tensor"]


class _Sparse(Variant[Pattern]):
    kind, way_out = "sparse", "call to_dense() first"
    has_strides = False

    def rebox(self, inner: Tensor, payload: Pattern) -> Tensor:
        payload.indices.flags.writeable = False
        return self.box(inner, payload, np.broadcast_to(np.zeros((), inner._data.dtype), payload.shape))

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        x, *rest = cast(Sequence[Tensor], args)
        if primitive is cat_p:
            return _join(cast(int, args[0]), cast(Sequence[int], args[1]), rest[1:])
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
        if primitive is sum_p:
            return _tensor(*coordinates.summed(entries, pattern, cast(Shape, args[1]), bool(args[2])))
        if primitive is mul_p:
            return _multiply(x, rest[0])
        if primitive is slice_p:
            return _tensor(*coordinates.sliced(entries, pattern, cast(Key, args[1])))
        if primitive is unsqueeze_p:
            new = cast(Shape, args[1])
            key = tuple(None if dim in new else ALL for dim in range(-x.ndim - len(new), 0))
            return _tensor(*coordinates.sliced(entries, pattern, key))
        if primitive is index_p and len(rest) == 2 and rest[1].ndim == 1:
            dim = cast(int, args[1]) % x.ndim
            positions = checked_indices(calling_operator(), rest[1], x.shape[dim], negative=True)
            return _tensor(*coordinates.picked(entries, pattern, dim, positions.numpy()))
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
        if payload.coalesced or len(first := np.unique(payload.cell_numbers(), return_index=True)[1]) == len(plain):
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


def _tensor(entries: Tensor, pattern: Pattern) -> Tensor:
    """A sparse tensor, or a plain one if no sparse dim is left."""
    return SPARSE.rebox(entries, pattern) if len(pattern.indices) else entries.sum(0, dtype=entries.dtype)


def _parts_alike(*tensors: Tensor) -> list[Cells]:
    if len({get_sparse_dim(x) for x in tensors}) > 1:
        SPARSE.refuse(" with different numbers of sparse dims")
    return [SPARSE.parts(x) for x in tensors]


def _join(dim: int, starts: Sequence[int], tensors: Sequence[Tensor]) -> Tensor:
    parts = _parts_alike(*tensors)
    if -dim <= dense_dim(tensors[0]):
        SPARSE.refuse(" along a dense dim")
    return SPARSE.rebox(*coordinates.joined(parts, dim + tensors[0].ndim, starts))


def _sum(a: Tensor, b: Tensor) -> Tensor:
    if not SPARSE.has(a) or not SPARSE.has(b):
        return to_dense(a) + to_dense(b)
    (first, here), (second, _) = parts = _parts_alike(a, b)
    if _same_cells(a, b):
        return SPARSE.rebox(first + second, here)
    return SPARSE.rebox(*coordinates.joined(parts, 0, [0, 0]))


def _multiply(sparse: Tensor, other: Tensor) -> Tensor:
    if sparse.shape != (other.shape if SPARSE.has(other) else np.broadcast_shapes(sparse.shape, other.shape)):
        SPARSE.refuse(" that would have to be broadcast")
    if SPARSE.has(other):
        return SPARSE.rebox(*coordinates.multiplied(*_parts_alike(sparse, other)))
    entries, pattern = SPARSE.parts(sparse)
    return SPARSE.rebox(entries * index(other.expand(sparse.shape), 0, pattern.at), pattern)


def _product(sparse: Tensor, other: Tensor) -> Tensor:
    entries, pattern = SPARSE.parts(sparse)
    if (len(pattern.indices), sparse.ndim, other.ndim) != (2, 2, 2):
        SPARSE.refuse(" other than matrices with two sparse dims")
    if SPARSE.has(other):
        return SPARSE.rebox(*coordinates.matrix_product(*_parts_alike(sparse, other)))
    (rows, columns), result = pattern.at, wrap(np.zeros((len(sparse), other.shape[1]), other._data.dtype))
    step = max(coordinates.PRODUCTS_PER_BLOCK, result.numel()) // max(other.shape[1], 1)
    for start in range(0, len(entries) or 1, step):
        block = slice(start, start + step)
        result = index_put(result, 0, [rows[block]], entries[block, None] * index(other, 0, [columns[block]]), True)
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
    in_order = bool(np.all(np.diff(pattern.cell_numbers()) > 0))
    if is_coalesced and not in_order:
        raise RuntimeError(f"{name}: is_coalesced is True, but the indices repeat or are out of order; drop it")
    result = SPARSE.rebox(entries, pattern._replace(coalesced=bool(is_coalesced) or len(entries) < 2))
    return result.detach().requires_grad_() if requires_grad else result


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
    return input if pattern.coalesced else SPARSE.rebox(*coordinates.merged(entries, pattern))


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
