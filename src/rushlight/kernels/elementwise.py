"""Elementwise functions of up to three arrays that broadcast: in one pass, in float32, on all threads."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from .functions import exp, normal_cdf, sigmoid, softplus, tanh
from .jit import Array, helper
from .layout import locate, span
from .memo import memoized
from .memory import empty
from .strides import inverse, memory_order, merged
from .threads import Loop, Plan
from .vector import CARRIERS, WIDTH, Vector, absolute, fma, load, nearest, negated, repeated, select, splat, sqrt, store

_PIECE = 1 << 13  # elements in a unit of work
_FLOAT32 = np.dtype(np.float32)
_CUBIC, _GAIN = 0.044715, 2 * math.sqrt(2 / math.pi)  # GELU's approximation is x * sigmoid(gain * (x + cubic * x**3))


def _gelu_tanh_backward(grad: Vector, x: Vector, _: Vector) -> Vector:
    gate = sigmoid(x * fma(x * x, _CUBIC * _GAIN, _GAIN))
    return grad * fma(x * gate * (1 - gate), fma(x * x, 3 * _CUBIC * _GAIN, _GAIN), gate)


def _silu_backward(grad: Vector, x: Vector, _: Vector) -> Vector:
    gate = sigmoid(x)
    return grad * gate * fma(x, 1 - gate, 1)


@helper
def _clamp(x: Vector, low: Vector, high: Vector) -> Vector:
    raised = select(x < low, low, select(low <= x, x, x + low))  # a sum passes on a NaN from either side
    return select(high < raised, high, select(raised <= high, raised, raised + high))


def _lerp(x: Vector, y: Vector, weight: Vector) -> Vector:
    near = absolute(weight) < 0.5
    return select(near, x, y) + (y - x) * select(near, weight, weight - 1)


def _huber(x: Vector, delta: Vector, by: Vector) -> Vector:
    inner = select(absolute(x) <= delta, absolute(x), delta)
    return inner * (absolute(x) - inner / 2) / by


FUNCTIONS: dict[str, Callable[[Vector, Vector, Vector], Vector]] = {
    "copy": lambda x, y, _: x,
    "add": lambda x, y, _: x + y,
    "sub": lambda x, y, _: x - y,
    "mul": lambda x, y, _: x * y,
    "div": lambda x, y, _: x / y,
    "addcmul": lambda x, y, z: x + y * z,
    "lerp": _lerp,
    "neg": lambda x, y, _: negated(x),
    "abs": lambda x, y, _: absolute(x),
    "sign": lambda x, y, _: select(x > 0, 1, select(x < 0, -1, 0)),
    "round": lambda x, y, _: nearest(x),
    "square": lambda x, y, _: x * x,
    "squared_difference": lambda x, y, _: (x - y) * (x - y),
    "sqrt": lambda x, y, _: sqrt(x),
    "cube": lambda x, y, _: x * x * x,
    "rsqrt": lambda x, y, _: 1 / sqrt(x),
    "clamp": lambda x, low, high: _clamp(x, low, high),
    "hardswish": lambda x, y, _: x * (_clamp(x + 3, splat(0), splat(6)) / 6),
    "where": lambda condition, x, y: select(condition > 0, x, y),
    "relu": lambda x, y, _: select(x <= 0, 0, x),
    "relu_backward": lambda grad, result, _: select(result <= 0, 0, grad),
    "leaky_relu": lambda grad, x, slope: select(x > 0, grad, grad * slope),
    "sigmoid_backward": lambda grad, result, _: grad * (1 - result) * result,
    "tanh_backward": lambda grad, result, _: grad * (1 - result * result),
    "log_softmax_backward": lambda grad, result, total: grad - exp(result) * total,
    "exp": lambda x, y, _: exp(x),
    "sigmoid": lambda x, y, _: sigmoid(x),
    "tanh": lambda x, y, _: tanh(x),
    "softplus": lambda x, beta, limit: select(x * beta > limit, x, softplus(x * beta) / beta),
    "logsigmoid": lambda x, y, _: 0 - softplus(0 - x),
    "mish": lambda x, y, _: x * tanh(softplus(x)),
    "huber": _huber,
    "logistic_loss": lambda target, x, _: select(x > 0, x, 0) - x * target + softplus(0 - absolute(x)),
    "silu": lambda x, y, _: x * sigmoid(x),
    "silu_backward": _silu_backward,
    "gelu": lambda x, y, _: x * normal_cdf(x),
    "gelu_backward": lambda grad, x, _: grad * fma(x * (2 * math.pi) ** -0.5, exp(x * x * -0.5), normal_cdf(x)),
    "gelu_tanh": lambda x, y, _: x * sigmoid(x * fma(x * x, _CUBIC * _GAIN, _GAIN)),
    "gelu_tanh_backward": _gelu_tanh_backward,
}


@helper
def _fetch(x: Array, start: int, step: int, i: int, count: int) -> Vector:
    return load(x, start + i, count) if step else repeated(x, start)


@functools.cache
def _kernel(name: str) -> Loop:
    function = helper(FUNCTIONS[name])

    def body(start: int, stop: int, out: Array, x: Array, y: Array, z: Array, dims: Array, run: Array) -> None:
        """Each run of cells steps through an operand by 1 or by 0. `dims` says where the runs start."""
        length, x_step, y_step, z_step = run[0], run[1], run[2], run[3]
        pieces = -(-length // _PIECE)
        for unit in range(start, stop):
            row, piece = divmod(unit, pieces)
            at_x, at_y, at_z = locate(dims, row, 0), locate(dims, row, 1), locate(dims, row, 2)
            end = min(piece * _PIECE + _PIECE, length)
            whole = end - end % WIDTH  # whole vectors get a loop of their own, which need not test for the end
            for i in range(piece * _PIECE, whole, WIDTH):
                a, b = _fetch(x, at_x, x_step, i, WIDTH), _fetch(y, at_y, y_step, i, WIDTH)
                store(out, row * length + i, WIDTH, function(a, b, _fetch(z, at_z, z_step, i, WIDTH)))
            n = end - whole
            if n:
                a, b = _fetch(x, at_x, x_step, whole, n), _fetch(y, at_y, y_step, whole, n)
                store(out, row * length + whole, n, function(a, b, _fetch(z, at_z, z_step, whole, n)))

    return Loop(body, name)


Geometry = tuple[tuple[int, ...], tuple[int, ...], np.dtype]  # shape, strides, dtype


@memoized
def _plan(name: str, dtype: np.dtype, *operands: Geometry) -> tuple[Plan, tuple[int, ...], list[int]] | None:
    letters = [dtype.char, *[each[2].char for each in operands]]
    if not CARRIERS.keys() >= set(letters):
        return None
    shape = np.broadcast_shapes(*[each[0] for each in operands])
    steps = [
        [0] * (len(shape) - len(sizes)) + [stride // own.itemsize * (size > 1) for size, stride in zip(sizes, strides)]
        for sizes, strides, own in operands
    ] + [[0] * len(shape)] * (3 - len(operands))
    leader = next((each for each in operands if each[0] == shape), None)  # the result has its dim order
    order = memory_order(shape, leader[1]) if leader else list(range(len(shape)))
    *outer, run = merged((shape[dim], *[each[dim] for each in steps]) for dim in order) or [(1, 0, 0, 0)]
    if max(run[1:]) > 1 or (outer and run[0] < WIDTH) or 0 in shape:
        return None
    units = math.prod(shape) // run[0] * -(-run[0] // _PIECE)
    dtypes = tuple([np.dtype(CARRIERS[letter]) for letter in (letters + letters[-1:] * 2)[:4]])
    layout = np.array(outer or [(1, 0, 0, 0)], np.int64), np.array(run, np.int64)
    plan = _kernel(name).plan(units, max(_PIECE // run[0], 1), dtypes, *layout)
    return plan, tuple([shape[dim] for dim in order]), inverse(order)


def apply(name: str, may_decline: bool, *args: Array | float | None) -> Array | None:
    """A function of arrays and numbers, in the narrowest dtype among them. A missing bound of a clamp is infinite."""
    bounds = math.nan, -math.inf, math.inf
    operands = [
        x if isinstance(x, np.ndarray) else np.array(bound if x is None else x, _FLOAT32)
        for x, bound in zip(args, bounds)
    ]
    dtype = next((x.dtype for x in operands if x.itemsize == 2), _FLOAT32)
    if (result := _run(name, dtype, *operands)) is not None or may_decline:
        return result
    return _run(name, dtype, *[x.copy("K") for x in operands])  # a copy costs less than NumPy's passes


def converted(x: Array, dtype: np.dtype) -> Array | None:
    return _run("copy", dtype, x)


def where(condition: Array, x: Array, y: Array) -> Array | None:
    return _run("where", _FLOAT32, condition, x, y)


def _run(name: str, dtype: np.dtype, *operands: Array) -> Array | None:
    """None if the CPU cannot convert the dtypes, or the layouts leave no run that is worth a vector."""
    if (found := _plan(name, dtype, *[(x.shape, x.strides, x.dtype) for x in operands])) is None:
        return None
    plan, shape, order = found
    result = empty(shape, dtype)
    spans = [span(x) for x in operands]
    plan(result.ravel(), *spans, *[spans[-1]] * (3 - len(spans)))
    return result.transpose(order)
