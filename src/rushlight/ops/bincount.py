"""bincount: how often each non-negative integer occurs, or the sum of its weights."""

from __future__ import annotations

import inspect
import math

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, require_tensor, wrap_dim
from ..core.dispatch import bind, require_room
from ..core.primitive import BY_VALUES, LINEAR, OPAQUE, primitive
from ..core.tensor import Array, Shape, Tensor
from ..kernels import Kernel
from ..kernels.parts import ONE_CALL
from .index import take_along

__all__ = ["bincount"]

_FEW_BINS = 1 << 24  # so many always fit in memory
_numpy_bincount = inspect.unwrap(np.bincount)  # without the search for overrides, which is half of a small call
_INT64, _UINT64, _INTP = map(np.dtype, (np.int64, np.uint64, np.intp))
_NEGATIVE = 1 << 63  # read as unsigned, negative values start here, so one maximum finds them too


def _suits_kernel(x: Array, *others: int) -> bool:
    return x.ndim == 1 and others[-1] < _FEW_BINS


@primitive(OPAQUE, shape=BY_VALUES, kernel=Kernel("bincount.counts", takes=None, when=_suits_kernel))
def bincount_p(x: Array, minlength: int) -> Array:
    """Count along the last dim."""
    if x.ndim == 1:
        return _histogram(x, None, minlength).astype(_INT64, copy=False)
    keys, bins = _one_vector(x, minlength)
    return bincount_p.compute(keys, math.prod(bins)).reshape(bins)


@primitive(OPAQUE, LINEAR, shape=BY_VALUES, small=ONE_CALL, weights=lambda grad, x: take_along(grad, x.long(), -1))
def weighted_bincount_p(x: Array, weights: Array, minlength: int) -> Array:
    if x.ndim > 1 or weights.ndim > 1:
        x, weights = np.broadcast_arrays(x, weights)
        keys, bins = _one_vector(x, minlength)
        return weighted_bincount_p.body(keys, weights.ravel(), math.prod(bins)).reshape(bins)
    if weights.dtype.kind != "c":
        return _sums(x, weights, minlength).astype(weights.dtype, copy=False)
    parts = [_sums(x, part, minlength) for part in (weights.real, weights.imag)]
    return np.stack(parts, -1, dtype=weights.real.dtype).view(weights.dtype)[:, 0]


def _one_vector(x: Array, minlength: int) -> tuple[Array, Shape]:
    """Keys that give each row a range of bins of its own, so that all are counted at once; and the bins' shape."""
    batch, top = x.shape[:-1], _largest(x)
    rows, length = math.prod(batch), max(top + 1, minlength)
    _require_countable(x, top, minlength, rows)
    keys = np.add(x, np.arange(rows).reshape(*batch, 1) * length, dtype=np.int64, casting="unsafe")
    return keys.ravel(), (*batch, length)


def _histogram(x: Array, weights: Array | None, minlength: int) -> Array:
    """Counts, or sums in float64."""
    own = x.astype(_UINT64)  # NumPy counts without checking, so a value that another thread raised would overrun
    if minlength >= _FEW_BINS or (len(own) and own.item(own.argmax()) >= _FEW_BINS):
        _require_countable(seen := own.astype(x.dtype), _largest(seen), minlength)
    return _numpy_bincount(own.astype(_INTP), weights, minlength)


_sums = Kernel("bincount.bincount", takes=None, when=_suits_kernel).with_twin(_histogram)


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
    if x.dtype.kind not in "iub":
        raise NotImplementedError(f"bincount: cannot count {input.dtype} values; convert them with .long()")
    if (minlength := as_int("bincount", "minlength", minlength)) < 0:
        raise RuntimeError(f"bincount: minlength should be >= 0, but it is {minlength}")
    if x.ndim != 1 and (dim is None or x.ndim == 0):
        raise RuntimeError(
            f"bincount: needs 1-d non-negative integral input, but its shape is {list(x.shape)}; "
            "flatten it or pass dim="
        )
    if weights is not None:
        weights = _checked_weights(input, require_tensor("bincount", weights, "weights"))
    if dim is None:
        return (
            bind(bincount_p, input, minlength)
            if weights is None
            else bind(weighted_bincount_p, input, weights, minlength)
        )
    dim = wrap_dim("bincount", dim, x.ndim)
    rows = input.movedim(dim, -1)
    if weights is None:
        return bind(bincount_p, rows, minlength).movedim(-1, dim).contiguous()
    return bind(weighted_bincount_p, rows, weights.movedim(dim, -1), minlength).movedim(-1, dim).contiguous()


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
