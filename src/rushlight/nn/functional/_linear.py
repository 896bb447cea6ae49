"""Fully connected layers."""

from __future__ import annotations

import itertools

from ...core import dtypes
from ...core.arguments import require_broadcasts_to, require_tensor
from ...core.dispatch import bind
from ...core.forms import deliver, owning
from ...core.replay import replayed
from ...core.tensor import Tensor
from ...ops.join import cat, stack
from ...ops.matmul import linear_p
from ._arguments import require_same_dtype, require_shape

__all__ = ["bilinear", "grouped_mm", "linear"]


@replayed
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, out: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    if out is not None:
        return deliver("linear", linear(input, weight, bias), out)
    x, w = require_tensor("linear", input)._data, require_tensor("linear", weight, "weight")._data
    if w.ndim not in (1, 2) or x.shape[-1:] != w.shape[-1:]:
        raise RuntimeError(
            f"linear: a weight of shape {list(w.shape)} expects an input whose last size is that of the weight, "
            f"but got {list(x.shape)}"
        )
    if x.dtype != w.dtype or (bias is not None and require_tensor("linear", bias, "bias")._data.dtype != w.dtype):
        require_same_dtype("linear", input, weight=weight, bias=bias)
    if w.ndim == 2 and (bias is None or bias._data.shape == w.shape[:1]):
        return bind(linear_p, input, weight, bias)
    if x.ndim == 1 and w.ndim == 2 and bias is not None and bias.ndim == 2:  # the vector counts as one row
        return owning(linear(input[None], weight, bias)[0])
    y = input @ weight.t()
    if bias is not None:
        require_broadcasts_to("linear", bias.shape, y.shape)
    return y if bias is None else y + bias


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]`, for each output feature `k`."""
    name = "bilinear"
    first, second = require_tensor(name, input1).shape, require_tensor(name, input2).shape
    if first[:-1] != second[:-1] or require_tensor(name, weight, "weight").shape[1:] != first[-1:] + second[-1:]:
        raise RuntimeError(
            f"{name}: a weight of shape {list(weight.shape)} expects two inputs that end in its last two sizes and "
            f"agree before that, but got {list(first)} and {list(second)}"
        )
    require_same_dtype(name, input1, input2=input2, weight=weight, bias=bias)
    require_shape(name, weight.shape[:1], bias=bias)
    y = (linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.shape[:2]) @ input1[..., None]).squeeze(-1)
    return y if bias is None else y + bias


def grouped_mm(
    mat_a: Tensor, mat_b: Tensor, *, offs: Tensor | None = None, bias: Tensor | None = None,
    out_dtype: dtypes.dtype | None = None,
) -> Tensor:  # fmt: skip
    """One matrix product for each group, as a mixture of experts needs.

    A 3-d factor has a matrix for each group. A 2-d one is cut at the ends in `offs`: along the dim that the product
    keeps, or if both are 2-d along the one that it sums over. What lies past the last end gives zeros.
    """
    name = "grouped_mm"
    ranks = require_tensor(name, mat_a, "mat_a").ndim, require_tensor(name, mat_b, "mat_b").ndim
    if bias is not None or out_dtype not in (None, mat_a.dtype):
        raise RuntimeError(f"{name}: takes no bias and no other out_dtype; add or convert afterwards")
    if not set(ranks) <= {2, 3} or (offs is None) != (ranks == (3, 3)):
        raise RuntimeError(f"{name}: got factors of {ranks} dims; pass 2 or 3, with offs exactly if one is 2-d")
    groups = {len(x) for x in (mat_a, mat_b) if x.ndim == 3}
    if offs is None and len(groups) == 1:
        return mat_a @ mat_b
    if offs is None or offs.ndim != 1 or offs.dtype is not dtypes.int32 or groups - {len(offs)}:
        raise RuntimeError(f"{name}: give each group one matrix of a 3-d factor, and one int32 end in a 1-d offs")
    length = mat_a.shape[ranks == (2, 2)] if ranks[0] == 2 else mat_b.shape[1]
    ends = [length] * len(offs) if offs.is_meta else offs.tolist()
    sizes = [end - start for start, end in itertools.pairwise([0, *ends, length])]
    if min(sizes) < 0:
        raise RuntimeError(f"{name}: offs is {ends}; pass ends that rise from 0 to at most {length}")
    if ranks == (2, 2):
        return stack([a @ b for a, b in zip(mat_a.split(sizes, 1)[:-1], mat_b.split(sizes))])
    if ranks == (3, 2):
        return grouped_mm(mat_b.mT, mat_a.mT, offs=offs).mT.contiguous()
    products = [rows @ matrix for rows, matrix in zip(mat_a.split(sizes), mat_b.unbind())]
    return cat([*products, mat_a.new_zeros(sizes[-1], mat_b.shape[2])])
