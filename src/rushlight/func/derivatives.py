"""Derivatives as functions of functions. They nest in any order, with each other and with `vmap`.

`argnums` picks the positional arguments to differentiate: an int, or a tuple for a tuple of results. An argument may
be a tree of tensors. With `has_aux`, the function returns a pair whose second half is passed through untouched.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from ..autograd.forward_ad import checked_tangent
from ..core.dispatch import Level, recording_from, state
from ..core.tensor import Tensor
from ..levels.batch import Randomness
from ..levels.forward import Forward, zeros_as
from ..levels.graph import Leaf, backpropagate, for_user
from ..levels.reverse import Reverse
from ..ops.create import eye
from .trees import Tree, leaves, map_leaves, spread, with_leaves
from .vectorize import vmap

Transformable = Callable[..., Tree]
Argnums = int | tuple[int, ...]


def _tensors(name: str, role: str, tree: Tree) -> list[Tensor]:
    found = leaves(tree)
    for x in found:
        if not isinstance(x, Tensor):
            raise RuntimeError(f"{name}: {role} must hold only tensors, not {type(x).__name__}")
    if not found:
        raise RuntimeError(f"{name}: {role} holds no tensor; pass at least one")
    return found


def _matching(name: str, role: str, tree: Tree, like: Tree) -> list[Tensor]:
    """The tensors of a tree that has the structure of another, in the order of that one."""
    found = spread(tree, like)
    if found is None or len(_tensors(name, role, tree)) != len(found):
        raise RuntimeError(f"{name}: {role} must have the structure of the values that they belong to")
    return found


def _split_aux(name: str, result: Tree, has_aux: bool, level: Level[Tree]) -> tuple[Tree, tuple[Tree, ...]]:
    """The function's result, and a tuple to append to the transform's: the auxiliary value, or nothing."""
    if not has_aux:
        return result, ()
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError(f"{name}: with has_aux=True the function must return a tuple (output, aux)")
    return result[0], (map_leaves(lambda x: level.peel(x)[0] if isinstance(x, Tensor) else x, result[1]),)


def _of_chosen(
    name: str, func: Transformable, argnums: Argnums, args: Sequence[Tree], kwargs: dict[str, object]
) -> tuple[Transformable, tuple[Tree, ...]]:
    """`func` as a function of the arguments that `argnums` picks, and those arguments."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    valid = all(type(number) is int and -len(args) <= number < len(args) for number in numbers)
    if not numbers or not valid or len(places := [number % len(args) for number in numbers]) > len(set(places)):
        raise RuntimeError(
            f"{name}: argnums is {argnums!r}; pick distinct ones of the {len(args)} positional arguments"
        )

    def partial(*chosen: Tree) -> Tree:
        replaced = dict(zip(places, chosen))
        return func(*[replaced.get(place, arg) for place, arg in enumerate(args)], **kwargs)

    return partial, tuple(args[place] for place in places)


def _vjp(name: str, func: Transformable, primals: tuple[Tree, ...], has_aux: bool) -> tuple[Tree, ...]:
    inputs = _tensors(name, "an argument to differentiate", primals)
    for x in inputs:
        if x._data.dtype.kind in "biu":
            raise RuntimeError(f"{name}: {x.dtype} has no derivative; pass floating point or complex tensors")
    starts = [Leaf(x) for x in inputs]
    # A no_grad around the transform silences the levels inside this one, but not this one.
    with Reverse() as level, recording_from(min(state.recording_from, level.rank)):
        result = func(*with_leaves(primals, map(level.box, inputs, starts)))
        result, aux = _split_aux(name, result, has_aux, level)
        outputs, ends = level.peel_all(_tensors(name, "the function's result", result))
    result = with_leaves(result, outputs)

    def pull_back(cotangents: Tree, retain_graph: bool = True, create_graph: bool | None = None) -> tuple[Tree, ...]:
        seeds = _matching(name, "the cotangents", cotangents, result)
        for y, seed in zip(outputs, seeds):
            if seed.shape != y.shape:
                raise RuntimeError(f"{name}: a cotangent has the shape {list(seed.shape)}; pass {list(y.shape)}")
        with recording_from(state.recording_from if create_graph is None else 0 if create_graph else math.inf):
            found = backpropagate(
                [(end, seed) for end, seed in zip(ends, seeds) if end], set(starts), retain=retain_graph
            )
            found = {leaf: for_user(gradient, leaf) for leaf, gradient in found.items()}
        return with_leaves(primals, [found[leaf] if leaf in found else zeros_as(x) for x, leaf in zip(inputs, starts)])

    return result, pull_back, *aux


def vjp(func: Transformable, *primals: Tree, has_aux: bool = False) -> tuple[Tree, ...]:
    """`func(*primals)`, and a function that maps a gradient of that result to a tuple of gradients of the primals."""
    return _vjp("vjp", func, primals, has_aux)


def grad_and_value(func: Transformable, argnums: Argnums = 0, has_aux: bool = False) -> Transformable:
    """Like `grad`, but the function that it makes returns the gradient and what `func` returned."""

    @functools.wraps(func)
    def differentiated(*args: Tree, **kwargs: object) -> Tree:
        value, pull_back, *aux = _vjp("grad", *_of_chosen("grad", func, argnums, args, kwargs), has_aux)
        if not isinstance(value, Tensor) or value.ndim or value.is_complex():
            got = f"{value.dtype} {list(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
            raise RuntimeError(f"grad: the function must return a real 0-d tensor, not {got}; use vjp or jacrev")
        grads = pull_back(zeros_as(value).fill_(1), retain_graph=False)
        return grads if isinstance(argnums, tuple) else grads[0], (value, *aux) if has_aux else value

    return differentiated


