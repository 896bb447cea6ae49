"""Matrix products, through a kernel or NumPy's BLAS."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..core.arguments import broadcast, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver
from ..core.precision import converted
from ..core.primitive import CONTRACTION, GENERAL, primitive
from ..core.shapes import batch_shape, like
from ..core.tensor import Array, Shape, Tensor
from ..kernels import Kernel
from ..kernels.strides import joint_shape

__all__ = ["matmul"]

_ONE_THREAD = 1 << 18  # multiplications, up to which OpenBLAS works alone


def require_same_dtype(name: str, x: Tensor, y: Tensor) -> None:
    if x._data.dtype is not y._data.dtype and x.dtype is not y.dtype:
        raise RuntimeError(f"{name}: the dtypes {x.dtype} and {y.dtype} differ; convert one with .to(dtype)")


def _right_rule(grad: Tensor, x: Tensor, input_shape: Shape) -> Tensor:
    if len(input_shape) == 2 < grad.ndim:  # one large product, and no batch of gradients to add up
        x, grad = x.flatten(0, -2), grad.flatten(0, -2)
    return x.mH @ grad


def _work(x: Array, y: Array) -> float:
    """BLAS is quick to start on one thread, but two fetch weights sooner. NumPy is slow to widen, and over a batch."""
    if y.ndim == 2:
        matrices, products = 0, x.size * y.shape[1]
    else:
        matrices = math.prod(joint_shape([x.shape[:-2], y.shape[:-2]]))
        products = matrices * x.shape[-2] * x.shape[-1] * y.shape[-1]
    return products and products / 4 + y.size / 2 + 128 * matrices + 4 * (x.size + y.size) * (x.itemsize == 2)


@primitive(
    CONTRACTION, shape=lambda x, y: like(x, (*batch_shape(2, x, y), x.shape[-2], y.shape[-1])), widen=True,
    kernel=Kernel("matmul.matmul", _work, takes="fdeE", traceable=True), small=1024,
    x=lambda grad, y: bind(mm_p, grad, y.mH), y=_right_rule,
)  # fmt: skip
def mm_p(x: Array, y: Array) -> Array:
    if y.ndim == 2 < x.ndim:
        return mm_p.body(x.reshape(math.prod(x.shape[:-1]), len(y)), y).reshape(*x.shape[:-1], y.shape[1])
    if (products := x.size * y.shape[-1]) > _ONE_THREAD:
        if x.dtype.kind in "iu" and _fits_float64(x, y):  # BLAS has no integers
            exact = mm_p.compute(converted(x, np.dtype(np.float64)), converted(y, np.dtype(np.float64)))
            return converted(exact, np.dtype(np.int64)).astype(x.dtype, copy=False)
        if x.ndim == y.ndim == 2 and products < 8 * _ONE_THREAD:
            return _in_strips(x, y)
    return np.matmul(x, y) if x.ndim == y.ndim == 2 else np.matmul(x, y, order="C")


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


def _rows(x: Tensor) -> Tensor:
    return x if x._data.ndim == 2 else x.reshape(math.prod(x._data.shape[:-1]), x._data.shape[-1])


def _linear_jvp(
    tangents: Sequence[Tensor | None], result: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None
) -> Tensor:
    by_x, by_weight, by_bias = tangents
    total = result.new_zeros(()) if by_bias is None else by_bias
    total = total if by_x is None else total + bind(linear_p, by_x, weight, None)
    return total if by_weight is None else total + bind(linear_p, x, by_weight, None)


def _batch_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y = x.reshape(len(x), math.prod(x.shape[1:-1]), x.shape[-1]) @ weight.mT
    return (y if bias is None else y + bias[:, None]).view(*x.shape[:-1], weight.shape[1])


@primitive(
    CONTRACTION,
    GENERAL,
    shape=lambda x, weight, bias: like(x, (*x.shape[:-1], len(weight))),
    widen=True,
    x=lambda grad, weight: grad @ weight.conj(),
    weight=lambda grad, x: bind(mm_p, _rows(grad).mT, _rows(x).conj()),
    bias=lambda grad: grad,
    kernel=Kernel("matmul.linear", lambda x, weight, bias: _work(x, weight.transpose()), takes="fdeE", traceable=True),
    small=1024,
    jvp=_linear_jvp,
    batch=_batch_linear,
)
def linear_p(x: Array, weight: Array, bias: Array | None) -> Array:
    out = mm_p.body(x, weight.T) if x.ndim > 1 else mm_p.body(x[None], weight.T)[0]
    return out if bias is None else np.add(out, bias, out)


def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`input @ other`: matrix products over broadcast batch dims. A vector acts as one row, or as one column."""
    x, y = require_tensor("matmul", input)._data, require_tensor("matmul", other, "other")._data
    a, b = x.shape, y.shape
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise RuntimeError(
            f"matmul: the shapes {list(a)} and {list(b)} cannot be multiplied; "
            "the last size of the first must equal the number of rows of the second"
        )
    if x.dtype is not y.dtype or x.dtype.kind == "b":
        require_same_dtype("matmul", input, other)
        if x.dtype.kind == "b":
            raise NotImplementedError("matmul: not defined for torch.bool; convert the inputs with .float()")
    if len(a) == len(b) == 2:
        result = bind(mm_p, input, other)
    elif len(a) == len(b) == 1:
        result = bind(mm_p, input[None], other[:, None])[0, 0]
    elif len(b) == 1:
        result = matmul(input, other[:, None]).squeeze(-1)
    elif len(a) == 1:
        result = bind(mm_p, input[None], other).squeeze(-2)
    else:
        if a[:-2] != b[:-2]:
            broadcast("matmul", a[:-2], b[:-2])
        result = bind(mm_p, input, other)
    return result if out is None and result._view is None else deliver("matmul", result, out)
