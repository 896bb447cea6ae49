"""triu and tril. Both keep a band of each matrix: the cells with `low <= column - row < high`."""

from __future__ import annotations

import functools

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, as_number, require_tensor
from ..core.attributes import DeviceLike, layout
from ..core.dispatch import bind, write_result
from ..core.forms import deliver, fits_directly, require_writable
from ..core.primitive import FACTORY, LINEAR, OPAQUE, primitive
from ..core.promotion import fit_number
from ..core.shapes import same
from ..core.tensor import Array, Number, Shape, Tensor
from ..kernels import Kernel
from ..kernels.memo import memoized
from ..kernels.tracing import positions_along, row_major
from .create import Options, chosen_dtype, create

__all__ = ["tril", "tril_indices", "triu", "triu_indices"]


_SMALL = 1024  # cells, up to which a list of those to fill is quicker than a mask


@Kernel("triangular.band_into", takes=None).with_twin
def _band_into(out: Array, x: Array, low: int, high: int, fill: bytes) -> Array:
    if out is not x:
        out[...] = x
    if out.size:
        value, outside = _mask(out.shape[-2:], low, high, fill, out.dtype)
        np.copyto(out, value, "no", outside)
    return out


# A fill is a constant, so gradients and tangents fill with zero.
@primitive(
    OPAQUE, LINEAR, shape=same, kernel=Kernel("triangular.band", takes=None), into=_band_into, traced=True,
    x=lambda grad, low, high: bind(triangle_p, grad, low, high, bytes(grad.itemsize)),
    jvp=lambda tangents, _, x, low, high, fill: bind(triangle_p, tangents[0], low, high, bytes(len(fill))),
)  # fmt: skip
def triangle_p(x: Array, low: int, high: int, fill: bytes) -> Array:
    if type(x) is not np.ndarray:  # a symbol, on its way to a fused kernel
        diagonal = positions_along(x, -1) - positions_along(x, -2)
        return row_major(np.where((diagonal >= low) & (diagonal < high), x, np.frombuffer(fill, x.dtype).reshape(())))
    out = x.copy()
    if not 0 < x.size <= _SMALL:
        return _band_into(out, out, low, high, fill)
    value, outside = _cells(x.shape, low, high, fill, x.dtype)
    out.ravel()[outside] = value
    return out


@memoized
def _mask(shape: Shape, low: int, high: int, fill: bytes, dtype: np.dtype) -> tuple[Array, Array]:
    """The fill as a 0-d array, and which cells of a matrix lie outside the band."""
    row, column = np.arange(shape[0])[:, None], np.arange(shape[1])
    return np.frombuffer(fill, dtype).reshape(()), (column < row + low) | (column >= row + high)


@functools.lru_cache(256)
def _cells(shape: Shape, low: int, high: int, fill: bytes, dtype: np.dtype) -> tuple[Array, Array]:
    """`_mask` for a whole batch, with the cells numbered in row-major order."""
    value, outside = _mask(shape[-2:], low, high, fill, dtype)
    return value, np.flatnonzero(np.broadcast_to(outside, shape))


def triu(input: Tensor, diagonal: int = 0, *, fill_value: Number = 0, out: Tensor | None = None) -> Tensor:
    """Keep the cells on and above a diagonal of each matrix, and put `fill_value` in the rest.

    The last two dims are the matrices. Diagonal 0 is the main one, and positive diagonals lie above it.

    >>> torch.ones(2, 3).triu(1)
    tensor([[0., 1., 1.],
            [0., 0., 1.]])
    """
    low, high, fill = _parameters("triu", input, diagonal, fill_value)
    return bind(triangle_p, input, low, high, fill) if out is None else _into("triu", out, input, low, high, fill)


def tril(input: Tensor, diagonal: int = 0, *, fill_value: Number = 0, out: Tensor | None = None) -> Tensor:
    """Keep the cells on and below a diagonal of each matrix, and put `fill_value` in the rest.

    The last two dims are the matrices. Diagonal 0 is the main one, and positive diagonals lie above it.

    >>> torch.ones(2, 2).tril(fill_value=-torch.inf)
    tensor([[1., -inf],
            [1., 1.]])
    """
    low, high, fill = _parameters("tril", input, diagonal, fill_value)
    return bind(triangle_p, input, low, high, fill) if out is None else _into("tril", out, input, low, high, fill)


def triu_(input: Tensor, diagonal: int = 0, *, fill_value: Number = 0) -> Tensor:
    """The in-place form of `triu`. It works through any view, also one with expanded batch dims."""
    return _triangle_in_place("triu_", input, _parameters("triu_", input, diagonal, fill_value))


def tril_(input: Tensor, diagonal: int = 0, *, fill_value: Number = 0) -> Tensor:
    """The in-place form of `tril`. It works through any view, also one with expanded batch dims."""
    return _triangle_in_place("tril_", input, _parameters("tril_", input, diagonal, fill_value))


