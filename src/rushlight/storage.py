"""A tensor's memory as an object of its own. Checkpoints and libraries that look for shared tensors use it."""

from __future__ import annotations

import abc
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Self, cast

import numpy as np

from .core import attributes, dtypes
from .core.arguments import require_tensor
from .core.attributes import CPU, DeviceLike, as_device
from .core.dispatch import detach, is_recording, lent, values
from .core.geometry import address, bytes_of, contiguous_strides, extent
from .core.tensor import Array, Family, Number, Storage, Tensor, repoint, root_of, storage_of, wrap
from .ops.convert import tensor
from .ops.copy import LEGACY_TYPES
from .ops.create import zeros
from .variants.quantized import QuantizedType, qint8, qint32, quint8

__all__ = ["TypedStorage", "UntypedStorage", "is_storage"]

# The dtypes that have a class such as `FloatStorage`.
NAMED_TYPES = {name: dtype for name, dtype in LEGACY_TYPES.items() if not (name[0] == "U" or dtype._is_float8)}
NAMED_TYPES |= {"QUInt8": quint8, "QInt8": qint8, "QInt32": qint32}


def _caster(dtype: dtypes.dtype) -> Callable[[_StorageBase], TypedStorage]:
    def cast(self: _StorageBase) -> TypedStorage:
        return typed_storage(self._vector().to(dtype, copy=True))

    cast.__doc__ = f"A copy, with each element converted to {dtype._name}."
    return cast


class _StorageBase(abc.ABC):
    """What both kinds of storage can do, by way of a vector over their elements."""

    is_cuda = is_sparse = False

    @property
    def device(self) -> attributes.device:
        """Where the memory is."""
        return self.untyped()._bytes.device

    @abc.abstractmethod
    def untyped(self) -> UntypedStorage:
        """The bytes."""

    @abc.abstractmethod
    def _vector(self) -> Tensor: ...

    @abc.abstractmethod
    def _like(self, memory: UntypedStorage) -> Self:
        """A storage of this kind over other memory."""

    def _as_tensor(self, name: str, dtype: dtypes.dtype) -> Tensor:
        """What a constructor such as `FloatTensor` makes of a storage."""
        if isinstance(self, TypedStorage) and self.dtype is not dtype:
            raise RuntimeError(f"{name}: needs a storage of {dtype}, not {self.dtype}; convert it, or pass untyped()")
        return elements(self.untyped(), dtype)

    def nbytes(self) -> int:
        """The number of bytes."""
        return len(self.untyped()._bytes)

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes()

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize if isinstance(self, TypedStorage) else 1

    def size(self) -> int:
        """The number of elements."""
        return self.nbytes() // self.element_size()

    __len__ = size

    def data_ptr(self) -> int:
        """The address of the first element; 0 if there is none."""
        return self.untyped()._bytes.data_ptr()

    def tolist(self) -> list[Number]:
        """The elements as Python numbers."""
        return self._vector().tolist()

    def __iter__(self) -> Iterator[Number]:
        return iter(self.tolist())

    def __setitem__(self, key: int | slice, value: Number) -> None:
        self._vector()[key] = value

    def fill_(self, value: Number) -> Self:
        """Set every element."""
        self._vector().fill_(value)
        return self

    def copy_(self, source: _StorageBase, non_blocking: bool | None = None) -> Self:
        """Copy the bytes of a storage that has as many."""
        if not isinstance(source, _StorageBase):
            raise TypeError(f"copy_: got a {type(source).__name__}; pass a storage")
        if source.nbytes() != self.nbytes():
            raise RuntimeError(f"copy_: the source has {source.nbytes()} bytes; pass a storage of {self.nbytes()}")
        self.untyped()._bytes.copy_(source.untyped()._bytes)
        return self

    def clone(self) -> Self:
        """A copy."""
        return self._like(UntypedStorage._owning(self.untyped()._bytes.clone()))

    __copy__ = clone

    def resizable(self) -> bool:
        """Whether the storage may move to other memory. That of a tensor or a file may not."""
        return self.untyped()._is_owner

    def _require_movable(self, name: str) -> UntypedStorage:
        if not self.resizable():
            raise RuntimeError(f"{name}: the storage of a tensor or a file cannot move; call {name} on the tensor")
        return self.untyped()

    def resize_(self, size: int) -> Self:
        """Move to memory for `size` elements, keeping those that fit. Tensors over the old memory stay there."""
        if size != len(self):
            memory, resized = (
                self._require_movable("resize_"),
                zeros(size * self.element_size(), dtype=dtypes.uint8, device=self.device),
            )
            resized[: len(memory)] = memory._bytes[: len(resized)]
            memory._bytes = resized
        return self

    def is_shared(self) -> bool:
        """Whether other processes can share the memory."""
        return self.untyped()._bytes.is_shared()

    def share_memory_(self) -> Self:
        """Move to memory that other processes can share. Tensors over the old memory stay there."""
        if not self.is_shared():
            self._require_movable("share_memory_")._bytes.share_memory_()
        return self

    def _new_shared(self, size: int, *, device: DeviceLike = None) -> Self:
        """Collate functions that were copied from PyTorch's make their batches with this."""
        return self._like(UntypedStorage(size * self.element_size(), device=device)).share_memory_()

    def to(self, *, device: DeviceLike, non_blocking: bool = False) -> Self:
        """The storage on a device: itself, if it is there already."""
        moved = self.untyped()._bytes.to(device)
        return self if moved.device is self.device else self._like(UntypedStorage._owning(moved))

    def cpu(self) -> Self:
        """The storage on the CPU."""
        return self.to(device=CPU)

    def cuda(self, device: DeviceLike = None, non_blocking: bool = False) -> Self:
        """Raises: there is no GPU support."""
        return self.to(device="cuda")

    def is_pinned(self, device: DeviceLike = "cuda") -> bool:
        """False: there is no GPU to pin memory for."""
        return False

    # These come last, since their names hide the builtins from the annotations below them.
    half, bfloat16, float, double = map(_caster, (dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64))
    byte, char, short, int, long = map(_caster, (dtypes.uint8, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64))
    bool, complex_float, complex_double = map(_caster, (dtypes.bool_, dtypes.complex64, dtypes.complex128))


