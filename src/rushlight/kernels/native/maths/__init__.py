"""Vector maths in float32 and float64, under the names of the NumPy ufuncs that they stand in for."""

from __future__ import annotations

from collections.abc import Callable

from ..code import Value

FUNCTIONS: dict[str, Callable[..., Value]] = {}
