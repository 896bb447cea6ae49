"""Adam and its relatives, which step by the average gradient over a measure of its size."""

from __future__ import annotations

import functools
import math

from ..core.fusion import fused_update
from ..core.tensor import Tensor
from ._rule import Rule, average_square, counted, decayed, scalar, stored
from .optimizer import Group, ParamsT, State, StateDict

__all__ = ["Adam", "AdamW", "Adamax", "NAdam", "RAdam", "SparseAdam"]

Betas = tuple[float | Tensor, float | Tensor]


@functools.partial(fused_update, count=3)
def _adam_update(
    param: Tensor, mean: Tensor, square: Tensor, grad: Tensor, peak: Tensor | None, shrink: float | None,
    decay: float | None, beta1: float, beta2: float, root: float, eps: float, rate: float,
) -> tuple[Tensor, ...]:  # fmt: skip
    """One step. `peak` is AMSGrad's."""
    grad = grad if decay is None else grad + param * decay
    if mean.itemsize == 2:  # in a kernel the weight is a tensor, which `lerp` would round to the half type
        mean = mean.float().lerp(grad.float(), 1 - beta1).to(mean.dtype)
    else:
        mean = mean.lerp(grad, 1 - beta1)
    square = square * beta2 + grad * (1 - beta2) * grad
    size = (square if peak is None else peak.clamp_min(square)).sqrt() / root + eps
    return (param if shrink is None else param * shrink) + mean * rate / size, mean, square


class Adam(Rule):
    """Step by the running mean of the gradient over its root mean square; with `amsgrad`, over the largest so far."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 0, amsgrad: bool = False, *, foreach: bool | None = None, maximize: bool = False,
        capturable: bool = False, differentiable: bool = False, fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "exp_avg", "exp_avg_sq", *(["max_exp_avg_sq"] if settings["amsgrad"] else []))

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (beta1, beta2), peak = settings["betas"], state["max_exp_avg_sq"] if settings["amsgrad"] else None
        step, lr, decay = state["step"].item(), float(settings["lr"]), float(settings["weight_decay"])
        decays = (
            (None, None)
            if not decay
            else (1 - lr * decay, None)
            if settings["decoupled_weight_decay"]
            else (None, decay)
        )
        root, rate = math.sqrt(1 - beta2**step), -lr / (1 - beta1**step)  # these undo the averages' start at zero
        averages = state["exp_avg"], state["exp_avg_sq"]
        _adam_update(param, *averages, grad, peak, *decays, beta1, beta2, root, settings["eps"], rate)
        if peak is not None:
            peak.clamp_min_(averages[1])


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly, and stays out of the averages."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 1e-2, amsgrad: bool = False, *, maximize: bool = False, foreach: bool | None = None,
        capturable: bool = False, differentiable: bool = False, fused: bool | None = None,
    ) -> None:  # fmt: skip
        Rule.__init__(self, params, locals() | {"decoupled_weight_decay": True})

    def __setstate__(self, state: StateDict) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # it may come from Adam
            group["decoupled_weight_decay"] = True


class SparseAdam(Rule):
    """Adam for sparse gradients. Only the cells that a gradient stores move, and so do only their averages."""

    _gradients = "sparse"

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        for key in ("lr", "eps"):
            self._require(self.defaults[key] > 0, self.defaults, key, "more than 0")

    def _require_optimizable(self, params: list[Tensor]) -> None:
        super()._require_optimizable(params)
        if any(param.is_sparse or param.is_complex() for param in params):
            raise ValueError("SparseAdam: a parameter is sparse or complex; pass dense real ones")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "exp_avg", "exp_avg_sq")

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (beta1, beta2), (cells, values), step = settings["betas"], stored(grad), state["step"].item()
        state["exp_avg"][cells] = mean = state["exp_avg"][cells].lerp(values, 1 - beta1)
        state["exp_avg_sq"][cells] = square = average_square(state["exp_avg_sq"][cells], values, beta2)
        rate = settings["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
        param[cells] = param[cells].addcdiv(mean, square.sqrt() + settings["eps"], value=-rate)


class Adamax(Rule):
    """Adam that measures the gradient by a decaying maximum."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 2e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 0, foreach: bool | None = None, *, maximize: bool = False, differentiable: bool = False,
        capturable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "exp_avg", "exp_inf")

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (beta1, beta2), grad = settings["betas"], decayed(param, grad, settings)
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        size = state["exp_inf"].mul_(beta2).clamp_min_(grad.abs() + settings["eps"])
        param.addcdiv_(mean, size, value=-settings["lr"] / (1 - beta1 ** state["step"].item()))


class NAdam(Rule):
    """Adam with Nesterov's look ahead, and a momentum that rises at the pace `momentum_decay`."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 2e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 0, momentum_decay: float = 4e-3, decoupled_weight_decay: bool = False, *,
        foreach: bool | None = None, maximize: bool = False, capturable: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "exp_avg", "exp_avg_sq") | {"mu_product": scalar(1)}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (beta1, beta2), lr, step = settings["betas"], settings["lr"], state["step"].item()
        grad = decayed(param, grad, settings)
        now, ahead = (beta1 * (1 - 0.96 ** (t * settings["momentum_decay"]) / 2) for t in (step, step + 1))
        product = state["mu_product"].mul_(now).item()
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        size = (average_square(state["exp_avg_sq"], grad, beta2) / (1 - beta2**step)).sqrt() + settings["eps"]
        param.addcdiv_(grad, size, value=-lr * (1 - now) / (1 - product))
        param.addcdiv_(mean, size, value=-lr * ahead / (1 - product * ahead))


class RAdam(Rule):
    """Adam that trusts the mean square only as far as there are samples behind it, and so needs no warm-up."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-3, betas: Betas = (0.9, 0.999), eps: float = 1e-8,
        weight_decay: float = 0, decoupled_weight_decay: bool = False, *, foreach: bool | None = None,
        maximize: bool = False, capturable: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "exp_avg", "exp_avg_sq")

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (beta1, beta2), step, grad = settings["betas"], state["step"].item(), decayed(param, grad, settings)
        mean, square = state["exp_avg"].lerp_(grad, 1 - beta1), average_square(state["exp_avg_sq"], grad, beta2)
        rate, bias = settings["lr"] / (1 - beta1**step), 1 - beta2**step
        limit = 2 / (1 - beta2) - 1
        samples = limit - 2 * step * beta2**step / bias
        if samples <= 5:
            param.add_(mean, alpha=-rate)
        else:
            trust = (samples - 4) * (samples - 2) * limit / ((limit - 4) * (limit - 2) * samples)
            param.addcdiv_(mean, square.sqrt() + settings["eps"], value=-rate * math.sqrt(trust * bias))
