"""`property`, in a form whose type a checker can follow: it takes the result of a plain `property(getter)` for Any."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from ..core.tensor import Tensor

_Value = TypeVar("_Value")

if TYPE_CHECKING:

    class typed_property(Generic[_Value]):
        def __init__(
            self, fget: Callable[[Tensor], _Value], fset: object = None, fdel: object = None, doc: str | None = None
        ) -> None: ...
        def __get__(self, instance: object, owner: type | None = None) -> _Value: ...
        def __set__(self, instance: object, value: _Value) -> None: ...

else:
    typed_property = property
