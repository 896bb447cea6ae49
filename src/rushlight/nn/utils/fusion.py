"""Folding a batch norm into the layer before it, for inference."""

from __future__ import annotations

import copy
from typing import TypeVar

from ...core.tensor import Tensor
from ..modules.module import Module
from ..parameter import Parameter

__all__ = ["fuse_conv_bn_eval", "fuse_conv_bn_weights", "fuse_linear_bn_eval", "fuse_linear_bn_weights"]

_Layer = TypeVar("_Layer", bound=Module)


def fuse_conv_bn_weights(
    conv_w: Tensor, conv_b: Tensor | None, bn_rm: Tensor, bn_rv: Tensor, bn_eps: float, bn_w: Tensor | None,
    bn_b: Tensor | None, transpose: bool = False,
) -> tuple[Parameter, Parameter]:  # fmt: skip
    """The weight and bias of one convolution that does the work of a convolution and a batch norm."""
    scale = (bn_rv + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    bias = (-bn_rm if conv_b is None else conv_b - bn_rm) * scale + (0 if bn_b is None else bn_b)
    if transpose:  # the weight is (groups * inputs of a group, outputs of a group, ...)
        by_group = scale.view(-1, conv_w.shape[1])
        scale = by_group.repeat_interleave(len(conv_w) // len(by_group), 0)
    weight = conv_w * scale.view(*scale.shape, *[1] * (conv_w.ndim - scale.ndim))
    like = conv_w if conv_b is None else conv_b
    return Parameter(weight.to(conv_w.dtype), conv_w.requires_grad), Parameter(bias.to(like.dtype), like.requires_grad)


def fuse_linear_bn_weights(
    linear_w: Tensor, linear_b: Tensor | None, bn_rm: Tensor, bn_rv: Tensor, bn_eps: float, bn_w: Tensor | None,
    bn_b: Tensor | None,
) -> tuple[Parameter, Parameter]:  # fmt: skip
    """The weight and bias of one linear layer that does the work of a linear layer and a batch norm."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)


def _fused(name: str, layer: _Layer, bn: Module, transpose: bool) -> _Layer:
    if layer.training or bn.training or bn.running_mean is None:
        raise AssertionError(f"{name}: needs fixed statistics; call eval() on both, with a norm that tracks them")
    fused = copy.deepcopy(layer)
    fused.weight, fused.bias = fuse_conv_bn_weights(
        layer.weight, layer.bias, bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias, transpose
    )
    return fused


def fuse_conv_bn_eval(conv: _Layer, bn: Module, transpose: bool = False) -> _Layer:
    """A copy of a convolution that does the batch norm's work too."""
    return _fused("fuse_conv_bn_eval", conv, bn, transpose or getattr(conv, "transposed", False))


def fuse_linear_bn_eval(linear: _Layer, bn: Module) -> _Layer:
    """A copy of a linear layer that does the batch norm's work too."""
    return _fused("fuse_linear_bn_eval", linear, bn, False)
