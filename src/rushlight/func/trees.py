"""Trees: containers of the registered types, nested to any depth. Everything else is a leaf.

The registry is the one that `utils._pytree` shows. The walks here, which the transforms use, also take apart the
subclasses of tuple, list and dict that nobody has registered.
"""

from __future__ import annotations

import copy
import dataclasses
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..core.attributes import Size

Tree: TypeAlias = Any  # a transform returns whatever structure the user's function does
Context: TypeAlias = Any  # whatever a type needs, besides its children, to be put together again
NodeType: TypeAlias = type | Callable[..., type]  # a class, or `namedtuple` for all that it makes


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    """A step of a path: an index."""

    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"

    def get(self, sequence: Tree) -> Tree:
        return sequence[self.idx]


@dataclasses.dataclass(frozen=True)
class MappingKey:
    """A step of a path: a key."""

    key: Hashable

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Tree) -> Tree:
        return mapping[self.key]


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    """A step of a path: an attribute."""

    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Tree) -> Tree:
        return getattr(obj, self.name)


KeyEntry: TypeAlias = SequenceKey | MappingKey | GetAttrKey
FlattenFn: TypeAlias = Callable[[Tree], tuple[Sequence[Tree], Context]]
UnflattenFn: TypeAlias = Callable[[Iterable[Tree], Context], Tree]
FlattenWithKeysFn: TypeAlias = Callable[[Tree], tuple[Sequence[tuple[KeyEntry, Tree]], Context]]


class NodeDef(NamedTuple):
    """How the containers of one type come apart and go together again."""

    type: NodeType
    flatten_fn: FlattenFn
    unflatten_fn: UnflattenFn
    flatten_with_keys_fn: FlattenWithKeysFn | None


def define(
    kind: NodeType,
    context: Callable[[Tree], Context],
    unflatten: UnflattenFn,
    children: Callable[[Tree], list[Tree]] = list,
    keys: Callable[[Tree], Iterable[KeyEntry]] = lambda node: map(SequenceKey, range(len(node))),
) -> NodeDef:
    return NodeDef(
        kind,
        lambda node: (children(node), context(node)),
        unflatten,
        lambda node: (list(zip(keys(node), children(node))), context(node)),
    )


def _define_mapping(kind: type, context: Callable[[Tree], Context], unflatten: UnflattenFn) -> NodeDef:
    return define(kind, context, unflatten, lambda node: list(node.values()), lambda node: map(MappingKey, node))


def _refilled(values: Iterable[Tree], original: dict[Hashable, Tree]) -> Tree:
    rebuilt = copy.copy(original)  # a subclass may have any constructor
    for key, value in zip(original, values):
        rebuilt[key] = value
    return rebuilt


def _resized(values: Iterable[Tree], _: Context) -> Tree:
    values = tuple(values)
    return Size(values) if all(type(value) is int for value in values) else values


_STANDARD = [
    define(Size, lambda _: None, _resized),
    define(tuple, lambda _: None, lambda values, _: tuple(values)),
    define(list, lambda _: None, lambda values, _: list(values)),
    define(deque, lambda node: node.maxlen, lambda values, maxlen: deque(values, maxlen)),
    define(namedtuple, type, lambda values, cls: cls(*values), keys=lambda node: map(GetAttrKey, node._fields)),
    _define_mapping(dict, list, lambda values, keys: dict(zip(keys, values))),
    _define_mapping(OrderedDict, list, lambda values, keys: OrderedDict(zip(keys, values))),
    _define_mapping(
        defaultdict,
        lambda node: [node.default_factory, list(node)],
        lambda values, context: defaultdict(context[0], zip(context[1], values)),
    ),
]
SUPPORTED_NODES: dict[NodeType, NodeDef] = {node.type: node for node in _STANDARD}
_OTHER_SEQUENCE = define(list, type, lambda values, cls: cls(values))
_OTHER_MAPPING = _define_mapping(dict, lambda node: node, _refilled)


def is_namedtuple_class(cls: object) -> bool:
    """Whether `cls` is a class of named tuples."""
    return isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields") and hasattr(cls, "_make")


def node_type(tree: Tree) -> NodeType:
    """The key of `tree` in the registry. Named tuples share one, unless their class has its own."""
    cls = type(tree)
    return namedtuple if cls not in SUPPORTED_NODES and is_namedtuple_class(cls) else cls


def _definition(tree: Tree) -> NodeDef | None:
    if (node := SUPPORTED_NODES.get(type(tree))) or not isinstance(tree, (tuple, list, dict)):
        return node
    if isinstance(tree, dict):
        return _OTHER_MAPPING
    return SUPPORTED_NODES[namedtuple] if hasattr(tree, "_fields") else _OTHER_SEQUENCE


def _children(tree: Tree) -> Sequence[Tree] | None:
    if type(tree) is tuple:
        return tree
    node = _definition(tree)
    return None if node is None else node.flatten_fn(tree)[0]


def leaves(tree: Tree) -> list[Tree]:
    found: list[Tree] = []
    _collect(tree, found)
    return found


def _collect(tree: Tree, found: list[Tree]) -> None:
    if (children := _children(tree)) is None:
        found.append(tree)
    else:
        for child in children:
            _collect(child, found)


def map_leaves(function: Callable[[Tree], object], tree: Tree) -> Tree:
    if type(tree) is tuple:  # the arguments of every call
        return tuple([map_leaves(function, child) for child in tree])
    if (node := _definition(tree)) is None:
        return function(tree)
    children, context = node.flatten_fn(tree)
    return node.unflatten_fn([map_leaves(function, child) for child in children], context)


def with_leaves(tree: Tree, new: Iterable[object]) -> Tree:
    """The structure of `tree` around other leaves."""
    supply = iter(new)
    return map_leaves(lambda _: next(supply), tree)


def spread(prefix: Tree, tree: Tree) -> list[Tree] | None:
    """One leaf of `prefix` for each leaf of `tree`: a leaf covers a whole branch. None if the structures differ."""
    given, branches = _children(prefix), _children(tree)
    if given is None:
        return [prefix] * len(leaves(tree))
    if branches is None or len(given) != len(branches):
        return None
    if isinstance(prefix, dict) and isinstance(tree, dict):
        if prefix.keys() != tree.keys():
            return None
        if type(prefix) is not type(tree) or list(prefix) != list(tree):
            given = [prefix[key] for key in tree]
    elif type(prefix) is not type(tree) and not (isinstance(prefix, (tuple, list)) and isinstance(tree, (tuple, list))):
        return None
    parts = [spread(*pair) for pair in zip(given, branches)]
    return None if None in parts else [leaf for part in parts for leaf in part or ()]
