"""Derivatives of a function of tensors, by the eager graph. `rushlight.func` has forms that nest freely.

Where an argument or a result is one tensor rather than a tuple, the derivative drops that level of tuples. With
`strict`, an output that does not depend on an input is an error rather than zeros. With `create_graph` the results
can be differentiated in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, TypeVar

from ..core.tensor import Tensor
from ..levels.batch import Batch
from ..levels.forward import Forward, zeros_as
from ..ops.create import eye
from ..ops.join import stack
from .gradients import grad
from .modes import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Tensors: TypeAlias = Tensor | tuple[Tensor, ...]
Blocks: TypeAlias = "Tensor | tuple[Blocks, ...]"
TensorFunction: TypeAlias = Callable[..., Tensors]
Strategy: TypeAlias = Literal["reverse-mode", "forward-mode"]
_Item = TypeVar("_Item")


def _as_tuple(name: str, role: str, given: object) -> tuple[Tensor, ...]:
    tensors = given if isinstance(given, tuple) else (given,)
    for x in tensors:
        if not isinstance(x, Tensor):
            raise TypeError(f"{name}: {role} must be a Tensor or a tuple of them, not {type(x).__name__}")
    return tensors


def _shaped(items: Sequence[_Item], like: object) -> _Item | tuple[_Item, ...]:
    return tuple(items) if isinstance(like, tuple) else items[0]


def _finished(tensors: Sequence[Tensor], like: object, create_graph: bool) -> Tensors:
    return _shaped([x if create_graph else x.detach() for x in tensors], like)


def _evaluate(
    name: str, func: TensorFunction, inputs: Tensors, create_graph: bool
) -> tuple[tuple[Tensor, ...], Tensors]:
    """The inputs as tensors of their own that require grad, and the result for them."""
    given = _as_tuple(name, "inputs", inputs)
    own = tuple(x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_() for x in given)
    result = func(*own)
    _as_tuple(name, "the function's result", result)
    return own, result


def _vectors(name: str, v: Tensors | None, likes: Sequence[Tensor]) -> tuple[Tensor, ...]:
    if v is None:
        if len(likes) != 1 or likes[0].numel() != 1:
            raise RuntimeError(f"{name}: v can be left out only beside one tensor of one element; pass v")
        return (likes[0].new_ones(likes[0].shape),)
    vectors = _as_tuple(name, "v", v)
    if [x.shape for x in vectors] != [x.shape for x in likes]:
        raise RuntimeError(
            f"{name}: v has the shapes {[list(x.shape) for x in vectors]}; pass {[list(x.shape) for x in likes]}"
        )
    return vectors


def _pull(
    name: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor], seeds: Sequence[Tensor], create_graph: bool,
    strict: bool,
) -> list[Tensor]:  # fmt: skip
    live = [(y, seed) for y, seed in zip(outputs, seeds) if y.requires_grad]
    grads = grad([y for y, _ in live], inputs, [seed for _, seed in live], True, create_graph, allow_unused=True)
    if strict and (len(live) < len(outputs) or any(each is None for each in grads)):
        raise RuntimeError(f"{name}: an output is independent of an input; pass strict=False to get zeros for it")
    return [zeros_as(x) if each is None else each for x, each in zip(inputs, grads)]


def vjp(
    func: TensorFunction, inputs: Tensors, v: Tensors | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Tensors, Tensors]:
    """The function's result, and the product of `v` with its Jacobian."""
    with enable_grad():
        own, result = _evaluate("vjp", func, inputs, create_graph)
        outputs = _as_tuple("vjp", "result", result)
        product = _pull("vjp", outputs, own, _vectors("vjp", v, outputs), create_graph, strict)
    return _finished(outputs, result, create_graph), _finished(product, inputs, create_graph)


def jvp(
    func: TensorFunction, inputs: Tensors, v: Tensors | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Tensors, Tensors]:
    """The function's result, and the product of its Jacobian with `v`. It differentiates the backward pass."""
    with enable_grad():
        own, result = _evaluate("jvp", func, inputs, create_graph)
        outputs = _as_tuple("jvp", "result", result)
        probes = [zeros_as(y).requires_grad_() for y in outputs]
        pulled = _pull("jvp", outputs, own, probes, True, strict)
        product = _pull("jvp", pulled, probes, _vectors("jvp", v, own), create_graph, strict)
    return _finished(outputs, result, create_graph), _finished(product, result, create_graph)


