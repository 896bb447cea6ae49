"""Elementwise operators."""

from ..core.forms import inplace
from ..ops import arithmetic, compare, complex, copy, elementary, logic
from ..ops.pointwise import infix, reflected


class PointwiseMethods:
    conj = complex.conj
    is_complex = complex.is_complex
    real = property(complex.real, copy.assign_part(complex.real))
    imag = property(complex.imag, copy.assign_part(complex.imag))
    adjoint = complex.adjoint
    mH = property(complex.adjoint)
    H = property(complex.conjugate_transpose)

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
