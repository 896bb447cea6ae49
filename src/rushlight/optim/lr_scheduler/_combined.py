"""Schedules made of others."""

from __future__ import annotations

import bisect
import warnings
from collections.abc import Sequence

from ..optimizer import Optimizer, StateDict
from ._base import LRScheduler
from ._plateau import ReduceLROnPlateau


class _Combined(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        self._require(len(schedulers) > 0, "schedulers", schedulers, "at least one")
        self._attach(optimizer or schedulers[0].optimizer)
        for each in schedulers:
            fits = not isinstance(each, ReduceLROnPlateau) and each.optimizer is self.optimizer
            self._require(fits, "a scheduler", each, "schedulers of the same optimizer that need no metric")
        self._schedulers, self._last_lr = list(schedulers), self._of_groups()

    def step(self) -> None:  # type: ignore[override]
        """Set the rates of the next epoch."""
        self._go_to(None)

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"_schedulers": [each.state_dict() for each in self._schedulers]}

    def load_state_dict(self, state_dict: StateDict) -> None:
        saved, count = state_dict["_schedulers"], len(self._schedulers)
        self._require(len(saved) == count, "the number of saved schedulers", len(saved), f"the state of {count}")
        for each, state in zip(self._schedulers, saved):
            each.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


def _rewind(scheduler: LRScheduler) -> None:
    """Take back the step that a scheduler's constructor took."""
    if isinstance(scheduler, _Combined):
        for each in scheduler._schedulers:
            _rewind(each)
    else:
        scheduler.last_epoch -= 1


class ChainedScheduler(_Combined):
    """Step all the schedulers at each step, so that their factors multiply."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        super().__init__(optimizer, schedulers)

    def _initial_step(self) -> None:
        for each in self._schedulers:
            each._initial_step()
        self._last_lr = self._of_groups()

    def _go_to(self, epoch: int | None) -> None:
        if epoch is None:
            for each in self._schedulers:
                each.step()
            self._last_lr = self._of_groups()
        else:  # its turn in a SequentialLR has come
            self._set_rates(self._of_groups("initial_lr"))
            self._initial_step()


class SequentialLR(_Combined):
    """Use one scheduler after another. At each of the `milestones` the next one starts, from its own epoch 0."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        super().__init__(optimizer, schedulers)
        self._require(len(milestones) == len(schedulers) - 1, "milestones", milestones, "one fewer than schedulers")
        self._milestones, self.last_epoch = milestones, 0
        self._set_rates(self._of_groups("initial_lr"))
        _rewind(self)
        self._initial_step()
        if last_epoch != -1:  # a scheduler may build on the rates before, so all the epochs are replayed
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*came before optimizer.step")
                for epoch in range(last_epoch + 2):
                    self._go_to(epoch)

    def _initial_step(self) -> None:
        self._schedulers[bisect.bisect_right(self._milestones, 0)]._initial_step()
        self._last_lr = self._of_groups()

    def _go_to(self, epoch: int | None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        current = self._schedulers[bisect.bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in (0, *self._milestones):
            current._go_to(0)
        else:
            current.step()
        self._last_lr = self._of_groups()
