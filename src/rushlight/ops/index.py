"""`x[key]` and `x[key] = value`.

Ints, slices and None apply first, and give a view. Masks then become index tensors, and all index tensors apply
together: their shared shape takes their place if they are neighbours, and otherwise goes to the front.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import NamedTuple, SupportsIndex, TypeAlias

import numpy as np

from ..core import dtypes
from ..core.arguments import as_int, as_number, broadcast, require_broadcasts_to, warn
from ..core.attributes import CPU, strided
from ..core.dispatch import bind, is_readable, quick_view, write, write_result
from ..core.forms import require_writable
from ..core.geometry import contiguous_strides, may_overlap
from ..core.precision import is_narrow
from ..core.primitive import GATHER, Primitive, primitive, quiet
from ..core.promotion import fit_or_saturate
from ..core.replay import replayed
from ..core.shapes import batch_shape, like, same
from ..core.tensor import Array, Number, Shape, Tensor, wrap
from ..kernels.generator import generated
from ..kernels.parts import in_parts
from ..kernels.tracing import is_symbol, row_major
from .convert import tensor
from .slicing import ALL, checked_index, slice_dims

Item: TypeAlias = "SupportsIndex | slice | EllipsisType | Tensor | Array | Sequence[Item] | None"

_MANY = 1 << 12
_NARROW = np.dtype(np.intp).itemsize < 8  # then NumPy drops an index's high bits before it checks the bounds
_take = operator.getitem


class Every(NamedTuple):
    """In the place of an index: 0, 1, 2 ... in this shape. A kernel needs no memory for it, and may share it out."""

    shape: Shape

    @property
    def ndim(self) -> int:
        return len(self.shape)


Index: TypeAlias = Tensor | Every


def as_arrays(indices: Sequence[Array | Every]) -> list[Array]:
    return [np.arange(each.shape[0]).reshape(each.shape) if isinstance(each, Every) else each for each in indices]


def _with_example_index(x: Tensor, start: int, indices: Sequence[Index]) -> tuple[Tensor, list[Index]]:
    """For vmap: move the mapped dim of `x` next to the indexed ones, and index it by the example's number."""
    ndim = max([index.ndim + isinstance(index, Every) for index in indices])
    aligned = [
        index if isinstance(index, Every) else index.unsqueeze(tuple(range(1, 1 + ndim - index.ndim)))
        for index in (Every((len(x), *[1] * (ndim - 1))), *indices)
    ]
    return x.movedim(0, start), aligned


def _picked(shape: Shape, start: int, indices: Sequence[Array]) -> Shape:
    return shape[:start] + batch_shape(0, *indices) + shape[start + len(indices) :]


def _put_into(out: Array, x: Array, source: Array, start: int, accumulate: bool, *indices: Array) -> None:
    if out is not x:
        out[...] = x
    source, *at = [x.copy() if type(x) is np.ndarray and may_overlap(out, x) else x for x in (source, *indices)]
    _put(out, source, start, accumulate, *at)


def _batch_index(x: Tensor, start: int, *indices: Tensor) -> Tensor:
    x, aligned = _with_example_index(x, start, indices)
    return bind(index_p, x, start, *aligned).movedim(start, 0)


def put_in_each_example(put: Primitive, x: Tensor, source: Tensor, start: int, how: object, *indices: Tensor) -> Tensor:
    """The batch rule of a primitive that puts values at indices."""
    x, aligned = _with_example_index(x, start, indices)
    ndim = x.ndim - len(aligned) + aligned[0].ndim
    source = source.unsqueeze(tuple(range(1, 1 + ndim - source.ndim))).movedim(0, start)
    return bind(put, x, source, start, how, *aligned).movedim(start, 0)


@primitive(
    GATHER,
    shape=lambda x, start, *indices: like(x, _picked(x.shape, start, indices)),
    x=lambda grad, input_shape, start, indices: index_put(
        grad.new_zeros(()).expand(input_shape), start, indices, grad, True
    ),
    batch=_batch_index,
)
def index_p(x: Array, start: int, *indices: Array) -> Array:
    """Index neighbouring dims, from `start` on."""
    at = as_arrays(indices)
    if _NARROW:
        _explain_bounds(x, start, at)
    try:
        if len(at) == 1 and x.flags.c_contiguous and x.size:
            return row_major(x.take(at[0], start))
        if start == 0 and len(at) == x.ndim and _suit_offsets(x, at):
            return in_parts(lambda *part: x.take(_offsets(x, part)), *at)
        return row_major(x[_key(start, at)])
    except IndexError:
        _explain_bounds(x, start, at)
        raise


