"""Tensors that a module registers when they are assigned to it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NoReturn, Self, cast

from ..core import dtypes
from ..core.arguments import require_tensor
from ..core.attributes import DeviceLike
from ..core.instances import instance_of
from ..core.overriding import disabled_torch_function, overrides
from ..core.tensor import SOLITARY, Tensor, repoint
from ..ops.create import empty

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter"]


class _ParameterType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        is_marked = cls is Parameter and isinstance(instance, Tensor) and getattr(instance, "_is_param", False)
        return is_marked or super().__instancecheck__(instance)


class Parameter(Tensor, metaclass=_ParameterType):
    """A module's trainable tensor: a leaf over the memory of `data`. Operators on it give plain tensors.

    If `data` is of a subclass that operators keep, so is the result, and it only passes for a Parameter.
    """

    __torch_function__ = disabled_torch_function

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        leaf = empty(0) if data is None else require_tensor("Parameter", data, "data").detach()
        if cls is Parameter and overrides(type(leaf)):
            vars(leaf)["_is_param"] = True
            return cast(Self, leaf.requires_grad_(requires_grad))
        (made := instance_of(cls, leaf)).requires_grad_(requires_grad)
        return made

    def __repr__(self) -> str:
        return f"Parameter containing:\n{self.detach().requires_grad_(self.requires_grad)!r}"


class Buffer(Tensor):
    """A module's tensor that is not trained. A `persistent` one is part of the state dict."""

    __torch_function__ = disabled_torch_function
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        given = empty(0) if data is None else require_tensor("Buffer", data, "data")
        (made := instance_of(cls, given.detach())).requires_grad_(given.requires_grad)
        made.persistent = persistent
        return made

    def __repr__(self) -> str:
        return repr(self.detach())


class _NoValues(ValueError, RuntimeError):
    """PyTorch raises one or the other, depending on the use."""


class UninitializedTensorMixin(Tensor):
    """A tensor that has no shape yet. Until `materialize` gives it one, it refuses to be computed with."""

    __torch_function__ = disabled_torch_function
    cls_to_become: ClassVar[type[Tensor]]
    _template: Tensor  # empty, with the dtype and the `requires_grad` that the tensor will have

    def __new__(cls, requires_grad: bool = False, device: DeviceLike = None, dtype: dtypes.dtype | None = None) -> Self:
        made = object.__new__(cls)
        made._family, made._view = SOLITARY, None
        made._template = empty(0, device=device, dtype=dtype, requires_grad=requires_grad)
        return made

    def materialize(self, shape: Sequence[int], device: DeviceLike = None, dtype: dtypes.dtype | None = None) -> None:
        """Become an ordinary tensor, with uninitialised memory. It stays the same object, so optimizers follow."""
        values, trainable = empty(shape, device=device or self.device, dtype=dtype or self.dtype), self.requires_grad
        del self._template
        object.__setattr__(self, "__class__", self.cls_to_become)
        repoint(self, values).requires_grad_(trainable)

    def _refuse(self) -> NoReturn:
        raise _NoValues(f"{type(self).__name__} has no shape or values yet; call its module once, or load a state dict")

    if not TYPE_CHECKING:  # these stand in for attributes that a checker knows from Tensor
        _data = property(_refuse)
        device = property(lambda self: self._template.device)
        dtype = property(lambda self: self._template.dtype)
        requires_grad = property(lambda self: self._template.requires_grad, lambda self, on: self.requires_grad_(on))

        def requires_grad_(self, requires_grad: bool = True) -> Self:
            self._template.requires_grad_(requires_grad)
            return self

        def detach(self) -> Self:
            return self

        def __reduce_ex__(self, protocol: int) -> tuple[type, tuple[object, ...]]:
            return type(self), (self.requires_grad, self.device, self.dtype)

        def __deepcopy__(self, memo: dict[int, object]) -> Self:
            return type(self)(self.requires_grad, self.device, self.dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape a lazy module has yet to learn."""

    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: DeviceLike = None, dtype: dtypes.dtype | None = None) -> Self:
        return super().__new__(cls, requires_grad, device, dtype)


class UninitializedBuffer(UninitializedTensorMixin, Buffer):
    """A buffer whose shape a lazy module has yet to learn."""

    cls_to_become = Tensor

    def __new__(
        cls, requires_grad: bool = False, device: DeviceLike = None, dtype: dtypes.dtype | None = None,
        persistent: bool = True,
    ) -> Self:  # fmt: skip
        made = super().__new__(cls, requires_grad, device, dtype)
        made.persistent = persistent
        return made


def is_lazy(param: object) -> bool:
    """Whether a parameter or a buffer has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)
