"""Quantized tensors: small integers `q` that stand for `(q - zero_point) * scale`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, as_number, require_tensor, wrap_dim
from ..core.attributes import _Constant
from ..core.dispatch import bind, values, write
from ..core.interception import calling_operator, intercept
from ..core.primitive import Primitive, quiet
from ..core.printing import annotated
from ..core.tensor import Array, Tensor, repoint, wrap
from ..core.variant import Recipe, Variant
from ..ops.copy import clone_p
from ..ops.isnan import isnan_p
from ..ops.slicing import slice_p
from .dims import item_at, origins
from .named import NAMED, names

__all__ = [
    "dequantize", "int_repr", "per_channel_affine", "per_tensor_affine", "q_per_channel_axis", "q_per_channel_scales",
    "q_per_channel_zero_points", "q_scale", "q_zero_point", "qint8", "qint32", "qscheme", "quantize_per_channel",
    "quantize_per_tensor", "quint8",
]  # fmt: skip


class QuantizedType(dtypes.dtype):
    """A wrapper's array has a structured NumPy dtype of this name, so `Tensor.dtype` finds it as it finds any other."""

    __module__ = "rushlight"

    def __init__(self, integer: dtypes.dtype) -> None:
        super().__init__(f"q{integer._name}", dtypes.INTEGER, integer.itemsize)
        self.integer, self.is_signed = integer, integer.is_signed
        self.marker = np.dtype([(self._name, integer._numpy)])
        dtypes.FROM_NUMPY[self.marker] = self

    @property
    def _numpy(self) -> np.dtype:
        raise NotImplementedError(f"{calling_operator()}: {self} needs a scale; use quantize_per_tensor")


quint8, qint8, qint32 = _TYPES = tuple(map(QuantizedType, (dtypes.uint8, dtypes.int8, dtypes.int32)))


class qscheme(_Constant):
    """Whether a quantized tensor has one scale, or one for each channel."""

    __module__ = "rushlight"


per_tensor_affine, per_channel_affine = qscheme("per_tensor_affine"), qscheme("per_channel_affine")


class Scaling(NamedTuple):
    scale: Array  # float64: 0-d, or one for each position along the axis
    zero_point: Array  # int64, likewise
    axis: int | None

    def against(self, ndim: int) -> tuple[Array, Array]:
        shape = () if self.axis is None else (len(self.scale), *[1] * (ndim - 1 - self.axis))
        return self.scale.reshape(shape), self.zero_point.reshape(shape)


class _Quantized(Variant[Scaling]):
    kind, way_out = "quantized", "call dequantize() first"

    def rebox(self, inner: Tensor, payload: Scaling) -> Tensor:
        return self.box(inner, payload, inner._data.view(_type_for(inner).marker))

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        x, *parameters = args
        if not primitive.is_unary or not isinstance(x, Tensor):
            self.refuse()
        integers, scaling = self.parts(x)
        if primitive is clone_p and parameters[0] is x.dtype:
            return self.rebox(bind(primitive, integers, integers.dtype, *parameters[1:]), scaling)
        if primitive is isnan_p:
            return bind(primitive, integers)
        if not primitive.is_view or (dims := origins(primitive, x.shape, parameters)) is None:
            self.refuse()
        result, (scale, zero_point, axis) = bind(primitive, integers, *parameters), scaling
        if axis is None:
            return self.rebox(result, scaling)
        if primitive is slice_p:
            item = item_at(parameters[0], axis, x.ndim)  # type: ignore[arg-type]
            scale, zero_point = scale[item, ...], zero_point[item, ...]
        if scale.ndim and (axis not in dims or result.shape[dims.index(axis)] != len(scale)):
            self.refuse(f" where it removes or reshapes the channel axis, {axis}")
        return self.rebox(result, Scaling(scale, zero_point, dims.index(axis) if scale.ndim else None))

    def write(self, dest: Tensor, source: Tensor) -> None:
        """A whole tensor takes on the scales of the source, as when a state dict is loaded."""
        (integers, old), (new_integers, new) = self.peel(dest), self.peel(source)
        if old is None or new is None or (new.axis is not None and dest.shape != source.shape):
            self.refuse()
        if integers._view is not None and not (old.axis == new.axis and all(map(np.array_equal, old[:2], new[:2]))):
            self.refuse(" where a view would take other scales than its base")
        write(integers, new_integers)
        repoint(dest, self.rebox(integers, new))

    def values(self, x: Tensor, name: str) -> Array:
        return dequantize(x)._data if name == "item" else self.refuse()

    def describe(self, x: Tensor) -> str:
        scale, zero_point, axis = self.parts(x)[1]
        notes = [f"size={tuple(x.shape)}", f"dtype={x.dtype}", f"quantization_scheme={get_qscheme(x)}"]
        if axis is None:
            return annotated(dequantize(x), [*notes, f"scale={scale}", f"zero_point={zero_point}"])
        return annotated(
            dequantize(x), [*notes, f"scale={wrap(scale)}", f"zero_point={wrap(zero_point)}", f"axis={axis}"]
        )

    def recipe(self, x: Tensor) -> Recipe:
        integers, scaling = self.parts(x)
        return from_integers, (integers, *scaling)


QUANTIZED = _Quantized(rank=0.2)


def _type_for(integers: Tensor) -> QuantizedType:
    return next(each for each in _TYPES if each.integer is integers.dtype)


