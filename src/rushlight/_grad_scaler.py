"""Scaling the loss, so that small gradients survive in float16."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, SupportsFloat, TypeVar, cast

import numpy as np

from .autograd.modes import no_grad
from .core import dtypes
from .core.attributes import device as _device
from .core.tensor import Tensor, wrap

if TYPE_CHECKING:
    from .optim import Optimizer

_Loss = TypeVar("_Loss", bound=Tensor | Iterable[object])


def _cells(grad: Tensor) -> Tensor:
    return grad.coalesce().values() if grad.is_sparse else grad


def _float32(number: SupportsFloat) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(float(number)))


class GradScaler:
    """Multiplies the loss by a scale, and divides the gradients by it before the step.

    A step whose gradients are not finite is skipped, and the scale is multiplied by `backoff_factor`; after
    `growth_interval` good steps in a row, by `growth_factor`. For any device but "cpu" the scaler is disabled, as
    PyTorch's is without a GPU: it then only steps the optimizer.
    """

    __module__ = "rushlight.amp"

    # What an instance of format 1 has, which was pickled without attributes.
    _enabled, _growth_factor, _backoff_factor, _growth_interval = False, 2.0, 0.5, 2000

    def __init__(
        self, device: str = "cuda", init_scale: float = 65536.0, growth_factor: float = 2.0,
        backoff_factor: float = 0.5, growth_interval: int = 2000, enabled: bool = True,
    ) -> None:  # fmt: skip
        self._enabled = bool(enabled) and _device(device).type == "cpu"
        if self._enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError(
                f"GradScaler: growth_factor is {growth_factor} and backoff_factor is {backoff_factor}; "
                "keep the first above 1 and the second below 1"
            )
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._growth_tracker = growth_interval, 0
        self._factor, self._has_scaled = float(init_scale), False
        # Since the last update, by the optimizer's id: whether each of its gradients was finite, and if it has stepped.
        self._finite: dict[int, list[bool]] = {}
        self._stepped: set[int] = set()

    def __getstate__(self) -> dict[str, object]:
        if self._enabled and self._finite:
            raise AssertionError("GradScaler: cannot be copied or pickled within an iteration; call update() first")
        return vars(self)

    def _require_scaled(self, name: str) -> None:
        if not self._has_scaled:
            raise AssertionError(f"GradScaler.{name}: no loss has been scaled; call scale(loss).backward() first")

    def scale(self, outputs: _Loss) -> _Loss:
        """A tensor, or each in an iterable, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            self._factor, self._has_scaled = _float32(self._factor), True
            return cast(_Loss, outputs * wrap(np.array(self._factor, np.float32)))
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ValueError(f"GradScaler.scale: got a {type(outputs).__name__}; pass a tensor or an iterable of them")
        scaled = map(self.scale, cast(Iterable[Tensor], outputs))
        return cast(_Loss, type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled)

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the optimizer's gradients by the scale ahead of `step`, as for clipping."""
        if not self._enabled:
            return
        self._require_scaled("unscale_")
        if id(optimizer) in self._finite:
            raise RuntimeError("GradScaler.unscale_: these gradients are unscaled already; call update() first")
        grads = [p.grad for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        if any(grad.dtype is dtypes.float16 for grad in grads):
            raise ValueError("GradScaler.unscale_: a gradient is float16, and would underflow; use float32 parameters")
        inverse = _float32(1 / self._factor if self._factor else np.inf)
        with no_grad():
            self._finite[id(optimizer)] = [bool(_cells(grad.mul_(inverse)).isfinite().all()) for grad in grads]

    def step(self, optimizer: Optimizer, *args: object, **kwargs: object) -> object:
        """Unscale the gradients, and return `optimizer.step(*args, **kwargs)` unless one of them is not finite."""
        if self._enabled:
            if "closure" in kwargs:
                raise RuntimeError("GradScaler.step: a closure's gradients would stay scaled; call it before the step")
            if id(optimizer) in self._stepped:
                raise RuntimeError("GradScaler.step: this optimizer has had its step; call update() first")
            if id(optimizer) not in self._finite:
                self.unscale_(optimizer)
            if not (finite := self._finite[id(optimizer)]):
                raise AssertionError("GradScaler.step: no parameter has a gradient; call scale(loss).backward() first")
            self._stepped.add(id(optimizer))
            if not all(finite):
                return None
        return optimizer.step(*args, **kwargs)  # type: ignore[arg-type]

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End the iteration: lower the scale if a step was skipped, raise it if that is due, or set it."""
        if not self._enabled:
            return
        self._require_scaled("update")
        if new_scale is not None:
            self._factor = _float32(new_scale)
        elif not any(self._finite.values()):
            raise AssertionError("GradScaler.update: no gradient has been checked; call step(optimizer) first")
        elif not all(map(all, self._finite.values())):
            self._factor, self._growth_tracker = _float32(self._factor * self._backoff_factor), 0
        elif self._growth_tracker + 1 == self._growth_interval:
            grown = _float32(self._factor * self._growth_factor)
            self._factor, self._growth_tracker = grown if np.isfinite(grown) else self._factor, 0
        else:
            self._growth_tracker += 1
        self._finite, self._stepped = {}, set()

    def is_enabled(self) -> bool:
        """Whether the loss is scaled."""
        return self._enabled

    def get_scale(self) -> float:
        """The scale; 1 if the scaler is disabled."""
        return self._factor if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by after enough good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Change `growth_factor`."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after a skipped step."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Change `backoff_factor`."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Change `growth_interval`."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, float]:
        """The scale, the settings and the count of good steps; nothing if the scaler is disabled."""
        return {key: getattr(self, name) for key, name in _SAVED.items()} if self._enabled else {}

    def load_state_dict(self, state_dict: Mapping[str, float]) -> None:
        """Restore what `state_dict` gave. A disabled scaler has nothing to restore."""
        if self._enabled and state_dict:  # a disabled scaler saves nothing, and in format 1 every scaler was
            vars(self).update({name: state_dict[key] for key, name in _SAVED.items()})


_SAVED = {
    "scale": "_factor", "growth_factor": "_growth_factor", "backoff_factor": "_backoff_factor",
    "growth_interval": "_growth_interval", "_growth_tracker": "_growth_tracker",
}  # fmt: skip
