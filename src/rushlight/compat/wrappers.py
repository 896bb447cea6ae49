"""Subclasses that wrap other tensors, and answer for them in `__torch_dispatch__`.

There is no dispatcher, so they are asked where `__torch_function__` would be. The operators that such classes usually
know are spelled as PyTorch's `aten` ones. Any other comes as itself, for the class to unwrap its arguments and call.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, cast

from .._utils import _rebuild_wrapper_subclass
from ..core import dtypes
from ..core.arguments import Dims, spread_ints
from ..core.attributes import CPU, META, DeviceLike, as_device, strided
from ..core.geometry import contiguous_strides
from ..core.interception import intercept_all_operators, intercepted
from ..core.overriding import Arguments, Keywords, disabled_torch_function, overriders
from ..core.pending import Pending
from ..core.tensor import Array, Tensor, repoint, wrap
from ..library._namespaces import aten
from ..ops.convert import as_tensor
from ..ops.copy import parse_to
from ..ops.create import empty_strided

_Wrapper = TypeVar("_Wrapper", bound=Tensor)

_IMPOSED, _OFFERED = ("__torch_function__", "_is_adapted", "dtype"), ("__deepcopy__", "__reduce_ex__", "__setstate__")
_OUTLINE = "_outline"  # a meta tensor, which answers these:
_QUESTIONS = frozenset({
    "__len__", "dim", "element_size", "grad", "grad_fn", "is_complex", "is_contiguous", "is_floating_point", "is_leaf",
    "is_nested", "is_quantized", "is_sparse", "is_sparse_csr", "layout", "numel", "requires_grad", "size",
    "storage_offset", "stride",
})  # fmt: skip


class _NoValues:
    has_values = False

    def values(self, x: Pending, name: str) -> NoReturn:
        raise NotImplementedError(f"{name}: a wrapper subclass has no values of its own; pass the tensor that it wraps")


def make_wrapper_subclass(
    cls: type[_Wrapper], size: Sequence[int], strides: Sequence[int] | None = None, storage_offset: int | None = None,
    *, dtype: dtypes.dtype | None = None, layout: object = strided, device: DeviceLike = None,
    requires_grad: bool = False,
) -> _Wrapper:  # fmt: skip
    """An instance with a shape and a dtype, and no memory. Gradients flow through the tensors that it wraps."""
    if not hasattr(cls, "__torch_dispatch__") or layout is not strided or as_device("wrapper", device) is META:
        raise TypeError(f"_make_wrapper_subclass: give {cls.__name__} a __torch_dispatch__, and strides on the CPU")
    if "_is_adapted" not in vars(cls):
        own = inspect.getattr_static(cls, "__torch_function__")
        if own not in (disabled_torch_function, *[vars(each)["__torch_function__"] for each in (Tensor, _Adapted)]):
            raise NotImplementedError(
                f"_make_wrapper_subclass: {cls.__name__} has a __torch_function__ too; move its cases to "
                "__torch_dispatch__, which gets the public functions"
            )
        for name, member in vars(_Adapted).items():
            if name in _IMPOSED or (name in _OFFERED and getattr(cls, name) is getattr(Tensor, name)):
                setattr(cls, name, member)
        intercept_all_operators()
    strides = contiguous_strides(tuple(size)) if strides is None else strides
    outline = empty_strided(size, strides, dtype=dtype, device=META)
    if storage_offset:
        room = storage_offset + outline.untyped_storage().nbytes() // outline.itemsize
        outline = outline.new_empty(room).as_strided(size, strides, storage_offset).detach()
    made = repoint(object.__new__(cls), wrap(cast(Array, Pending(_NoValues(), None, outline._data))))
    vars(made)[_OUTLINE] = outline.requires_grad_(requires_grad)
    return cast(_Wrapper, made)


class _Adapted:
    """What a wrapper's class is given. It may keep a tensor of its own in `_data`, so nothing here reads that."""

    _is_adapted = True
    dtype = property(lambda self: vars(self)[_OUTLINE].dtype)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., object], types: object, args: Arguments = (), kwargs: Keywords | None = None
    ) -> object:
        name = intercepted.get(getattr(func, "_synonym_of", func), "")
        kwargs = {key: value for key, value in (kwargs or {}).items() if key != "out" or value is not None}
        for keyword in "input", "mat2":
            args = (*args, kwargs.pop(keyword)) if keyword in kwargs and len(args) == (keyword == "mat2") else args
        if args and (outline := getattr(args[0], "__dict__", {}).get(_OUTLINE)) is not None:
            if name == "grad" and outline.requires_grad:
                raise NotImplementedError(f"grad: a {cls.__name__} has none; read that of the tensor that it wraps")
            if name in _QUESTIONS:
                return func(outline, *args[1:], **kwargs)
            if name == "requires_grad_":
                func(outline, *args[1:], **kwargs)
        if name in _SPELLINGS and "out" not in kwargs and (result := _SPELLINGS[name](*args, **kwargs)) is not None:
            return result
        result = _dispatch(func, *args, **kwargs)
        return args[0] if name.endswith("_") and not name.endswith("__") and isinstance(result, Tensor) else result

    def __deepcopy__(self, memo: dict[int, object]) -> Tensor:
        rebuild, args, state = _Adapted.__reduce_ex__(self, 0)
        return _restored(rebuild(*args), copy.deepcopy(state, memo))

    def __reduce_ex__(self, protocol: object) -> tuple[Callable[..., Tensor], Arguments, Keywords]:
        state, own = dict(vars(self)), cast(Tensor, self)._data
        outline = state.pop(_OUTLINE)
        state |= {"_data": own} if isinstance(own, Tensor) else {}
        described = outline.dtype, tuple(outline.shape), outline.stride(), 0, strided, CPU, outline.requires_grad
        return _rebuild_wrapper_subclass, (type(self), *described), state

    def __setstate__(self, state: Keywords) -> None:
        _restored(cast(Tensor, self), state)


