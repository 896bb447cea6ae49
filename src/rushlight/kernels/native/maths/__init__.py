"""NumPy's elementary functions on a kernel's values, in float32 and float64.

They are off by less than one unit in the last place, except that logaddexp and logaddexp2 follow NumPy's formula.
NaN, infinities, signed zeros and subnormal numbers are treated as in C. A lane's result depends on no other lane.
"""

from __future__ import annotations

from collections.abc import Callable

from ..code import Value
from .algebraic import fmod, hypot
from .exponential import cosh, exp, exp2, expm1, sinh, tanh
from .floats import polynomial
from .logarithmic import arccosh, arcsinh, arctanh, log, log1p, log2, log10, logaddexp, logaddexp2, power
from .trigonometric import arccos, arcsin, arctan, arctan2, cos, sin, tan

__all__ = ["FUNCTIONS", "polynomial"]

# By the name of NumPy's ufunc. The operands must be alike in dtype and lanes.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    function.__name__: function
    for function in (
        exp, exp2, expm1, log, log2, log10, log1p, sin, cos, tan, arcsin, arccos, arctan, arctan2, sinh, cosh, tanh,
        arcsinh, arccosh, arctanh, power, hypot, logaddexp, logaddexp2, fmod,
    )
}  # fmt: skip
