"""The short-time Fourier transform, and the windows that go with it. These are periodic by default."""

from __future__ import annotations

from typing import Literal, Unpack

import numpy as np

from .. import fft
from ..core import dtypes
from ..core.arguments import as_int, require_tensor
from ..core.dispatch import bind
from ..core.forms import owning
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import same
from ..core.tensor import Array, Tensor, wrap
from ..ops.complex import view_as_real
from ..ops.create import Options, chosen_dtype
from ..ops.join import cat
from ..ops.norm import require_inexact
from ..ops.rearrange import constant_pad_nd
from ..ops.slicing import fold_windows_p
from .windows import BLACKMAN, Profile, bessel, cosines, sample, triangle

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "istft", "kaiser_window", "stft"]

_NUMPY_PADDINGS: dict[str, Literal["reflect", "edge", "wrap"]] = {
    "reflect": "reflect", "replicate": "edge", "circular": "wrap",
}  # fmt: skip


def _window(name: str, profile: Profile, length: int, periodic: bool, options: Options) -> Tensor:
    if (points := as_int(name, "window_length", length)) < 0:
        raise RuntimeError(f"{name}: window_length is {points}; pass 0 or more")
    if (dtype := chosen_dtype(name, dtypes.get_default_dtype(), options))._category < dtypes.FLOATING:
        raise RuntimeError(f"{name}: a window holds fractions, which {dtype} cannot; pass a floating dtype")
    return sample(name, profile, points, not periodic, options)


def hann_window(window_length: int, periodic: bool = True, **options: Unpack[Options]) -> Tensor:
    """A raised cosine that starts at 0."""
    return _window("hann_window", cosines((0.5, 0.5)), window_length, periodic, options)


def hamming_window(
    window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, **options: Unpack[Options]
) -> Tensor:
    """One period of a cosine, of height `beta`, raised by `alpha`."""
    return _window("hamming_window", cosines((alpha, beta)), window_length, periodic, options)


def blackman_window(window_length: int, periodic: bool = True, **options: Unpack[Options]) -> Tensor:
    """Blackman's sum of three cosines."""
    return _window("blackman_window", cosines(BLACKMAN), window_length, periodic, options)


def bartlett_window(window_length: int, periodic: bool = True, **options: Unpack[Options]) -> Tensor:
    """A triangle that starts at 0."""
    return _window("bartlett_window", triangle, window_length, periodic, options)


def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, **options: Unpack[Options]) -> Tensor:
    """Kaiser's window. A larger `beta` makes it narrower, with lower side lobes."""
    return _window("kaiser_window", bessel(beta), window_length, periodic, options)


