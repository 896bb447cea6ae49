"""The layouts CSR and CSC: matrices whose entries are grouped by row or by column, with a pointer to each group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict, Unpack

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import as_int, require_tensor
from ..core.attributes import CPU, DeviceLike, sparse_csc, sparse_csr
from ..core.dispatch import require_room
from ..core.interception import intercept
from ..core.tensor import Array, Tensor, wrap
from ..ops.convert import as_tensor
from .pattern import COMPRESSED_DIM, Pattern, pointers_to
from .sparse import SPARSE, as_entries, checked_shape, compressed_indices, converted, parts_in

__all__ = ["sparse_compressed_tensor", "sparse_csc_tensor", "sparse_csr_tensor"]


class _Options(TypedDict, total=False):
    dtype: dtypes.dtype | None
    layout: attributes.layout | None
    device: DeviceLike
    requires_grad: bool
    pin_memory: bool
    check_invariants: bool | None


def _as_vector(name: str, given: object) -> Array:
    x = as_tensor(given, device=CPU)
    if x.ndim > 1:
        raise NotImplementedError(f"{name}: indices of shape {list(x.shape)} make a batch; use the layout sparse_coo")
    if not x.ndim or (x.numel() and x.dtype._category != dtypes.INTEGER):
        raise RuntimeError(f"{name}: the indices are {x.dtype} {list(x.shape)}; pass a vector of integers")
    return x.numpy() if x.dtype is dtypes.int32 else x.long().numpy()


def _expanded(name: str, pointers: Array, count: int) -> Array:
    """The line of each entry."""
    if not len(pointers) or pointers[0] or pointers[-1] != count or np.any(pointers[1:] < pointers[:-1]):
        raise RuntimeError(f"{name}: the compressed indices are {pointers}; they must rise from 0 to {count} entries")
    return np.arange(len(pointers) - 1, dtype=np.int64).repeat(np.diff(pointers).astype(np.intp))


def _make(
    name: str, layout: attributes.layout | None, compressed: object, plain: object, values: object,
    size: Sequence[int] | None, options: _Options,
) -> Tensor:  # fmt: skip
    if unknown := options.keys() - _Options.__annotations__:
        raise TypeError(f"{name}: got the unexpected keywords {sorted(unknown)}; drop them")
    if layout is None or layout not in COMPRESSED_DIM or options.get("layout") not in (None, layout):
        raise RuntimeError(
            f"{name}: layout is {options.get('layout')}; pass sparse_csr for rows, sparse_csc for columns"
        )
    entries, dim = as_entries(values, options.get("dtype"), options.get("device")), COMPRESSED_DIM[layout]
    pointers, across = _as_vector(name, compressed), _as_vector(name, plain)
    where = np.stack([_expanded(name, pointers, len(across)), across][:: -1 if dim else 1])
    if size is None:
        size = *[len(pointers) - 1, int(across.max(initial=-1)) + 1][:: -1 if dim else 1], *entries.shape[1:]
    shape = checked_shape(name, where, entries, size)
    if len(pointers) != shape[dim] + 1:
        raise RuntimeError(f"{name}: got {len(pointers)} compressed indices for {list(shape)}; pass {shape[dim] + 1}")
    pattern = Pattern(where, shape, not dim and Pattern(where, shape, False).is_in_order(), layout, pointers.dtype.type)
    if options.get("check_invariants") and not (pattern.transposed() if dim else pattern).is_in_order():
        raise RuntimeError(f"{name}: the indices within a line repeat or are out of order; sort and merge them")
    result = SPARSE.rebox(entries, pattern)
    return result.detach().requires_grad_() if options.get("requires_grad") else result


def sparse_csr_tensor(
    crow_indices: object, col_indices: object, values: object, size: Sequence[int] | None = None,
    **options: Unpack[_Options],
) -> Tensor:  # fmt: skip
    """A sparse matrix whose row `i` has the entries from `crow_indices[i]` up to `crow_indices[i + 1]`.

    The bounds are always checked. `check_invariants` also demands that each row's columns are sorted and distinct.

    >>> torch.sparse_csr_tensor([0, 1, 3], [1, 0, 1], [1.0, 2.0, 3.0]).to_dense()
    tensor([[0., 1.],
            [2., 3.]])
    """
    return _make("sparse_csr_tensor", sparse_csr, crow_indices, col_indices, values, size, options)


def sparse_csc_tensor(
    ccol_indices: object, row_indices: object, values: object, size: Sequence[int] | None = None,
    **options: Unpack[_Options],
) -> Tensor:  # fmt: skip
    """`sparse_csr_tensor`, with the entries grouped by column."""
    return _make("sparse_csc_tensor", sparse_csc, ccol_indices, row_indices, values, size, options)


def sparse_compressed_tensor(
    compressed_indices: object, plain_indices: object, values: object, size: Sequence[int] | None = None,
    **options: Unpack[_Options],
) -> Tensor:  # fmt: skip
    """`sparse_csr_tensor` or `sparse_csc_tensor`, as `layout` says."""
    layout = options.get("layout")
    return _make("sparse_compressed_tensor", layout, compressed_indices, plain_indices, values, size, options)


def to_sparse_csr(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """The matrix in the layout `sparse_csr`. Each value fills the last `dense_dim` dims."""
    return converted("to_sparse_csr", input, sparse_csr, None, dense_dim)


def to_sparse_csc(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """The matrix in the layout `sparse_csc`. Each value fills the last `dense_dim` dims."""
    return converted("to_sparse_csc", input, sparse_csc, None, dense_dim)


def crow_indices(input: Tensor) -> Tensor:
    """Where each row of a CSR matrix starts among the entries, and where the last one ends. They are read-only."""
    return compressed_indices(parts_in(sparse_csr, input)[1], pointers=True)


def col_indices(input: Tensor) -> Tensor:
    """The column of each entry of a CSR matrix. They are read-only."""
    return compressed_indices(parts_in(sparse_csr, input)[1], pointers=False)


def ccol_indices(input: Tensor) -> Tensor:
    """Where each column of a CSC matrix starts among the entries, and where the last one ends. They are read-only."""
    return compressed_indices(parts_in(sparse_csc, input)[1], pointers=True)


def row_indices(input: Tensor) -> Tensor:
    """The row of each entry of a CSC matrix. They are read-only."""
    return compressed_indices(parts_in(sparse_csc, input)[1], pointers=False)


def _convert_indices_from_coo_to_csr(input: Tensor, size: int, *, out_int32: bool = False) -> Tensor:
    """The pointers to so many rows, from the sorted row of each entry."""
    name = "_convert_indices_from_coo_to_csr"
    rows, size = _as_vector(name, require_tensor(name, input)), as_int(name, "size", size)
    if size < 0 or rows.min(initial=0) < 0 or rows.max(initial=-1) >= size:
        raise RuntimeError(f"{name}: the indices {rows} are out of bounds for the size {size}; pass a larger one")
    require_room(name, 8 * size, "the pointers")
    return wrap(pointers_to(rows, size).astype(np.int32 if out_int32 else np.int64, copy=False))


def _convert_indices_from_csr_to_coo(
    crow_indices: Tensor, col_indices: Tensor, *, out_int32: bool = False, transpose: bool = False
) -> Tensor:
    """The rows and the columns of a CSR matrix's entries or, with `transpose`, the columns and the rows."""
    name = "_convert_indices_from_csr_to_coo"
    pointers, columns = (_as_vector(name, require_tensor(name, x)) for x in (crow_indices, col_indices))
    both = [_expanded(name, pointers, len(columns)), columns]
    return wrap(np.array(both[::-1] if transpose else both, np.int32 if out_int32 else np.int64))


intercept(globals(), __name__)  # their errors may come before there is any such tensor