def _parameters(name: str, input: Tensor, diagonal: int, fill_value: Number) -> tuple[int, int, bytes]:
    """The band, clamped so that no arithmetic on it can overflow, and the bytes of the fill."""
    x = require_tensor(name, input)._data
    if x.ndim < 2:
        raise RuntimeError(
            f"{name}: input must have at least 2 dimensions, but its shape is {list(x.shape)}; add one with unsqueeze"
        )
    rows, columns = x.shape[-2:]
    if type(diagonal) is not int or not -rows <= diagonal < columns:
        diagonal = min(max(as_int(name, "diagonal", diagonal), -rows - 1), columns)
    if type(fill_value) is int and not fill_value:
        fill = bytes(x.itemsize)
    else:
        fill = np.array(fit_number(name, as_number(name, "fill_value", fill_value), input.dtype), x.dtype).tobytes()
    return (diagonal, columns, fill) if name[3] == "u" else (-rows, diagonal + 1, fill)


def _into(name: str, out: Tensor, x: Tensor, *parameters: object) -> Tensor:
    if not fits_directly(out, x):
        return deliver(name, bind(triangle_p, x, *parameters), out)
    write_result(out, triangle_p, x, *parameters)
    return out


def _triangle_in_place(name: str, x: Tensor, parameters: tuple[int, int, bytes]) -> Tensor:
    dest, batch_strides = x, x._data.strides[:-2]
    if 0 in batch_strides:  # an expanded batch dim repeats one matrix, which needs writing once
        dest = x[tuple(slice(None) if stride else slice(1) for stride in batch_strides)]
    require_writable(name, dest)
    write_result(dest, triangle_p, dest, *parameters)
    return x


def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: dtypes.dtype | None = None, device: DeviceLike = None,
    layout: layout | None = None,
) -> Tensor:  # fmt: skip
    """The coordinates of the cells that `triu` keeps in a `row` by `col` matrix, as a tensor of shape (2, cells)."""
    return _indices("triu_indices", row, col, offset, dtype, device, layout)


def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: dtypes.dtype | None = None, device: DeviceLike = None,
    layout: layout | None = None,
) -> Tensor:  # fmt: skip
    """The coordinates of the cells that `tril` keeps in a `row` by `col` matrix, as a tensor of shape (2, cells)."""
    return _indices("tril_indices", row, col, offset, dtype, device, layout)


def _indices(
    name: str,
    rows: int,
    columns: int,
    offset: int,
    dtype: dtypes.dtype | None,
    device: DeviceLike,
    layout: layout | None,
) -> Tensor:
    rows, columns, offset = as_int(name, "row", rows), as_int(name, "col", columns), as_int(name, "offset", offset)
    if rows < 0 or columns < 0:
        raise RuntimeError(f"{name}: row and col must be non-negative, but they are {rows} and {columns}")
    dtype = dtypes.int64 if dtype is None else dtypes.as_dtype(name, dtype)
    if dtype._category != dtypes.INTEGER:
        raise NotImplementedError(f"{name}: {dtype} cannot hold indices; use an integer dtype")
    offset = min(max(offset, -rows), columns)
    low, high = (offset, columns) if name[3] == "u" else (-rows, min(offset + 1, columns))
    # Only the rows that the band meets: a corner of a huge matrix costs no more than its cells.
    top, bottom = max(1 - high, 0), min(columns - low, rows) if columns else 0
    bottom = max(top, bottom)
    if bottom > top and max(bottom, min(bottom - 1 + high, columns)) - 1 > dtypes.iinfo(dtype).max:
        raise RuntimeError(f"{name}: indices into {rows} by {columns} overflow {dtype}; use a wider dtype")
    cells = _cells_before(high, columns, top, bottom) - _cells_before(low, columns, top, bottom)
    options = Options(device=device, layout=layout)
    return create(
        name, band_indices_p, (2, cells), chosen_dtype(name, dtype, options), options, low, high, columns, top, bottom
    )


def _cells_before(diagonal: int, columns: int, top: int, bottom: int) -> int:
    """How many cells of some rows lie to the left of a diagonal."""

    def staircase(steps: int) -> int:  # 0 + 1 + ... + (steps - 1), where no step is longer than a row
        ramp = min(max(steps, 0), columns)
        return ramp * (ramp - 1) // 2 + max(steps - columns, 0) * columns

    return staircase(bottom + diagonal) - staircase(top + diagonal)


@primitive(FACTORY)
def band_indices_p(
    shape: Shape, dtype: dtypes.dtype, low: int, high: int, columns: int, top: int, bottom: int
) -> Array:
    out, row = np.empty(shape, dtype._numpy), np.arange(top, bottom, dtype=np.int64)
    first, last = np.maximum(row + low, 0), row + np.minimum(high, columns - row)
    out[0] = np.repeat(row, last - first)
    out[1] = np.arange(shape[1]) - np.repeat(np.cumsum(last - first) - last, last - first)
    return out
