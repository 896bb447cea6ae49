"""Collectives that return new tensors, through which gradients flow between the ranks.

Each is a linear map from the tensors of all ranks to the tensors of all ranks, so its backward pass is another
collective: its transpose. So every rank must run the backward pass, which differentiates the sum of their losses.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ... import distributed
from ...autograd.context import FunctionCtx
from ...autograd.function import Function
from ...core.tensor import Tensor
from ...ops.like import empty_like, zeros_like
from .._collectives import require_one_each
from .._groups import GroupLike, require_group
from .._reductions import ReduceOp

__all__ = [
    "all_gather", "all_reduce", "all_to_all", "all_to_all_single", "broadcast", "gather", "reduce", "reduce_scatter",
    "scatter",
]  # fmt: skip

_Map: TypeAlias = Callable[..., Sequence[Tensor]]


class _Collective(Function):
    @staticmethod
    def forward(ctx: FunctionCtx, run: _Map, transpose: _Map, *tensors: Tensor) -> tuple[Tensor, ...]:
        vars(ctx)["reverse"] = transpose, run
        return tuple(run(*tensors))

    @staticmethod
    def backward(ctx: FunctionCtx, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *_Collective.apply(*vars(ctx)["reverse"], *grads)


def _if_linear(name: str, op: ReduceOp, transpose: _Map) -> _Map:
    def refuse(*grads: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError(
            f"{name}: {op} has no gradient; all_gather the tensors, and combine them on each rank"
        )

    return transpose if op in (ReduceOp.SUM, ReduceOp.AVG) else refuse


def _spread(name: str, root: int, op: ReduceOp, group: GroupLike) -> _Map:
    """The transpose of `_collect`."""

    def run(x: Tensor) -> Sequence[Tensor]:
        distributed.broadcast(result := x.clone(), root, group)
        return [result / require_group(name, group).size() if op is ReduceOp.AVG else result]

    return run


def _collect(root: int, op: ReduceOp, group: GroupLike) -> _Map:
    def run(x: Tensor) -> Sequence[Tensor]:
        distributed.reduce(result := x.clone(), root, op, group)
        return [result if distributed.get_rank() == root else result.zero_()]

    return run


def broadcast(tensor: Tensor, src: int, group: GroupLike = None) -> Tensor:
    """The tensor of rank `src`, on every rank."""
    return _Collective.apply(
        _spread("broadcast", src, ReduceOp.SUM, group), _collect(src, ReduceOp.SUM, group), tensor
    )[0]


def reduce(tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None) -> Tensor:
    """The tensors of all ranks combined, on rank `dst`. The others get zeros."""
    transpose = _if_linear("reduce", op, _spread("reduce", dst, op, group))
    return _Collective.apply(_collect(dst, op, group), transpose, tensor)[0]


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None) -> Tensor:
    """The tensors of all ranks combined, on every rank."""

    def run(x: Tensor) -> Sequence[Tensor]:
        distributed.all_reduce(result := x.clone(), op, group)
        return [result]

    return _Collective.apply(run, _if_linear("all_reduce", op, run), tensor)[0]


def _gathering(name: str, root: int, group: GroupLike) -> tuple[_Map, _Map]:
    """`gather` and `scatter`, each the transpose of the other."""
    size, is_root = require_group(name, group).size(), distributed.get_rank() == root

    def join(x: Tensor) -> Sequence[Tensor]:
        parts = [zeros_like(x) for _ in range(size)]
        distributed.gather(x, parts if is_root else None, root, group)
        return parts

    def deal(*parts: Tensor) -> Sequence[Tensor]:
        distributed.scatter(result := empty_like(parts[0]), parts if is_root else None, root, group)
        return [result]

    return join, deal


def gather(tensor: Tensor, dst: int = 0, group: GroupLike = None) -> tuple[Tensor, ...]:
    """The tensors of all ranks, on rank `dst`. The others get as many tensors of zeros."""
    return _Collective.apply(*_gathering("gather", dst, group), tensor)


def scatter(tensors: Sequence[Tensor], src: int = 0, group: GroupLike = None) -> Tensor:
    """On rank `i`, element `i` of the list of rank `src`. The lists of the others give only the shape."""
    return _Collective.apply(*_gathering("scatter", src, group)[::-1], *tensors)[0]


def _sharing(name: str, op: ReduceOp, group: GroupLike, shapes: Sequence[Sequence[int]]) -> tuple[_Map, _Map]:
    """`all_gather` and `reduce_scatter`, each the transpose of the other."""
    members = require_group(name, group)

    def share(x: Tensor) -> Sequence[Tensor]:
        distributed.all_gather(parts := [x.new_empty(shape) for shape in shapes], x, group)
        return [part / members.size() for part in parts] if op is ReduceOp.AVG else parts

    def combine(*parts: Tensor) -> Sequence[Tensor]:
        distributed.reduce_scatter(result := empty_like(parts[members.rank()]), parts, op, group)
        return [result]

    return share, combine


def all_gather(tensor: Tensor, group: GroupLike = None) -> tuple[Tensor, ...]:
    """The tensors of all ranks, which have one shape, on every rank."""
    shapes = [tensor.shape] * require_group("all_gather", group).size()
    return _Collective.apply(*_sharing("all_gather", ReduceOp.SUM, group, shapes), tensor)


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM, group: GroupLike = None
) -> Tensor:
    """On rank `i`, element `i` of every rank's list combined. `output` takes the result, and is returned."""
    name = "reduce_scatter"
    require_one_each(name, require_group(name, group), "input_list", input_list, output)
    share, combine = _sharing(name, op, group, [x.shape for x in input_list])
    return output.copy_(_Collective.apply(combine, _if_linear(name, op, share), *input_list)[0].reshape(output.shape))


def all_to_all(
    output_tensor_list: Sequence[Tensor], input_tensor_list: Sequence[Tensor], group: GroupLike = None
) -> tuple[Tensor, ...]:
    """On rank `j`, input `j` of every rank. The outputs take the results, and are returned."""

    def into(templates: Sequence[Tensor]) -> _Map:
        def run(*parts: Tensor) -> Sequence[Tensor]:
            distributed.all_to_all(results := [empty_like(x) for x in templates], parts, group)
            return results

        return run

    results = _Collective.apply(into(output_tensor_list), into(input_tensor_list), *input_tensor_list)
    return tuple(map(Tensor.copy_, output_tensor_list, results))


def all_to_all_single(
    output: Tensor, input: Tensor, output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None, group: GroupLike = None,
) -> Tensor:  # fmt: skip
    """`all_to_all` on the parts of two tensors, which are split along dim 0, by default equally."""

    def into(shape: Sequence[int], received: Sequence[int] | None, sent: Sequence[int] | None) -> _Map:
        def run(x: Tensor) -> Sequence[Tensor]:
            distributed.all_to_all_single(result := x.new_empty(shape), x, received, sent, group)
            return [result]

        return run

    sizes = output_split_sizes, input_split_sizes
    return output.copy_(_Collective.apply(into(output.shape, *sizes), into(input.shape, *sizes[::-1]), input)[0])
