"""Reverse mode. The payload of a layer is the tensor's node, or None where no gradient flows.

Eager autograd is the level `TAPE`, which lies inside all others and never ends. `func.grad` starts one of its own.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence

from ..core.dispatch import Level, bind, recording_from, state, write
from ..core.primitive import Primitive
from ..core.tensor import Family, Tensor, held, new_root, repoint, root_of, storage_of
from ..ops.window import Window, retaken
from .graph import Leaf, Node, Step, Write


class Reverse(Level[Node]):
    @property
    def records(self) -> bool:
        return self.running and self.rank >= state.recording_from

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        inner, edges = self.peel_all(args)
        result = bind(primitive, *inner)
        if primitive.rules and result._data.dtype.kind not in "biu" and self.records:
            step = Step(primitive, edges, inner, result)
            if any(step.edges):
                return self.box(result, step)
        return self.box(result, None) if primitive.is_view else result

    def record(self, primitive: Primitive, args: Sequence[object], result: Tensor) -> Tensor:
        if not primitive.rules or result._data.dtype.kind in "biu":
            return result
        inner, edges = self.peel_all(args)
        step = Step(primitive, edges, inner, result)
        return new_root(result._data, None, (self, result, step)) if any(edges) else result

    def write(self, dest: Tensor, source: Tensor) -> None:
        """The memory changes at once, and the root gets a new node. Its views follow when they are next used."""
        (inner_dest, dest_node), (inner_source, source_node) = self.peel(dest), self.peel(source)
        if not self.records or (dest_node is None and source_node is None):
            write(inner_dest, inner_source)
            return
        family = dest._family
        window = None if dest._view is None else Window(family.root, dest._data)
        root, root_node = self.adopt(dest)
        write(self.peel(dest)[0], inner_source)
        dest._family.trace = (self, root, Write(root_node, source_node, root._data, window))
        if window is not None and dest_node is not None and dest_node.retained is not None:
            self.peel(dest)  # now, or its `grad` would be that of its old values

    def retrace(self, view: Tensor) -> Tensor:
        if _is_cut_off(self, view):
            if self.records:
                raise RuntimeError(
                    "a view that was taken under no_grad is used after its base was modified in place with gradients "
                    "on; take the view again, or detach() it"
                )
            return retaken(view)
        with recording_from(0):  # it catches up with a write that was recorded, whatever the mode is now
            fresh = retaken(view)
        own = view._view[2] if view._view else None
        old = own[2] if own is not None and own[0] is self else None
        if old is not None and old.retained is not None and (new := self.peel(fresh)[1]) is not None:
            new.retained, old.retained = old.retained, None
        return fresh

    def detach(self, x: Tensor) -> Tensor:
        # Nothing lies inside the tape, so a view need not catch up with its root first.
        return new_root(x._data, storage_of(x)) if self is TAPE else super().detach(x)

    def check_write(self, dest: Tensor, name: str) -> None:
        if self.records:
            if isinstance(self.peel(root_of(dest._family))[1], Leaf):
                what = "a leaf tensor" if dest._view is None else "a view of a leaf tensor"
                raise RuntimeError(
                    f"{name}: {what} that requires grad cannot be used in an in-place operation; "
                    "change it under no_grad(), or change a clone() of it"
                )
            if _is_cut_off(self, dest):
                raise RuntimeError(
                    f"{name}: this view was taken under no_grad from a tensor that requires grad; "
                    "change it under no_grad() too, or take it again outside"
                )
        super().check_write(dest, name)

    def repoint(self, x: Tensor, view: Tensor, name: str) -> None:
        self.check_write(x, name)
        if self is TAPE and isinstance(self.peel(x)[1], Leaf):
            make_leaf(x, self.peel(view)[0])
        else:
            repoint(x, view)


TAPE = Level.tape = Reverse(rank=0)


def _is_cut_off(level: Reverse, view: Tensor) -> bool:
    """Whether a view has no history although its root had one when the view was taken."""
    _, seen, own = view._view or (None, None, None)
    return seen is not None and own is not None and seen[0] is level and seen[2] is not None and own[2] is None


def make_leaf(x: Tensor, values: Tensor) -> None:
    """Make `x` a leaf of the tape, in a family of its own, over the memory of the untraced tensor `values`."""
    data, storage, old = values._data, storage_of(values), getattr(x, "_leaf", None)
    x._data, x._family, x._view = data, Family(data, storage), None
    held(x)
    if old is None or old.tensor() is not x or (old.shape, old.dtype) != (data.shape, data.dtype):
        x._leaf = Leaf(x)
        if old is not None and old.tensor() is x:
            x._leaf.hooks, x._leaf.after_accumulate = old.hooks, old.after_accumulate
    x._family.trace = (TAPE, new_root(data, storage), x._leaf)


def hand_over(old: Tensor, new: Tensor) -> Tensor:
    """Make the object `new` stand for `old`, and be the one whose `grad` the backward pass fills."""
    repoint(new, old)
    new._gradient, new._leaf = getattr(old, "_gradient", None), getattr(old, "_leaf", None)
    old._gradient = old._leaf = None
    if isinstance(node := TAPE.peel(old)[1], Leaf):
        if node.tensor() is old:
            node.tensor = weakref.ref(new)
    elif node is not None and node.retained is not None:
        node.retained = weakref.ref(new)
    return new


def history_of(x: Tensor) -> tuple[Reverse, Node] | None:
    """The outermost running level at which a gradient flows to `x`, and its node there."""
    while (trace := x._family.trace) is not None:
        level = trace[0]
        x, payload = level.peel(x)
        if isinstance(level, Reverse) and level.running and payload is not None:
            return level, payload
    return None
