import operator

import numpy as np

from . import B, C, F, N, kw, row

ANY = [F(2, 3)], [F()], [C(3)]
POSITIVE = F(2, 3, low=0.5)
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
row("neg", np.negative, *ANY)
row("positive", np.positive, *ANY)
row("abs", np.abs, *ANY)
row("sgn", np.sign, *ANY)

for name in "exp", "sin", "cos", "tanh":
    row(name, getattr(np, name), *ANY)
for name in "log", "sqrt":
    row(name, getattr(np, name), [POSITIVE], [C(3)])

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