@primitive(
    GATHER,
    shape=same,
    into=_put_into,
    x=lambda grad, start, accumulate, indices: (
        grad if accumulate else index_put(grad, start, indices, grad.new_zeros(()))
    ),
    source=lambda grad, start, indices: index(grad, start, indices),
    batch=lambda *args: put_in_each_example(index_put_p, *args),
)
def index_put_p(x: Array, source: Array, start: int, accumulate: bool, *indices: Array) -> Array:
    out = x.astype(np.float32 if accumulate and is_narrow(x.dtype) else x.dtype, "C")
    _put(out, source.astype(out.dtype, copy=False), start, accumulate, *indices)
    return out.astype(x.dtype, copy=False)


def _key(start: int, indices: Sequence[Array]) -> tuple[slice | Array | EllipsisType, ...]:
    return (*[ALL] * start, *indices, ...)


def _suit_offsets(x: Array, indices: Sequence[Array]) -> bool:
    """Whether an index for each dim is worth merging into one, which NumPy follows several times as quickly."""
    if is_symbol(x) or not x.flags.c_contiguous or max(each.size for each in indices) < _MANY:
        return False
    unsigned = [each.astype(np.int64, copy=False).view(np.uint64) for each in indices]  # a negative one becomes huge
    return all(each.size and each.max() < size for each, size in zip(unsigned, x.shape))


def _offsets(x: Array, indices: Sequence[Array]) -> Array:
    terms = [each if step == 1 else each * np.int64(step) for each, step in zip(indices, contiguous_strides(x.shape))]
    return functools.reduce(np.add, sorted(terms, key=np.size))


@generated
def _put(x: Array, source: Array, start: int, accumulate: bool, *given: Array) -> Array:
    key = _key(start, indices := as_arrays(given))
    if _NARROW:
        _explain_bounds(x, start, indices)
    try:  # NumPy checks every index before it writes
        if accumulate and start == 0 and len(indices) == x.ndim and _suit_offsets(x, indices):
            offsets = _offsets(x, indices)
            np.add.at(x.reshape(-1), offsets.ravel(), np.broadcast_to(source, offsets.shape).ravel())
        elif accumulate:
            np.add.at(x, key, source)  # type: ignore[arg-type]  # NumPy's stubs leave out slices
        else:
            x[key] = source
    except IndexError:
        _explain_bounds(x, start, indices)
        raise
    return x


def _explain_bounds(x: Array, start: int, indices: Sequence[Array]) -> None:
    for dim, positions in enumerate(indices, start):
        for extreme in (positions.min(), positions.max()) if positions.size else ():
            checked_index("index", int(extreme), dim, x.shape[dim])


def index(x: Tensor, start: int, indices: Sequence[Index]) -> Tensor:
    """Index neighbouring dims, from `start` on, by integer tensors that broadcast together."""
    return bind(index_p, x, start, *indices)


