"""Writes `rushlight/kernels/coefficients.py`. Run it with mpmath installed: python tools/fit_polynomials.py

Each fit is the shortest that meets its tolerance, with a nearly minimax weighted error. Then a polynomial's
coefficients are rounded one at a time, and those that remain make up for each rounding. A ratio's are just rounded:
making up for that could bring in a pole beside a zero.
"""

from __future__ import annotations

import decimal
import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf

mp.dps = decimal.getcontext().prec = 60  # the linear algebra is done in Decimal, which is ten times as fast
TARGET = Path(__file__).parents[1] / "src/rushlight/kernels/coefficients.py"
POINTS, LONGEST = 160, 30
HEADER = '''"""Polynomials p and ratios r, by the bytes of the result. tools/fit_polynomials.py writes this file."""

Polynomial = tuple[float, ...]  # with the constant first
Ratio = tuple[Polynomial, Polynomial]'''
Function = Callable[[mpf], mpf]


class Fit(NamedTuple):
    """`weight` turns an error of the polynomial into the result's relative error. `tolerance` is in roundings."""

    meaning: str
    function: Function
    start: float
    stop: float
    weight: Function
    tolerance: float = 0.1
    sizes: tuple[int, ...] = (4, 8)


def odd(name: str, function: Function, stop: float, tolerance: float = 0.1) -> Fit:
    """A function that starts as x does."""
    return Fit(
        f"{name}(x) = x + x**3 p(x**2)", lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, 0, stop**2,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)), tolerance,
    )  # fmt: skip


def exp_rest(x: mpf) -> mpf:
    return (mp.expm1(x) - x) / x**2


def atanh_rest(z: mpf) -> mpf:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def erfcx(x: mpf) -> mpf:
    return mp.exp(x * x) * mp.erfc(x)


def erfinv_ratio(w: mpf) -> mpf:
    """`erfinv(y) / y`, where `w = -log(1 - y**2)`."""
    y = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(y) / y


def lgamma_divisor(x: mpf) -> mpf:
    return (x - 1) * (x - 2) / mp.loggamma(x)


def relative(meaning: str, function: Function, start: float, stop: float, tolerance: float = 0.1) -> Fit:
    return Fit(meaning, function, start, stop, lambda x: 1 / function(x), tolerance)


# These are evaluated in the precision of the result.
POLYNOMIALS = {
    "EXP": Fit("exp(x) = 1 + x + x**2 p(x)", exp_rest, -0.3467, 0.3467, lambda x: x * x / mp.exp(x)),
    "EXPM1": Fit("expm1(x) = x + x**2 p(x)", exp_rest, -0.3467, 0.3467, lambda x: x * x / mp.expm1(x), 0.05),
    "EXP2": Fit("2**x = 1 + x p(x)", lambda x: (2**x - 1) / x, -0.5, 0.5, lambda x: x / 2**x, 0.2),
    "LOG": Fit(
        "log1p(x) = x - x**2 / 2 + x**3 p(x)", lambda x: (mp.log1p(x) - x + x * x / 2) / x**3, -0.293, 0.4143,
        lambda x: x**3 / mp.log1p(x), 0.12, (4,),
    ),
    "ATANH": Fit("2 atanh(x) = 2 x + x**3 p(x**2)", atanh_rest, 0, 0.02944, lambda z: z / 2, sizes=(8,)),
    "LONG_ATANH": Fit(
        "2 atanh(x) = 2 x + 2 x**3 / 3 + x**5 p(x**2)", lambda z: (atanh_rest(z) - mpf(2) / 3) / z, 0, 0.02944,
        lambda z: z * z / 2, 1e-4,
    ),
    "TANH": odd("tanh", mp.tanh, 1, 0.05),
    "SIN": odd("sin", mp.sin, 0.8),
    "COS": Fit(
        "cos(x) = 1 - x**2 / 2 + x**4 p(x**2)", lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, 0, 0.64,
        lambda z: z * z / mp.cos(mp.sqrt(z)),
    ),
    "ARCSIN": odd("arcsin", mp.asin, 0.5, 0.05),
    "ARCTAN": odd("arctan", mp.atan, 0.5),
    "NORMAL_TAIL": Fit(  # what counts is the absolute error, of the tail and of x times it
        "ndtr(-x) = 2**(x p(x) - 1)", lambda x: (mp.log(mp.ncdf(-x), 2) + 1) / x, 0, 6,
        lambda x: x * mp.ncdf(-x) * mp.ln2 * max(1, x), 0.5, (4,),
    ),
    "ERF_NEAR": Fit(
        "erf(x) = x + x p(x**2)", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 1, lambda z: mpf(1), sizes=(8,)
    ),
}  # fmt: skip

