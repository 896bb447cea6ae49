"""Matrices from diagonals, and diagonals from matrices."""

from __future__ import annotations

from ..core.arguments import as_int, require_tensor, wrap_dims
from ..core.forms import deliver, owning
from ..core.tensor import Number, Tensor
from .slicing import on_diagonal

__all__ = ["diag", "diag_embed", "diagflat", "trace"]


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices in two dims of the result, with the last dim of `input` on a diagonal and zeros elsewhere."""
    x = input if require_tensor("diag_embed", input).ndim else input[None]
    dims = wrap_dims("diag_embed", (dim1, dim2), x.ndim + 1)
    return owning(on_diagonal(x, as_int("diag_embed", "offset", offset)).movedim((-2, -1), dims).contiguous())


def diag(input: Tensor, diagonal: int = 0, *, out: Tensor | None = None) -> Tensor:
    """For a vector, the matrix that has it on a diagonal. For a matrix, a copy of that diagonal."""
    if require_tensor("diag", input).ndim not in (1, 2):
        raise RuntimeError(f"diag: needs a vector or a matrix, not {list(input.shape)}; use diagonal or diag_embed")
    return deliver("diag", diag_embed(input, diagonal) if input.ndim == 1 else input.diagonal(diagonal).clone(), out)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix that has all the elements on a diagonal."""
    return diag_embed(require_tensor("diagflat", input).reshape(-1), offset)


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's main diagonal."""
    if require_tensor("trace", input).ndim != 2:
        raise RuntimeError(
            f"trace: needs a matrix, not {list(input.shape)}; for a batch use diagonal(0, -2, -1).sum(-1)"
        )
    return input.diagonal().sum()


def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Set the cells whose indices are all equal. With `wrap`, a tall matrix's diagonal starts again after a gap."""
    if input.ndim < 2 or (input.ndim > 2 and len(set(input.shape)) > 1):
        raise RuntimeError(f"fill_diagonal_: got the shape {list(input.shape)}; pass a matrix, or dims of one size")
    for top in range(0, len(input) or 1, input.shape[1] + 1) if wrap else (0,):
        cells = input[top:]
        while cells.ndim > 1:
            cells = cells.diagonal()
        cells.fill_(fill_value)
    return input
