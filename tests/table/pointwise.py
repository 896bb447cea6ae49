import operator

import numpy as np
import scipy.special

from . import B, C, F, N, exempt, kw, row

ANY = [F(2, 3)], [F()], [C(3)]
REAL = ANY[:2]
POSITIVE, WITHIN_ONE, PROBABILITY = F(2, 3, low=0.5), F(2, 3, low=-0.9, high=0.9), F(2, 3, low=0.05, high=0.95)
NOT_FINITE = np.array([1.5, np.nan, np.inf, -np.inf])
PAIRS = [F(2, 3), F(3)], [F(2, 3), 1.5], [F(), F()]
COMPLEX_PAIRS = *PAIRS, [C(2, 3), C(3)], [C(3), F(3)]
INTEGER_PAIRS = [N(2, 3), N(3, low=1)], [N(4), 2]


def div(x, y, rounding_mode=None):
    return {None: np.asarray, "floor": np.floor, "trunc": np.trunc}[rounding_mode](x / y)


row("add", lambda x, y, alpha=1: x + alpha * y, *COMPLEX_PAIRS, *INTEGER_PAIRS, [F(3), F(3), kw(alpha=2.5)])
row("sub", lambda x, y, alpha=1: x - alpha * y, *COMPLEX_PAIRS, *INTEGER_PAIRS, [F(3), F(3), kw(alpha=2.5)])
row("mul", np.multiply, *COMPLEX_PAIRS, *INTEGER_PAIRS)
row("div", div, *COMPLEX_PAIRS, [F(4), F(4), kw(rounding_mode="floor")], [F(4), F(4), kw(rounding_mode="trunc")])
row("floor_divide", np.floor_divide, *PAIRS, *INTEGER_PAIRS)
row("remainder", np.remainder, *PAIRS, *INTEGER_PAIRS)
row("pow", np.power, [POSITIVE, F(3)], [F(3), 2], [2.0, F(3)], [C(3), C(3)], *INTEGER_PAIRS)
row("pow", np.power, *[[POSITIVE, exponent] for exponent in (3, 0.5, -0.5, -1, 0, 1.5)])
row("neg", np.negative, *ANY)
row("positive", np.positive, *ANY)
row("abs", np.abs, *ANY)
row("sgn", np.sign, *ANY)
row("sign", np.sign, *REAL, [N(4, low=-2)])
row("rsub", lambda x, y, alpha=1: y - alpha * x, *COMPLEX_PAIRS, [F(3), F(3), kw(alpha=2.5)])
row("fmod", np.fmod, *PAIRS, [N(5, low=-5), N(5, low=1)])
row("copysign", np.copysign, *PAIRS)
row("heaviside", np.heaviside, [F(2, 3), F(3)])
for name in "gcd", "lcm":
    row(name, getattr(np, name), [N(2, 3, low=-20, high=20), N(3, high=20)])

row("float_power", np.float_power, [POSITIVE, F(3)], [F(3), 2], [2.0, F(3)], [C(3), C(3)])
row("square", np.square, *ANY, [N(3)])
row("reciprocal", np.reciprocal, *ANY)
row("rsqrt", lambda x: x**-0.5, [POSITIVE], [C(3)])

TRIPLES = [F(2, 3), F(3), F(2, 1)], [F(), F(), F()], [C(3), C(3), C(3)]
row("lerp", lambda x, y, weight: x + weight * (y - x), *TRIPLES, [F(3), F(3), 0.1], [F(3), F(3), 0.9])
row("addcmul", lambda x, y, z, value=1: x + value * y * z, *TRIPLES, [F(3), F(3), F(3), kw(value=0.5)], [N(3)] * 3)
row("addcdiv", lambda x, y, z, value=1: x + value * y / z, *TRIPLES, [F(3), F(3), F(3), kw(value=-2)])

for name in "exp", "exp2", "expm1", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh":
    row(name, getattr(np, name), *ANY)
for name in "log", "log2", "log10", "log1p", "sqrt":
    row(name, getattr(np, name), [POSITIVE], [C(3)])
for name in "asin", "acos", "atanh":
    row(name, getattr(np, name), [WITHIN_ONE], [C(3)])
row("acosh", np.acosh, [F(2, 3, low=1.1)], [C(6)])
row("sinc", np.sinc, *ANY, [np.array([0, 1e-9, 0.005])])
for name in "deg2rad", "rad2deg", "floor", "ceil", "trunc", "signbit":
    row(name, getattr(np, name), *REAL)
for name in "atan2", "hypot", "logaddexp", "logaddexp2", "fmax", "fmin", "nextafter":
    row(name, getattr(np, name), [F(2, 3), F(3)], [F(), F()])
