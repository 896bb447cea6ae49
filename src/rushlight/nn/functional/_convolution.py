"""Convolutions over 1, 2 and 3 spatial dims."""

from __future__ import annotations

from typing import Protocol

from ...core.arguments import Dims, as_int, require_tensor
from ...core.dispatch import bind
from ...core.forms import named
from ...core.replay import replayed
from ...core.tensor import Shape, Tensor
from ...ops.convolution import convolution_input_p, convolution_p
from ...ops.sliding import Sliding, output_size
from ._arguments import per_dim, remembered, require_same_dtype, require_shape, require_spatial

__all__ = ["conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]


class _Convolution(Protocol):
    def __call__(
        self, input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0,
        dilation: Dims = 1, groups: int = 1,
    ) -> Tensor: ...  # fmt: skip


class _TransposedConvolution(Protocol):
    def __call__(
        self, input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0,
        output_padding: Dims = 0, groups: int = 1, dilation: Dims = 1,
    ) -> Tensor: ...  # fmt: skip


def checked_input(name: str, dims: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int) -> Tensor:
    """The input, with a batch dim."""
    x = input if require_spatial(name, input, dims) else input[None]
    w = require_tensor(name, weight, "weight")._data.shape
    if as_int(name, "groups", groups) <= 0 or len(w) != dims + 2 or w[0] % groups or 0 in (w[0], *w[2:]):
        raise RuntimeError(
            f"{name}: got a weight of shape {list(w)} and groups={groups}; the weight needs {dims + 2} dims that are "
            "not empty, and a positive number of groups that divides the first"
        )
    takes, gives = (w[0], w[1] * groups) if "transpose" in name else (w[1] * groups, w[0])
    if x._data.shape[1] != takes:
        raise RuntimeError(
            f"{name}: a weight of shape {list(w)} with groups={groups} expects an input of {takes} channels, but got "
            f"{x.shape[1]} in the shape {list(input.shape)}"
        )
    require_same_dtype(name, x, weight=weight, bias=bias)
    require_shape(name, (gives,), bias=bias)
    return x


def same_padding(kernel: Shape, dilation: Shape) -> list[int]:
    """The widths, as `pad` takes them, that keep the size of the input. An odd cell goes at the end."""
    spans = [d * (k - 1) for k, d in zip(kernel, dilation)]
    return [width for span in reversed(spans) for width in (span // 2, span - span // 2)]


@remembered
def geometry(name: str, size: Shape, kernel: Shape, stride: Dims, padding: Dims | str, dilation: Dims) -> Sliding:
    steps, gaps = per_dim(name, "stride", stride, len(size), 1), per_dim(name, "dilation", dilation, len(size), 1)
    if isinstance(padding, str) and (padding not in ("valid", "same") or (padding == "same" and max(steps) > 1)):
        raise RuntimeError(f'{name}: padding is {padding!r}; pass ints, "valid", or "same" with a stride of 1')
    if padding == "same":
        return Sliding(size, size, kernel, steps, tuple(same_padding(kernel, gaps)[-2::-2]), gaps)
    widths = per_dim(name, "padding", 0 if isinstance(padding, str) else padding, len(size), 0)
    output = tuple(map(output_size, size, kernel, steps, widths, gaps))
    if min(output) < 1:
        raise RuntimeError(
            f"{name}: a kernel of {list(kernel)} with dilation {list(gaps)} is larger than the input of "
            f"{list(size)} with padding {list(widths)}; pad it more, or use a larger input"
        )
    return Sliding(size, output, kernel, steps, widths, gaps)


def _convolution(dims: int) -> _Convolution:
    name = f"conv{dims}d"

    def convolve(
        input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims | str = 0,
        dilation: Dims = 1, groups: int = 1,
    ) -> Tensor:  # fmt: skip
        x = checked_input(name, dims, input, weight, bias, groups)
        at = geometry(name, x._data.shape[2:], weight._data.shape[2:], stride, padding, dilation)
        y = bind(convolution_p, x, weight, at, groups, bias)
        return y if x is input else y[0]

    doc = f"""Slide filters of shape (out, in / groups, *kernel) over the last {dims} dims of (N, in, ...) or (in, ...).

    `padding` may also be "valid", for none, or "same", to keep the size.
    """
    return replayed(named(convolve, name, doc))


def _transposed_convolution(dims: int) -> _TransposedConvolution:
    name = f"conv_transpose{dims}d"

    def convolve(
        input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Dims = 1, padding: Dims = 0,
        output_padding: Dims = 0, groups: int = 1, dilation: Dims = 1,
    ) -> Tensor:  # fmt: skip
        y, kernel = checked_input(name, dims, input, weight, bias, groups), weight._data.shape[2:]
        steps, gaps = per_dim(name, "stride", stride, dims, 1), per_dim(name, "dilation", dilation, dims, 1)
        widths = per_dim(name, "padding", padding, dims, 0)
        extra = per_dim(name, "output_padding", output_padding, dims, 0)
        if any(e >= max(s, d) for e, s, d in zip(extra, steps, gaps)):
            raise RuntimeError(f"{name}: output_padding is {output_padding}; keep it below the stride or the dilation")
        given = y._data.shape[2:]
        geometry = zip(given, kernel, steps, widths, gaps, extra)
        size = tuple([(n - 1) * s - 2 * p + d * (k - 1) + e + 1 for n, k, s, p, d, e in geometry])
        if min(size + given) < 1:
            raise RuntimeError(f"{name}: an input of {list(given)} gives an output of {list(size)}; use less padding")
        x = bind(convolution_input_p, y, weight, Sliding(size, given, kernel, steps, widths, gaps), groups)
        x = x if bias is None else x + bias.view(-1, *[1] * dims)
        return x if y is input else x[0]

    doc = f"""The transpose of `conv{dims}d`, which upsamples. The filters have the shape (in, out / groups, *kernel).

    Several sizes of output fit one input; `output_padding` picks among them.
    """
    return named(convolve, name, doc)


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed_convolution, (1, 2, 3))
