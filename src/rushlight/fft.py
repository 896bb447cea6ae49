"""Discrete Fourier transforms, through NumPy's pocketfft.

`n` or `s` gives the lengths of the signal, which is cut or padded with zeros to fit. `norm` says which direction is
divided by the number of points: "backward" (the default), "forward", or "ortho" for both by its square root.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal, TypeAlias, Unpack

import numpy as np
from numpy.fft import _pocketfft_umath as pocketfft  # type: ignore[attr-defined]

from .core import dtypes
from .core.arguments import Dims, as_int, as_ints, numpy_names, require_tensor, wrap_dims
from .core.dispatch import bind
from .core.forms import deliver
from .core.precision import is_half
from .core.primitive import LINEAR, OPAQUE, primitive, quiet
from .core.promotion import at_least_floating
from .core.shapes import like, resized
from .core.tensor import Array, Tensor, beside
from .kernels.parts import ONE_CALL, in_parts
from .ops.convert import constant
from .ops.create import OutOptions, chosen_dtype
from .ops.join import cat
from .ops.rearrange import constant_pad_nd, roll

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "hfft2", "hfftn", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

_Scaling: TypeAlias = Literal["backward", "forward", "ortho"]
_Norm: TypeAlias = _Scaling | None
_Sizes: TypeAlias = Sequence[int] | None
_Out: TypeAlias = Tensor | None

# The adjoint of a transform is the opposite transform, with the division moved to the other direction.
_OPPOSITE: dict[_Scaling, _Scaling] = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


def _run(transform: np.ufunc, x: Array, size: int, dim: int, norm: _Scaling) -> Array:
    """`np.fft` passes these ufuncs a factor that makes them compute float32 in float64, in four times the time."""
    factor, length, dtype = _plan(transform, x.dtype, size, norm)

    def run(part: Array) -> Array:
        out = np.empty(resized(part.shape, dim, length), dtype)
        transform(part.swapaxes(dim, -1), factor, out.swapaxes(dim, -1))
        return out

    return run(x) if x.size < ONE_CALL else in_parts(run, x, whole=-dim)


@functools.lru_cache(256)
def _plan(transform: np.ufunc, dtype: np.dtype, size: int, norm: _Scaling) -> tuple[Array, int, np.dtype]:
    """The factor of a transform, and the length and dtype of its result."""
    is_inverse, real = (
        transform in (pocketfft.ifft, pocketfft.irfft),
        np.finfo(np.promote_types(dtype, np.float32)).dtype,
    )
    factor = np.array(size**-0.5 if norm == "ortho" else 1 / size if is_inverse == (norm == "backward") else 1, real)
    length = size if dtype.kind == "c" else size // 2 + 1
    return factor, length, real if transform is pocketfft.irfft else np.promote_types(real, np.complex64)


def _resized(x: Tensor, dim: int, size: int) -> Tensor:
    extra = size - x._data.shape[dim]
    return constant_pad_nd(x, (0, 0) * (-dim - 1) + (0, extra)) if extra > 0 else x.narrow(dim, 0, size) if extra else x


@primitive(
    OPAQUE,
    LINEAR,
    small=ONE_CALL,
    shape=lambda x, *_: like(x, dtype=np.promote_types(x.dtype, np.complex64)),
    x=lambda grad, dim, norm, inverse: bind(fft_p, grad, dim, _OPPOSITE[norm], not inverse),
)
def fft_p(x: Array, dim: int, norm: _Scaling, inverse: bool) -> Array:
    return _run(pocketfft.ifft if inverse else pocketfft.fft, x, x.shape[dim], dim, norm)


def _rfft_rule(grad: Tensor, input_shape: Sequence[int], dim: int, norm: _Scaling) -> Tensor:
    return bind(irfft_p, grad / _multiplicities(grad, dim, input_shape[dim]), dim, _OPPOSITE[norm], input_shape[dim])


def _irfft_rule(grad: Tensor, dim: int, norm: _Scaling, size: int) -> Tensor:
    return bind(rfft_p, grad, dim, _OPPOSITE[norm]) * _multiplicities(grad, dim, size)


def _multiplicities(x: Tensor, dim: int, size: int) -> Tensor:
    """How often each frequency of a half spectrum appears in the whole: twice, unless it is its own mirror image."""
    counts = np.where(2 * np.arange(size // 2 + 1) % size, 2, 1).astype(x._data.real.dtype)
    return beside(x, counts.reshape(-1, *[1] * (-dim - 1)))


@primitive(
    OPAQUE,
    LINEAR,
    small=ONE_CALL,
    shape=lambda x, dim, _: like(
        x, resized(x.shape, dim, x.shape[dim] // 2 + 1), np.promote_types(x.dtype, np.complex64)
    ),
    x=_rfft_rule,
)
def rfft_p(x: Array, dim: int, norm: _Scaling) -> Array:
    return _run(pocketfft.rfft_n_odd if x.shape[dim] % 2 else pocketfft.rfft_n_even, x, x.shape[dim], dim, norm)


@primitive(
    OPAQUE,
    LINEAR,
    shape=lambda x, dim, _, size: like(x.real, resized(x.shape, dim, size)),
    small=ONE_CALL,
    x=_irfft_rule,
)
def irfft_p(x: Array, dim: int, norm: _Scaling, size: int) -> Array:
    return _run(pocketfft.irfft, x, size, dim, norm)


def _lengths(name: str, x: Tensor, s: _Sizes, dim: Dims | None, from_half: bool) -> dict[int, int]:
    """The length of the signal along each dim to transform, counted from the end."""
    shape = x._data.shape
    if s is None and type(dim) is int and -len(shape) <= dim < 0 < shape[dim] and not from_half:  # the usual call
        return {dim: shape[dim]}
    sizes = None if s is None else as_ints(name, "each length", s)
    if sizes is not None and len(sizes) > x.ndim:
        raise RuntimeError(f"{name}: got {len(sizes)} lengths for {x.ndim} dims; pass at most one for each")
    dims = wrap_dims(name, range(-(x.ndim if sizes is None else len(sizes)), 0) if dim is None else dim, x.ndim)
    if dims and not x.ndim:
        raise IndexError(f"{name}: a 0-d tensor has no dim to transform; add one with unsqueeze")
    if sizes is not None and len(sizes) != len(dims):
        raise RuntimeError(f"{name}: got {len(sizes)} lengths for the dims {dim}; pass one for each")
    lengths = {}
    for place, size in zip(dims, sizes or [-1] * len(dims)):
        if size == -1:
            size = 2 * (shape[place] - 1) if from_half and place == dims[-1] else shape[place]
        if size < 1:
            raise RuntimeError(f"{name}: the signal would have {size} points along dim {place}; it needs at least 1")
        lengths[place - x.ndim] = size
    return lengths


def _of_real(x: Tensor, dims: Sequence[int], norm: _Scaling) -> Tensor:
    """The whole spectrum of a real signal. Half is computed, and the rest is its mirror image."""
    *others, last = dims
    half = bind(rfft_p, x, last, norm)
    for dim in others:
        half = bind(fft_p, half, dim, norm, False)
    mirrored = half.narrow(last, 1, (x.shape[last] - 1) // 2).flip(dims).conj()
    return cat([half, roll(mirrored, [1] * len(others), others) if others else mirrored], last)


def _transform(name: str, x: Tensor, s: _Sizes, dim: Dims | None, norm: _Norm, out: _Out) -> Tensor:
    """Any of the transforms: what comes before "fft" in its name says which."""
    kind, name, norm = name.partition("fft")[0], f"fft.{name}", "backward" if norm is None else norm
    to_half, from_half, inverse = kind in ("r", "ih"), kind in ("ir", "h"), kind in ("i", "ir", "h")
    if require_tensor(name, x)._data.dtype.char not in "fdFD":
        x = x.to(at_least_floating(x.dtype))
    if is_half(x._data.dtype) or (to_half and x._data.dtype.kind == "c"):
        way_out = "use fft, or pass its .real" if x.is_complex() else "convert it with .float()"
        raise RuntimeError(f"{name}: not defined for {x.dtype}; {way_out}")
    if norm not in _OPPOSITE:
        raise RuntimeError(f'{name}: norm is {norm!r}; pass "backward", "forward" or "ortho"')
    lengths = _lengths(name, x, s, dim, from_half)
    if not lengths:
        if to_half or from_half:
            raise RuntimeError(f"{name}: got no dim to transform; name at least one")
        return deliver(name, x.to(x.dtype.to_complex(), copy=True), out, cast=True)
    last = list(lengths)[-1]
    for place, size in lengths.items():
        x = _resized(x, place, size // 2 + 1 if from_half and place == last else size)
    if kind in ("", "i") and not x.is_complex() and x._data.size >= ONE_CALL:
        whole = _of_real(x, list(lengths), _OPPOSITE[norm] if inverse else norm)
        return deliver(name, whole.conj() if inverse else whole, out, cast=True)
    if "h" in kind:  # these are the real transforms, conjugated and in the other direction
        x, norm = x.conj(), _OPPOSITE[norm]
    x = bind(rfft_p, x, last, norm) if to_half else x.to(x.dtype.to_complex())
    for place in list(lengths)[: -1 if to_half or from_half else None]:
        x = bind(fft_p, x, place, norm, inverse)
    x = bind(irfft_p, x, last, norm, lengths[last]) if from_half else x
    return deliver(name, x.conj() if kind == "ih" else x, out, cast=True)


def _along(name: str, x: Tensor, n: int | None, dim: int, norm: _Norm, out: _Out) -> Tensor:
    if n is not None and as_int(f"fft.{name}", "n", n) < 1:
        raise RuntimeError(f"fft.{name}: n is {n}; pass 1 or more")
    return _transform(name, x, None if n is None else [n], as_int(f"fft.{name}", "dim", dim), norm, out)


@numpy_names
def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """The Fourier transform along a dim."""
    return _along("fft", input, n, dim, norm, out)


@numpy_names
def fft2(input: Tensor, s: _Sizes = None, dim: Dims = (-2, -1), norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`fftn`, by default over the last two dims."""
    return _transform("fft2", input, s, dim, norm, out)


