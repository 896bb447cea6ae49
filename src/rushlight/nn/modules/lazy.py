"""Modules that learn their sizes from their first input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from ...autograd.modes import no_grad
from ...core.tensor import Shape, Tensor
from ..parameter import UninitializedBuffer, UninitializedParameter, UninitializedTensorMixin
from .module import Module

__all__ = ["LazyModuleMixin"]


class LazyModuleMixin(Module):
    """Its first call runs `initialize_parameters` on the arguments, and turns the module into `cls_to_become`.

    A state dict can give the tensors their shapes before that.
    """

    cls_to_become: ClassVar[type[Module] | None] = None
    _settled = False

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **kwargs)

    def _waiting(self) -> dict[str, UninitializedTensorMixin]:
        members = {**self._parameters, **self._buffers}
        return {name: x for name, x in members.items() if isinstance(x, UninitializedTensorMixin)}

    def has_uninitialized_params(self) -> bool:
        """Whether some parameter or buffer has no shape yet."""
        return bool(self._waiting())

    def _postpone(self, *names: str) -> None:
        """Replace those of the named tensors that exist with uninitialised ones."""
        for name in names:
            if (x := getattr(self, name)) is not None:
                kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, kind(device=x.device, dtype=x.dtype))

    def _shapes_for(self, input: Tensor) -> dict[str, Shape]:
        raise NotImplementedError(f"{type(self).__name__} cannot size its tensors; override initialize_parameters")

    def _note_sizes(self) -> None:
        """Set attributes such as `in_features` from the shapes of the tensors."""

    def initialize_parameters(self, input: Tensor, *args: object, **kwargs: object) -> None:
        """Give the tensors the shapes that fit this input, and their first values."""
        if waiting := self._waiting():
            shapes = self._shapes_for(input)
            for name, x in waiting.items():
                x.materialize(shapes[name])
            self._note_sizes()
            with no_grad():
                self.reset_parameters()
        self._note_sizes()

    # PyTorch's pickle of a lazy module names these two, as hooks that the upgrade then drops.
    _infer_parameters = _lazy_load_hook = None

    def _settle_and_call(self, *args: Any, **kwargs: Any) -> Any:  # the arguments are those of the subclass's forward
        if not self._settled:
            self.initialize_parameters(*args, **kwargs)
            if waiting := self._waiting():
                raise RuntimeError(f"{type(self).__name__}: initialize_parameters must materialize {list(waiting)}")
            if self.cls_to_become is not None:
                object.__setattr__(self, "__class__", self.cls_to_become)
                return self(*args, **kwargs)
            self._settled = True
        return super().__call__(*args, **kwargs)

    if not TYPE_CHECKING:  # a checker keeps the signature that `Module` takes from `forward`
        __call__ = _settle_and_call
