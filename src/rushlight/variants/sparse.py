"""Sparse tensors: the indices of some cells, and their values. All other cells are zero.

The first `sparse_dim` dims are indexed, and each value fills the dims after them. An index may repeat until the tensor
is coalesced; its values then add up. Gradients flow through the values. Operators work on the coordinates
whatever the layout, and then give their result the layout of their first sparse operand.
"""

from __future__ import annotations

import functools
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import as_int, as_ints, check_shape, require_tensor
from ..core.attributes import DeviceLike, sparse_coo
from ..core.dispatch import bind, is_recording, require_room, write
from ..core.interception import calling_operator, intercept
from ..core.primitive import MAP, Primitive
from ..core.printing import with_note
from ..core.tensor import Array, Shape, Tensor, repoint, wrap
from ..core.variant import Recipe, Variant, variant_of
from ..ops.arithmetic import add_p, div_p, mul_p, scale_p, sub_p
from ..ops.convert import as_tensor
from ..ops.copy import clone_p
from ..ops.gather import checked_indices
from ..ops.index import index, index_p, index_put
from ..ops.join import cat_p
from ..ops.like import filled_like_p
from ..ops.matmul import linear_p, mm_p
from ..ops.reduce import sum_p
from ..ops.shape import permute_p, transpose_p
from ..ops.slicing import ALL, Key, slice_p
from ..ops.squeeze import unsqueeze_p
from . import coordinates
from .coordinates import Cells
from .pattern import COMPRESSED_DIM, Pattern
from .sparse_products import sparse_mm_p

__all__ = ["sparse_coo_tensor"]

_LABELS = {0: ("crow_indices", "col_indices"), 1: ("ccol_indices", "row_indices")}
_IS_GRADIENT = "_is_gradient"  # marks a sparse tensor's `grad`: a new object each time, over lasting values


