"""What the methods of a `Function` share: their context, and how their results are read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..core.tensor import Tensor

if TYPE_CHECKING:
    from .function import Function

Values = tuple[object, ...]


class FunctionCtx:
    """What a Function's forward pass hands to its derivatives. It takes any attribute."""

    needs_input_grad: tuple[bool, ...] = ()
    _to_save: Sequence[Tensor | None] = ()
    _for_forward: Sequence[Tensor | None] = ()
    _dirty: Sequence[Tensor] = ()
    _constant: Sequence[Tensor] = ()
    _materialize = True
    _unpack: Callable[[], Sequence[Tensor | None]] | None = None

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which then refuses to run if one of them has been modified."""
        self._to_save = _optional_tensors("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`."""
        self._for_forward = _optional_tensors("save_for_forward", tensors)

    @property
    def saved_tensors(self) -> tuple[Tensor | None, ...]:
        """The tensors that were saved."""
        return tuple(self._to_save if self._unpack is None else self._unpack())

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` changed in place. It must return them too."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare outputs through which no gradient flows."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Whether a gradient or tangent that is missing arrives as zeros, the default, or as None."""
        self._materialize = value


def _optional_tensors(name: str, tensors: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
    for x in tensors:
        if x is not None and not isinstance(x, Tensor):
            raise TypeError(f"{name}: takes tensors, not {type(x).__name__}; store it as an attribute of ctx")
    return tensors


def method_of(function: type[Function], name: str) -> Callable[..., object]:
    found = getattr(function, name, None) or (name == "backward" and getattr(function, "vjp", None))
    if not found:
        raise NotImplementedError(f"{function.__name__} has no {name}; define it as a static method")
    return found


def as_tuple(result: object) -> Values:
    return result if isinstance(result, tuple) else (result,)


def as_result(outputs: Sequence[object], like: object) -> object:
    return tuple(outputs) if isinstance(like, tuple) else outputs[0]


def among(x: object, tensors: Sequence[object]) -> bool:
    return any(x is other for other in tensors)


def is_differentiable(ctx: FunctionCtx, output: object) -> bool:
    return isinstance(output, Tensor) and output._data.dtype.kind not in "biu" and not among(output, ctx._constant)
