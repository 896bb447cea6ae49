"""Elementwise operators."""

from typing import TYPE_CHECKING

import rushlight

from ..core.forms import factor_first, inplace
from ..core.tensor import Tensor
from ..ops import arithmetic, compare, complex, copy, logic, power
from ._deferred import DeferredOperators
from ._property import typed_property
from .infix import infix, infix_map, reflected

if TYPE_CHECKING:
    from ..ops import callbacks, elementary, fused, gamma, rounding, trigonometry
    from ..ops import clamp as bounds
    from ..ops import erf as error_function
else:
    callbacks, elementary, fused, gamma, rounding, trigonometry, bounds, error_function = map(
        DeferredOperators, ("callbacks", "elementary", "fused", "gamma", "rounding", "trigonometry", "clamp", "erf")
    )


def polygamma(input: Tensor, n: int) -> Tensor:
    """The `n`-th derivative of `digamma`. The function takes the two in the other order."""
    return rushlight.polygamma(n, input)


class PointwiseMethods:
    conj = complex.conj
    conj_physical, conj_physical_ = complex.conj_physical, complex.conj_physical_
    is_conj = complex.is_conj
    is_neg = complex.is_neg
    resolve_conj = complex.resolve_conj
    resolve_neg = complex.resolve_neg
    angle = complex.angle
    isreal = complex.isreal
    is_complex = complex.is_complex
    real = typed_property(complex.real, copy.assign_part(complex.real))
    imag = typed_property(complex.imag, copy.assign_part(complex.imag))
    adjoint = complex.adjoint
    mH = typed_property(complex.adjoint)
    H = typed_property(complex.conjugate_transpose)

    add = arithmetic.add
    sub = arithmetic.sub
    mul = arithmetic.mul
    div = arithmetic.div
    positive = arithmetic.positive
    add_ = arithmetic.add_
    sub_ = arithmetic.sub_
    mul_ = arithmetic.mul_
    div_ = arithmetic.div_
    neg, neg_ = arithmetic.neg, arithmetic.neg_
    floor_divide, floor_divide_ = arithmetic.floor_divide, inplace(arithmetic.floor_divide)
    remainder, remainder_ = arithmetic.remainder, inplace(arithmetic.remainder)
    fmod, fmod_ = arithmetic.fmod, inplace(arithmetic.fmod)
    gcd, gcd_ = arithmetic.gcd, arithmetic.gcd_
    lcm, lcm_ = arithmetic.lcm, arithmetic.lcm_
    sign, sign_ = arithmetic.sign, inplace(arithmetic.sign)
    copysign, copysign_ = arithmetic.copysign, inplace(arithmetic.copysign)
    heaviside, heaviside_ = arithmetic.heaviside, inplace(arithmetic.heaviside)
    sgn, sgn_ = arithmetic.sgn, inplace(arithmetic.sgn)
    abs, abs_ = arithmetic.abs, arithmetic.abs_
    subtract, multiply, divide, true_divide, negative, absolute = sub, mul, div, div, neg, abs
    subtract_, multiply_, divide_, true_divide_, negative_, absolute_ = sub_, mul_, div_, div_, neg_, abs_
    __neg__ = arithmetic.neg
    __pos__ = arithmetic.positive
    __abs__ = arithmetic.abs
    __add__, __radd__ = infix_map(arithmetic.add_p)
    __mul__, __rmul__ = infix_map(arithmetic.mul_p)
    __truediv__, __rtruediv__ = infix_map(arithmetic.div_p)
    __sub__, __rsub__ = infix_map(arithmetic.sub_p)
    __iadd__, __isub__, __imul__, __itruediv__ = infix(add_), infix(sub_), infix(mul_), infix(div_)
    __div__, __rdiv__, __idiv__ = __truediv__, __rtruediv__, __itruediv__
    __floordiv__, __rfloordiv__, __ifloordiv__ = (
        infix(arithmetic.floor_divide),
        reflected(arithmetic.floor_divide),
        infix(floor_divide_),
    )
    __mod__, __rmod__, __imod__ = infix(arithmetic.remainder), reflected(arithmetic.remainder), infix(remainder_)

    pow, pow_ = power.pow, inplace(power.pow)
    float_power, float_power_ = power.float_power, power.float_power_
    square, square_ = power.square, power.square_
    sqrt, sqrt_ = power.sqrt, power.sqrt_
    rsqrt, rsqrt_ = power.rsqrt, power.rsqrt_
    reciprocal, reciprocal_ = power.reciprocal, power.reciprocal_
    hypot, hypot_ = power.hypot, inplace(power.hypot)
    __pow__, __rpow__, __ipow__ = infix(power.pow), reflected(power.pow), infix(pow_)

    apply_, map_, map2_ = callbacks.apply_, callbacks.map_, callbacks.map2_

    lerp, lerp_ = fused.lerp, inplace(fused.lerp)
    addcmul, addcmul_ = fused.addcmul, inplace(factor_first(fused.addcmul, "value", 2))
    addcdiv, addcdiv_ = fused.addcdiv, inplace(factor_first(fused.addcdiv, "value", 2))

    exp, exp_ = elementary.exp, elementary.exp_
    exp2, exp2_ = elementary.exp2, elementary.exp2_
    expm1, expm1_ = elementary.expm1, elementary.expm1_
    log, log_ = elementary.log, elementary.log_
    log2, log2_ = elementary.log2, elementary.log2_
    log10, log10_ = elementary.log10, elementary.log10_
    log1p, log1p_ = elementary.log1p, elementary.log1p_
    sigmoid, sigmoid_ = elementary.sigmoid, elementary.sigmoid_
    logit, logit_ = elementary.logit, elementary.logit_
    xlogy, xlogy_ = elementary.xlogy, elementary.xlogy_
    logaddexp = elementary.logaddexp
    logaddexp2 = elementary.logaddexp2

    sin, sin_ = trigonometry.sin, trigonometry.sin_
    cos, cos_ = trigonometry.cos, trigonometry.cos_
    tan, tan_ = trigonometry.tan, trigonometry.tan_
    asin, asin_ = trigonometry.asin, trigonometry.asin_
    acos, acos_ = trigonometry.acos, trigonometry.acos_
    atan, atan_ = trigonometry.atan, trigonometry.atan_
    atan2, atan2_ = trigonometry.atan2, trigonometry.atan2_
    sinh, sinh_ = trigonometry.sinh, trigonometry.sinh_
    cosh, cosh_ = trigonometry.cosh, trigonometry.cosh_
    tanh, tanh_ = trigonometry.tanh, trigonometry.tanh_
    asinh, asinh_ = trigonometry.asinh, trigonometry.asinh_
    acosh, acosh_ = trigonometry.acosh, trigonometry.acosh_
    atanh, atanh_ = trigonometry.atanh, trigonometry.atanh_
    sinc, sinc_ = trigonometry.sinc, trigonometry.sinc_
    deg2rad, deg2rad_ = trigonometry.deg2rad, trigonometry.deg2rad_
    rad2deg, rad2deg_ = trigonometry.rad2deg, trigonometry.rad2deg_
    arcsin, arccos, arctan, arcsinh, arccosh, arctanh, arctan2 = asin, acos, atan, asinh, acosh, atanh, atan2
    arcsin_, arccos_, arctan_, arctan2_ = asin_, acos_, atan_, atan2_
    arcsinh_, arccosh_, arctanh_ = asinh_, acosh_, atanh_

    floor, floor_ = rounding.floor, rounding.floor_
    ceil, ceil_ = rounding.ceil, rounding.ceil_
    trunc, trunc_ = rounding.trunc, rounding.trunc_
    fix, fix_ = rounding.fix, rounding.fix_
    round, round_ = rounding.round, rounding.round_
    frac, frac_ = rounding.frac, rounding.frac_
    ldexp, ldexp_ = rounding.ldexp, rounding.ldexp_
    nextafter, nextafter_ = rounding.nextafter, inplace(rounding.nextafter)
    frexp = rounding.frexp

    clamp, clamp_ = bounds.clamp, bounds.clamp_
    clamp_min, clamp_min_ = bounds.clamp_min, bounds.clamp_min_
    clamp_max, clamp_max_ = bounds.clamp_max, bounds.clamp_max_
    clip, clip_ = bounds.clip, bounds.clip_
    nan_to_num, nan_to_num_ = bounds.nan_to_num, bounds.nan_to_num_

    erf, erf_ = error_function.erf, error_function.erf_
    erfc, erfc_ = error_function.erfc, error_function.erfc_
    erfinv, erfinv_ = error_function.erfinv, inplace(error_function.erfinv)

    lgamma, lgamma_ = gamma.lgamma, inplace(gamma.lgamma)
    digamma, digamma_ = gamma.digamma, inplace(gamma.digamma)
    mvlgamma, mvlgamma_ = gamma.mvlgamma, inplace(gamma.mvlgamma)
    igamma, igamma_ = gamma.igamma, inplace(gamma.igamma)
    igammac, igammac_ = gamma.igammac, inplace(gamma.igammac)
    i0, i0_ = gamma.i0, gamma.i0_
    polygamma, polygamma_ = polygamma, inplace(polygamma)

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
    __invert__ = logic.invert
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
    fmax = compare.fmax
    fmin = compare.fmin
    isposinf = compare.isposinf
    isneginf = compare.isneginf
    signbit = compare.signbit
    eq, eq_ = compare.eq, inplace(compare.eq)
    ne, ne_ = compare.ne, inplace(compare.ne)
    lt, lt_ = compare.lt, inplace(compare.lt)
    le, le_ = compare.le, inplace(compare.le)
    gt, gt_ = compare.gt, inplace(compare.gt)
    ge, ge_ = compare.ge, inplace(compare.ge)
    greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne
    greater_, greater_equal_, less_, less_equal_, not_equal_ = gt_, ge_, lt_, le_, ne_
    masked_fill, masked_fill_ = compare.masked_fill, inplace(compare.masked_fill)
    where = compare.where_method
    __contains__ = compare.contains
    __eq__ = infix(compare.eq)  # type: ignore[assignment]
    __ne__ = infix(compare.ne)  # type: ignore[assignment]
    __lt__ = infix(compare.lt)
    __le__ = infix(compare.le)
    __gt__ = infix(compare.gt)
    __ge__ = infix(compare.ge)
