"""Cutting a tensor into views along one dim."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..core.arguments import as_int, as_ints, numpy_names, require_tensor, wrap_dim
from ..core.dtypes import int64
from ..core.tensor import Tensor
from .slicing import each_along
from .spellings import also_named

__all__ = [
    "chunk", "dsplit", "hsplit", "split", "split_with_sizes", "tensor_split", "unsafe_chunk", "unsafe_split",
    "unsafe_split_with_sizes", "vsplit",
]  # fmt: skip

Cuts = int | Sequence[int] | Tensor
_CUTS = dict.fromkeys(("sections", "indices", "tensor_indices_or_sections"), "indices_or_sections")


def _dim_and_size(name: str, x: Tensor, dim: int) -> tuple[int, int]:
    if not (ndim := require_tensor(name, x)._data.ndim):
        raise RuntimeError(f"{name}: a 0-d tensor has no dim to cut; add one with unsqueeze")
    dim = wrap_dim(name, dim, ndim)
    return dim, x._data.shape[dim]


def _pieces(x: Tensor, dim: int, bounds: Sequence[int]) -> tuple[Tensor, ...]:
    return each_along("split", x, dim, map(slice, bounds, bounds[1:]), len(bounds))


def _of_size(name: str, x: Tensor, dim: int, step: int, count: int) -> tuple[Tensor, ...]:
    return each_along(name, x, dim, (slice(i * step, i * step + step) for i in range(count)), count)


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Pieces of one size, of which the last may be shorter; or pieces of the listed sizes.

    >>> torch.arange(5).split(2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
    if type(split_size_or_sections) is not int and isinstance(split_size_or_sections, Sequence):
        return split_with_sizes(tensor, split_size_or_sections, dim)
    (dim, size), step = _dim_and_size("split", tensor, dim), as_int("split", "the size", split_size_or_sections)
    if step < 0 or (step == 0 and size):
        raise RuntimeError(f"split: cannot cut {size} elements into pieces of {step}; pass a positive size")
    return _of_size("split", tensor, dim, step, -(-size // step) if size else 1)


def split_method(input: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Pieces of one size, of which the last may be shorter; or pieces of the listed sizes."""
    return split(input, split_size, dim)


@numpy_names
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Pieces of the listed sizes, which must add up to the size of the dim."""
    (dim, size), sizes = _dim_and_size("split", input, dim), as_ints("split", "the sizes", split_sizes)
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise RuntimeError(f"split: cannot cut {size} elements into {list(sizes)}; pass sizes that add up to {size}")
    return _pieces(input, dim, [0, *itertools.accumulate(sizes)])


@numpy_names
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` pieces of one size, of which the last may be shorter. `tensor_split` gives exactly so many."""
    dim, size = _dim_and_size("chunk", input, dim)
    if (chunks := as_int("chunk", "chunks", chunks)) <= 0:
        raise RuntimeError(f"chunk: chunks is {chunks}; pass a positive number")
    step = -(-size // chunks)
    return _of_size("chunk", input, dim, step, -(-size // step) if size else chunks)


@numpy_names
@also_named(**_CUTS)
def tensor_split(input: Tensor, indices_or_sections: Cuts, dim: int = 0) -> tuple[Tensor, ...]:
    """So many pieces, as even as they can be; or the pieces between the listed positions."""
    name = "tensor_split"
    dim, size = _dim_and_size(name, input, dim)
    if isinstance(cuts := indices_or_sections, Tensor):
        if cuts.dtype is not int64 or cuts.ndim > 1:
            raise RuntimeError(f"{name}: got {cuts.dtype} {list(cuts.shape)} for the cuts; pass 0-d or 1-d int64")
        cuts = cuts.tolist()
    if isinstance(cuts, Sequence):
        return _pieces(input, dim, [0, *as_ints(name, "indices", cuts), size])
    if (count := as_int(name, "sections", cuts)) <= 0:
        raise RuntimeError(f"{name}: cannot make {count} sections; pass a positive number")
    each, longer = divmod(size, count)
    bounds = (piece * each + min(piece, longer) for piece in range(count + 1))
    return each_along(name, input, dim, itertools.starmap(slice, itertools.pairwise(bounds)), count)


def _evenly(name: str, x: Tensor, cuts: int | Sequence[int], dim: int, least: int) -> tuple[Tensor, ...]:
    if require_tensor(name, x).ndim < least:
        raise RuntimeError(f"{name}: needs at least {least} dims, but the shape is {list(x.shape)}; use tensor_split")
    dim = min(dim, x.ndim - 1)
    if not isinstance(cuts, Sequence) and (not as_int(name, "sections", cuts) or x.shape[dim] % cuts):
        raise RuntimeError(f"{name}: a size of {x.shape[dim]} does not divide by {cuts}; use tensor_split")
    return tensor_split(x, cuts, dim)


@also_named(**_CUTS)
def hsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the columns. Sections must be equal."""
    return _evenly("hsplit", input, indices_or_sections, 1, least=1)


@also_named(**_CUTS)
def vsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the rows. Sections must be equal."""
    return _evenly("vsplit", input, indices_or_sections, 0, least=2)


@also_named(**_CUTS)
def dsplit(input: Tensor, indices_or_sections: int | Sequence[int]) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dim. Sections must be equal."""
    return _evenly("dsplit", input, indices_or_sections, 2, least=3)


# PyTorch needs these to write to one of several views under autograd. Here every view allows that.
unsafe_chunk, unsafe_split, unsafe_split_with_sizes = chunk, split_method, split_with_sizes