row("sigmoid", lambda x: 1 / (1 + np.exp(-x)), *ANY)
row("logit", lambda x, eps=0: scipy.special.logit(x.clip(eps, 1 - eps)), [PROBABILITY], [F(8, low=-0.5, high=1.5), 0.1])
row("xlogy", scipy.special.xlogy, [F(2, 3), POSITIVE], [F(3), 1.5], [1.5, POSITIVE], [np.zeros((2, 3)), POSITIVE])
row("erf", scipy.special.erf, *REAL)
row("erfc", scipy.special.erfc, *REAL)
row("erfinv", scipy.special.erfinv, [WITHIN_ONE])

row("round", np.round, *REAL, [F(5), kw(decimals=1)], [F(5, high=500), kw(decimals=-2)], [N(3)])
row("frac", lambda x: np.modf(x)[0], *REAL)
row("frexp", np.frexp, *REAL)
row("ldexp", lambda x, y: x * 2.0**y, [F(2, 3), N(3, low=-3)], [F(2, 3), F(3)], [C(3), N(3)])

row("clamp", np.clip, [F(8), -1, 1], [F(8), None, 0.5], [F(8), 1, -1], [F(4, 3), F(3), F(4, 1)], [N(8), 1, 3])
row("clamp_min", np.maximum, *PAIRS)
row("clamp_max", np.minimum, *PAIRS)
row("nan_to_num", np.nan_to_num, *ANY, [NOT_FINITE, kw(nan=1, posinf=2, neginf=3)], [N(3)])
row("isposinf", np.isposinf, [NOT_FINITE], [N(3)])
row("isneginf", np.isneginf, [NOT_FINITE], [N(3)])

for name in "eq", "ne", "lt", "le", "gt", "ge":
    row(name, getattr(operator, name), *PAIRS, *INTEGER_PAIRS)
row("maximum", np.maximum, [F(2, 3), F(3)])
row("minimum", np.minimum, [F(2, 3), F(3)])
row("isclose", np.isclose, [F(5), F(5), 0.5, 0.5])
row("allclose", np.allclose, [F(5), F(5), 0.5, 9.0], [F(5), F(5)], vmap=False)
row("equal", np.array_equal, [F(3), F(3)], [np.ones(2), np.ones(2)], vmap=False)
row("where", np.where, [B(2, 3), F(2, 3), F(3)], [B(3), C(3), 1.0])
row("Tensor.where", lambda x, mask, y: np.where(mask, x, y), [F(2, 3), B(3), F(2, 1)])
row("masked_fill", lambda x, mask, value: np.where(mask, value, x), [F(2, 3), B(3), 1.5], [F(2, 3), B(2, 3), F()])

for name in "and", "or", "xor":
    row(f"bitwise_{name}", getattr(np, f"bitwise_{name}"), *INTEGER_PAIRS, [B(3), B(3)])
    row(f"logical_{name}", getattr(np, f"logical_{name}"), [B(2, 3), B(3)], [N(4, high=2), N(4, high=2)])
row("bitwise_not", np.invert, [N(3)], [B(3)])
row("logical_not", np.logical_not, [N(5, high=2)], [B(3)])
row("bitwise_left_shift", np.left_shift, *INTEGER_PAIRS)
row("bitwise_right_shift", np.right_shift, *INTEGER_PAIRS)

row("real", np.real, *ANY)
row("imag", np.imag, [C(2, 3)])
row("conj", np.conj, *ANY)
row("view_as_real", lambda z: np.stack([z.real, z.imag], -1), [C(2, 3)])
row("view_as_complex", lambda x: x[..., 0] + 1j * x[..., 1], [F(3, 2)])
row("conj_physical", np.conj, *ANY)
row("resolve_conj", np.asarray, *ANY)
row("resolve_neg", np.asarray, *ANY)
row("angle", np.angle, *ANY)
row("isreal", np.isreal, *ANY, [np.array([1, 1j])])
row("complex", lambda x, y: x + 1j * y, [F(2, 3), F(3)])
row("polar", lambda radius, angle: radius * np.exp(1j * angle), [POSITIVE, F(3)])
exempt("is_conj is_neg")

for name, sample in ("apply_", [F(2, 3)]), ("map_", [F(2, 3), F(3)]), ("map2_", [N(2), N(), N(2)]):
    row(
        f"Tensor.{name}", lambda *xs: 2 * sum(xs), sample, order=0, vmap=False,
        call=lambda x, *others, name=name: getattr(x.clone(), name)(*others, lambda *numbers: 2 * sum(numbers)),
    )  # fmt: skip


def on_grid(x, scale, zero_point, lowest, highest):
    return (np.clip(np.rint(x / scale) + zero_point, lowest, highest) - zero_point) * scale


row("fake_quantize_per_tensor_affine", on_grid, [F(2, 5), 0.25, 3, 0, 7], order=0)
row(
    "fake_quantize_per_channel_affine", lambda x, s, z, axis, *ends: on_grid(x, s[:, None], z[:, None], *ends),
    [F(2, 5), np.float32([0.25, 0.5]), np.int32([3, 0]), 0, 0, 7], order=0,
)  # fmt: skip
