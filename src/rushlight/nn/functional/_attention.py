"""Attention."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, cast

import numpy as np

from ...autograd.function import Function
from ...core import dtypes
from ...core.arguments import broadcast, require_broadcasts_to, require_tensor
from ...core.dispatch import bind, outermost, unobserved
from ...core.fusion import fused_by
from ...core.precision import widened_all
from ...core.primitive import OPAQUE, primitive
from ...core.replay import replayed
from ...core.shapes import same
from ...core.tensor import Array, Shape, Tensor
from ...func.derivatives import vjp
from ...func.trees import Tree
from ...kernels import Kernel
from ...kernels.parts import Key, cut
from ...kernels.tracing import positions_along
from ...levels.batch import draws_outside_vmap
from ...levels.reverse import Reverse
from ...ops.generator import Generator, default_generator
from ...ops.join import cat
from ...ops.pointwise import as_real
from ...ops.reduce import add_up
from ...ops.slicing import ALL
from ._arguments import require_floating, require_same_dtype
from ._dropout import drop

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
    operands = query, key, value, attn_mask
    if math.prod(scores) > _MOST_SAVED and _suits_recomputing(operands, dropout_p):
        start = default_generator.clone_state() if dropout_p else None
        return cast(Tensor, _Recomputed.apply(*operands, factor, bool(is_causal), dropout_p, start))
    if dropout_p:  # a seed draws one mask for all the scores
        out = _attend(*_prepared(*operands, factor), 0 if is_causal else None, dropout_p)
        return _ungrouped(out, query, key, value).to(query.dtype)
    return _in_blocks(*operands, factor, bool(is_causal))


def _suits_recomputing(operands: _Operands, dropout_p: float) -> bool:
    """Whether `_Recomputed` would save memory, and can serve: it has a rule for reverse mode alone."""
    inner: Sequence[object] = operands
    while isinstance(level := outermost(inner), Reverse):
        inner = level.peel_all(inner)[0]
    if level is not None or operands[0].is_meta:
        return False
    return bool(dropout_p) or not (outermost(operands) is None or unobserved(*operands))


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
    operands: _Operands, is_causal: bool, *, all_heads: bool = False, in_order: bool = False
) -> Iterator[tuple[list[Key], int | None]]:
    """Some queries of some heads: their places in the query, key, value and mask, and their diagonal.

    `in_order` covers all the scores in row-major order, so that the blocks' masks make up the one that a seed draws.
    """
    query, key, value, mask = operands
    scored = [x.shape[:-2] for x in (query, key, mask) if x is not None]
    batch = broadcast("attention", *scored, (1,) * (value.ndim - 2))
    queries, keys = query.shape[-2], key.shape[-2]
    least = queries if in_order else min(queries, _LEAST_QUERIES)
    for heads in [()] if all_heads else cut(batch, _SCORES_PER_BLOCK // (least * keys)):
        heads = tuple([ALL if size == 1 else part for size, part in zip_longest(batch, heads, fillvalue=ALL)])
        count = np.broadcast_to(0, batch)[heads].size
        step = max(_SCORES_PER_BLOCK // (count * keys), _LEAST_QUERIES)
        for start in range(0, queries, step):
            rows, seen = slice(start, start + step), slice(start + step if is_causal and not in_order else None)
            places = [(*heads, *ends) for ends in ((rows, ALL), (seen, ALL), (seen, ALL), (rows, seen))]
            yield places, start if is_causal else None


def _part(x: Tensor, place: Key) -> Tensor:
    """`x[place]`, for one whose batch dims only broadcast to those of `place`."""
    *heads, rows, columns = place[-x.ndim :]
    return x[(*[ALL if size == 1 else part for size, part in zip(x.shape, heads)], rows, columns)]


def _parts(operands: _Operands, places: Sequence[Key]) -> _Operands:
    return cast(_Operands, tuple([x if x is None else _part(x, place) for x, place in zip(operands, places)]))


def _work(query: Array, key: Array, value: Array, *others: object) -> float:
    is_slow = query.itemsize == 2 or query.shape[:-2] != key.shape[:-2]  # the twin would widen or broadcast the keys
    return min(key.size, value.size) and (128 if is_slow else 4) * query.size * key.shape[-2] + 64 * key.size


@functools.partial(fused_by, Kernel("attention.attention", _work, takes="fdeE"))
def _in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, is_causal: bool) -> Tensor:
    dtype, queries, keys = query.dtype, query.shape[-2], key.shape[-2]
    q, k, v, mask, scale = _prepared(query, key, value, mask, scale)
    operands, batch = (q, k, v, mask), broadcast("attention", q.shape[:-2], k.shape[:-2], v.shape[:-2])
    if query.is_meta or math.prod(batch) * queries * keys <= _SCORES_PER_BLOCK:
        out = _attend(*operands, scale, 0 if is_causal else None)
    elif unobserved(*operands):
        out = _filled(operands, dtype, scale, is_causal)
    else:
        blocks = _blocks(operands, is_causal, all_heads=True)
        out = cat([_attend(*_parts(operands, places), scale, diagonal) for places, diagonal in blocks], -2)
    return _ungrouped(out, query, key, value).to(dtype)


def _result_shape(query: Tensor, key: Tensor, value: Tensor) -> Shape:
    batch = broadcast("attention", query.shape[:-2], key.shape[:-2], value.shape[:-2])
    return (*batch, query.shape[-2], value.shape[-1])


def _filled(
    operands: _Operands, dtype: dtypes.dtype, scale: float, is_causal: bool, dropout_p: float = 0.0,
    generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    """The result, written a block at a time."""
    out = operands[0].new_empty(_result_shape(*operands[:3]), dtype=dtype)
    for places, diagonal in _blocks(operands, is_causal, in_order=bool(dropout_p)):
        out[places[0]] = _attend(*_parts(operands, places), scale, diagonal, dropout_p, generator)
    return out


def _vjp_for(
    function: Callable[..., Tree], args: Sequence[object], needed: Sequence[int], has_aux: bool = False
) -> tuple[Tree, ...]:
    """`vjp` for the arguments at some positions."""

    def of_needed(*chosen: Tensor) -> Tree:
        replaced = dict(zip(needed, chosen))
        return function(*[replaced.get(position, arg) for position, arg in enumerate(args)])

    return vjp(of_needed, *[args[position] for position in needed], has_aux=has_aux)


class _Recomputed(Function):
    """Attention that saves no scores. Its backward pass works them out again, for a block of queries at a time.

    Each pass draws the masks of dropout from a copy of the generator `start`, so both get the same ones, whatever else
    draws meanwhile.
    """

    @staticmethod
    def forward(
        query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, is_causal: bool, dropout_p: float,
        start: Generator | None,
    ) -> Tensor:  # fmt: skip
        if start is None:
            return _in_blocks(query, key, value, mask, scale, is_causal)
        q, k, v, mask, scale = _prepared(query, key, value, mask, scale)
        out = _filled((q, k, v, mask), query.dtype, scale, is_causal, dropout_p, generator := start.clone_state())
        default_generator.set_state(generator.get_state())
        return _ungrouped(out, query, key, value)

    @staticmethod
    def setup_context(ctx: Any, args: Sequence[object], result: Tensor) -> None:  # as for any Function
        ctx.save_for_backward(*args[:4])
        ctx.settings = args[4:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        scale, is_causal, dropout_p, start = ctx.settings
        generator = start and start.clone_state()
        needed = [position for position, is_needed in enumerate(ctx.needs_input_grad) if is_needed]

        def prepare(*args: Any) -> tuple[list[object], Sequence[object]]:
            prepared = _prepared(*args)
            return [prepared[position] for position in needed], prepared

        wanted, to_inputs, (q, k, v, mask, scale) = _vjp_for(prepare, (*ctx.saved_tensors, scale), needed, True)
        operands, grad = (q, k, v, mask), grad.reshape(_result_shape(q, k, v))
        totals = [grad.new_zeros(x.shape, dtype=x.dtype) for x in wanted]
        for places, diagonal in _blocks(operands, is_causal, in_order=bool(dropout_p)):
            with draws_outside_vmap():  # a batch of gradients shares the one mask
                args = (*_parts(operands, places), scale, diagonal, dropout_p, generator)
                to_parts = _vjp_for(_attend, args, needed)[1]
            for total, position, found in zip(totals, needed, to_parts(grad[places[0]].to(q.dtype), False)):
                _part(total, places[position]).add_(found)
        grads = dict(zip(needed, to_inputs(totals, False)))
        return tuple(map(grads.get, range(len(ctx.needs_input_grad))))


def _attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float, diagonal: int | None,
    dropout_p: float = 0.0, generator: Generator | None = None,
) -> Tensor:  # fmt: skip
    scores = query @ key.mT
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype is dtypes.bool_ else scores + mask
    weights = bind(attention_softmax_p, scores, scale, diagonal)
    if dropout_p:  # a mask is drawn in the order of memory
        weights = drop("dropout", weights.contiguous(), dropout_p, True, False, generator=generator)
    return weights @ value
