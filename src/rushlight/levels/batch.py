"""vmap. The wrapper looks like one example; the tensor inside holds them all, along its first dim."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np

from ..core.dispatch import Ambient, Level, bind, detach, state, write
from ..core.forms import require_writable
from ..core.primitive import DRAW, LOOP, Primitive
from ..core.tensor import Array, Tensor, beside
from ..ops.join import stack
from ..ops.window import retaken

Randomness = Literal["error", "same", "different"]


class Batch(Level[bool]):
    def __init__(self, size: int, randomness: Randomness = "error") -> None:
        super().__init__()
        self.size, self.randomness, self._draws = size, randomness, _Draws(self)

    def __enter__(self) -> Self:
        self._draws.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._draws.__exit__()
        super().__exit__()

    def batch(self, examples: Tensor) -> Tensor:
        """The wrapper for the examples along the first dim of a tensor."""
        data = examples._data
        one = data[0, ...] if self.size else beside(examples, np.empty(data.shape[1:], data.dtype))._data
        return self.box(examples, True, one)

    def unbatch(self, x: Tensor) -> Tensor:
        """All the examples of `x`, along a first dim. If `x` is the same for all, it is repeated."""
        inner, mapped = self.peel(x)
        return inner if mapped else inner.expand(self.size, *inner._data.shape)

    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        self._require_running(primitive.name)
        if primitive.batch == LOOP:
            return self.batch(self._one_by_one(primitive, args))
        if primitive.batch is not None:
            return self.batch(primitive.batch(*[self.unbatch(arg) if isinstance(arg, Tensor) else arg for arg in args]))
        ndim = max([arg._data.ndim for arg in args if isinstance(arg, Tensor)])
        aligned = [self._aligned(arg, ndim) if isinstance(arg, Tensor) else arg for arg in args]
        return self.batch(bind(primitive, *aligned))

    def _one_by_one(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        pairs = list(zip(*self.peel_all(args)))
        results = [bind(primitive, *[x[i] if mapped else x for x, mapped in pairs]) for i in range(self.size)]
        if len(shapes := {result.shape for result in results}) != 1:
            raise RuntimeError(
                f"vmap: {primitive.name} gives {len(shapes)} shapes for {self.size} examples, and they must share one; "
                "use an operator whose shape does not depend on the values, such as nonzero_static"
            )
        return stack(results)

    def _aligned(self, x: Tensor, ndim: int) -> Tensor:
        """The inner tensor, with its mapped dim in front of the `ndim` dims that broadcast."""
        inner, mapped = self.peel(x)
        missing = ndim - x._data.ndim
        return inner.unsqueeze(tuple(range(1, 1 + missing))) if mapped and missing else inner

    def write(self, dest: Tensor, source: Tensor) -> None:
        self._require_running("an in-place operator")
        inner, mapped = self.peel(dest)
        if not mapped:
            raise RuntimeError(
                f"vmap: cannot write a different value for each example into one shared tensor of shape "
                f"{list(dest.shape)}; use the out-of-place operator, or make the tensor from an input with new_zeros"
            )
        write(inner, self._aligned(source, dest._data.ndim))

    def check_write(self, dest: Tensor, name: str) -> None:
        inner = self.peel(dest)[0]
        require_writable(name, inner, distinct_cells=0 not in dest._data.strides)

    def retrace(self, view: Tensor) -> Tensor:
        return retaken(view)

    def detach(self, x: Tensor) -> Tensor:
        return self.batch(detach(self.peel(x)[0]))

    def values(self, x: Tensor, name: str) -> Array:
        self._require_running(name)
        raise RuntimeError(
            f"{name}: under vmap a tensor has a different value for each example, so Python cannot read or branch on "
            "it; use tensor operators such as where"
        )

    def _require_running(self, name: str) -> None:
        if not self.running:
            raise RuntimeError(f"{name}: this tensor escaped from a vmap that has ended; return it from the function")


class _Draws(Ambient):
    """A draw has no operand by which to find the vmap, but must know whether its examples get the same numbers."""

    def __init__(self, level: Batch) -> None:
        self.level, self.rank = level, level.rank - 0.5

    def apply(self, primitive: Primitive, args: Sequence[Any]) -> Tensor:
        if primitive.structure is not DRAW or self.level.randomness == "same":
            return bind(primitive, *args)
        if self.level.randomness == "error":
            raise RuntimeError(
                f'vmap: the function draws random numbers ({primitive.name}); pass randomness="same" or "different"'
            )
        device, shape, *others = args
        return self.level.batch(bind(primitive, device, (self.level.size, *shape), *others))


@contextlib.contextmanager
def draws_outside_vmap() -> Iterator[None]:
    """A block whose draws no vmap sees: they repeat some that were made before it started."""
    ambient = state.ambient
    try:
        state.ambient = tuple([level for level in ambient if not isinstance(level, _Draws)])
        yield
    finally:
        state.ambient = ambient
