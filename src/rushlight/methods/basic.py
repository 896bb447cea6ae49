"""The five operators, gradients, copies and conversions."""

from typing import TYPE_CHECKING

import rushlight

from ..autograd import attributes, gradients, modes
from ..compat import queries, subclasses
from ..core import dispatch, dtypes
from ..core.forms import inplace_view
from ..core.lazy import deferred
from ..core.printing import tensor_repr
from ..ops import (
    bincount,
    convert,
    copy,
    export,
    isnan,
    like,
    nonzero,
    squeeze,
    triangular,
)
from ._deferred import DeferredOperators
from ._property import typed_property

if TYPE_CHECKING:
    from ..ops import dlpack
else:
    dlpack = DeferredOperators("dlpack")


class BasicMethods:
    __repr__ = tensor_repr

    requires_grad = typed_property(attributes.requires_grad, attributes.set_requires_grad)
    grad = _grad = typed_property(attributes.get_grad, attributes.set_grad, attributes.set_grad)
    data = typed_property(attributes.get_data, attributes.set_data)
    grad_fn = typed_property(attributes.grad_fn)
    is_inference = modes.is_inference
    is_leaf = typed_property(attributes.is_leaf)
    retains_grad = typed_property(attributes.retains_grad)
    requires_grad_ = attributes.requires_grad_
    detach_ = attributes.detach_
    retain_grad = attributes.retain_grad
    register_hook = attributes.register_hook
    register_post_accumulate_grad_hook = attributes.register_post_accumulate_grad_hook
    backward = gradients.tensor_backward
    __deepcopy__ = attributes.deep_copy

    triu = triangular.triu
    tril = triangular.tril
    triu_ = triangular.triu_
    tril_ = triangular.tril_

    nonzero_static = nonzero.nonzero_static
    argwhere = nonzero.argwhere
    count_nonzero = nonzero.count_nonzero
    is_nonzero = nonzero.is_nonzero
    __bool__ = nonzero.is_nonzero
    nonzero = nonzero.nonzero

    bincount = bincount.bincount

    hasnan = isnan.hasnan
    isinf = isnan.isinf
    isfinite = isnan.isfinite
    isnan = isnan.isnan

    unsqueeze = squeeze.unsqueeze
    squeeze_ = inplace_view(squeeze.squeeze)
    unsqueeze_ = inplace_view(squeeze.unsqueeze)
    squeeze = squeeze.squeeze

    new = convert.new
    new_empty = like.new_empty
    new_empty_strided = like.new_empty_strided
    new_zeros = like.new_zeros
    new_ones = like.new_ones
    new_full = like.new_full
    new_tensor = like.new_tensor

    clone = copy.clone
    is_floating_point = copy.is_floating_point
    fill_ = copy.fill_
    zero_ = copy.zero_
    contiguous = copy.contiguous
    to = copy.to
    type = copy.type_method
    type_as = copy.type_as
    cpu = copy.cpu
    cuda = copy.cuda
    copy_ = copy.copy_
    element_size = copy.element_size
    detach = dispatch.detach
    bool = copy.caster("bool", dtypes.bool_)
    byte = copy.caster("byte", dtypes.uint8)
    char = copy.caster("char", dtypes.int8)
    short = copy.caster("short", dtypes.int16)
    int = copy.caster("int", dtypes.int32)
    long = copy.caster("long", dtypes.int64)
    half = copy.caster("half", dtypes.float16)
    bfloat16 = copy.caster("bfloat16", dtypes.bfloat16)
    float = copy.caster("float", dtypes.float32)
    double = copy.caster("double", dtypes.float64)
    cfloat = copy.caster("cfloat", dtypes.complex64)
    cdouble = copy.caster("cdouble", dtypes.complex128)

    untyped_storage = deferred(lambda: rushlight.storage.untyped_storage)
    storage = deferred(lambda: rushlight.storage.typed_storage)
    set_ = deferred(lambda: rushlight.storage.set_)
    is_set_to = deferred(lambda: rushlight.storage.is_set_to)
    share_memory_ = deferred(lambda: rushlight.multiprocessing.reductions.share_memory_)
    is_shared = deferred(lambda: rushlight.multiprocessing.reductions.is_shared)
    get_device = queries.get_device
    pin_memory = queries.pin_memory
    is_pinned = queries.is_pinned
    is_signed = queries.is_signed

    __torch_function__ = classmethod(subclasses.torch_function)
    as_subclass = subclasses.as_subclass
    _make_subclass = staticmethod(subclasses.make_subclass)
    _make_wrapper_subclass = staticmethod(subclasses.make_wrapper_subclass)

    item = export.item
    tolist = export.tolist
    numpy = export.numpy
    __array__ = export.to_array
    __array_wrap__ = export.from_array
    __array_function__ = export.array_function
    __dlpack__ = dlpack.export
    __dlpack_device__ = dlpack.device_of
    __int__ = export.to_int
    __float__ = export.to_float
    __complex__ = export.to_complex
    __index__ = export.to_index
    __format__ = export.to_text
    __reduce_ex__ = export.reduce
    __setstate__ = export.restore
