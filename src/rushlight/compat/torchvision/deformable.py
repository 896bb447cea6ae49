"""Convolution whose taps are moved by learned offsets."""

from __future__ import annotations

from ...core.tensor import Tensor
from ...nn.functional import pad
from ...ops.create import arange
from ...ops.join import cat, stack
from .operands import SCRATCH, require_one_floating_dtype, require_shape, widened


def _neighbours(places: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The two cells around each place, counted on an axis that has a zero added at each end, and their weights."""
    below = places.detach().floor()
    cells = stack([below, below + 1], -1).nan_to_num(-1).clamp(-1, size).long() + 1
    fraction = places - below
    return cells, stack([1 - fraction, fraction], -1)


def deform_conv2d(
    input: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, stride_h: int, stride_w: int,
    pad_h: int, pad_w: int, dilation_h: int, dilation_w: int, groups: int, offset_groups: int, use_mask: bool,
) -> Tensor:  # fmt: skip
    """Each tap is a bilinear sample, moved by its (y, x) in `offset` and scaled by its `mask`. Off the map is 0."""
    name = "deform_conv2d"
    require_shape(name, "input", input, "N", "C", "H", "W")
    require_shape(name, "weight", weight, "out_channels", "C / groups", "kernel_h", "kernel_w")
    (batch, channels, height, width), (filters, depth, kernel_h, kernel_w) = input.shape, weight.shape
    if min(kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w) < 1 or min(pad_h, pad_w) < 0:
        raise RuntimeError(
            f"{name}: got the kernel {kernel_h, kernel_w}, stride {stride_h, stride_w}, dilation "
            f"{dilation_h, dilation_w} and padding {pad_h, pad_w}; padding may be 0, and the others must be 1 or more"
        )
    if min(groups, offset_groups) < 1 or depth * groups != channels or filters % groups or channels % offset_groups:
        raise RuntimeError(
            f"{name}: {groups} groups and {offset_groups} offset groups do not fit the input {list(input.shape)} and "
            f"the weight {list(weight.shape)}; each must divide the channels evenly"
        )
    rows = (height + 2 * pad_h - dilation_h * (kernel_h - 1) - 1) // stride_h + 1
    columns = (width + 2 * pad_w - dilation_w * (kernel_w - 1) - 1) // stride_w + 1
    if min(rows, columns) < 1:
        raise RuntimeError(f"{name}: the kernel {kernel_h, kernel_w} overhangs the input {height, width}; pad it more")
    taps = kernel_h * kernel_w
    mask = mask if use_mask else input.new_ones(()).expand(batch, offset_groups * taps, rows, columns)
    require_shape(name, "offset", offset, batch, 2 * offset_groups * taps, rows, columns)
    require_shape(name, "mask", mask, batch, offset_groups * taps, rows, columns)
    require_shape(name, "bias", bias, filters)
    require_one_floating_dtype(name, input=input, weight=weight, offset=offset, mask=mask, bias=bias)

    # A cell's channels lie side by side, so one index fetches them all.
    maps = pad(widened(input), (1, 1, 1, 1)).unflatten(1, (offset_groups, channels // offset_groups))
    table = maps.movedim(2, -1).flatten(0, -2).contiguous()
    kernels = widened(weight).reshape(groups, filters // groups, depth * taps).mT
    outputs = batch * rows * columns
    offsets = widened(offset).movedim(1, -1).reshape(outputs, offset_groups, taps, 2)
    scales = widened(mask).movedim(1, -1).reshape(outputs, offset_groups, taps, 1, 1)
    tap, group = arange(taps, device=input.device), arange(offset_groups, device=input.device)[:, None]

    def convolved(output: Tensor, moves: Tensor, scale: Tensor) -> Tensor:
        top, left = output // columns % rows * stride_h - pad_h, output % columns * stride_w - pad_w
        ys, down = _neighbours(top + tap // kernel_w * dilation_h + moves[..., 0], height)
        xs, across = _neighbours(left + tap % kernel_w * dilation_w + moves[..., 1], width)
        ys = ys + (output // (rows * columns) * offset_groups + group)[..., None] * (height + 2)
        values = table[(ys[..., None] * (width + 2) + xs[..., None, :]).flatten(-2)]
        weights = (down[..., None] * across[..., None, :] * scale).flatten(-2)
        samples = (weights.unsqueeze(-2) @ values).squeeze(-2).mT.reshape(len(output), groups, depth * taps)
        return (samples.transpose(0, 1) @ kernels).transpose(0, 1).flatten(1)

    step = max(SCRATCH // (4 * taps * (channels + 4 * offset_groups)), 1)
    numbers = arange(outputs, device=input.device)[:, None, None]
    result = cat(list(map(convolved, numbers.split(step), offsets.split(step), scales.split(step)))) + bias
    return result.reshape(batch, rows, columns, filters).movedim(-1, 1).to(input.dtype).contiguous()
