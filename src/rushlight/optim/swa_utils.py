"""Averaging a model's weights over training: evenly (SWA), or with exponential decay (EMA)."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..autograd.modes import no_grad
from ..core import dtypes
from ..core.attributes import DeviceLike, require_cpu
from ..core.tensor import Tensor
from ..nn.modules.module import Module
from ..ops.create import zeros
from .lr_scheduler._base import LRScheduler, anneal
from .optimizer import Optimizer

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn", "get_swa_multi_avg_fn",
    "update_bn",
]  # fmt: skip

Average = Callable[[Tensor, Tensor, Tensor], Tensor]  # (the average so far, the new value, how many came before)
AverageInPlace = Callable[[Sequence[Tensor], Sequence[Tensor], Tensor], None]


def get_swa_avg_fn() -> Average:
    """An `avg_fn` that weighs all the models alike."""
    return lambda average, new, count: average + (new - average) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` that keeps the share `decay` of the average at each update."""
    if not 0 <= decay <= 1:
        raise ValueError(f"get_ema_avg_fn: decay is {decay}; pass a number in [0, 1]")
    return lambda average, new, count: decay * average + (1 - decay) * new


def _in_place(avg_fn: Average) -> AverageInPlace:
    @no_grad()
    def update(averages: Sequence[Tensor], values: Sequence[Tensor], count: Tensor) -> None:
        for average, new in zip(averages, values):
            average.copy_(avg_fn(average, new, count))

    return update


def get_swa_multi_avg_fn() -> AverageInPlace:
    """`get_swa_avg_fn` as a `multi_avg_fn`, which updates a list of tensors in place."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageInPlace:
    """`get_ema_avg_fn` as a `multi_avg_fn`, which updates a list of tensors in place."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of a model that holds the average of its parameters. Buffers are averaged too, or else copied."""

    n_averaged: Tensor

    def __init__(
        self, model: Module, device: DeviceLike = None, avg_fn: Average | None = None,
        multi_avg_fn: AverageInPlace | None = None, use_buffers: bool = False,
    ) -> None:  # fmt: skip
        super().__init__()
        if avg_fn and multi_avg_fn:
            raise AssertionError("AveragedModel: got both avg_fn and multi_avg_fn; pass one of them")
        self.module = copy.deepcopy(model).to(device=device)
        self.register_buffer("n_averaged", zeros((), dtype=dtypes.int64, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: object, **kwargs: object) -> Any:  # whatever the model returns
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take the model's present values into the average."""
        ours, theirs = ([*each.parameters(), *each.buffers()] for each in (self.module, model))
        if [x.shape for x in ours] != [x.shape for x in theirs]:
            raise RuntimeError("update_parameters: the tensors of this model have other shapes; pass the one averaged")
        averaged = 0 if not self.n_averaged else len(ours) if self.use_buffers else len(list(model.parameters()))
        if averaged:
            update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
            update(ours[:averaged], theirs[:averaged], self.n_averaged)
        for mine, new in zip(ours[averaged:], theirs[averaged:]):
            mine.copy_(new)
        self.n_averaged.add_(1)


@no_grad()
def update_bn(loader: Iterable[object], model: Module, device: DeviceLike = None) -> None:
    """Measure the statistics of each batch norm anew, in one pass. A batch is the input, or starts with it."""
    from ..nn.modules.batchnorm import _BatchNorm

    require_cpu("update_bn", device)
    momenta = {module: module.momentum for module in model.modules() if isinstance(module, _BatchNorm)}
    was_training = model.training
    for norm in momenta:
        norm.reset_running_stats()
        norm.momentum = None
    try:
        model.train()
        for batch in loader if momenta else ():
            model(batch[0] if isinstance(batch, (list, tuple)) else batch)
    finally:
        model.train(was_training)
        for norm, momentum in momenta.items():
            norm.momentum = momentum


class SWALR(LRScheduler):
    """Move the rate to `swa_lr` in `anneal_epochs` epochs, and hold it there."""

    def __init__(
        self, optimizer: Optimizer, swa_lr: float | Sequence[float], anneal_epochs: int = 10,
        anneal_strategy: str = "cos", last_epoch: int = -1,
    ) -> None:  # fmt: skip
        self._attach(optimizer)
        self._require(anneal_strategy in ("cos", "linear"), "anneal_strategy", anneal_strategy, '"cos" or "linear"')
        self._require(anneal_epochs >= 0, "anneal_epochs", anneal_epochs, "0 or more")
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        targets: list[float] = self._per_group("swa_lr", swa_lr)
        for group, target in zip(optimizer.param_groups, targets):
            group["swa_lr"] = target
        super().__init__(optimizer, last_epoch)

    def _way_left(self, steps: int) -> float:
        return anneal(self._anneal_strategy, 1, 0, steps / self.anneal_epochs) if steps < self.anneal_epochs else 0

    def get_lr(self) -> list[float]:
        before, now = self._way_left(max(self._step_count - 2, 0)), self._way_left(self._step_count - 1)
        share = now and now / before
        return [target + (rate - target) * share for rate, target in zip(self._of_groups(), self._of_groups("swa_lr"))]
