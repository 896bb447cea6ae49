"""Attention."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from ...autograd.function import Function
from ...autograd.gradients import grad as gradient
from ...autograd.modes import enable_grad
from ...core import dtypes
from ...core.arguments import broadcast, require_broadcasts_to, require_tensor
from ...core.attributes import contiguous_format
from ...core.dispatch import bind, is_recording, outermost, unobserved
from ...core.fusion import fused_by
from ...core.precision import widened_all
from ...core.primitive import OPAQUE, primitive
from ...core.replay import replayed
from ...core.shapes import same
from ...core.tensor import Array, Shape, Tensor
from ...kernels import Kernel
from ...kernels.parts import Key, cut
from ...kernels.tracing import positions_along
from ...levels.reverse import TAPE
from ...ops.join import cat
from ...ops.like import zeros_like
from ...ops.pointwise import as_real
from ...ops.reduce import add_up
from ...ops.slicing import ALL
from ._arguments import require_floating, require_same_dtype
from ._dropout import dropout

__all__ = ["scaled_dot_product_attention"]

_Operands = tuple[Tensor, Tensor, Tensor, Tensor | None]  # the query, key, value and mask

_SCORES_PER_BLOCK = 1 << 19
_MOST_SAVED = 1 << 22  # scores that are kept for the backward pass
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


def _batch(name: str, query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> Shape:
    shapes = [x._data.shape[:-2] for x in (query, key, value)]
    if enable_gqa:
        if not all(shapes) or any(shapes[0][-1] % (shape[-1] or math.inf) for shape in shapes):
            raise RuntimeError(
                f"{name}: enable_gqa needs heads in dim -3 that divide those of the query, {list(query.shape)}"
            )
        shapes = [shape[:-1] + shapes[0][-1:] for shape in shapes]
    return shapes[0] if shapes[0] == shapes[1] == shapes[2] else broadcast(name, *shapes)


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
        return out.contiguous()
    if dropout_p or out.shape != query.shape or (attn_mask is not None and attn_mask.requires_grad):
        return out.contiguous()
    if out._data.strides == strides:
        return out
    order = sorted(range(3), key=lambda dim: -strides[dim])
    return out.movedim(order, (0, 1, 2)).contiguous().movedim((0, 1, 2), order)


def attention(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, dropout_p: float, is_causal: bool,
    scale: float | None = None, enable_gqa: bool = False,
) -> Tensor:  # fmt: skip
    """`scaled_dot_product_attention` with a result in any layout."""
    name = "scaled_dot_product_attention"
    _check(name, query, key, value)
    batch, (queries, width) = _batch(name, query, key, value, enable_gqa), query._data.shape[-2:]
    scores = (*batch, queries, key._data.shape[-2])
    if attn_mask is not None:
        if require_tensor(name, attn_mask, "attn_mask").dtype not in (dtypes.bool_, dtypes.float32, query.dtype):
            raise RuntimeError(f"{name}: expected a mask of bool or {query.dtype}, but got {attn_mask.dtype}")
        require_broadcasts_to(name, attn_mask.shape, scores)
    factor = 1 / math.sqrt(width or 1) if scale is None else as_real(name, "scale", scale)
    if dropout_p:  # a seed draws one mask for all the scores
        operands = _prepared(query, key, value, attn_mask, factor)
        out = _attend(*operands, 0 if is_causal else None, dropout_p)
        return _ungrouped(out, query, key, value).to(query.dtype)
    args = query, key, value, attn_mask, factor, bool(is_causal)
    if math.prod(scores) > _MOST_SAVED and outermost(args) is TAPE and not (unobserved(*args) or query.is_meta):
        return cast(Tensor, _Recomputed.apply(*args))
    return _in_blocks(*args)


def _prepared(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, float]:
    """Operands that are no half types, and whose batch dims broadcast. The heads of a group get a dim of their own."""
    heads, *shared = [x._data.shape[-3] if x._data.ndim > 2 else 1 for x in (query, key, value)]
    query, key, value = widened_all([query, key, value])
    if mask is not None or scale <= 0:  # the mask applies after the scale
        query, scale = query * scale, 1.0
    mask = None if mask is None else mask.expand(*mask.shape[:-2], query.shape[-2], key.shape[-2])
    if not any(1 < count < heads for count in shared):
        return query, key, value, mask, scale
    groups = math.lcm(*shared)

    def grouped(x: Tensor) -> Tensor:
        if x.ndim < 3 or (count := x.shape[-3]) == 1:
            return x.unsqueeze(-3)
        return (x.repeat_interleave(groups // count, -3) if count < groups else x).unflatten(-3, (groups, -1))

    return grouped(query), grouped(key), grouped(value), None if mask is None else grouped(mask), scale


def _ungrouped(out: Tensor, *operands: Tensor) -> Tensor:
    return out.flatten(-4, -3) if out._data.ndim > max([x._data.ndim for x in operands]) else out


def _blocks(
    batch: Shape, queries: int, keys: int, is_causal: bool, all_heads: bool = False
) -> Iterator[tuple[list[Key], int | None]]:
    """Some queries of some heads: their places in the query, key, value and mask, and their diagonal."""
    for heads in [()] if all_heads else cut(batch, _SCORES_PER_BLOCK // (min(queries, _LEAST_QUERIES) * keys)):
        heads = (*heads, *[ALL] * (len(batch) - len(heads)))
        count = np.broadcast_to(0, batch)[heads].size
        step = max(_SCORES_PER_BLOCK // (count * keys), _LEAST_QUERIES)
        for start in range(0, queries, step):
            rows, seen = slice(start, start + step), slice(start + step if is_causal else None)
            places = [(*heads, *ends) for ends in ((rows, ALL), (seen, ALL), (seen, ALL), (rows, seen))]
            yield places, start if is_causal else None


def _part(x: Tensor, place: Key) -> Tensor:
    """`x[place]`, for one whose batch dims only broadcast to those of `place`."""
    *heads, rows, columns = place[-x.ndim :]
    return x[(*[ALL if size == 1 else part for size, part in zip(x.shape, heads)], rows, columns)]


def _parts(operands: _Operands, places: Sequence[Key]) -> _Operands:
    return cast(_Operands, tuple([x if x is None else _part(x, place) for x, place in zip(operands, places)]))


def _work(query: Array, key: Array, value: Array, *others: object) -> float:
    is_copied = query.itemsize == 2 or query.shape[:-2] != key.shape[:-2]  # the twin would widen or repeat the keys
    return min(key.size, value.size) and (128 if is_copied else 4) * query.size * key.shape[-2]


@functools.partial(fused_by, Kernel("attention.attention", _work, takes="fdeE"))
def _in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, is_causal: bool) -> Tensor:
    dtype, queries, keys = query.dtype, query.shape[-2], key.shape[-2]
    q, k, v, mask, scale = _prepared(query, key, value, mask, scale)
    batch = broadcast("attention", q.shape[:-2], k.shape[:-2], v.shape[:-2])
    if query.is_meta or math.prod(batch) * queries * keys <= _SCORES_PER_BLOCK:
        out = _attend(q, k, v, mask, scale, 0 if is_causal else None, 0.0)
    elif unobserved(q, k, v, mask):
        out = q.new_empty(*batch, queries, v.shape[-1], dtype=dtype)
        for places, diagonal in _blocks(batch, queries, keys, is_causal):
            out[places[0]] = _attend(*_parts((q, k, v, mask), places), scale, diagonal, 0.0)
    else:
        blocks = _blocks(batch, queries, keys, is_causal, all_heads=True)
        out = cat([_attend(*_parts((q, k, v, mask), places), scale, diagonal, 0.0) for places, diagonal in blocks], -2)
    return _ungrouped(out, query, key, value).to(dtype)


def _as_leaf(x: Tensor) -> Tensor:
    return x.detach().requires_grad_(x.requires_grad)


class _Recomputed(Function):
    """Attention that saves no scores. Its backward pass works them out again, for a block of queries at a time."""

    @staticmethod
    def forward(ctx: Any, *args: Any) -> Tensor:  # as for any Function
        ctx.save_for_backward(*args[:4])
        ctx.settings = args[4:]
        return _in_blocks(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (scale, is_causal), (grad,), is_recorded = ctx.settings, grads, is_recording()
        given = [x if x is None or is_recorded else _as_leaf(x) for x in ctx.saved_tensors]
        with enable_grad():
            given = [x if x is None else x.view(x.shape) for x in given]  # a tensor may have been passed twice
            q, k, v, mask, scale = _prepared(given[0], given[1], given[2], given[3], scale)
            wanted = [x for x in (q, k, v, mask) if x is not None and x.requires_grad]
        totals = [zeros_like(x, memory_format=contiguous_format) for x in wanted]
        batch = broadcast("attention", q.shape[:-2], k.shape[:-2], v.shape[:-2])
        grad = grad.reshape(*batch, *grad.shape[-2:])
        for places, diagonal in _blocks(batch, q.shape[-2], k.shape[-2], is_causal):
            with enable_grad():
                block = _attend(*(parts := _parts((q, k, v, mask), places)), scale, diagonal, 0.0)
            needed = [(part, place) for part, place in zip(parts, places) if part is not None and part.requires_grad]
            flow = grad[places[0]].to(q.dtype)
            found = gradient(block, [part for part, _ in needed], flow, create_graph=is_recorded)
            for total, (_, place), each in zip(totals, needed, found):
                _part(total, place).add_(cast(Tensor, each))
        inputs = [x for x in given if x is not None and x.requires_grad]
        results = iter(gradient(wanted, inputs, totals, create_graph=is_recorded))
        return (*[next(results) if x is not None and x.requires_grad else None for x in given], None, None)


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, diagonal: int | None, dropout_p: float
) -> Tensor:
    scores = query @ key.mT
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype is dtypes.bool_ else scores + mask
    weights = bind(attention_softmax_p, scores, scale, diagonal)
    return (dropout(weights, dropout_p) if dropout_p else weights) @ value
