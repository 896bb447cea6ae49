"""The gradients of a convolution, with no forward pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..core.arguments import Dims, require_tensor
from ..core.dispatch import bind
from ..core.forms import named
from ..core.tensor import Tensor
from ..ops.convolution import convolution_input_p, convolution_weight_p
from ..ops.sliding import Sliding
from .functional._convolution import checked_input, geometry

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]


def _checked(
    name: str, dims: int, input: Tensor, weight: Tensor, grad: Tensor, stride: Dims, padding: Dims, dilation: Dims,
    groups: int,
) -> Sliding:  # fmt: skip
    if checked_input(name, dims, input, weight, None, groups) is not input:
        raise RuntimeError(f"{name}: the input has the shape {list(input.shape)}; add a batch dim with unsqueeze(0)")
    at = geometry(name, input._data.shape[2:], weight._data.shape[2:], stride, padding, dilation)
    if (grad.shape, grad.dtype) != (wanted := (len(input), len(weight), *at.output), input.dtype):
        raise RuntimeError(f"{name}: grad_output is {grad.dtype} {list(grad.shape)}; pass {input.dtype} {[*wanted]}")
    return at


def _shaped(name: str, grad: Tensor, size: Sequence[int]) -> Tensor:
    return require_tensor(name, grad, "grad_output").new_empty(()).expand(size)


def _of_input(dims: int) -> Callable[..., Tensor]:
    name = f"conv{dims}d_input"

    def gradient(
        input_size: Sequence[int], weight: Tensor, grad_output: Tensor, stride: Dims = 1, padding: Dims = 0,
        dilation: Dims = 1, groups: int = 1,
    ) -> Tensor:  # fmt: skip
        input = _shaped(name, grad_output, input_size)
        at = _checked(name, dims, input, weight, grad_output, stride, padding, dilation, groups)
        return bind(convolution_input_p, grad_output, weight.conj(), at, groups)

    return named(gradient, name, f"The gradient of `conv{dims}d` for an input of some size.")


def _of_weight(dims: int) -> Callable[..., Tensor]:
    name = f"conv{dims}d_weight"

    def gradient(
        input: Tensor, weight_size: Sequence[int], grad_output: Tensor, stride: Dims = 1, padding: Dims = 0,
        dilation: Dims = 1, groups: int = 1,
    ) -> Tensor:  # fmt: skip
        weight = _shaped(name, grad_output, weight_size)
        at = _checked(name, dims, input, weight, grad_output, stride, padding, dilation, groups)
        return bind(convolution_weight_p, input.conj(), grad_output, at, groups)

    return named(gradient, name, f"The gradient of `conv{dims}d` for a weight of some size.")


conv1d_input, conv2d_input, conv3d_input = map(_of_input, (1, 2, 3))
conv1d_weight, conv2d_weight, conv3d_weight = map(_of_weight, (1, 2, 3))
