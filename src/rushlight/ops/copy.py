"""Copies, casts, and writing one tensor into another."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import overload

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import as_number, require_broadcasts_to, require_tensor, warn
from ..core.attributes import CPU, DeviceLike, as_device, contiguous_format, preserve_format, require_cpu
from ..core.dispatch import bind, write
from ..core.forms import named, require_no_partial_overlap, require_writable
from ..core.geometry import dim_order, lies_channels_last
from ..core.meta import hollow, no_values
from ..core.precision import is_float8
from ..core.primitive import LINEAR, OPAQUE, Primitive, primitive
from ..core.promotion import fit_number
from ..core.replay import replayed
from ..core.tensor import Array, Number, Shape, Tensor, wrap
from ..kernels import Kernel
from ..kernels.parts import ONE_CALL, assign
from ..kernels.strides import copy_order, inverse, memory_order
from ..kernels.tracing import Untraceable, is_symbol

__all__ = ["clone", "fill_", "is_floating_point", "zero_"]


_WORTH_TILES = 1 << 19  # cells of a transposing copy


@primitive(
    OPAQUE,
    LINEAR,
    x=lambda grad: grad,  # every gradient is cast to the dtype of its operand
    shape=lambda x, dtype, order: hollow(x.shape, dtype._numpy, copy_order(x, order)),
    small=ONE_CALL,
)
def clone_p(x: Array, dtype: dtypes.dtype, order: Shape | None) -> Array:
    """Copy as `dtype`, with the last dims in `order`, or with all dims in the order that they have."""
    if order is None and x.dtype is dtype._numpy and x.size < ONE_CALL and x.flags.c_contiguous:
        return x.copy()
    if x.dtype.kind == "c" and dtype._category in (dtypes.INTEGER, dtypes.FLOATING):
        x = x.real
    if order is None and x.flags.c_contiguous:
        return _cast(x, dtype._numpy)
    dims = copy_order(x, order)
    return _cast(x.transpose(dims), dtype._numpy).transpose(inverse(dims))


def _drop_values(x: Array) -> Array:
    return hollow(x.shape, x.dtype, memory_order(x.shape, x.strides))


to_meta_p = Primitive(_drop_values, OPAQUE, LINEAR, name="to_meta", shape=_drop_values, x=lambda grad: to(grad, CPU))


def _cast(x: Array, dtype: np.dtype) -> Array:
    """A row-major copy."""
    if x.dtype is not dtype and (is_float8(x.dtype) or is_float8(dtype)) and x.dtype != dtype:
        x = _for_float8(_cast(x, np.dtype(np.float32)), dtype.name) if is_float8(dtype) else x.astype(np.float32)
    if "E" in (pair := x.dtype.char + dtype.char) and "f" not in pair and pair != "EE":
        x = _cast(x, np.dtype(np.float32))  # as PyTorch and the kernels do. ml_dtypes has changed its ways
    if x.size >= _WORTH_TILES and x.dtype == dtype and x.strides[-1] >= 64 and x.itemsize in x.strides:
        if is_symbol(x):
            raise Untraceable  # a generated kernel would load the cells one by one
        return _transposed(x)
    return x.astype(dtype, "C") if x.size < ONE_CALL or is_symbol(x) else _copy(x, dtype)


def _copy(x: Array, dtype: np.dtype | None = None) -> Array:
    assign(out := np.empty(x.shape, dtype or x.dtype), x)
    return out


_transposed = Kernel("copy.contiguous", takes=None, deferrable=True).with_twin(_copy)


def _for_float8(x: Array, name: str) -> Array:
    """Where ml_dtypes would give NaN, PyTorch saturates in one format, and takes the nearest magnitude in another."""
    if name == "float8_e4m3fn":
        return np.asarray(x.clip(-448, 448))
    return np.asarray(np.maximum(np.abs(x), np.float32(2.0**-127))) if name == "float8_e8m0fnu" else x


@replayed
def _copied(name: str, x: Tensor, dtype: dtypes.dtype, format: attributes.memory_format) -> Tensor:
    return bind(clone_p, x, dtype, None if format is preserve_format else tuple(dim_order(name, x._data, format)))


def clone(input: Tensor, *, memory_format: attributes.memory_format = preserve_format) -> Tensor:
    """A copy, through which gradients flow. By default its dims lie in memory in the same order."""
    return _copied("clone", input, dtypes.FROM_NUMPY[require_tensor("clone", input)._data.dtype], memory_format)


def contiguous(input: Tensor, memory_format: attributes.memory_format = contiguous_format) -> Tensor:
    """The tensor itself if it is contiguous in the memory format, and otherwise a copy that is."""
    if input._data.flags.c_contiguous if memory_format is contiguous_format else input.is_contiguous(memory_format):
        return input
    if memory_format is preserve_format:
        raise RuntimeError("contiguous: preserve_format names no order; use contiguous_format or channels_last")
    return _copied("contiguous", input, input.dtype, memory_format)


def to(
    input: Tensor, *target: dtypes.dtype | type | DeviceLike | Tensor, device: DeviceLike = None,
    dtype: dtypes.dtype | type | None = None, non_blocking: bool = False, copy: bool = False,
    memory_format: attributes.memory_format | None = None,
) -> Tensor:  # fmt: skip
    """The tensor in another dtype, device or memory format; itself if nothing changes, unless `copy` is set.

    Call it as `to(dtype)`, `to(device, dtype)` or `to(other_tensor)`. Work on a CPU is never asynchronous, so
    `non_blocking` makes no difference.
    """
    where, new, flags = parse_to(target, device, dtype)
    if where is not None and where is not input.device:
        if input.is_meta:
            raise no_values("to")
        input = bind(to_meta_p, input)
    old = input.dtype
    new = new or old
    format = preserve_format if memory_format is None else memory_format
    if new is old and not copy and True not in flags[1:] and (format is preserve_format or _follows(input, format)):
        return input
    if old.is_complex and new._category in (dtypes.INTEGER, dtypes.FLOATING):
        warn(f"to: converting {old} to {new} discards the imaginary part; take .real first")
    return _copied("to", input, new, format)


def parse_to(
    target: Sequence[object], device: DeviceLike, dtype: dtypes.dtype | type | None
) -> tuple[attributes.device | None, dtypes.dtype | None, list[bool]]:
    """The device and dtype that the arguments of `to` name, and then `non_blocking` and `copy` if they follow."""
    if len(target) == 1 and type(target[0]) is dtypes.dtype and device is None and dtype is None:
        return None, target[0], []
    flags = []
    for position, argument in enumerate(target):
        if isinstance(argument, bool) and position:
            flags.append(argument)
        elif isinstance(argument, (dtypes.dtype, type, Tensor)) and dtype is None:
            dtype, device = (argument.dtype, argument.device) if isinstance(argument, Tensor) else (argument, device)
        elif position == 0 and device is None and isinstance(argument, (str, int, attributes.device)):
            device = argument
        elif argument is not None:
            raise TypeError(f"to: cannot use {argument!r} here; call to(dtype), to(device, dtype) or to(tensor)")
    return as_device("to", device), None if dtype is None else dtypes.as_dtype("to", dtype), flags


def _follows(x: Tensor, format: attributes.memory_format) -> bool:
    """Like PyTorch's `to`, see only two layouts: channels last, and everything else."""
    if format is not contiguous_format:
        return x.is_contiguous(format)
    return x.is_contiguous() or not lies_channels_last(x._data)


