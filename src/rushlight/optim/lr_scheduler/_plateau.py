"""The schedule that watches a metric."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import SupportsFloat

from ..optimizer import Optimizer
from ._base import LRScheduler


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` when a metric has not beaten its best by `threshold` for over `patience` epochs.

    It then waits `cooldown` epochs. A rate never falls below `min_lr`, nor by less than `eps`.
    """

    def __init__(
        self, optimizer: Optimizer, mode: str = "min", factor: float = 0.1, patience: int = 10, threshold: float = 1e-4,
        threshold_mode: str = "rel", cooldown: int = 0, min_lr: float | Sequence[float] = 0, eps: float = 1e-8,
    ) -> None:  # fmt: skip
        self._attach(optimizer)
        self._require(factor < 1, "factor", factor, "a number below 1")
        self._require(mode in ("min", "max"), "mode", mode, '"min" or "max"')
        self._require(threshold_mode in ("rel", "abs"), "threshold_mode", threshold_mode, '"rel" or "abs"')
        self.mode, self.factor, self.patience, self.cooldown, self.eps = mode, factor, patience, cooldown, eps
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.min_lrs: list[float] = self._per_group("min_lr", min_lr)
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch, self._last_lr = 0, self._of_groups()
        self._reset()

    def _reset(self) -> None:
        """Forget the metrics so far. Programs call this, and override `_reduce_lr`, by PyTorch's names."""
        self.best, self.cooldown_counter, self.num_bad_epochs = self.mode_worse, 0, 0

    def _reduce_lr(self, epoch: int) -> None:
        rates = self._of_groups()
        if len(self.min_lrs) != len(rates):  # a group was added
            floors = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = self._per_group("min_lr", floors)
        lowered = [max(rate * self.factor, floor) for rate, floor in zip(rates, self.min_lrs)]
        self._set_rates(new if old - new > self.eps else old for old, new in zip(rates, lowered))

    @property
    def in_cooldown(self) -> bool:
        """Whether the rate fell too recently for bad epochs to count."""
        return self.cooldown_counter > 0

    def _is_better(self, value: float, best: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = best * (1 + margin) if self.threshold_mode == "rel" else best + margin
        return value < bar if self.mode == "min" else value > bar

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take one epoch's metric, such as the validation loss."""
        value = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(value, self.best):
            self.best, self.num_bad_epochs = value, 0
        if self.in_cooldown:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self._reduce_lr(self.last_epoch)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._last_lr = self._of_groups()
