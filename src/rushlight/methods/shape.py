"""Views, indexing, and copies that move elements."""

from typing import TYPE_CHECKING

from ..core.forms import inplace, inplace_view
from ..ops import index, shape, slicing, strided
from ._deferred import DeferredOperators
from ._property import typed_property

if TYPE_CHECKING:
    from ..ops import diagonals, gather, rearrange, scatter, split, view_forms
else:
    diagonals, gather, rearrange, scatter, split, view_forms = map(
        DeferredOperators, ("diagonals", "gather", "rearrange", "scatter", "split", "view_forms")
    )


class ShapeMethods:
    reshape = shape.reshape
    flatten = shape.flatten
    unflatten = shape.unflatten
    is_same_size = shape.is_same_size
    swapaxes, swapaxes_ = shape.swapaxes, inplace_view(shape.swapaxes)
    moveaxis = shape.moveaxis
    ravel = shape.ravel
    permute = shape.permute
    transpose = shape.transpose
    t = shape.t
    movedim = shape.movedim
    broadcast_to = shape.broadcast_to
    numel = shape.numel
    view = shape.view
    view_as = shape.view_as
    reshape_as = shape.reshape_as
    resize, resize_as = shape.reshape, shape.reshape_as  # older names
    expand = shape.expand
    expand_as = shape.expand_as
    size = shape.size
    dim = shape.dim
    transpose_ = inplace_view(shape.transpose)
    swapdims, swapdims_ = shape.swapdims, transpose_
    t_ = inplace_view(shape.t)
    ndimension = shape.dim
    nelement = shape.numel
    T = typed_property(shape.reversed_dims)
    mT = typed_property(shape.matrix_transpose)

    select = slicing.select
    narrow = slicing.narrow
    unfold = slicing.unfold
    unbind = slicing.unbind
    diagonal = slicing.diagonal
    __getitem__ = index.getitem
    __setitem__ = index.setitem
    __len__ = index.length
    __iter__ = index.iterate

    as_strided = strided.as_strided
    stride = strided.stride
    storage_offset = strided.storage_offset
    data_ptr = strided.data_ptr
    is_contiguous = strided.is_contiguous
    dim_order = strided.dim_order
    resize_as_ = strided.resize_as_
    resize_ = strided.resize_
    as_strided_ = strided.as_strided_

    split_with_sizes = split.split_with_sizes
    chunk = split.chunk
    tensor_split = split.tensor_split
    hsplit = split.hsplit
    vsplit = split.vsplit
    dsplit = split.dsplit
    split = split.split_method
    unsafe_chunk, unsafe_split, unsafe_split_with_sizes = chunk, split, split_with_sizes

    flip = rearrange.flip
    fliplr = rearrange.fliplr
    flipud = rearrange.flipud
    __reversed__ = rearrange.backwards
    rot90 = rearrange.rot90
    roll = rearrange.roll
    repeat = rearrange.repeat
    tile = rearrange.tile
    repeat_interleave = rearrange.repeat_interleave

    diag = diagonals.diag
    diag_embed = diagonals.diag_embed
    diagflat = diagonals.diagflat
    trace = diagonals.trace
    fill_diagonal_ = diagonals.fill_diagonal_

    narrow_copy = view_forms.narrow_copy
    select_scatter = view_forms.select_scatter
    slice_scatter = view_forms.slice_scatter
    diagonal_scatter = view_forms.diagonal_scatter
    as_strided_scatter = view_forms.as_strided_scatter

    index_select = gather.index_select
    take = gather.take
    take_along_dim = gather.take_along_dim
    masked_select = gather.masked_select
    gather = gather.gather

    index_add, index_add_ = scatter.index_add, inplace(scatter.index_add)
    index_copy, index_copy_ = scatter.index_copy, inplace(scatter.index_copy)
    index_fill, index_fill_ = scatter.index_fill, inplace(scatter.index_fill)
    index_put, index_put_ = scatter.index_put, scatter.index_put_
    index_reduce, index_reduce_ = scatter.index_reduce, inplace(scatter.index_reduce)
    put, put_ = scatter.put, inplace(scatter.put)
    masked_scatter, masked_scatter_ = scatter.masked_scatter, inplace(scatter.masked_scatter)
    scatter_add, scatter_add_ = scatter.scatter_add, inplace(scatter.scatter_add)
    scatter_reduce, scatter_reduce_ = scatter.scatter_reduce, inplace(scatter.scatter_reduce)
    scatter, scatter_ = scatter.scatter, inplace(scatter.scatter)
