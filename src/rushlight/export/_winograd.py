"""Wide 3 x 3 convolutions with constant filters, by Winograd's method."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from ..core.dtypes import float32
from ..core.pending import Node, leaf
from ..core.primitive import CONTRACTION, OPAQUE, Compute, Primitive, primitive
from ..core.shapes import like
from ..core.tensor import Array, Shape
from ..kernels import loading
from ..ops.convolution import convolution_p
from ..ops.copy import clone_p
from ..ops.shape import permute_p
from ..ops.slicing import ALL, slice_p
from ..ops.sliding import Sliding

_LEAST_CHANNELS, _LEAST_OUTPUTS = 64, 48  # with fewer, changing the basis costs more than it saves


@functools.cache
def _loaded(name: str) -> Compute:
    return cast(Compute, loading.load(f"winograd.{name}"))


@primitive(OPAQUE, shape=lambda x, start, size: like(x, (len(x), *size, x.shape[3])))
def pad_pixels_p(x: Array, start: Shape, size: Shape) -> Array:
    out = np.zeros_like(x, order="C", shape=(len(x), *size, x.shape[3]))
    out[:, start[0] : start[0] + x.shape[1], start[1] : start[1] + x.shape[2]] = x
    return out


@primitive(CONTRACTION, shape=lambda x, weight, bias: like(x, (len(x), x.shape[1] - 2, x.shape[2] - 2, len(bias))))
def winograd_p(x: Array, weight: Array, bias: Array) -> Array:
    return _loaded("convolve")(x, weight, bias)


def use_winograd(steps: Sequence[Node]) -> None:
    """Each node that it suits becomes the last of a few. The copies on either side fuse with their neighbours."""
    for node in filter(_suits, steps):
        x, weight, at, _, bias = cast("tuple[Node, Node, Sliding, int, Node | None]", node.args)
        filters = leaf(_loaded("prepared")(weight.like))
        shift = leaf(np.zeros(len(weight.like), np.float32) if bias is None else bias.like.copy())
        pixels = _node(permute_p, x, (0, 2, 3, 1))
        padded = _node(pad_pixels_p, pixels, at.padding, tuple([size + size % 2 + 2 for size in at.output]))
        whole = _node(winograd_p, padded, filters, shift)
        result = _node(permute_p, _node(slice_p, whole, (*map(slice, at.output), ALL)), (0, 3, 1, 2))
        node.primitive, node.args, node.operands = clone_p, [result, float32, (0, 1, 2, 3)], [result]


def _suits(node: Node) -> bool:
    if node.primitive is not convolution_p or node.like.dtype != np.float32:
        return False
    (_, weight, *bias), at, groups = node.operands, cast(Sliding, node.args[2]), node.args[3]
    return (
        (at.kernel, at.stride, at.dilation, groups) == ((3, 3), (1, 1), (1, 1), 1)
        and all(x.array is not None for x in (weight, *bias))
        and min(weight.like.shape[:2]) >= _LEAST_CHANNELS
        and min(at.output) > 2
        and len(node.like) * math.prod(at.output) >= _LEAST_OUTPUTS
    )


def _node(primitive: Primitive, *args: object) -> Node:
    return Node(primitive, args, cast(Compute, primitive.shape)(*[x.like if type(x) is Node else x for x in args]))
