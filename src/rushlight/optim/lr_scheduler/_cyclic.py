"""Schedules that fall and rise."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from ..optimizer import Optimizer, StateDict
from ._base import LRScheduler, anneal, attributes_of, restore

PerGroup = float | Sequence[float]


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` along a cosine in `T_max` epochs. After that it rises again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._of_groups()
        # From the current rates, so that other schedulers can act on them too.
        before, now = (anneal("cos", 1, 0, epoch / self.T_max) for epoch in (self.last_epoch - 1, self.last_epoch))
        if before == 0:
            return [rate + (base - self.eta_min) * now for rate, base in zip(self._of_groups(), self.base_lrs)]
        return [self.eta_min + (rate - self.eta_min) * now / before for rate in self._of_groups()]

    def _get_closed_form_lr(self) -> list[float]:
        return [anneal("cos", base, self.eta_min, self.last_epoch / self.T_max) for base in self.base_lrs]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lower the rate along a cosine in `T_0` epochs, and start again, each time for `T_mult` times as long."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        for role, value in (("T_0", T_0), ("T_mult", T_mult)):
            self._require(isinstance(value, int) and value > 0, role, value, "a positive integer")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [anneal("cos", base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Set the rates of the next epoch, or of the one given, which may be a fraction."""
        self._go_to(epoch)

    def _go_to(self, epoch: float | None) -> None:
        if epoch is None:
            self.T_cur += 1
        else:
            self._require(epoch >= 0, "epoch", epoch, "0 or more")
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        super()._go_to(None if epoch is None else math.floor(epoch))


class _WithMomentum(LRScheduler):
    """A schedule that can move the momentum, or Adam's first beta, against the rate."""

    def _prepare(self, optimizer: Optimizer, cycle_momentum: bool) -> None:
        self._attach(optimizer)
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.use_beta1 = "betas" in optimizer.defaults
            has_momentum = self.use_beta1 or "momentum" in optimizer.defaults
            self._require(has_momentum, "cycle_momentum", True, f"False, as {type(optimizer).__name__} has no momentum")

    def _store(self, **columns: list[float]) -> None:
        for key, values in columns.items():
            for group, value in zip(self.optimizer.param_groups, values):
                group[key] = value

    def _set_momenta(self, momenta: Iterable[float]) -> None:
        for group, momentum in zip(self.optimizer.param_groups, momenta):
            group.update({"betas": (momentum, *group["betas"][1:])} if self.use_beta1 else {"momentum": momentum})


