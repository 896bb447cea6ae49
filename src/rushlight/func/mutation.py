"""`functionalize`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Literal

from ..core.tensor import Tensor, root_of
from ..levels.functional import Functional
from .trees import Tree, map_leaves


def functionalize(
    func: Callable[..., Tree], *, remove: Literal["mutations", "mutations_and_views"] = "mutations"
) -> Callable[..., Tree]:
    """The same function, computed without writing to any tensor that depends on its arguments.

    The transforms around it see only copies, so they accept programs that they would refuse: one that changes a saved
    value, or one that writes examples into a shared buffer. An argument that the function changes is updated once, at
    the end. Views always become copies, whatever `remove` says.
    """
    if remove not in ("mutations", "mutations_and_views"):
        raise RuntimeError(f'functionalize: remove is {remove!r}; pass "mutations" or "mutations_and_views"')

    @functools.wraps(func)
    def functional(*args: Tree, **kwargs: Tree) -> Tree:
        arguments: dict[int, tuple[Tensor, Tensor]] = {}

        def enter(x: Tree) -> Tree:
            if not isinstance(x, Tensor):
                return x
            if id(x) not in arguments:
                arguments[id(x)] = x, level.own(x)
            return root_of(arguments[id(x)][1]._family)

        with Functional() as level:
            result = func(*map_leaves(enter, args), **map_leaves(enter, kwargs))
            result = map_leaves(lambda y: level.peel(y)[0] if isinstance(y, Tensor) else y, result)
        for x, wrapper in arguments.values():
            if (last := level.peel(wrapper)[0]) is not x:
                x.copy_(last)
        return result

    return functional
