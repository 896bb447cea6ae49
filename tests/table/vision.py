"""Resizing, sampling and rearranging images."""

import functools
import itertools

import numpy as np

from tests.table import F, kw, row


def tent(x):
    return np.maximum(1 - abs(x), 0)


def keys(x, a=-0.75):
    x = abs(x)
    return np.select([x <= 1, x < 2], [np.polyval([a + 2, -a - 3, 0, 1], x), a * np.polyval([1, -5, 8, -4], x)])


def resizing_matrix(n, m, mode, align_corners, antialias):
    cells, outputs = np.arange(n), np.arange(m)[:, None]
    centres = outputs * (n - 1) / (m - 1) if align_corners else (outputs + 0.5) * n / m - 0.5
    if mode.startswith("nearest"):
        weights = cells == (outputs + 0.5 * (mode != "nearest")) * n // m
    elif mode == "area":
        weights = ((cells + 1) * m > outputs * n) & (cells * m < (outputs + 1) * n)
    elif antialias:
        x = (cells - centres) / max(n / m, 1)
        weights = {"bilinear": tent(x), "bicubic": keys(x, -0.5), "lanczos": np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)}
        weights = weights[mode]
    else:
        beyond = np.arange(-3, n + 3)
        weights = (keys if mode == "bicubic" else tent)(beyond - centres) @ np.eye(n)[beyond.clip(0, n - 1)]
    return weights / weights.sum(1, keepdims=True)


def interpolate(x, size=None, scale_factor=None, mode="nearest", align_corners=None, antialias=False):
    for n, m in zip(x.shape[2:], size or np.multiply(x.shape[2:], scale_factor)):
        x = np.tensordot(x, resizing_matrix(n, m, mode, align_corners, antialias), (2, 1))
    return x


IMAGE = F(1, 2, 2, 5)
row(
    "nn.functional.interpolate", interpolate, [F(2, 1, 3), None, 2], [F(2, 1, 3), (5,), None, "linear", True],
    [F(1, 1, 2, 2, 3), (3, 2, 2), None, "trilinear"], [IMAGE, (3, 2), None, "bicubic", True],
    *[[IMAGE, (3, 2), None, mode] for mode in ("nearest", "nearest-exact", "area", "bilinear", "bicubic")],
    *[[IMAGE, (3, 2), None, mode, kw(antialias=True)] for mode in ("bilinear", "bicubic", "lanczos")],
)  # fmt: skip


def grid_sample(x, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    """Pad the image widely, and weigh all of its cells."""
    reflect = "reflect" if align_corners else "symmetric"
    how = {"zeros": "constant", "border": "edge", "reflection": reflect}[padding_mode]
    padded = np.pad(x, [(0, 0)] * 2 + [(5, 5)] * (x.ndim - 2), how)
    weigh = {"bilinear": tent, "bicubic": keys, "nearest": lambda x: abs(x) < 0.5}[mode]
    out = np.zeros((*grid.shape[:-1], x.shape[1]))
    for at in np.ndindex(grid.shape[:-1]):
        places = [(g + 1) * (n - 1) / 2 if align_corners else (g + 1) * n / 2 - 0.5
                  for g, n in zip(grid[at], x.shape[:1:-1])]  # fmt: skip
        weights = [weigh(np.arange(-5, n + 5) - place) for place, n in zip(places, x.shape[:1:-1])]
        out[at] = functools.reduce(np.dot, weights, padded[at[0]])
    return np.moveaxis(out, -1, 1)


SAMPLING = [F(2, 1, 2, 3), F(2, 1, 2, 2, low=-1.5, high=1.5)]
row(
    "nn.functional.grid_sample", grid_sample, SAMPLING, [*SAMPLING, "bilinear", "reflection", True],
    [*SAMPLING, "bilinear", "border"], [*SAMPLING, "nearest"], [*SAMPLING, "bicubic", "reflection"],
    [F(1, 2, 2, 2, 3), F(1, 1, 1, 2, 3, low=-1, high=1)],
)  # fmt: skip


def affine_grid(theta, size, align_corners=False):
    axes = [np.linspace(-1, 1, n) if align_corners else (2 * np.arange(n) + 1) / n - 1 for n in size[2:]]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(size[2:])], -1)
    return np.einsum("nij,...j->n...i", theta, points)


row("nn.functional.affine_grid", affine_grid, [F(2, 2, 3), (2, 1, 2, 3)], [F(1, 3, 4), (1, 1, 2, 3, 2), True])


def unfold(x, k, d=1, p=0, s=1):
    x, span = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(p, p)] * 2), d * (k - 1) + 1
    corners = itertools.product(*[range(0, n - span + 1, s) for n in x.shape[-2:]])
    return np.stack([x[..., i : i + span : d, j : j + span : d].reshape(*x.shape[:-3], -1) for i, j in corners], -1)


def fold(x, size, k, *window):
    """The transpose of `unfold`'s matrix."""
    shape = (x.shape[-2] // k**2, *size)
    matrix = unfold(np.eye(np.prod(shape)).reshape(-1, *shape), k, *window)
    return np.einsum("...kl,ikl->...i", x, matrix).reshape(x.shape[:-2] + shape)


def pixel_unshuffle(x, r):
    return np.stack([x[:, c, i::r, j::r] for c, i, j in np.ndindex(x.shape[1], r, r)], 1)


def pixel_shuffle(x, r):
    c, i, j = np.indices((x.shape[1] // r**2, x.shape[2] * r, x.shape[3] * r))
    return x[:, (c * r + i % r) * r + j % r, i // r, j // r]


row("nn.functional.unfold", unfold, [F(1, 2, 3, 3), 2], [F(1, 3, 4), 2, 2, 1, 2])
row("nn.functional.fold", fold, [F(1, 8, 2), (2, 3), 2], [F(4, 4), (3, 4), 2, 2, 1, 2])
row("nn.functional.pixel_shuffle", pixel_shuffle, [F(1, 8, 1, 2), 2])
row("nn.functional.pixel_unshuffle", pixel_unshuffle, [F(1, 2, 2, 4), 2])
row("nn.functional.channel_shuffle", lambda x, groups: x[:, [0, 3, 1, 4, 2, 5]], [F(1, 6, 2), 2])
