"""The geometry of a window that slides over the last dims of an array, for convolution and pooling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.geometry import restride
from ..core.tensor import Array, Shape
from ..kernels.generator import generated

_PADDED_BYTES = 1 << 21


@dataclass(frozen=True)
class Sliding:
    """Each field has one entry for each spatial dim."""

    input: Shape
    output: Shape
    kernel: Shape
    stride: Shape
    padding: Shape  # before the input: after it comes as much as the last window needs
    dilation: Shape

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        """It is a part of every plan's key."""
        return hash((self.input, self.output, self.kernel, self.stride, self.padding, self.dilation))

    @functools.cached_property
    def padded(self) -> Shape:
        ends = zip(self.input, self.output, self.kernel, self.stride, self.padding, self.dilation)
        return tuple([max(n + p, (m - 1) * s + (k - 1) * d + 1) for n, m, k, s, p, d in ends])

    @functools.cached_property
    def is_pointwise(self) -> bool:
        """Whether the windows are the input's cells."""
        return max(self.kernel) == 1 and self.padded == self.input == self.output

    def numbered_cells(self) -> Array:
        """The position of each cell in the flattened input, with -1 for the padding."""
        return self.pad(np.arange(math.prod(self.input)).reshape(self.input), -1)

    def padded_blocks(self, x: Array, value: float = 0) -> Iterator[tuple[slice, Array]]:
        """A few examples at a time, so that a padded or widened copy stays small, and in the cache."""
        is_read_in_place = self.padded == self.input and x.flags.c_contiguous and x.itemsize > 2
        step = len(x) if is_read_in_place else _PADDED_BYTES * len(x) // x.nbytes
        for start in range(0, len(x), step or 1):
            yield (examples := slice(start, start + (step or 1))), self.pad(x[examples], value)

    def interior(self, padded: Array) -> Array:
        """The view of a padded array in which the input lies."""
        lead = [slice(None)] * (padded.ndim - len(self.input))
        return padded[(*lead, *[slice(p, p + n) for p, n in zip(self.padding, self.input)])]

    def pad(self, x: Array, value: float = 0) -> Array:
        return x if self.padded == self.input else _padded(x, self, value)

    def unpad(self, padded: Array) -> Array:
        return padded if self.padded == self.input else _unpadded(padded, self)

    def windows(self, padded: Array) -> Array:
        """A view with the spatial dims replaced by those of the kernel and then those of the output."""
        lead = padded.ndim - len(self.input)
        steps = padded.strides[lead:]
        strides = [step * factor for factors in (self.dilation, self.stride) for step, factor in zip(steps, factors)]
        return restride(padded, padded.shape[:lead] + self.kernel + self.output, (*padded.strides[:lead], *strides))

    def taps(self, windows: Array) -> Iterator[Array]:
        """What each cell of the kernel sees across the output. Within one tap, no two cells share memory."""
        lead = (slice(None),) * (windows.ndim - 2 * len(self.kernel))
        return (windows[lead + cell] for cell in itertools.product(*map(range, self.kernel)))


@generated
def _padded(x: Array, at: Sliding, value: float) -> Array:
    out = np.full_like(x, value, order="C", shape=x.shape[: -len(at.padded)] + at.padded)
    at.interior(out)[...] = x
    return out


@generated
def _unpadded(padded: Array, at: Sliding) -> Array:
    return at.interior(padded).copy()


def output_size(size: int, kernel: int, stride: int, padding: int, dilation: int, ceil: bool = False) -> int:
    """How many windows fit. With `ceil` a partial one counts too, if it starts before the input ends."""
    room = size + 2 * padding - dilation * (kernel - 1) - 1
    count = (room + (stride - 1) * ceil) // stride + 1
    return count - (ceil and (count - 1) * stride >= size + padding)
