"""bincount: how often each non-negative integer occurs, or the sum of its weights."""

from __future__ import annotations

import inspect
import math

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import as_int, require_tensor, wrap_dim
from ..core.dispatch import bind, require_room
from ..core.primitive import LINEAR, primitive
from ..core.tensor import Array, Tensor, wrap
from .index import take_along

__all__ = ["bincount"]

_FEW_BINS = 1 << 24  # so many always fit in memory
_numpy_bincount = inspect.unwrap(np.bincount)  # without the search for overrides, which is half of a small call
_NATIVE_INT64 = np.dtype(np.int64).char if np.intp is np.int64 else None  # NumPy counts in the platform's integer
_NEGATIVE = 1 << 63  # read as unsigned, negative values start here, so one maximum finds them too


@primitive(LINEAR, weights=lambda grad, x: take_along(grad, x.long(), -1))
def _bincount(x: Array, weights: Array | None, minlength: int) -> Array:
    """Count along the last dim."""
    if x.ndim == 1 and (weights is None or weights.ndim == 1):
        return _count(x, weights, minlength)
    if weights is not None:
        x, weights = np.broadcast_arrays(x, weights)
    # Give each row a range of bins of its own, and count them all at once.
    batch, top = x.shape[:-1], _largest(x)
    rows, length = math.prod(batch), max(top + 1, minlength)
    _require_countable(x, top, minlength, rows)
    keys = np.add(x, np.arange(rows).reshape(*batch, 1) * length, dtype=np.int64, casting="unsafe")
    return _count(keys.ravel(), None if weights is None else weights.ravel(), rows * length).reshape(*batch, length)


def _count(x: Array, weights: Array | None, minlength: int) -> Array:
    if not len(x):
        _require_countable(x, -1, minlength)
        return np.zeros(minlength, np.int64)
    if weights is None:
        return _histogram(x, None, minlength).astype(np.int64, copy=False)
    if weights.dtype.kind != "c":
        return _histogram(x, weights, minlength).astype(weights.dtype, copy=False)
    parts = [_histogram(x, part, minlength) for part in (weights.real, weights.imag)]
    return np.stack(parts, -1, dtype=weights.real.dtype).view(weights.dtype)[:, 0]


def _histogram(x: Array, weights: Array | None, minlength: int) -> Array:
    """Counts, or sums in float64."""
    if x.dtype.kind == "b":
        x = x.astype(np.uint8)
    counts = None
    if kernels.wanted(len(x)):
        counts, top = kernels.bincount.bincount(x, weights)
    if counts is None:
        x = x.copy()  # NumPy counts without checking, so a value that another thread raised would overrun the bins
        top = _largest(x)
    if top >= _FEW_BINS or minlength >= _FEW_BINS:
        _require_countable(x, top, minlength)
    if counts is None:
        return np.bincount(x.astype(np.intp, copy=False), weights, minlength)
    if len(counts) >= minlength:
        return counts
    padded = np.zeros(minlength, counts.dtype)
    padded[: len(counts)] = counts
    return padded


def _largest(x: Array) -> int:
    """The largest value, where a negative one counts as _NEGATIVE or more; -1 if there is none."""
    if not x.size:
        return -1
    unsigned = x.view(f"u{x.itemsize}") if x.dtype.kind == "i" else x
    top = int(x.item(unsigned.argmax()))
    return top if top >= 0 else _NEGATIVE


def _require_countable(x: Array, top: int, minlength: int, rows: int = 1) -> None:
    """Refuse a negative value, and more bins than fit in memory."""
    if top >= _NEGATIVE and x.dtype.kind == "i":
        raise RuntimeError(
            f"bincount: needs 1-d non-negative integral input, but it holds {x.min()}; shift or filter the values"
        )
    bins = max(rows, 1) * max(top + 1, minlength)
    cause = f"the value {top}" if top >= minlength else f"minlength {minlength}"
    require_room("bincount", bins * 8, f"{cause} calls for {bins} bins, which")


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0, *, dim: int | None = None) -> Tensor:
    """Count each value from 0 to the largest in a vector of integers, in at least `minlength` bins.

    With `weights`, sum those instead, always in float64; the result is float32 for float32 weights, complex for
    complex ones, and otherwise float64. With `dim`, count along that dim of a tensor of any shape: the bins take the
    dim's place, and every row gets as many.

    >>> torch.tensor([1, 3, 1]).bincount()
    tensor([0, 2, 0, 1])
    >>> torch.tensor([[0, 0], [2, 1]]).bincount(dim=1)
    tensor([[2, 0, 0],
            [0, 1, 1]])
    """
    x = require_tensor("bincount", input)._data
    is_plain = weights is None and dim is None and input._family.trace is None and type(minlength) is int
    if (
        is_plain
        and x.dtype.char == _NATIVE_INT64
        and x.ndim == 1
        and 0 < len(x) < kernels.threshold
        and 0 <= minlength < _FEW_BINS
    ):
        x = x.copy()  # see `_histogram`
        if x.item(x.argmax()) < _FEW_BINS and x.item(x.argmin()) >= 0:
            return wrap(_numpy_bincount(x, None, minlength))
    if x.dtype.kind not in "iub":
        raise NotImplementedError(f"bincount: cannot count {input.dtype} values; convert them with .long()")
    if as_int("bincount", "minlength", minlength) < 0:
        raise RuntimeError(f"bincount: minlength should be >= 0, but it is {minlength}")
    if x.ndim != 1 and (dim is None or x.ndim == 0):
        raise RuntimeError(
            f"bincount: needs 1-d non-negative integral input, but its shape is {list(x.shape)}; "
            "flatten it or pass dim="
        )
    if weights is not None:
        weights = _checked_weights(input, require_tensor("bincount", weights, "weights"))
    if dim is None:
        return bind(_bincount, input, weights, int(minlength))
    dim = wrap_dim("bincount", dim, x.ndim)
    moved = None if weights is None else weights.movedim(dim, -1)
    return bind(_bincount, input.movedim(dim, -1), moved, int(minlength)).movedim(-1, dim).contiguous()


def _checked_weights(input: Tensor, weights: Tensor) -> Tensor | None:
    """The weights in the dtype of the result. An empty input has none, and its bins are int64 as in PyTorch."""
    if weights._data.shape != input._data.shape and input._data.shape != (0,):
        raise RuntimeError(
            f"bincount: weights must have the same length and dims as input, {list(input.shape)}, "
            f"but their shape is {list(weights.shape)}"
        )
    if not input._data.size:
        return None
    return weights if weights.dtype is dtypes.float32 or weights.dtype.is_complex else weights.double()
