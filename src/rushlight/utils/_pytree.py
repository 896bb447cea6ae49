"""Nested containers, as packages register them and take them apart with PyTorch's private module of this name.

Only the very types in `SUPPORTED_NODES`, and named tuples, come apart: any other subclass of dict is a leaf here.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import pkgutil
import types
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from ..func.trees import SUPPORTED_NODES as SUPPORTED_NODES
from ..func.trees import Context as Context
from ..func.trees import FlattenFn as FlattenFn
from ..func.trees import FlattenWithKeysFn as FlattenWithKeysFn
from ..func.trees import GetAttrKey as GetAttrKey
from ..func.trees import KeyEntry as KeyEntry
from ..func.trees import MappingKey as MappingKey
from ..func.trees import NodeDef as NodeDef
from ..func.trees import NodeType, Tree, define
from ..func.trees import SequenceKey as SequenceKey
from ..func.trees import UnflattenFn as UnflattenFn
from ..func.trees import is_namedtuple_class as is_namedtuple_class
from ..func.trees import node_type as _get_node_type

PyTree: TypeAlias = Tree
KeyPath: TypeAlias = tuple[KeyEntry, ...]
DumpableContext: TypeAlias = Context
ToDumpableContextFn: TypeAlias = Callable[[Context], DumpableContext]
FromDumpableContextFn: TypeAlias = Callable[[DumpableContext], Context]
_IsLeaf: TypeAlias = Callable[[Tree], bool] | None
_Selector: TypeAlias = type | tuple[type, ...] | types.UnionType | Callable[[Tree], bool]

_, _tuple_flatten, _tuple_unflatten, _tuple_flatten_with_keys = SUPPORTED_NODES[tuple]
_, _list_flatten, _list_unflatten, _list_flatten_with_keys = SUPPORTED_NODES[list]
_, _dict_flatten, _dict_unflatten, _dict_flatten_with_keys = SUPPORTED_NODES[dict]
_, _odict_flatten, _odict_unflatten, _ordereddict_flatten_with_keys = SUPPORTED_NODES[OrderedDict]
_ordereddict_flatten, _ordereddict_unflatten = _odict_flatten, _odict_unflatten


class _Format(NamedTuple):
    """How `treespec_dumps` writes the nodes of a type."""

    name: str
    dump: ToDumpableContextFn = json.dumps
    load: FromDumpableContextFn = json.loads


def _dump_defaultdict(context: Context) -> DumpableContext:
    factory, keys = context
    return {
        "default_factory_module": factory.__module__,
        "default_factory_name": factory.__qualname__,
        "dict_context": keys,
    }


def _load_defaultdict(dumped: DumpableContext) -> Context:
    factory = pkgutil.resolve_name(f"{dumped['default_factory_module']}:{dumped['default_factory_name']}")
    return [factory, dumped["dict_context"]]


_FORMATS: dict[NodeType | None, _Format] = {
    cls: _Format(f"{cls.__module__}.{cls.__name__}") for cls in (tuple, list, dict, OrderedDict, deque)
}
_FORMATS[defaultdict] = _Format("collections.defaultdict", _dump_defaultdict, _load_defaultdict)


def register_pytree_node(
    cls: type, flatten_fn: FlattenFn, unflatten_fn: UnflattenFn, *, serialized_type_name: str | None = None,
    to_dumpable_context: ToDumpableContextFn | None = None, from_dumpable_context: FromDumpableContextFn | None = None,
    flatten_with_keys_fn: FlattenWithKeysFn | None = None,
) -> None:  # fmt: skip
    """Make a type a container, here and for the transforms of `func`.

    `flatten_fn(node)` gives the children and a context, from which `unflatten_fn(children, context)` builds a node.
    Paths need `flatten_with_keys_fn`; the other keywords serve `treespec_dumps`.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"register_pytree_node: {cls} is already registered; register each type once")
    _register_pytree_node(
        cls, flatten_fn, unflatten_fn, serialized_type_name=serialized_type_name,
        to_dumpable_context=to_dumpable_context, from_dumpable_context=from_dumpable_context,
        flatten_with_keys_fn=flatten_with_keys_fn,
    )  # fmt: skip


def _register_pytree_node(
    cls: type, flatten_fn: FlattenFn, unflatten_fn: UnflattenFn, *, serialized_type_name: str | None = None,
    to_dumpable_context: ToDumpableContextFn | None = None, from_dumpable_context: FromDumpableContextFn | None = None,
    flatten_with_keys_fn: FlattenWithKeysFn | None = None,
) -> None:  # fmt: skip
    """The older name of `register_pytree_node`, which replaces an earlier registration."""
    if (to_dumpable_context is None) != (from_dumpable_context is None):
        raise ValueError(f"register_pytree_node: give {cls} to_dumpable_context and from_dumpable_context, or neither")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)
    _FORMATS.pop(cls, None)
    if serialized_type_name is not None:
        _FORMATS[cls] = _Format(
            serialized_type_name, to_dumpable_context or json.dumps, from_dumpable_context or json.loads
        )


