"""Attention."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...core import dtypes
from ...core.arguments import broadcast, require_broadcasts_to, require_tensor
from ...core.dispatch import bind, unobserved
from ...core.primitive import OPAQUE, primitive
from ...core.replay import replayed
from ...core.shapes import same
from ...core.tensor import Array, Tensor
from ...kernels.parts import cut
from ...kernels.tracing import positions_along
from ...ops.join import cat
from ...ops.reduce import add_up
from ._arguments import require_floating, require_same_dtype
from ._dropout import dropout

__all__ = ["scaled_dot_product_attention"]

_SCORES_PER_BLOCK = 1 << 19
_LEAST_QUERIES = 64  # fewer make the matrix products slow


def _weights_rule(grad: Tensor, result: Tensor, scale: float) -> Tensor:
    weighted = grad * result
    return (weighted - result * weighted.sum(-1, True)) * scale


@primitive(
    OPAQUE,
    shape=same,
    scores=_weights_rule,
    jvp=lambda tangents, result, scores, scale, diagonal: _weights_rule(tangents[0], result, scale),
)
def attention_softmax_p(scores: Array, scale: float, diagonal: int | None) -> Array:
    """The softmax of scaled scores, up to a diagonal if one is given. A row that is all -inf gives zeros."""
    scaled = scores * scale
    if diagonal is not None:
        scaled = np.where(positions_along(scores, -1) > positions_along(scores, -2) + diagonal, -np.inf, scaled)
    scaled -= scaled.max(-1, keepdims=True, initial=np.finfo(scores.dtype).min)
    np.exp(scaled, scaled)
    scaled *= 1 / np.maximum(add_up(scaled, (-1,), True), 1)  # the largest term is 1, unless all are 0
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


@replayed
def scaled_dot_product_attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None, dropout_p: float = 0.0,
    is_causal: bool = False, *, scale: float | None = None, enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """`softmax(query @ key.mT * scale + attn_mask) @ value`, a block of queries at a time.

    A bool mask is True where a query may look. `is_causal` lets query `i` look at the keys up to `i`. A query that may
    look nowhere gets zeros. With `enable_gqa`, groups of query heads share a key head and a value head.
    """
    out = attention(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
    # PyTorch's fused kernel lays its result out like the query, so programs `view` it once the heads are moved back.
    strides = query._data.strides
    if len(strides) != 4 or strides[0] >= strides[1] >= strides[2] or strides[3] != query.itemsize:
        return out
    if dropout_p or out.shape != query.shape or (attn_mask is not None and attn_mask.requires_grad):
        return out
    order = sorted(range(3), key=lambda dim: -strides[dim])
    return out.movedim(order, (0, 1, 2)).contiguous().movedim((0, 1, 2), order)


def attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, dropout_p: float, is_causal: bool,
    scale: float | None = None, enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """`scaled_dot_product_attention` with a row-major result."""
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

    mask = None if attn_mask is None else attn_mask.expand(*attn_mask.shape[:-2], queries, keys)
    is_small = query.is_meta or math.prod(batch) * queries * keys <= _SCORES_PER_BLOCK
    if is_small or dropout_p:  # a seed draws one mask for all
        return _attend(query, key, value, mask, factor, 0 if is_causal else None, dropout_p).to(dtype)

    def by_queries(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Iterator[tuple[slice, Tensor]]:
        step = max(_SCORES_PER_BLOCK // (math.prod(q.shape[:-2]) * keys), _LEAST_QUERIES)
        for start in range(0, queries, step):
            rows, seen = slice(start, start + step), slice(start + step if is_causal else None)
            parts = q[..., rows, :], k[..., seen, :], v[..., seen, :], None if mask is None else mask[..., rows, seen]
            yield rows, _attend(*parts, factor, start if is_causal else None, 0.0)

    query, key, value = (x.expand(*batch, -1, -1) for x in (query, key, value))
    if not unobserved(query, key, value, mask):
        return cat([block for _, block in by_queries(query, key, value, mask)], -2).to(dtype)
    out = query.new_empty(*batch, queries, value.shape[-1], dtype=dtype)
    for heads in cut(batch, _SCORES_PER_BLOCK // (min(queries, _LEAST_QUERIES) * keys)):
        own_mask = None if mask is None else mask.expand(*batch, -1, -1)[heads]
        for rows, block in by_queries(query[heads], key[heads], value[heads], own_mask):
            out[heads][..., rows, :] = block
    return out


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, diagonal: int | None, dropout_p: float
) -> Tensor:
    scores = query @ key.mT
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype is dtypes.bool_ else scores + mask
    weights = bind(attention_softmax_p, scores, scale, diagonal)
    return (dropout(weights, dropout_p) if dropout_p else weights) @ value
