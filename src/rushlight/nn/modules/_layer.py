"""What the built-in layers share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from ...core import dtypes
from ...core.attributes import DeviceLike
from ...core.tensor import Tensor
from ...ops.create import empty
from ..parameter import Parameter
from .module import Module


def settings(module: Module, names: str) -> list[str]:
    """Attributes as `repr` shows them. Of a bias, it shows only whether there is one."""
    values = {name: getattr(module, name) for name in names.split()}
    return [f"{name}={value is not None if name == 'bias' else value}" for name, value in values.items()]


def changed_settings(module: Module, **defaults: object) -> list[str]:
    return settings(module, " ".join(name for name, default in defaults.items() if getattr(module, name) != default))


class Layer(Module):
    """A module whose `repr` lists the attributes that `_shown` names."""

    _shown: ClassVar[str] = ""

    def extra_repr(self) -> str:
        return ", ".join(settings(self, self._shown))


class OpenEnded(Layer):
    """A module whose kind of result depends on its settings. Typed as a union, every plain use would be an error."""

    if TYPE_CHECKING:

        def __call__(self, *args: object, **kwargs: object) -> Any: ...


def parameter(shape: Sequence[int], device: DeviceLike, dtype: dtypes.dtype | None) -> Parameter:
    """An uninitialised parameter, for `reset_parameters` to fill."""
    return Parameter(empty(shape, device=device, dtype=dtype))


def uniform_within(bound: float, *parameters: Tensor | None) -> None:
    for each in parameters:
        if each is not None:
            each.detach().uniform_(-bound, bound)


def reset_by_fan_in(weight: Tensor, bias: Tensor | None) -> None:
    """Draw within one over the root of the number of inputs that an output sees."""
    fan_in = math.prod(weight.shape[1:])
    if fan_in:
        uniform_within(1 / math.sqrt(fan_in), weight, bias)
    elif bias is not None:
        bias.detach().zero_()


def add_affine(
    module: Module, shape: Sequence[int], weight: bool, bias: bool, device: DeviceLike, dtype: dtypes.dtype | None
) -> None:
    """Register a norm's scale and shift, or None for each that is not wanted."""
    for name, wanted in ("weight", weight), ("bias", bias):
        module.register_parameter(name, parameter(shape, device, dtype) if wanted else None)


def reset_affine(weight: Tensor | None, bias: Tensor | None) -> None:
    for each, start in (weight, 1), (bias, 0):
        if each is not None:
            each.detach().fill_(start)
