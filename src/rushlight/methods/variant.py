"""Named, quantized, nested and sparse tensors. Their modules load on first use."""

from __future__ import annotations

from collections.abc import Sequence

import rushlight

from ..core import attributes
from ..core.lazy import deferred
from ..core.tensor import Tensor
from ._property import typed_property


def _payload(input: Tensor, kind: str) -> object | None:
    while (trace := input._family.trace) is not None and getattr(trace[0], "kind", None) != kind:
        input = trace[1]
    return trace and trace[2]


def _is(kind: str) -> typed_property[bool]:
    return typed_property(lambda input: _payload(input, kind) is not None, doc=f"Whether the tensor is {kind}.")


def _layout(input: Tensor) -> attributes.layout:
    return getattr(_payload(input, "sparse"), "layout", attributes.strided)


def _is_in(layout: attributes.layout) -> typed_property[bool]:
    return typed_property(lambda input: _layout(input) is layout, doc=f"Whether the layout is `{layout}`.")


class VariantMethods:
    is_quantized, is_nested = _is("quantized"), _is("nested")
    is_sparse, is_sparse_csr = _is_in(attributes.sparse_coo), _is_in(attributes.sparse_csr)
    is_mkldnn = False
    layout = typed_property(_layout, doc="How the elements are stored: `strided`, or one of the sparse layouts.")

    @property
    def names(self: Tensor) -> tuple[str | None, ...]:  # type: ignore[misc]
        """The name of each dim, or None."""
        return rushlight.variants.named.names(self)

    @names.setter
    def names(self: Tensor, new: Sequence[str | None] | None) -> None:  # type: ignore[misc]
        rushlight.variants.named.set_names(self, new)

    has_names = deferred(lambda: rushlight.variants.named.has_names)
    rename = deferred(lambda: rushlight.variants.named.rename)
    rename_ = deferred(lambda: rushlight.variants.named.rename_)
    refine_names = deferred(lambda: rushlight.variants.named.refine_names)
    align_to = deferred(lambda: rushlight.variants.named.align_to)
    align_as = deferred(lambda: rushlight.variants.named.align_as)

    dequantize = deferred(lambda: rushlight.dequantize)
    int_repr = deferred(lambda: rushlight.int_repr)
    qscheme = deferred(lambda: rushlight.variants.quantized.get_qscheme)
    q_scale = deferred(lambda: rushlight.q_scale)
    q_zero_point = deferred(lambda: rushlight.q_zero_point)
    q_per_channel_scales = deferred(lambda: rushlight.q_per_channel_scales)
    q_per_channel_zero_points = deferred(lambda: rushlight.q_per_channel_zero_points)
    q_per_channel_axis = deferred(lambda: rushlight.q_per_channel_axis)

    to_padded_tensor = deferred(lambda: rushlight.nested.to_padded_tensor)

    to_sparse = to_sparse_coo = deferred(lambda: rushlight.variants.sparse.to_sparse)
    to_sparse_csr = deferred(lambda: rushlight.variants.compressed.to_sparse_csr)
    to_sparse_csc = deferred(lambda: rushlight.variants.compressed.to_sparse_csc)
    crow_indices = deferred(lambda: rushlight.variants.compressed.crow_indices)
    col_indices = deferred(lambda: rushlight.variants.compressed.col_indices)
    ccol_indices = deferred(lambda: rushlight.variants.compressed.ccol_indices)
    row_indices = deferred(lambda: rushlight.variants.compressed.row_indices)
    sparse_mask = deferred(lambda: rushlight.variants.sparse.sparse_mask)
    to_dense = deferred(lambda: rushlight.variants.sparse.to_dense)
    coalesce = deferred(lambda: rushlight.variants.sparse.coalesce)
    is_coalesced = deferred(lambda: rushlight.variants.sparse.is_coalesced)
    indices = deferred(lambda: rushlight.variants.sparse.indices)
    values = deferred(lambda: rushlight.variants.sparse.values)
    sparse_dim = deferred(lambda: rushlight.variants.sparse.get_sparse_dim)
    dense_dim = deferred(lambda: rushlight.variants.sparse.dense_dim)
    _coalesced_ = deferred(lambda: rushlight.variants.sparse.set_coalesced)
    _indices = deferred(lambda: rushlight.variants.sparse.raw_indices)
    _values = deferred(lambda: rushlight.variants.sparse.raw_values)
    _nnz = deferred(lambda: rushlight.variants.sparse.count_entries)
