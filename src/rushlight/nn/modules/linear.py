"""Fully connected layers."""

from __future__ import annotations

import math

from ...core import dtypes
from ...core.attributes import DeviceLike
from ...core.tensor import Shape, Tensor
from .. import functional as F
from ._layer import Layer, parameter, reset_by_fan_in, uniform_within
from .lazy import LazyModuleMixin
from .module import Module

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Layer):
    """`input @ weight.T + bias`.

    >>> torch.nn.Linear(3, 2)(torch.ones(5, 3)).shape
    torch.Size([5, 2])
    """

    _shown = "in_features out_features bias"

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = parameter((out_features, in_features), device, dtype)
        self.register_parameter("bias", parameter((out_features,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        reset_by_fan_in(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)


class NonDynamicallyQuantizableLinear(Linear):
    """The name under which PyTorch prints and pickles the output projection of an attention layer."""


class LazyLinear(LazyModuleMixin, Linear):
    """`Linear` without `in_features`, which its first input settles."""

    cls_to_become = Linear

    def __init__(
        self, out_features: int, bias: bool = True, device: DeviceLike = None, dtype: dtypes.dtype | None = None
    ) -> None:
        super().__init__(0, 0, bias, device, dtype)
        self.out_features = out_features
        self._postpone("weight", "bias")

    def _shapes_for(self, input: Tensor) -> dict[str, Shape]:
        return {"weight": (self.out_features, input.shape[-1]), "bias": (self.out_features,)}

    def _note_sizes(self) -> None:
        self.in_features = self.weight.shape[1]


class Bilinear(Layer):
    """`input1 @ weight[k] @ input2 + bias[k]`, for each output feature `k`."""

    _shown = "in1_features in2_features out_features bias"

    def __init__(
        self, in1_features: int, in2_features: int, out_features: int, bias: bool = True, device: DeviceLike = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:  # fmt: skip
        super().__init__()
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self.weight = parameter((out_features, in1_features, in2_features), device, dtype)
        self.register_parameter("bias", parameter((out_features,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start the weights afresh."""
        uniform_within(1 / math.sqrt(self.in1_features or 1), self.weight, self.bias)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)
