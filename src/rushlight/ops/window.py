"""Following a view's cells into its root, which is how the transforms make sense of a write through a view."""

from __future__ import annotations

import functools
import math

import numpy as np

from ..core.dispatch import bind
from ..core.dtypes import FROM_NUMPY
from ..core.geometry import address, addresses, empty_in_order, extent, overlaps_itself, restride
from ..core.primitive import GATHER, VIEW, primitive
from ..core.shapes import like, same
from ..core.tensor import Array, Shape, Tensor, root_of
from ..kernels.strides import is_dense, memory_order


class Window:
    """Where the cells of a view lie among those of the tensor that it was taken from, its *frame*.

    Strides say that for any chain of views at once. A window can pick the same cells from any tensor of the frame's
    shape, such as its gradient, whatever that tensor's layout. Cells outside the frame read as zero.
    """

    __hash__ = None  # type: ignore[assignment]  # none is used twice, so none is worth a kernel's plan

    def __init__(self, frame: Array, view: Array) -> None:
        self.shape, self.strides, self.dtype = view.shape, view.strides, view.dtype
        self.frame_shape, self.frame_strides, self.frame_dtype = frame.shape, frame.strides, frame.dtype
        self.offset = address(view) - address(frame) if view.size else 0
        self.within_extent = self.offset >= 0 and self.offset + extent(view) <= extent(frame)
        self._row_major = frame.flags.c_contiguous
        self.by_strides = self.within_extent and is_dense(frame) and not overlaps_itself(view)
        # Between a complex tensor and a real one, the cells are the parts.
        self.frame_in_parts = frame.dtype != view.dtype and frame.dtype.kind == "c"
        self.view_in_parts = frame.dtype != view.dtype and view.dtype.kind == "c"
        if frame.real.dtype != view.real.dtype:
            raise RuntimeError(
                f"view: cannot follow a change through a view of {frame.dtype} as {view.dtype}; clone it"
            )

    @functools.cached_property
    def positions(self) -> Array:
        """The row-major number in the frame of each cell of the view; -1 if it lies outside."""
        unit = min(self.dtype.itemsize, self.frame_dtype.itemsize)

        def cells(shape: Shape, strides: Shape, in_parts: bool, start: int) -> Array:
            return addresses(shape + (2,) * in_parts, [step // unit for step in strides] + [1], start // unit)

        wanted = cells(self.shape, self.strides, self.view_in_parts, self.offset)
        if self._row_major and self.within_extent:
            return wanted
        held = cells(self.frame_shape, self.frame_strides, self.frame_in_parts, 0).ravel()
        numbers = np.full(held.max(initial=0) + 2, -1)
        numbers[held] = np.arange(held.size)
        return np.asarray(numbers[wanted.clip(-1, len(numbers) - 1)])

    def read(self, frame: Tensor) -> Tensor:
        """A copy of the view's cells in `frame`."""
        return bind(window_read_p, frame, self)

    def write(self, frame: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
        """A copy of `frame` with `source` in the view's cells."""
        return bind(window_write_p, frame, source.expand(self.batch_of(frame._data) + self.shape), self, accumulate)

    def batch_of(self, frames: Array) -> Shape:
        return frames.shape[: frames.ndim - len(self.frame_shape)]

    def laid_out(self, x: Array) -> Array:
        """A copy with the strides of the frame, so that the view's strides pick the right cells from it."""
        out = empty_in_order(self.frame_shape, self.frame_dtype, memory_order(self.frame_shape, self.frame_strides))
        out[...] = x
        return out

    def view_in(self, whole: Array) -> Array:
        return restride(whole, self.shape, self.strides, self.offset, self.dtype)

    def numbered(self, frames: Array) -> Array:
        """A copy of each frame's cells in a row, and then a zero, which position -1 finds."""
        cells = frames[..., None].view(frames.real.dtype) if self.frame_in_parts else frames
        rows = cells.reshape(*(batch := self.batch_of(frames)), math.prod(cells.shape[len(batch) :]))
        return np.concatenate([rows, np.zeros((*batch, 1), rows.dtype)], -1)


def _spread(grad: Tensor, window: Window, input_shape: Shape) -> Tensor:
    return window.write(grad.new_zeros((), dtype=FROM_NUMPY[window.frame_dtype]).expand(input_shape), grad, True)


@primitive(
    GATHER,
    frames=_spread,
    shape=lambda frames, window: like(frames, window.batch_of(frames) + window.shape, window.dtype),
)
def window_read_p(frames: Array, window: Window) -> Array:
    if window.by_strides and not window.batch_of(frames):
        return window.view_in(frames if frames.strides == window.frame_strides else window.laid_out(frames)).copy()
    cells = window.numbered(frames).take(window.positions, -1)
    return cells.view(window.dtype)[..., 0] if window.view_in_parts else cells


@primitive(
    GATHER,
    frames=lambda grad, window, accumulate: (
        grad if accumulate else window.write(grad, grad.new_zeros((), dtype=FROM_NUMPY[window.dtype]))
    ),
    source=lambda grad, window: window.read(grad),
    shape=same,
    batch=lambda *args: bind(window_write_p, *args),
)
def window_write_p(frames: Array, source: Array, window: Window, accumulate: bool) -> Array:
    if window.by_strides and not window.batch_of(frames):
        view = window.view_in(whole := window.laid_out(frames))
        view[...] = view + source if accumulate else source
        return whole
    rows, parts = window.numbered(frames), source[..., None].view(source.real.dtype) if window.view_in_parts else source
    if accumulate:
        np.add.at(rows, (..., window.positions), parts)  # type: ignore[arg-type]  # NumPy's stubs leave out `...`
    else:
        rows[..., window.positions] = parts
    return rows[..., :-1].copy().view(window.frame_dtype).reshape(frames.shape)


def _for_each_frame(frames: Tensor, window: Window) -> Tensor:
    if not window.within_extent:
        raise RuntimeError("as_strided: under vmap the view must stay within its input; use smaller sizes or strides")
    x = frames._data
    views = restride(x, (len(x), *window.shape), (x.strides[0], *window.strides), window.offset, window.dtype)
    return bind(as_strided_p, frames, Window(x, views))


@primitive(
    VIEW, x=_spread, jvp=lambda tangents, _, x, window: window.read(tangents[0]),
    batch=_for_each_frame,
)  # fmt: skip
def as_strided_p(x: Array, window: Window) -> Array:
    """The view itself. `x` must be the window's frame."""
    return restride(x, window.shape, window.strides, window.offset, window.dtype)


def retaken(view: Tensor) -> Tensor:
    """The cells of a view, taken from its root as that is now."""
    return bind(as_strided_p, root_of(view._family), Window(view._family.root, view._data))


def overwritten(dest: Tensor, root: Tensor, source: Tensor) -> Tensor:
    """A copy of `root`, which stands for the root of `dest`, with `source` in the cells of `dest`."""
    if dest._view is None:
        return source.expand(dest.shape).clone()
    return Window(dest._family.root, dest._data).write(root, source)