@numpy_names
def fftn(input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`fft` over several dims, by default all."""
    return _transform("fftn", input, s, dim, norm, out)


@numpy_names
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """The inverse of `fft`."""
    return _along("ifft", input, n, dim, norm, out)


@numpy_names
def ifft2(input: Tensor, s: _Sizes = None, dim: Dims = (-2, -1), norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`ifftn`, by default over the last two dims."""
    return _transform("ifft2", input, s, dim, norm, out)


@numpy_names
def ifftn(input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`ifft` over several dims, by default all."""
    return _transform("ifftn", input, s, dim, norm, out)


@numpy_names
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """The transform of a real signal: only the `n // 2 + 1` frequencies from 0 up, since the others mirror them."""
    return _along("rfft", input, n, dim, norm, out)


@numpy_names
def rfft2(input: Tensor, s: _Sizes = None, dim: Dims = (-2, -1), norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`rfftn`, by default over the last two dims."""
    return _transform("rfft2", input, s, dim, norm, out)


@numpy_names
def rfftn(input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`rfft` over several dims, by default all. The halving applies to the last of them alone."""
    return _transform("rfftn", input, s, dim, norm, out)


@numpy_names
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """The inverse of `rfft`. Pass `n` to get back a signal of odd length."""
    return _along("irfft", input, n, dim, norm, out)


@numpy_names
def irfft2(input: Tensor, s: _Sizes = None, dim: Dims = (-2, -1), norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`irfftn`, by default over the last two dims."""
    return _transform("irfft2", input, s, dim, norm, out)


@numpy_names
def irfftn(input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`irfft` over several dims, by default all. The halving applies to the last of them alone."""
    return _transform("irfftn", input, s, dim, norm, out)


@numpy_names
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """The real spectrum of a Hermitian signal, given its first half. Pass `n` if its length is odd."""
    return _along("hfft", input, n, dim, norm, out)


@numpy_names
def hfft2(input: Tensor, s: _Sizes = None, dim: Dims = (-2, -1), norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`hfftn`, by default over the last two dims."""
    return _transform("hfft2", input, s, dim, norm, out)


@numpy_names
def hfftn(input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`hfft` over several dims, by default all. The halving applies to the last of them alone."""
    return _transform("hfftn", input, s, dim, norm, out)


@numpy_names
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """The inverse of `hfft`."""
    return _along("ihfft", input, n, dim, norm, out)


@numpy_names
def ihfft2(input: Tensor, s: _Sizes = None, dim: Dims = (-2, -1), norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`ihfftn`, by default over the last two dims."""
    return _transform("ihfft2", input, s, dim, norm, out)


@numpy_names
def ihfftn(input: Tensor, s: _Sizes = None, dim: Dims | None = None, norm: _Norm = None, *, out: _Out = None) -> Tensor:
    """`ihfft` over several dims, by default all. The halving applies to the last of them alone."""
    return _transform("ihfftn", input, s, dim, norm, out)


def _frequencies(name: str, n: int, d: float, half: bool, options: OutOptions) -> Tensor:
    if (n := as_int(name, "n", n)) < 0:
        raise RuntimeError(f"{name}: n is {n}; pass 0 or more")
    if (dtype := chosen_dtype(name, dtypes.get_default_dtype(), options))._category < dtypes.FLOATING:
        raise RuntimeError(f"{name}: frequencies are fractions, which {dtype} cannot hold; pass a floating dtype")
    cycles = np.arange(n // 2 + 1) if half else np.fft.ifftshift(np.arange(n) - n // 2)
    return constant(name, quiet().run(lambda: cycles / (n * float(d))), dtype, options)


def fftfreq(n: int, d: float = 1.0, **options: Unpack[OutOptions]) -> Tensor:
    """The frequencies in the result of `fft`, for `n` samples that lie `d` apart."""
    return _frequencies("fft.fftfreq", n, d, False, options)


def rfftfreq(n: int, d: float = 1.0, **options: Unpack[OutOptions]) -> Tensor:
    """The frequencies in the result of `rfft`, for `n` samples that lie `d` apart."""
    return _frequencies("fft.rfftfreq", n, d, True, options)


def _shifted(name: str, x: Tensor, dim: Dims | None, direction: int) -> Tensor:
    ndim = require_tensor(name, x).ndim
    dims = wrap_dims(name, range(ndim) if dim is None else dim, ndim)
    return roll(x, [direction * (x.shape[place] // 2) for place in dims], dims) if dims and ndim else x.clone()


@numpy_names
def fftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """Put the frequencies in rising order, with 0 in the middle, along the given dims or all."""
    return _shifted("fft.fftshift", input, dim, 1)


@numpy_names
def ifftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted("fft.ifftshift", input, dim, -1)
