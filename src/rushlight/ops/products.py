"""Products of vectors, matrices and tensors. Those that add up terms go through `matmul`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ..core import dtypes
from ..core.arguments import (
    as_int,
    as_number,
    broadcast,
    numpy_names,
    require_broadcasts_to,
    require_tensor,
    wrap_dim,
    wrap_dims,
)
from ..core.dispatch import bind, unobserved
from ..core.forms import deliver, inplace
from ..core.precision import widened
from ..core.promotion import common_dtype
from ..core.replay import replayed
from ..core.tensor import Number, Tensor
from .join import stack
from .matmul import linear_p, matmul, require_same_dtype
from .spellings import factors_in_line

__all__ = [
    "addbmm", "addmm", "addmv", "addmv_", "addr", "baddbmm", "bmm", "chain_matmul", "cross", "dot", "dsmm", "ger",
    "inner", "kron", "mm", "mv", "outer", "spmm", "tensordot", "vdot",
]  # fmt: skip


def require_factors(name: str, x: Tensor, y: Tensor, *ndims: int) -> None:
    """Two tensors with so many dims each, which `matmul` can multiply without broadcasting."""
    a, b = require_tensor(name, x)._data.shape, require_tensor(name, y, "each factor")._data.shape
    if (len(a), len(b)) != ndims:
        raise RuntimeError(
            f"{name}: needs {ndims[0]}-d and {ndims[1]}-d tensors, not the shapes {list(a)} and {list(b)}; use matmul"
        )
    if a[:-2] != b[:-2] or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise RuntimeError(
            f"{name}: the shapes {list(a)} and {list(b)} cannot be multiplied; "
            "the batch sizes must match, and the last size of the first must equal the number of rows of the second"
        )
    require_same_dtype(name, x, y)


def mm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of two matrices."""
    require_factors("mm", input, mat2, 2, 2)
    return deliver("mm", matmul(input, mat2), out)


spmm = dsmm = mm  # older names, for a sparse first factor


