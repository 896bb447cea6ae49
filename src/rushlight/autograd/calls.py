"""A `Function` in the graph: one node for the call, and one for each output, since each has a gradient of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ..core.dispatch import detach, write
from ..core.dtypes import FROM_NUMPY
from ..core.forms import require_writable
from ..core.instances import instance_of
from ..core.interception import as_user
from ..core.overriding import disabled_torch_function, overrides
from ..core.tensor import Shape, Storage, Tensor, beside, storage_of
from ..core.variant import Variant, unwrapped, variant_of
from ..levels.graph import (
    Edges,
    Grads,
    Node,
    Recorder,
    Watcher,
    arriving,
    conform,
    for_user,
    modified_error,
    released_error,
    shared,
)
from ..levels.reverse import Reverse
from .context import FunctionCtx, Values, among, as_result, as_tuple, is_differentiable, method_of
from .saving import Packed, pack, packing

if TYPE_CHECKING:
    from .function import Function


def record_call(
    function: type[Function], ctx: FunctionCtx, level: Reverse, args: Sequence[object], edges: Edges, result: object
) -> object:
    """Give the outputs their history."""
    outputs = as_tuple(result)
    if not all(among(x, outputs) and among(x, args) for x in ctx._dirty):
        raise RuntimeError(f"{function.__name__}: mark_dirty takes inputs that forward also returns; return them")
    call = _Call(function, ctx, args, edges, outputs)
    inputs = [storage_of(x) for x in args if isinstance(x, Tensor)]
    wrapped = list(outputs)
    for slot, y in enumerate(outputs):
        if not isinstance(y, Tensor):
            continue
        inner = level.peel(y)[0]
        if not is_differentiable(ctx, y):
            wrapped[slot] = detach(y)
        elif among(y, ctx._dirty):
            if (variant := variant_of(y)) is not None:
                variant.refuse(" that are marked dirty", function.__name__)
            require_writable(function.__name__, y)
            write(y, level.box(inner, _Output(call, slot)))
        else:  # a write to an output that shared an input's memory would bypass `backward`
            boxed = _with_history(level, inner.clone() if storage_of(y) in inputs else inner, _Output(call, slot))
            wrapped[slot] = instance_of(type(y), boxed) if overrides(type(y)) else boxed
    call.save(level, args, outputs)
    return as_result(wrapped, result)


def _with_history(level: Reverse, x: Tensor, node: Node) -> Tensor:
    """The history of a sparse tensor is that of its values."""
    if (variant := variant_of(x)) is None:
        return level.box(x, node)
    inner, payload = variant.parts(x)
    return variant.rebox(variant.require_outside_transforms(_with_history(level, detach(inner), node)), payload)


def _structure(x: object) -> _Structure | None:
    if not isinstance(x, Tensor) or (variant := variant_of(x)) is None:
        return None
    return _Structure(variant, variant.parts(x)[1], x.shape)


class _Structure(NamedTuple):
    """All of a sparse input or output but its values, which it must not keep alive."""

    variant: Variant[object]
    payload: object
    shape: Shape


class _Saved(NamedTuple):
    value: Tensor | Packed
    node: Node | None
    slot: int | None  # an output's node is made anew when it is needed: holding it would close a cycle
    storage: Storage
    version: int


class _Gradients(Tensor):
    """What a call receives in the place of one gradient: those of its outputs, by slot."""

    __torch_function__ = disabled_torch_function
    by_slot: dict[int, Tensor]


def _zeros_like(y: Tensor) -> Tensor:
    """They take no memory, and do not keep `y` alive."""
    return beside(y, np.zeros((), y._data.dtype)).expand(y._data.shape)


class _Call(Node):
    def __init__(
        self, function: type[Function], ctx: FunctionCtx, args: Sequence[object], edges: Edges, outputs: Values
    ) -> None:
        super().__init__(edges, np.empty(0))
        self.function, self.ctx, self.operator = function, ctx, function.__name__
        self.outputs = [_zeros_like(unwrapped(y)) if isinstance(y, Tensor) else None for y in outputs]
        self.taken, self.given = [*map(_structure, args)], [*map(_structure, outputs)]
        self.saved: list[_Saved | None] | None = []

    def save(self, level: Reverse, args: Sequence[object], outputs: Values) -> None:
        ctx, saved = self.ctx, list[_Saved | None]()
        slots = {id(y): slot for slot, y in enumerate(outputs) if is_differentiable(ctx, y)}
        edges = {id(x): edge for x, edge in zip(args, self.edges) if not among(x, ctx._dirty)}
        for x in ctx._to_save:
            if x is None:
                saved.append(None)
                continue
            inner, node = level.peel(x)
            slot = None if id(x) in edges else slots.get(id(x))
            node = edges.get(id(x), node) if slot is None else None
            if packing.hooks:  # then the tensor is the user's affair, and so is any write to it
                saved.append(_Saved(pack(inner), node, slot, Storage(np.empty(0)), 0))
            else:
                saved.append(_Saved(inner, node, slot, storage_of(x), x._version))
        self.saved, self.level = saved, level
        ctx._to_save = ctx._dirty = ctx._constant = ()

    def unpack(self) -> list[Tensor | None]:
        if self.saved is None:
            raise released_error(self.operator)
        return [each and self._unpack_one(each) for each in self.saved]

    def _unpack_one(self, saved: _Saved) -> Tensor:
        if saved.storage.version != saved.version:
            raise modified_error(self.operator, saved.storage, saved.version)
        value = saved.value.unpack() if isinstance(saved.value, Packed) else saved.value
        node = saved.node if saved.slot is None else _Output(self, saved.slot)
        return _with_history(self.level, value, node) if node and self.level.running else value

    def receive(self, so_far: Tensor | None, grad: Tensor) -> Tensor:
        if so_far is not None:
            arrived, new = cast(_Gradients, so_far).by_slot, cast(_Gradients, grad).by_slot
            new.update({slot: each + new[slot] if slot in new else each for slot, each in arrived.items()})
        return grad

    def by_output(self, grad: Tensor) -> Grads:
        return tuple(map(cast(_Gradients, grad).by_slot.get, range(len(self.outputs))))

    def from_outputs(self, grads: Grads, old: Tensor) -> Tensor:
        cast(_Gradients, old).by_slot = {slot: grad for slot, grad in enumerate(grads) if grad is not None}
        return old

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        ctx, arrived = self.ctx, cast(_Gradients, grad).by_slot
        grads = [
            arrived.get(slot) if slot in arrived or like is None or not ctx._materialize else like.new_zeros(like.shape)
            for slot, like in enumerate(self.outputs)
        ]
        for slot, structure in enumerate(self.given):
            if structure is not None and (plain := grads[slot]) is not None:
                grads[slot] = structure.variant.wrap_gradient(plain, structure.payload)
        ctx._unpack = self.unpack
        try:
            returned = as_user(method_of(self.function, "backward"), ctx, *grads)
        finally:
            ctx._unpack = None
        results = tuple(returned) if isinstance(returned, list) else as_tuple(returned)
        if len(results) < len(wanted) or any(surplus is not None for surplus in results[len(wanted) :]):
            raise RuntimeError(
                f"{self.operator}.backward returned {len(results)} gradients for {len(wanted)} inputs; "
                "return one for each, or None"
            )
        return [
            self._checked(place, edge, each, recorder) if edge else None
            for place, (edge, each) in enumerate(zip(wanted, results))
        ]

    def _checked(self, position: int, edge: Node, grad: object, recorder: Recorder) -> Tensor | None:
        if grad is None:
            return None
        if not isinstance(grad, Tensor):
            raise TypeError(f"{self.operator}.backward returned {type(grad).__name__}; return tensors or None")
        if (variant := variant_of(grad)) is not None and variant.kind != "sparse":
            variant.refuse(" as what its backward returns", self.operator)
        shape = edge.shape if (structure := self.taken[position]) is None else structure.shape
        if grad.ndim < len(shape) or any(n not in (1, m) for n, m in zip(shape[::-1], grad.shape[::-1])):
            raise RuntimeError(
                f"{self.operator}.backward returned a gradient of shape {list(grad.shape)} for input {position}, "
                f"which is {FROM_NUMPY[edge.dtype]} {list(shape)}; return one of that shape"
            )
        if structure is not None:
            grad = structure.variant.gradient_at(conform(grad, shape, edge.dtype), structure.payload)
        elif variant is not None:
            grad = arriving(grad, edge)
        return shared(grad if recorder else detach(grad) if grad.is_sparse else self.level.peel(grad)[0])

    def release(self) -> None:
        if self.saved:
            self.saved = None

    def name(self) -> str:
        return f"{self.operator}Backward"


class _Output(Node):
    def __init__(self, call: _Call, slot: int) -> None:
        like = call.outputs[slot]
        assert like is not None
        super().__init__((call,), like._data)
        self.call, self.slot = call, slot

    def backward(self, grad: Tensor, wanted: Edges, recorder: Recorder) -> Sequence[Tensor | None]:
        parcel = _Gradients()
        parcel.by_slot = {self.slot: for_user(grad, self)}
        return (parcel,)

    def name(self) -> str:
        return self.call.name()

    @property
    def _watcher(self) -> Watcher:
        return self.call._watcher

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        return self.call.next_functions