_private_register_pytree_node = _register_pytree_node


def _deregister_pytree_node(cls: type) -> None:
    del SUPPORTED_NODES[cls]
    _FORMATS.pop(cls, None)


def register_dataclass(
    cls: type, *, field_names: list[str] | None = None, drop_field_names: list[str] | None = None,
    serialized_type_name: str | None = None,
) -> None:  # fmt: skip
    """Make a dataclass a container of its fields. Those that hold None, and the dropped ones, are no children."""
    dropped = drop_field_names or []
    if dataclasses.is_dataclass(cls):
        declared = [field.name for field in dataclasses.fields(cls) if field.init]
        names = [name for name in declared if name not in dropped] if field_names is None else field_names
        if {*names, *dropped} != set(declared):
            raise ValueError(
                f"register_dataclass: {cls} has the fields {declared}, not {[*names, *dropped]}; name each once"
            )
    elif field_names is None:
        raise ValueError(f"register_dataclass: {cls} is not a dataclass; pass field_names")
    else:
        names = field_names

    def present(node: Tree) -> list[str]:
        return [name for name in names if getattr(node, name) is not None]

    _, flatten, unflatten, flatten_with_keys = define(
        cls,
        lambda node: [present(node), [name for name in names if getattr(node, name) is None]],
        lambda values, context: cls(**dict(zip(context[0], values)), **dict.fromkeys(context[1])),
        lambda node: [getattr(node, name) for name in present(node)],
        lambda node: map(GetAttrKey, present(node)),
    )
    _register_pytree_node(
        cls, flatten, unflatten, serialized_type_name=serialized_type_name, flatten_with_keys_fn=flatten_with_keys
    )


def is_namedtuple_instance(obj: object) -> bool:
    """Whether `obj` is a named tuple."""
    return is_namedtuple_class(type(obj))


def is_namedtuple(obj: object) -> bool:
    """Whether `obj` is a named tuple, or a class of them."""
    return is_namedtuple_class(obj) or is_namedtuple_instance(obj)


class TreeSpec:
    """A tree without its leaves: the root's key in the registry, its context, and the specs of its children.

    `TreeSpec(skeleton, num_leaves)` is the spec of `skeleton`.
    """

    def __init__(
        self, type: Tree = None, context: Context = None, children_specs: Iterable[TreeSpec] | None = None, *,
        skeleton: Tree = None, num_leaves: int | None = None,
    ) -> None:  # fmt: skip
        if children_specs is None:
            spec = tree_structure(type if skeleton is None else skeleton)
            if (claimed := context if num_leaves is None else num_leaves) != spec.num_leaves:
                raise TypeError(f"TreeSpec: got {claimed!r} for {spec}; pass a type, a context and children_specs")
            type, context, children_specs = spec.type, spec.context, spec.children_specs
        self.type: NodeType | None = type
        self.context: Context = context
        self.children_specs: list[TreeSpec] = list(children_specs)
        self.num_children = len(self.children_specs)
        self.num_nodes: int = 1 + sum(child.num_nodes for child in self.children_specs)
        self.num_leaves: int = 1 if type is None else sum(child.num_leaves for child in self.children_specs)

    def __setstate__(self, state: dict[str, Tree]) -> None:
        vars(self).update(vars(tree_structure(state["skeleton"])) if "skeleton" in state else state)  # format 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TreeSpec):
            return NotImplemented
        return (self.type, self.context, self.children_specs) == (other.type, other.context, other.children_specs)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))  # a context may be a list

    def __repr__(self) -> str:
        name = getattr(self.type, "__name__", self.type)
        return "*" if self.is_leaf() else f"TreeSpec({name}, {self.context}, {self.children_specs})"

    @property
    def skeleton(self) -> Tree:
        """The tree, with None for each leaf."""
        return self.unflatten([None] * self.num_leaves)

    def is_leaf(self) -> bool:
        """Whether the whole tree is one leaf."""
        return self.type is None

    def children(self) -> list[TreeSpec]:
        """The specs of the root's children."""
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        """The spec of one of the root's children."""
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[object]) -> Tree:
        """The tree that has these leaves."""
        if len(given := list(leaves)) != self.num_leaves:
            raise ValueError(f"tree_unflatten: got {len(given)} leaves; pass {self.num_leaves}")
        return self._build(iter(given))

    def _build(self, supply: Iterator[object]) -> Tree:
        if self.type is None:
            return next(supply)
        return SUPPORTED_NODES[self.type].unflatten_fn(
            [child._build(supply) for child in self.children_specs], self.context
        )

    def flatten_up_to(self, tree: Tree) -> list[Tree]:
        """The branches of `tree` where this spec has leaves. Dicts are matched by key, whatever their order."""
        if self.type is None:
            return [tree]
        kind, mappings = _get_node_type(tree), (dict, OrderedDict, defaultdict)
        children: Sequence[Tree] | None = None
        if kind in mappings and self.type in mappings:
            keys = self.context[1] if self.type is defaultdict else self.context
            children = [tree[key] for key in keys] if tree.keys() == set(keys) else None
        elif kind is self.type:
            found, context = SUPPORTED_NODES[kind].flatten_fn(tree)
            children = found if kind is deque or context == self.context else None
        if children is None or len(children) != self.num_children:
            raise ValueError(f"the trees differ: {self} and {tree_structure(tree)}; give them one structure")
        return [branch for spec, child in zip(self.children_specs, children) for branch in spec.flatten_up_to(child)]


