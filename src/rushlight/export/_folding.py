"""Folding a batch norm into the convolution or linear layer before it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import cast

import numpy as np

from ..core.pending import Node, leaf
from ..core.tensor import Array
from ..ops.convolution import convolution_p
from ..ops.matmul import linear_p
from ..ops.normalize import normalize_by_p
from ..ops.shape import transpose_p


def without_batch_norms(steps: Sequence[Node], results: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """The steps and the results. The nodes are changed."""
    users = Counter([*[operand for node in steps for operand in node.operands], *results])
    folded: dict[Node, Node] = {}
    for node in steps:
        node.replace_operands(lambda x: folded.get(x, x))
        if node.primitive is normalize_by_p and (layer := _layer_before(node, users)) is not None:
            _fold(layer, node)
            folded[node] = node.operands[0]
    return [node for node in steps if node not in folded], [folded.get(node, node) for node in results]


def _layer_before(norm: Node, users: Counter[Node]) -> Node | None:
    """The norm takes the layer's result with its channels moved last."""
    view = norm.operands[0]
    if not view.operands or view.primitive is not transpose_p or users[view] > 1 or norm.like.dtype.char not in "fd":
        return None
    layer = view.operands[0]
    if not layer.operands or users[layer] > 1 or norm.like.dtype != layer.like.dtype:
        return None
    has_channels = layer.primitive is convolution_p or (layer.primitive is linear_p and layer.like.ndim == 2)
    is_constant = all(x.array is not None for x in (*layer.operands[1:], *norm.operands[1:]))
    swapped = {cast(int, dim) % layer.like.ndim for dim in view.args[1:]}
    return layer if has_channels and is_constant and swapped == {1, layer.like.ndim - 1} else None


def _fold(layer: Node, norm: Node) -> None:
    def wide(x: object, default: float = 0) -> Array:
        return np.asarray(x.like if type(x) is Node else default, np.float64)

    (eps, _, mean, variance, gain, shift), (x, weight, *others, bias) = norm.args, layer.args
    with np.errstate(all="ignore"):
        scale = wide(gain, 1) / np.sqrt(wide(variance) + cast(float, eps))
        new = (wide(weight).T * scale).T, (wide(bias) - wide(mean)) * scale + wide(shift)
        weight, bias = [leaf(each.astype(layer.like.dtype, "C")) for each in new]
    layer.args, layer.operands = [x, weight, *others, bias], [cast(Node, x), weight, bias]
