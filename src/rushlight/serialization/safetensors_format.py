"""The safetensors format, through its own package: a flat dict of tensors."""

from __future__ import annotations

import json
from collections.abc import Mapping

import numpy as np

from ..core import dtypes
from ..core.tensor import Array, Tensor
from ..ops.convert import from_numpy
from .unpickling import Refused

_DTYPES = {
    "BOOL": dtypes.bool_, "U8": dtypes.uint8, "U16": dtypes.uint16, "U32": dtypes.uint32, "U64": dtypes.uint64,
    "I8": dtypes.int8, "I16": dtypes.int16, "I32": dtypes.int32, "I64": dtypes.int64, "F16": dtypes.float16,
    "BF16": dtypes.bfloat16, "F32": dtypes.float32, "F64": dtypes.float64, "C64": dtypes.complex64,
}  # fmt: skip


def _numpy_dtype(name: str, code: str) -> np.dtype:
    if code not in _DTYPES:
        raise Refused(f"load: {name} is {code}, which rushlight lacks; convert the file to 16 or 32 bits")
    return _DTYPES[code]._numpy


def read(source: str | bytes) -> dict[str, Tensor]:
    import safetensors

    if isinstance(source, bytes):
        return {
            name: from_numpy(np.frombuffer(entry["data"], _numpy_dtype(name, entry["dtype"])).reshape(entry["shape"]))
            for name, entry in sorted(safetensors.deserialize(source))  # type: ignore[no-untyped-call]
        }
    tensors = {}
    with safetensors.safe_open(source, "numpy") as file:
        names = file.keys()
    for name in names:
        # Opened anew each time: the pages of a mapping that stays open would count as a second copy of the file.
        with safetensors.safe_open(source, "numpy") as file:
            _numpy_dtype(name, file.get_slice(name).get_dtype())
            tensors[name] = from_numpy(file.get_tensor(name))
    return tensors


def mapped(path: str) -> dict[str, Tensor]:
    """Tensors over a private mapping of the file. The package gives only copies, so here it only checks the file."""
    import safetensors

    with safetensors.safe_open(path, "numpy") as file:
        names = file.keys()
    memory = np.asarray(np.memmap(path, np.uint8, "c"))
    end_of_header = 8 + int.from_bytes(memory[:8].tobytes(), "little")
    header, tensors = json.loads(memory[8:end_of_header].tobytes()), {}
    for name in names:
        entry = header[name]
        data = memory[end_of_header:][slice(*entry["data_offsets"])].view(_numpy_dtype(name, entry["dtype"]))
        # The tensors of older files are not aligned, and those are copied.
        tensors[name] = from_numpy(np.require(data, requirements="A").reshape(entry["shape"]))
    return tensors


def arrays_of(obj: object) -> dict[str, Array]:
    if not isinstance(obj, Mapping):
        raise TypeError(
            f"save: a .safetensors file holds a dict of tensors, not a {type(obj).__name__}; use a .pt file"
        )
    for name, x in obj.items():
        if not isinstance(name, str) or not isinstance(x, Tensor) or x.dtype not in _DTYPES.values():
            what = x.dtype if isinstance(x, Tensor) else type(x).__name__
            raise TypeError(f"save: a .safetensors file cannot hold {name!r}: {what}; use a .pt file")
    return {name: x.detach().contiguous().numpy() for name, x in obj.items()}


def write(arrays: dict[str, Array], path: str) -> None:
    import safetensors.numpy

    safetensors.numpy.save_file(arrays, path, {"format": "pt"})