# These are evaluated in float64 whatever the precision of the result.
RATIOS = {
    "ERF": relative("erf(x) = x r(x**2)", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z), 0, 16, 0.4)._replace(sizes=(4,)),
    "ERF_FAR": Fit("erf(x) = 1 - exp(-x**2) r(x)", erfcx, 1, 6, lambda x: mp.exp(-x * x), sizes=(8,)),
    "ERFCX": Fit(
        "erfcx(x) = (1 / 2) / (1 / 2 + x (sqrt(pi) / 2 - r(x)))",
        lambda x: (mp.sqrt(mp.pi) - (1 / erfcx(x) - 1) / x) / 2, 0, math.inf, lambda x: 2 * x * erfcx(x),
    ),
    "ERFINV_CENTRE": Fit(
        "erfinv(y) / y = sqrt(pi) / 2 + w r(w), where w = -log(1 - y**2)",
        lambda w: (erfinv_ratio(w) - mp.sqrt(mp.pi) / 2) / w, 0, 6.25, lambda w: w / erfinv_ratio(w), sizes=(8,),
    ),
    "ERFINV_DIRECT": relative(
        "erfinv(y) / y = r(1 - y**2)", lambda q: erfinv_ratio(-mp.log(q)), 0.00195, 1, 0.03
    )._replace(sizes=(4,)),
    "ERFINV_TAIL": Fit(
        "erfinv(1 - exp(-s**2)) = s - r(s)", lambda s: s - mp.findroot(lambda x: mp.log(mp.erfc(x)) + s * s, s),
        2.63, 27.3, lambda s: 1 / s,
    ),
    "LGAMMA": Fit(
        "lgamma(x) = (x - 1) (x - 2) / (5 / 4 + x / 2 + r(x))", lambda x: lgamma_divisor(x) - 1.25 - x / 2, 0.5, 10,
        lambda x: 1 / lgamma_divisor(x),
    ),
    "DIGAMMA": relative(
        "digamma(x) = (x - its zero) r(x) / x", lambda x: x * mp.digamma(x) / (x - mp.findroot(mp.digamma, 1.5)), 0, 10
    ),
    "TRIGAMMA": Fit(
        "trigamma(x + 1) = 1 / (x + 1 / 2 + r(x))", lambda x: 1 / mp.psi(1, x + 1) - x - 0.5, 0, math.inf,
        lambda x: mp.psi(1, x + 1) ** 2 / mp.psi(1, x),
    ),
}  # fmt: skip


def nearly_minimax(basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Lawson's iteration: least squares, with ever more emphasis on the points that are furthest off."""
    emphasis = np.ones(len(target))
    for _ in range(30):
        solution = np.linalg.lstsq(basis * emphasis[:, None] ** 0.5, target * emphasis**0.5)[0]
        emphasis *= abs(basis @ solution - target) + 1e-300
        emphasis = emphasis / emphasis.max() + 1e-9
    return solution


def decimals(numbers: Iterable[mpf | float]) -> np.ndarray:
    return np.array([Decimal(each if isinstance(each, float) else str(each)) for each in numbers])


def solve(columns: Sequence[np.ndarray], target: np.ndarray, dtype: np.dtype | None = None) -> list[Decimal]:
    """The multiples of the columns that come closest to the target, among the numbers of a dtype if given."""
    basis: list[np.ndarray] = []  # Gram-Schmidt from the last column, so that it serves whichever are left
    for column in reversed(columns):
        for unit in basis:
            column = column - unit * (unit @ column)
        basis.append(column / (column @ column).sqrt())
    coefficients: list[Decimal] = []
    for column in columns:
        rest = target - sum(unit * (unit @ target) for unit in basis)
        nudge = Decimal(nearly_minimax(np.array(basis, float).T, rest.astype(float))[-1])
        unit = basis.pop()
        best = (unit @ target + nudge) / (unit @ column)
        coefficients.append(best if dtype is None else Decimal(float(dtype.type(best))))
        target = target - column * coefficients[-1]
    return coefficients


def shortest(fit: Fit, size: int, is_ratio: bool) -> tuple[list[float], list[float]]:
    """The numerator and the denominator."""
    places = [(1 - mp.cospi((i + mpf(0.5)) / POINTS)) / 2 for i in range(POINTS)]
    points = [fit.start + (2 * t / (1 - t) if fit.stop == math.inf else (fit.stop - fit.start) * t) for t in places]
    x, y = decimals(points), decimals(map(fit.function, points))
    weights = abs(decimals(map(fit.weight, points))) * 2 ** (int(np.finfo(f"f{size}").nmant) + 1)
    below = x**0
    for count in range(2, LONGEST + 1):
        terms = count // 2 if is_ratio else count
        for _ in range(3 if is_ratio else 1):  # p - y q is linear, and the last q turns it into the error of p / q
            scale = weights / abs(below)
            columns = [scale * x**k for k in range(terms)] + [-scale * y * x ** (k + 1) for k in range(count - terms)]
            solution = solve(columns, scale * y)
            above, below = np.polyval(solution[:terms][::-1], x), np.polyval([1, *solution[terms:]][::-1], x)
        if (error := abs((above / below - y) * weights).max()) < fit.tolerance and (below * below[0]).min() > 0:
            rounded = list(map(float, solution if is_ratio else solve(columns, scale * y, np.dtype(f"f{size}"))))
            return rounded[:terms], [1.0, *rounded[terms:]]
    raise ArithmeticError(f"{fit.meaning}: {LONGEST} terms are off by {error:.2g} roundings; narrow the interval")


def spelled(numbers: Sequence[float], indent: int) -> list[str]:
    text, margin = " ".join(f"{each!r}," for each in numbers), " " * indent
    return textwrap.wrap(text, 120, initial_indent=margin, subsequent_indent=margin)


def main() -> None:
    lines = [HEADER]
    for name, fit in (POLYNOMIALS | RATIOS).items():
        is_ratio = name in RATIOS
        lines += ["", f"# {fit.meaning}. Fitted on [{fit.start:.4g}, {fit.stop:.4g}]."]
        lines.append(f"{name}: dict[int, {'Ratio' if is_ratio else 'Polynomial'}] = {{")
        for size in fit.sizes:
            numerator, denominator = shortest(fit, size, is_ratio)
            print(f"{name} in {size} bytes: {len(numerator)} / {len(denominator)} terms")
            if is_ratio:
                lines += [f"    {size}: ((", *spelled(numerator, 8), "    ), (", *spelled(denominator, 8), "    )),"]
            else:
                lines += [f"    {size}: (", *spelled(numerator, 8), "    ),"]
        lines.append("}  # fmt: skip")
    TARGET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
