"""Stochastic gradient descent, plain and averaged."""

from __future__ import annotations

from ..core.tensor import Tensor
from ._rule import Rule, counted, decayed, scalar, stored
from .optimizer import Group, ParamsT, State

__all__ = ["ASGD", "SGD"]


class SGD(Rule):
    """Step against the gradient or, with `momentum`, against a decaying sum of gradients.

    >>> x = torch.tensor(1.0, requires_grad=True)
    >>> (x * x).backward()
    >>> torch.optim.SGD([x], lr=0.25).step()
    >>> x
    tensor(0.5000, requires_grad=True)
    """

    _complex, _counts_steps = "as is", False
    _gradients = "either"

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-3, momentum: float = 0, dampening: float = 0,
        weight_decay: float | Tensor = 0, nesterov: bool = False, *, maximize: bool = False,
        foreach: bool | None = None, differentiable: bool = False, fused: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        if nesterov and (not momentum or dampening):
            raise ValueError(f"SGD: nesterov needs momentum and no dampening, not {momentum} and {dampening}")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return {"momentum_buffer": None} if settings["momentum"] else {}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        grad = decayed(param, grad, settings)
        if momentum := settings["momentum"]:
            if (velocity := state.get("momentum_buffer")) is None:
                velocity = state["momentum_buffer"] = grad.clone()
            elif velocity.is_sparse:  # merged, or it would grow with each step
                velocity = (velocity * momentum).add(grad, alpha=1 - settings["dampening"])
                velocity = state["momentum_buffer"] = velocity.coalesce() if velocity.is_sparse else velocity
            else:
                velocity.mul_(momentum).add_(grad, alpha=1 - settings["dampening"])
            grad = grad.add(velocity, alpha=momentum) if settings["nesterov"] else velocity
        if grad.is_sparse and not param.is_sparse:  # the work follows the entries
            cells, values = stored(grad)
            param[cells] = param[cells].add(values, alpha=-settings["lr"])
        else:
            param.add_(grad, alpha=-settings["lr"])


class ASGD(Rule):
    """SGD with a falling rate, which keeps the average of each parameter from step `t0` on in its state "ax"."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-2, lambd: float = 1e-4, alpha: float = 0.75, t0: float = 1e6,
        weight_decay: float = 0, foreach: bool | None = None, maximize: bool = False, differentiable: bool = False,
        capturable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "ax") | {"eta": scalar(settings["lr"]), "mu": scalar(1)}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        lr, lambd, step, rate = settings["lr"], settings["lambd"], state["step"].item(), state["eta"].item()
        grad = decayed(param, grad, settings)
        param.mul_(1 - lambd * rate).add_(grad, alpha=-rate)
        state["ax"].lerp_(param, state["mu"].item())
        state["eta"].fill_(lr / (1 + lambd * lr * step) ** settings["alpha"])
        state["mu"].fill_(1 / max(1, step - settings["t0"]))
