"""What `compile` and `export` share: an ambient level whose results are pending."""

from __future__ import annotations

import abc
from collections.abc import Hashable, Sequence
from typing import cast

from ..core.dispatch import Deferring, bind
from ..core.dtypes import FROM_NUMPY
from ..core.pending import Node, Pending, is_pending
from ..core.primitive import DRAW, FACTORY, Primitive
from ..core.tensor import Array, Shape, Tensor, view_of, wrap
from ..kernels.strides import inverse, is_dense, memory_order
from ..ops.copy import clone_p
from ..ops.shape import expand_p, permute_p, view_p


class Recording(Deferring):
    @abc.abstractmethod
    def values(self, x: Pending, name: str) -> Array:
        """Compute `x`, for operator `name`."""

    @abc.abstractmethod
    def record(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        """`apply`, for any primitive but a view."""

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        if not primitive.is_view:
            return self.record(primitive, args)
        x, *parameters = cast("list[Tensor]", args)
        if not (is_pending(whole := x._data) and whole.owner is self):
            return bind(primitive, *args)
        view = cast(Pending, whole.viewed(lambda array: primitive.body(array, *parameters)))
        if (node := whole.node) is not None:
            view.node = Node(primitive, [node, *parameters], view.like, key_of((primitive, *parameters)))
        return view_of(x, cast(Array, view))

    def pending(self, node: Node) -> Tensor:
        data = Pending(self, node, node.like)
        data.hold(tensor := wrap(cast(Array, data)))
        return tensor

    def expanded(self, x: Tensor, shape: Shape) -> Tensor:
        return x if x._data.shape == shape else self.apply(expand_p, (x, x._data.ndim, shape))

    def overwritten(self, dest: Pending, source: Tensor) -> Array:
        """What the root of `dest` holds after a write, if `dest` `covers` it."""
        root, order = dest.root, tuple(memory_order(dest.shape, dest.strides))
        new = self.apply(clone_p, (self.expanded(source, dest.shape), FROM_NUMPY[dest.dtype], order))
        if (dest.shape, dest.strides) != (root.shape, root.strides):  # the same memory, in the root's shape
            wanted = memory_order(root.shape, root.strides)
            new = self.apply(permute_p, (new, order))
            new = self.apply(view_p, (new, dest.ndim, tuple([root.shape[dim] for dim in wanted])))
            new = self.apply(permute_p, (new, tuple(inverse(wanted))))
        return new._data


def without_device(primitive: Primitive, args: Sequence[object]) -> Sequence[object]:
    """The arguments that its body takes."""
    return args[1:] if primitive.structure in (FACTORY, DRAW) else args


def covers(x: Pending) -> bool:
    """Whether it has each cell of its root once."""
    return x.parent is None or ((x.size, x.dtype) == (x.root.size, x.root.dtype) and is_dense(x.frame))


def key_of(parameters: tuple[object, ...]) -> Hashable:
    """None if one of them has no hash."""
    try:
        hash(key := _spelled(parameters))
    except TypeError:
        return None
    return key


def _spelled(x: object) -> object:
    """`==` takes 1 for 1.0, and -0.0 for 0.0."""
    if isinstance(x, (tuple, list)):
        return tuple([each if type(each) is int else _spelled(each) for each in x])
    if isinstance(x, slice):
        return slice, x.start, x.stop, x.step
    return (type(x), repr(x)) if isinstance(x, (bool, float, complex)) else x
