"""Following a view's cells into its root, which is how the transforms make sense of a write through a view."""

from __future__ import annotations

import functools
import math

import numpy as np

from ..core.dispatch import bind
from ..core.geometry import address, addresses, empty_in_order, extent, is_dense, overlaps_itself, restride
from ..core.primitive import VIEW, primitive
from ..core.tensor import Array, Shape, Tensor, root_of, wrap
from ..kernels.strides import memory_order
from .complex import view_as_complex, view_as_real
from .index import index, index_put
from .join import cat


class Window:
    """Where the cells of a view lie among those of the tensor that it was taken from, its *frame*.

    Strides say that for any chain of views at once. A window can pick the same cells from any tensor of the frame's
    shape, such as its gradient, whatever that tensor's layout. Cells outside the frame read as zero.
    """

    def __init__(self, frame: Array, view: Array) -> None:
        self.shape, self.strides, self.dtype = view.shape, view.strides, view.dtype
        self.frame_shape, self.frame_strides, self.frame_dtype = frame.shape, frame.strides, frame.dtype
        self.offset = address(view) - address(frame) if view.size else 0
        self.within_extent = self.offset >= 0 and self.offset + extent(view) <= extent(frame)
        self._row_major = frame.flags.c_contiguous
        self._by_strides = self.within_extent and is_dense(frame) and not overlaps_itself(view)
        # Between a complex tensor and a real one, the cells are the parts.
        self._frame_in_parts = frame.dtype != view.dtype and frame.dtype.kind == "c"
        self._view_in_parts = frame.dtype != view.dtype and view.dtype.kind == "c"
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

        wanted = cells(self.shape, self.strides, self._view_in_parts, self.offset)
        if self._row_major and self.within_extent:
            return wanted
        held = cells(self.frame_shape, self.frame_strides, self._frame_in_parts, 0).ravel()
        numbers = np.full(held.max(initial=0) + 2, -1)
        numbers[held] = np.arange(held.size)
        return np.asarray(numbers[wanted.clip(-1, len(numbers) - 1)])

    def read(self, frame: Tensor) -> Tensor:
        """A copy of the view's cells in `frame`."""
        if self._by_strides and frame._family.trace is None:
            whole = frame._data if frame._data.strides == self.frame_strides else self._laid_out(frame._data)
            return wrap(self._view_of(whole).copy())
        cells = index(self._cells(frame), 0, [wrap(self.positions)])
        return view_as_complex(cells.contiguous()) if self._view_in_parts else cells

    def write(self, frame: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
        """A copy of `frame` with `source` in the view's cells."""
        if self._by_strides and frame._family.trace is None and source._family.trace is None:
            view = self._view_of(whole := self._laid_out(frame._data))
            view[...] = view + source._data if accumulate else source._data
            return wrap(whole)
        source = view_as_real(source) if self._view_in_parts else source
        shape = self.frame_shape + (2,) * self._frame_in_parts
        cells = index_put(self._cells(frame), 0, [wrap(self.positions)], source, accumulate)
        result = cells[: math.prod(shape)].reshape(shape)
        return view_as_complex(result.contiguous()) if self._frame_in_parts else result

    def _laid_out(self, x: Array) -> Array:
        """A copy with the strides of the frame, so that the view's strides pick the right cells from it."""
        out = empty_in_order(self.frame_shape, self.frame_dtype, memory_order(self.frame_shape, self.frame_strides))
        out[...] = x
        return out

    def _view_of(self, whole: Array) -> Array:
        return restride(whole, self.shape, self.strides, self.offset, self.dtype)

    def _cells(self, frame: Tensor) -> Tensor:
        flat = (view_as_real(frame) if self._frame_in_parts else frame).reshape(-1)
        return cat([flat, flat.new_zeros(1)]) if (self.positions < 0).any() else flat


def _spread(grad: Tensor, window: Window) -> Tensor:
    return window.write(wrap(np.zeros(window.frame_shape, window.frame_dtype)), grad, accumulate=True)


def _for_each_frame(frames: Tensor, window: Window) -> Tensor:
    if not window.within_extent:
        raise RuntimeError("as_strided: under vmap the view must stay within its input; use smaller sizes or strides")
    x = frames._data
    views = restride(x, (len(x), *window.shape), (x.strides[0], *window.strides), window.offset, window.dtype)
    return bind(through_window, frames, Window(x, views))


@primitive(
    VIEW, name="as_strided", x=_spread, jvp=lambda tangents, _, x, window: window.read(tangents[0]),
    batch=_for_each_frame,
)  # fmt: skip
def through_window(x: Array, window: Window) -> Array:
    """The view itself. `x` must be the window's frame."""
    return restride(x, window.shape, window.strides, window.offset, window.dtype)


def retaken(view: Tensor) -> Tensor:
    """The cells of a view, taken from its root as that is now."""
    return bind(through_window, root_of(view._family), Window(view._family.root, view._data))


def overwritten(dest: Tensor, root: Tensor, source: Tensor) -> Tensor:
    """A copy of `root`, which stands for the root of `dest`, with `source` in the cells of `dest`."""
    if dest._view is None:
        return source.expand(dest.shape).clone()
    return Window(dest._family.root, dest._data).write(root, source)
