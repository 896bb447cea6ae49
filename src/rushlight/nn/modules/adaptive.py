"""A softmax over many classes that spends little on the rare ones."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ...core import dtypes
from ...core.arguments import require_tensor
from ...core.attributes import DeviceLike
from ...core.tensor import Tensor
from ...ops.join import cat
from .. import functional as F
from .container import ModuleList, Sequential
from .linear import Linear
from .module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A softmax in two stages, for classes that are numbered from the most frequent to the rarest.

    The head scores the classes below `cutoffs[0]`, and each later cluster as a whole. A cluster scores its own classes
    through a projection that is `div_value` times narrower than that of the one before.
    """

    def __init__(
        self, in_features: int, n_classes: int, cutoffs: Sequence[int], div_value: float = 4.0,
        head_bias: bool = False, device: DeviceLike = None, dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        if len(self.cutoffs) < 2 or any(a >= b or b % 1 for a, b in itertools.pairwise([0, *self.cutoffs])):
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs are {self.cutoffs[:-1]}; "
                f"pass one or more increasing ints from 1 to {n_classes - 1}"
            )
        self.in_features, self.n_classes, self.div_value, self.head_bias = in_features, n_classes, div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (start, stop) in enumerate(itertools.pairwise(self.cutoffs), 1):
            sizes = in_features, int(in_features // div_value**depth), stop - start
            self.tail.append(Sequential(*[Linear(m, n, False, device, dtype) for m, n in itertools.pairwise(sizes)]))

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """The log probability of each target as `output`, and minus their mean as `loss`."""
        name = type(self).__name__
        if require_tensor(name, input_).ndim not in (1, 2) or input_.shape[:-1] != require_tensor(name, target_).shape:
            raise RuntimeError(
                f"{name}: expected an input (N, F) with a target (N), or (F) with a 0-d target, "
                f"but got {list(input_.shape)} and {list(target_.shape)}"
            )
        x, target = input_.reshape(target_.numel(), input_.shape[-1]), target_.reshape(-1)
        if len(stray := target[(target < 0) | (target >= self.n_classes)]):
            raise RuntimeError(f"{name}: target {stray[0].item()} is out of range; use 0 to {self.n_classes - 1}")
        in_head, losses = target, x.new_zeros(len(x))
        for number, (cluster, (start, stop)) in enumerate(zip(self.tail, itertools.pairwise(self.cutoffs))):
            if len(rows := ((target >= start) & (target < stop)).nonzero()[:, 0]):
                in_head = in_head.index_fill(0, rows, self.shortlist_size + number)
                within = F.cross_entropy(cluster(x[rows]), target[rows] - start, reduction="none")
                losses = losses.index_copy(0, rows, within)
        losses = losses + F.cross_entropy(self.head(x), in_head, reduction="none")
        return _ASMoutput(-losses.view(target_.shape), losses.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log probability of every class."""
        frequent, *shares = self.head(input).log_softmax(-1).split([self.shortlist_size, *[1] * self.n_clusters], -1)
        return cat([frequent, *[tail(input).log_softmax(-1) + share for tail, share in zip(self.tail, shares)]], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class. The clusters are scored only for the examples in which one of them leads."""
        best = self.head(input).argmax(-1)
        if (rare := best >= self.shortlist_size).any():
            best[rare] = self.log_prob(input[rare]).argmax(-1)
        return best
