"""How a checkpoint describes a tensor: one of the functions in `_utils.py`, and its arguments."""

from __future__ import annotations

from collections import OrderedDict

from .. import _utils
from ..compat import storage_types
from ..core.attributes import CPU, strided
from ..core.geometry import address
from ..core.instances import instance_of
from ..core.tensor import Tensor, wrap
from ..core.variant import Recipe
from ..nn.parameter import Parameter
from ..ops.convert import tensor
from ..storage import TypedStorage
from ..variants import named, nested, quantized, sparse


def recipe(x: Tensor) -> Recipe:
    state = {key: value for key, value in vars(x).items() if not hasattr(Tensor, key)}
    if x.has_names():
        state[_utils.NAMES] = x.names
    bare = named.NAMED.peel(instance_of(Tensor, x).detach())[0]
    if type(x) is Parameter:
        parts: tuple[object, ...] = bare, x.requires_grad, OrderedDict()
        return (_utils._rebuild_parameter_with_state, (*parts, state)) if state else (_utils._rebuild_parameter, parts)
    rebuild, args = _by_kind(bare, x.requires_grad)
    if type(x) is Tensor and not state:
        return rebuild, args
    return _utils._rebuild_from_type_v2, (rebuild, type(x), args, state)


def _by_kind(x: Tensor, requires_grad: bool) -> Recipe:
    if x.is_meta:
        return _utils._rebuild_meta_tensor_no_storage, (x.dtype, tuple(x.shape), x.stride(), requires_grad)
    if x.layout is not strided:
        parts = *sparse.index_parts(x), x._values().requires_grad_(requires_grad), x.shape
        return _utils._rebuild_sparse_tensor, (
            x.layout,
            (*parts, sparse.SPARSE.parts(x)[1].coalesced) if x.is_sparse else parts,
        )
    if x.is_nested:
        vector, members = nested.NESTED.parts(x)[0], x.unbind()
        columns = [(each.shape, each.stride(), each.storage_offset() if each.numel() else 0) for each in members]
        tables = [tensor(column, device=CPU) for column in zip(*columns)]
        return _utils._rebuild_nested_tensor, (vector.requires_grad_(requires_grad), *tables)
    if x.is_quantized:
        integers, (scale, zero_point, axis) = quantized.QUANTIZED.parts(x)
        scaling = (float(scale), int(zero_point)) if axis is None else (wrap(scale), wrap(zero_point), axis)
        storage = TypedStorage(wrap_storage=integers.untyped_storage(), dtype=x.dtype)
        return _utils._rebuild_qtensor, (storage, *_geometry(integers), (x.qscheme(), *scaling), False, OrderedDict())
    if (x.untyped_storage().data_ptr() - address(x._data)) % x.itemsize:
        x = x.clone()  # a view of bytes that starts between two elements
    if x.dtype in storage_types.BY_DTYPE:
        return _utils._rebuild_tensor_v2, (x.storage(), *_geometry(x), requires_grad, OrderedDict())
    return _utils._rebuild_tensor_v3, (x.untyped_storage(), *_geometry(x), requires_grad, OrderedDict(), x.dtype)


def _geometry(x: Tensor) -> tuple[object, ...]:
    return x.storage_offset() if x.numel() else 0, tuple(x.shape), x.stride()
