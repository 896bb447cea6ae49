"""Multi-head attention: project, attend within each head, and project again."""

from __future__ import annotations

import functools
import math
import operator

from ...core import dtypes
from ...core.arguments import require_tensor
from ...core.tensor import Shape, Tensor
from ...ops.join import cat
from ._arguments import require_same_dtype, require_shape
from ._attention import attention
from ._dropout import dropout
from ._linear import linear

__all__ = ["multi_head_attention_forward"]

_NAME = "MultiheadAttention"


class _Mismatch(AssertionError, RuntimeError):
    """PyTorch raises one or the other, depending on the check."""


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, features: int, heads: int) -> None:
    q, k, v = (require_tensor(_NAME, x, "each of query, key and value")._data.shape for x in (query, key, value))
    if len(q) not in (2, 3) or len(k) != len(q) or k[:-1] != v[:-1] or q[1:-1] != k[1:-1] or q[-1] != features:
        raise _Mismatch(
            f"{_NAME}: expected a query (L, N, {features}) with a key and a value (S, N, features), or all three "
            f"without N, but got {list(q)}, {list(k)} and {list(v)} (with the sequence first)"
        )
    if features % heads:
        raise _Mismatch(f"{_NAME}: {heads} heads cannot share {features} features; pass a num_heads that divides them")


def _heads(x: Tensor, weight: Tensor, bias: Tensor | None, parts: int, heads: int) -> list[Tensor]:
    """So many projections of (L, N, E) from one product, each as (N, heads, L, width)."""
    y = linear(x, weight, bias).view(*x.shape[:2], parts * heads, len(weight) // (parts * heads)).permute(1, 2, 0, 3)
    return [y] if parts == 1 else list(y.split(heads, 1))


def _project(
    query: Tensor, key: Tensor, value: Tensor, weight: Tensor | None, bias: Tensor | None,
    separate: tuple[Tensor | None, ...] | None, heads: int,
) -> list[Tensor]:  # fmt: skip
    """Inputs that are the same tensor share a product."""
    features = query.shape[-1]
    if separate is not None or key is not value:
        groups = [(query, 1), (key, 1), (value, 1)]
    else:
        groups = [(query, 3)] if query is key else [(query, 1), (key, 2)]

    def pieces(packed: Tensor | None) -> tuple[Tensor | None, ...]:
        if packed is None or len(groups) == 1:
            return (packed,) * len(groups)
        return packed.split([parts * features for _, parts in groups])

    projected = []
    for (x, parts), w, b in zip(groups, separate or pieces(weight), pieces(bias)):
        if w is None:
            raise _Mismatch(f"{_NAME}: pass in_proj_weight, or use_separate_proj_weight with all three weights")
        if x.shape[-1] != w.shape[-1]:
            raise _Mismatch(f"{_NAME}: expected an input with {w.shape[-1]} features, but got {list(x.shape)}")
        require_same_dtype(_NAME, x, weight=w)
        projected += _heads(x if x.ndim == 3 else x[:, None], w, b, parts, heads)
    return projected


def _additive(role: str, mask: Tensor, dtype: dtypes.dtype, *shapes: Shape) -> Tensor:
    if require_tensor(_NAME, mask, role).shape not in shapes:
        expected = " or ".join(str(list(shape)) for shape in shapes)
        raise _Mismatch(f"{_NAME}: expected {role} of shape {expected}, but got {list(mask.shape)}")
    if mask.dtype is dtypes.bool_:
        return mask.new_zeros((), dtype=dtype).where(~mask, -math.inf)
    if not mask.is_floating_point():
        raise _Mismatch(f"{_NAME}: expected {role} of bool or floats, but got {mask.dtype}; convert it with .bool()")
    return mask.to(dtype)


def _merged_mask(q: Tensor, keys: int, by_pair: Tensor | None, by_key: Tensor | None, batched: bool) -> Tensor | None:
    """What to add to the scores (N, heads, L, S)."""
    count, heads, queries, _ = q.shape
    masks = []
    if by_pair is not None:
        mask = _additive("attn_mask", by_pair, q.dtype, (queries, keys), (count * heads, queries, keys))
        masks.append(mask if mask.ndim == 2 else mask.unflatten(0, (count, heads)))
    if by_key is not None:
        mask = _additive("key_padding_mask", by_key, q.dtype, (count, keys) if batched else (keys,))
        masks.append(mask.reshape(count, 1, 1, keys))
    return functools.reduce(operator.add, masks) if masks else None


def _extended(x: Tensor, static: Tensor | None, bias: Tensor | None, zero: bool) -> Tensor:
    """The keys or values to attend to, with a learned one and a zero at the end if those are wanted."""
    count, heads, _, width = x.shape
    if static is not None:
        require_shape(_NAME, (count * heads, *static.shape[1:2], width), static_k_and_static_v=static)
        x = static.unflatten(0, (count, heads))
    if bias is not None:
        x = cat([x, bias.reshape(heads, 1, width).expand(count, heads, 1, width)], 2)
    return cat([x, x.new_zeros(count, heads, 1, width)], 2) if zero else x


def multi_head_attention_forward(
    query: Tensor, key: Tensor, value: Tensor, embed_dim_to_check: int, num_heads: int, in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None, bias_k: Tensor | None, bias_v: Tensor | None, add_zero_attn: bool, dropout_p: float,
    out_proj_weight: Tensor, out_proj_bias: Tensor | None, training: bool = True,
    key_padding_mask: Tensor | None = None, need_weights: bool = True, attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False, q_proj_weight: Tensor | None = None, k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None, static_k: Tensor | None = None, static_v: Tensor | None = None,
    average_attn_weights: bool = True, is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:  # fmt: skip
    """What `MultiheadAttention` computes, for inputs with the sequence first: the output, and the weights if wanted.

    A bool mask is True where a query may *not* look. `is_causal` promises that `attn_mask` is the causal mask.
    """
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise RuntimeError(f"{_NAME}: is_causal describes attn_mask; pass one from generate_square_subsequent_mask")
    if (bias_k is None) != (bias_v is None) or (bias_k is not None and not (static_k is None and static_v is None)):
        raise _Mismatch(f"{_NAME}: pass bias_k and bias_v together, and without static_k or static_v")
    separate = (q_proj_weight, k_proj_weight, v_proj_weight) if use_separate_proj_weight else None
    q, k, v = _project(query, key, value, in_proj_weight, in_proj_bias, separate, num_heads)
    k, v = _extended(k, static_k, bias_k, add_zero_attn), _extended(v, static_v, bias_v, add_zero_attn)

    batched, added, p = query.ndim == 3, (bias_k is not None) + add_zero_attn, dropout_p if training else 0.0
    is_causal = is_causal and key_padding_mask is None and not need_weights and not added
    mask = None if is_causal else _merged_mask(q, k.shape[2] - added, attn_mask, key_padding_mask, batched)
    if mask is not None and added:
        mask = cat([mask, mask.new_zeros(*mask.shape[:-1], added)], -1)
    if need_weights:
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        weights = dropout((scores if mask is None else scores + mask).softmax(-1), p)
        mixed = weights @ v
    else:
        mixed = attention(q, k, v, mask, p, is_causal)
    output = linear(mixed.permute(2, 0, 1, 3).reshape(query.shape), out_proj_weight, out_proj_bias)
    if not need_weights:
        return output, None
    weights = weights.mean(1) if average_attn_weights else weights
    return output, weights if batched else weights[0]
