"""What an exported program may be called with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..core.attributes import Size, device
from ..core.dispatch import outermost
from ..core.dtypes import dtype
from ..core.tensor import Tensor
from ..core.variant import variant_of
from ..func.trees import Tree
from ..utils._pytree import keystr, tree_flatten, tree_leaves_with_path, tree_unflatten
from ._dims import Dim


class WrongInput(AssertionError, RuntimeError):
    """PyTorch has raised each of them for this."""


class _Expected(NamedTuple):
    dtype: dtype
    sizes: list[int | Dim]


class Inputs:
    """The structure of the example's arguments, its tensors' dtypes and sizes, and the values of all else."""

    def __init__(
        self, forward: Callable[..., object], args: tuple[Tree, ...], kwargs: Mapping[str, Tree], dynamic_shapes: Tree
    ) -> None:
        self._keywords = list(kwargs)
        named = _named(forward, args, kwargs)
        self._structure = tree_flatten((args, [*kwargs.values()]))[1]
        self._names: list[str] = []
        self._expected: list[object] = []
        for (name, value), marks in zip(named, _marks_by_argument(forward, named, len(args), dynamic_shapes)):
            for path, x in tree_leaves_with_path(value):
                self._names.append(where := name + keystr(path))
                self._expected.append(_expected(where, x, _marks_at(where, marks, path)))
        self.tensors(args, kwargs)

    def tensors(self, args: tuple[Tree, ...], kwargs: Mapping[str, Tree]) -> list[Tensor]:
        """Those among the arguments of a call, once all are known to fit."""
        if kwargs.keys() != set(self._keywords):
            raise ValueError(f"export: got the keywords {list(kwargs)}; pass those of the example, {self._keywords}")
        leaves, structure = tree_flatten((args, [kwargs[name] for name in self._keywords]))
        if structure != self._structure:
            raise ValueError(f"export: the arguments are not arranged as the example's were; pass {self._names}")
        seen: dict[str, int] = {}
        for name, x, expected in zip(self._names, leaves, self._expected):
            if isinstance(expected, _Expected):
                _check(name, x, expected, seen)
            elif type(x) is not type(expected) or (x != expected and repr(x) != repr(expected)):
                raise WrongInput(f"export: {name} is {x!r}, but was exported as {expected!r}; export again")
        return [x for x in leaves if isinstance(x, Tensor)]

    def arguments(self, tensors: Sequence[Tensor]) -> tuple[tuple[Tree, ...], dict[str, Tree]]:
        """The example's, with other tensors."""
        others = iter(tensors)
        leaves = [next(others) if isinstance(each, _Expected) else each for each in self._expected]
        args, values = tree_unflatten(leaves, self._structure)
        return args, dict(zip(self._keywords, values))


def require_plain(where: str, x: object) -> None:
    """Any other object might hide a tensor, or change."""
    if not (x is None or isinstance(x, (int, float, complex, str, bytes, dtype, device, Size))):
        raise RuntimeError(
            f"export: {where} is a {type(x).__name__}; use tensors, numbers and strings, in tuples, lists, dicts or "
            "types that are registered with utils._pytree"
        )


def _named(
    forward: Callable[..., object], args: tuple[Tree, ...], kwargs: Mapping[str, Tree]
) -> list[tuple[str, Tree]]:
    names = []
    for name, value in (bound := inspect.signature(forward).bind_partial(*args)).arguments.items():
        is_starred = bound.signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}[{i}]" for i in range(len(value))] if is_starred else [name]
    return [*zip(names, args), *kwargs.items()]


def _marks_by_argument(
    forward: Callable[..., object], named: list[tuple[str, Tree]], positional: int, dynamic_shapes: Tree
) -> list[Tree]:
    names = [name for name, _ in named]
    if dynamic_shapes is None:
        return [None] * len(names)
    if isinstance(dynamic_shapes, Mapping):
        spread = dict(dynamic_shapes)
        for starred in {name.partition("[")[0] for name in names if "[" in name} & spread.keys():
            spread |= {f"{starred}[{i}]": marks for i, marks in enumerate(spread.pop(starred) or ())}
        if spread.keys() <= set(names):
            return [spread.get(name) for name in names]
    elif isinstance(dynamic_shapes, (tuple, list)) and len(dynamic_shapes) == len(names):
        keywords = [name for name in inspect.signature(forward).parameters if name in names[positional:]]
        in_order = [*names[:positional], *keywords, *[name for name in names[positional:] if name not in keywords]]
        return [dynamic_shapes[in_order.index(name)] for name in names]
    raise RuntimeError(
        f"export: dynamic_shapes is {dynamic_shapes!r}; pass a dict or a tuple for the arguments {names}"
    )


def _marks_at(where: str, marks: Tree, path: Sequence[Tree]) -> Tree:
    for step in path:
        try:
            marks = None if marks is None else step.get(marks)
        except (LookupError, TypeError, AttributeError):
            raise RuntimeError(f"export: dynamic_shapes has nothing for {where}; nest it as the argument is") from None
    return marks


def _expected(where: str, x: object, marks: Tree) -> object:
    if not isinstance(x, Tensor):
        require_plain(where, x)
        if marks is not None:
            raise RuntimeError(f"export: {where} is no tensor, and so cannot vary; pass it as a 0-d tensor")
        return x
    sizes: list[int | Dim] = list(x.shape)
    by_dim = dict(enumerate(marks)) if isinstance(marks, (tuple, list)) else {} if marks is None else marks
    for dim, mark in by_dim.items() if isinstance(by_dim, Mapping) else [(x.ndim, marks)]:
        if dim not in range(-x.ndim, x.ndim) or not (mark is None or isinstance(mark, (int, Dim))):
            raise RuntimeError(
                f"export: dynamic_shapes has {marks!r} for {where} of shape {list(x.shape)}; map its dims to Dims"
            )
        sizes[dim] = sizes[dim] if mark is None else mark
    return _Expected(x.dtype, sizes)


def _check(name: str, x: object, expected: _Expected, seen: dict[str, int]) -> None:
    if not isinstance(x, Tensor) or x.dtype is not expected.dtype or x.is_meta or variant_of(x):
        got = f'{x.dtype} on "{x.device}"' if isinstance(x, Tensor) else type(x).__name__
        raise WrongInput(f'export: {name} is {got}; pass a plain tensor of {expected.dtype} on "cpu"')
    if (level := outermost([x])) is not None and level.rank:
        raise RuntimeError(f"export: {name} is under a transform, but a program is for inference; use the model")
    if x.ndim != len(expected.sizes):
        raise WrongInput(f"export: {name} has the shape {list(x.shape)}; pass one of {expected.sizes}")
    for dim, (size, wanted) in enumerate(zip(x.shape, expected.sizes)):
        fixed = None if size == wanted else f"it was exported as {wanted}"
        if objection := wanted._objection(size, seen) if isinstance(wanted, Dim) else fixed:
            raise WrongInput(
                f"export: dim {dim} of {name} is {size}, but {objection}; pass the shape {expected.sizes}, or export "
                "with other dynamic_shapes"
            )
