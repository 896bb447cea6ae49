"""The parts of complex numbers."""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.dispatch import bind
from ..core.primitive import LINEAR, VIEW, Primitive, primitive
from ..core.tensor import Array, Tensor

__all__ = ["adjoint", "conj", "imag", "is_complex", "real", "view_as_complex", "view_as_real"]


@primitive(VIEW, x=lambda grad: bind(_view_as_complex, grad))
def _view_as_real(x: Array) -> Array:
    return x[..., None].view(x.real.dtype)


@primitive(VIEW, x=lambda grad: bind(_view_as_real, grad))
def _view_as_complex(x: Array) -> Array:
    if x.strides[-1] != x.itemsize or any(step % (2 * x.itemsize) for step in x.strides[:-1]):
        x = x.copy()  # a gradient or a tangent: a user's tensor has been checked
    return x.view(f"c{2 * x.itemsize}")[..., 0]


def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor as real numbers, with a new last dim for the two parts."""
    if not require_tensor("view_as_real", input).dtype.is_complex:
        raise RuntimeError(f"view_as_real: {input.dtype} is real already; pass a complex tensor")
    return bind(_view_as_real, input)


def view_as_complex(input: Tensor) -> Tensor:
    """A view of a tensor whose last dim holds real and imaginary parts as complex numbers."""
    name = "view_as_complex"
    if require_tensor(name, input).dtype not in (dtypes.float32, dtypes.float64) or input.shape[-1:] != (2,):
        raise RuntimeError(f"{name}: got {input.dtype} of shape {list(input.shape)}; pass float32 or float64 pairs")
    *outer, inner = input.stride()
    if inner != 1 or input.storage_offset() % 2 or any(step % 2 for step, size in zip(outer, input.shape) if size > 1):
        raise RuntimeError(
            f"{name}: the strides {input.stride()} or the offset split the pairs; clone the tensor first"
        )
    return bind(_view_as_complex, input)


def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
    return bind(_view_as_real, input)[..., 0] if require_tensor("real", input).dtype.is_complex else input


def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts."""
    if not require_tensor("imag", input).dtype.is_complex:
        raise RuntimeError(f"imag: {input.dtype} has no imaginary part; pass a complex tensor")
    return bind(_view_as_real, input)[..., 1]


_conj = Primitive(np.conjugate, LINEAR, {"x": lambda grad: conj(grad)}, name="conj")


def conj(input: Tensor) -> Tensor:
    """The complex conjugate, as a copy. A real tensor is returned as it is."""
    return bind(_conj, input) if require_tensor("conj", input)._data.dtype.kind == "c" else input


def conjugate_transpose(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if input.ndim not in (0, 2):
        raise RuntimeError(f"H: needs a matrix, but the shape is {list(input.shape)}; use mH for a batch")
    return adjoint(input)


def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return conj(require_tensor("adjoint", input).mT)


def is_complex(input: Tensor) -> bool:
    """Whether the dtype is complex."""
    return require_tensor("is_complex", input).dtype.is_complex
