"""Winograd's 3 x 3 convolution: 16 multiplications for each 2 x 2 outputs, in the place of 36.

Each 4 x 4 patch and each filter is changed to a basis in which convolving them is a product, cell by cell. Summed over
the channels, those are 16 matrix products. Its rounding errors are about those of the direct sum.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from .generator import Generated
from .memo import memoized
from .memory import empty
from .product import Plan, Product

Array = np.ndarray

_FILTER_BASIS = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
_PATCH_BYTES = 1 << 22  # that are changed at a time


def _product(patches: int, channels: int, filters: int) -> Product:
    starts = np.outer(np.arange(16), [patches * channels, channels * filters, patches * filters, 0])
    return Product(starts, np.arange(patches) * channels, np.arange(channels), filters, (filters, 1), filters, False)


def prepared(weight: Array) -> Array:
    """Filters of shape (out, in, 3, 3), as `convolve` takes them."""
    changed = _FILTER_BASIS @ weight.astype(np.float64) @ _FILTER_BASIS.T
    return _product(1, *weight.shape[1::-1]).packed(changed.transpose(2, 3, 1, 0).astype(weight.dtype, "C"))


@memoized
def _plan(patches: int, channels: int, filters: int, dtype: np.dtype) -> Plan:
    return _product(patches, channels, filters).plan(dtype, dtype, is_packed=True)


def _into_basis(d: Sequence[Array]) -> list[Array]:
    return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]]


def _out_of_basis(m: Sequence[Array]) -> list[Array]:
    return [m[0] + m[1] + m[2], m[1] - m[2] - m[3]]


def _spread(x: Array, *out: Array) -> Array:
    height, width = out[0].shape[1:3]
    rows = [_into_basis([x[:, i : i + 2 * height : 2, j : j + 2 * width : 2] for j in range(4)]) for i in range(4)]
    columns = [_into_basis(column) for column in zip(*rows)]
    for i, j in itertools.product(range(4), repeat=2):
        out[4 * i + j][...] = columns[j][i]
    return x


def _gather(sums: Array, bias: Array, *out: Array) -> Array:
    rows = [_out_of_basis([sums[4 * i + j] for j in range(4)]) for i in range(4)]
    columns = [_out_of_basis(column) for column in zip(*rows)]
    for i, j in itertools.product(range(2), repeat=2):
        out[2 * i + j][...] = columns[j][i] + bias
    return sums


# Each result is an argument of its own, so that all are stored in one loop.
_spread_kernel, _gather_kernel = (Generated(each, "winograd").attempt for each in (_spread, _gather))


def convolve(padded: Array, weight: Array, bias: Array) -> Array:
    """The images are channels-last. Their sizes are even, and so are those of the result, which are 2 less."""
    examples, height, width, channels = padded.shape
    out = empty((examples, height - 2, width - 2, len(bias)), padded.dtype)
    rows = max(_PATCH_BYTES // (8 * width * max(channels, len(bias)) * padded.itemsize), 1) * 2
    together = max(rows // (height - 2), 1)
    for first, top in itertools.product(range(0, examples, together), range(0, height - 2, rows)):
        x, y = padded[first : first + together, top : top + rows + 2], out[first : first + together, top : top + rows]
        grid = len(y), y.shape[1] // 2, y.shape[2] // 2
        patches, sums = empty((16, *grid, channels), x.dtype), empty((16, *grid, len(bias)), x.dtype)
        corners = y[:, ::2, ::2], y[:, ::2, 1::2], y[:, 1::2, ::2], y[:, 1::2, 1::2]
        if _spread_kernel(x, *patches) is None:
            _spread(x, *patches)
        _plan(patches[0].size // channels, channels, len(bias), x.dtype)(patches, weight, sums, None)
        if _gather_kernel(sums, bias, *corners) is None:
            _gather(sums, bias, *corners)
    return out
