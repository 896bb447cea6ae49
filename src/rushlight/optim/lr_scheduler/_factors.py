"""Schedules that multiply the rate by a factor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ..optimizer import Optimizer, StateDict
from ._base import LRScheduler, attributes_of, restore

Factor = Callable[[int], float]


class _Scaling(LRScheduler):
    """Each step multiplies the current rate, so several of these can act on one optimizer."""

    _jumps = False  # as in PyTorch, a jump is made even on resuming, while a gradual change is taken as made already

    def _factor(self, epoch: int) -> float:
        """The rate of an epoch over the base rate."""
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        """The rate of an epoch over that of the one before."""
        before = self._factor(epoch - 1)
        return self._factor(epoch) / before if before else 1

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return [rate * self._factor(0) for rate in self._of_groups()]
        change = 1 if self._is_initial and not self._jumps else self._change(self.last_epoch)
        return [rate * change for rate in self._of_groups()]

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_Scaling):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    _jumps = True

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self._require(step_size > 0, "step_size", step_size, "1 or more")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return 1 if epoch % self.step_size else self.gamma


class MultiStepLR(_Scaling):
    """Multiply the rate by `gamma` at each of the `milestones`."""

    _jumps = True

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for milestone, count in self.milestones.items() if milestone <= epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_Scaling):
    """Multiply the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change(self, epoch: int) -> float:
        return self.gamma


class ConstantLR(_Scaling):
    """Hold the rate at `factor` times itself for the first `total_iters` epochs."""

    _jumps = True

    def __init__(self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1) -> None:
        self._require(0 <= factor <= 1, "factor", factor, "a number in [0, 1]")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def get_lr(self) -> list[float]:
        is_leaving_zero = self.factor == 0 and self.last_epoch == self.total_iters  # which no multiple can
        return self._get_closed_form_lr() if is_leaving_zero else super().get_lr()


class LinearLR(_Scaling):
    """Scale the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` even steps."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0, total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:  # fmt: skip
        self._require(0 < start_factor <= 1, "start_factor", start_factor, "a number in (0, 1]")
        self._require(0 <= end_factor <= 1, "end_factor", end_factor, "a number in [0, 1]")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        if epoch >= self.total_iters:
            return self.end_factor
        return self.start_factor + (self.end_factor - self.start_factor) * epoch / self.total_iters


class PolynomialLR(_Scaling):
    """Scale the rate by `(1 - epoch / total_iters) ** power`, down to zero."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self._require(total_iters > 0, "total_iters", total_iters, "1 or more")
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return (1 - min(epoch / self.total_iters, 1)) ** self.power


class _ByFunction(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1) -> None:
        self._attach(optimizer)
        self.lr_lambdas: list[Factor] = self._per_group("lr_lambda", lr_lambda)
        self._require(all(map(callable, self.lr_lambdas)), "lr_lambda", lr_lambda, "a function of the epoch")
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"lr_lambdas": [attributes_of(function) for function in self.lr_lambdas]}

    def load_state_dict(self, state_dict: StateDict) -> None:
        for function, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"]):
            restore(function, attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


class LambdaLR(_ByFunction):
    """Set the rate to the base rate times `lr_lambda(epoch)`. Each group may have its own function."""

    def get_lr(self) -> list[float]:
        return [base * factor(self.last_epoch) for base, factor in zip(self.base_lrs, self.lr_lambdas)]


class MultiplicativeLR(_ByFunction):
    """Multiply the rate by `lr_lambda(epoch)` every epoch. Each group may have its own function."""

    def get_lr(self) -> list[float]:
        if self._is_initial or self.last_epoch == 0:
            return self._of_groups()
        return [rate * factor(self.last_epoch) for rate, factor in zip(self._of_groups(), self.lr_lambdas)]
