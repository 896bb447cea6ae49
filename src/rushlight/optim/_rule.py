"""What the optimizers share that update each parameter by itself."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from ..autograd.modes import enable_grad, set_grad_enabled
from ..core import dtypes
from ..core.attributes import CPU, strided
from ..core.tensor import Tensor
from ..ops.complex import view_as_real
from ..ops.create import scalar_tensor
from ..ops.like import full_like, zeros_like
from .optimizer import Group, Optimizer, ParamsT, State, StateDict

_NON_NEGATIVE = (
    "lr", "eps", "weight_decay", "momentum", "lr_decay", "momentum_decay", "initial_accumulator_value", "rho",
)  # fmt: skip
_COUNTERS = ("step", "eta", "mu", "mu_product")


class Rule(Optimizer):
    """A subclass says what a parameter's state starts as, and how one gradient changes both.

    Its settings are the arguments of its constructor, which hands them over as `locals()`. Among them, `foreach`,
    `fused` and `capturable` choose between PyTorch's implementations of a rule. Here there is one, which serves all.
    """

    _complex: ClassVar[Literal["as pairs", "as is", "refused"]] = "as pairs"
    _counts_steps = True
    _gradients: ClassVar[Literal["dense", "sparse", "either"]] = "dense"

    def __init__(self, params: ParamsT, arguments: Group) -> None:
        self.defaults = {key: value for key, value in arguments.items() if key not in ("self", "params", "__class__")}
        self._check_settings(self._numbers(self.defaults))
        super().__init__(params, self.defaults)

    def _new_state(self, param: Tensor, settings: Group) -> State:
        raise NotImplementedError

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        """Change `param` and `state` in place, and never `grad`. A "step" in the state counts this one already."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # whatever the closure returns
        """Update each parameter that has a gradient. A `closure` runs first, and its result is returned."""
        with enable_grad():
            loss = None if closure is None else closure()
        for settings, pairs in [(self._numbers(group), self._with_gradients(group)) for group in self.param_groups]:
            with set_grad_enabled(bool(settings.get("differentiable"))):
                for param, grad in pairs:
                    self._step_one(param, -grad if settings.get("maximize") else grad, settings)
        return loss

    def _with_gradients(self, group: Group) -> list[tuple[Tensor, Tensor]]:
        """Gradients that the rule cannot take are refused here, before any parameter has changed."""
        name, pairs = type(self).__name__, [(p, grad) for p in group["params"] if (grad := p.grad) is not None]
        for param, grad in pairs:
            if grad._family.trace is None or grad.layout is strided:
                if self._gradients == "sparse":
                    raise RuntimeError(f"{name}: the gradient of shape {list(grad.shape)} is dense; use Adam for it")
            elif self._gradients == "dense":
                raise RuntimeError(f"{name}: does not support sparse gradients; use SparseAdam, Adagrad or SGD")
            elif group.get("weight_decay") and param.layout is strided:
                raise RuntimeError(f"{name}: weight_decay would make a sparse gradient dense; pass 0 for its parameter")
        return pairs

    def _step_one(self, param: Tensor, grad: Tensor, settings: Group) -> None:
        state = self.state.get(param) or self._new_state(param, settings)
        if state:
            self.state[param] = state
        if settings.get("differentiable"):  # the graph of the last step has saved the old values
            state.update({key: value.clone() for key, value in state.items() if isinstance(value, Tensor)})
        if self._counts_steps:
            state["step"].add_(1)
        if self._complex == "as pairs" and param.is_complex():
            param, grad = view_as_real(param), view_as_real(grad.to_dense() if grad.is_sparse else grad)
            state = {key: view_as_real(value) if value.is_complex() else value for key, value in state.items()}
        self._update(param, grad, state, settings)

    def _numbers(self, group: Group) -> Group:
        """The settings of a group, with numbers in place of tensors. What else a program keeps there is left alone."""
        return {key: self._number(key, value) if key in self.defaults else value for key, value in group.items()}

    def _number(self, key: str, value: object) -> object:
        if isinstance(value, Tensor):
            if value.numel() != 1 or value.requires_grad:
                raise ValueError(f"{type(self).__name__}: {key} is {value}; pass one number that needs no gradient")
            return value.item()
        return tuple(self._number(key, each) for each in value) if isinstance(value, (tuple, list)) else value

    def _require(self, holds: bool, settings: Group, key: str, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {key} is {settings[key]!r}; pass {wanted}")

    def _check_settings(self, settings: Group) -> None:
        for key in _NON_NEGATIVE:
            values = value if isinstance(value := settings.get(key, 0), tuple) else (value,)
            self._require(all(each is None or each >= 0 for each in values), settings, key, "0 or more")
        betas = settings.get("betas", (0, 0))
        self._require(len(betas) == 2 and all(0 <= b < 1 for b in betas), settings, "betas", "two numbers in [0, 1)")
        for key in ("foreach", "differentiable"):
            if settings.get("fused") and settings[key]:
                raise RuntimeError(f"{type(self).__name__}: fused and {key} exclude each other; pass one of them")

    def _require_optimizable(self, params: list[Tensor]) -> None:
        super()._require_optimizable(params)
        if self._complex == "refused" and any(param.is_complex() for param in params):
            raise RuntimeError(f"{type(self).__name__}: cannot optimize complex parameters; use AdamW for them")

    def __setstate__(self, state: StateDict) -> None:
        # What an old PyTorch saved lacks the newer settings, and has plain numbers for its counters.
        super().__setstate__(state)
        options = inspect.signature(type(self)).parameters.values()
        newer = {each.name: each.default for each in options if each.default is not each.empty}
        self.defaults = newer | vars(self).get("defaults", {})
        for group in self.param_groups:
            group.update({key: default for key, default in self.defaults.items() if key not in group})
        for param, own in self.state.items() if self._counts_steps else ():
            if isinstance(param, Tensor):
                own.update({key: scalar(own[key]) for key in _COUNTERS if isinstance(own.get(key), (int, float))})


def scalar(value: float) -> Tensor:
    """A number in the state. It is never in half precision, where a count would stop at 256 or 2048."""
    wide = dtypes.get_default_dtype() is dtypes.float64
    return scalar_tensor(float(value), dtype=dtypes.float64 if wide else dtypes.float32, device=CPU)


def counted(param: Tensor, *names: str) -> State:
    """A new state: a count of steps, and zeros like the parameter under each name."""
    return {"step": scalar(0), **{name: zeros_like(param) for name in names}}


def filled(param: Tensor, value: float) -> Tensor:
    """A tensor like the parameter, with `value` in both parts of a complex number."""
    return full_like(param, complex(value, value) if param.is_complex() else value)


def decayed(param: Tensor, grad: Tensor, settings: Group) -> Tensor:
    """The gradient with weight decay. Decoupled decay shrinks the parameter instead."""
    if not (decay := settings["weight_decay"]):
        return grad
    if settings.get("decoupled_weight_decay"):
        param.mul_(1 - settings["lr"] * decay)
        return grad
    return grad.add(param, alpha=decay)


def stored(grad: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
    """An index for the distinct cells of a sparse gradient, and their values."""
    grad = grad.coalesce()
    return grad.indices().unbind(), grad.values()


def average_square(average: Tensor, x: Tensor, keep: float) -> Tensor:
    """Move a running average towards `x * x`, in place."""
    return average.mul_(keep).addcmul_(x, x, value=1 - keep)
