"""The QR factorisation on arrays. NumPy has it only in double precision."""

from __future__ import annotations

import functools

import numpy as np

from ..core.tensor import Array
from ..ops.lapack import lapack
from .elimination import substitute, subtract

_PANEL = 32


def qr_factors(x: Array, complete: bool) -> tuple[Array, Array]:
    m, n = x.shape[-2:]
    k = m if complete else min(m, n)
    if x.dtype.char in "fF" and min(m, n) > 4 * _PANEL:
        q, r = _by_panels(x.reshape(-1, m, n), k)
        return q.reshape(*x.shape[:-1], k), r.reshape(*x.shape[:-2], k, n)
    a, scales = _reflections(x)
    q = lapack("qr_complete" if k > n else "qr_reduced", a, scales)
    return q.astype(x.dtype, "C", copy=False), _upper(a[..., :k, :]).astype(x.dtype, "C", copy=False)


def _reflections(x: Array) -> tuple[Array, Array]:
    """`R` with the reflections' vectors below its diagonal, and their scales."""
    a = x.astype(np.promote_types(x.dtype, np.float64))
    return a, lapack("qr_r_raw", a)


def _upper(a: Array) -> Array:
    return np.where(_small_upper_mask(*a.shape[-2:]), a, 0) if max(a.shape[-2:]) <= 2 * _PANEL else np.triu(a)


@functools.lru_cache(64)
def _small_upper_mask(rows: int, columns: int) -> Array:
    return ~np.tri(rows, columns, -1, bool)


def _by_panels(x: Array, k: int) -> tuple[Array, Array]:
    """The reflections of a panel act together as `eye - v @ w`, so the products, in single precision, do most work."""
    r, (m, n), updates = x.copy(), x.shape[-2:], []
    for start in range(0, min(m, n), _PANEL):
        stop = min(start + _PANEL, m, n)
        panel, scales = (each.astype(x.dtype) for each in _reflections(r[..., start:, start:stop]))
        top, ones = panel[..., : stop - start, :], np.eye(stop - start, dtype=x.dtype)
        r[..., start:stop, start:stop], r[..., stop:, start:stop] = _upper(top), 0
        top[...] = np.where(_small_upper_mask(*ones.shape), ones, top)
        scaled = scales[..., None] * panel.mT.conj()
        w = substitute(scaled @ panel, scaled, upper=True, unit=True)
        subtract(r[:, start:, stop:], w.mT.conj() @ (panel.mT.conj() @ r[:, start:, stop:]))
        updates.append((start, panel, w))
    q = np.broadcast_to(np.eye(m, k, dtype=x.dtype), (*x.shape[:-2], m, k)).copy()
    for start, v, w in reversed(updates):
        subtract(q[:, start:, start:], v @ (w @ q[:, start:, start:]))
    return q, r[..., :k, :].copy()
