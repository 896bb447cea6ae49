"""Nested tuples, lists and dicts, as packages take them apart with PyTorch's private module of this name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable

from ..core.attributes import Size
from ..func.trees import Tree, map_leaves

PyTree = Tree
_IsLeaf = Callable[[Tree], bool] | None


@dataclasses.dataclass(frozen=True)
class TreeSpec:
    """A tree without its leaves."""

    skeleton: Tree
    num_leaves: int


def tree_flatten(tree: Tree, is_leaf: _IsLeaf = None) -> tuple[list[Tree], TreeSpec]:
    """The leaves, and what it takes to put them back. A `Size` is a leaf."""
    leaves: list[Tree] = []
    skeleton = map_leaves(leaves.append, tree, lambda node: isinstance(node, Size) or bool(is_leaf and is_leaf(node)))
    return leaves, TreeSpec(skeleton, len(leaves))


def tree_unflatten(leaves: Iterable[object], treespec: TreeSpec) -> Tree:
    """The inverse of `tree_flatten`."""
    if len(given := list(leaves)) != treespec.num_leaves:
        raise ValueError(f"tree_unflatten: got {len(given)} leaves; pass {treespec.num_leaves}")
    supply = iter(given)
    return map_leaves(lambda _: next(supply), treespec.skeleton)


def tree_leaves(tree: Tree, is_leaf: _IsLeaf = None) -> list[Tree]:
    """The leaves, from left to right."""
    return tree_flatten(tree, is_leaf)[0]


def tree_map(func: Callable[..., object], tree: Tree, *rests: Tree, is_leaf: _IsLeaf = None) -> Tree:
    """Apply `func` to each leaf, and to its counterparts in other trees of the same structure."""
    columns, specs = zip(*[tree_flatten(each, is_leaf) for each in (tree, *rests)])
    if len({repr(spec) for spec in specs}) > 1:  # unlike ==, this sees the order of keys
        raise ValueError(f"tree_map: the trees differ: {[spec.skeleton for spec in specs]}; give them one structure")
    return tree_unflatten(map(func, *columns), specs[0])


def tree_map_only(kind: type | tuple[type, ...], func: Callable[[Tree], object], tree: Tree) -> Tree:
    """Apply `func` to the leaves of some types."""
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kind) else leaf, tree)
