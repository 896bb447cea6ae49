"""The layers of `nn.functional`. The references visit one window at a time."""

import functools
import itertools
import math

import numpy as np
from scipy import special

import rushlight

from . import B, F, N, Random, kw, row


def layer(name, reference, *samples, **traits):
    row(f"nn.functional.{name}", reference, *samples, **traits)


layer("linear", lambda x, w, b=0: x @ w.T + b, [F(3), F(2, 3)], [F(2, 2, 3), F(2, 3), F(2)])
layer("bilinear", lambda x, y, w, b: np.einsum("ni,kij,nj->nk", x, w, y) + b, [F(2, 3), F(2, 2), F(2, 3, 2), F(2)])


def convolve(x, w, b=None, stride=1, padding=0, dilation=1, groups=1):
    x, kernel = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * (w.ndim - 2)), np.array(w.shape[2:])
    out = np.zeros((len(x), len(w), *(x.shape[2:] - dilation * (kernel - 1) - 1) // stride + 1))
    for n, o, *cell in np.ndindex(out.shape):
        window = [slice(i * stride, i * stride + k * dilation, dilation) for i, k in zip(cell, kernel)]
        channels = np.split(x[n], groups)[o * groups // len(w)]
        out[n, o, *cell] = (channels[:, *window] * w[o]).sum() + (0 if b is None else b[o])
    return out


def convolve_transposed(x, w, b, stride, padding, extra, groups):
    sizes = (np.array(x.shape[2:]) - 1) * stride + w.shape[2:] + extra
    out = np.zeros((len(x), len(b), *sizes))
    for n, c, *cell in np.ndindex(x.shape):
        window = [slice(i * stride, i * stride + k) for i, k in zip(cell, w.shape[2:])]
        np.split(out[n], groups)[c * groups // len(w)][:, *window] += x[n, c, *cell] * w[c]
    return out[:, :, *[slice(padding, size - padding) for size in sizes]] + b.reshape(-1, *[1] * len(sizes))


def pooled(reduce, x, spans):
    """`spans` has the start and end of each window, for each spatial dim."""
    results = [
        reduce(x[:, :, *itertools.starmap(slice, window)], tuple(range(2, x.ndim)))
        for window in itertools.product(*spans)
    ]
    return np.stack(results, -1).reshape(*x.shape[:2], *map(len, spans))


def sliding(x, kernel, stride=None, padding=0):
    starts = [range(-padding, size + padding - kernel + 1, stride or kernel) for size in x.shape[2:]]
    return [[(max(start, 0), start + kernel) for start in along] for along in starts]


def adaptive(x, count):
    return [[(i * size // count, math.ceil((i + 1) * size / count)) for i in range(count)] for size in x.shape[2:]]


def fractional(x, kernel, count):
    """The windows that samples of zero give."""
    starts = [[i * (size - kernel) // (count - 1) for i in range(count)] for size in x.shape[2:]]
    return [[(start, start + kernel) for start in along] for along in starts]


def maxima(windows, x, *args):
    return pooled(np.max, x, windows(x, *args))


def with_indices(windows, x, *args):
    best = maxima(windows, x, *args)
    hits = best.reshape(*x.shape[:2], -1, 1) == x.reshape(*x.shape[:2], 1, -1)
    return best, hits.argmax(-1).reshape(best.shape)


def average(x, kernel, *args):
    return pooled(np.sum, x, sliding(x, kernel, *args)) / kernel ** (x.ndim - 2)


def unpool(x, indices, kernel):
    out = np.zeros((*x.shape[:2], *[size * kernel for size in x.shape[2:]]))
    for n, c, *cell in np.ndindex(x.shape):
        out[n, c].flat[indices[n, c, *cell]] = x[n, c, *cell]
    return out


def without_chance(name):
    def call(x, kernel, count):
        samples = x.new_zeros(*x.shape[:2], x.ndim - 2)
        return getattr(rushlight.nn.functional, name)(x, kernel, count, _random_samples=samples)

    return call


for dims, shape in enumerate([(2, 2, 6), (1, 2, 4, 5), (1, 1, 4, 3, 4)], 1):
    x, small, kernel = F(*shape), F(1, 2, *[3, 2, 2][:dims]), [2] * dims
    layer(f"conv{dims}d", convolve, [small, F(1, 2, *kernel)], [small, F(2, 1, *kernel), F(2), 2, 1, 2, 2])
    layer(f"conv_transpose{dims}d", convolve_transposed, [small, F(2, 1, *kernel), F(2), 2, 1, 1, 2])
    layer(f"avg_pool{dims}d", average, [x, 2], [x, 3, 2, 1])
    layer(f"lp_pool{dims}d", lambda x, p, k: pooled(np.sum, x**p, sliding(x, k)) ** (1 / p), [x, 2, 2])
    layer(f"adaptive_avg_pool{dims}d", lambda x, n: pooled(np.mean, x, adaptive(x, n)), [x, 1], [x, 2], [small, 3])
    for suffix, reference in ("", maxima), ("_with_indices", with_indices):
        layer(f"max_pool{dims}d{suffix}", functools.partial(reference, sliding), [x, 3, 2, 1])
        layer(f"adaptive_max_pool{dims}d{suffix}", functools.partial(reference, adaptive), [small, 1], [x, 2])
        if dims > 1:
            name = f"fractional_max_pool{dims}d{suffix}"
            layer(name, functools.partial(reference, fractional), [x, 2, 2], call=without_chance(name))
    shape = (1, 1, 2, *[1] * (dims - 1))
    places = Random(lambda rng, shape=shape: rng.permutation(4)[:2].reshape(shape))
    layer(f"max_unpool{dims}d", unpool, [F(*shape), places, 2])


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def group_norm(x, groups, w, b):
    return standardised(x.reshape(len(x), groups, -1), -1).reshape(x.shape) * w[:, None] + b[:, None]


def local_response_norm(x, size, alpha):
    sums = [(x[:, max(c - size // 2, 0) : c + (size + 1) // 2] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (1 + alpha * np.stack(sums, 1) / size) ** 0.75


layer("layer_norm", lambda x, _, w=1, b=0: standardised(x, -1) * w + b, [F(2, 3), [3]], [F(2, 3), [3], F(3), F(3)])
layer("rms_norm", lambda x, _, w: w * x / np.sqrt((x * x).mean(-1, keepdims=True)), [F(2, 3), [3], F(3)])
layer("group_norm", group_norm, [F(2, 4, 2), 2, F(4), F(4)])
layer("batch_norm", lambda x, _, __, w, b, ___: standardised(x, 0) * w + b, [F(4, 2), None, None, F(2), F(2), True])
layer("batch_norm", lambda x, m, v: (x - m) / np.sqrt(v + 1e-5), [F(4, 2), F(2), F(2, low=0.5)], order=0)
layer("instance_norm", lambda x: standardised(x, -1), [F(2, 2, 3)])
layer("local_response_norm", local_response_norm, [F(1, 4, 2), 2, 0.5], [F(1, 4, 2), 3, 0.5])


def attend(q, k, v, mask=True, is_causal=False):
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    mask = np.tri(*scores.shape[-2:], dtype=bool) if is_causal else np.asarray(mask)
    return special.softmax(np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask, -1) @ v


QKV, MASK = [F(2, 3, 2), F(2, 4, 2), F(2, 4, 1)], B(3, 4).map(lambda mask: mask | np.eye(3, 4, dtype=bool))
layer("scaled_dot_product_attention", attend, QKV, [*QKV, kw(is_causal=True)], [*QKV, MASK], [*QKV, F(3, 4)])

for name in "dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout":
    layer(name, lambda x, *_: x, [F(2, 3, 2), 0.5, True], random=True)
    layer(name, lambda x, *_: x, [F(2, 3, 2), 0.5, False])


def pad(x, widths, mode="constant", value=0):
    pairs = [(0, 0)] * (x.ndim - len(widths) // 2) + list(zip(widths[::2], widths[1::2]))[::-1]
    if mode == "constant":
        return np.pad(x, pairs, constant_values=value)
    return np.pad(x, pairs, {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}[mode])


def embedding_bag(ids, w, mode):
    return getattr(w[ids], mode)(1)


def ragged_bags(ids, w, scales):
    offsets = ids.new_tensor([0, 2, 2])
    return rushlight.nn.functional.embedding_bag(ids, w, offsets, mode="sum", per_sample_weights=scales)


layer("pad", pad, [F(2, 2), (1, 0), "constant", 3.0])
layer("pad", pad, *[[F(1, 2, 3), (2, 1, 0, 1), mode] for mode in ("reflect", "replicate", "circular")])
layer("embedding", lambda ids, w: w[ids], [N(2, 3), F(5, 2)], [N(), F(5, 2)])
layer("embedding_bag", embedding_bag, *[[N(2, 3), F(5, 2), kw(mode=mode)] for mode in ("sum", "mean", "max")])
layer(
    "embedding_bag",
    lambda ids, w, scales: np.stack([bag.sum(0) for bag in np.split(w[ids] * scales[:, None], [2, 2])]),
    [N(5), F(5, 2), F(5)],
    call=ragged_bags,
)
layer("one_hot", lambda ids, count: np.eye(count, dtype=np.int64)[ids], [N(2, 3), 6])
