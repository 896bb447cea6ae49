"""Short formulas of three tensors. Optimisers spend their time here, so each is one primitive."""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import as_number, require_tensor
from ..core.promotion import common_dtype, fit_or_saturate
from ..core.replay import replayed
from ..core.tensor import Array, Number, Tensor
from .pointwise import INEXACT, NUMERIC, Operand, Pointwise, nary

__all__ = ["addcdiv", "addcmul", "lerp"]


def _interpolate(x: Array, y: Array, z: Array | Number) -> Array:
    """Step from the nearer end, so that the weights 0 and 1 give the ends exactly."""
    if isinstance(z, (int, float, complex)):
        weight = x.dtype.type(z)
        return x + (y - x) * weight if abs(weight) < 0.5 else y + (y - x) * (weight - 1)
    near = np.abs(z := z.astype(x.dtype, copy=False)) < 0.5
    return np.where(near, x, y) + (y - x) * np.where(near, z, z - 1)


def _scaled(y: Array, value: Number) -> Array:
    return y if isinstance(value, (int, float)) and value == 1 else y * value


def _add_product(x: Array, y: Array, z: Array, value: Number) -> Array:
    return x + _scaled(y, value) * z


def _add_quotient(x: Array, y: Array, z: Array, value: Number) -> Array:
    return x + _scaled(y, value) / z


lerp_p = Pointwise(
    "lerp", _interpolate, lambda grad, z: grad * (1 - z), lambda grad, z: grad * z, lambda grad, x, y: grad * (y - x),
    takes=INEXACT
)  # fmt: skip
addcmul_p = Pointwise(
    "addcmul", _add_product, lambda grad: grad, lambda grad, z, value: grad * (z if value == 1 else z * value),
    lambda grad, y, value: grad * (y if value == 1 else y * value), takes=NUMERIC
)  # fmt: skip
addcdiv_p = Pointwise(
    "addcdiv", _add_quotient, lambda grad: grad, lambda grad, z, value: grad * (value / z),
    lambda grad, y, z, value: grad * (y / z / z * -value), takes=INEXACT,
)  # fmt: skip


@replayed
def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    """`input + weight * (end - input)`: the point so far along the line from `input` to `end`."""
    dtype = require_tensor("lerp", input).dtype
    for other in (end, weight) if isinstance(weight, Tensor) and weight.ndim else (end,):
        if require_tensor("lerp", other, "end").dtype is not dtype:
            raise RuntimeError(f"lerp: the dtypes {dtype} and {other.dtype} differ; convert one with .to(dtype)")
    if isinstance(weight, Tensor):
        return nary(lerp_p, (input, end, weight), out=out)
    return nary(lerp_p, (input, end), _factor("lerp", "weight", weight, input), out=out)


@replayed
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Tensor | None = None) -> Tensor:
    """`input + value * tensor1 * tensor2`."""
    operands = input, tensor1, tensor2
    return nary(addcmul_p, operands, _factor("addcmul", "value", value, *operands), out=out)


@replayed
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1, out: Tensor | None = None) -> Tensor:
    """`input + value * tensor1 / tensor2`. Two integer tensors cannot be divided here."""
    if all(require_tensor("addcdiv", x, "each operand").dtype._category <= dtypes.INTEGER for x in (tensor1, tensor2)):
        raise RuntimeError(f"addcdiv: cannot divide {tensor1.dtype} by {tensor2.dtype}; convert one with .float()")
    operands = input, tensor1, tensor2
    return nary(addcdiv_p, operands, _factor("addcdiv", "value", value, *operands), out=out)


def _factor(name: str, role: str, value: object, *operands: Tensor) -> Number:
    """A number to multiply by, in the operands' own category."""
    if type(value) is float and require_tensor(name, operands[0])._data.dtype.kind == "f":
        return value
    dtype = common_dtype(*[require_tensor(name, x, "each operand") for x in operands])
    return fit_or_saturate(name, as_number(name, role, value), dtype)
