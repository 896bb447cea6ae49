"""Names for annotations."""

import os
from typing import IO, TypeAlias

from .core.attributes import DeviceLike, Size
from .core.attributes import device as _device
from .core.dtypes import dtype as _dtype
from .core.tensor import Tensor

__all__ = ["Device", "FileLike", "Number", "Tensor", "_bool", "_device", "_dtype", "_float", "_int", "_size"]

Number: TypeAlias = int | float | bool
Device: TypeAlias = DeviceLike
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
_size: TypeAlias = Size | list[int] | tuple[int, ...]
_bool, _int, _float = bool, int, float