class LeafSpec(TreeSpec):
    """The spec of a tree that is one leaf."""

    def __init__(self) -> None:
        super().__init__(None, None, ())


PyTreeSpec = TreeSpec
_LEAF = LeafSpec()


def treespec_leaf() -> LeafSpec:
    """The spec of a tree that is one leaf."""
    return _LEAF


def tree_is_leaf(tree: Tree, is_leaf: _IsLeaf = None) -> bool:
    """Whether `tree` stays whole."""
    return bool(is_leaf and is_leaf(tree)) or _get_node_type(tree) not in SUPPORTED_NODES


_is_leaf = tree_is_leaf


def tree_flatten(tree: Tree, is_leaf: _IsLeaf = None) -> tuple[list[Tree], TreeSpec]:
    """The leaves, and what it takes to put them back."""
    leaves: list[Tree] = []
    return leaves, _take_apart(tree, is_leaf, leaves)


def _take_apart(tree: Tree, is_leaf: _IsLeaf, leaves: list[Tree]) -> TreeSpec:
    if tree_is_leaf(tree, is_leaf):
        leaves.append(tree)
        return _LEAF
    kind = _get_node_type(tree)
    children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    return TreeSpec(kind, context, [_take_apart(child, is_leaf, leaves) for child in children])


def tree_unflatten(leaves: Iterable[object], treespec: TreeSpec) -> Tree:
    """The inverse of `tree_flatten`."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"tree_unflatten: got a {type(treespec).__name__} as treespec; pass a TreeSpec")
    return treespec.unflatten(leaves)


def tree_leaves(tree: Tree, is_leaf: _IsLeaf = None) -> list[Tree]:
    """The leaves, from left to right."""
    return tree_flatten(tree, is_leaf)[0]


def tree_iter(tree: Tree, is_leaf: _IsLeaf = None) -> Iterator[Tree]:
    """An iterator over the leaves."""
    return iter(tree_leaves(tree, is_leaf))


def arg_tree_leaves(*args: Tree, **kwargs: Tree) -> list[Tree]:
    """The leaves of a call's arguments."""
    return tree_leaves((args, kwargs))


def tree_structure(tree: Tree, is_leaf: _IsLeaf = None) -> TreeSpec:
    """The tree without its leaves."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Callable[..., object], tree: Tree, *rests: Tree, is_leaf: _IsLeaf = None) -> Tree:
    """Apply `func` to each leaf, and to what the other trees have in its place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten([func(*row) for row in zip(leaves, *map(spec.flatten_up_to, rests))])


def tree_map_(func: Callable[..., object], tree: Tree, *rests: Tree, is_leaf: _IsLeaf = None) -> Tree:
    """`tree_map` for the side effects: returns `tree` itself."""
    leaves, spec = tree_flatten(tree, is_leaf)
    for row in zip(leaves, *map(spec.flatten_up_to, rests)):
        func(*row)
    return tree


def map_only(kind: _Selector) -> Callable[[Callable[[Tree], object]], Callable[[Tree], object]]:
    """A decorator: the function passes on all that is not of some types, or that fails a predicate."""
    if not isinstance(kind, (tuple, types.UnionType)) and not callable(kind):
        raise TypeError(f"map_only: got {kind!r}; pass a type, a tuple of types or a predicate")

    def chosen(leaf: Tree) -> bool:
        return isinstance(leaf, kind) if isinstance(kind, (type, tuple, types.UnionType)) else kind(leaf)

    return lambda func: functools.wraps(func)(lambda leaf: func(leaf) if chosen(leaf) else leaf)


