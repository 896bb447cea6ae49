"""`FloatStorage` and its kin. Early PyTorch had a class for each dtype, and checkpoints still name them."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import cast

from ..core import dtypes
from ..core.tensor import Number
from ..storage import NAMED_TYPES, TypedStorage, UntypedStorage

__all__ = [
    "BFloat16Storage", "BoolStorage", "ByteStorage", "CharStorage", "ComplexDoubleStorage", "ComplexFloatStorage",
    "DoubleStorage", "FloatStorage", "HalfStorage", "IntStorage", "LongStorage", "QInt8Storage", "QInt32Storage",
    "QUInt8Storage", "ShortStorage", "Storage",
]  # fmt: skip


class StorageType(abc.ABCMeta):
    """A class that stands for a dtype. What it makes is a `TypedStorage`."""

    dtype: dtypes.dtype

    def __call__(
        cls, data: int | Sequence[Number] | None = None, /, *, wrap_storage: UntypedStorage | None = None,
        dtype: dtypes.dtype | None = None,
    ) -> TypedStorage:  # fmt: skip
        if dtype not in (None, cls.dtype):
            raise RuntimeError(f"{cls.__name__}: it holds {cls.dtype}, not {dtype}; use TypedStorage")
        return TypedStorage(data, wrap_storage=wrap_storage, dtype=cls.dtype)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, TypedStorage) and instance.dtype is cls.dtype


def _storage_type(name: str) -> type[TypedStorage]:
    dtype = NAMED_TYPES[name]
    doc = f"Makes a storage of {dtype._name} from a size or from data. Every such storage is an instance."
    namespace = {"dtype": dtype, "__doc__": doc, "__module__": "rushlight"}
    return cast(type[TypedStorage], StorageType(f"{name}Storage", (TypedStorage,), namespace))


HalfStorage, BFloat16Storage, FloatStorage, DoubleStorage = map(_storage_type, ["Half", "BFloat16", "Float", "Double"])
ByteStorage, CharStorage, ShortStorage = map(_storage_type, ["Byte", "Char", "Short"])
IntStorage, LongStorage, BoolStorage = map(_storage_type, ["Int", "Long", "Bool"])
ComplexFloatStorage, ComplexDoubleStorage = map(_storage_type, ["ComplexFloat", "ComplexDouble"])
QUInt8Storage, QInt8Storage, QInt32Storage = map(_storage_type, ["QUInt8", "QInt8", "QInt32"])
Storage = FloatStorage

BY_DTYPE = {kind.dtype: kind for kind in list(globals().values()) if isinstance(kind, StorageType)}
