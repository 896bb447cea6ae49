"""Looking up rows of a table by their numbers."""

from __future__ import annotations

from typing import cast

import numpy as np

from ...autograd.function import Function, FunctionCtx
from ...core import dtypes
from ...core.arguments import as_int, require_tensor
from ...core.dispatch import Level, bind, is_recording, outermost
from ...core.primitive import GENERAL, LOOP, MAP, OPAQUE, primitive
from ...core.replay import fused, replayed
from ...core.shapes import like
from ...core.tensor import Array, Tensor
from ...ops.create import arange
from ...ops.gather import checked_indices
from ...ops.index import index
from ...ops.join import cat
from ._arguments import require_floating

__all__ = ["embedding", "embedding_bag", "one_hot"]


@primitive(
    MAP,
    GENERAL,
    widen=True,
    rows=lambda grad, divisors: (grad / divisors).where(divisors != 0, 0),
    jvp=lambda tangents, result, rows, divisors: tangents[0],
)
def embedding_p(rows: Array, divisors: Array) -> Array:
    """The identity. On the way back each row's gradient is divided by its divisor, or dropped if that is 0."""
    return np.broadcast_to(rows, np.broadcast_shapes(rows.shape, divisors.shape)).copy()


class _SparseEmbedding(Function):
    """A look-up whose gradient has an entry for each number, and none for the other rows of the table."""

    @staticmethod
    def forward(ctx: FunctionCtx, weight: Tensor, ids: Tensor, padding: int | None) -> Tensor:
        ctx.save_for_backward(ids)
        vars(ctx).update(shape=weight.shape, padding=padding)
        return index(weight, 0, [ids])

    @staticmethod
    def backward(ctx: FunctionCtx, grad: Tensor) -> tuple[Tensor, None, None]:
        from ...variants.sparse import sparse_coo_tensor  # few programs need it

        ids, shape, padding = cast(Tensor, ctx.saved_tensors[0]).flatten(), vars(ctx)["shape"], vars(ctx)["padding"]
        rows = grad.reshape(len(ids), shape[1])
        if padding is not None:
            ids, rows = ids[ids != padding], rows[ids != padding]
        return sparse_coo_tensor(ids[None], rows, shape), None, None


def padding_row(name: str, padding_idx: int | None, rows: int) -> int | None:
    """`padding_idx`, counted from the front."""
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise AssertionError(f"{name}: padding_idx is {padding_idx}; pass the number of one of the {rows} rows")
    return None if padding_idx is None else padding_idx % rows


def _look_up(
    name: str, input: Tensor, weight: Tensor, padding_idx: int | None, max_norm: float | None, norm_type: float,
    by_frequency: bool, sparse: bool,
) -> Tensor:  # fmt: skip
    if require_tensor(name, weight, "weight").ndim != 2:
        raise RuntimeError(f"{name}: expected a weight of shape (rows, features), but got {list(weight.shape)}")
    ids, padding = checked_indices(name, input, len(weight)), padding_row(name, padding_idx, len(weight))
    sparse = sparse and weight.requires_grad and is_recording()
    if sparse and outermost((ids, weight)) is not Level.tape:
        raise NotImplementedError(f"{name}: gradients cannot be sparse inside a transform; pass sparse=False")
    if max_norm is not None:
        table = weight.detach()
        used = table[ids.flatten()]
        norms = used.norm(norm_type, -1, True)
        table[ids.flatten()] = (used * (max_norm / (norms + 1e-7))).where(norms > max_norm, used)
    rows: Tensor = _SparseEmbedding.apply(weight, ids, padding) if sparse else index(weight, 0, [ids])
    if rows._family.trace is None or (padding is None and not by_frequency):
        return rows
    divisors = ids.new_ones(ids.shape)
    if by_frequency:
        divisors = ids.new_zeros(len(weight)).index_add(0, ids.flatten(), divisors.flatten())[ids]
    return bind(embedding_p, rows, (divisors if padding is None else divisors * (ids != padding))[..., None])


@replayed
def embedding(
    input: Tensor, weight: Tensor, padding_idx: int | None = None, max_norm: float | None = None,
    norm_type: float = 2.0, scale_grad_by_freq: bool = False, sparse: bool = False,
) -> Tensor:  # fmt: skip
    """The row of `weight` for each number in the input. The row `padding_idx` gets no gradient.

    `max_norm` first shrinks the rows that are used, in place. `scale_grad_by_freq` divides a row's gradient by how
    often the input names it. With `sparse`, the gradient of `weight` is a sparse tensor of the rows that were used.
    """
    return _look_up("embedding", input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)


@primitive(OPAQUE, shape=lambda offsets, count: like(offsets, (count,), np.int64), batch=LOOP)
def bag_numbers_p(offsets: Array, count: int) -> Array:
    if offsets[:1].any() or (np.diff(offsets, append=count) < 0).any():
        raise RuntimeError(f"embedding_bag: the offsets are {offsets}; they must rise from 0 to at most {count}")
    return offsets.searchsorted(np.arange(count), "right") - np.int64(1) if offsets.size else np.zeros(count, np.int64)