def caster(name: str, dtype: dtypes.dtype) -> Callable[..., Tensor]:
    """A method such as `float`, which converts to one dtype."""

    def cast(input: Tensor, *, memory_format: attributes.memory_format = preserve_format) -> Tensor:
        if memory_format is preserve_format and dtypes.FROM_NUMPY[input._data.dtype] is dtype:
            return input
        return to(input, dtype=dtype, memory_format=memory_format)

    return named(cast, name, f"The tensor as {dtype._name}; itself if it has that dtype already.")


LEGACY_TYPES = {
    "Float": dtypes.float32, "Double": dtypes.float64, "Half": dtypes.float16, "BFloat16": dtypes.bfloat16,
    "Byte": dtypes.uint8, "Char": dtypes.int8, "Short": dtypes.int16, "Int": dtypes.int32, "Long": dtypes.int64,
    "Bool": dtypes.bool_, "ComplexFloat": dtypes.complex64, "ComplexDouble": dtypes.complex128,
    "UInt16": dtypes.uint16, "UInt32": dtypes.uint32, "UInt64": dtypes.uint64,
}  # fmt: skip


@overload
def type_method(input: Tensor, dtype: None = None) -> str: ...
@overload
def type_method(input: Tensor, dtype: dtypes.dtype | type | str, non_blocking: bool = False) -> Tensor: ...
def type_method(
    input: Tensor, dtype: dtypes.dtype | type | str | None = None, non_blocking: bool = False
) -> Tensor | str:
    """The tensor in a dtype, which may be named as in "torch.FloatTensor". With no argument, that name."""
    if dtype is None:
        return next(
            f"torch.{'meta.' * input.is_meta}{name}Tensor" for name, each in LEGACY_TYPES.items() if each is input.dtype
        )
    if isinstance(dtype, str):
        require_cpu("type", "cuda" if ".cuda." in dtype else None)
        if (found := LEGACY_TYPES.get(dtype.removeprefix("torch.").removesuffix("Tensor"))) is None:
            raise ValueError(f'type: {dtype!r} names no type; pass a dtype, or a name such as "torch.FloatTensor"')
        return to(input, dtype=found)
    if isinstance(dtype, type) and issubclass(dtype, Tensor):
        return to(input, dtype=dtype().dtype)
    return to(input, dtype=dtype)


