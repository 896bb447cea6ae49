import functools

import numpy as np
import scipy.fft
from scipy.signal import windows

import rushlight as torch

from . import C, F, kw, row

DOUBLE = {"dtype": torch.float64}

for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    X = F if name in ("rfft", "ihfft") else C
    row(f"fft.{name}", getattr(scipy.fft, name), [X(4)], [X(2, 2), 5, 0, "ortho"], [F(5), 2, -1, "forward"])
    row(f"fft.{name}2", getattr(scipy.fft, f"{name}2"), [X(2, 3)])
    row(f"fft.{name}n", getattr(scipy.fft, f"{name}n"), [X(3, 1, 2), (3, 2), (2, 0), "forward"])
for name in ("fftshift", "ifftshift"):
    row(f"fft.{name}", getattr(np.fft, name), [F(2, 3)], [F(3, 2), 0])


def factory(name, reference, *samples):
    row(
        name,
        lambda *args, dtype, **kwargs: reference(*args, **kwargs),
        *[[*args, kw(**options, **DOUBLE)] for args, options in samples],
    )


for name in ("fftfreq", "rfftfreq"):
    factory(f"fft.{name}", getattr(np.fft, name), ([4], {}), ([5, 0.1], {}))

WINDOWS = {
    "bartlett": {}, "blackman": {}, "cosine": {}, "exponential": {"tau": 2.0}, "gaussian": {"std": 1.5},
    "general_cosine": {"a": [0.5, 0.3, 0.2]}, "general_hamming": {"alpha": 0.7}, "hamming": {}, "hann": {},
    "kaiser": {"beta": 12.0}, "nuttall": {},
}  # fmt: skip
for name, options in WINDOWS.items():
    reference = getattr(windows, name)
    factory(f"signal.windows.{name}", reference, ([5], options), ([6], {**options, "sym": False}), ([1], options))
    if name in ("bartlett", "blackman", "hamming", "hann", "kaiser"):
        shape = functools.partial(reference, **options)
        factory(f"{name}_window", lambda n, periodic=True, f=shape: f(n, sym=not periodic), ([6], {}), ([5, False], {}))


def stft(x, n_fft, hop, window, center=True, return_complex=True):
    padded = np.pad(x, n_fft // 2 * center, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft)[::hop] * window
    return (np.fft.fft if np.iscomplexobj(x) else np.fft.rfft)(frames).T


def istft(spectra, n_fft, hop, window):
    signal, envelope = np.zeros((2, n_fft + hop * (spectra.shape[1] - 1)))
    for t, frame in enumerate(np.fft.irfft(spectra.T, n_fft)):
        signal[t * hop : t * hop + n_fft] += frame * window
        envelope[t * hop : t * hop + n_fft] += window**2
    return (signal / envelope)[n_fft // 2 : -(n_fft // 2)]


row("stft", stft, [F(6), 4, 2, kw(window=F(4), return_complex=True)], [C(5), 3, 1, kw(window=F(3), center=False)])
row("istft", istft, [C(3, 3), 4, 2, kw(window=F(4, low=0.5))])
