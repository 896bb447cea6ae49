"""Operators that PyTorch keeps apart for sparse tensors. Here the ordinary ones take them too."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .core import attributes, dtypes
from .core.arguments import Dims, as_ints, as_number, require_tensor, wrap_dim
from .core.attributes import DeviceLike, sparse_coo, sparse_csr, strided
from .core.dispatch import bind
from .core.forms import deliver, named
from .core.precision import widened
from .core.tensor import Number, Tensor
from .ops import products
from .ops.create import arange
from .ops.join import stack
from .ops.products import addmm, require_factors
from .variants import coordinates
from .variants.sparse import SPARSE, matrix_parts, parts_in, sparse_coo_tensor
from .variants.sparse_products import extreme_mm, mean_mm, sampled_mm_p

__all__ = ["addmm", "log_softmax", "mm", "sampled_addmm", "softmax", "spdiags", "sum"]

_LARGEST = {"amax": True, "max": True, "amin": False, "min": False}


def mm(
    input: Tensor, mat2: Tensor, reduce: str = "sum", *, out: Tensor | None = None
) -> Tensor:  # fmt: skip
    """The product of two matrices. For a sparse and a dense one, `reduce` may be "mean", "amax" or "amin" as well.

    It combines the terms of the stored entries alone, and gives 0 for a row that has none.

    >>> torch.sparse.mm(torch.tensor([[1.0, 2.0]]).to_sparse_csr(), torch.tensor([[5.0], [3.0]]), "amax")
    tensor([[6.]])
    """
    name = "sparse.mm"
    if reduce == "sum":
        return products.mm(input, mat2, out=out)
    require_factors(name, input, mat2, 2, 2)
    if reduce not in ("mean", *_LARGEST):
        raise RuntimeError(f'{name}: reduce is {reduce!r}; pass "sum", "mean", "amax" or "amin"')
    if input.layout is strided or mat2.layout is not strided or not input.is_floating_point():
        raise NotImplementedError(
            f"{name}: reduce={reduce!r} got {input.layout} and {mat2.layout} of {input.dtype}; pass a sparse and a "
            "dense matrix of floats"
        )
    entries, pattern = matrix_parts(input)
    result = (
        mean_mm(entries, mat2, pattern) if reduce == "mean" else extreme_mm(entries, mat2, pattern, _LARGEST[reduce])
    )
    return deliver(name, result, out)


def sampled_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`beta * input + alpha * mm(mat1, mat2)`, in the cells that the CSR matrix `input` stores and no others."""
    name = "sparse.sampled_addmm"
    require_factors(name, mat1, mat2, 2, 2)
    if require_tensor(name, input).shape != (len(mat1), mat2.shape[1]) or input.dtype is not mat1.dtype:
        raise RuntimeError(
            f"{name}: the input is {input.dtype} {list(input.shape)}; pass one like the product of {mat1.dtype} "
            f"{list(mat1.shape)} and {list(mat2.shape)}"
        )
    entries, pattern = parts_in(sparse_csr, input, name)
    total = bind(sampled_mm_p, mat1, mat2.mT, pattern) * as_number(name, "alpha", alpha)
    total = total.add(entries, alpha=beta) if as_number(name, "beta", beta) else total
    return deliver(name, SPARSE.rebox(SPARSE.require_outside_transforms(total), pattern), out)


def sum(input: Tensor, dim: Dims | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The sum of all cells, or along the given dims. It is sparse while a sparse dim is left."""
    if require_tensor("sparse.sum", input).layout is strided:
        raise RuntimeError("sparse.sum: the input is dense; use sum, or call to_sparse() first")
    return input.sum(dim, dtype=dtype)


def _normalized(name: str, x: Tensor, dim: int, dtype: dtypes.dtype | None, *, log: bool) -> Tensor:
    entries, pattern = coordinates.merged(*parts_in(sparse_coo, require_tensor(name, x).to(dtype=dtype), name))
    if not entries.is_floating_point():
        raise NotImplementedError(f"{name}: not defined for {entries.dtype}; pass dtype=torch.float32")
    logs = coordinates.log_softmax(widened(entries), pattern, wrap_dim(name, dim, x.ndim))
    return SPARSE.rebox((logs if log else logs.exp()).to(entries.dtype), pattern)


def softmax(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The softmax of the cells that a COO tensor stores. The others take no part, and stay zero."""
    return _normalized("sparse.softmax", input, dim, dtype, log=False)


def log_softmax(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of `sparse.softmax`, in the stored cells."""
    return _normalized("sparse.log_softmax", input, dim, dtype, log=True)


def spdiags(
    diagonals: Tensor, offsets: Tensor, shape: Sequence[int], layout: attributes.layout | None = None
) -> Tensor:
    """A sparse matrix with `diagonals[k, j]` in column `j`, on the diagonal `offsets[k]` above the main one."""
    name = "sparse.spdiags"
    lines, shifts = require_tensor(name, diagonals, "diagonals"), require_tensor(name, offsets, "offsets")
    lines, shifts = lines[None] if lines.ndim == 1 else lines, shifts if shifts.ndim else shifts[None]
    if len(size := as_ints(name, "shape", shape)) != 2 or lines.ndim != 2 or shifts.shape != lines.shape[:1]:
        raise RuntimeError(
            f"{name}: got diagonals {list(diagonals.shape)} and offsets {list(offsets.shape)} for the shape "
            f"{list(size)}; pass two sizes, and a row of values for each offset"
        )
    if shifts.dtype is not dtypes.int64 or len(shifts.unique()) < len(shifts):
        raise RuntimeError(f"{name}: the offsets are {offsets}; pass distinct ones of int64")
    columns = arange(lines.shape[1], device=lines.device).expand(lines.shape)
    rows = columns - shifts[:, None]
    inside = (rows >= 0) & (rows < size[0]) & (columns < size[1])
    return sparse_coo_tensor(stack([rows[inside], columns[inside]]), lines[inside], size).to_sparse(layout=layout)


def _legacy_constructor(name: str, dtype: dtypes.dtype) -> Callable[..., Tensor]:
    def construct(*args: object, device: DeviceLike = None) -> Tensor:
        if not args or not isinstance(args[0], Tensor):
            return sparse_coo_tensor(args[0] if len(args) == 1 else args or 0, dtype=dtype, device=device)
        return sparse_coo_tensor(*args, dtype=dtype, device=device)  # type: ignore[arg-type]

    return named(
        construct, name, f"The older `sparse_coo_tensor` of {dtype}: from indices, values and a size, or sizes."
    )


FloatTensor = _legacy_constructor("FloatTensor", dtypes.float32)
DoubleTensor = _legacy_constructor("DoubleTensor", dtypes.float64)
HalfTensor = _legacy_constructor("HalfTensor", dtypes.float16)
IntTensor = _legacy_constructor("IntTensor", dtypes.int32)
LongTensor = _legacy_constructor("LongTensor", dtypes.int64)