def jacobian(
    func: TensorFunction, inputs: Tensors, create_graph: bool = False, strict: bool = False, vectorize: bool = False,
    strategy: Strategy = "reverse-mode",
) -> Blocks:  # fmt: skip
    """The Jacobian: block `[i][j]` has the shape of output `i` followed by that of input `j`.

    `vectorize` computes all rows in one batch rather than in a loop; "forward-mode" needs it.
    """
    name = "jacobian"
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f'{name}: strategy is {strategy!r}; pass "reverse-mode" or "forward-mode"')
    if strategy == "forward-mode":
        if not vectorize or strict:
            raise NotImplementedError(f'{name}: "forward-mode" needs vectorize=True and strict=False')
        return _forward_jacobian(func, inputs, create_graph)
    with enable_grad():
        own, result = _evaluate(name, func, inputs, create_graph)
        blocks = []
        for y in _as_tuple(name, "result", result):
            basis = _basis(y)
            if vectorize or not len(basis):
                with Batch(len(basis)) as level:
                    rows = map(level.unbatch, _pull(name, [y], own, [level.batch(basis)], create_graph, strict))
                    stacked = list(rows)
            else:
                stacked = [*map(stack, zip(*[_pull(name, [y], own, [unit], create_graph, strict) for unit in basis]))]
            row = [block.reshape(y.shape + x.shape) for block, x in zip(stacked, own)]
            blocks.append(_finished(row, inputs, create_graph))
    return _shaped(blocks, result)


def _basis(x: Tensor) -> Tensor:
    return eye(x.numel(), dtype=x.dtype, device=x.device).view(x.numel(), *x.shape)


def _forward_jacobian(func: TensorFunction, inputs: Tensors, create_graph: bool) -> Blocks:
    given, columns = _as_tuple("jacobian", "inputs", inputs), []
    for position, x in enumerate(given):
        with Batch(x.numel()) as batch, Forward() as level:
            result = func(*given[:position], level.box(x, batch.batch(_basis(x))), *given[position + 1 :])
            pairs = [level.peel(y) for y in _as_tuple("jacobian", "the function's result", result)]
            tangents = [batch.unbatch(zeros_as(y) if tangent is None else tangent) for y, tangent in pairs]
        columns.append([each.movedim(0, -1).reshape(each.shape[1:] + x.shape) for each in tangents])
    return _shaped([_finished(row, inputs, create_graph) for row in zip(*columns)], result)


def _with_gradient(
    name: str, func: TensorFunction, like: Tensors, strict: bool, values: list[Tensor]
) -> TensorFunction:
    """The gradient of a scalar function, as a function. It appends the scalar to `values`."""

    def gradient(*inputs: Tensor) -> Tensors:
        value = func(*inputs)
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise RuntimeError(f"{name}: the function must return one tensor of one element; reduce it, as with sum()")
        values.append(value)
        return _shaped(_pull(name, [value], inputs, [value.new_ones(value.shape)], True, strict), like)

    return gradient


def hessian(
    func: TensorFunction, inputs: Tensors, create_graph: bool = False, strict: bool = False, vectorize: bool = False,
    outer_jacobian_strategy: Strategy = "reverse-mode",
) -> Blocks:  # fmt: skip
    """The second derivatives of a scalar function: block `[i][j]` is for inputs `i` and `j`.

    Both strategies give the same matrix, and both run in reverse mode.
    """
    if outer_jacobian_strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f'hessian: the strategy is {outer_jacobian_strategy!r}; pass "reverse-mode" or "forward-mode"')
    return jacobian(_with_gradient("hessian", func, inputs, strict, []), inputs, create_graph, strict, vectorize)


def vhp(
    func: TensorFunction, inputs: Tensors, v: Tensors | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Tensors, Tensors]:
    """A scalar function's result, and the product of `v` with its Hessian."""
    values: list[Tensor] = []
    product = vjp(_with_gradient("vhp", func, inputs, strict, values), inputs, v, create_graph, strict)[1]
    return _finished(values, None, create_graph), product


def hvp(
    func: TensorFunction, inputs: Tensors, v: Tensors | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Tensors, Tensors]:
    """A scalar function's result, and the product of its Hessian with `v`."""
    values: list[Tensor] = []
    product = jvp(_with_gradient("hvp", func, inputs, strict, values), inputs, v, create_graph, strict)[1]
    return _finished(values, None, create_graph), product
