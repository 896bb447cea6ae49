"""The optimizers before Adam that give each element a rate of its own."""

from __future__ import annotations

from ..core.tensor import Tensor
from ._rule import Rule, average_square, counted, decayed, filled, stored
from .optimizer import Group, ParamsT, State

__all__ = ["Adadelta", "Adagrad", "RMSprop", "Rprop"]


class Adagrad(Rule):
    """Step by the gradient over the root of the sum of all its squares so far."""

    _gradients = "either"

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-2, lr_decay: float = 0, weight_decay: float = 0,
        initial_accumulator_value: float = 0, eps: float = 1e-10, foreach: bool | None = None, *,
        maximize: bool = False, differentiable: bool = False, fused: bool | None = None,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        for group in self.param_groups:  # PyTorch's Adagrad has its state from the start
            self.state.update({param: self._new_state(param, group) for param in group["params"]})

    def share_memory(self) -> None:
        """Move the sums to memory that other processes can share."""
        for state in self.state.values():
            state["sum"].share_memory_()

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param) | {"sum": filled(param, settings["initial_accumulator_value"])}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        grad = decayed(param, grad, settings)
        rate = settings["lr"] / (1 + (state["step"].item() - 1) * settings["lr_decay"])
        if grad.is_sparse:
            cells, values = stored(grad)
            state["sum"][cells] = total = state["sum"][cells].addcmul(values, values)
            param[cells] = param[cells].addcdiv(values, total.sqrt() + settings["eps"], value=-rate)
        else:
            param.addcdiv_(grad, state["sum"].addcmul_(grad, grad).sqrt() + settings["eps"], value=-rate)


class RMSprop(Rule):
    """Step by the gradient over its running root mean square or, if `centered`, over its standard deviation."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-2, alpha: float = 0.99, eps: float = 1e-8,
        weight_decay: float = 0, momentum: float = 0, centered: bool = False, capturable: bool = False,
        foreach: bool | None = None, maximize: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        self._require(alpha >= 0, self.defaults, "alpha", "0 or more")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        optional = {"momentum_buffer": settings["momentum"], "grad_avg": settings["centered"]}
        return counted(param, "square_avg", *[name for name, wanted in optional.items() if wanted])

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        grad = decayed(param, grad, settings)
        square = average_square(state["square_avg"], grad, settings["alpha"])
        if settings["centered"]:
            mean = state["grad_avg"].lerp_(grad, 1 - settings["alpha"])
            square = square.addcmul(mean, mean, value=-1)
        size = square.sqrt() + settings["eps"]
        if settings["momentum"]:
            param.add_(state["momentum_buffer"].mul_(settings["momentum"]).addcdiv_(grad, size), alpha=-settings["lr"])
        else:
            param.addcdiv_(grad, size, value=-settings["lr"])


class Adadelta(Rule):
    """RMSprop whose rate is the running root mean square of its own steps."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1.0, rho: float = 0.9, eps: float = 1e-6, weight_decay: float = 0,
        foreach: bool | None = None, *, capturable: bool = False, maximize: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        self._require(rho <= 1, self.defaults, "rho", "a number in [0, 1]")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "square_avg", "acc_delta")

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        rho, eps, grad = settings["rho"], settings["eps"], decayed(param, grad, settings)
        size = (average_square(state["square_avg"], grad, rho) + eps).sqrt()
        delta = (state["acc_delta"] + eps).sqrt() / size * grad
        average_square(state["acc_delta"], delta, rho)
        param.add_(delta, alpha=-settings["lr"])


class Rprop(Rule):
    """Step by the gradient's sign alone. A step grows by `etas[1]` while the sign holds, and shrinks when it flips."""

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-2, etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50), *, capturable: bool = False, foreach: bool | None = None,
        maximize: bool = False, differentiable: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        self._require(0 < etas[0] < 1 < etas[1], self.defaults, "etas", "a number in (0, 1) and one above 1")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return counted(param, "prev") | {"step_size": filled(param, settings["lr"])}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (shrink, grow), trend, size = settings["etas"], grad * state["prev"], state["step_size"]
        factor = filled(grad, 1).masked_fill_(trend > 0, grow).masked_fill_(trend < 0, shrink)
        size.mul_(factor).clamp_(*settings["step_sizes"])
        grad = grad.masked_fill(trend < 0, 0)  # an element that overshot rests for a step
        param.addcmul_(grad.sign(), size, value=-1)
        state["prev"].copy_(grad)
