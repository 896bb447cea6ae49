"""Named tensors: each dim may have a name, which operators check, carry along, and accept in place of its number."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from types import EllipsisType
from typing import TypeAlias, cast

import numpy as np

from ..core.arguments import NamedRank, require_tensor
from ..core.dispatch import bind, values, write
from ..core.interception import calling_operator, intercept
from ..core.primitive import REDUCTION, Primitive
from ..core.printing import with_note
from ..core.tensor import Array, Tensor, held, repoint, wrap
from ..core.variant import Recipe, Variant, unwrap_like
from ..levels.reverse import hand_over
from ..linalg.inverses import inverse_p, solve_p
from ..linalg.orthogonal import qr_r_p
from ..linalg.ranks import pinv_p
from ..linalg.triangular import cholesky_solve_p, solve_triangular_p
from ..ops.gather import check_range_p
from ..ops.index import index_p
from ..ops.like import filled_like_p
from ..ops.matmul import linear_p, mm_p
from ..ops.nonzero import argwhere_p, count_nonzero_p, nonzero_p, nonzero_static_p
from ..ops.shape import view_p
from ..ops.window import window_read_p, window_write_p
from .dims import origins

Names: TypeAlias = tuple[str | None, ...]
Pattern: TypeAlias = str | EllipsisType | None

_NO_DIM_OF_THE_INPUT = frozenset({nonzero_p, nonzero_static_p, argwhere_p, count_nonzero_p, check_range_p})
# Their results may have as many dims as their operands, but not the same ones.
_MIXING_DIMS = frozenset(
    {inverse_p, pinv_p, qr_r_p, solve_p, solve_triangular_p, cholesky_solve_p, window_read_p, window_write_p}
)


class _NamedArray(np.ndarray):
    """The array of a named tensor. Operators check a dim against `ndim`, so that is where they find the names."""

    names: Names = ()

    @property
    def ndim(self) -> int:
        return NamedRank(self.names or (None,) * len(self.shape))


class _Named(Variant[Names]):
    kind, way_out = "named", "drop the names with rename(None) first"

    def rebox(self, inner: Tensor, payload: Names) -> Tensor:
        if not any(payload):
            return inner
        if len(set(given := list(filter(None, payload)))) < len(given):
            raise RuntimeError(f"{calling_operator()}: the names {payload} would repeat; rename one of the dims")
        data = self.require_memory(inner)._data.view(_NamedArray)
        data.names = payload
        return self.box(inner, payload, data)

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        inner = self.peel_all(args)[0]
        result = bind(primitive, *inner)
        operands = [names(arg) for arg in args if isinstance(arg, Tensor)]
        parameters = dict(zip(primitive.parameters, inner))
        if primitive.is_view:
            return self.rebox(result, self._through_view(primitive, inner, operands[0]))
        if primitive.structure is REDUCTION:
            gone = () if parameters.get("keepdim") else parameters["dims"]
            kept = enumerate(_unified(*operands), -max(map(len, operands)))
            return self.rebox(result, tuple(name for dim, name in kept if dim not in gone))
        if primitive is mm_p:
            a, b = operands
            return self.rebox(result, (*_unified(a[:-2], b[:-2]), a[-2], b[-1]))
        if primitive is linear_p:
            return self.rebox(result, (*operands[0][:-1], operands[1][0]))
        if primitive is filled_like_p:
            return self.rebox(result, operands[0] if result.shape == inner[0].shape else ())
        if primitive in _NO_DIM_OF_THE_INPUT:
            return result
        if primitive in _MIXING_DIMS or (primitive is index_p and len(args) != 2 + len(operands[0])):
            self.refuse()
        if len(merged := _unified(*operands)) != result.ndim:
            self.refuse()
        return self.rebox(result, merged)  # elementwise, or at least dim for dim

    def _through_view(self, primitive: Primitive, args: Sequence[Tensor], old: Names) -> Names:
        if (dims := origins(primitive, args[0].shape, args[1:])) is None:
            self.refuse()
        if primitive is view_p and any(name and dim not in dims for dim, name in enumerate(old)):
            self.refuse(" where it merges or splits a named dim")
        return tuple(None if dim is None else old[dim] for dim in dims)

    def write(self, dest: Tensor, source: Tensor) -> None:
        merged = _unified(names(dest), names(source))
        write(self.peel(dest)[0], self.peel(source)[0])
        if merged != names(dest):
            _name_in_place(dest, merged)

    def unwrap_gradient(self, x: Tensor, grad: Tensor) -> Tensor:
        _unified(names(x), names(grad))
        return unwrap_like(self.peel(x)[0], self.peel(grad)[0])

    def values(self, x: Tensor, name: str) -> Array:
        return values(self.peel(x)[0], name)

    def describe(self, x: Tensor) -> str:
        return with_note(repr(self.peel(x)[0]), f"names={names(x)}")

    def recipe(self, x: Tensor) -> Recipe:
        return with_names, (self.peel(x.detach())[0], names(x))


NAMED = _Named(rank=0.8)


def _name_in_place(x: Tensor, new: Names) -> Tensor:
    """The tensor keeps its place in the graph, its hooks and its `grad`."""
    inner = NAMED.peel(x)[0]
    if any(new):
        return repoint(x, NAMED.rebox(hand_over(x, held(wrap(x._data))) if inner is x else inner, new))
    return x if inner is x else hand_over(inner, x)


def _unified(*all_names: Names) -> Names:
    """Names matched from the right, as sizes are in broadcasting. None matches any name."""
    columns = [set(filter(None, column)) for column in itertools.zip_longest(*[each[::-1] for each in all_names])]
    merged = [name for column in columns for name in column]
    if any(len(column) > 1 for column in columns) or len(set(merged)) < len(merged):
        raise RuntimeError(
            f"{calling_operator()}: the names {' and '.join(str(each) for each in all_names if each)} do not match, "
            "counting from the last dim; use align_to or align_as"
        )
    return tuple(column.pop() if column else None for column in columns)[::-1]


def names(input: Tensor) -> Names:
    """The name of each dim, or None."""
    return NAMED.peel(input)[1] or (None,) * input.ndim


def has_names(input: Tensor) -> bool:
    """Whether any dim has a name."""
    return any(names(input))


def with_names(x: Tensor, new: Sequence[str | None]) -> Tensor:
    if len(new) != x.ndim:
        raise RuntimeError(f"{calling_operator()}: got {len(new)} names for {x.ndim} dims; pass one for each, or None")
    for name in new:
        if name is not None and not (isinstance(name, str) and name.isidentifier()):
            raise RuntimeError(f"{calling_operator()}: {name!r} cannot be a name; use a Python identifier, or None")
    return NAMED.rebox(NAMED.require_outside_transforms(NAMED.peel(x)[0])[...], tuple(new))


def _is_ellipsis(item: Pattern) -> bool:
    return item is ... or item == "..."


def _expanded(pattern: Sequence[Pattern], rest: Sequence[str | None]) -> list[str | None]:
    if sum(map(_is_ellipsis, pattern)) > 1:
        raise RuntimeError(f"{calling_operator()}: {pattern} has more than one ellipsis; spell out all but one")
    return [name for item in pattern for name in (rest if _is_ellipsis(item) else [cast(str | None, item)])]


def _positional(x: Tensor, pattern: Sequence[Pattern]) -> list[str | None]:
    """The names, with an ellipsis standing for those that the tensor has in its place."""
    start = next((place for place, item in enumerate(pattern) if _is_ellipsis(item)), 0)
    return _expanded(pattern, names(x)[start : max(start + x.ndim - len(pattern) + 1, 0)])


def rename(input: Tensor, *new_names: Pattern, **rename_map: str | None) -> Tensor:
    """A view with other names: all in order, or some as `old="new"`. `rename(None)` drops them all.

    >>> torch.zeros(2, 3, names=("N", "C")).rename(C="channel").sum("N").names
    ('channel',)
    """
    old = names(input)
    if new_names and rename_map:
        raise RuntimeError("rename: got names both in order and by keyword; use one way")
    if unknown := rename_map.keys() - set(old):
        raise RuntimeError(f"rename: there is no dim {unknown.pop()!r}; the names are {old}")
    if rename_map:
        return with_names(input, [name and rename_map.get(name, name) for name in old])
    return with_names(input, [None] * input.ndim if new_names == (None,) else _positional(input, new_names))


def rename_(input: Tensor, *new_names: Pattern, **rename_map: str | None) -> Tensor:
    """The in-place form of `rename`."""
    return _name_in_place(input, names(rename(input, *new_names, **rename_map)))


def set_names(input: Tensor, new: Sequence[str | None] | None) -> None:
    rename_(input, *([None] * input.ndim if new is None else new))


def refine_names(input: Tensor, *new_names: Pattern) -> Tensor:
    """A view in which unnamed dims get names. A dim that has a name must keep it."""
    refined = with_names(input, _positional(input, new_names))
    if any(old not in (None, new) for old, new in zip(names(input), names(refined))):
        raise RuntimeError(f"refine_names: {names(refined)} would change a name of {names(input)}; use rename")
    return refined


def align_to(input: Tensor, *order: Pattern) -> Tensor:
    """A view with the dims in the order of the given names. A new name gets size 1; `...` stands for the others.

    >>> torch.zeros(2, 3, names=("N", "C")).align_to("C", "H", ...).shape
    torch.Size([3, 1, 2])
    """
    old = names(input)
    others = [dim for dim, name in enumerate(old) if name is None or name not in order]
    if None in order or (others and not any(map(_is_ellipsis, order))):
        raise RuntimeError(f"{calling_operator()}: {order} must name each of the dims {old}; use refine_names or `...`")
    new = _expanded(order, [old[dim] for dim in others])
    sources = [
        d for item in order for d in (others if _is_ellipsis(item) else [old.index(item) if item in old else -1])
    ]
    moved = NAMED.peel(input)[0].permute([dim for dim in sources if dim >= 0])
    return with_names(moved.unsqueeze([place for place, dim in enumerate(sources) if dim < 0]), new)


def align_as(input: Tensor, other: Tensor) -> Tensor:
    """`align_to` the names of another tensor, so that the two broadcast."""
    return align_to(input, *names(require_tensor("align_as", other, "other")))


intercept(globals(), __name__)  # their errors may come before there is any such tensor
