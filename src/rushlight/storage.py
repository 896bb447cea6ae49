"""A tensor's memory as an object of its own. Checkpoints and libraries that look for shared tensors use it."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from .core import dtypes
from .core.arguments import require_tensor
from .core.attributes import CPU
from .core.dispatch import detach, is_recording, values
from .core.geometry import address, bytes_of, contiguous_strides, extent
from .core.tensor import Array, Family, Storage, Tensor, repoint, root_of, storage_of, wrap

__all__ = ["TypedStorage", "UntypedStorage", "is_storage"]


class UntypedStorage:
    """A block of bytes: so many zeros, or the listed ones."""

    device, is_cuda = CPU, False
    _is_private_map = False

    def __init__(self, data: int | Sequence[int] = 0) -> None:
        self._bytes = wrap(np.zeros(data, np.uint8) if isinstance(data, int) else np.array(data, np.uint8))

    @staticmethod
    def _over(memory: Tensor) -> UntypedStorage:
        storage = UntypedStorage()
        storage._bytes = memory
        return storage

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

    def nbytes(self) -> int:
        """The number of bytes."""
        return len(self._bytes)

    size = __len__ = nbytes

    def element_size(self) -> int:
        """1."""
        return 1

    def data_ptr(self) -> int:
        """The address of the first byte; 0 if there is none."""
        return self._bytes.data_ptr()

    def tolist(self) -> list[int]:
        """The bytes as ints."""
        return self._bytes.tolist()

    def cpu(self) -> UntypedStorage:
        """The storage itself."""
        return self

    untyped = cpu

    def __getitem__(self, key: int | slice) -> int | UntypedStorage:
        part = self._bytes[key]
        if not isinstance(key, slice):
            return int(part)
        # Older safetensors files are not aligned, and NumPy would copy such a weight again for every product.
        return UntypedStorage._over(part.clone() if self._is_private_map and part.data_ptr() % 8 else part)

    def __buffer__(self, flags: int) -> memoryview:
        return self._bytes._data.data

    def __repr__(self) -> str:
        return f"<UntypedStorage of {len(self)} bytes>"


class TypedStorage:
    """A block of bytes, read as elements of one dtype."""

    device, is_cuda = CPU, False

    def __init__(self, *, wrap_storage: UntypedStorage, dtype: dtypes.dtype) -> None:
        self._untyped_storage, self.dtype = wrap_storage, dtype

    def untyped(self) -> UntypedStorage:
        """The bytes."""
        return self._untyped_storage

    def nbytes(self) -> int:
        """The number of bytes."""
        return len(self._untyped_storage)

    def size(self) -> int:
        """The number of elements."""
        return self.nbytes() // self.dtype.itemsize

    __len__ = size

    def data_ptr(self) -> int:
        """The address of the first element; 0 if there is none."""
        return self._untyped_storage.data_ptr()

    def tolist(self) -> list[complex]:
        """The elements as Python numbers."""
        return elements(self._untyped_storage, self.dtype).tolist()

    def cpu(self) -> TypedStorage:
        """The storage itself."""
        return self


def is_storage(obj: object, /) -> bool:
    """Whether it is a typed or an untyped storage."""
    return isinstance(obj, (TypedStorage, UntypedStorage))


def _sharing(data: Array, x: Tensor) -> Tensor:
    """A root over `data`, which lies in the storage of `x`."""
    return root_of(Family(data, storage_of(x)))


def untyped_storage(input: Tensor) -> UntypedStorage:
    """The whole block of memory that the tensor lies in."""
    values(input, "untyped_storage")  # raises where there is no such thing, as under vmap
    return UntypedStorage._over(_sharing(bytes_of(storage_of(input).array), input))


def typed_storage(input: Tensor) -> TypedStorage:
    """`untyped_storage`, read in the tensor's dtype."""
    return TypedStorage(wrap_storage=untyped_storage(input), dtype=input.dtype)


def elements(storage: UntypedStorage, dtype: dtypes.dtype) -> Tensor:
    """A vector over all of a storage."""
    memory = storage._bytes._data
    data = memory[: len(memory) // dtype.itemsize * dtype.itemsize].view(dtype._numpy)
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
