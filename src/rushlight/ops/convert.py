"""Tensors from Python and NumPy data."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Sequence
from typing import TypeGuard, TypeVar, Unpack, cast

import numpy as np

from ..core import dtypes
from ..core.arguments import MAX_DIMS, Dims, as_ints, as_number
from ..core.attributes import CPU, DeviceLike, Size
from ..core.borrowing import borrow
from ..core.devices import chosen_default
from ..core.dispatch import detach, values
from ..core.dtypes import FROM_NUMPY, as_dtype, get_default_dtype
from ..core.instances import instance_of
from ..core.primitive import FACTORY, primitive, quiet
from ..core.promotion import dtype_of_number, fit_number, promote_types
from ..core.tensor import Array, Shape, Tensor, wrap
from .create import Options, OutOptions, chosen_dtype, create, empty, finish

__all__ = ["as_tensor", "asarray", "from_numpy", "frombuffer", "is_tensor", "tensor"]

_Subclass = TypeVar("_Subclass", bound=Tensor)


def is_tensor(obj: object, /) -> TypeGuard[Tensor]:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def from_numpy(array: Array, /) -> Tensor:
    """A tensor that shares the memory of a NumPy array. If that is read-only, the first write moves it to a copy."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: needs a NumPy array, not {type(array).__name__}; use rushlight.tensor")
    FROM_NUMPY[array.dtype]  # raises if no tensor can hold it
    if not _is_shareable(array):
        raise ValueError(
            f"from_numpy: a tensor cannot share an array of {array.dtype.str} with strides {array.strides}: it needs "
            "native byte order and strides that are whole elements, not negative; use rushlight.tensor, which copies"
        )
    return borrow(array.view(np.ndarray), array)  # our own handle, whose shape and flags nobody else can change


def _is_shareable(array: Array) -> bool:
    return array.dtype.isnative and all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def tensor(data: object, **options: Unpack[Options]) -> Tensor:
    """A tensor with a copy of `data`: a number, nested sequences of numbers, an array or a tensor.

    Python floats get the default dtype, and Python ints get int64.
    """
    if isinstance(data, Tensor):
        dtype, where = chosen_dtype("tensor", data.dtype, options), options.get("device") or chosen_default()
        return finish("tensor", detach(data).to(where, dtype, copy=True), options)
    if type(data) is not list and (hasattr(data, "__array__") or hasattr(data, "__dlpack__")):
        array = np.asarray(data) if hasattr(data, "__array__") else np.from_dlpack(data)  # type: ignore[arg-type]
        source = from_numpy(array if _is_shareable(array) else array.astype(array.dtype.newbyteorder("=")))
        array = values(source.to(dtype := chosen_dtype("tensor", source.dtype, options), copy=True), "tensor")
    else:
        inferred, has_tensors = _survey(data, typed=options.get("dtype") is not None)
        array = _from_sequences(
            _numbers(data) if has_tensors else data, dtype := chosen_dtype("tensor", inferred, options)
        )
    return create("tensor", constant_p, array.shape, dtype, options, array)


def constant(name: str, fresh: Array, dtype: dtypes.dtype, options: OutOptions | Options) -> Tensor:
    """For a factory that computes its numbers in NumPy."""
    return create(name, constant_p, fresh.shape, dtype, options, fresh.astype(dtype._numpy, copy=False))


@primitive(FACTORY)
def constant_p(shape: Shape, dtype: dtypes.dtype, fresh: np.ndarray) -> Array:
    return fresh


def _survey(data: object, typed: bool) -> tuple[dtypes.dtype, bool]:
    """The dtype that the leaves of nested sequences promote to, and whether any of them is a tensor.

    Numbers such as a Decimal suggest no dtype, so they pass only if the tensor is `typed` by its caller.
    """
    found: set[dtypes.dtype] = set()
    level, has_tensors = data if type(data) is list else [data], False
    for _ in range(MAX_DIMS + 1):
        nested = set()
        for kind in set(map(type, level)):
            if kind in (float, int, bool):
                found.add(dtype_of_number(kind()))
            elif issubclass(kind, (Tensor, np.ndarray, np.generic)):
                has_tensors |= issubclass(kind, Tensor)
                own = {cast(Array, item).dtype for item in level if type(item) is kind}
                found |= {each if isinstance(each, dtypes.dtype) else FROM_NUMPY[each] for each in own}
            elif issubclass(kind, (int, float, complex)):
                found.add(dtype_of_number(next(item for item in level if type(item) is kind)))
            elif issubclass(kind, Sequence) and not issubclass(kind, (str, bytes)):
                nested.add(kind)
            elif not (typed and hasattr(kind, "__float__")):
                error = ValueError if kind is str and level != [data] else TypeError if kind is str else RuntimeError
                raise error(f"tensor: cannot make a tensor of {kind.__name__}; pass numbers or sequences of them")
        if not nested:
            break
        level = list(itertools.chain.from_iterable(cast(list[object], item) for item in level if type(item) in nested))
    dtype = found.pop() if found else get_default_dtype()
    for other in found:
        dtype = promote_types(dtype, other)
    return dtype, has_tensors


def _numbers(data: object) -> object:
    if isinstance(data, Tensor):
        if data.numel() != 1:
            raise ValueError(f"tensor: a list holds a tensor of shape {list(data.shape)}; join tensors with stack")
        return data.item()
    return [_numbers(item) for item in data] if isinstance(data, Sequence) else data


