"""The table of Tensor's methods.

A method is the operator itself, so `Tensor.triu is rushlight.triu`, and calling it as a method adds no frame. Type
checkers see Tensor inherit from this class; at run time the loop at the end installs its entries.
"""

from .autograd import attributes, gradients
from .core import dispatch, dtypes
from .core.forms import inplace, inplace_view
from .core.printing import tensor_repr
from .core.tensor import Tensor
from .ops import (
    arithmetic,
    bincount,
    compare,
    complex,
    copy,
    create,
    elementary,
    export,
    extremes,
    index,
    isnan,
    logic,
    matmul,
    nonzero,
    random,
    reduce,
    shape,
    slicing,
    squeeze,
    strided,
    triangular,
)
from .ops.pointwise import infix, reflected


class Methods:
    __repr__ = tensor_repr

    requires_grad = property(attributes.requires_grad, attributes.set_requires_grad)
    grad = property(attributes.get_grad, attributes.set_grad, attributes.set_grad)
    data = property(attributes.get_data, attributes.set_data)
    grad_fn = property(attributes.grad_fn)
    is_leaf = property(attributes.is_leaf)
    retains_grad = property(attributes.retains_grad)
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

    reshape = shape.reshape
    flatten = shape.flatten
    ravel = shape.ravel
    permute = shape.permute
    transpose = shape.transpose
    t = shape.t
    movedim = shape.movedim
    broadcast_to = shape.broadcast_to
    numel = shape.numel
    view = shape.view
    view_as = shape.view_as
    reshape_as = shape.reshape_as
    expand = shape.expand
    expand_as = shape.expand_as
    size = shape.size
    dim = shape.dim
    transpose_ = inplace_view(shape.transpose)
    t_ = inplace_view(shape.t)
    ndimension = shape.dim
    nelement = shape.numel
    T = property(shape.reversed_dims)
    mT = property(shape.matrix_transpose)

    select = slicing.select
    narrow = slicing.narrow
    unbind = slicing.unbind
    diagonal = slicing.diagonal
    __getitem__ = index.getitem
    __setitem__ = index.setitem
    __len__ = index.length
    __iter__ = index.iterate

    as_strided = strided.as_strided
    stride = strided.stride
    storage_offset = strided.storage_offset
    data_ptr = strided.data_ptr
    is_contiguous = strided.is_contiguous
    resize_ = strided.resize_
    as_strided_ = inplace_view(strided.as_strided)

    conj = complex.conj
    is_complex = complex.is_complex
    real = property(complex.real, copy.assign_part(complex.real))
    imag = property(complex.imag, copy.assign_part(complex.imag))
    mH = property(complex.matrix_adjoint)

    new_empty = create.new_empty
    new_zeros = create.new_zeros
    new_ones = create.new_ones
    new_full = create.new_full
    new_tensor = create.new_tensor

    uniform_ = random.uniform_
    normal_ = random.normal_

    clone = copy.clone
    is_floating_point = copy.is_floating_point
    fill_ = copy.fill_
    zero_ = copy.zero_
    contiguous = copy.contiguous
    to = copy.to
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

    item = export.item
    tolist = export.tolist
    numpy = export.numpy
    __array__ = export.to_array
    __array_wrap__ = export.from_array
    __int__ = export.to_int
    __float__ = export.to_float
    __complex__ = export.to_complex
    __index__ = export.to_index
    __format__ = export.to_text
    __reduce_ex__ = export.reduce
    __setstate__ = export.restore

    add = arithmetic.add
    sub = arithmetic.sub
    mul = arithmetic.mul
    div = arithmetic.div
    positive = arithmetic.positive
    add_ = arithmetic.add_
    sub_ = arithmetic.sub_
    mul_ = arithmetic.mul_
    div_ = arithmetic.div_
    neg, neg_ = arithmetic.neg, inplace(arithmetic.neg)
    floor_divide, floor_divide_ = arithmetic.floor_divide, inplace(arithmetic.floor_divide)
    remainder, remainder_ = arithmetic.remainder, inplace(arithmetic.remainder)
    pow, pow_ = arithmetic.pow, inplace(arithmetic.pow)
    sgn, sgn_ = arithmetic.sgn, inplace(arithmetic.sgn)
    abs, abs_ = arithmetic.abs, inplace(arithmetic.abs)
    __neg__ = arithmetic.neg
    __pos__ = arithmetic.positive
    __abs__ = arithmetic.abs
    __add__, __radd__, __iadd__ = infix(arithmetic.add), reflected(arithmetic.add), infix(add_)
    __sub__, __rsub__, __isub__ = infix(arithmetic.sub), reflected(arithmetic.sub), infix(sub_)
    __mul__, __rmul__, __imul__ = infix(arithmetic.mul), reflected(arithmetic.mul), infix(mul_)
    __truediv__, __rtruediv__, __itruediv__ = infix(arithmetic.div), reflected(arithmetic.div), infix(div_)
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        infix(arithmetic.floor_divide),
        reflected(arithmetic.floor_divide),
        infix(floor_divide_),
    )
    __mod__, __rmod__, __imod__ = infix(arithmetic.remainder), reflected(arithmetic.remainder), infix(remainder_)
    __pow__, __rpow__, __ipow__ = infix(arithmetic.pow), reflected(arithmetic.pow), infix(pow_)

    exp, exp_ = elementary.exp, inplace(elementary.exp)
    log, log_ = elementary.log, inplace(elementary.log)
    sqrt, sqrt_ = elementary.sqrt, inplace(elementary.sqrt)
    sin, sin_ = elementary.sin, inplace(elementary.sin)
    cos, cos_ = elementary.cos, inplace(elementary.cos)
    tanh, tanh_ = elementary.tanh, inplace(elementary.tanh)

    bitwise_and, bitwise_and_ = logic.bitwise_and, inplace(logic.bitwise_and)
    bitwise_or, bitwise_or_ = logic.bitwise_or, inplace(logic.bitwise_or)
    bitwise_xor, bitwise_xor_ = logic.bitwise_xor, inplace(logic.bitwise_xor)
    bitwise_not, bitwise_not_ = logic.bitwise_not, inplace(logic.bitwise_not)
    bitwise_left_shift, bitwise_left_shift_ = logic.bitwise_left_shift, inplace(logic.bitwise_left_shift)
    bitwise_right_shift, bitwise_right_shift_ = logic.bitwise_right_shift, inplace(logic.bitwise_right_shift)
    logical_and, logical_and_ = logic.logical_and, inplace(logic.logical_and)
    logical_or, logical_or_ = logic.logical_or, inplace(logic.logical_or)
    logical_xor, logical_xor_ = logic.logical_xor, inplace(logic.logical_xor)
    logical_not, logical_not_ = logic.logical_not, inplace(logic.logical_not)
    __invert__ = logic.bitwise_not
    __and__, __rand__, __iand__ = infix(logic.bitwise_and), reflected(logic.bitwise_and), infix(bitwise_and_)
    __or__, __ror__, __ior__ = infix(logic.bitwise_or), reflected(logic.bitwise_or), infix(bitwise_or_)
    __xor__, __rxor__, __ixor__ = infix(logic.bitwise_xor), reflected(logic.bitwise_xor), infix(bitwise_xor_)
    __lshift__, __rlshift__, __ilshift__ = (
        infix(logic.bitwise_left_shift),
        reflected(logic.bitwise_left_shift),
        infix(bitwise_left_shift_),
    )
    __rshift__, __rrshift__, __irshift__ = (
        infix(logic.bitwise_right_shift),
        reflected(logic.bitwise_right_shift),
        infix(bitwise_right_shift_),
    )

    equal = compare.equal
    isclose = compare.isclose
    allclose = compare.allclose
    maximum = compare.maximum
    minimum = compare.minimum
    eq, eq_ = compare.eq, inplace(compare.eq)
    ne, ne_ = compare.ne, inplace(compare.ne)
    lt, lt_ = compare.lt, inplace(compare.lt)
    le, le_ = compare.le, inplace(compare.le)
    gt, gt_ = compare.gt, inplace(compare.gt)
    ge, ge_ = compare.ge, inplace(compare.ge)
    masked_fill, masked_fill_ = compare.masked_fill, inplace(compare.masked_fill)
    where = compare.where_method
    __contains__ = compare.contains
    __eq__ = infix(compare.eq)  # type: ignore[assignment]
    __ne__ = infix(compare.ne)  # type: ignore[assignment]
    __lt__ = infix(compare.lt)
    __le__ = infix(compare.le)
    __gt__ = infix(compare.gt)
    __ge__ = infix(compare.ge)

    sum = reduce.sum
    mean = reduce.mean
    any = reduce.any
    all = reduce.all
    sum_to_size = reduce.sum_to_size

    amax = extremes.amax
    amin = extremes.amin
    argmax = extremes.argmax
    argmin = extremes.argmin
    max = extremes.max
    min = extremes.min

    __matmul__, __rmatmul__ = infix(matmul.matmul), reflected(matmul.matmul)  # type: ignore[arg-type]
    matmul = matmul.matmul


for _name, _method in vars(Methods).items():
    if _name not in ("__module__", "__doc__", "__dict__", "__weakref__", "__hash__", "__annotations__"):
        setattr(Tensor, _name, _method)
Tensor.__new__ = staticmethod(create.construct)  # type: ignore[method-assign]