class UntypedStorage(_StorageBase):
    """A block of bytes: so many zeros, or the listed ones."""

    _is_owner = _is_private_map = False

    def __init__(self, data: int | Sequence[int] = 0, *, device: DeviceLike = None) -> None:
        self._bytes, self._is_owner = _filled("UntypedStorage", data, dtypes.uint8, device), True

    @staticmethod
    def _over(memory: Tensor) -> UntypedStorage:
        storage = object.__new__(UntypedStorage)
        storage._bytes = memory
        return storage

    @staticmethod
    def _owning(memory: Tensor) -> UntypedStorage:
        storage = UntypedStorage._over(memory)
        storage._is_owner = True
        return storage

    @staticmethod
    def from_buffer(
        buffer: bytes | bytearray | memoryview, byte_order: str | None = None, count: int = -1, offset: int = 0, *,
        dtype: dtypes.dtype,
    ) -> UntypedStorage:  # fmt: skip
        """A copy of `count` elements of a buffer, from `offset` bytes on. Those wider than a byte need their order."""
        if byte_order is None and dtype.itemsize > 1:
            raise RuntimeError(f'from_buffer: {dtype} needs a byte_order; pass "native", "little" or "big"')
        if byte_order not in (None, "native", "little", "big"):
            raise ValueError(f'from_buffer: byte_order is {byte_order!r}; pass "native", "little" or "big"')
        try:
            memory = np.frombuffer(buffer, f"V{dtype.itemsize}", count, offset).view(np.uint8).copy()
        except ValueError as error:
            raise ValueError(f"from_buffer: {error}; check count {count} and offset {offset}") from None
        return UntypedStorage._owning(wrap(to_native_order(memory, dtype, byte_order or "native")))

    @staticmethod
    def from_file(filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """Map the first `nbytes` of a file. Writes reach the file only if it is `shared`.

        If it is not, a slice that starts off an 8-byte boundary is a copy.
        """
        if not nbytes:
            return UntypedStorage()
        if not shared and nbytes > (size := os.path.getsize(filename)):
            raise RuntimeError(f"from_file: {filename} has {size} bytes, not {nbytes}; map fewer")
        mode = "c" if not shared else "r+" if os.path.exists(filename) else "w+"
        storage = UntypedStorage._over(wrap(np.asarray(np.memmap(filename, np.uint8, mode, shape=nbytes))))  # type: ignore[call-overload]
        storage._is_private_map = not shared
        return storage

    def untyped(self) -> UntypedStorage:
        """The storage itself."""
        return self

    def _vector(self) -> Tensor:
        return self._bytes

    def _like(self, memory: UntypedStorage) -> Self:
        return cast(Self, memory)

    def new(self) -> UntypedStorage:
        """An empty storage."""
        return UntypedStorage()

    def type(self) -> str:
        """The name of the class in PyTorch."""
        return "torch.storage.UntypedStorage"

    def __getitem__(self, key: int | slice) -> int | UntypedStorage:
        part = self._bytes[key]
        if not isinstance(key, slice):
            return int(part)
        if key.step not in (None, 1):
            raise RuntimeError(f"UntypedStorage: a slice with the step {key.step} is no block of memory; use step 1")
        # Older safetensors files are not aligned, and NumPy would copy such a weight again for every product.
        return UntypedStorage._over(part.clone() if self._is_private_map and part.data_ptr() % 8 else part)

    def __buffer__(self, flags: int) -> memoryview:
        return lent(values(self._bytes, "UntypedStorage"), "UntypedStorage").data

    def __repr__(self) -> str:
        return f"<UntypedStorage of {len(self)} bytes>"


class TypedStorage(_StorageBase):
    """A block of bytes, read as elements of one dtype: so many zeros, the listed elements, or `wrap_storage`."""

    def __init__(
        self, data: int | Sequence[Number] | None = None, /, *, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None, wrap_storage: UntypedStorage | None = None,
    ) -> None:  # fmt: skip
        self.dtype = dtypes.get_default_dtype() if dtype is None else dtypes.as_dtype("TypedStorage", dtype)
        if wrap_storage is None:
            filled = _filled("TypedStorage", 0 if data is None else data, _plain(self.dtype), device)
            wrap_storage = UntypedStorage._owning(untyped_storage(filled)._bytes)
        elif data is not None or dtype is None:
            raise RuntimeError("TypedStorage: wrap_storage goes with a dtype and no data; pass just those two")
        elif not isinstance(wrap_storage, UntypedStorage):
            raise TypeError(f"TypedStorage: wrap_storage is a {type(wrap_storage).__name__}; pass an UntypedStorage")
        self._untyped_storage = wrap_storage

    @classmethod
    def from_buffer(
        cls, buffer: bytes | bytearray | memoryview, byte_order: str | None = None, count: int = -1, offset: int = 0,
        *, dtype: dtypes.dtype | None = None,
    ) -> TypedStorage:  # fmt: skip
        """`UntypedStorage.from_buffer`, read as elements."""
        empty = cls(dtype=dtype)
        return empty._like(UntypedStorage.from_buffer(buffer, byte_order, count, offset, dtype=empty.dtype))

    @classmethod
    def from_file(cls, filename: str | os.PathLike[str], shared: bool = False, size: int = 0) -> TypedStorage:
        """Map the first `size` elements of a file. Writes reach the file only if it is `shared`."""
        empty = cls()
        return empty._like(UntypedStorage.from_file(filename, shared, size * empty.element_size()))

    def untyped(self) -> UntypedStorage:
        """The bytes."""
        return self._untyped_storage

    def _vector(self) -> Tensor:
        return elements(self._untyped_storage, _plain(self.dtype))

    def _like(self, memory: UntypedStorage) -> Self:
        return cast(Self, TypedStorage(wrap_storage=memory, dtype=self.dtype))

    def type(self) -> str:
        """The name of the class for this dtype, such as "torch.FloatStorage"."""
        return next(
            (f"torch.{name}Storage" for name, dtype in NAMED_TYPES.items() if dtype is self.dtype),
            "torch.storage.TypedStorage",
        )

    def __getitem__(self, key: int) -> Number:
        if isinstance(key, slice):
            raise RuntimeError("TypedStorage: only bytes can be sliced; slice its untyped(), or a tensor over it")
        return self._vector()[key].item()

    def __repr__(self) -> str:
        return f"<TypedStorage of {len(self)} elements of {self.dtype}>"


def _filled(name: str, data: int | Sequence[Number], dtype: dtypes.dtype, device: DeviceLike) -> Tensor:
    device = as_device(name, device) or CPU
    if isinstance(data, (int, np.integer)):
        return zeros(int(data), dtype=dtype, device=device)
    if (
        made := tensor(list(data) if isinstance(data, (bytes, _StorageBase)) else data, dtype=dtype, device=device)
    ).ndim != 1:
        raise TypeError(f"{name}: got data of {made.ndim} dims; pass a size, or a flat sequence of numbers")
    return made


def _plain(dtype: dtypes.dtype) -> dtypes.dtype:
    return dtype.integer if isinstance(dtype, QuantizedType) else dtype


def to_native_order(memory: Array, dtype: dtypes.dtype, order: str) -> Array:
    """Put bytes that hold elements of `dtype` into this machine's order, in place."""
    if order not in ("native", sys.byteorder):
        memory.view(f"u{dtype.to_real().itemsize}").byteswap(inplace=True)
    return memory


def _load_from_bytes(b: bytes) -> TypedStorage:
    """PyTorch's plain pickles name this function: each storage in them is a checkpoint of its own."""
    return sys.modules["rushlight"].load(io.BytesIO(b), weights_only=True)


def is_storage(obj: object, /) -> bool:
    """Whether it is a typed or an untyped storage."""
    return isinstance(obj, (TypedStorage, UntypedStorage))


def _sharing(data: Array, x: Tensor) -> Tensor:
    """A root over `data`, which lies in the storage of `x`."""
    return root_of(Family(data, storage_of(x)))


def untyped_storage(input: Tensor) -> UntypedStorage:
    """The whole block of memory that the tensor lies in."""
    if not input.is_meta:
        values(input, "untyped_storage")  # raises where there is no such thing, as under vmap
    return UntypedStorage._over(_sharing(bytes_of(storage_of(input).array), input))


def typed_storage(input: Tensor) -> TypedStorage:
    """`untyped_storage`, read in the tensor's dtype."""
    return TypedStorage(wrap_storage=untyped_storage(input), dtype=input.dtype)


def elements(storage: UntypedStorage, dtype: dtypes.dtype) -> Tensor:
    """A vector over all of a storage."""
    memory = storage._bytes._data
    data = memory[: len(memory) // dtype.itemsize * dtype.itemsize, ...].view(dtype._numpy)
    whole = storage_of(storage._bytes).array
    if (address(whole), extent(whole)) == (address(memory), len(memory)):
        return _sharing(data, storage._bytes)
    return root_of(Family(data, Storage(data)))  # a slice of a storage is one in its own right


def set_(
    input: Tensor, source: Tensor | UntypedStorage | TypedStorage | None = None, storage_offset: int | None = None,
    size: Sequence[int] | None = None, stride: Sequence[int] | None = None,
) -> Tensor:  # fmt: skip
    """Point the tensor at the memory of another, or at a part of a storage; with no source, at nothing."""
    if input.requires_grad and is_recording():
        raise RuntimeError("set_: the tensor requires grad; call it under no_grad()")
    if isinstance(source, (Tensor, TypedStorage)) and source.dtype is not input.dtype:
        raise RuntimeError(f"set_: the source is {source.dtype} and the tensor {input.dtype}; give them one dtype")
    if isinstance(source, (UntypedStorage, TypedStorage)):
        source = elements(source if isinstance(source, UntypedStorage) else source.untyped(), input.dtype)
    target = input.new_empty(0) if source is None else detach(require_tensor("set_", source, "source"))
    if target.device is not input.device:
        raise RuntimeError(f'set_: the source is on "{target.device}" and the tensor on "{input.device}"; move one')
    if size is not None:
        steps = contiguous_strides(tuple(size)) if stride is None else stride
        target = detach(target.as_strided(size, steps, target.storage_offset() + (storage_offset or 0)))
    elif storage_offset or stride is not None:
        raise TypeError("set_: an offset or strides need a size; pass one")
    trainable = input.requires_grad
    return repoint(input, target).requires_grad_(trainable)


def is_set_to(input: Tensor, tensor: Tensor) -> bool:
    """Whether two tensors have the same cells of the same memory."""
    a, b = input, require_tensor("is_set_to", tensor)
    return (address(a._data), a.shape, a.stride()) == (address(b._data), b.shape, b.stride())
