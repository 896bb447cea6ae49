"""Writing the pickle inside a checkpoint, with PyTorch's names for ours and a reference for each storage."""

from __future__ import annotations

import copyreg
import io
import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterable
from types import FunctionType, NotImplementedType
from typing import IO, NamedTuple, cast

from .. import _utils
from ..compat import storage_types
from ..core import attributes, dtypes
from ..core.geometry import address
from ..core.hooks import RemovableHandle, add_hook
from ..core.naming import AliasedPath, is_ours, module_of
from ..core.tensor import Tensor
from ..nn.modules.lazy import LazyModuleMixin
from ..ops.generator import Generator
from ..storage import TypedStorage, UntypedStorage
from .names import RESULTS, ResultType, get_layout, module_in_pytorch, result_type_of
from .recipes import recipe

Reduced = tuple[object, ...] | str | NotImplementedType


def _path_in_pytorch(obj: object, name: str) -> tuple[str, str]:
    if obj is get_layout:
        return "torch.serialization", "_get_layout"
    if obj is RemovableHandle:
        return "torch.utils.hooks", name
    if isinstance(obj, ResultType):
        return RESULTS, name
    if module_of(obj) == _utils.__name__:
        return "torch._tensor" if obj is _utils._rebuild_from_type_v2 else "torch._utils", name
    return module_in_pytorch(obj, module_of(obj), name), name


class _Attribute(NamedTuple):
    """Is read as `getattr(owner, name)`."""

    owner: object
    name: str

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, tuple(self)


def _with_lazy_hooks(module: LazyModuleMixin) -> Reduced:
    """PyTorch's lazy modules wait for their first input by two hooks, which its reader expects to find."""
    match module.__reduce_ex__(2):
        case make, args, dict(state), *items:
            before, loading = state["_forward_pre_hooks"].copy(), state["_load_state_dict_pre_hooks"].copy()
            first_call = add_hook(before, _Attribute(module, "_infer_parameters"))
            before.move_to_end(first_call.id, last=False)
            hooks = {
                "_forward_pre_hooks": before, "_forward_pre_hooks_with_kwargs": OrderedDict({first_call.id: True}),
                "_initialize_hook": first_call, "_load_state_dict_pre_hooks": loading,
                "_load_hook": add_hook(loading, _Attribute(module, "_lazy_load_hook")),
            }  # fmt: skip
            return make, args, state | hooks, *items
    return NotImplemented


class _Pickler(pickle._Pickler):
    """The standard library's Python pickler, since its C one writes only names that it can import."""

    def __init__(self, file: IO[bytes], protocol: int, legacy: bool) -> None:
        super().__init__(file, protocol=protocol)
        self.legacy = legacy
        self.reduce_others: Callable[[object], Reduced] = getattr(super(), "reducer_override", lambda _: NotImplemented)
        self.storages: dict[tuple[int, int, dtypes.dtype], tuple[str, TypedStorage]] = {}

    def save(self, obj: object, save_persistent_id: bool = True) -> None:
        super().save(str(obj) if isinstance(obj, AliasedPath) else obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: object) -> tuple[object, ...] | None:
        if not isinstance(obj, (TypedStorage, UntypedStorage)):
            return None
        if not self.bin:
            raise ValueError("save: pickle_protocol 0 cannot refer to a tensor's memory; pass 2 or more")
        storage = obj if isinstance(obj, TypedStorage) else TypedStorage(wrap_storage=obj, dtype=dtypes.uint8)
        if storage.dtype not in storage_types.BY_DTYPE:
            raise TypeError(f"save: the format has no storage of {storage.dtype}; save a tensor, or its untyped()")
        place = address(storage.untyped()._bytes._data), storage.nbytes(), storage.dtype
        key = self.storages.setdefault(place, (str(len(self.storages)), storage))[0]
        return "storage", storage_types.BY_DTYPE[storage.dtype], key, "cpu", len(storage), *[None] * self.legacy

    def reducer_override(self, obj: object) -> Reduced:  # type: ignore[override]
        if isinstance(obj, Tensor) and type(obj).__reduce_ex__ is Tensor.__reduce_ex__:
            return recipe(obj)
        if isinstance(obj, attributes.device):
            return attributes.device, (obj.type,) if obj.index is None else (obj.type, obj.index)
        if isinstance(obj, attributes.Size):
            return attributes.Size, (tuple(obj),)
        if isinstance(obj, attributes.layout):
            return get_layout, (repr(obj),)
        if isinstance(obj, Generator):
            return Generator, (obj.device,), (obj.initial_seed(), None, obj.get_state())
        if isinstance(obj, RemovableHandle):
            return vars(copyreg)["__newobj__"], (RemovableHandle,), (obj._hooks, obj.id)
        if isinstance(obj, LazyModuleMixin) and not obj._settled:
            return _with_lazy_hooks(obj)
        if kind := result_type_of(obj):
            return kind, (tuple(cast(Iterable[object], obj)), {})
        if isinstance(obj, ResultType):
            return obj.name
        if isinstance(obj, (type, FunctionType)) and is_ours(obj) and "<" not in obj.__qualname__:
            return obj.__qualname__
        return self.reduce_others(obj)

    def save_global(self, obj: object, name: str | None = None) -> None:
        if name is None or not is_ours(obj):
            super().save_global(obj, name)  # type: ignore[misc]  # the stubs leave out the pickler's steps
            return
        self.write(pickle.GLOBAL + "{}\n{}\n".format(*_path_in_pytorch(obj, name)).encode())  # type: ignore[attr-defined]


def _pickler_of(module: object, file: IO[bytes], protocol: int, legacy: bool) -> _Pickler:
    """Ours, with what another module's pickler adds: dill's is a base class, and cloudpickle's lends its reducers."""
    theirs: Callable[..., pickle.Pickler] | None = getattr(module, "Pickler", None)
    if theirs is None:
        raise TypeError(f"save: pickle_module is {module!r}, which has no Pickler; pass one such as pickle or dill")
    if isinstance(theirs, type) and pickle._Pickler in theirs.__mro__[1:]:
        return type("Pickler", (_Pickler, theirs), {})(file, protocol, legacy)
    pickler, lender = _Pickler(file, protocol, legacy), theirs(io.BytesIO(), protocol=protocol)
    pickler.reduce_others = getattr(lender, "reducer_override", pickler.reduce_others)
    if hasattr(lender, "dispatch_table"):
        pickler.dispatch_table = lender.dispatch_table
    return pickler


def pickled(obj: object, module: object, protocol: int, legacy: bool) -> tuple[bytes, dict[str, TypedStorage]]:
    """The pickle, and the storages that it refers to, by key."""
    (pickler := _pickler_of(module, file := io.BytesIO(), protocol, legacy)).dump(obj)
    return file.getvalue(), dict(pickler.storages.values())