def _bags(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Tensor, int]:
    """The bag of each entry, and how many bags there are. An entry that is in none has that count for its bag."""
    if input.ndim == 2 and offsets is None:
        return arange(len(input), device=input.device)[:, None].expand(input.shape).flatten(), len(input)
    if input.ndim != 1 or offsets is None or require_tensor("embedding_bag", offsets, "offsets").ndim != 1:
        given = None if offsets is None else list(offsets.shape)
        raise ValueError(
            "embedding_bag: expected a 2-d input without offsets, or a 1-d input with 1-d offsets, but got the shapes "
            f"{list(input.shape)} and {given}"
        )
    if offsets.dtype not in (dtypes.int32, dtypes.int64) or len(offsets) < include_last_offset:
        raise RuntimeError(f"embedding_bag: got {len(offsets)} offsets of {offsets.dtype}; pass each bound as an int64")
    return bind(bag_numbers_p, offsets, len(input)), len(offsets) - include_last_offset


def _bag_maxima(rows: Tensor, bags: Tensor, count: int) -> Tensor:
    """The first of equal maxima gets all the gradient. An empty bag picks an added row of zeros."""
    values, shape, into = rows.detach(), (count, rows.shape[1]), bags[:, None].expand(rows.shape)
    peaks = values.new_zeros(shape).scatter_reduce(0, into, values, "amax", include_self=False)
    places = arange(len(rows), device=rows.device)[:, None].where((values == peaks[bags]) | values.isnan(), len(rows))
    winners = bags.new_full(shape, len(rows)).scatter_reduce(0, into, places, "amin")
    return cat([rows, rows.new_zeros(1, shape[1])]).gather(0, winners)


def embedding_bag(
    input: Tensor, weight: Tensor, offsets: Tensor | None = None, max_norm: float | None = None, norm_type: float = 2,
    scale_grad_by_freq: bool = False, mode: str = "mean", sparse: bool = False,
    per_sample_weights: Tensor | None = None, include_last_offset: bool = False, padding_idx: int | None = None,
) -> Tensor:  # fmt: skip
    """The "sum", "mean" or "max" of the embeddings in each bag, leaving out `padding_idx`. An empty bag gives zeros.

    A bag is a row of a 2-d input, or the stretch of a 1-d input from one of the `offsets` to the next.
    """
    name, scales = "embedding_bag", per_sample_weights
    if require_tensor(name, weight, "weight").ndim != 2:
        raise ValueError(f"{name}: expected a weight of shape (rows, features), but got {list(weight.shape)}")
    if mode not in ("sum", "mean", "max") or (mode == "max" and (scale_grad_by_freq or sparse)):
        raise ValueError(f'{name}: mode is {mode!r}; pass "sum", "mean", or "max" without scale_grad_by_freq or sparse')
    bags, count = _bags(require_tensor(name, input), offsets, include_last_offset)
    if scales is not None:
        if require_tensor(name, scales, "per_sample_weights").shape != input.shape:
            raise ValueError(f"{name}: expected per_sample_weights of {list(input.shape)}, not {list(scales.shape)}")
        if mode != "sum":
            raise NotImplementedError(f'{name}: mode {mode!r} takes no per_sample_weights; use "sum"')
        if scales.dtype is not weight.dtype:
            raise RuntimeError(f"{name}: expected per_sample_weights of {weight.dtype}, but got {scales.dtype}")
    ids = input.flatten()
    if (padding := padding_row(name, padding_idx, len(require_floating(name, weight)))) is not None:
        bags = bags.masked_fill(ids == padding, count)
    rows = _look_up(name, ids, weight, padding if sparse else None, max_norm, norm_type, scale_grad_by_freq, sparse)
    if mode == "max":
        return _bag_maxima(rows, bags, count + 1)[:count].clone()
    rows = rows.float() if rows.itemsize == 2 else rows
    rows = rows if scales is None else rows * scales.reshape(-1, 1)
    sums = rows.new_zeros(count + 1, rows.shape[1]).index_add(0, bags, rows)
    if mode == "mean":
        sums = sums / bags.new_zeros(count + 1).index_add(0, bags, bags.new_ones(len(bags))).clamp_min(1)[:, None]
    return sums[:count].to(weight.dtype, copy=True)


@fused
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """Add a dim that is 1 at each element's class, and else 0. By default the highest class given is the last."""
    if require_tensor("one_hot", input).dtype is not dtypes.int64:
        raise RuntimeError(f"one_hot: expected classes of int64, but got {input.dtype}; convert them with .long()")
    if (num_classes := as_int("one_hot", "num_classes", num_classes)) == -1 and input.numel():
        num_classes = max(int(input.max()), 0) + 1
    if num_classes < 1:
        raise RuntimeError(f"one_hot: num_classes is {num_classes} for {input.numel()} elements; pass a positive int")
    classes = checked_indices("one_hot", input, num_classes)[..., None]
    return input.new_zeros(()).expand(*input.shape, num_classes).scatter(-1, classes, 1)