def index_put(x: Tensor, start: int, indices: Sequence[Index], source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy of `x` with `source` assigned, or added, to the cells that `index` would pick."""
    return bind(index_put_p, x, source, start, accumulate, *indices)


def grid_along(positions: Tensor, dim: int) -> list[Index]:
    """Indices that are `positions` in one dim, and leave each element where it is in the others."""
    grid: list[Index] = list(_grid(positions._data.shape))
    grid[dim] = positions
    return grid


def take_along(x: Tensor, positions: Tensor, dim: int) -> Tensor:
    """Pick along one dim. In the others, `positions` has the shape of `x`, or of a corner of it."""
    return index(x, 0, grid_along(positions, dim))


@functools.lru_cache(256)
def _grid(shape: Shape) -> Sequence[Every]:
    return [Every((size, *[1] * (len(shape) - 1 - dim))) for dim, size in enumerate(shape)]


def getitem(input: Tensor, key: Item) -> Tensor:
    """`x[key]`. Ints, slices, None and `...` give a view; masks and index tensors give a copy."""
    if (basic := (key, ...) if type(key) is int else _basic(key)) and (
        view := quick_view(input, _take, basic)
    ) is not None:
        return view
    return _gathered(input, key)


@replayed
def _gathered(input: Tensor, key: Item) -> Tensor:
    x, start, indices = parse(input, key, merge_masks=True)
    return index(x, start, indices) if indices else x


def setitem(input: Tensor, key: Item, value: Tensor | Number) -> None:
    """`x[key] = value`, where the value broadcasts to the shape of `x[key]`."""
    name = "item assignment"
    if isinstance(value, np.ndarray):
        value = tensor(value, dtype=input.dtype, device=input.device)
    if not isinstance(value, Tensor):
        number = fit_or_saturate(name, as_number(name, "the value", value), input.dtype)
        value = wrap(quiet().run(np.array, number, input._data.dtype))
    if isinstance(key, Tensor) and key.dtype is dtypes.bool_ and key.shape == input.shape and value.ndim == 0:
        require_writable(name, input)
        write(
            input, value.to(input.dtype).where(key.to(input.device), input)
        )  # needs no count of the hits, so it suits vmap too
        return
    if (basic := _basic(key)) and (view := quick_view(input, _take, basic)) is not None:
        x, start, indices = view, 0, list[Tensor]()
    elif input.is_meta and has_meta_mask(key):
        input.copy_(put_somewhere(input, value))
        return
    else:
        x, start, indices = parse(input, key)
        if input.layout is not strided and x is not input:  # its slices are copies, so the value would be lost
            raise TypeError(f"{name}: cannot write into a part of a sparse tensor; call to_dense() first")
    shape = _picked(x._data.shape, start, [positions._data for positions in indices]) if indices else x._data.shape
    if (surplus := value.ndim - len(shape)) > 0:
        value = value.squeeze(tuple(range(surplus)))
    require_broadcasts_to(name, value._data.shape, shape)
    if not indices:
        x.fill_(value) if value.ndim == 0 else x.copy_(value)
        return
    if value.dtype is not x.dtype and value.numel() != 1:
        raise RuntimeError(f"{name}: an index tensor cannot put {value.dtype} into {x.dtype}; use .to({x.dtype})")
    require_writable(name, x)
    write_result(x, index_put_p, x, value.to(x.dtype), start, False, *indices)


def has_meta_mask(key: Item) -> bool:
    return any(isinstance(item, Tensor) and item.is_meta and item.dtype is dtypes.bool_ for item in _items(key))


def put_somewhere(x: Tensor, source: Tensor) -> Tensor:
    """A put through a meta mask. Nobody knows how many cells that picks, but the result has the shape of `x`."""
    return x + source.sum().to(x.dtype)


def _basic(key: Item) -> tuple[Item, ...] | None:
    """A key on which NumPy and PyTorch agree, with a `...`, or NumPy would turn a 0-d result into a scalar."""
    items = key if type(key) is tuple else (key,)
    ending: tuple[EllipsisType, ...] = (...,)
    for item in items:
        if item is ...:
            ending = ()
        elif type(item) is not int and item is not None and (type(item) is not slice or item.step is not None):
            return None
    return items + ending


def parse(x: Tensor, key: Item, *, merge_masks: bool = False) -> tuple[Tensor, int, list[Tensor]]:
    """A view of `x`, the first of its neighbouring dims that index tensors apply to, and those tensors."""
    items = [_normalised(item) for item in _items(key)]
    unnamed = x.ndim - sum(map(_dims_taken, items))
    if unnamed < 0:
        way_out = "use item() to get its number" if x.ndim == 0 else f"pass at most {x.ndim}"
        raise IndexError(f"index: too many indices for a tensor of shape {list(x.shape)}; {way_out}")

    basic: list[int | slice | None] = []
    tensors: dict[int, Tensor] = {}  # by the dim of the view at which they start
    dim = 0
    for item in (*items, ...):
        if item is ...:
            basic += [ALL] * unnamed
            dim, unnamed = dim + unnamed, 0
            continue
        if isinstance(item, Tensor):
            if item.dtype is dtypes.bool_ and item.shape != x.shape[dim : dim + item.ndim]:
                raise IndexError(
                    f"index: a mask of shape {list(item.shape)} does not fit the shape {list(x.shape)} at dim {dim}; "
                    "give it the sizes of the dims that it covers"
                )
            tensors[sum(type(part) is not int for part in basic)] = item[None] if _dims_taken(item) == 0 else item
            basic.extend([ALL] * _dims_taken(item) if _dims_taken(item) else (None,))
        else:
            basic.append(checked_index("index", item, dim, x.shape[dim]) if isinstance(item, int) else item)
        dim += _dims_taken(item)
    if not tensors or any(part is not ALL for part in basic):
        x = slice_dims(x, tuple(basic))
    return _gather_indices(x, tensors, merge_masks)


def _gather_indices(x: Tensor, tensors: dict[int, Tensor], merge_masks: bool) -> tuple[Tensor, int, list[Tensor]]:
    indices: dict[int, Tensor] = {}
    for start, item in tensors.items():
        if item.dtype is not dtypes.bool_:
            indices[start] = item
        elif merge_masks and len(tensors) == 1:  # one flat index is several times as quick as one for each dim
            x = x.reshape(*x.shape[:start], math.prod(item.shape), *x.shape[start + item.ndim :])
            indices[start] = item.reshape(-1).nonzero()[:, 0]
        else:
            indices.update(enumerate(item.nonzero(as_tuple=True), start))
    try:
        broadcast("index", *[positions._data.shape for positions in indices.values()])
    except RuntimeError as mismatch:
        raise IndexError(str(mismatch)) from None
    dims = list(indices)
    if dims and dims[-1] - dims[0] >= len(dims):
        return x.movedim(dims, tuple(range(len(dims)))), 0, list(indices.values())
    return x, dims[0] if dims else 0, list(indices.values())


def _items(key: Item) -> Sequence[Item]:
    if isinstance(key, tuple):
        return key
    compound = (list, tuple, range, slice, Tensor, np.ndarray, EllipsisType, type(None))
    if isinstance(key, list) and len(key) < 32 and any(isinstance(item, compound) for item in key):
        warn("index: this list is read as one index for each dim; write x[tuple(key)]")
        return key
    return (key,)


def _normalised(item: Item) -> int | slice | EllipsisType | Tensor | None:
    """An item as an int, a slice of ints, a bool or integer tensor, None or `...`."""
    if item is None or item is ...:
        return item
    if isinstance(item, slice):
        try:
            start, stop, step = [None if n is None else operator.index(n) for n in (item.start, item.stop, item.step)]
        except TypeError:
            raise TypeError(f"index: {item} must hold only integers and None; convert with int()") from None
        if step is not None and step <= 0:
            raise ValueError(f"index: the step must be greater than zero, but it is {step}; to reverse a dim, use flip")
        return slice(start, stop, step)
    if isinstance(item, (bool, np.bool_, list, tuple, range, np.ndarray)):
        made = tensor(item, device=CPU)
        is_mask = made.dtype is dtypes.bool_ or made.dtype is dtypes.uint8
        item = made.long() if not is_mask and (made.dtype._category == dtypes.INTEGER or not made.numel()) else made
    if not isinstance(item, Tensor):
        if isinstance(item, SupportsIndex):
            return as_int("index", "an index", item)
        raise IndexError(f"index: cannot index by {item!r}; use ints, slices, None, ..., masks or integer tensors")
    if item.dtype is dtypes.uint8:
        warn("index: a uint8 index is read as a mask; convert it with .bool() or .long()")
        return item.bool()
    if item.ndim == 0 and item.dtype._category == dtypes.INTEGER and is_readable(item):
        return int(item)
    if item.dtype not in (dtypes.bool_, dtypes.int32, dtypes.int64):
        raise IndexError(f"index: an index tensor must be bool, int32 or int64, not {item.dtype}; use .long()")
    return item


def _dims_taken(item: int | slice | EllipsisType | Tensor | None) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if isinstance(item, Tensor) and item.dtype is dtypes.bool_ else 1


def length(input: Tensor) -> int:
    """The size of the first dim."""
    if input._data.ndim == 0:
        raise TypeError("len: a 0-d tensor has no length and cannot be iterated over; use item() to get its number")
    return input._data.shape[0]


def iterate(input: Tensor) -> Iterator[Tensor]:
    """A view of each position along the first dim."""
    return (input[i] for i in range(length(input)))
