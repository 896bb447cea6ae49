"""The optimizers that treat a parameter as a matrix."""

from __future__ import annotations

import math

from ..core import dtypes
from ..core.tensor import Tensor
from ..ops.like import zeros_like
from ._rule import Rule, counted
from .optimizer import Group, ParamsT, State

__all__ = ["Adafactor", "Muon"]


def _root_mean_square(x: Tensor) -> float:
    return float(x.norm()) / math.sqrt(x.numel() or 1)


class Adafactor(Rule):
    """RMSprop that keeps only the row and column means of the squares, and steps in proportion to the parameter."""

    _complex = "refused"

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-2, beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3), d: float = 1.0, weight_decay: float = 0.0, *,
        foreach: bool | None = None, maximize: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        self._require(beta2_decay <= 0, self.defaults, "beta2_decay", "0 or less")
        self._require(d >= 1, self.defaults, "d", "1 or more")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        if param.ndim < 2:
            return counted(param, "variance")
        return counted(param) | {"row_var": zeros_like(param[..., :1]), "col_var": zeros_like(param[..., :1, :])}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        (floor, least_scale), lr, step = settings["eps"], settings["lr"], state["step"].item()
        floor = dtypes.finfo(param.dtype).eps if floor is None else floor
        square, weight = grad * grad, step ** settings["beta2_decay"]
        if param.ndim < 2:
            variance = state["variance"].lerp_(square, weight)
        else:
            rows = state["row_var"].lerp_(square.mean(-1, keepdim=True), weight)
            columns = state["col_var"].lerp_(square.mean(-2, keepdim=True), weight)
            variance = rows * columns / rows.mean(-2, keepdim=True).clamp(min=floor)
        direction = grad * variance.clamp(min=floor**2).rsqrt()
        rate = min(lr, step**-0.5) * max(least_scale, _root_mean_square(param))
        rate /= max(1, _root_mean_square(direction) / settings["d"])
        param.mul_(1 - lr * settings["weight_decay"]).add_(direction, alpha=-rate)


def _orthogonalized(matrix: Tensor, coefficients: tuple[float, float, float], steps: int, eps: float) -> Tensor:
    """Push every singular value towards 1, by a polynomial `a s + b s^3 + c s^5`. bfloat16 is precise enough."""
    (a, b, c), is_tall = coefficients, matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if is_tall else matrix).to(dtypes.bfloat16)
    x = x / x.norm().clamp(min=eps)
    for _ in range(steps):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if is_tall else x


class Muon(Rule):
    """SGD with momentum whose step is made nearly orthogonal first. It takes matrices only."""

    _complex, _counts_steps = "refused", False

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1e-3, weight_decay: float = 0.1, momentum: float = 0.95,
        nesterov: bool = True, ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7, ns_steps: int = 5, adjust_lr_fn: str | None = None,
    ) -> None:  # fmt: skip
        super().__init__(params, locals())
        known = adjust_lr_fn in (None, "original", "match_rms_adamw")
        self._require(known, self.defaults, "adjust_lr_fn", '"original" or "match_rms_adamw"')
        self._require(len(ns_coefficients) == 3, self.defaults, "ns_coefficients", "three numbers")

    def _require_optimizable(self, params: list[Tensor]) -> None:
        super()._require_optimizable(params)
        for param in params:
            if param.ndim != 2:
                raise ValueError(f"Muon: a parameter of shape {list(param.shape)} is no matrix; use AdamW for it")

    def _new_state(self, param: Tensor, settings: Group) -> State:
        return {"momentum_buffer": zeros_like(param)}

    def _update(self, param: Tensor, grad: Tensor, state: State, settings: Group) -> None:
        lr, momentum, (rows, columns) = settings["lr"], settings["momentum"], param.shape
        mean = state["momentum_buffer"].lerp_(grad, 1 - momentum)
        ahead = grad.lerp(mean, momentum) if settings["nesterov"] else mean
        direction = _orthogonalized(ahead, settings["ns_coefficients"], settings["ns_steps"], settings["eps"])
        if settings["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / columns))
        param.mul_(1 - lr * settings["weight_decay"]).add_(direction, alpha=-lr * scale)
