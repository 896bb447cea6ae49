"""Rounding a matrix to int8 with a scale for each row, and multiplying by it."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..core.primitive import CONTRACTION, GENERAL, LOOP, primitive
from ..core.shapes import like
from ..core.tensor import Array
from ..kernels import Kernel

_BLOCK = 1 << 18  # weights that NumPy holds as floats at a time


def _blocks(weight: Array) -> Iterator[slice]:
    height = max(_BLOCK // max(weight.shape[1], 1), 1)
    return (slice(top, top + height) for top in range(0, len(weight), height))


def rounded(weight: Array, name: str) -> tuple[Array, Array]:
    """The integers, and the scales at which each row's largest weight is half a step past 127."""
    integers, scales = np.empty(weight.shape, np.int8), np.empty(len(weight), np.float32)
    for rows in _blocks(weight):
        block = weight[rows].astype(np.float32)
        if not np.isfinite(largest := np.abs(block).max(1, initial=0)).all():
            raise ValueError(f"{name}: a weight is {largest.max()}, which int8 cannot hold; leave that layer out")
        scales[rows] = np.maximum(largest / 127.5, np.finfo(np.float32).tiny)
        integers[rows] = np.rint(block / scales[rows, None]).clip(-128, 127)
    return integers, scales


def _work(x: Array, weight: Array, scales: Array, bias: Array | None) -> float:
    """NumPy has to widen the weights before BLAS can multiply."""
    products = x.size * len(weight)
    return products and products / 4 + 4 * weight.size


def _suits_kernel(x: Array, weight: Array, scales: Array, bias: Array | None) -> bool:
    """The kernel checks nothing, and a program can replace the data of a layer's bias."""
    vectors = [scales] if bias is None else [scales, bias]
    fit = all(each.shape == weight.shape[:1] and each.dtype.char == "f" and each.flags.c_contiguous for each in vectors)
    return fit and weight.flags.c_contiguous and x.shape[-1] == weight.shape[1]


@primitive(
    CONTRACTION, GENERAL, shape=lambda x, weight, scales, bias: like(x, (*x.shape[:-1], len(weight))), batch=LOOP,
    kernel=Kernel("matmul.int8_linear", _work, takes="feE", when=_suits_kernel),
    x=lambda grad, weight, scales: ((grad * scales) @ weight.float()).to(grad.dtype),
)  # fmt: skip
def int8_linear_p(x: Array, weight: Array, scales: Array, bias: Array | None) -> Array:
    flat = x.reshape(math.prod(x.shape[:-1]), x.shape[-1]).astype(np.float32, copy=False)
    if weight.size <= _BLOCK:
        out = flat @ weight.astype(np.float32).T
    else:
        out = np.concatenate([flat @ weight[rows].astype(np.float32).T for rows in _blocks(weight)], 1)
    out *= scales
    if bias is not None:
        out += bias
    return out.astype(x.dtype, copy=False).reshape(*x.shape[:-1], len(weight))
