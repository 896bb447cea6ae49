"""`vmap`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from ..core.tensor import Tensor
from ..levels.batch import Batch, Randomness
from ..ops.generator import default_generator
from ..ops.join import cat
from .trees import Tree, leaves, spread, with_leaves

__all__ = ["vmap"]


def vmap(
    func: Callable[..., Tree], in_dims: Tree = 0, out_dims: Tree = 0, randomness: Randomness = "error", *,
    chunk_size: int | None = None,
) -> Callable[..., Tree]:  # fmt: skip
    """Turn a function of one example into a function of a batch, in which each operator runs once for all examples.

    `in_dims` says which dim of each positional argument holds the examples, or None for an argument that they share;
    `out_dims` says where that dim goes in each result. Both may be trees like the arguments and results. `randomness`
    says whether random numbers are the "same" or "different" for each example. `chunk_size` bounds the memory by
    taking so many examples at a time.

    >>> torch.vmap(torch.triu)(torch.ones(5, 2, 2)).shape
    torch.Size([5, 2, 2])
    """
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(f'vmap: randomness is {randomness!r}; pass "error", "same" or "different"')
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"vmap: chunk_size is {chunk_size}; pass None or a positive number")
    if not all(dim is None or type(dim) is int for dim in leaves(out_dims)):
        raise ValueError(f"vmap: out_dims is {out_dims!r}; pass an int, None, or a tree of them")

    @functools.wraps(func)
    def mapped(*args: Tree, **kwargs: object) -> Tree:
        inputs, is_mapped, size = _examples_first(args, in_dims)

        def run(start: int, stop: int) -> tuple[Tree, list[Tree], Sequence[int | None]]:
            whole = stop - start == size
            with Batch(stop - start, randomness) as level:
                examples = [
                    level.batch(x if whole else x[start:stop]) if flag else x for x, flag in zip(inputs, is_mapped)
                ]
                result = func(*with_leaves(args, examples), **kwargs)
                dims = _output_dims(out_dims, result)
                return result, [_collected(level, y, dim) for y, dim in zip(leaves(result), dims)], dims

        if chunk_size is None or size <= chunk_size:
            result, outputs, _ = run(0, size)
            return with_leaves(result, outputs)
        random_state, chunks = default_generator.get_state(), []
        for start in range(0, size, chunk_size):
            if randomness == "same":
                default_generator.set_state(random_state)
            result, outputs, dims = run(start, min(start + chunk_size, size))
            chunks.append(outputs)
        return with_leaves(
            result, [parts[0] if dim is None else cat(parts, dim) for parts, dim in zip(zip(*chunks), dims)]
        )

    return mapped


def _examples_first(args: tuple[Tree, ...], in_dims: Tree) -> tuple[list[Tree], list[bool], int]:
    """The leaves of the arguments with their mapped dims in front, which leaves are mapped, and the batch size."""
    inputs, dims = leaves(args), spread(in_dims, args)
    if dims is None:
        raise ValueError(f"vmap: in_dims {in_dims!r} does not match the {len(args)} arguments; give it their structure")
    sizes = []
    for position, (x, dim) in enumerate(zip(inputs, dims)):
        if dim is None:
            continue
        if not isinstance(x, Tensor):
            raise ValueError(f"vmap: cannot map over a {type(x).__name__}; give that argument None in in_dims")
        if type(dim) is not int or not -x.ndim <= dim < x.ndim:
            raise ValueError(f"vmap: a tensor of shape {list(x.shape)} has no dim {dim!r}; correct in_dims")
        inputs[position] = x.movedim(dim, 0)
        sizes.append(x.shape[dim])
    if not sizes:
        raise ValueError("vmap: no argument is mapped; pass at least one tensor positionally, with an int in in_dims")
    if len(set(sizes)) > 1:
        raise ValueError(f"vmap: the mapped dims have the sizes {sizes}; give them all the same size")
    return inputs, [dim is not None for dim in dims], sizes[0]


def _output_dims(out_dims: Tree, result: Tree) -> Sequence[int | None]:
    dims = spread(out_dims, (result,) if isinstance(result, Tensor) and isinstance(out_dims, tuple) else result)
    if dims is None:
        raise ValueError(f"vmap: out_dims {out_dims!r} does not match the function's result; give it that structure")
    return dims


def _collected(level: Batch, y: Tree, dim: int | None) -> Tree:
    if dim is None:
        if isinstance(y, Tensor) and level.peel(y)[1]:
            raise ValueError("vmap: a result differs between examples, so its entry in out_dims cannot be None")
        return y
    if not isinstance(y, Tensor):
        raise ValueError(f"vmap: the function returned a {type(y).__name__}; return tensors, or use None in out_dims")
    examples = level.unbatch(y)
    return examples.movedim(0, dim) if dim else examples
