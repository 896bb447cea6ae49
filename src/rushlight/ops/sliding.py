"""The geometry of a window that slides over the last dims of an array, for convolution and pooling."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.geometry import restride
from ..core.tensor import Array, Number, Shape


class Sliding(NamedTuple):
    """Each field has one entry for each spatial dim."""

    input: Shape
    output: Shape
    kernel: Shape
    stride: Shape
    padding: Shape  # before the input: after it comes as much as the last window needs
    dilation: Shape

    @property
    def padded(self) -> Shape:
        ends = zip(self.input, self.output, self.kernel, self.stride, self.padding, self.dilation)
        return tuple([max(n + p, (m - 1) * s + (k - 1) * d + 1) for n, m, k, s, p, d in ends])

    def interior(self, padded: Array) -> Array:
        """The view of a padded array in which the input lies."""
        lead = [slice(None)] * (padded.ndim - len(self.input))
        return padded[(*lead, *[slice(p, p + n) for p, n in zip(self.padding, self.input)])]

    def pad(self, x: Array, value: Number = 0) -> Array:
        if (shape := self.padded) == self.input:
            return x
        out = np.full(x.shape[: -len(shape)] + shape, value, x.dtype)
        self.interior(out)[...] = x
        return out

    def windows(self, padded: Array) -> Array:
        """A view with the spatial dims replaced by those of the kernel and then those of the output."""
        lead = padded.ndim - len(self.input)
        steps = padded.strides[lead:]
        strides = [step * factor for factors in (self.dilation, self.stride) for step, factor in zip(steps, factors)]
        return restride(padded, padded.shape[:lead] + self.kernel + self.output, (*padded.strides[:lead], *strides))

    def taps(self, windows: Array) -> Iterator[Array]:
        """What each cell of the kernel sees across the output. Within one tap, no two cells share memory."""
        lead = (slice(None),) * (windows.ndim - 2 * len(self.kernel))
        return (windows[lead + cell] for cell in np.ndindex(self.kernel))


def output_size(size: int, kernel: int, stride: int, padding: int, dilation: int, ceil: bool = False) -> int:
    """How many windows fit. With `ceil` a partial one counts too, if it starts before the input ends."""
    room = size + 2 * padding - dilation * (kernel - 1) - 1
    count = (room + (stride - 1) * ceil) // stride + 1
    return count - (ceil and (count - 1) * stride >= size + padding)
