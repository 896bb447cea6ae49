"""Views in a functional style: `*_copy` reads a view's cells into new memory, and `*_scatter` writes them in a copy."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..core.arguments import numpy_names, require_tensor, wrap_dim
from ..core.attributes import contiguous_format
from ..core.forms import deliver, deliver_all, named, owning
from ..core.tensor import Tensor
from . import shape, slicing, split, squeeze, strided
from .complex import view_as_complex, view_as_real
from .window import Window

__all__ = [
    "alias_copy", "as_strided_copy", "as_strided_scatter", "detach_copy", "diagonal_copy", "diagonal_scatter",
    "expand_copy", "narrow_copy", "permute_copy", "select_copy", "select_scatter", "slice_copy", "slice_scatter",
    "split_copy", "split_with_sizes_copy", "t_copy", "transpose_copy", "unbind_copy", "unfold_copy", "unsqueeze_copy",
    "view_as_complex_copy", "view_as_real_copy", "view_copy",
]  # fmt: skip


def _copy_of(name: str, view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def copy(input: Tensor, *args: object, out: Tensor | None = None, **kwargs: object) -> Tensor:
        cells = view(require_tensor(f"{name}_copy", input), *args, **kwargs)
        return deliver(f"{name}_copy", cells.clone(memory_format=contiguous_format), out)

    return named(copy, f"{name}_copy", f"`{name}`, as a contiguous copy.")


def _copies_of(name: str, views: Callable[..., Sequence[Tensor]]) -> Callable[..., Sequence[Tensor]]:
    def copies(input: Tensor, *args: object, out: Sequence[Tensor] | None = None, **kwargs: object) -> Sequence[Tensor]:
        pieces = tuple([piece.clone(memory_format=contiguous_format) for piece in views(input, *args, **kwargs)])
        return tuple(deliver_all(f"{name}_copy", pieces, out))

    return named(copies, f"{name}_copy", f"`{name}`, as contiguous copies.")


def _slice(x: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    return x[(slice(None),) * wrap_dim("slice", dim, x.ndim) + (slice(start, end, step),)]


alias_copy = _copy_of("alias", lambda x: x)
as_strided_copy = _copy_of("as_strided", strided.as_strided)
detach_copy = _copy_of("detach", lambda x: x.detach())
diagonal_copy = _copy_of("diagonal", slicing.diagonal)
expand_copy = _copy_of("expand", shape.expand)
narrow_copy = _copy_of("narrow", slicing.narrow)
permute_copy = _copy_of("permute", shape.permute)
select_copy = _copy_of("select", slicing.select)
slice_copy = _copy_of("slice", _slice)
t_copy = _copy_of("t", shape.t)
transpose_copy = _copy_of("transpose", shape.transpose)
unfold_copy = _copy_of("unfold", slicing.unfold)
unsqueeze_copy = _copy_of("unsqueeze", squeeze.unsqueeze)
view_as_complex_copy = _copy_of("view_as_complex", view_as_complex)
view_as_real_copy = _copy_of("view_as_real", view_as_real)
view_copy = _copy_of("view", lambda x, *args, **kwargs: x.contiguous().view(*args, **kwargs))
split_copy = _copies_of("split", split.split_method)
split_with_sizes_copy = _copies_of("split_with_sizes", split.split_with_sizes)
unbind_copy = _copies_of("unbind", slicing.unbind)


def _with_cells(name: str, x: Tensor, src: Tensor, view: Callable[[Tensor], Tensor]) -> Tensor:
    frame = require_tensor(name, x).detach()
    frame = frame.contiguous() if 0 in frame._data.strides else frame  # expanded cells must become distinct
    cells = view(frame)
    if require_tensor(name, src, "src").shape != cells.shape:
        raise RuntimeError(f"{name}: src has the shape {list(src.shape)}; pass that of the view, {list(cells.shape)}")
    return owning(Window(frame._data, cells._data).write(x, src.to(x.dtype)))


@numpy_names
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in the cells of `select(dim, index)`."""
    return _with_cells("select_scatter", input, src, lambda x: x.select(dim, index))


@numpy_names
def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1, *,
    out: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """A copy with `src` in the cells `start:end:step` of a dim."""
    name = "slice_scatter"
    return deliver(name, _with_cells(name, input, src, lambda x: _slice(x, dim, start, end, step)), out)


def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy with `src` in the cells of `diagonal(offset, dim1, dim2)`."""
    return _with_cells("diagonal_scatter", input, src, lambda x: x.diagonal(offset, dim1, dim2))


def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A copy with `src` in the cells of `as_strided(size, stride, storage_offset)`."""
    return _with_cells("as_strided_scatter", input, src, lambda x: x.as_strided(size, stride, storage_offset))
