"""The five operators. Inputs are float32 unless a name says otherwise; M is 2**20 elements and K is 2**10."""

from functools import cache, partial

import numpy as np

from .case import Case, Inputs, operator
from .data import labels, mask, normal, with_nans

K, M = 1 << 10, 1 << 20


def triu(name: str, inputs: Inputs) -> Case:
    jax = None if "transposed" in name else lambda jnp, x: jnp.triu(x)  # JAX has no strided arrays
    return operator(f"triu {name}", inputs, lambda torch, x: torch.triu(x), np.triu, copy=True, jax=jax)


def tril(name: str, inputs: Inputs, diagonal: int = 0) -> Case:
    def run(library, x):
        return library.tril(x, diagonal)

    return operator(f"tril {name}", inputs, run, partial(run, np), copy=True, jax=run)


def in_place(method: str, shape: tuple[int, ...], diagonal: int) -> Case:
    """NumPy has no such function, so it writes through a mask, which it may keep between calls."""

    @cache
    def dropped() -> np.ndarray:
        return ~getattr(np, method.rstrip("_"))(np.ones(shape[-2:], bool), diagonal)

    def numpy(x: np.ndarray) -> np.ndarray:
        np.copyto(x, 0, where=dropped())
        return x

    inputs = partial(normal, *shape)
    return operator(f"{method} {shape}", inputs, lambda torch, x: getattr(x, method)(diagonal), numpy, copy=True)


def nonzero(name: str, inputs: Inputs, as_tuple: bool = False) -> Case:
    numpy = np.nonzero if as_tuple else np.argwhere
    return operator(f"nonzero {name}", inputs, lambda torch, x: torch.nonzero(x, as_tuple=as_tuple), numpy, copy=True)


def bincount(name: str, inputs: Inputs) -> Case:
    return operator(f"bincount {name}", inputs, lambda torch, *args: torch.bincount(*args), np.bincount, copy=True)


def isnan(name: str, inputs: Inputs) -> Case:
    return operator(
        f"isnan {name}", inputs, lambda torch, x: torch.isnan(x), np.isnan, copy=True, jax=lambda jnp, x: jnp.isnan(x)
    )


def squeeze(name: str, *dims: tuple[int, ...]) -> Case:
    """A view moves no bytes: this is the cost of the call alone."""
    inputs = partial(normal, 1, 512, 1, 512, 1)
    return operator(f"squeeze {name}", inputs, lambda torch, x: x.squeeze(*dims), lambda x: x.squeeze(*dims))


CASES = [
    triu("(4096, 4096)", lambda: normal(4096, 4096)),
    triu("(512, 512)", lambda: normal(512, 512)),
    triu("(64, 128, 128)", lambda: normal(64, 128, 128)),
    triu("(16384, 8, 8)", lambda: normal(16384, 8, 8)),
    triu("(262144, 3, 3)", lambda: normal(262144, 3, 3)),
    triu("(2048, 2048) transposed", lambda: normal(2048, 2048).T),
    tril("(8, 12, 256, 256) float64", lambda: normal(8, 12, 256, 256, dtype=np.float64), -1),
    tril("(2048, 2048) bool", lambda: mask(0.5, 2048, 2048)),
    in_place("triu_", (2048, 2048), 1),
    in_place("tril_", (16384, 8, 8), 0),
    nonzero("4M bool 1%, tuple", lambda: mask(0.01, 4 * M), as_tuple=True),
    nonzero("4M bool 50%, tuple", lambda: mask(0.5, 4 * M), as_tuple=True),
    nonzero("(2048, 2048) bool 0.1%", lambda: mask(0.001, 2048, 2048)),
    nonzero("(2048, 2048) bool 5%", lambda: mask(0.05, 2048, 2048)),
    nonzero("(2048, 2048) bool 50%", lambda: mask(0.5, 2048, 2048)),
    nonzero("(2048, 2048) 5%", lambda: mask(0.05, 2048, 2048, dtype=np.float32)),
    nonzero("(2048, 2048) bool 5%, transposed", lambda: mask(0.05, 2048, 2048).T),
    nonzero("(16, 3, 224, 224) bool 10%, tuple", lambda: mask(0.1, 16, 3, 224, 224), as_tuple=True),
    bincount("8M uint8, 256 bins", lambda: labels(256, 8 * M, dtype=np.uint8)),
    bincount("8M int64, 10 bins", lambda: labels(10, 8 * M)),
    bincount("8M int64, 64K bins", lambda: labels(64 * K, 8 * M)),
    bincount("8M int32, 1M bins", lambda: labels(M, 8 * M, dtype=np.int32)),
    bincount("8M int64, sorted", lambda: np.sort(labels(100, 8 * M))),
    bincount("8M int64, weighted", lambda: (labels(1000, 8 * M), normal(8 * M, dtype=np.float64))),
    isnan("256K", lambda: with_nans(256 * K, np.float32)),
    isnan("16M", lambda: with_nans(16 * M, np.float32)),
    isnan("4M float64", lambda: with_nans(4 * M, np.float64)),
    isnan("4M float16", lambda: with_nans(4 * M, np.float16)),
    squeeze("(1, 512, 1, 512, 1)"),
    squeeze("(1, 512, 1, 512, 1), two dims", (0, 2)),
]
