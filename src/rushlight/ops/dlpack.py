"""Sharing memory with other array libraries through DLPack. NumPy does the work, except that it lacks bfloat16."""

from __future__ import annotations

import ctypes

import numpy as np

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.attributes import DeviceLike, require_cpu
from ..core.dispatch import lent, values
from ..core.geometry import address
from ..core.tensor import Array, Tensor
from .convert import from_numpy

__all__ = ["from_dlpack", "to_dlpack"]

_CPU = (1, 0)  # DLPack's device type and index
_UNSIGNED, _BFLOAT = 1, 4  # its type codes
_VERSIONED_HEADER = 2 * ctypes.sizeof(ctypes.c_uint64) + 2 * ctypes.sizeof(ctypes.c_void_p)

_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Description(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2), ("ndim", ctypes.c_int32), ("code", ctypes.c_uint8),
    )  # fmt: skip


def _description(capsule: object) -> _Description:
    for name, offset in (b"dltensor", 0), (b"dltensor_versioned", _VERSIONED_HEADER):
        if _is_named(capsule, name):
            return _Description.from_address(_pointer(capsule, name) + offset)
    raise RuntimeError(f"from_dlpack: got {capsule!r}; pass an array with __dlpack__, or a capsule not yet used")


class _Offer:
    """A capsule, in the form that NumPy asks for."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: object) -> object:
        return self.capsule


class _Writable:
    """An unversioned capsule cannot say whether its memory is writable. PyTorch assumes so, and NumPy does not."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (address(array), False)}


def device_of(input: Tensor) -> tuple[int, int]:
    return _CPU


def export(
    input: Tensor, *, stream: int | None = -1, max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None, copy: bool | None = None,
) -> object:  # fmt: skip
    """A DLPack capsule over the tensor's memory."""
    if input.requires_grad:
        raise BufferError("__dlpack__: the tensor requires grad, which DLPack cannot carry; detach() it first")
    if input.is_meta:
        raise BufferError('__dlpack__: a meta tensor has no memory to share; pass one on "cpu"')
    if stream not in (None, -1):
        raise BufferError(f"__dlpack__: the CPU has no stream {stream}; pass None")
    data, is_bfloat = lent(values(input, "__dlpack__"), "__dlpack__"), input.dtype is dtypes.bfloat16
    bits = data.view(np.uint16) if is_bfloat else data
    capsule = bits.__dlpack__(max_version=max_version, dl_device=dl_device, copy=copy)
    if is_bfloat:
        _description(capsule).code = _BFLOAT
    return capsule


def to_dlpack(tensor: Tensor) -> object:
    """A DLPack capsule over the tensor's memory, to be used once."""
    return export(require_tensor("to_dlpack", tensor).detach())


def from_dlpack(ext_tensor: object, *, device: DeviceLike = None, copy: bool | None = None) -> Tensor:
    """A tensor over the memory of another library's array, or of a DLPack capsule; with `copy`, over a copy."""
    require_cpu("from_dlpack", device)
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        try:
            capsule = ext_tensor.__dlpack__(max_version=(1, 0))
        except TypeError:  # an exporter from before DLPack 1
            capsule = ext_tensor.__dlpack__()
    description, unversioned = _description(capsule), _is_named(capsule, b"dltensor")
    if is_bfloat := description.code == _BFLOAT:
        description.code = _UNSIGNED
    array = np.from_dlpack(_Offer(capsule))  # type: ignore[arg-type]  # it never asks a capsule for its device
    if unversioned and array.size:
        array = np.asarray(_Writable(array))
    return from_numpy((array.copy() if copy else array).view(dtypes.bfloat16._numpy if is_bfloat else array.dtype))
