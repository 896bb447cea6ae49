"""triu and tril. Both keep a band of each matrix: the cells with `low <= column - row < high`."""

from __future__ import annotations

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import as_int, as_number, require_tensor
from ..core.attributes import DeviceLike, layout
from ..core.dispatch import bind, write
from ..core.forms import deliver, require_writable, writes_directly
from ..core.primitive import LINEAR, primitive
from ..core.promotion import fit_number
from ..core.tensor import Array, Number, Shape, Tensor, storage_of, wrap
from ..kernels.memo import memoized
from .create import make

__all__ = ["tril", "tril_indices", "triu", "triu_indices"]


# A fill is a constant, so gradients and tangents fill with zero.
@primitive(
    LINEAR,
    name="triangle",
    x=lambda grad, low, high: bind(_band, grad, low, high, bytes(grad.itemsize)),
    jvp=lambda tangents, _, x, low, high, fill: bind(_band, tangents[0], low, high, bytes(len(fill))),
)
def _band(x: Array, low: int, high: int, fill: bytes) -> Array:
    if kernels.wanted(x.size):
        return kernels.triangular.band(x, low, high, fill)
    out = x.copy()
    _fill_outside_band(out, low, high, fill)
    return out


def _fill_outside_band(x: Array, low: int, high: int, fill: bytes) -> None:
    if kernels.wanted(x.size):
        kernels.triangular.fill_outside_band(x, low, high, fill)
    elif x.size:
        rows, columns = x.shape[-2:]
        value, outside = _mask(rows, columns, low, high, fill, x.dtype)
        np.copyto(x, value, "no", outside)


@memoized
def _mask(rows: int, columns: int, low: int, high: int, fill: bytes, dtype: np.dtype) -> tuple[Array, Array]:
    """The fill as a 0-d array, and which cells lie outside the band."""
    row, column = np.arange(rows)[:, None], np.arange(columns)
    return np.frombuffer(fill, dtype).reshape(()), (column < row + low) | (column >= row + high)


_ZERO = 0  # the default fill: 0.0, -0.0 and False equal it, but are other objects
_SMALL = 1024


@memoized
def _cells_to_clear(shape: Shape, dtype: np.dtype, diagonal: int, upper: bool) -> tuple[Array, Array]:
    """Their numbers in row-major order, and a zero that NumPy need not convert."""
    beyond = np.arange(shape[-1]) - np.arange(shape[-2])[:, None]
    cleared = np.broadcast_to(beyond < diagonal if upper else beyond > diagonal, shape)
    return np.flatnonzero(cleared), np.zeros((), dtype)


def _small_triangle(input: Tensor, diagonal: int, upper: bool) -> Tensor | None:
    """The short cut for a small plain tensor, on which checks and dispatch would take longer than the work."""
    if type(input) is not Tensor or input._family.trace is not None or type(diagonal) is not int:
        return None
    x = input._data
    if x.ndim < 2 or not 0 < x.size <= _SMALL < kernels.threshold or not -_SMALL < diagonal < _SMALL:
        return None
    out, (cells, zero) = x.copy(), _cells_to_clear(x.shape, x.dtype, diagonal, upper)
    out.ravel()[cells] = zero
    return wrap(out)


def triu(input: Tensor, diagonal: int = 0, *, fill_value: Number = 0, out: Tensor | None = None) -> Tensor:
    """Keep the cells on and above a diagonal of each matrix, and put `fill_value` in the rest.

    The last two dims are the matrices. Diagonal 0 is the main one, and positive diagonals lie above it.

    >>> torch.ones(2, 3).triu(1)
    tensor([[0., 1., 1.],
            [0., 0., 1.]])
    """
    if out is None and fill_value is _ZERO and (result := _small_triangle(input, diagonal, True)) is not None:
        return result
    return _triangle("triu", input, _parameters("triu", input, diagonal, fill_value), out)


def tril(input: Tensor, diagonal: int = 0, *, fill_value: Number = 0, out: Tensor | None = None) -> Tensor:
    """Keep the cells on and below a diagonal of each matrix, and put `fill_value` in the rest.

    The last two dims are the matrices. Diagonal 0 is the main one, and positive diagonals lie above it.

    >>> torch.ones(2, 2).tril(fill_value=-torch.inf)
    tensor([[1., -inf],
            [1., 1.]])
    """
    if out is None and fill_value is _ZERO and (result := _small_triangle(input, diagonal, False)) is not None:
        return result
    return _triangle("tril", input, _parameters("tril", input, diagonal, fill_value), out)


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


def _triangle(name: str, x: Tensor, parameters: tuple[int, int, bytes], out: Tensor | None) -> Tensor:
    if out is None:
        return bind(_band, x, *parameters)
    if writes_directly(out, x) and kernels.wanted(x._data.size):
        storage_of(out).version += 1
        kernels.triangular.band(x._data, *parameters, out._data)
        return out
    return deliver(name, bind(_band, x, *parameters), out)


def _triangle_in_place(name: str, x: Tensor, parameters: tuple[int, int, bytes]) -> Tensor:
    dest, batch_strides = x, x._data.strides[:-2]
    if 0 in batch_strides:  # an expanded batch dim repeats one matrix, which needs writing once
        dest = x[tuple(slice(None) if stride else slice(1) for stride in batch_strides)]
    require_writable(name, dest)
    if dest._family.trace is None:
        storage_of(dest).version += 1
        _fill_outside_band(dest._data, *parameters)
    else:
        write(dest, bind(_band, dest, *parameters))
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

    def coordinates(index_type: np.dtype) -> Array:
        # Only the rows that the band meets: a corner of a huge matrix costs no more than its cells.
        top, bottom = max(1 - high, 0), min(columns - low, rows) if columns else 0
        row = np.arange(top, max(top, bottom), dtype=np.int64)
        first, last = np.maximum(row + low, 0), row + np.minimum(high, columns - row)
        if row.size and max(row[-1], last[-1] - 1) > np.iinfo(index_type).max:
            raise RuntimeError(f"{name}: indices into {rows} by {columns} overflow {dtype}; use a wider dtype")
        counts = last - first
        out = np.empty((2, int(counts.sum(dtype=float))), index_type)  # an integer sum could wrap around
        out[0] = np.repeat(row, counts)
        out[1] = np.arange(out.shape[1]) - np.repeat(np.cumsum(counts) - last, counts)
        return out

    return make(name, coordinates, dtype, device=device, layout=layout)