class _Sparse(Variant[Pattern]):
    kind, way_out = "sparse", "call to_dense() first"
    has_strides = False

    def rebox(self, inner: Tensor, payload: Pattern) -> Tensor:
        payload.indices.flags.writeable = False
        return self.box(inner, payload, np.broadcast_to(np.zeros((), inner._data.dtype), payload.shape))

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        result = self._on_coordinates(primitive, args)
        if primitive in (transpose_p, permute_p, slice_p) or get_sparse_dim(result) != 2:
            return result
        return _in_layout(result, next(arg for arg in args if isinstance(arg, Tensor) and self.has(arg)))

    def _on_coordinates(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        x, *rest = cast(Sequence[Tensor], args)
        if primitive is cat_p:
            return _join(cast(int, args[0]), cast(Sequence[int], args[1]), rest[1:])
        if primitive is mm_p:
            return _product(x, rest[0]) if self.has(x) else _product(rest[0].mT, x.mT).mT.contiguous()
        if primitive is linear_p:
            return x @ rest[0].mT if args[2] is None else to_dense(x @ rest[0].mT) + rest[1]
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
        if primitive is filled_like_p and args[1] == x.shape and not args[3]:
            return self.rebox(
                entries.new_zeros(0, *entries.shape[1:], dtype=cast(dtypes.dtype, args[2])), _emptied(pattern)
            )
        if primitive in (transpose_p, permute_p):
            dims = _dim_order(primitive, x.ndim, args[1:])
            if max(dims[: len(pattern.indices)]) >= len(pattern.indices):
                self.refuse(" between a sparse and a dense dim")
            is_view = pattern.layout is not sparse_coo
            return self.rebox(*coordinates.permuted(entries if is_view else entries.clone(), pattern, dims))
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
        entries, pattern = coordinates.merged(entries, pattern)  # a function that keeps zero at zero keeps the pattern
        return self.rebox(bind(primitive, entries), pattern)

    def write(self, dest: Tensor, source: Tensor) -> None:
        if self.has(dest) and not self.has(source) and not source.ndim and not source.is_nonzero():
            entries, pattern = self.parts(dest)
            if _IS_GRADIENT in vars(dest):
                write(entries, source)
            source = self.rebox(entries[:0], _emptied(pattern))
        if not self.has(dest) or not self.has(source) or dest.shape != source.shape:
            self.refuse()
        if _same_cells(dest, source):  # its transposes, its `values()` and its place in the graph all follow
            write(self.parts(dest)[0], self.parts(source)[0])
            return
        copy = _in_layout(source, dest).clone()
        repoint(dest, copy.requires_grad_() if dest.requires_grad and not is_recording() else copy)

    def wrap_gradient(self, plain: Tensor, payload: Pattern) -> Tensor:
        """Each entry of a repeated index gets the whole gradient of its cell, so only the first may count."""
        if payload.coalesced or len(first := np.unique(payload.cell_numbers(), return_index=True)[1]) == len(plain):
            vars(gradient := self.rebox(plain, payload))[_IS_GRADIENT] = True
            return gradient
        distinct = Pattern(payload.indices[:, first], payload.shape, True)
        return self.rebox(*coordinates.laid_out(plain[wrap(first)], distinct, payload.layout))

    def unwrap_gradient(self, x: Tensor, grad: Tensor) -> Tensor:
        if variant_of(x) is None and grad.is_sparse:
            return grad
        if self.has(x) and self.has(grad) and not count_entries(grad):
            return self.gradient_at(grad, self.parts(x)[1])
        if not self.has(x) or not self.has(grad) or not _same_cells(x, grad) or _has_repeats(x):
            self.refuse(" unless a tensor and its gradient have the same distinct indices", "backward")
        return self.parts(grad)[0]

    def gradient_at(self, grad: Tensor, payload: Pattern) -> Tensor:
        if get_sparse_dim(grad) == len(payload.indices):
            return coordinates.sampled(*self.parts(grad), payload)
        return index(to_dense(grad), 0, payload.at)

    def describe(self, x: Tensor) -> str:
        entries, pattern = self.parts(x)
        labels = _LABELS[COMPRESSED_DIM[pattern.layout]] if pattern.layout in COMPRESSED_DIM else ("indices",)
        lines = [
            f"{label}=" + re.sub(r",\s+dtype=\S+\)$", ")", repr(part)).replace("\n", "\n " + " " * len(label))
            for label, part in zip((*labels, "values"), (*index_parts(x), entries.detach()))
        ]
        text, notes = ",\n".join(lines), [f"size={pattern.shape}", f"nnz={len(entries)}"]
        if pattern.layout is sparse_coo:
            text += f",\n{notes.pop(0)}"
        if x.dtype not in (dtypes.get_default_dtype(), dtypes.int64, dtypes.bool_):
            notes.append(f"dtype={x.dtype}")
        notes += [f"layout={pattern.layout}", *["requires_grad=True"] * x.requires_grad]
        return functools.reduce(with_note, notes, "tensor(" + text.replace("\n", "\n       ") + ")")

    def recipe(self, x: Tensor) -> Recipe:
        from .compressed import sparse_csc_tensor, sparse_csr_tensor  # it builds on this module

        parts = *index_parts(x), self.parts(x)[0].detach(), tuple(x.shape)
        return sparse_coo_tensor if x.is_sparse else sparse_csr_tensor if x.is_sparse_csr else sparse_csc_tensor, parts


SPARSE = _Sparse(rank=0.4)


def _same_cells(a: Tensor, b: Tensor) -> bool:
    here, there = SPARSE.parts(a)[1].indices, SPARSE.parts(b)[1].indices
    return here is there or np.array_equal(here, there)


def _has_repeats(x: Tensor) -> bool:
    entries, pattern = SPARSE.parts(x)
    return not pattern.coalesced and len(np.unique(pattern.cell_numbers())) < len(entries)


def _emptied(pattern: Pattern) -> Pattern:
    return replace(pattern, indices=pattern.indices[:, :0].copy(), coalesced=True)


def _in_layout(x: Tensor, like: Tensor) -> Tensor:
    (entries, pattern), wanted = SPARSE.parts(x), SPARSE.parts(like)[1]
    if pattern.layout is wanted.layout or len(pattern.indices) != len(wanted.indices):
        return x
    return SPARSE.rebox(*coordinates.laid_out(entries, replace(pattern, index_type=wanted.index_type), wanted.layout))


def _dim_order(primitive: Primitive, ndim: int, parameters: Sequence[object]) -> Shape:
    """Where a transpose or a permutation takes each dim from: the strides of a small array tell."""
    probe = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), (1,) * ndim, tuple(range(ndim)))
    return primitive.body(probe, *parameters).strides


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
        dense, (entries, pattern) = (b, SPARSE.parts(a)) if SPARSE.has(a) else (a, SPARSE.parts(b))
        return index_put(dense, 0, pattern.at, entries, True)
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


def matrix_parts(x: Tensor) -> Cells:
    if get_sparse_dim(x) != 2 or x.ndim != 2:
        SPARSE.refuse(" other than matrices with two sparse dims")
    return SPARSE.parts(x)


