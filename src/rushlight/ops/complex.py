"""The parts of complex numbers."""

from __future__ import annotations

import numpy as np

from ..core import dtypes
from ..core.arguments import broadcast, require_tensor
from ..core.dispatch import bind
from ..core.forms import deliver, inplace
from ..core.primitive import LINEAR, MAP, VIEW, Primitive, primitive
from ..core.tensor import Array, Tensor
from .pointwise import ANY, deliver_elementwise, formula

__all__ = [
    "adjoint", "angle", "complex", "conj", "conj_physical", "conj_physical_", "imag", "is_complex", "is_conj", "is_neg",
    "isreal", "polar", "real", "resolve_conj", "resolve_neg", "view_as_complex", "view_as_real",
]  # fmt: skip


@primitive(VIEW, x=lambda grad: _as_complex(grad))
def view_as_real_p(x: Array) -> Array:
    return x[..., None].view(x.real.dtype)


@primitive(VIEW, x=lambda grad: bind(view_as_real_p, grad), jvp=lambda tangents, *_: _as_complex(tangents[0]))
def view_as_complex_p(x: Array) -> Array:
    return x.view(f"c{2 * x.itemsize}")[..., 0]


def _as_complex(pairs: Tensor) -> Tensor:
    """For a gradient or a tangent, whose strides may split the pairs."""
    return bind(complex_p, pairs[..., 0], pairs[..., 1])


def view_as_real(input: Tensor) -> Tensor:
    """A view of a complex tensor as real numbers, with a new last dim for the two parts."""
    if not require_tensor("view_as_real", input).dtype.is_complex:
        raise RuntimeError(f"view_as_real: {input.dtype} is real already; pass a complex tensor")
    return bind(view_as_real_p, input)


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
    return bind(view_as_complex_p, input)


def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor is returned as it is."""
    return bind(view_as_real_p, input)[..., 0] if require_tensor("real", input).dtype.is_complex else input


def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts."""
    if not require_tensor("imag", input).dtype.is_complex:
        raise RuntimeError(f"imag: {input.dtype} has no imaginary part; pass a complex tensor")
    return bind(view_as_real_p, input)[..., 1]


def angle(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The angle from the positive real axis, in `[-pi, pi]`."""
    return formula("angle", _angle_of, input, takes=ANY, out=out)


def _angle_of(x: Tensor) -> Tensor:
    return imag(x).atan2(real(x)) if x.dtype.is_complex else x.new_zeros(()).atan2(x + 0)  # adding 0 turns -0.0 to 0.0


def isreal(input: Tensor) -> Tensor:
    """Which elements have no imaginary part."""
    if require_tensor("isreal", input).dtype.is_complex:
        return imag(input) == 0
    return input.new_ones(input.shape, dtype=dtypes.bool_)


@primitive(MAP, LINEAR, x=lambda grad: real(grad), y=lambda grad: imag(grad))
def complex_p(x: Array, y: Array) -> Array:
    result = np.empty(np.broadcast(x, y).shape, f"c{2 * x.itemsize}")
    result.real, result.imag = x, y
    return result


def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their real and imaginary parts."""
    _check_parts("complex", real, imag)
    return deliver("complex", bind(complex_p, real, imag), out)


def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their magnitudes and angles."""
    _check_parts("polar", abs, angle)
    return deliver("polar", bind(complex_p, abs * angle.cos(), abs * angle.sin()), out)


def _check_parts(name: str, x: Tensor, y: Tensor) -> None:
    broadcast(name, require_tensor(name, x, "each part").shape, require_tensor(name, y, "each part").shape)
    if x.dtype is not y.dtype or x.dtype not in (dtypes.float32, dtypes.float64):
        raise RuntimeError(f"{name}: the parts are {x.dtype} and {y.dtype}; make both float32, or both float64")


conj_p = Primitive(np.conjugate, MAP, LINEAR, name="conj", x=lambda grad: conj(grad))


def conj(input: Tensor) -> Tensor:
    """The complex conjugate, as a copy. A real tensor is returned as it is."""
    return bind(conj_p, input) if require_tensor("conj", input)._data.dtype.kind == "c" else input


def conj_physical(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`conj`, which here always computes its result."""
    return deliver_elementwise("conj_physical", conj(input), out, input)


conj_physical_ = inplace(conj_physical)


def is_conj(input: Tensor) -> bool:
    """Whether a conjugation is pending. It never is: `conj` computes its result at once."""
    require_tensor("is_conj", input)
    return False


def is_neg(input: Tensor) -> bool:
    """Whether a negation is pending. It never is."""
    require_tensor("is_neg", input)
    return False


def resolve_conj(input: Tensor) -> Tensor:
    """The tensor itself, since no conjugation is ever pending."""
    return require_tensor("resolve_conj", input)


def resolve_neg(input: Tensor) -> Tensor:
    """The tensor itself, since no negation is ever pending."""
    return require_tensor("resolve_neg", input)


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