def type_as(input: Tensor, other: Tensor) -> Tensor:
    """The tensor in the dtype of `other`, and on its device."""
    return to(input, require_tensor("type_as", other, "other"))


def cpu(input: Tensor, memory_format: attributes.memory_format = preserve_format) -> Tensor:
    """The tensor on the CPU: itself, if it is there already."""
    return to(input, CPU, memory_format=memory_format)


def cuda(input: Tensor, *args: object, **kwargs: object) -> Tensor:
    """Raises: there is no GPU support."""
    return to(input, "cuda")


def copy_(input: Tensor, other: Tensor | Number, non_blocking: bool = False) -> Tensor:
    """Write the elements of `other`, broadcast and converted as needed, into the tensor."""
    if not isinstance(other, Tensor):
        return fill_(input, other)
    require_broadcasts_to("copy_", other._data.shape, input._data.shape)
    require_writable("copy_", input)
    require_no_partial_overlap("copy_", input, other)
    write(input, other if other._data.dtype is input._data.dtype else to(other, dtype=input.dtype))
    return input


def fill_(input: Tensor, value: Number | Tensor) -> Tensor:
    """Set every element to a number, or to the value of a 0-d tensor."""
    require_tensor("fill_", input)
    if not isinstance(value, Tensor):
        value = wrap(np.array(fit_number("fill_", as_number("fill_", "value", value), input.dtype), input._data.dtype))
    elif value.ndim:
        raise RuntimeError(f"fill_: the value must be 0-d, but its shape is {list(value.shape)}; use copy_")
    # Cells that share memory all get the same number, but they would each send the value a gradient.
    require_writable("fill_", input, distinct_cells=value._family.trace is not None)
    write(input, to(value, dtype=input.dtype))
    return input


def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
    return fill_(input, 0)


def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a real floating type."""
    return require_tensor("is_floating_point", input).dtype.is_floating_point


def element_size(input: Tensor) -> int:
    """The bytes in one element."""
    return input._data.itemsize


def assign_part(part: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor | Number], None]:
    """The setter of a property that is a view, such as `real`."""

    def assign(input: Tensor, value: Tensor | Number) -> None:
        copy_(part(input), value)

    return assign
