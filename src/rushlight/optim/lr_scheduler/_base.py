"""`LRScheduler`. Schedulers keep PyTorch's attribute names, which are the keys of their state dicts."""

from __future__ import annotations

import math
import types
import warnings
from collections.abc import Iterable, Sequence
from typing import TypeVar, cast

from ...core.tensor import Tensor
from ..optimizer import Optimizer, StateDict

_Value = TypeVar("_Value")


class LRScheduler:
    """The base of all schedulers. A subclass defines `get_lr`, from `last_epoch` and `base_lrs` or the current rates.

    To resume, load its state dict and the optimizer's, or pass the number of the `last_epoch` that was done.
    """

    _is_initial = False  # true during the step that the constructor takes
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for group, rate in zip(optimizer.param_groups, self._of_groups()):
            if last_epoch == -1:
                group.setdefault("initial_lr", rate)
            elif "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: last_epoch is {last_epoch}, but a group has no 'initial_lr'; load the "
                    "optimizer's state dict first, or pass last_epoch=-1"
                )
        self.base_lrs, self.last_epoch = self._of_groups("initial_lr"), last_epoch
        self._initial_step()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__}: got a {type(optimizer).__name__}; pass an Optimizer")
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`. To read the current rates, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} has no get_lr method; define one in the subclass")

    def _get_closed_form_lr(self) -> list[float]:
        """The rates from `base_lrs` alone, for a jump to some epoch."""
        return self.get_lr()

    def get_last_lr(self) -> list[float]:
        """The rate that each group was last given."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Set the rates of the next epoch, or of the one given."""
        if self._step_count == 1 and not _has_stepped(self.optimizer):
            warnings.warn(
                f"{type(self).__name__}: lr_scheduler.step() came before optimizer.step(), which skips the first "
                "rate; call them the other way round",
                stacklevel=2,
            )
        self._step_count += 1
        self._go_to(epoch)

    def _go_to(self, epoch: int | None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        try:
            self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        finally:
            self._get_lr_called_within_step = False

    def _of_groups(self, key: str = "lr") -> list[float]:
        """A setting of each group, as a plain number."""
        return [float(rate) if isinstance(rate := g[key], Tensor) else rate for g in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[float]) -> None:
        groups, rates = self.optimizer.param_groups, list(rates)
        if len(rates) != len(groups):
            raise ValueError(
                f"{type(self).__name__}: got {len(rates)} rates for {len(groups)} parameter groups; "
                "make a new scheduler after add_param_group"
            )
        for group, rate in zip(groups, rates):
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
        self._last_lr = self._of_groups()

    def _per_group(self, role: str, value: _Value | Sequence[_Value]) -> list[_Value]:
        count = len(self.optimizer.param_groups)
        if not isinstance(value, (list, tuple)):
            return [cast(_Value, value)] * count
        self._require(len(value) == count, role, value, f"one value, or one for each of the {count} groups")
        return list(value)

    def _require(self, holds: bool, role: str, value: object, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {role} is {value!r}; pass {wanted}")

    def state_dict(self) -> StateDict:
        """Every attribute but the optimizer."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Go on from what `state_dict` gave. The current rates come with the optimizer's own state dict."""
        vars(self).update(state_dict)


def _has_stepped(optimizer: Optimizer) -> bool:
    return getattr(optimizer, "_opt_called", False) or bool(optimizer.state)


def attributes_of(function: object) -> StateDict | None:
    """What a state dict holds of a callable: the attributes of an object, and nothing of a plain function."""
    return None if isinstance(function, types.FunctionType) or not hasattr(function, "__dict__") else {**vars(function)}


def restore(function: object, attributes: StateDict | None) -> None:
    if attributes:
        vars(function).update(attributes)


def anneal(strategy: str, start: float, end: float, progress: float) -> float:
    """The way from `start` to `end`, along a line or along half a wave of the cosine."""
    if strategy == "linear":
        return start + (end - start) * progress
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2
