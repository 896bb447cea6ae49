"""Nested tensors: a batch whose members differ in size. They lie one after another in one vector."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, cast

import numpy as np

from ..core import attributes, dtypes
from ..core.arguments import as_ints, require_tensor
from ..core.attributes import DeviceLike
from ..core.dispatch import bind, write
from ..core.interception import calling_operator, intercept
from ..core.primitive import MAP, Primitive
from ..core.tensor import Array, Number, Shape, Tensor
from ..core.variant import Recipe, Variant
from ..ops.convert import as_tensor
from ..ops.copy import clone_p
from ..ops.join import cat, stack
from ..ops.like import filled_like_p
from ..ops.matmul import linear_p, mm_p
from ..ops.normalize import normalize_p
from ..ops.rearrange import constant_pad_nd
from ..ops.reduce import sum_p
from ..ops.shape import permute_p, transpose_p
from ..ops.slicing import slice_p
from ..ops.softmax import log_softmax_p, softmax_p
from ..ops.squeeze import squeeze_p, unsqueeze_p
from .dims import item_at, origins

__all__ = ["as_nested_tensor", "nested_tensor", "to_padded_tensor"]


class Ragged:
    """The size of a dim in which the members differ. It equals only itself, so shapes broadcast as they should."""

    def __init__(self, sizes: Array) -> None:
        self.sizes = sizes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ragged) and np.array_equal(self.sizes, other.sizes)

    def __hash__(self) -> int:
        return hash(self.sizes.tobytes())

    def __repr__(self) -> str:
        return "ragged"

    def __index__(self, *_: object) -> NoReturn:
        NESTED.refuse(" where it needs the size of a ragged dim")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __floordiv__ = __mod__ = __neg__ = __index__
    __lt__ = __le__ = __gt__ = __ge__ = __index__


class _Outline(np.ndarray):
    """Stands in for the array of a nested tensor, whose shape and size NumPy cannot express."""

    outline: Shape
    count: int

    shape = property(lambda self: self.outline)
    size = property(lambda self: self.count)

    def reshape(self, *args: object, **kwargs: object) -> NoReturn:
        NESTED.refuse()


class Layout(NamedTuple):
    sizes: Array  # (members, dims of a member)
    order: Shape  # a member's dims from the outermost in memory to the innermost

    @property
    def is_row_major(self) -> bool:
        return list(self.order) == sorted(self.order)

    @property
    def shape(self) -> Shape:
        dims = [int(column[0]) if np.all(column == column[0]) else Ragged(column) for column in self.sizes.T]
        return cast(Shape, (len(self.sizes), *dims))


class _Nested(Variant[Layout]):
    kind, way_out = "nested", "use unbind() or to_padded_tensor() first"
    has_strides = False

    def rebox(self, inner: Tensor, payload: Layout) -> Tensor:
        # The flags of the stand-in say whether the members are contiguous: one cell is, and two with a gap are not.
        cells = np.zeros((1 if payload.is_row_major else 2, *[1] * len(payload.order), 2), inner._data.dtype)
        data = cells[..., 0].view(_Outline)
        data.outline, data.count = payload.shape, inner.numel()
        return self.box(inner, payload, data)

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        x = next(arg for arg in args if isinstance(arg, Tensor) and self.has(arg))
        vector, layout = self.parts(x)
        if primitive.is_view:
            return self._view(primitive, x, args[1:])
        if primitive is clone_p:
            vector, layout = self.parts(x if args[2] is None else _row_major(x))
            return self.rebox(vector.to(cast(dtypes.dtype, args[1]), copy=True), layout)
        if primitive is filled_like_p and args[1] == x._data.shape:
            return self.rebox(bind(primitive, vector, vector.shape, args[2], args[3], None), layout)
        if primitive is sum_p and len(cast(Shape, args[1])) == x.ndim and not args[2]:
            return vector.sum()
        if primitive.structure is MAP:
            depth = max([arg.ndim for arg in args if isinstance(arg, Tensor) and not self.has(arg)], default=0)
        elif primitive in (softmax_p, log_softmax_p):
            depth = -cast(int, args[1])
        elif primitive is normalize_p:
            depth = len(cast(tuple[Shape], args[3])[0])
        elif primitive in (linear_p, mm_p) and x is args[0] and _is_plain_matrix(args[1]):
            depth = 1
        elif primitive is mm_p and x is args[0] and x.ndim > 2:
            depth = x.ndim - 1
        else:
            self.refuse()
        return self._on_last_dims(primitive, args, x, depth)

    def _on_last_dims(self, primitive: Primitive, args: Sequence[object], x: Tensor, depth: int) -> Tensor:
        """Run a primitive that looks at the last `depth` dims: once for all members, if they agree in those dims."""
        layout, tail = self.parts(x)[1], x.shape[x.ndim - depth :] if depth <= x.ndim else x.shape
        nested = [arg for arg in args if isinstance(arg, Tensor) and self.has(arg)]
        if (
            depth > x.ndim
            or any(arg.ndim != x.ndim for arg in nested)
            or (depth == x.ndim and primitive in (softmax_p, log_softmax_p))
        ):
            self.refuse(" across their members")
        alike = all(arg.shape == x.shape for arg in nested) and (primitive is not mm_p or depth == 1)
        if not alike or depth == x.ndim or any(isinstance(size, Ragged) for size in tail):
            pieces = [self._per_member(arg, x) for arg in args]
            return pack([bind(primitive, *each) for each in zip(*pieces)])
        if depth == 0 and all(self.parts(arg)[1].order == layout.order for arg in nested):
            return self.rebox(bind(primitive, *self.peel_all(args)[0]), layout)
        rows = int(layout.sizes[:, : x.ndim - 1 - depth].prod(1).sum())
        flat = {id(arg): self.parts(_row_major(arg))[0].view(rows, *tail) for arg in nested}
        result, sizes = bind(primitive, *[flat.get(id(arg), arg) for arg in args]), layout.sizes.copy()
        sizes[:, x.ndim - 1 - depth :] = result.shape[1:]
        return self.rebox(result.reshape(-1), Layout(sizes, tuple(range(x.ndim - 1))))

    def _per_member(self, arg: object, like: Tensor) -> Sequence[object]:
        if not isinstance(arg, Tensor) or arg.ndim < like.ndim:
            return [arg] * len(like)
        return members(arg) if self.has(arg) else arg.expand(len(like), *arg.shape[1:]).unbind()

    def _view(self, primitive: Primitive, x: Tensor, parameters: Sequence[object]) -> Tensor:
        vector, layout = self.parts(x)
        if primitive is slice_p:
            key = cast(Sequence[int | slice | None], parameters[0])
            if isinstance(member := item_at(key, 0, x.ndim), int) and key[0] is not None:
                return _member(vector, layout, member % len(x))[tuple(key[1:])]
            if any(item not in (None, slice(None)) for item in key):
                self.refuse(" except to pick one member")
        elif primitive not in (squeeze_p, unsqueeze_p, transpose_p, permute_p):
            self.refuse()
        dims = origins(primitive, x.shape, parameters) or []
        if dims[:1] != [0] or len(dims) < 2:
            self.refuse(" where it moves dim 0, or leaves no other")
        sizes = np.stack([layout.sizes[:, dim - 1] if dim else np.ones(len(x), np.int64) for dim in dims[1:]], 1)
        order = [dims.index(old + 1) - 1 for old in layout.order if old + 1 in dims]
        for place in [place for place, dim in enumerate(dims[1:]) if dim is None]:
            order.insert(min(place, len(order)), place)
        return self.rebox(vector[...], Layout(sizes, tuple(order)))

    def write(self, dest: Tensor, source: Tensor) -> None:
        if not self.has(dest):
            self.refuse(" into a plain one")
        vector, layout = self.parts(dest)
        if source.ndim == 0 or (
            self.has(source) and source.shape == dest.shape and self.parts(source)[1].order == layout.order
        ):
            write(vector, self.peel(source)[0])
            return
        for member, values in zip(members(dest), self._per_member(source, dest)):
            write(member, cast(Tensor, values))

    def unwrap_gradient(self, x: Tensor, grad: Tensor) -> Tensor:
        if not self.has(x):
            self.refuse(" as the gradient of a plain one", "backward")
        if not self.has(grad) or self.parts(grad)[1].order != self.parts(x)[1].order:
            grad = x.detach().clone().copy_(grad)
        return self.parts(grad)[0]

    def describe(self, x: Tensor) -> str:
        lines = ",\n".join("  " + repr(member).replace("\n", "\n  ") for member in members(x.detach()))
        return f"nested_tensor([\n{lines}\n]{', requires_grad=True' * x.requires_grad})"

    def recipe(self, x: Tensor) -> Recipe:
        return nested_tensor, (members(x.detach()),)


NESTED = _Nested(rank=0.6)


def _is_plain_matrix(x: object) -> bool:
    return isinstance(x, Tensor) and x.ndim == 2 and not NESTED.has(x)


def _member(vector: Tensor, layout: Layout, place: int) -> Tensor:
    start, shape = int(layout.sizes[:place].prod(1).sum()), layout.sizes[place].tolist()
    return _shaped(vector[start : start + math.prod(shape)], shape, layout.order)


def _shaped(piece: Tensor, shape: Sequence[int], order: Shape) -> Tensor:
    return piece.view([shape[dim] for dim in order]).permute([order.index(dim) for dim in range(len(order))])


def members(x: Tensor) -> list[Tensor]:
    vector, layout = NESTED.parts(x)
    pieces = vector.split(layout.sizes.prod(1).tolist())
    return [_shaped(piece, shape, layout.order) for piece, shape in zip(pieces, layout.sizes.tolist())]


def pack(tensors: Sequence[Tensor]) -> Tensor:
    if len(ranks := {x.ndim for x in tensors}) != 1 or 0 in ranks:
        raise (NotImplementedError if ranks == {0} else RuntimeError)(
            f"{calling_operator()}: the members have {sorted(ranks)} dims; pass one or more of one rank, not 0"
        )
    vector = NESTED.require_outside_transforms(cat([x.reshape(-1) for x in tensors]))
    return NESTED.rebox(vector, Layout(np.array([x.shape for x in tensors], np.int64), tuple(range(ranks.pop()))))


def _row_major(x: Tensor) -> Tensor:
    return x if NESTED.parts(x)[1].is_row_major else pack(members(x))


def _nest(
    name: str, given: Sequence[object], convert: Callable[[object], Tensor], dtype: dtypes.dtype | None,
    device: DeviceLike, layout: attributes.layout | None,
) -> Tensor:  # fmt: skip
    if not isinstance(given, (list, tuple)):
        raise TypeError(f"{name}: needs a list of tensors, not {type(given).__name__}; wrap them in a list")
    if layout not in (None, attributes.strided, attributes.jagged):
        raise RuntimeError(f"{name}: layout is {layout}; pass strided or jagged, which are the same here")
    tensors = [convert(each) for each in given]
    return pack([x.to(device=device, dtype=dtype or tensors[0].dtype) for x in tensors])


def nested_tensor(
    tensor_list: Sequence[object], *, dtype: dtypes.dtype | None = None, layout: attributes.layout | None = None,
    device: DeviceLike = None, requires_grad: bool = False, pin_memory: bool = False,
) -> Tensor:  # fmt: skip
    """A batch of copies of tensors that have as many dims but any sizes. It has no history, and is never pinned.

    >>> batch = torch.nested.nested_tensor([torch.ones(2), torch.ones(1)])
    >>> (batch * 3).to_padded_tensor(0)
    tensor([[3., 3.],
            [3., 0.]])
    """
    result = _nest("nested_tensor", tensor_list, lambda x: as_tensor(x, None, device).detach(), dtype, device, layout)
    return result.requires_grad_(requires_grad)


def as_nested_tensor(
    ts: Tensor | Sequence[Tensor], dtype: dtypes.dtype | None = None, device: DeviceLike = None,
    layout: attributes.layout | None = None,
) -> Tensor:  # fmt: skip
    """`nested_tensor` through which gradients flow. A tensor counts as the list along its first dim."""
    name = "as_nested_tensor"
    given = ts.unbind() if isinstance(ts, Tensor) else ts
    return _nest(name, given, lambda x: require_tensor(name, x, "each member"), dtype, device, layout)


def to_padded_tensor(input: Tensor, padding: Number, output_size: Sequence[int] | None = None) -> Tensor:
    """A plain tensor in which each member is filled up with `padding`: to the largest sizes, or to `output_size`."""
    name = "to_padded_tensor"
    least = (len(input), *NESTED.parts(require_tensor(name, input))[1].sizes.max(0).tolist())
    shape = least if output_size is None else as_ints(name, "output_size", output_size)
    if len(shape) != len(least) or any(size < needed for size, needed in zip(shape, least)):
        raise RuntimeError(f"{name}: output_size is {list(shape)}; pass at least {list(least)}")

    def padded(x: Tensor, sizes: Shape) -> Tensor:
        return constant_pad_nd(
            x, [w for have, want in zip(x.shape[::-1], sizes[::-1]) for w in (0, want - have)], padding
        )

    return padded(stack([padded(member, shape[1:]) for member in members(input)]), shape)


intercept(globals(), __name__)  # their errors may come before there is any such tensor