def grad(func: Transformable, argnums: Argnums = 0, has_aux: bool = False) -> Transformable:
    """The gradient of a function that returns a scalar, as a function.

    >>> torch.func.grad(lambda x: (x**3).sum())(torch.tensor([1.0, 2.0]))
    tensor([ 3., 12.])
    """

    @functools.wraps(func)
    def differentiated(*args: Tree, **kwargs: object) -> Tree:
        grads, result = grad_and_value(func, argnums, has_aux)(*args, **kwargs)
        return (grads, result[1]) if has_aux else grads

    return differentiated


def jvp(
    func: Transformable, primals: tuple[Tree, ...], tangents: tuple[Tree, ...], *, strict: bool = False,
    has_aux: bool = False,
) -> tuple[Tree, ...]:  # fmt: skip
    """`func(*primals)`, and its derivative in the direction of `tangents`. `strict` refuses a constant result."""
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise RuntimeError("jvp: primals and tangents must be tuples; write (x,) for one argument")
    inputs, directions = _tensors("jvp", "primals", primals), _matching("jvp", "the tangents", tangents, primals)
    with Forward() as level:
        duals = [level.box(x, checked_tangent("jvp", x, tangent)) for x, tangent in zip(inputs, directions)]
        result, aux = _split_aux("jvp", func(*with_leaves(primals, duals)), has_aux, level)
        outputs, pushed = level.peel_all(_tensors("jvp", "the function's result", result))
    if strict and any(tangent is None for tangent in pushed):
        raise RuntimeError("jvp: a result is independent of the inputs; pass strict=False to get zeros for it")
    filled = [zeros_as(y) if tangent is None else tangent for y, tangent in zip(outputs, pushed)]
    return with_leaves(result, outputs), with_leaves(result, filled), *aux


def _real_tensors(name: str, tree: Tree) -> list[Tensor]:
    tensors = _tensors(name, "each argument and result", tree)
    if any(x.is_complex() for x in tensors):
        raise RuntimeError(f"{name}: a complex tensor has no one Jacobian; use view_as_real")
    return tensors


def _basis(name: str, tree: Tree) -> Tree:
    """A batch of trees like `tree`, each with a single 1: one for every element of every tensor."""
    tensors = _real_tensors(name, tree)
    total, start, parts = sum(x.numel() for x in tensors), 0, []
    for x in tensors:
        part = zeros_as(x.expand(total, *x.shape))
        part.view(total, x.numel())[start : start + x.numel()] = eye(x.numel(), dtype=x.dtype, device=x.device)
        parts.append(part)
        start += x.numel()
    return with_leaves(tree, parts)


def _blocks(batch: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Undo `_basis` along the first dim: for each tensor, its dims followed by the other dims of `batch`."""
    start, blocks = 0, []
    for x in tensors:
        blocks.append(batch[start : start + x.numel()].reshape(x.shape + batch.shape[1:]))
        start += x.numel()
    return blocks


def jacrev(
    func: Transformable, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Transformable:
    """The Jacobian as a function, by reverse mode, which suits few outputs. The output's dims come first."""

    @functools.wraps(func)
    def jacobian(*args: Tree, **kwargs: object) -> Tree:
        partial, chosen = _of_chosen("jacrev", func, argnums, args, kwargs)
        _real_tensors("jacrev", chosen)
        result, pull_back, *aux = _vjp("jacrev", partial, chosen, has_aux)
        rows = vmap(pull_back, chunk_size=chunk_size)(_basis("jacrev", result))
        by_input = [_blocks(each, leaves(result)) for each in leaves(rows)]
        like = chosen if isinstance(argnums, tuple) else chosen[0]
        tree = with_leaves(result, [with_leaves(like, row) for row in zip(*by_input)])
        return (tree, *aux) if has_aux else tree

    return jacobian


def jacfwd(
    func: Transformable, argnums: Argnums = 0, has_aux: bool = False, *, randomness: Randomness = "error"
) -> Transformable:
    """The Jacobian as a function, by forward mode, which suits few inputs. The output's dims come first."""

    @functools.wraps(func)
    def jacobian(*args: Tree, **kwargs: object) -> Tree:
        partial, chosen = _of_chosen("jacfwd", func, argnums, args, kwargs)
        inputs, like = leaves(chosen), chosen if isinstance(argnums, tuple) else chosen[0]
        push = vmap(lambda tangents: jvp(partial, chosen, tangents, has_aux=has_aux)[1:], randomness=randomness)
        columns, *aux = push(_basis("jacfwd", chosen))

        def row(batch: Tensor) -> Tree:
            blocks = zip(_blocks(batch, inputs), inputs)
            return with_leaves(like, [b.movedim(tuple(range(x.ndim)), tuple(range(-x.ndim, 0))) for b, x in blocks])

        tree = map_leaves(row, columns)
        return (tree, map_leaves(lambda repeated: repeated[0], aux[0])) if has_aux else tree

    return jacobian


def hessian(func: Transformable, argnums: Argnums = 0) -> Transformable:
    """The second derivatives as a function: `jacfwd(jacrev(func))`."""
    return jacfwd(jacrev(func, argnums), argnums)
