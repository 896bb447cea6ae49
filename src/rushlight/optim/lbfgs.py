"""Limited-memory BFGS, which treats all the parameters as one vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..autograd.modes import enable_grad, no_grad
from ..core.tensor import Tensor
from ..ops.complex import view_as_real
from ..ops.join import cat
from ..ops.like import zeros_like
from ._line_search import Point, strong_wolfe
from .optimizer import Group, Optimizer, ParamsT, State

__all__ = ["LBFGS"]


def _real(x: Tensor) -> Tensor:
    return view_as_real(x) if x.is_complex() else x


def _largest(x: Tensor) -> float:
    return float(x.abs().max())


def _remember(state: State, grad: Tensor, history_size: int) -> None:
    """Add the last move, and the change that it made in the gradient, to the history."""
    move, change = state["d"] * state["t"], grad - state["prev_flat_grad"]
    if (curvature := change.dot(move)) > 1e-10:
        for key, new in (("old_stps", move), ("old_dirs", change), ("ro", 1 / curvature)):
            state[key] = [*state[key], new][-history_size:]
        state["H_diag"] = curvature / change.dot(change)


def _newton_direction(state: State, grad: Tensor) -> Tensor:
    """`-grad` times the inverse Hessian that the history implies, by the two-loop recursion."""
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"]))
    direction, weights = -grad, []
    for move, change, scale in reversed(history):
        weights.append(float(move.dot(direction) * scale))
        direction.add_(change, alpha=-weights[-1])
    direction.mul_(state["H_diag"])
    for move, change, scale in history:
        direction.add_(move, alpha=weights.pop() - float(change.dot(direction) * scale))
    return direction


class LBFGS(Optimizer):
    """A quasi-Newton method. One `step(closure)` makes up to `max_iter` moves, and calls the closure for each.

    With `line_search_fn="strong_wolfe"` it searches for the length of a move, which is otherwise `lr`.
    """

    def __init__(
        self, params: ParamsT, lr: float | Tensor = 1, max_iter: int = 20, max_eval: int | None = None,
        tolerance_grad: float = 1e-7, tolerance_change: float = 1e-9, history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:  # fmt: skip
        if not float(lr) >= 0 or history_size < 1:
            raise ValueError(f"LBFGS: lr is {lr} and history_size is {history_size}; pass at least 0 and 1")
        if line_search_fn not in (None, "strong_wolfe"):
            raise RuntimeError(f'LBFGS: line_search_fn is {line_search_fn!r}; pass "strong_wolfe" or None')
        defaults = {
            "lr": lr, "max_iter": max_iter, "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change, "history_size": history_size,
            "line_search_fn": line_search_fn,
        }  # fmt: skip
        super().__init__(params, defaults)

    def add_param_group(self, param_group: Group) -> None:
        """Take the one group that there can be."""
        if self.param_groups:
            raise ValueError("LBFGS: got a second parameter group; pass all the parameters in one")
        super().add_param_group(param_group)

    @property
    def _params(self) -> list[Tensor]:
        return self.param_groups[0]["params"]

    def _gradient(self) -> Tensor:
        return cat([_real(zeros_like(p) if p.grad is None else p.grad.to_dense()).reshape(-1) for p in self._params])

    def _move(self, direction: Tensor, length: float) -> None:
        params = [_real(param) for param in self._params]
        for param, part in zip(params, direction.split([param.numel() for param in params])):
            param.add_(part.view(param.shape), alpha=length)

    def _search(self, evaluate: Callable[[], float], start: Point, state: State, tries: int) -> Point:
        direction, origin = state["d"], [param.clone() for param in self._params]

        def probe(t: float) -> Point:
            self._move(direction, t)
            try:
                loss, grad = evaluate(), self._gradient()
            finally:
                for param, old in zip(self._params, origin):
                    param.copy_(old)
            return Point(t, loss, float(grad.dot(direction)), grad)

        return strong_wolfe(probe, start, state["t"], _largest(direction), tries)

    @no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # whatever the closure returns
        """Minimize the loss that `closure` computes along with its gradients, and return the first loss."""
        if closure is None:
            raise TypeError("LBFGS.step: needs a closure; pass a function that calls backward and returns the loss")
        settings, state = self.param_groups[0], self.state[self._params[0]]
        lr, tiny = float(settings["lr"]), settings["tolerance_change"]
        state.setdefault("n_iter", 0)
        budget = state.setdefault("func_evals", 0) + settings["max_eval"]

        def run() -> Tensor:
            state["func_evals"] += 1
            with enable_grad():
                return closure()

        first = run()
        loss, grad = float(first), self._gradient()
        for moves_left in reversed(range(settings["max_iter"])):
            if _largest(grad) <= settings["tolerance_grad"]:
                break
            if state["n_iter"]:
                _remember(state, grad, settings["history_size"])
                state.setdefault("al", [None] * settings["history_size"])  # scratch space in PyTorch's state
                length = lr
            else:
                state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
                length = lr / max(1, float(grad.abs().sum()))
            direction = _newton_direction(state, grad)
            state.update(n_iter=state["n_iter"] + 1, d=direction, t=length, prev_flat_grad=grad, prev_loss=loss)
            if (slope := float(grad.dot(direction))) > -tiny:
                break
            if settings["line_search_fn"]:
                start, tries = Point(0, loss, slope, grad), budget - state["func_evals"]
                state["t"], loss, _, grad = self._search(lambda: float(run()), start, state, tries)
            self._move(direction, state["t"])
            if moves_left and not settings["line_search_fn"]:
                loss, grad = float(run()), self._gradient()
            has_stalled = _largest(direction) * abs(state["t"]) <= tiny or abs(loss - state["prev_loss"]) < tiny
            if has_stalled or state["func_evals"] >= budget:
                break
        return first
