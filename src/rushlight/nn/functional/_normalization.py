"""The norms. They differ in what their statistics are taken over."""

from __future__ import annotations

import math

from ...core import dtypes
from ...core.arguments import Dims, as_ints, require_tensor
from ...core.dispatch import bind, unobserved
from ...core.forms import owning
from ...core.precision import widened
from ...core.promotion import result_type
from ...core.replay import fused
from ...core.tensor import Shape, Tensor
from ...ops.normalize import Over, normalize_by_p, normalize_p
from ...ops.rearrange import constant_pad_nd
from ._arguments import is_channels_last, require_floating, require_same_dtype, require_shape

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "rms_norm"]


def _check(name: str, x: Tensor, shape: Shape, **tensors: Tensor | None) -> None:
    require_shape(name, shape, **tensors)
    if x._data.itemsize != 2:  # a half input may have float32 parameters
        require_same_dtype(name, x, **tensors)


def _over_last(
    name: str, x: Tensor, shape: Dims, weight: Tensor | None, bias: Tensor | None, eps: float, centred: bool
) -> Tensor:
    sizes = as_ints(name, "normalized_shape", shape)
    data = require_floating(name, x)._data
    if not sizes or data.shape[-len(sizes) :] != sizes:
        raise RuntimeError(f"{name}: expected an input whose last sizes are {list(sizes)}, but got {list(x.shape)}")
    _check(name, x, sizes, weight=weight, bias=bias)
    x = x if data.flags.c_contiguous else x.contiguous()  # programs `view` the result
    return bind(normalize_p, x, weight, bias, Over(tuple(range(-len(sizes), 0)), eps, centred))


@fused
def layer_norm(
    input: Tensor, normalized_shape: Dims, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise over the last dims, then scale and shift each element."""
    return _over_last("layer_norm", input, normalized_shape, weight, bias, eps, True)


@fused
def rms_norm(input: Tensor, normalized_shape: Dims, weight: Tensor | None = None, eps: float | None = None) -> Tensor:
    """Divide by the root mean square over the last dims, then scale each element."""
    if eps is None:
        eps = dtypes.finfo(dtypes.float64 if require_tensor("rms_norm", input).itemsize == 8 else dtypes.float32).eps
    if isinstance(weight, Tensor) and weight.dtype is not require_floating("rms_norm", input).dtype:
        dtype = result_type(input, weight)  # this norm alone takes a weight of any precision
        return rms_norm(input.to(dtype), normalized_shape, weight.to(dtype), eps).to(input.dtype)
    return _over_last("rms_norm", input, normalized_shape, weight, None, eps, False)


def _by_channel(name: str, x: Tensor, **per_channel: Tensor | None) -> Tensor:
    """The checked input, which is (N, C, ...)."""
    data = require_floating(name, x)._data
    if len(shape := data.shape) < 2:
        raise RuntimeError(f"{name}: expected an input of shape (N, C, ...), but got {list(shape)}")
    _check(name, x, shape[1:2], **per_channel)
    if not data.flags.c_contiguous and (name == "instance_norm" or not is_channels_last(x)):
        return x.contiguous()  # programs `view` the result
    return x


def _in_rows(x: Tensor) -> Tensor:
    """As (N, C, positions)."""
    return x.reshape(*x._data.shape[:2], math.prod(x._data.shape[2:]))


def _shaped(x: Tensor | None, *shape: int) -> Tensor | None:
    return None if x is None else x.view(shape)


@fused
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Standardise each group of channels of each example, then scale and shift each channel."""
    x = _in_rows(_by_channel("group_norm", input, weight=weight, bias=bias))
    if num_groups <= 0 or x.shape[1] % num_groups:
        raise RuntimeError(
            f"group_norm: expected channels that divide into {num_groups} groups, but got {list(input.shape)}"
        )
    groups = num_groups, x.shape[1] // num_groups
    y = bind(
        normalize_p, x.unflatten(1, groups), _shaped(weight, *groups, 1), _shaped(bias, *groups, 1), Over((-2, -1), eps)
    )
    return owning(y.reshape(input.shape))


@fused
def _with_running_statistics(
    name: str, dims: Shape, input: Tensor, mean: Tensor | None, var: Tensor | None, weight: Tensor | None,
    bias: Tensor | None, from_input: bool, momentum: float, eps: float,
) -> Tensor:  # fmt: skip
    if require_tensor(name, input)._data.shape == (0,):
        return input.clone()
    x = _by_channel(name, input, running_mean=mean, running_var=var, weight=weight, bias=bias)
    if (mean is None) != (var is None):
        raise ValueError(f"{name}: got one of running_mean and running_var; pass both or neither")
    if not from_input:
        if mean is None or var is None:
            raise RuntimeError(
                f"{name}: running_mean and running_var are None; pass them, or use the input's statistics"
            )
        if not unobserved(x, weight, bias):  # a training step may change them before the backward pass
            mean, var = mean.detach().clone(), var.detach().clone()
        return owning(bind(normalize_by_p, eps, x.transpose(1, -1), mean, var, weight, bias).transpose(1, -1))
    x = _in_rows(x)
    if math.prod([x.shape[dim] for dim in dims]) == 1:
        raise ValueError(
            f"{name}: expected more than 1 value per channel when training, but got the shape {list(input.shape)}; "
            "use a larger batch, or call eval()"
        )
    channels = x.shape[1]
    y = bind(normalize_p, x, _shaped(weight, channels, 1), _shaped(bias, channels, 1), Over(dims, eps))
    if mean is not None and var is not None and x.numel():
        values = x.detach().to(mean.dtype)
        for running, seen in (mean, values.mean(dims, True)), (var, values.var(dims, keepdim=True)):
            running.data.lerp_(seen.mean((0, 2)), momentum)  # the graph of an earlier call may have saved them
    return owning(y.reshape(input.shape))


def batch_norm(
    input: Tensor, running_mean: Tensor | None, running_var: Tensor | None, weight: Tensor | None = None,
    bias: Tensor | None = None, training: bool = False, momentum: float = 0.1, eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """Standardise each channel, then scale and shift it.

    In `training` the statistics are the batch's, and the running ones move towards them by `momentum`.
    """
    if eps < 0 or (eps == 0 and training):
        raise ValueError(f"batch_norm: eps is {eps}; pass a positive number")
    statistics = running_mean, running_var
    return _with_running_statistics("batch_norm", (-3, -1), input, *statistics, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor, running_mean: Tensor | None = None, running_var: Tensor | None = None, weight: Tensor | None = None,
    bias: Tensor | None = None, use_input_stats: bool = True, momentum: float = 0.1, eps: float = 1e-5,
) -> Tensor:  # fmt: skip
    """`batch_norm` on each example by itself."""
    statistics = running_mean, running_var
    return _with_running_statistics(
        "instance_norm", (-1,), input, *statistics, weight, bias, use_input_stats, momentum, eps
    )


def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where `m` is the mean square over `size` neighbouring channels."""
    if require_tensor("local_response_norm", input).ndim < 3:
        raise ValueError(f"local_response_norm: expected an input of shape (N, C, L, ...), but got {list(input.shape)}")
    if not input.numel():
        return input
    if (wide := widened(input)) is not input:
        return local_response_norm(wide, size, alpha, beta, k).to(input.dtype)
    squares = constant_pad_nd(input * input, (0, 0) * (input.ndim - 2) + (size // 2, (size - 1) // 2))
    sums = squares.unfold(1, size, 1).sum(-1)
    return input / (k + alpha * (sums / size if input.is_floating_point() else sums // size)) ** beta