class CyclicLR(_WithMomentum):
    """Move the rate from `base_lr` to `max_lr` and back, again and again, with one `step` for each batch.

    The peaks stay level ("triangular"), halve each cycle ("triangular2"), fall by `gamma` each step ("exp_range"), or
    follow `scale_fn` of the cycle or of the step, as `scale_mode` says.
    """

    def __init__(
        self, optimizer: Optimizer, base_lr: PerGroup, max_lr: PerGroup, step_size_up: int = 2000,
        step_size_down: int | None = None, mode: str = "triangular", gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None, scale_mode: str = "cycle", cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8, max_momentum: PerGroup = 0.9, last_epoch: int = -1,
    ) -> None:  # fmt: skip
        self._prepare(optimizer, cycle_momentum)
        if scale_fn is None:
            modes = ("triangular", "triangular2", "exp_range")
            self._require(mode in modes, "mode", mode, f"one of {modes}, or a scale_fn")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self.scale_mode, self._scale_fn_custom = mode, gamma, scale_mode, scale_fn
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size
        base_lrs: list[float] = self._per_group("base_lr", base_lr)
        self.max_lrs: list[float] = self._per_group("max_lr", max_lr)
        if cycle_momentum:
            self.base_momentums: list[float] = self._per_group("base_momentum", base_momentum)
            self.max_momentums: list[float] = self._per_group("max_momentum", max_momentum)
            self._store(max_momentum=self.max_momentums, base_momentum=self.base_momentums)
        if last_epoch == -1:
            self._set_rates(base_lrs)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """The height of the peak at a cycle or a step, as a share of the full one."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        return self.gamma**x if self.mode == "exp_range" else 0.5 ** (x - 1) if self.mode == "triangular2" else 1

    def get_lr(self) -> list[float]:
        done, x = divmod(self.last_epoch / self.total_size, 1)
        height = x / self.step_ratio if x < self.step_ratio else (1 - x) / (1 - self.step_ratio)
        height *= self.scale_fn(int(done) + 1 if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            ranges = zip(self.max_momentums, self.base_momentums)
            self._set_momenta(anneal("linear", high, low, height) for high, low in ranges)
        return [anneal("linear", low, high, height) for low, high in zip(self.base_lrs, self.max_lrs)]

    def state_dict(self) -> StateDict:
        return super().state_dict() | {"_scale_fn_custom": attributes_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: StateDict) -> None:
        restore(self._scale_fn_custom, state_dict.get("_scale_fn_custom"))
        super().load_state_dict(state_dict | {"_scale_fn_custom": self._scale_fn_custom})


class OneCycleLR(_WithMomentum):
    """Raise the rate from `max_lr / div_factor` to `max_lr`, then lower it to `final_div_factor` below its start.

    Call `step` for each batch. The rise takes the share `pct_start` of them; `three_phase` mirrors it first.
    """

    def __init__(
        self, optimizer: Optimizer, max_lr: PerGroup, total_steps: int | None = None, epochs: int | None = None,
        steps_per_epoch: int | None = None, pct_start: float = 0.3, anneal_strategy: str = "cos",
        cycle_momentum: bool = True, base_momentum: PerGroup = 0.85, max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0, final_div_factor: float = 1e4, three_phase: bool = False, last_epoch: int = -1,
    ) -> None:  # fmt: skip
        self._prepare(optimizer, cycle_momentum)
        total = max(epochs or 0, 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        wanted = "a positive integer, or both epochs and steps_per_epoch"
        self._require(isinstance(total, int) and total > 0, "total_steps", total_steps, wanted)
        self._require(0 <= pct_start <= 1, "pct_start", pct_start, "a number in [0, 1]")
        self._require(anneal_strategy in ("cos", "linear"), "anneal_strategy", anneal_strategy, '"cos" or "linear"')
        self.total_steps, self._anneal_func_type = total, anneal_strategy
        # The corners of the schedule: a step, and the keys under which a group has its rate and momentum there.
        peak = pct_start * total - 1
        corners = [(0.0, "initial_lr", "max_momentum"), (peak, "max_lr", "base_momentum")]
        corners += [(2 * peak, "initial_lr", "max_momentum")] * three_phase + [(total - 1, "min_lr", "max_momentum")]
        self._schedule_phases: list[StateDict] = [
            {"end_step": b[0], "start_lr": a[1], "end_lr": b[1], "start_momentum": a[2], "end_momentum": b[2]}
            for a, b in itertools.pairwise(corners)
        ]
        peaks: list[float] = self._per_group("max_lr", max_lr)
        highs: list[float] = self._per_group("max_momentum", max_momentum)
        lows: list[float] = self._per_group("base_momentum", base_momentum)
        if last_epoch == -1:
            starts = [rate / div_factor for rate in peaks]
            self._store(initial_lr=starts, max_lr=peaks, min_lr=[rate / final_div_factor for rate in starts])
            if cycle_momentum:
                self._store(max_momentum=highs, base_momentum=lows)
        super().__init__(optimizer, last_epoch)

    def _annealed(self, what: str) -> list[float]:
        phases, step = self._schedule_phases, self.last_epoch
        at = next((i for i, phase in enumerate(phases) if step <= phase["end_step"]), len(phases) - 1)
        start, end = phases[at - 1]["end_step"] if at else 0, phases[at]["end_step"]
        progress = (step - start) / (end - start) if end != start else 1
        ends = zip(self._of_groups(phases[at][f"start_{what}"]), self._of_groups(phases[at][f"end_{what}"]))
        return [anneal(self._anneal_func_type, first, last, progress) for first, last in ends]

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(f"OneCycleLR: step {self.last_epoch} is past the end, {self.total_steps}; plan more steps")
        if self.cycle_momentum:
            self._set_momenta(self._annealed("momentum"))
        return self._annealed("lr")