def bmm(input: Tensor, mat2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The products of two batches of matrices, pair by pair."""
    require_factors("bmm", input, mat2, 3, 3)
    return deliver("bmm", matmul(input, mat2), out)


def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The product of a matrix and a vector."""
    require_factors("mv", input, vec, 2, 1)
    return deliver("mv", matmul(input, vec), out)


def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The sum of the products of two vectors' elements."""
    require_factors("dot", input, tensor, 1, 1)
    return deliver("dot", matmul(input, tensor), out)


def vdot(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`dot`, with the first vector conjugated."""
    require_factors("vdot", input, other, 1, 1)
    return deliver("vdot", matmul(input.conj(), other), out)


def _outer(name: str, x: Tensor, y: Tensor) -> Tensor:
    if require_tensor(name, x).ndim != 1 or require_tensor(name, y, "vec2").ndim != 1:
        raise RuntimeError(f"{name}: needs two vectors, not {list(x.shape)} and {list(y.shape)}; flatten them")
    return x[:, None] * y


def outer(input: Tensor, vec2: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The matrix of the products of each element of one vector with each of another."""
    return deliver("outer", _outer("outer", input, vec2), out, cast=True)


ger = outer


def _blend(
    name: str, x: Tensor, product: Tensor, beta: Number, alpha: Number, dtype: dtypes.dtype, out: Tensor | None
) -> Tensor:
    """`beta * x + alpha * product`, rounded once. With `beta` 0, not even a NaN in `x` shows."""
    require_broadcasts_to(name, x._data.shape, product._data.shape)
    beta, alpha = as_number(name, "beta", beta), as_number(name, "alpha", alpha)
    if not dtype.is_complex and (beta.imag or alpha.imag):
        raise RuntimeError(f"{name}: beta={beta} and alpha={alpha} do not suit {dtype}; pass real numbers")
    if not dtype.is_complex:
        kind = float if dtype.is_floating_point else bool if dtype is dtypes.bool_ else int
        beta, alpha = kind(beta.real), kind(alpha.real)
    x = x.to(product.dtype)
    if unobserved(x, product):  # then the product's own memory can take the result
        product = product if alpha == 1 else product.mul_(alpha)
        total = product.add_(x if beta == 1 else x * beta) if beta else product
        return deliver(name, total.to(dtype), out)
    if beta != 1:
        x = x * beta if beta else x.masked_fill(x.new_ones((), dtype=dtypes.bool_), 0)
    return deliver(name, (x + (product if alpha == 1 else product * alpha)).to(dtype), out)


def _product(name: str, x: Tensor, a: Tensor, b: Tensor, *ndims: int) -> Tensor:
    """The product to add to `x`, not yet rounded to a half type."""
    require_factors(name, a, b, *ndims)
    require_same_dtype(name, require_tensor(name, x), a)
    return matmul(widened(a), widened(b))


def _is_bias(x: Tensor, a: Tensor, b: Tensor) -> bool:
    """Whether `x + a @ b` is a linear layer."""
    if not all(isinstance(each, Tensor) and each.is_floating_point() for each in (x, a, b)):
        return False
    return x.dtype is a.dtype and x._data.shape == b._data.shape[1:]


@replayed
@factors_in_line
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`beta * input + alpha * mm(mat1, mat2)`."""
    if _is_bias(input, mat1, mat2) and type(beta) is type(alpha) is int and beta == alpha == 1:
        require_factors("addmm", mat1, mat2, 2, 2)
        return deliver("addmm", bind(linear_p, mat1, mat2.mT, input), out)  # so that no half weight is copied
    return _blend("addmm", input, _product("addmm", input, mat1, mat2, 2, 2), beta, alpha, input.dtype, out)


@factors_in_line
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`beta * input + alpha * mv(mat, vec)`."""
    return _blend("addmv", input, _product("addmv", input, mat, vec, 2, 1), beta, alpha, input.dtype, out)


addmv_ = inplace(addmv)


@factors_in_line
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    return _blend("baddbmm", input, _product("baddbmm", input, batch1, batch2, 3, 3), beta, alpha, input.dtype, out)


@factors_in_line
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    require_factors("addbmm", batch1, batch2, 3, 3)
    product = _product("addbmm", input, batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), 2, 2)
    return _blend("addbmm", input, product, beta, alpha, input.dtype, out)


@factors_in_line
def addr(
    input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1, out: Tensor | None = None
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    dtype = common_dtype(*[require_tensor("addr", x, "each operand") for x in (input, vec1, vec2)])
    for factor in (beta, alpha):
        if (isinstance(factor, bool) and dtype is not dtypes.bool_) or (
            isinstance(factor, float) and dtype._category <= dtypes.INTEGER
        ):
            raise RuntimeError(f"addr: the factor {factor} does not suit {dtype} operands; pass a number of their kind")
    product = _outer("addr", widened(vec1.to(dtype)), vec2.to(dtype))
    return _blend("addr", input, product, beta, alpha, dtype, out)


def _contract(name: str, a: Tensor, b: Tensor, dims_a: Sequence[int], dims_b: Sequence[int]) -> Tensor:
    """Sum over pairs of dims of equal sizes, as one product of matrices."""
    require_same_dtype(name, a, b)
    free_a = [dim for dim in range(a.ndim) if dim not in dims_a]
    free_b = [dim for dim in range(b.ndim) if dim not in dims_b]
    rows, columns = [a.shape[dim] for dim in free_a], [b.shape[dim] for dim in free_b]
    terms = math.prod([a.shape[dim] for dim in dims_a])
    left = a.permute([*free_a, *dims_a]).reshape(math.prod(rows), terms)
    right = b.permute([*dims_b, *free_b]).reshape(terms, math.prod(columns))
    return matmul(left, right).view(rows + columns)


def inner(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The dot product of each vector along the last dim of `input` with each along the last dim of `other`."""
    a, b = require_tensor("inner", input).shape, require_tensor("inner", other, "other").shape
    if a and b and a[-1] != b[-1]:
        raise RuntimeError(f"inner: the shapes {list(a)} and {list(b)} end differently; the last sizes must match")
    result = _contract("inner", input, other, [len(a) - 1], [len(b) - 1]) if a and b else input * other
    return deliver("inner", result, out)


def tensordot(
    a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] | Tensor = 2, out: Tensor | None = None
) -> Tensor:
    """Sum products over the last `dims` dims of `a` and the first of `b`, or over two lists of dims."""
    name = "tensordot"
    most = min(require_tensor(name, a, "a").ndim, require_tensor(name, b, "b").ndim)
    if isinstance(dims, Tensor) and dims.numel() > 1:
        dims = [row.tolist() for row in dims]
    if not isinstance(dims, Sequence):
        if not 0 <= (count := as_int(name, "dims", dims)) <= most:
            raise RuntimeError(f"{name}: cannot sum over {count} dims; pass a number from 0 to {most}")
        dims = range(-count, 0), range(count)
    if len(dims) != 2:
        raise ValueError(f"{name}: dims is {dims}; pass two lists, one for each tensor")
    dims_a, dims_b = wrap_dims(name, dims[0], a.ndim), wrap_dims(name, dims[1], b.ndim)
    if len(dims_a) != len(dims_b) or len(dims_a) > most:
        raise RuntimeError(f"{name}: dims is {dims}; list as many dims of the first tensor as of the second")
    for i, j in zip(dims_a, dims_b):
        if (m := a.shape[i]) != (n := b.shape[j]):
            if 1 not in (m, n):
                raise RuntimeError(f"{name}: dim {i} of a has size {m} but dim {j} of b has {n}; they must match")
            a, b = a.sum(i, True, dtype=a.dtype), b.sum(j, True, dtype=b.dtype)
    return deliver(name, _contract(name, a, b, dims_a, dims_b), out)


def kron(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The Kronecker product: a block `element * other` for each element of `input`."""
    ndim = max(require_tensor("kron", input).ndim, require_tensor("kron", other, "other").ndim)
    a, b = [(1,) * (ndim - x.ndim) + x.shape for x in (input, other)]
    blocks = input.reshape([size for m in a for size in (m, 1)]) * other.reshape([size for n in b for size in (1, n)])
    return deliver("kron", blocks.reshape([m * n for m, n in zip(a, b)]), out, cast=True)


@numpy_names
def cross(input: Tensor, other: Tensor, dim: int | None = None, *, out: Tensor | None = None) -> Tensor:
    """The cross products of the 3-vectors along a dim: by default, the first dim that has size 3."""
    a, b = require_tensor("cross", input).shape, require_tensor("cross", other, "other").shape
    dim = wrap_dim("cross", dim, len(a)) if dim is not None else a.index(3) if 3 in a else 0
    if len(a) != len(b) or not a or a[dim] != 3 or b[dim] != 3:
        raise RuntimeError(
            f"cross: got the shapes {list(a)} and {list(b)}; pass equally many dims, with size 3 in dim {dim}"
        )
    require_same_dtype("cross", input, other)
    broadcast("cross", a, b)
    x, y = widened(input).unbind(dim), widened(other).unbind(dim)
    parts = [x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return deliver("cross", stack(parts, dim).to(input.dtype), out)


def multiply_chain(name: str, matrices: Sequence[Tensor]) -> Tensor:
    """The product of several matrices, bracketed so that it takes the fewest multiplications."""
    for left, right in itertools.pairwise(matrices):
        require_factors(name, left, right, 2, 2)
    sizes, count = [len(matrices[0]), *[matrix.shape[1] for matrix in matrices]], len(matrices)
    best = {(i, i + 1): (0, i) for i in range(count)}  # for each run of matrices: its cost, and where to split it
    for length in range(2, count + 1):
        for i, j in enumerate(range(length, count + 1)):
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + sizes[i] * sizes[k] * sizes[j], k) for k in range(i + 1, j)
            )
    return _bracketed(matrices, best, 0, count)


def _bracketed(matrices: Sequence[Tensor], best: dict[tuple[int, int], tuple[int, int]], i: int, j: int) -> Tensor:
    if j == i + 1:
        return matrices[i]
    split = best[i, j][1]
    return _bracketed(matrices, best, i, split) @ _bracketed(matrices, best, split, j)


def chain_matmul(*matrices: Tensor, out: Tensor | None = None) -> Tensor:
    """The product of several matrices, taken in the cheapest order."""
    shapes = [list(require_tensor("chain_matmul", matrix, "each matrix").shape) for matrix in matrices]
    if {len(shape) for shape in shapes} != {2}:
        raise RuntimeError(f"chain_matmul: got the shapes {shapes}; pass one or more matrices")
    result = multiply_chain("chain_matmul", matrices)
    return deliver("chain_matmul", result.clone() if len(matrices) == 1 else result, out)
