"""The narrow floating types. They store numbers, and float32 computes with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

from ..kernels.generator import generated
from ..kernels.strides import is_row_major
from ..kernels.tracing import is_array
from .tensor import Array, Tensor

_Value = TypeVar("_Value")
_FLOAT32 = np.dtype(np.float32)


def is_narrow(dtype: np.dtype) -> bool:
    """Whether it is a floating type with too few bits to add up or count in."""
    return dtype.itemsize <= 2 and dtype.kind not in "biu"


def is_half(dtype: np.dtype) -> bool:
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def is_float8(dtype: np.dtype) -> bool:
    return dtype.itemsize == 1 and dtype.kind not in "biu"


def widened(x: Tensor) -> Tensor:
    """A narrow type as float32, for a computation of several steps."""
    return x.float() if is_narrow(x._data.dtype) else x


def widened_all(values: Sequence[_Value]) -> list[_Value]:
    return [cast(_Value, widened(x)) if isinstance(x, Tensor) else x for x in values]


@generated
def converted(x: Array, dtype: np.dtype) -> Array:
    """`x.astype(dtype)`. NumPy converts half types one element at a time."""
    return x.astype(dtype, "C" if is_row_major(x) else "K")  # "K" would make an expanded dim the fastest


def narrow_dtype(args: Sequence[object]) -> np.dtype | None:
    """That of the first array among the arguments that has one."""
    for x in args:
        if is_array(x) and x.itemsize <= 2 and is_narrow(x.dtype):
            return x.dtype
    return None


def in_float32(name: str, function: Callable[..., Array], *args: object) -> Array:
    """Run the function of primitive `name` with any half arrays in float32, and round its result."""
    if (half := narrow_dtype(args)) is None:
        return function(*args)
    if is_float8(half):
        raise NotImplementedError(f"{name}: torch.{half} only stores numbers; convert the tensor with .float() first")
    result = function(*[converted(cast(Array, x), _FLOAT32) if narrow_dtype([x]) is half else x for x in args])
    return converted(result[...], half) if result.dtype == _FLOAT32 else result
