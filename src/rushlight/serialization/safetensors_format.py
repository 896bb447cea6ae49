"""The safetensors format, which holds a flat dict of tensors: a length, a JSON header, and the data without gaps.

Its package writes it. It is read here, since the package gives NumPy neither float8, nor views, nor a part of a stream.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping

from ..core import dtypes
from ..core.tensor import Array, Tensor, wrap
from ..storage import to_native_order
from .errors import Damaged, Unsupported
from .storages import MapLocation, located
from .streams import Source
from .unpickling import Unpickle

_METADATA = "__metadata__"
_DTYPES = {
    "BOOL": dtypes.bool_, "U8": dtypes.uint8, "U16": dtypes.uint16, "U32": dtypes.uint32, "U64": dtypes.uint64,
    "I8": dtypes.int8, "I16": dtypes.int16, "I32": dtypes.int32, "I64": dtypes.int64, "F16": dtypes.float16,
    "BF16": dtypes.bfloat16, "F32": dtypes.float32, "F64": dtypes.float64, "C64": dtypes.complex64,
    "F8_E4M3": dtypes.float8_e4m3fn, "F8_E4M3FNUZ": dtypes.float8_e4m3fnuz, "F8_E5M2": dtypes.float8_e5m2,
    "F8_E5M2FNUZ": dtypes.float8_e5m2fnuz, "F8_E8M0": dtypes.float8_e8m0fnu,
}  # fmt: skip


def starts(head: bytes) -> bool:
    return head[6:8] == b"\0\0" and head[8:].lstrip(b" \t\r\n").startswith(b"{")


def read(source: Source, unpickle: Unpickle, map_location: MapLocation) -> dict[str, Tensor]:
    if (length := int.from_bytes(source.read(8), "little")) > source.left():
        raise Damaged("it ends in the middle of its header, as when a download or a save was cut off")
    header, start, tensors = json.loads(source.read(length).decode()), source.tell(), {}
    header.pop(_METADATA, None)
    for name, entry in header.items():
        if entry["dtype"] not in _DTYPES:
            raise Unsupported(f"load: {name} is {entry['dtype']}, which rushlight lacks; convert it to a wider dtype")
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape, offset = _DTYPES[entry["dtype"]], entry["shape"], source.tell() - start
        if min(shape, default=0) < 0 or entry["data_offsets"] != [offset, offset + math.prod(shape) * dtype.itemsize]:
            raise Damaged(f"the place of {name} does not fit its shape, or the tensor before it")
        memory = to_native_order(source.take(entry["data_offsets"][1] - offset, dtype.itemsize), dtype, "little")
        memory = located(memory, "cpu", map_location)._bytes._data
        tensors[name] = wrap(memory.view(dtype._numpy).reshape(shape))
    if source.left():
        raise Damaged(f"{source.left()} bytes follow its last tensor")
    return {name: tensors[name] for name in sorted(tensors)}


def arrays_of(obj: object) -> dict[str, Array]:
    if not isinstance(obj, Mapping):
        raise TypeError(
            f"save: a .safetensors file holds a dict of tensors, not a {type(obj).__name__}; use a .pt file"
        )
    for name, x in obj.items():
        if not isinstance(name, str) or not isinstance(x, Tensor) or x.dtype not in _DTYPES.values():
            what = x.dtype if isinstance(x, Tensor) else type(x).__name__
            raise TypeError(f"save: a .safetensors file cannot hold {name!r}: {what}; use a .pt file")
    if _METADATA in obj:
        raise ValueError(f"save: a .safetensors file reserves the name {_METADATA!r}; rename it, or use a .pt file")
    return {name: x.detach().contiguous().numpy() for name, x in obj.items()}


def write(arrays: dict[str, Array], path: str) -> None:
    import safetensors.numpy

    safetensors.numpy.save_file(arrays, path, {"format": "pt"})