def _from_sequences(data: object, dtype: dtypes.dtype) -> Array:
    if dtype._is_float8:
        return values(wrap(_from_sequences(data, dtypes.float32)).to(dtype), "tensor")
    try:
        return quiet().run(np.array, data, dtype._numpy)
    except (OverflowError, ValueError):
        pass
    except TypeError:
        raise TypeError(f"tensor: {dtype} cannot hold complex numbers; pass their real parts, or drop dtype=") from None
    leaves = np.array(data, object)
    if any(isinstance(leaf, (Sequence, np.ndarray)) for leaf in leaves.ravel()):
        raise ValueError(f"tensor: the sequences at dim {leaves.ndim} differ in length or depth; pad them to match")
    fitted = [fit_number("tensor", as_number("tensor", "data", leaf), dtype) for leaf in leaves.ravel()]
    return np.array(fitted, dtype._numpy).reshape(leaves.shape)


def as_tensor(data: object, dtype: dtypes.dtype | None = None, device: DeviceLike = None) -> Tensor:
    """`data` as a tensor, sharing its memory and its history where it can."""
    if isinstance(data, np.ndarray) and _is_shareable(data):
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return data.to(device=chosen_default() if device is None else device, dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def _over(obj: object, dtype: dtypes.dtype | None) -> object:
    """A tensor over the memory of `obj`, if it offers that in any way, and else `obj`."""
    if isinstance(obj, (Tensor, np.generic)):
        return obj
    if isinstance(obj, np.ndarray):
        return from_numpy(obj) if _is_shareable(obj) else obj
    if hasattr(obj, "__dlpack__") or type(obj).__name__ == "PyCapsule":
        from .dlpack import from_dlpack  # it loads ctypes

        return from_dlpack(obj)
    try:
        memory = obj.untyped().__buffer__(0) if hasattr(obj, "untyped") else memoryview(obj)  # type: ignore[arg-type]
    except TypeError:
        return obj
    return frombuffer(memory, dtype=dtype or dtypes.get_default_dtype())


def asarray(
    obj: object, *, dtype: dtypes.dtype | None = None, device: DeviceLike = None, copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:  # fmt: skip
    """`as_tensor` that also shares DLPack arrays, and the bytes of buffers. `copy` forces a copy, or forbids one."""
    shared = _over(obj, dtype)
    result = as_tensor(shared, dtype, device)
    if copy is False and result is not shared:
        raise ValueError(
            f"asarray: a {type(obj).__name__} cannot become {result.dtype} without a copy; drop copy=False"
        )
    result = result.clone() if copy and result is shared else result
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.detach().requires_grad_(requires_grad)


def frombuffer(
    buffer: bytes | bytearray | memoryview, *, dtype: dtypes.dtype, count: int = -1, offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """A vector over the memory of a buffer, from `offset` bytes on. A read-only buffer is never written."""
    try:
        data = np.frombuffer(buffer, as_dtype("frombuffer", dtype)._numpy, count, offset)
    except ValueError as error:
        raise ValueError(f"frombuffer: {error}; check count {count} and offset {offset} against the buffer") from None
    return borrow(data).requires_grad_(requires_grad)


def sized_or_filled(name: str, dtype: dtypes.dtype, args: tuple[object, ...], device: DeviceLike = None) -> Tensor:
    """How the old constructors read their arguments: as sizes, as data, or as a tensor to view."""
    if len(args) != 1 or isinstance(args[0], (int, float, np.generic, Size)):
        return empty(*cast(tuple[int, ...], args or (0,)), dtype=dtype, device=device or CPU)
    if hasattr(args[0], "_as_tensor"):  # a storage
        return args[0]._as_tensor(name, dtype)
    if not isinstance(args[0], Tensor):
        return as_tensor(args[0], dtype, device or CPU)
    if args[0].dtype is not dtype:
        raise TypeError(f"{name}: needs a tensor of {dtype}, not {args[0].dtype}; convert it with to()")
    return args[0][...]


def _positional(name: str, args: tuple[object, ...], data: object, size: Dims | None) -> tuple[object, ...]:
    if bool(args) + (data is not None) + (size is not None) > 1:
        raise TypeError(f"{name}: got its contents twice; pass either the data or the size")
    return args if data is None and size is None else (data if size is None else Size(as_ints(name, "size", size)),)


def construct(
    cls: type[_Subclass], *args: object, data: object = None, size: Dims | None = None, device: DeviceLike = None
) -> _Subclass:
    """`Tensor(2, 3)` is uninitialised and `Tensor([1, 2])` holds the data, both in the default dtype."""
    args = _positional("Tensor", args, data, size)
    dtype = args[0].dtype if args and isinstance(args[0], Tensor) else get_default_dtype()
    return instance_of(cls, sized_or_filled("Tensor", dtype, args, device))


def new(
    input: Tensor, *args: object, data: object = None, size: Dims | None = None, device: DeviceLike = None
) -> Tensor:
    """`Tensor(...)` in the dtype of this tensor. A sparse one takes indices, values and a size."""
    if input._family.trace is not None and input.is_sparse:
        make = importlib.import_module("rushlight.variants.sparse").sparse_coo_tensor
        return cast(Tensor, make(*args, dtype=input.dtype, device=device, **({} if size is None else {"size": size})))
    return sized_or_filled("new", input.dtype, _positional("new", args, data, size), device or input.device)
