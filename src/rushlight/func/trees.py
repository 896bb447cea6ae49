"""Trees: tuples, named tuples, lists and dicts, nested to any depth. Everything else is a leaf."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

Tree: TypeAlias = Any  # a transform returns whatever structure the user's function does


def _children(tree: Tree) -> list[Tree] | None:
    return list(tree.values()) if isinstance(tree, dict) else list(tree) if isinstance(tree, (tuple, list)) else None


def leaves(tree: Tree) -> list[Tree]:
    children = _children(tree)
    return [tree] if children is None else [leaf for child in children for leaf in leaves(child)]


def map_leaves(function: Callable[[Tree], object], tree: Tree, is_leaf: Callable[[Tree], bool] | None = None) -> Tree:
    if (children := _children(tree)) is None or (is_leaf and is_leaf(tree)):
        return function(tree)
    mapped = [map_leaves(function, child, is_leaf) for child in children]
    if isinstance(tree, dict):
        rebuilt = copy.copy(tree)
        for key, value in zip(tree, mapped):
            rebuilt[key] = value
        return rebuilt
    return type(tree)(*mapped) if hasattr(tree, "_fields") else type(tree)(mapped)


def with_leaves(tree: Tree, new: Iterable[object]) -> Tree:
    """The structure of `tree` around other leaves."""
    supply = iter(new)
    return map_leaves(lambda _: next(supply), tree)


def spread(prefix: Tree, tree: Tree) -> list[Tree] | None:
    """One leaf of `prefix` for each leaf of `tree`: a leaf covers a whole branch. None if the structures differ."""
    given, branches = _children(prefix), _children(tree)
    if given is None:
        return [prefix] * len(leaves(tree))
    if branches is None or len(given) != len(branches) or isinstance(prefix, dict) != isinstance(tree, dict):
        return None
    if isinstance(tree, dict):
        if prefix.keys() != tree.keys():
            return None
        given = [prefix[key] for key in tree]
    parts = [spread(*pair) for pair in zip(given, branches)]
    return None if any(part is None for part in parts) else [leaf for part in parts for leaf in part or ()]
