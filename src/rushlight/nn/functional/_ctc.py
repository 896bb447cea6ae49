"""Connectionist temporal classification: the probability of a transcript, summed over its alignments.

An alignment walks through states, which are the labels with a blank before, between and after them. In each step it
stays, advances by one, or skips the blank between two different labels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...core import dtypes
from ...core.arguments import as_ints, require_tensor
from ...core.dispatch import values
from ...core.tensor import Array, Tensor, beside
from ...ops.index import take_along
from ...ops.join import stack
from ._arguments import require_floating
from ._reduction import chosen_reduction, reduced

__all__ = ["ctc_loss"]

_NEVER = -1e30  # stands for log(0), whose gradient would be NaN


def _lengths(role: str, given: Tensor | Sequence[int], count: int) -> Array:
    listed = given.reshape(-1).tolist() if isinstance(given, Tensor) else given
    lengths = np.array(as_ints("ctc_loss", role, listed), np.int64)
    if len(lengths) != count or (lengths < 0).any():
        raise RuntimeError(f"ctc_loss: expected {count} {role} of 0 or more, but got {lengths.tolist()}")
    return lengths


def _states(targets: Tensor, lengths: Array, blank: int, classes: int, meta: bool) -> Array:
    """The class of each state, with a row for each example."""
    labels = np.zeros(targets.shape, np.int64) if meta else values(targets, "ctc_loss")
    longest = lengths.max(initial=0)
    used = np.arange(longest) < lengths[:, None]
    if labels.ndim == 2 and len(labels) == len(lengths) and labels.shape[1] >= longest:
        labels = labels[:, :longest][used]
    elif labels.shape != (lengths.sum(),):
        raise RuntimeError(
            f"ctc_loss: expected targets of shape [{len(lengths)}, {longest} or more] or [{lengths.sum()}], "
            f"but got {list(labels.shape)}"
        )
    states = np.full((len(lengths), 2 * longest + 1), blank)
    states[:, 1::2][used] = labels
    if (stray := states[(states < 0) | (states >= classes)]).size:
        raise RuntimeError(f"ctc_loss: the label or blank {stray[0]} is out of range; use 0 to {classes - 1}")
    return states


def _log_likelihoods(x: Tensor, states: Array, steps: Array, lengths: Array) -> Tensor:
    count, width = states.shape
    sources = np.broadcast_to(np.arange(width) - np.arange(3)[:, None], (count, 3, width))
    allowed = sources >= 0
    allowed[:, 2, 2:] &= states[:, 2:] != states[:, :-2]
    barrier = x.new_zeros(allowed.shape).masked_fill(beside(x, ~allowed), _NEVER)
    origins = beside(x, sources.clip(0).reshape(count, 3 * width))
    emissions = take_along(x, beside(x, states).expand(len(x), count, width), -1)
    unused = beside(x, np.arange(len(x))[:, None, None] >= steps[:, None])  # padding may hold anything, even NaN

    reach = [x.new_zeros(count, width).masked_fill(beside(x, np.arange(width) > 0), _NEVER)]
    for emission in emissions.masked_fill(unused, 0).clamp(min=_NEVER).unbind():
        reach.append((take_along(reach[-1], origins, -1).view(barrier.shape) + barrier).logsumexp(1) + emission)
    last = 2 * lengths[:, None] - np.arange(2)  # the final blank, and the label before it
    ends = stack(reach)[beside(x, steps), beside(x, np.arange(count))].gather(1, beside(x, last.clip(0)))
    return ends.masked_fill(beside(x, last < 0), _NEVER).logsumexp(1)


def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Tensor | Sequence[int], target_lengths: Tensor | Sequence[int],
    blank: int = 0, reduction: str = "mean", zero_infinity: bool = False,
) -> Tensor:  # fmt: skip
    """Minus the log probability of each transcript, given `log_probs` of shape (T, N, C) or (T, C).

    `targets` are padded rows, or lie end to end. "mean" first divides each loss by its target's length. A target that
    does not fit into its input costs infinity, or 0 with `zero_infinity`.
    """
    name = "ctc_loss"
    reduction = chosen_reduction(name, reduction)
    if require_floating(name, log_probs).ndim not in (2, 3) or not log_probs.numel():
        raise RuntimeError(f"{name}: expected non-empty log_probs (T, N, C) or (T, C), but got {list(log_probs.shape)}")
    x = log_probs if log_probs.ndim == 3 else log_probs[:, None]
    steps = _lengths("input_lengths", input_lengths, x.shape[1])
    lengths = _lengths("target_lengths", target_lengths, x.shape[1])
    if steps.max() > len(x):
        raise RuntimeError(f"{name}: expected input_lengths of at most {len(x)}, but got {steps.max()}")
    states = _states(require_tensor(name, targets, "targets"), lengths, blank, x.shape[2], x.is_meta)
    losses = -_log_likelihoods(x if x.dtype is dtypes.float64 else x.float(), states, steps, lengths)
    losses = losses.masked_fill(losses > -_NEVER / 2, 0 if zero_infinity else math.inf)
    losses = losses / beside(x, lengths.clip(1)) if reduction == "mean" else losses
    return reduced(name, losses.view(log_probs.shape[1:-1]), reduction).to(x.dtype)
