"""Getting numbers out of a tensor: to Python, to NumPy, and through pickle."""

from __future__ import annotations

import copyreg
from collections.abc import Callable, Collection
from typing import Any, NotRequired, SupportsIndex, TypedDict

import numpy as np

from ..core import dtypes
from ..core.attributes import CPU, META
from ..core.dispatch import is_recording, lent, values
from ..core.instances import instance_of, note_instance
from ..core.tensor import Array, Shape, Tensor, repoint, wrap
from ..core.variant import variant_of
from ..kernels.strides import inverse, memory_order
from .convert import as_tensor
from .create import empty_strided


def item(input: Tensor) -> Any:  # its type follows the dtype, which a checker cannot see
    """The only element, as a Python number."""
    if input._data.size != 1:
        raise RuntimeError(f"item: a tensor of {input._data.size} elements is not one number; use tolist, or reduce it")
    return values(input, "item").item()


def tolist(input: Tensor) -> Any:
    """The elements as nested lists of Python numbers; for a 0-d tensor, the number."""
    return values(input, "tolist").tolist()


def numpy(input: Tensor, *, force: bool = False) -> Array:
    """A NumPy array that shares the tensor's memory. A tensor that requires grad needs `detach()` or `force`."""
    if input.requires_grad and not force and is_recording():
        raise RuntimeError("numpy: the tensor requires grad, which NumPy cannot track; use tensor.detach().numpy()")
    return lent(values(input, "numpy"), "numpy").view()


def to_array(input: Tensor, dtype: np.dtype | None = None, copy: bool | None = None) -> Array:
    return np.array(numpy(input), dtype, copy=copy)


def from_array(input: Tensor, array: Array, context: object = None, return_scalar: bool = False) -> Tensor:
    """Makes a NumPy ufunc return a tensor for a tensor."""
    return as_tensor(array, device=CPU)


# NumPy would call a tensor's method of the same name, which often means something else. So it gets arrays instead.
# These functions give a tensor back, as they do for PyTorch's; the first few work on any tensor, and keep its history.
_BY_METHOD = {np.shape, np.ndim, np.reshape, np.squeeze, np.swapaxes, np.clip}
_GIVE_TENSORS = _BY_METHOD | {
    np.transpose, np.moveaxis, np.take, np.repeat, np.compress, np.argsort, np.argpartition, np.argmax, np.argmin,
    np.argwhere, np.searchsorted, np.cumsum, np.cumprod, np.round, np.around, np.real, np.imag, np.flip,
}  # fmt: skip


def _arrays(value: object) -> object:
    if isinstance(value, Tensor):
        return numpy(value)
    return type(value)(map(_arrays, value)) if type(value) is list or type(value) is tuple else value


def _holds_tensor(value: object) -> bool:
    return any(map(_holds_tensor, value)) if type(value) is list or type(value) is tuple else isinstance(value, Tensor)


def array_function(
    input: Tensor,
    function: Callable[..., object],
    types: Collection[type],
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> object:
    """Makes a NumPy function answer for a tensor what it answers for the same array."""
    compute = getattr(function, "_implementation", function)  # which does not ask us again
    if any(getattr(kind, "__array_function__", None) not in _OWN_PROTOCOLS for kind in types):
        if not _holds_tensor([args, *kwargs.values()]):
            return NotImplemented
        compute = function  # another type of array has its say, beside arrays that it knows
    elif function in _BY_METHOD and input._family.trace is not None:
        return compute(*args, **kwargs)
    result = compute(*map(_arrays, args), **{key: _arrays(value) for key, value in kwargs.items()})
    if function in _GIVE_TENSORS and args and args[0] is input and isinstance(result, (np.ndarray, np.generic)):
        return as_tensor(result, device=CPU)
    return result


_OWN_PROTOCOLS = array_function, np.ndarray.__array_function__


def _only_number(input: Tensor, name: str) -> complex:
    if input._data.size != 1:
        raise ValueError(f"{name}: a tensor of shape {list(input.shape)} is not one number; index or reduce it")
    number: complex = item(input)
    if name != "complex" and number.imag:
        raise RuntimeError(f"{name}: {number} is not a real number; take .real or abs()")
    return number


def to_int(input: Tensor) -> int:
    return int(_only_number(input, "int").real)


def to_float(input: Tensor) -> float:
    return float(_only_number(input, "float").real)


def to_complex(input: Tensor) -> complex:
    return complex(_only_number(input, "complex"))


def to_index(input: Tensor) -> int:
    if input._data.size != 1 or input.dtype._category > dtypes.INTEGER:
        raise TypeError(f"index: {input.dtype} of shape {list(input.shape)} is no index; pass a single integer")
    return int(item(input))


def to_text(input: Tensor, spec: str) -> str:
    """A 0-d tensor formats as its number does."""
    return format(item(input), spec) if input.ndim == 0 and not input.is_meta else object.__format__(input, spec)


class _Pickled(TypedDict):
    """Pickles on disk hold these keys, so they may gain company but never change."""

    bits: Array  # unsigned integers for bfloat16, so that a pickle depends on NumPy alone
    dtype: str
    requires_grad: bool
    attributes: dict[str, object]
    dims: NotRequired[list[int]]  # permutes `bits`, which has its dims in memory order: NumPy would forget that order
    meta: NotRequired[tuple[Shape, Shape]]  # the size and stride of a tensor that has no bits


def reduce(input: Tensor, protocol: SupportsIndex) -> tuple[object, ...]:
    if (variant := variant_of(input)) is not None:
        return _restore_variant, (*variant.recipe(input), type(input), input.requires_grad)
    data = np.empty(0, input._data.dtype) if input.is_meta else values(input, "pickle")
    bits = data.view(np.uint16) if input.dtype is dtypes.bfloat16 else data
    order = memory_order(data.shape, data.strides)
    state = _Pickled(
        bits=bits.transpose(order), dims=inverse(order), dtype=input.dtype._name, requires_grad=input.requires_grad,
        attributes=vars(input).copy(),
    )  # fmt: skip
    if input.is_meta:
        state["meta"] = tuple(input.shape), input.stride()
    return vars(copyreg)["_reconstructor"], (type(input), object, None), state


def restore(input: Tensor, state: _Pickled) -> None:
    note_instance(type(input))
    bits = state["bits"].transpose(state["dims"]) if "dims" in state else state["bits"]
    native = np.require(bits, bits.dtype.newbyteorder("="), "W")
    repoint(input, wrap(native.view(dtypes.BY_NAME[state["dtype"]]._numpy)))
    if "meta" in state:
        repoint(input, empty_strided(*state["meta"], dtype=input.dtype, device=META))
    vars(input).update(state["attributes"])
    if state["requires_grad"]:
        input.requires_grad_()


def _restore_variant(
    make: Callable[..., Tensor], args: tuple[object, ...], kind: type[Tensor], requires_grad: bool
) -> Tensor:
    return instance_of(kind, make(*args)).requires_grad_(requires_grad)
