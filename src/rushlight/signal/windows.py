"""Windows of `M` points. A symmetric one suits filter design; with `sym=False` it is periodic, for spectra."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Unpack

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int
from ..core.primitive import quiet
from ..core.tensor import Array, Tensor
from ..ops.convert import constant
from ..ops.create import Options, chosen_dtype

__all__ = [
    "bartlett", "blackman", "cosine", "exponential", "gaussian", "general_cosine", "general_hamming", "hamming",
    "hann", "kaiser", "nuttall",
]  # fmt: skip

Profile = Callable[[Array, int], Array]  # the heights at some offsets from the middle, given the distance between ends
BLACKMAN = (0.42, 0.5, 0.08)


def sample(name: str, profile: Profile, points: int, sym: bool, options: Options, lone: float = 1) -> Tensor:
    """A periodic window is a symmetric one with one more point, which is left off. A single point is `lone`."""
    span = points - 1 if sym else points
    heights = quiet().run(profile, np.arange(points) - span / 2, span) if points > 1 else np.full(points, lone)
    return constant(name, heights, chosen_dtype(name, dtypes.get_default_dtype(), options), options)


def cosines(weights: Sequence[float]) -> Profile:
    return lambda offsets, span: np.cos(2 * math.pi / span * np.outer(offsets, range(len(weights)))) @ weights


def triangle(offsets: Array, span: int) -> Array:
    return 1 - np.abs(2 * offsets / span)


def bessel(beta: float) -> Profile:
    return lambda offsets, span: np.i0(beta * np.sqrt(1 - (2 * offsets / span) ** 2)) / np.i0(beta)


def _window(name: str, profile: Profile, M: int, sym: bool, options: Options, lone: float = 1) -> Tensor:
    if (points := as_int(name, "M", M)) < 0:
        raise ValueError(f"{name}: M is {points}; pass 0 or more")
    if (dtype := chosen_dtype(name, dtypes.get_default_dtype(), options)) not in (dtypes.float32, dtypes.float64):
        raise ValueError(f"{name}: dtype is {dtype}; pass float32 or float64, and convert the result")
    return sample(name, profile, points, sym, options, lone)


def general_cosine(M: int, *, a: Sequence[float], sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """A sum of cosines that peak in the middle: `a[k]` weighs the one with `k` periods."""
    if not isinstance(a, Iterable):
        raise TypeError(f"general_cosine: a is {a!r}; pass a list of weights")
    if not (weights := [float(weight) for weight in a]):
        raise ValueError("general_cosine: a is empty; pass at least one weight")
    return _window("general_cosine", cosines(weights), M, sym, options)


def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """One period of a cosine, of height `1 - alpha`, raised by `alpha`."""
    return _window("general_hamming", cosines((alpha, 1 - alpha)), M, sym, options)


def hamming(M: int, *, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """A raised cosine that ends at 0.08."""
    return _window("hamming", cosines((0.54, 0.46)), M, sym, options)


def hann(M: int, *, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """A raised cosine that ends at 0."""
    return _window("hann", cosines((0.5, 0.5)), M, sym, options)


def blackman(M: int, *, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """Blackman's sum of three cosines."""
    return _window("blackman", cosines(BLACKMAN), M, sym, options)


def nuttall(M: int, *, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """Nuttall's sum of four cosines, which has the lowest side lobes of such sums."""
    return _window("nuttall", cosines((0.3635819, 0.4891775, 0.1365995, 0.0106411)), M, sym, options)


def bartlett(M: int, *, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """A triangle that ends at 0."""
    return _window("bartlett", triangle, M, sym, options)


def cosine(M: int, *, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """Half a period of a cosine, which reaches 0 half a step beyond each end."""
    return _window("cosine", lambda offsets, span: np.cos(math.pi * offsets / (span + 1)), M, sym, options)


def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """A bell curve with a standard deviation of `std` points."""
    if std <= 0:
        raise ValueError(f"gaussian: std is {std}; pass a positive number")
    return _window("gaussian", lambda offsets, _: np.exp(-((offsets / std) ** 2) / 2), M, sym, options)


def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **options: Unpack[Options]) -> Tensor:
    """Kaiser's window. A larger `beta` makes it narrower, with lower side lobes."""
    if beta < 0:
        raise ValueError(f"kaiser: beta is {beta}; pass 0 or more")
    return _window("kaiser", bessel(beta), M, sym, options)


def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, **options: Unpack[Options]
) -> Tensor:
    """A peak at `center`, by default the middle, that falls by a factor of e every `tau` points."""
    if tau <= 0:
        raise ValueError(f"exponential: tau is {tau}; pass a positive number")
    if sym and center is not None:
        raise ValueError(f"exponential: a symmetric window cannot peak at center={center}; pass sym=False")

    def profile(offsets: Array, span: int) -> Array:
        return np.exp(-np.abs(offsets if center is None else offsets + span / 2 - center) / tau)

    return _window("exponential", profile, M, sym, options, lone=math.exp(-abs(center or 0) / tau))