def _scaling(shape: Sequence[int], dtype: dtypes.dtype, scale: object, zero_point: object, axis: int | None) -> Scaling:
    name = calling_operator()
    if not isinstance(dtype, QuantizedType):
        raise RuntimeError(f"{name}: dtype is {dtype}; pass quint8, qint8 or qint32")
    scales, zeros, limits = np.array(scale, np.float64), np.array(zero_point), dtypes.iinfo(dtype.integer)
    wanted = () if axis is None else (shape[axis := wrap_dim(name, axis, len(shape))],)
    if scales.shape != wanted or zeros.shape != wanted:
        raise RuntimeError(f"{name}: got {scales.size} scales and {zeros.size} zero points; pass {wanted} of each")
    if not np.all((scales > 0) & np.isfinite(scales)):
        raise RuntimeError(f"{name}: the scale is {scales}; pass positive, finite numbers")
    if zeros.dtype.kind not in "iu" or not np.all((limits.min <= zeros) & (zeros <= limits.max)):
        raise RuntimeError(f"{name}: the zero point is {zeros}; pass integers from {limits.min} to {limits.max}")
    return Scaling(scales, zeros.astype(np.int64), axis)


def from_integers(integers: Tensor, scale: object, zero_point: object, axis: int | None) -> Tensor:
    """Pickles name this function."""
    return QUANTIZED.rebox(integers, _scaling(integers.shape, _type_for(integers), scale, zero_point, axis))


def _quantize(
    name: str, input: Tensor, dtype: dtypes.dtype, scale: object, zero_point: object, axis: int | None
) -> Tensor:
    if input.dtype is not dtypes.float32:
        raise RuntimeError(f"{name}: needs float32, not {input.dtype}; convert the input with .float()")
    x, scaling = values(input, name), _scaling(input.shape, dtype, scale, zero_point, axis)
    assert isinstance(dtype, QuantizedType)
    (scales, zeros), limits = scaling.against(x.ndim), dtypes.iinfo(dtype.integer)

    def integers() -> Array:
        # PyTorch's roundings: it multiplies by a float32 reciprocal, and fuses in the add for 8 bits under one scale.
        is_fused = axis is None and dtype.itemsize == 1
        product = x * (1 / scales.astype(np.float32)).astype(np.float64 if is_fused else np.float32)
        nearest = np.rint((product + zeros.astype(np.float32)).astype(np.float32)).astype(np.float64)
        return np.asarray(np.fmax(np.fmin(nearest, limits.max), limits.min), dtype.integer._numpy)

    return NAMED.rebox(QUANTIZED.rebox(wrap(quiet().run(integers)), scaling), names(input))


def quantize_per_tensor(input: Tensor, scale: float | Tensor, zero_point: int | Tensor, dtype: dtypes.dtype) -> Tensor:
    """Round each element to the nearest multiple of `scale` that the dtype can hold.

    >>> torch.quantize_per_tensor(torch.tensor([-1.0, 0.26]), 0.1, 10, torch.quint8).int_repr()
    tensor([ 0, 13], dtype=torch.uint8)
    """
    name = "quantize_per_tensor"
    step, zero = as_number(name, "scale", scale), as_int(name, "zero_point", zero_point)
    return _quantize(name, require_tensor(name, input), dtype, step, zero, None)


def quantize_per_channel(input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: dtypes.dtype) -> Tensor:
    """`quantize_per_tensor` with a scale and a zero point for each position along one dim."""
    name = "quantize_per_channel"
    steps, zeros = (
        values(require_tensor(name, x, "each of scales and zero_points"), name) for x in (scales, zero_points)
    )
    return _quantize(name, input, dtype, steps, zeros, wrap_dim(name, axis, require_tensor(name, input).ndim))


def _parts(x: Tensor) -> tuple[Tensor, Scaling]:
    return QUANTIZED.parts(NAMED.peel(require_tensor(calling_operator(), x))[0])


def dequantize(input: Tensor) -> Tensor:
    """The numbers that the integers stand for, in float32."""
    if not require_tensor("dequantize", input).is_quantized:
        return input.float()
    integers, scaling = _parts(input)
    scales, zeros = (each.astype(np.float32) if scaling.axis is None else each for each in scaling.against(input.ndim))
    numbers = quiet().run(lambda: np.asarray((integers._data.astype(np.float32) - zeros) * scales, np.float32))
    return NAMED.rebox(wrap(numbers), names(input))


def int_repr(input: Tensor) -> Tensor:
    """A copy of the integers."""
    return NAMED.rebox(_parts(input)[0].clone(), names(input))


def get_qscheme(input: Tensor) -> qscheme:
    """`per_tensor_affine` or `per_channel_affine`."""
    return per_tensor_affine if _parts(input)[1].axis is None else per_channel_affine


def _scaling_of(x: Tensor, scheme: qscheme) -> Scaling:
    if get_qscheme(x) is not scheme:
        way_out = "q_per_channel_scales and its kin" if scheme is per_tensor_affine else "q_scale and q_zero_point"
        raise RuntimeError(f"{calling_operator()}: the tensor is {get_qscheme(x)}; use {way_out}")
    return _parts(x)[1]


def q_scale(input: Tensor) -> float:
    """The one scale."""
    return float(_scaling_of(input, per_tensor_affine).scale)


def q_zero_point(input: Tensor) -> int:
    """The integer that stands for zero."""
    return int(_scaling_of(input, per_tensor_affine).zero_point)


def q_per_channel_scales(input: Tensor) -> Tensor:
    """The scale of each channel."""
    return wrap(_scaling_of(input, per_channel_affine).scale.copy())


def q_per_channel_zero_points(input: Tensor) -> Tensor:
    """The integer that stands for zero in each channel."""
    return wrap(_scaling_of(input, per_channel_affine).zero_point.copy())


def q_per_channel_axis(input: Tensor) -> int:
    """The dim along which the channels lie."""
    return _scaling_of(input, per_channel_affine).axis or 0


intercept(globals(), __name__)  # their errors may come before there is any such tensor
