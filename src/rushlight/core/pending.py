"""Arrays that have been recorded and not yet computed. `compile` and `export` make them.

    Tensor ──> Pending ──> Node ──> the nodes of its operands
               memory      a value

A node never changes, so a write gives the pending array another. Nothing in the graph keeps a pending array alive, so
one that the program has let go of is never allocated.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, cast

import numpy as np

from ..kernels.strides import memory_order
from .meta import MetaArray, hollow

if TYPE_CHECKING:
    from .primitive import Primitive
    from .tensor import Tensor

Take = Callable[[np.ndarray], np.ndarray]


class Node:
    """A primitive, with nodes in the place of its operands; or, once it has an `array`, just that.

    like   a meta array with its shape, strides and dtype
    key    all that a plan depends on, but for which nodes the operands are; None if that cannot be said
    """

    __slots__ = ("args", "array", "depth", "key", "like", "operands", "primitive", "since", "was_computed")

    def __init__(self, primitive: Primitive, args: Sequence[object], like: np.ndarray, key: Hashable = None) -> None:
        self.primitive, self.args, self.like, self.key = primitive, args, like, key
        self.operands: list[Node] = []
        self.depth, self.since = 1, np.inf  # its longest chain of primitives, and when its oldest array was read
        for arg in args:
            if type(arg) is Node:
                self.operands.append(arg)
                self.depth, self.since = max(self.depth, arg.depth + 1), min(self.since, arg.since)
        self.array: np.ndarray | None = None
        self.was_computed = False  # inside a loop, and not stored

    def replace_operands(self, equal: Callable[[Node], Node]) -> None:
        """By nodes with the same values."""
        self.args = [equal(arg) if type(arg) is Node else arg for arg in self.args]
        self.operands = [arg for arg in self.args if type(arg) is Node]

    def become(self, array: np.ndarray, since: float = np.inf) -> Node:
        self.array, self.like, self.args, self.operands, self.depth, self.since = array, array, (), [], 0, since
        return self


def leaf(array: np.ndarray, since: float = np.inf) -> Node:
    return Node.__new__(Node).become(array, since)


def placeholder(like: np.ndarray) -> Node:
    """An input that is given later."""
    node = leaf(like)
    node.array = None
    return node


class _Owner(Protocol):
    has_values: bool

    def values(self, x: Pending, name: str) -> np.ndarray: ...


def _of_like(name: str) -> Any:  # a property of any type
    return property(operator.attrgetter(f"like.{name}"))


def _viewing(method: str) -> Callable[..., np.ndarray]:
    return lambda x, *args, **kwargs: x.viewed(operator.methodcaller(method, *args, **kwargs))


class Pending:
    """What a tensor has in the place of an array until that is computed. Then all its holders get the array.

    It can be measured and viewed. Any other use computes it.
    """

    __slots__ = ("__weakref__", "_frame", "_holders", "_node", "_take", "_views", "array", "like", "owner", "parent")

    shape, strides, ndim, size = map(_of_like, ("shape", "strides", "ndim", "size"))
    dtype, itemsize, nbytes, flags = map(_of_like, ("dtype", "itemsize", "nbytes", "flags"))
    __getitem__, reshape, squeeze = map(_viewing, ("__getitem__", "reshape", "squeeze"))
    transpose, swapaxes = map(_viewing, ("transpose", "swapaxes"))

    def __init__(self, owner: _Owner, node: Node | None, like: np.ndarray, parent: Pending | None = None) -> None:
        self.owner, self._node, self.like, self.parent = owner, node, like, parent
        self.array: np.ndarray | None = None
        self._holders: list[weakref.ref[Tensor]] = []
        self._views: list[weakref.ref[Pending]] = []
        self._take: Take | None = None
        self._frame: np.ndarray | None = None

    @property
    def root(self) -> Pending:
        return self if self.parent is None else self.parent.root

    @property
    def node(self) -> Node | None:
        """Its present value. A view that no primitive took has none."""
        if self.parent is not None and (old := self._node) is not None:
            if (viewed := self.parent.node) is None:
                return None
            if viewed is not old.args[0]:  # the root has been written to
                self._node = Node(old.primitive, [viewed, *old.args[1:]], old.like, old.key)
        return self._node

    @node.setter
    def node(self, node: Node) -> None:
        self._node = node

    @property
    def frame(self) -> np.ndarray:
        """As a meta array's: its address says what it overlaps. Others may share its `like`."""
        if self.array is not None:
            return self.array
        if self._frame is None:
            if self.parent is None:
                own = hollow(self.shape, self.dtype, memory_order(self.shape, self.strides))
            else:
                own = cast(Take, self._take)(cast(np.ndarray, MetaArray(self.parent.frame)))
            self._frame = cast(MetaArray, own).frame
        return self._frame

    @property
    def real(self) -> np.ndarray:
        return self.viewed(operator.attrgetter("real"))

    def viewed(self, take: Take) -> np.ndarray:
        if self.array is not None:
            return take(self.array)
        view = Pending(self.owner, None, take(self.like), self)
        view._take = take
        self._views.append(weakref.ref(view))
        return cast(np.ndarray, view)

    def hold(self, tensor: Tensor) -> None:
        if self.array is None:
            self._holders.append(weakref.ref(tensor))
        else:
            _hand_arrays_to(tensor)

    def resolve(self, array: np.ndarray) -> None:
        for each in self._resolved(array):
            for holder in each._holders:
                if (tensor := holder()) is not None:
                    _hand_arrays_to(tensor)

    def _resolved(self, array: np.ndarray) -> list[Pending]:
        self.array, self.like, self._node, found = array, array, None, [self]
        for reference in self._views:
            if (view := reference()) is not None:
                found += view._resolved(cast(Take, view._take)(array))
        return found

    def values(self, name: str) -> np.ndarray:
        """The array, for operator `name`."""
        return self.owner.values(self, name) if self.array is None else self.array

    def __len__(self) -> int:
        return len(self.like)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values("numpy"), dtype, copy=copy)

    def __getattr__(self, name: str) -> object:
        if not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.values(name), name)


def is_pending(x: object) -> TypeGuard[Pending]:
    return type(x) is Pending


def computed(x: np.ndarray, name: str) -> np.ndarray:
    """Any tensor's `_data` as a real array."""
    return x.values(name) if is_pending(x) else x


def _hand_arrays_to(tensor: Tensor) -> None:
    family = tensor._family
    for holder, slot in (tensor, "_data"), (family, "root"), (family.storage, "array"):
        if is_pending(data := getattr(holder, slot, None)) and data.array is not None:
            setattr(holder, slot, data.array)
