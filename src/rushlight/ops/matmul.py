"""Matrix products, through a kernel or NumPy's BLAS."""

from __future__ import annotations

import math

import numpy as np

from .. import kernels
from ..core.arguments import broadcast, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.primitive import MULTILINEAR, primitive, quiet
from ..core.tensor import Array, Shape, Tensor, wrap

__all__ = ["matmul"]

_ONE_THREAD = 1 << 18  # multiplications, up to which OpenBLAS works alone


def require_same_dtype(name: str, x: Tensor, y: Tensor) -> None:
    if x._data.dtype is not y._data.dtype and x.dtype is not y.dtype:
        raise RuntimeError(f"{name}: the dtypes {x.dtype} and {y.dtype} differ; convert one with .to(dtype)")


def _right_rule(grad: Tensor, x: Tensor, input_shape: Shape) -> Tensor:
    if len(input_shape) == 2 < grad.ndim:  # one large product, and no batch of gradients to add up
        x, grad = x.flatten(0, -2), grad.flatten(0, -2)
    return x.mH @ grad


@primitive(MULTILINEAR, name="mm", widen=True, x=lambda grad, y: grad @ y.mH, y=_right_rule)
def _matmul(x: Array, y: Array) -> Array:
    return multiply(x, y)


def multiply(x: Array, y: Array, bias: Array | None = None) -> Array:
    """`x @ y + bias`, for matrices or batches of them."""
    if y.ndim == 2 < x.ndim:
        return multiply(x.reshape(math.prod(x.shape[:-1]), len(y)), y, bias).reshape(*x.shape[:-1], y.shape[1])
    columns = y.shape[-1]
    # BLAS is hard to beat on a matrix and a vector, and a kernel gains nothing on matrices of a few cells.
    if (
        kernels.wanted_for(x, columns / 32)
        and min(x.shape[-2], columns) >= 4
        and x.shape[-2] * columns >= 128
        and y.size
        and kernels.product.BEATS_BLAS
    ):
        return kernels.product.matmul(x, y, bias)
    if x.dtype.kind in "iu" and x.size * columns >= _ONE_THREAD and _fits_float64(x, y):  # BLAS has no integers
        out = multiply(x.astype(np.float64), y.astype(np.float64)).astype(np.int64).astype(x.dtype, copy=False)
        return out if bias is None else np.add(out, bias, out)
    is_middling = x.ndim == y.ndim == 2 and _ONE_THREAD < x.size * columns < 8 * _ONE_THREAD
    out = _in_strips(x, y) if is_middling else np.matmul(x, y, order="C")
    return out if bias is None else np.add(out, bias, out)


def _fits_float64(x: Array, y: Array) -> bool:
    """Whether every partial sum of a product of integer matrices is exact in float64."""
    largest = [max(int(each.max(initial=0)), -int(each.min(initial=0))) for each in (x, y)]
    return largest[0] * largest[1] * x.shape[-1] <= 1 << 53


def _in_strips(x: Array, y: Array) -> Array:
    """Keep a middling product on one thread. Once woken, BLAS's others spin for long, and starve the kernels'."""
    out = np.empty((len(x), y.shape[1]), x.dtype)
    step = max(_ONE_THREAD * max(out.shape) // (x.size * y.shape[1]), 1)
    for start in range(0, max(out.shape), step):
        strip = slice(start, start + step)
        if len(x) >= y.shape[1]:
            np.matmul(x[strip], y, out[strip])
        else:
            np.matmul(x, y[:, strip], out[:, strip])
    return out


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input @ other`: matrix products over broadcast batch dims. A vector acts as one row, or as one column."""
    if out is None and type(input) is type(other) is Tensor and not (input._family.trace or other._family.trace):
        x, y = input._data, other._data
        is_small = x.ndim == y.ndim > 1 and x.size * y.shape[-1] + y.size < kernels.threshold
        if is_small and x.dtype is y.dtype and x.dtype.char in "fd":
            try:  # NumPy agrees whenever it does not raise
                return wrap(quiet().run(np.matmul, x, y, order="C"))
            except (ValueError, MemoryError):
                pass
    a, b = require_tensor("matmul", input)._data.shape, require_tensor("matmul", other, "other")._data.shape
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise RuntimeError(
            f"matmul: the shapes {list(a)} and {list(b)} cannot be multiplied; "
            "the last size of the first must equal the number of rows of the second"
        )
    require_same_dtype("matmul", input, other)
    if input._data.dtype.kind == "b":
        raise NotImplementedError("matmul: not defined for torch.bool; convert the inputs with .float()")
    if len(a) == len(b) == 1:
        result = bind(_matmul, input[None], other[:, None])[0, 0]
    elif len(b) == 1:
        result = matmul(input, other[:, None]).squeeze(-1)
    elif len(a) == 1:
        result = bind(_matmul, input[None], other).squeeze(-2)
    else:
        if a[:-2] != b[:-2]:
            broadcast("matmul", a[:-2], b[:-2])
        result = bind(_matmul, input, other)
    return deliver("matmul", result, out)
