"""Attention."""

from __future__ import annotations

import math

import numpy as np

from ... import kernels
from ...core import dtypes
from ...core.arguments import broadcast, require_broadcasts_to, require_tensor
from ...core.dispatch import bind, unobserved
from ...core.primitive import GENERAL, primitive
from ...core.tensor import Array, Tensor, wrap
from ...ops.join import cat
from ._arguments import require_floating, require_same_dtype
from ._dropout import dropout

__all__ = ["scaled_dot_product_attention"]

_SCORES_PER_BLOCK = 1 << 19
_LEAST_QUERIES = 64  # fewer make the matrix products slow


def _weights_rule(grad: Tensor, result: Tensor, scale: float) -> Tensor:
    if unobserved(grad, result) and kernels.wanted_for(result._data, 4):
        return wrap(kernels.rows.softmax_backward(grad._data, result._data, scale))
    weighted = grad * result
    return (weighted - result * weighted.sum(-1, True)) * scale


@primitive(
    GENERAL,
    name="softmax",
    scores=_weights_rule,
    jvp=lambda tangents, result, scores, scale, diagonal: _weights_rule(tangents[0], result, scale),
)
def _weights(scores: Array, scale: float, diagonal: int | None) -> Array:
    """The softmax of scaled scores, up to a diagonal if one is given. A row that is all -inf gives zeros."""
    if kernels.wanted_for(scores, 8):
        return kernels.rows.softmax(scores, kernels.rows.ATTENTION, scale, diagonal)
    scaled = scores * scale
    if diagonal is not None:
        np.copyto(scaled, -np.inf, where=~np.tri(scores.shape[-2], scores.shape[-1], diagonal, bool))
    scaled -= scaled.max(-1, keepdims=True, initial=np.finfo(scores.dtype).min)
    np.exp(scaled, scaled)
    scaled /= np.maximum(scaled.sum(-1, keepdims=True), 1)  # the largest term is 1, unless all are 0
    return scaled


def _check(name: str, query: Tensor, key: Tensor, value: Tensor) -> None:
    require_same_dtype(name, require_floating(name, query), key=key, value=value)
    q, k, v = query.shape, key.shape, value.shape
    if min(map(len, (q, k, v))) < 2 or q[-1] != k[-1] or k[-2] != v[-2]:
        raise RuntimeError(
            f"{name}: expected a query (..., L, E), a key (..., S, E) and a value (..., S, V), "
            f"but got {list(q)}, {list(k)} and {list(v)}"
        )


def _shared_heads(name: str, x: Tensor, query: Tensor) -> Tensor:
    if min(x.ndim, query.ndim) < 3 or query.shape[-3] % x.shape[-3]:
        raise RuntimeError(
            f"{name}: enable_gqa needs heads in dim -3 that divide those of the query, {list(query.shape)}"
        )
    return x.repeat_interleave(query.shape[-3] // x.shape[-3], -3)


def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: float = 0.0,
    is_causal: bool = False, *, scale: float | None = None, enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, a block of queries at a time.

    A bool mask is True where a query may look. `is_causal` lets query `i` look at the keys up to `i`. A query that may
    look nowhere gets zeros. With `enable_gqa`, groups of query heads share a key head and a value head.
    """
    name = "scaled_dot_product_attention"
    _check(name, query, key, value)
    dtype, (queries, width), keys = query.dtype, query.shape[-2:], key.shape[-2]
    if enable_gqa:
        key, value = _shared_heads(name, key, query), _shared_heads(name, value, query)
    if dtype.itemsize == 2:
        query, key, value = query.float(), key.float(), value.float()
    batch = broadcast(name, query.shape[:-2], key.shape[:-2], value.shape[:-2])
    if attn_mask is not None:
        if require_tensor(name, attn_mask, "attn_mask").dtype not in (dtypes.bool_, dtypes.float32, dtype):
            raise RuntimeError(f"{name}: expected a mask of bool or {dtype}, but got {attn_mask.dtype}")
        require_broadcasts_to(name, attn_mask.shape, (*batch, queries, keys))
    factor = 1 / math.sqrt(width or 1) if scale is None else scale
    if attn_mask is not None or factor <= 0:  # the mask applies after the scale
        query, factor = query * factor, 1.0

    def attend(start: int, stop: int) -> Tensor:
        seen = min(stop, keys) if is_causal and not dropout_p else keys
        q = query if stop - start == queries else query[..., start:stop, :]
        k, v = (key, value) if seen == keys else (key[..., :seen, :], value[..., :seen, :])
        scores = q @ k.mT
        if attn_mask is not None:
            mask = attn_mask.expand(*attn_mask.shape[:-2], queries, keys)[..., start:stop, :seen]
            scores = scores.where(mask, -math.inf) if mask.dtype is dtypes.bool_ else scores + mask
        weights = bind(_weights, scores, factor, start if is_causal else None)
        return (dropout(weights, dropout_p) if dropout_p else weights) @ v

    step = max(_SCORES_PER_BLOCK // max(math.prod(batch) * keys, 1), _LEAST_QUERIES)
    if queries <= step or dropout_p:  # a seed must give PyTorch's dropout mask, which is drawn in one piece
        return attend(0, queries).to(dtype)
    return cat([attend(start, min(start + step, queries)) for start in range(0, queries, step)], -2).to(dtype)
