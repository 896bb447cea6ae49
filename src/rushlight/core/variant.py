"""What named, quantized, nested and sparse tensors have in common.

A variant is a level that never ends, between the tape and the transforms. Its layer holds a plain tensor, through which
gradients flow, and the names, scales or structure. It sees every primitive, and refuses those that it does not know, so
nothing is dropped silently and plain tensors pay nothing.
"""

from __future__ import annotations

import abc
import sys
from collections.abc import Callable
from typing import NoReturn, cast

from .dispatch import Level, Payload, detach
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

    def parts(self, x: Tensor) -> tuple[Tensor, Payload]:
        """`peel`, for a tensor that must be of this kind."""
        inner, payload = self.peel(x)
        if payload is None:
            raise RuntimeError(f"{calling_operator()}: needs a {self.kind} tensor, and this one is not")
        return inner, payload

    def dress_gradient(self, plain: Tensor, payload: Payload) -> Tensor:
        return self.rebox(plain, payload)

    def undress_gradient(self, x: Tensor, grad: Tensor) -> Tensor:
        """`undressed_as`, where this is the outermost layer of the two."""
        self.refuse(" as a gradient")

    def has(self, x: Tensor) -> bool:
        while (trace := x._family.trace) is not None and trace[0] is not self:
            x = trace[1]
        return trace is not None

    def refuse(self, detail: str = "") -> NoReturn:
        raise NotImplementedError(
            f"{calling_operator()}: not supported for {self.kind} tensors{detail}; {self.way_out}"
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
        self.refuse()

    def repoint(self, x: Tensor, view: Tensor, name: str) -> None:
        self.check_write(x, name)
        repoint(x, view)


def variant_of(x: Tensor) -> Variant[object] | None:
    trace = x._family.trace
    return cast(Variant[object], trace[0]) if trace is not None and trace[0].is_variant else None


def undressed(x: Tensor) -> Tensor:
    """The plain tensor inside any variants. It is the one that requires grad."""
    while (trace := x._family.trace) is not None and trace[0].is_variant:
        x = trace[1]
    return x


def dressed_as(x: Tensor, plain: Tensor) -> Tensor:
    """The reverse of `undressed`: a gradient has the names or the structure of its tensor."""
    if (variant := variant_of(x)) is None:
        return plain
    inner, payload = variant.parts(x)
    return variant.dress_gradient(dressed_as(inner, plain), payload)


def undressed_as(x: Tensor, grad: Tensor) -> Tensor:
    """A user's gradient for `x`, as one for `undressed(x)`: cell for cell, whatever its own structure."""
    variants = [variant for variant in (variant_of(x), variant_of(grad)) if variant is not None]
    return max(variants, key=lambda variant: variant.rank).undress_gradient(x, grad) if variants else grad


def require_strides(x: Tensor) -> Tensor:
    if (variant := variant_of(x)) is not None and not variant.has_strides:
        variant.refuse(", which have no strides")
    return x


def calling_operator() -> str:
    """The operator that the user called, for an error that is raised far below it."""
    frame, name = sys._getframe(), "operator"
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("rushlight."):
        function, given = frame.f_code.co_name, frame.f_locals.get("name")
        if ".nn.modules." in frame.f_globals["__name__"] or ".func." in frame.f_globals["__name__"]:
            break
        if "<locals>" in frame.f_code.co_qualname:  # made by a factory, which knows its name
            name = given if isinstance(given, str) else name
        elif function == "bind":
            name = frame.f_locals["primitive"].name
        elif function[0] not in "_<":
            name = function.removesuffix("_method")
        frame = frame.f_back
    return name
