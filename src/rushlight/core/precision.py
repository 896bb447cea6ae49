"""The narrow floating types. They store numbers, and float32 computes with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

import numpy as np

from ..kernels import Kernel
from ..kernels.strides import is_row_major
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


@Kernel(
    "elementwise.converted", 4, takes="feE", deferrable=True,
    when=lambda x, dtype: x.dtype.char + dtype.char in ("ef", "fe", "Ef", "fE"),
).with_twin  # fmt: skip
def converted(x: Array, dtype: np.dtype) -> Array:
    """`x.astype(dtype)`. NumPy converts half types one element at a time."""
    return x.astype(dtype, "C" if is_row_major(x) else "K")  # "K" would make an expanded dim the fastest


def in_float32(name: str, function: Callable[..., Array], *args: object) -> Array:
    """Run the function of primitive `name` with any half arrays in float32, and round its result."""
    half = next((x.dtype for x in args if type(x) is np.ndarray and is_narrow(x.dtype)), None)
    if half is None:
        return function(*args)
    if is_float8(half):
        raise NotImplementedError(f"{name}: torch.{half} only stores numbers; convert the tensor with .float() first")
    result = function(*[converted(x, _FLOAT32) if type(x) is np.ndarray and x.dtype == half else x for x in args])
    return converted(np.asarray(result), half) if result.dtype == _FLOAT32 else result
