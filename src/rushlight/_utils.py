"""The functions that PyTorch's pickles call to rebuild tensors. Their names and arguments are the file format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from .core import dtypes
from .core.attributes import META, layout, sparse_coo
from .core.instances import instance_of
from .core.tensor import Array, Tensor
from .nn.parameter import Parameter
from .ops.convert import from_numpy
from .ops.create import empty_strided
from .storage import TypedStorage, UntypedStorage, elements
from .variants import compressed, nested, quantized, sparse

NAMES = "_dim_names"  # the attribute that holds them in a file, where PyTorch leaves them alone

Flags = Mapping[str, bool] | None


def _rebuild_tensor(storage: TypedStorage, offset: int, size: Sequence[int], stride: Sequence[int]) -> Tensor:
    if not size and not storage:  # before there were 0-d tensors, this was the empty one
        offset, size, stride = 0, (0,), (1,)
    return _rebuild_tensor_v2(storage, offset, size, stride, False, None)


def _rebuild_tensor_v2(
    storage: TypedStorage, offset: int, size: Sequence[int], stride: Sequence[int], requires_grad: bool, hooks: object,
    flags: Flags = None,
) -> Tensor:  # fmt: skip
    return _rebuild_tensor_v3(storage, offset, size, stride, requires_grad, hooks, storage.dtype, flags)


def _rebuild_tensor_v3(
    storage: TypedStorage | UntypedStorage, offset: int, size: Sequence[int], stride: Sequence[int],
    requires_grad: bool, hooks: object, dtype: dtypes.dtype, flags: Flags = None,
) -> Tensor:  # fmt: skip
    memory = elements(storage if isinstance(storage, UntypedStorage) else storage.untyped(), dtype)
    for flag, apply in ("conj", Tensor.conj), ("neg", Tensor.neg):  # PyTorch applies these lazily
        if flags and flags.get(flag):
            memory = apply(memory)
    return memory.as_strided(size, stride, offset).detach().requires_grad_(requires_grad)


def _rebuild_meta_tensor_no_storage(
    dtype: dtypes.dtype, size: Sequence[int], stride: Sequence[int], requires_grad: bool
) -> Tensor:
    return empty_strided(size, stride, dtype=dtype, device=META, requires_grad=requires_grad)


def _rebuild_device_tensor_from_cpu_tensor(
    data: Tensor, dtype: dtypes.dtype, device: object, requires_grad: bool
) -> Tensor:
    """A tensor from a device without storages, such as a TPU, stays on the CPU."""
    if data.nbytes > data.untyped_storage().nbytes():
        raise ValueError("a tensor from a device is larger than its memory")
    return data.to(dtype).detach().requires_grad_(requires_grad)


def _rebuild_device_tensor_from_numpy(data: Array, dtype: dtypes.dtype, device: object, requires_grad: bool) -> Tensor:
    return _rebuild_device_tensor_from_cpu_tensor(from_numpy(data), dtype, device, requires_grad)


_rebuild_xla_tensor = _rebuild_device_tensor_from_numpy


def _rebuild_parameter(data: Tensor, requires_grad: bool, hooks: object) -> Parameter:
    return Parameter(data, requires_grad)


def _rebuild_parameter_with_state(data: Tensor, requires_grad: bool, hooks: object, state: object) -> Tensor:
    return _with_attributes(Parameter(data, requires_grad), state)


def _rebuild_wrapper_subclass(
    cls: type[Tensor], dtype: dtypes.dtype, size: Sequence[int], stride: Sequence[int], storage_offset: int,
    layout: object, device: object, requires_grad: bool,
) -> Tensor:  # fmt: skip
    return Tensor._make_wrapper_subclass(cls, size, stride, dtype=dtype, layout=layout, requires_grad=requires_grad)


def _rebuild_from_type_v2(
    rebuild: Callable[..., Tensor], kind: type[Tensor], args: Sequence[object], state: object
) -> Tensor:
    if not getattr(rebuild, "__name__", "").startswith("_rebuild_") or not issubclass(kind, Tensor):
        raise TypeError(f"{rebuild!r} and {kind!r} do not make a tensor")
    made = rebuild(*args)
    if kind is not type(made):
        made = instance_of(kind, made.detach()).requires_grad_(made.requires_grad)
    return _with_attributes(made, state)


def _with_attributes(x: Tensor, state: object) -> Tensor:
    if type(x).__setstate__ is not Tensor.__setstate__:
        x.__setstate__(state)  # type: ignore[arg-type]  # a subclass's own format
        return x
    for attributes in state if isinstance(state, tuple) else (state,):  # the second of a pair is for slots
        vars(x).update({key: value for key, value in (attributes or {}).items() if not hasattr(Tensor, key)})
    return x.rename_(*vars(x).pop(NAMES)) if NAMES in vars(x) else x


def _rebuild_qtensor(
    storage: TypedStorage, offset: int, size: Sequence[int], stride: Sequence[int], scaling: Sequence[object],
    requires_grad: bool, hooks: object,
) -> Tensor:  # fmt: skip
    if not isinstance(storage.dtype, quantized.QuantizedType):
        raise TypeError(f"{storage.dtype} is not quantized")
    integers = _rebuild_tensor_v3(storage, offset, size, stride, False, None, storage.dtype.integer)
    _, scale, zero_point, axis = (*scaling, None)[:4]
    quantized.QUANTIZED.require_memory(integers)
    if isinstance(zero_point, Tensor) and zero_point.is_floating_point():
        raise NotImplementedError("a quantized tensor has floats for zero points; in PyTorch, dequantize() it first")
    if any(isinstance(each, Tensor) and each.numel() > max(size, default=1) for each in (scale, zero_point)):
        raise ValueError("there are more scales than channels")
    return quantized.from_integers(integers, scale, zero_point, cast(int | None, axis))


def _rebuild_sparse_tensor(layout: layout, parts: Sequence[object]) -> Tensor:
    for indices in cast(Sequence[Tensor], parts[: 1 if layout is sparse_coo else 2]):
        if indices.nbytes > indices.untyped_storage().nbytes():  # a small file could ask for any amount of memory
            raise NotImplementedError("a sparse tensor's indices are larger than their memory; in PyTorch, clone() it")
    if layout is not sparse_coo:
        pointers, across, values, size = parts
        return compressed.sparse_compressed_tensor(pointers, across, values, cast(Sequence[int], size), layout=layout)
    where, values, size, coalesced = (*parts, None)[:4]
    return sparse.sparse_coo_tensor(where, values, cast(Sequence[int], size), is_coalesced=bool(coalesced))


def _rebuild_nested_tensor(vector: Tensor, sizes: Tensor, strides: Tensor, offsets: Tensor) -> Tensor:
    if any(x.nbytes > x.untyped_storage().nbytes() for x in (vector, sizes, strides, offsets)):
        raise ValueError("a part of a nested tensor is larger than its memory")
    members = list(
        map(
            nested.NESTED.require_memory(vector).detach().as_strided, sizes.tolist(), strides.tolist(), offsets.tolist()
        )
    )
    if sum(member.nbytes for member in members) > vector.untyped_storage().nbytes():
        raise ValueError("the members of a nested tensor are larger than their memory")
    return nested.nested_tensor(members, requires_grad=vector.requires_grad)