def _restored(x: Tensor, state: Keywords) -> Tensor:
    for name, value in state.items():
        setattr(x, name, value)
    return x


def _dispatch(op: Callable[..., object], *args: object, **kwargs: object) -> Any:  # whatever the operator gives
    kinds = tuple([type(x) for x in overriders((*args, *kwargs.values())) if hasattr(x, "__torch_dispatch__")])
    return cast(Any, kinds[0]).__torch_dispatch__(op, kinds, args, kwargs) if kinds else op(*args, **kwargs)


def _to(x: Tensor, *target: object, copy: bool = False, **options: Any) -> Tensor | None:  # those of `to`
    device, dtype, flags = parse_to(target, options.get("device"), options.get("dtype"))
    if not hasattr(x, "__torch_dispatch__") or device not in (None, CPU) or options.get("memory_format"):
        return None
    if unknown := options.keys() - {"device", "dtype", "memory_format", "non_blocking"}:
        raise TypeError(f"to: has no argument {unknown.pop()}; leave it out")
    if dtype in (None, x.dtype) and not (copy or True in flags[1:]):
        return x
    return cast(Tensor, _dispatch(aten._to_copy.default, x, dtype=dtype or x.dtype))


def _getitem(x: Tensor, key: object) -> Tensor | None:
    """Ints, slices and None first, dim by dim; then the index tensors together."""
    items = [as_tensor(item) if isinstance(item, list) else item for item in (key if type(key) is tuple else [key])]
    if not all(item is None or item is ... or type(item) in (int, slice) or isinstance(item, Tensor) for item in items):
        return None
    taken = [item.ndim if isinstance(item, Tensor) and item.dtype is dtypes.bool_ else 1 for item in items]
    skipped = x.ndim - sum([count for item, count in zip(items, taken) if item is not None and item is not ...])
    result, dim, indices = x, 0, list[Tensor | None]()
    for item, count in zip(items, taken):
        if type(item) is int:
            result = _dispatch(aten.select.int, result, dim, item)
            continue
        if item is None:
            result = _dispatch(aten.unsqueeze.default, result, dim)
        elif isinstance(item, slice) and item != slice(None):
            step = 1 if item.step is None else item.step
            result = _dispatch(aten.slice.Tensor, result, dim, item.start, item.stop, step)
        indices += [item] if isinstance(item, Tensor) else [None] * (skipped if item is ... else 1)
        dim += skipped if item is ... else count
    while indices and indices[-1] is None:
        indices.pop()
    if indices:
        return cast(Tensor, _dispatch(aten.index.Tensor, result, indices))
    return cast(Tensor, _dispatch(aten.alias.default, x)) if result is x else result


def _flip(input: Tensor, *listed: Dims, dims: Dims | None = None) -> object:
    return _dispatch(aten.flip.default, input, list(spread_ints("flip", "dims", listed, dims)))


def _narrow(input: Tensor, dim: int, start: int, length: int) -> object:
    start = start + input.shape[dim] if start < 0 else start
    fits = 0 <= start <= start + length <= input.shape[dim]
    return _dispatch(aten.slice.Tensor, input, dim, start, start + length, 1) if fits else None


def _squeeze(input: Tensor, dim: Dims | None = None) -> object:
    return _dispatch(aten.squeeze.dims, input, list(range(input.ndim)) if dim is None else dim)


def _product(input: Tensor, other: Tensor) -> object:
    return _dispatch(aten.mm.default, input, other) if input.ndim == other.ndim == 2 else None


def _as_it_is(name: str) -> Callable[..., object]:
    return lambda *args, **kwargs: _dispatch(getattr(aten, name).default, *args, **kwargs)


# Each gives None if the call has no such spelling.
_SPELLINGS: dict[str, Callable[..., object]] = {
    **{name: _as_it_is(name) for name in ("add", "add_", "cat", "clone", "detach", "sub", "sub_")},
    **{name: _as_it_is(name) for name in ("index_select", "select", "unbind", "unsqueeze")},
    "int": lambda x, **more: _to(x, dtypes.int32, **more), "long": lambda x, **more: _to(x, dtypes.int64, **more),
    "__getitem__": _getitem, "cpu": _to, "to": _to, "flip": _flip, "narrow": _narrow, "squeeze": _squeeze,
    "mm": _product, "matmul": _product,
    "contiguous": lambda x, **options: x if not options and x.is_contiguous() else None,
    "sort": lambda x, dim=-1, descending=False, stable=False: _dispatch(
        aten.sort.stable, x, dim=dim, descending=descending, stable=stable
    ),
}  # fmt: skip