def _product(sparse: Tensor, other: Tensor) -> Tensor:
    if get_sparse_dim(sparse) == sparse.ndim == other.ndim == 3 and len(sparse) == len(other) and not SPARSE.has(other):
        blocks = SPARSE.rebox(*coordinates.block_diagonal(*SPARSE.parts(sparse)))
        return _product(blocks, other.flatten(0, 1)).view(*sparse.shape[:2], other.shape[2])
    entries, pattern = matrix_parts(sparse)
    if SPARSE.has(other):
        return SPARSE.rebox(*coordinates.matrix_product((entries, pattern), matrix_parts(other)))
    if other.ndim == 2:
        return bind(sparse_mm_p, entries, other, pattern)
    columns = other.movedim(-2, 0)  # those of a batch lie side by side
    product = bind(sparse_mm_p, entries, columns.flatten(1), pattern)
    return product.view(len(sparse), *columns.shape[1:]).movedim(0, -2).contiguous()


def as_entries(values: object, dtype: dtypes.dtype | None, device: DeviceLike) -> Tensor:
    """A constructor's values, as a view: then the sparse tensor can require grad without the given one doing so."""
    entries = SPARSE.require_memory(SPARSE.require_outside_transforms(as_tensor(values, dtype, device)))
    return entries[...] if entries.ndim else entries[None]


def checked_shape(name: str, where: Array, entries: Tensor, size: Sequence[int] | None) -> Shape:
    """The shape of a new tensor, which its indices and values must fit. Kernels rely on that."""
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
    return shape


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
    entries = as_entries(values, dtype, device)
    given = as_tensor(indices, device=entries.device)
    if given.ndim == 2 and not len(given):
        raise NotImplementedError(f"{name}: the indices {list(given.shape)} name no sparse dim; use a dense tensor")
    if given.ndim != 2 or (given.numel() and given.dtype._category != dtypes.INTEGER):
        raise RuntimeError(f"{name}: the indices are {given.dtype} {list(given.shape)}; pass integers (dims, entries)")
    where = np.array(given.numpy(), np.int64, order="C")
    pattern = Pattern(where, checked_shape(name, where, entries, size), bool(is_coalesced) or len(entries) < 2)
    if is_coalesced and not pattern.is_in_order():
        raise RuntimeError(f"{name}: is_coalesced is True, but the indices repeat or are out of order; drop it")
    result = SPARSE.rebox(entries, pattern)
    return result.detach().requires_grad_() if requires_grad else result


def converted(name: str, x: Tensor, layout: attributes.layout, sparse_dim: int | None, dense_dim: int | None) -> Tensor:
    """A plain or sparse tensor in a sparse layout."""
    if layout is not sparse_coo and layout not in COMPRESSED_DIM:
        raise RuntimeError(f"{name}: layout is {layout}; pass sparse_coo, sparse_csr or sparse_csc")
    count = get_sparse_dim(x) or x.ndim
    count = count if dense_dim is None else x.ndim - as_int(name, "dense_dim", dense_dim)
    count = count if sparse_dim is None else as_int(name, "sparse_dim", sparse_dim)
    if not 0 < count <= x.ndim:
        raise RuntimeError(f"{name}: cannot index {count} dims of {list(x.shape)}; pass from 1 to {x.ndim}")
    if layout is not sparse_coo and count != 2:
        raise NotImplementedError(f"{name}: {layout} indexes 2 dims here, not {count}; use the layout sparse_coo")
    if get_sparse_dim(x) == count:
        return x if x.layout is layout else SPARSE.rebox(*coordinates.laid_out(*SPARSE.parts(x.clone()), layout))
    SPARSE.require_outside_transforms(x)
    occupied = x if count == x.ndim else x.bool().any(tuple(range(count, x.ndim)))
    pattern = Pattern(occupied.nonzero().numpy().T, tuple(x.shape), True)
    return SPARSE.rebox(*coordinates.laid_out(index(x, 0, pattern.at), pattern, layout))


def to_sparse(
    input: Tensor, sparse_dim: int | None = None, *, layout: attributes.layout | None = None,
    blocksize: Sequence[int] | None = None, dense_dim: int | None = None,
) -> Tensor:  # fmt: skip
    """The nonzero cells, coalesced. With `sparse_dim`, the slices under so many first dims that are not all zero.

    `dense_dim` counts the other dims instead. A tensor that is sparse already only changes its layout.
    """
    if blocksize is not None:
        raise NotImplementedError(f"to_sparse: blocksize is {blocksize}, but there are no block layouts; drop it")
    if sparse_dim is not None and dense_dim is not None:
        raise TypeError("to_sparse: got both sparse_dim and dense_dim; pass one")
    return converted("to_sparse", input, layout or sparse_coo, sparse_dim, dense_dim)


