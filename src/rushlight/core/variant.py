"""What named, quantized, nested and sparse tensors have in common.

A variant is a level that never ends, between the tape and the transforms. Its layer holds a plain tensor, through which
gradients flow, and the names, scales or structure. It sees every primitive on its tensors, and carries it out or
refuses it. A program that makes no such tensor pays nothing.
"""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import NoReturn, cast

from .dispatch import Level, Payload, detach
from .interception import calling_operator, intercept_all_operators
from .pending import computed
from .tensor import Array, Tensor, repoint

Recipe = tuple[Callable[..., Tensor], tuple[object, ...]]


class Variant(Level[Payload]):
    kind: str
    way_out: str
    is_variant = True
    has_strides = True  # False if the wrapper's array is only a stand-in

    @abc.abstractmethod
    def rebox(self, inner: Tensor, payload: Payload) -> Tensor:
        """Wrap a plain tensor."""

    @abc.abstractmethod
    def describe(self, x: Tensor) -> str:
        """`repr`."""

    @abc.abstractmethod
    def recipe(self, x: Tensor) -> Recipe:
        """A public function and its arguments, from which pickle makes the tensor again."""

    def box(self, inner: Tensor, payload: Payload | None, data: Array | None = None) -> Tensor:
        intercept_all_operators()  # a refusal comes from a primitive, and should name the user's operator
        return super().box(self.require_memory(inner), payload, data)

    def require_memory(self, x: Tensor) -> Tensor:
        if x.is_meta:
            raise NotImplementedError(
                f'{calling_operator()}: a {self.kind} tensor cannot be on "meta"; use the device "cpu"'
            )
        computed(x._data, calling_operator())  # variants work on the arrays themselves
        return x

    def parts(self, x: Tensor) -> tuple[Tensor, Payload]:
        """`peel`, for a tensor that must be of this kind."""
        inner, payload = self.peel(x)
        if payload is None:
            raise RuntimeError(f"{calling_operator()}: needs a {self.kind} tensor, and this one is not")
        return inner, payload

    def wrap_gradient(self, plain: Tensor, payload: Payload) -> Tensor:
        return self.rebox(plain, payload)

    def unwrap_gradient(self, x: Tensor, grad: Tensor) -> Tensor:
        """`unwrap_like`, where this is the outermost layer of the two."""
        self.refuse(" as a gradient", "backward")

    def gradient_at(self, grad: Tensor, payload: Payload) -> Tensor:
        """Of a gradient for all the cells of a tensor, the part that flows to the plain tensor inside it."""
        self.refuse(" as a gradient", "backward")

    def has(self, x: Tensor) -> bool:
        while (trace := x._family.trace) is not None and trace[0] is not self:
            x = trace[1]
        return trace is not None

    def refuse(self, detail: str = "", name: str = "") -> NoReturn:
        raise NotImplementedError(
            f"{name or calling_operator()}: not supported for {self.kind} tensors{detail}; {self.way_out}"
        )

    def require_outside_transforms(self, x: Tensor) -> Tensor:
        if (trace := x._family.trace) is not None and trace[0].rank >= self.rank:
            what = f"from a {trace[0].kind} one" if isinstance(trace[0], Variant) else "inside a transform"
            raise NotImplementedError(
                f"{calling_operator()}: cannot make a {self.kind} tensor {what}; pass a plain one"
            )
        return x

    def retrace(self, view: Tensor) -> Tensor:
        self.refuse(" that a transform writes to")

    def detach(self, x: Tensor) -> Tensor:
        inner, payload = self.parts(x)
        return self.rebox(detach(inner), payload)

    def values(self, x: Tensor, name: str) -> Array:
        self.refuse(name=name)

    def repoint(self, x: Tensor, view: Tensor, name: str) -> None:
        self.check_write(x, name)
        repoint(x, view)


def variant_of(x: Tensor) -> Variant[object] | None:
    trace = x._family.trace
    return cast(Variant[object], trace[0]) if trace is not None and trace[0].is_variant else None


def unwrapped(x: Tensor) -> Tensor:
    """The plain tensor inside any variants. It is the one that requires grad."""
    while (trace := x._family.trace) is not None and trace[0].is_variant:
        x = trace[1]
    return x


def wrap_like(x: Tensor, plain: Tensor) -> Tensor:
    """The reverse of `unwrapped`: a gradient has the names or the structure of its tensor."""
    if (variant := variant_of(x)) is None:
        return plain
    inner, payload = variant.parts(x)
    return variant.wrap_gradient(wrap_like(inner, plain), payload)


def unwrap_like(x: Tensor, grad: Tensor) -> Tensor:
    """A user's gradient for `x`, as one for `unwrapped(x)`: cell for cell, whatever its own structure."""
    variants = [variant for variant in (variant_of(x), variant_of(grad)) if variant is not None]
    return max(variants, key=lambda variant: variant.rank).unwrap_gradient(x, grad) if variants else grad


def require_strides(x: Tensor) -> Tensor:
    if (variant := variant_of(x)) is not None and not variant.has_strides:
        variant.refuse(", which have no strides")
    return x
