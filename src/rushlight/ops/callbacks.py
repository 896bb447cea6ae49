"""Calling a Python function on each element. It is slow, and no gradient flows through it."""

from __future__ import annotations

from collections.abc import Callable

from ..core.arguments import as_number, require_broadcasts_to, require_tensor
from ..core.attributes import CPU
from ..core.dispatch import values
from ..core.forms import require_writable, update
from ..core.tensor import Number, Tensor
from .convert import tensor


def _replace_each(name: str, function: Callable[..., Number], dest: Tensor, *others: Tensor) -> Tensor:
    columns = []
    for x in dest, *others:
        if require_tensor(name, x, "each operand").requires_grad:
            raise RuntimeError(f"{name}: a Python function has no derivative, but a tensor requires grad; detach() it")
        if x.dtype is not dest.dtype:
            raise TypeError(f"{name}: got {dest.dtype} and {x.dtype}; convert the second with .to({dest.dtype})")
        require_broadcasts_to(name, x.shape, dest.shape)
        columns.append(values(x.expand(dest.shape), name).ravel().tolist())
    require_writable(name, dest)
    results = [as_number(name, "the function's result", result) for result in map(function, *columns)]
    return update(name, dest, tensor(results, dtype=dest.dtype, device=CPU).view(dest.shape))


def apply_(input: Tensor, callable: Callable[..., Number]) -> Tensor:
    """Replace each element `a` with `callable(a)`."""
    return _replace_each("apply_", callable, input)


def map_(input: Tensor, other: Tensor, callable: Callable[..., Number]) -> Tensor:
    """Replace each element `a` with `callable(a, b)`, where `b` is the matching element of `other`."""
    return _replace_each("map_", callable, input, other)


def map2_(input: Tensor, x: Tensor, y: Tensor, callable: Callable[..., Number]) -> Tensor:
    """`map_` with two other tensors."""
    return _replace_each("map2_", callable, input, x, y)