def sparse_mask(input: Tensor, mask: Tensor) -> Tensor:
    """The cells of this tensor that the sparse tensor `mask` stores, in its layout."""
    entries, pattern = SPARSE.parts(require_tensor("sparse_mask", mask, "mask"))
    if input.shape != mask.shape:
        raise RuntimeError(f"sparse_mask: the mask is {list(mask.shape)}; pass one of the shape {list(input.shape)}")
    pattern = coordinates.merged(entries.detach(), pattern)[1]
    return _in_layout(
        SPARSE.rebox(SPARSE.require_outside_transforms(SPARSE.gradient_at(input, pattern)), pattern), mask
    )


def to_dense(input: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """The plain tensor with the same cells."""
    if not SPARSE.has(input):
        return input.to(dtype=dtype)
    entries, pattern = SPARSE.parts(input)
    return index_put(entries.new_zeros(pattern.shape), 0, pattern.at, entries, True).to(dtype=dtype)


def parts_in(layout: attributes.layout, x: Tensor, name: str = "") -> Cells:
    """`parts`, for a tensor that must have this layout."""
    if x.layout is not layout:
        raise RuntimeError(
            f"{name or calling_operator()}: needs a sparse tensor of {layout}, not {x.layout}; "
            f"call to_sparse(layout={layout}) first"
        )
    return SPARSE.parts(x)


def coalesce(input: Tensor) -> Tensor:
    """The same cells, with the indices sorted and the values of a repeated one added up."""
    entries, pattern = parts_in(sparse_coo, input)
    return input if pattern.coalesced else SPARSE.rebox(*coordinates.merged(entries, pattern))


def is_coalesced(input: Tensor) -> bool:
    """Whether the indices are known to be sorted and distinct."""
    pattern = parts_in(sparse_coo, input)[1]
    return pattern.coalesced or pattern.vouched_for


def set_coalesced(input: Tensor, coalesced: bool) -> Tensor:
    """Set what `is_coalesced` says. A wrong claim lets `indices` show them as they are, and changes no result."""
    entries, pattern = parts_in(sparse_coo, input, "_coalesced_")
    if coalesced == is_coalesced(input):
        return input
    pattern = replace(pattern, coalesced=coalesced and pattern.is_in_order(), vouched_for=coalesced)
    return repoint(input, SPARSE.rebox(entries, pattern))


def _require_coalesced(name: str, x: Tensor) -> Tensor:
    if not is_coalesced(require_tensor(name, x)):
        raise RuntimeError(f"{name}: the tensor is uncoalesced, so an index may repeat; call coalesce() first")
    return x


def raw_indices(input: Tensor) -> Tensor:
    """The indices, coalesced or not. They are read-only."""
    where = parts_in(sparse_coo, input, "_indices")[1].indices
    return _read_only(where.copy() if where.strides[0] < 0 else where)  # a transpose's rows run backwards


def _read_only(where: Array) -> Tensor:
    where.flags.writeable = False
    return wrap(where)


def compressed_indices(pattern: Pattern, *, pointers: bool) -> Tensor:
    """The pointers to the lines of a compressed layout, or each entry's index within its line."""
    dim = COMPRESSED_DIM[pattern.layout]
    if not pointers:
        return _read_only(pattern.indices[1 - dim].astype(pattern.index_type, copy=False))
    require_room(calling_operator(), 8 * pattern.shape[dim], "the pointers")
    return _read_only(pattern.lines(dim).pointers.astype(pattern.index_type))


def index_parts(x: Tensor) -> tuple[Tensor, ...]:
    """The indices as the constructor of its layout takes them."""
    if x.is_sparse:
        return (raw_indices(x),)
    return tuple([compressed_indices(SPARSE.parts(x)[1], pointers=each) for each in (True, False)])


def raw_values(input: Tensor) -> Tensor:
    """The values, coalesced or not, without their history."""
    return SPARSE.parts(input)[0].detach()


def indices(input: Tensor) -> Tensor:
    """The indices of a coalesced tensor, of shape (sparse dims, entries). They are read-only."""
    return raw_indices(_require_coalesced("indices", input))


def values(input: Tensor) -> Tensor:
    """The values of a coalesced or a compressed tensor."""
    return SPARSE.parts(_require_coalesced("values", input) if input.is_sparse else input)[0][...]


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