def tree_map_only(kind: _Selector, func: Callable[[Tree], object], tree: Tree, is_leaf: _IsLeaf = None) -> Tree:
    """Apply `func` to the leaves of some types, or to those that pass a predicate."""
    return tree_map(map_only(kind)(func), tree, is_leaf=is_leaf)


def tree_map_only_(kind: _Selector, func: Callable[[Tree], object], tree: Tree, is_leaf: _IsLeaf = None) -> Tree:
    """`tree_map_only` for the side effects: returns `tree` itself."""
    return tree_map_(map_only(kind)(func), tree, is_leaf=is_leaf)


def tree_all(pred: Callable[[Tree], object], tree: Tree, is_leaf: _IsLeaf = None) -> bool:
    """Whether every leaf passes."""
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Callable[[Tree], object], tree: Tree, is_leaf: _IsLeaf = None) -> bool:
    """Whether some leaf passes."""
    return any(map(pred, tree_leaves(tree, is_leaf)))


def tree_all_only(
    kind: type | tuple[type, ...], pred: Callable[[Tree], object], tree: Tree, is_leaf: _IsLeaf = None
) -> bool:
    """Whether every leaf of some types passes."""
    return tree_all(lambda leaf: not isinstance(leaf, kind) or pred(leaf), tree, is_leaf)


def tree_any_only(
    kind: type | tuple[type, ...], pred: Callable[[Tree], object], tree: Tree, is_leaf: _IsLeaf = None
) -> bool:
    """Whether some leaf of some types passes."""
    return tree_any(lambda leaf: isinstance(leaf, kind) and pred(leaf), tree, is_leaf)


def tree_leaves_with_path(tree: Tree, is_leaf: _IsLeaf = None) -> list[tuple[KeyPath, Tree]]:
    """Each leaf, after the keys that lead to it."""
    if tree_is_leaf(tree, is_leaf):
        return [((), tree)]
    if (flatten := SUPPORTED_NODES[_get_node_type(tree)].flatten_with_keys_fn) is None:
        raise ValueError(f"the children of a {type(tree).__name__} have no keys; register it with flatten_with_keys_fn")
    return [
        ((key, *path), leaf) for key, child in flatten(tree)[0] for path, leaf in tree_leaves_with_path(child, is_leaf)
    ]


def tree_flatten_with_path(tree: Tree, is_leaf: _IsLeaf = None) -> tuple[list[tuple[KeyPath, Tree]], TreeSpec]:
    """`tree_flatten`, with each leaf's path."""
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(func: Callable[..., object], tree: Tree, *rests: Tree, is_leaf: _IsLeaf = None) -> Tree:
    """`tree_map`, where `func` takes the leaf's path first."""
    paths = (path for path, _ in tree_leaves_with_path(tree, is_leaf))
    return tree_map(lambda *row: func(next(paths), *row), tree, *rests, is_leaf=is_leaf)


def keystr(kp: KeyPath) -> str:
    """A path as Python would spell it."""
    return "".join(map(str, kp))


def key_get(obj: Tree, kp: KeyPath) -> Tree:
    """What is at the end of a path."""
    return functools.reduce(lambda node, key: key.get(node), kp, obj)


def treespec_dumps(treespec: TreeSpec, protocol: int | None = None) -> str:
    """A spec as JSON. Each type in it needs a `serialized_type_name`."""

    def dump(spec: TreeSpec) -> dict[str, object]:
        if spec.is_leaf():
            return {"type": None, "context": None, "children_spec": []}
        if spec.type not in _FORMATS:
            cls = spec.context if spec.type is namedtuple else spec.type
            raise NotImplementedError(f"treespec_dumps: {cls} has no name; register it with a serialized_type_name")
        name, dump_context, _ = _FORMATS[spec.type]
        return {"type": name, "context": dump_context(spec.context), "children_spec": [*map(dump, spec.children_specs)]}

    if protocol not in (None, 1):
        raise ValueError(f"treespec_dumps: protocol is {protocol!r}; pass 1 or None")
    return json.dumps([1, dump(treespec)])


def treespec_loads(serialized: str) -> TreeSpec:
    """The inverse of `treespec_dumps`."""
    kinds = {format.name: kind for kind, format in _FORMATS.items()}

    def load(node: DumpableContext) -> TreeSpec:
        if node["type"] is None:
            return _LEAF
        if (kind := kinds.get(node["type"])) is None:
            raise NotImplementedError(f"treespec_loads: no type has the name {node['type']!r}; register it first")
        return TreeSpec(kind, _FORMATS[kind].load(node["context"]), map(load, node["children_spec"]))

    protocol, root = json.loads(serialized)
    if protocol != 1:
        raise ValueError(f"treespec_loads: the text has protocol {protocol!r}; only 1 can be read")
    return load(root)