def _framing(
    name: str, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None, x: Tensor
) -> tuple[int, Tensor]:
    """The step between frames, and the window in the middle of `n_fft` points."""
    n_fft = as_int(name, "n_fft", n_fft)
    hop = n_fft // 4 if hop_length is None else as_int(name, "hop_length", hop_length)
    width = n_fft if win_length is None else as_int(name, "win_length", win_length)
    if hop < 1 or not 0 < width <= n_fft:
        raise RuntimeError(
            f"{name}: got n_fft={n_fft}, hop_length={hop} and win_length={width}; "
            "all must be positive, and win_length at most n_fft"
        )
    window = x.new_ones(width, dtype=x.dtype.to_real()) if window is None else require_tensor(name, window, "window")
    if window.shape != (width,):
        raise RuntimeError(f"{name}: the window has the shape {list(window.shape)}; pass win_length={width} points")
    return hop, constant_pad_nd(window, ((n_fft - width) // 2, (n_fft - width + 1) // 2))


def _padded(x: Tensor, width: int, mode: str) -> Tensor:
    if mode == "constant":
        return constant_pad_nd(x, (width, width))
    if mode not in _NUMPY_PADDINGS:
        raise NotImplementedError(f"stft: pad_mode is {mode!r}; pass one of constant, {', '.join(_NUMPY_PADDINGS)}")
    if (length := x.shape[-1]) < {"reflect": width + 1, "circular": width}.get(mode, 1):
        raise RuntimeError(f'stft: {length} samples are too few to pad by {width}; use pad_mode="constant"')
    sources = wrap(np.pad(np.arange(length), width, _NUMPY_PADDINGS[mode]))
    return cat([x[..., sources[:width]], x, x[..., sources[width + length :]]], -1)


def stft(
    input: Tensor, n_fft: int, hop_length: int | None = None, win_length: int | None = None,
    window: Tensor | None = None, center: bool = True, pad_mode: str = "reflect", normalized: bool = False,
    onesided: bool | None = None, return_complex: bool | None = None, align_to_window: bool | None = None,
) -> Tensor:  # fmt: skip
    """The spectra of windowed frames of `n_fft` samples, `hop_length` apart, as (batch, frequencies, frames).

    `center` pads the signal so that frame `t` is centred on sample `t * hop_length`; without it, `align_to_window`
    starts each frame's window there. A real signal gives only the frequencies from 0 up, unless `onesided=False`.
    """
    name = "stft"
    if require_inexact(name, input).ndim not in (1, 2):
        raise RuntimeError(f"{name}: the shape is {list(input.shape)}; pass one signal, or one in each row")
    hop, window = _framing(name, n_fft, hop_length, win_length, window, input)
    is_complex = input.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError(f"{name}: a real signal needs return_complex; pass True, or False for pairs of reals")
    if onesided and is_complex:
        raise RuntimeError(f"{name}: the spectrum of a complex signal has no mirrored half; pass onesided=False")
    if center and align_to_window is not None:
        raise RuntimeError(f"{name}: align_to_window applies to frames that are not centred; pass center=False")
    x = _padded(input, n_fft // 2, pad_mode) if center else input
    if x.shape[-1] < n_fft:
        raise RuntimeError(f"{name}: {x.shape[-1]} samples do not fill a frame of n_fft={n_fft}; pad the signal")
    if align_to_window and win_length is not None:
        x = constant_pad_nd(x, ((n_fft - win_length) // 2, (n_fft - win_length + 1) // 2))
    transform = fft.fft if is_complex or onesided is False else fft.rfft
    spectra = transform(x.unfold(-1, n_fft, hop) * window, norm="ortho" if normalized else None).mT
    return owning(view_as_real(spectra) if return_complex is False else spectra)


@primitive(OPAQUE, shape=same)
def check_coverage_p(envelope: Array) -> Array:
    if (np.abs(envelope) < 1e-11).any():
        raise RuntimeError(
            "istft: the windows overlap to zero at some samples, which are lost; "
            "use a shorter hop_length, center=True, or a window that does not reach zero"
        )
    return envelope


def istft(
    input: Tensor, n_fft: int, hop_length: int | None = None, win_length: int | None = None,
    window: Tensor | None = None, center: bool = True, normalized: bool = False, onesided: bool | None = None,
    length: int | None = None, return_complex: bool = False,
) -> Tensor:  # fmt: skip
    """The inverse of `stft` with the same arguments, which averages where frames overlap; cut or padded to `length`."""
    name = "istft"
    if not require_tensor(name, input).is_complex() or input.ndim not in (2, 3) or not input.numel():
        raise RuntimeError(
            f"{name}: got {input.dtype} of shape {list(input.shape)}; pass a result of stft with return_complex=True"
        )
    hop, window = _framing(name, n_fft, hop_length, win_length, window, input)
    if hop > (win_length or n_fft):
        raise RuntimeError(f"{name}: hop_length={hop} leaves gaps between the windows; pass at most win_length")
    rows, count = input.shape[-2:]
    onesided = rows != n_fft if onesided is None else onesided
    if rows != (expected := n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"{name}: got {rows} frequencies, but n_fft={n_fft} gives {expected}; pass those of stft")
    if onesided if return_complex else window.is_complex():
        raise RuntimeError(f"{name}: a complex signal or window needs both onesided=False and return_complex=True")
    frames = (fft.ifft if return_complex else fft.irfft)(input.mT, n_fft, norm="ortho" if normalized else None)
    total, start = n_fft + hop * (count - 1), n_fft // 2 if center else 0
    if (length := total - 2 * start if length is None else as_int(name, "length", length)) < 1:
        raise RuntimeError(f"{name}: the signal would have {length} samples; pass more frames, or a positive length")
    signal, envelope = [
        bind(fold_windows_p, overlapping, -1, total, hop)[..., start : start + length]
        for overlapping in (frames * window, (window * window).expand(count, n_fft))
    ]
    bind(check_coverage_p, envelope)
    return constant_pad_nd(signal / envelope, (0, length - signal.shape[-1]))
