"""Elementwise functions of up to three float32 arrays that broadcast, in one pass and on all threads."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from .functions import exp, normal_cdf, sigmoid, tanh
from .jit import Array, helper
from .layout import locate, span
from .memory import empty
from .strides import inverse, memory_order, merged
from .threads import Kernel, Plan
from .vector import WIDTH, Vector, fma, load, select, splat, store

_PIECE = 1 << 13  # elements in a unit of work
_FLOAT32 = np.dtype(np.float32)
_CUBIC, _GAIN = 0.044715, 2 * math.sqrt(2 / math.pi)  # GELU's approximation is x * sigmoid(gain * (x + cubic * x**3))


def _gelu_tanh_backward(grad: Vector, x: Vector, _: Vector) -> Vector:
    gate = sigmoid(x * fma(x * x, _CUBIC * _GAIN, _GAIN))
    return grad * fma(x * gate * (1 - gate), fma(x * x, 3 * _CUBIC * _GAIN, _GAIN), gate)


def _silu_backward(grad: Vector, x: Vector, _: Vector) -> Vector:
    gate = sigmoid(x)
    return grad * gate * fma(x, 1 - gate, 1)


FUNCTIONS: dict[str, Callable[[Vector, Vector, Vector], Vector]] = {
    "add": lambda x, y, _: x + y,
    "sub": lambda x, y, _: x - y,
    "mul": lambda x, y, _: x * y,
    "div": lambda x, y, _: x / y,
    "addcmul": lambda x, y, z: x + y * z,
    "where": lambda condition, x, y: select(condition > 0, x, y),
    "relu": lambda x, y, _: select(x <= 0, 0, x),
    "relu_backward": lambda grad, result, _: select(result <= 0, 0, grad),
    "exp": lambda x, y, _: exp(x),
    "sigmoid": lambda x, y, _: sigmoid(x),
    "tanh": lambda x, y, _: tanh(x),
    "silu": lambda x, y, _: x * sigmoid(x),
    "silu_backward": _silu_backward,
    "gelu": lambda x, y, _: x * normal_cdf(x),
    "gelu_backward": lambda grad, x, _: grad * fma(x * (2 * math.pi) ** -0.5, exp(x * x * -0.5), normal_cdf(x)),
    "gelu_tanh": lambda x, y, _: x * sigmoid(x * fma(x * x, _CUBIC * _GAIN, _GAIN)),
    "gelu_tanh_backward": _gelu_tanh_backward,
}


@helper
def _fetch(x: Array, start: int, step: int, i: int, count: int) -> Vector:
    return load(x, start + i, count) if step else splat(x[start])


@functools.cache
def _kernel(name: str) -> Kernel:
    function = helper(FUNCTIONS[name])

    def body(start: int, stop: int, out: Array, x: Array, y: Array, z: Array, dims: Array, run: Array) -> None:
        """Each run of cells steps through an operand by 1 or by 0. `dims` says where the runs start."""
        length, x_step, y_step, z_step = run[0], run[1], run[2], run[3]
        pieces = -(-length // _PIECE)
        for unit in range(start, stop):
            row, piece = divmod(unit, pieces)
            at_x, at_y, at_z = locate(dims, row, 0), locate(dims, row, 1), locate(dims, row, 2)
            for i in range(piece * _PIECE, min(piece * _PIECE + _PIECE, length), WIDTH):
                n = length - i
                a, b, c = _fetch(x, at_x, x_step, i, n), _fetch(y, at_y, y_step, i, n), _fetch(z, at_z, z_step, i, n)
                store(out, row * length + i, n, function(a, b, c))

    return Kernel(body, name)


Geometry = tuple[tuple[int, ...], tuple[int, ...], int]  # shape, strides, itemsize


@functools.lru_cache(256)
def _plan(name: str, *operands: Geometry) -> tuple[Plan, tuple[int, ...], list[int]] | None:
    shape = np.broadcast_shapes(*[each[0] for each in operands])
    steps = [
        [0] * (len(shape) - len(sizes)) + [stride // itemsize * (size > 1) for size, stride in zip(sizes, strides)]
        for sizes, strides, itemsize in operands
    ] + [[0] * len(shape)] * (3 - len(operands))
    leader = next((each for each in operands if each[0] == shape), None)  # the result has its dim order
    order = memory_order(shape, leader[1]) if leader else list(range(len(shape)))
    *outer, run = merged((shape[dim], *[each[dim] for each in steps]) for dim in order) or [(1, 0, 0, 0)]
    if max(run[1:]) > 1 or (outer and run[0] < WIDTH) or 0 in shape:
        return None
    units = math.prod(shape) // run[0] * -(-run[0] // _PIECE)
    dtypes = _FLOAT32, np.dtype(np.uint8) if name == "where" else _FLOAT32, _FLOAT32, _FLOAT32
    layout = np.array(outer or [(1, 0, 0, 0)], np.int64), np.array(run, np.int64)
    plan = _kernel(name).plan(units, max(_PIECE // run[0], 1), dtypes, *layout)
    return plan, tuple([shape[dim] for dim in order]), inverse(order)


def apply(name: str, *operands: Array, out: Array | None = None) -> Array | None:
    """None if the layouts leave no run that is worth a vector. `out` must be dense, in the first operand's order."""
    if (found := _plan(name, *[(x.shape, x.strides, x.itemsize) for x in operands])) is None:
        return None
    plan, shape, order = found
    result = empty(shape, _FLOAT32).transpose(order) if out is None else out
    spans = [span(x) for x in operands]
    plan(span(result), *spans, *[spans[-1]] * (3 - len(spans)))
    return result
