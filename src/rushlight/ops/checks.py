"""Checks on values. They are primitives, so that they work under vmap, and pass on the meta device."""

from __future__ import annotations

from typing import Literal

from ..core.dispatch import bind
from ..core.primitive import OPAQUE, primitive
from ..core.shapes import same
from ..core.tensor import Array, Tensor

Ends = Literal["[]", "[)", "(]"]


@primitive(OPAQUE, shape=same, widen=True)
def check_interval_p(x: Array, name: str, low: float, high: float, ends: Ends, wanted: str) -> Array:
    inside = (x >= low if ends[0] == "[" else x > low) & (x <= high if ends[1] == "]" else x < high)
    if not inside.all():
        raise RuntimeError(f"{name}: got {x[~inside].flat[0]}; pass {wanted}")
    return x


def require_between(name: str, x: Tensor, low: float, high: float, ends: Ends, wanted: str) -> None:
    """Refuse a tensor with an element outside an interval."""
    bind(check_interval_p, x, name, low, high, ends, wanted)
