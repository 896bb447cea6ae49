"""The classes of early PyTorch that programs still use: `FloatTensor` and its kin."""

from __future__ import annotations

from typing import cast

from ..core import dtypes
from ..core.attributes import DeviceLike, require_cpu
from ..core.tensor import Tensor
from ..ops.convert import sized_or_filled
from ..ops.copy import LEGACY_TYPES

__all__ = [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "HalfTensor",
    "IntTensor", "LongTensor", "ShortTensor", "set_default_tensor_type",
]  # fmt: skip


class _TensorType(type):
    """A class that stands for a dtype and a device. What it makes is a plain tensor."""

    dtype: dtypes.dtype
    is_cuda: bool

    def __call__(cls, *args: object, device: DeviceLike = None) -> Tensor:
        require_cpu(cls.__name__, "cuda" if cls.is_cuda else device)
        return sized_or_filled(cls.__name__, cls.dtype, args, device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype and instance.is_cpu and not cls.is_cuda


def tensor_type(name: str, is_cuda: bool = False) -> type[Tensor]:
    dtype = LEGACY_TYPES[name]
    doc = f"Makes a tensor of {dtype._name} from sizes, data or a storage. Every such tensor is an instance."
    module = "rushlight.cuda" if is_cuda else "rushlight"
    namespace = {"dtype": dtype, "is_cuda": is_cuda, "__doc__": doc, "__module__": module}
    return cast(type[Tensor], _TensorType(f"{name}Tensor", (Tensor,), namespace))


HalfTensor, BFloat16Tensor, FloatTensor, DoubleTensor = map(tensor_type, ["Half", "BFloat16", "Float", "Double"])
ByteTensor, CharTensor, ShortTensor = map(tensor_type, ["Byte", "Char", "Short"])
IntTensor, LongTensor, BoolTensor = map(tensor_type, ["Int", "Long", "Bool"])


def set_default_tensor_type(t: type[Tensor] | str, /) -> None:
    """`set_default_dtype`, given a class such as `DoubleTensor`, or its name, such as "torch.DoubleTensor"."""
    name = f"{t.__module__}.{t.__name__}" if isinstance(t, _TensorType) else str(t)
    require_cpu("set_default_tensor_type", "cuda" if ".cuda." in name else None)
    if (dtype := LEGACY_TYPES.get(name.partition(".")[2].removesuffix("Tensor"))) is None:
        raise TypeError(f"set_default_tensor_type: got {t!r}; pass a class such as torch.FloatTensor, or its name")
    dtypes.set_default_dtype(dtype)
