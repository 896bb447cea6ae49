"""Writes `rushlight/kernels/coefficients.py`. Run it with mpmath installed: python tools/fit_polynomials.py

Each polynomial is the shortest that meets its tolerance, with a nearly minimax weighted error. Its coefficients are
rounded one at a time, and those that remain make up for each rounding.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf

mp.dps = 60
TARGET = Path(__file__).parents[1] / "src/rushlight/kernels/coefficients.py"
POINTS = 160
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


FITS = {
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
    "TANH": odd("tanh", mp.tanh, 0.9),
    "SIN": odd("sin", mp.sin, 0.8),
    "COS": Fit(
        "cos(x) = 1 - x**2 / 2 + x**4 p(x**2)", lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, 0, 0.64,
        lambda z: z * z / mp.cos(mp.sqrt(z)),
    ),
    "ARCSIN": odd("arcsin", mp.asin, 0.5, 0.05),
    "ARCTAN": odd("arctan", mp.atan, 0.5),
}  # fmt: skip


def nearly_minimax(basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Lawson's iteration: least squares, with ever more emphasis on the points that are furthest off."""
    emphasis = np.ones(len(target))
    for _ in range(30):
        solution = np.linalg.lstsq(basis * emphasis[:, None] ** 0.5, target * emphasis**0.5)[0]
        emphasis *= abs(basis @ solution - target) + 1e-300
        emphasis = emphasis / emphasis.max() + 1e-9
    return solution


def shortest(fit: Fit, size: int) -> tuple[list[float], float]:
    """The coefficients, and their worst error in roundings."""
    dtype = np.dtype(f"f{size}")
    places = [(1 - mp.cospi((i + mpf(0.5)) / POINTS)) / 2 for i in range(POINTS)]
    x = np.array([fit.start + (mpf(fit.stop) - fit.start) * place for place in places])
    weights = np.array([abs(fit.weight(each)) for each in x]) * 2 / float(np.finfo(dtype).eps)
    target = np.array([fit.function(each) for each in x]) * weights
    columns = np.stack([weights * x**power for power in range(40)], axis=1)

    def solve(columns: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, float]:
        """In float64. Refining against exact residuals supplies the digits that it lacks."""
        q, r = np.linalg.qr(columns.astype(float))
        solution = np.full(len(r), mpf(0))
        for _ in range(3):
            solution = solution + np.linalg.solve(r, q.T @ (rest - columns @ solution).astype(float))
        solution = solution + np.linalg.solve(r, nearly_minimax(q, (rest - columns @ solution).astype(float)))
        return solution, float(abs(rest - columns @ solution).max())

    count = next(count for count in range(2, 40) if solve(columns[:, :count], target)[1] < fit.tolerance)
    coefficients: list[float] = []
    for power in range(count):
        coefficients.append(float(dtype.type(solve(columns[:, power:count], target)[0][0])))
        target = target - columns[:, power] * coefficients[-1]
    return coefficients, float(abs(target).max())


def main() -> None:
    lines = [
        '"""Polynomials, by the bytes of a float and with the constant first. tools/fit_polynomials.py writes this."""'
    ]
    for name, fit in FITS.items():
        lines += ["", f"# {fit.meaning}, for p on [{fit.start:.4g}, {fit.stop:.4g}]"]
        lines.append(f"{name}: dict[int, tuple[float, ...]] = {{")
        for size in fit.sizes:
            coefficients, error = shortest(fit, size)
            print(f"{name} in {size} bytes: {len(coefficients)} terms, off by {error:.2g} roundings")
            numbers = " ".join(f"{each!r}," for each in coefficients)
            lines += [
                f"    {size}: (",
                *textwrap.wrap(numbers, 120, initial_indent=" " * 8, subsequent_indent=" " * 8),
                "    ),",
            ]
        lines.append("}  # fmt: skip")
    TARGET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
