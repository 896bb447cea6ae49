"""The Tensor: a NumPy array, and two records that it shares with other tensors.

    Tensor ──> Family ──> Storage
    one array   a root and its views   a block of memory and its version

A view is nothing but another array over its root's memory. `detach` starts a new family in the same storage.
The methods are in `rushlight/methods/`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from . import attributes
from .attributes import CPU, META, DeviceLike, Size
from .dtypes import FROM_NUMPY, dtype
from .meta import MetaArray, hollow
from .pending import is_pending

if TYPE_CHECKING:
    from ..levels.graph import Leaf
    from ..methods import Methods
    from .dispatch import Trace
else:
    Methods = object

__all__ = ["Tensor"]

Array: TypeAlias = np.ndarray
Number: TypeAlias = bool | int | float | complex
Shape: TypeAlias = tuple[int, ...]

_new = object.__new__  # `Tensor(...)` is a public constructor with a meaning of its own
new_owner: Callable[[type[Tensor]], Tensor] = _new  # `inference_mode` puts one here that marks the tensor
_ndarray = np.ndarray


class Storage:
    """The memory that `array` spans, and how often it has been written."""

    __slots__ = ("array", "version")

    def __init__(self, array: Array) -> None:
        self.array, self.version = array, 0


class Family:
    """What a root tensor shares with its views.

    The trace lives here because a write can start one for all of them: after `b = zeros(3); v = b[1:]; b[:2] = x`,
    `v` depends on `x`.
    """

    __slots__ = ("root", "storage", "trace")

    def __init__(self, root: Array, storage: Storage | None = None, trace: Trace | None = None) -> None:
        self.root, self.storage, self.trace = root, storage, trace


# Most tensors are never viewed, written or traced. They share this family until they are, and so allocate none.
SOLITARY = Family(np.empty(0))


class Tensor(Methods):
    """An n-dimensional array of one dtype, with strides."""

    __slots__ = ("__dict__", "__weakref__", "_data", "_family", "_gradient", "_is_inference", "_leaf", "_view")
    __module__ = "rushlight"
    __array_priority__ = 1000  # makes `ndarray * tensor` ask the tensor

    if TYPE_CHECKING:  # or `get_type_hints` of a subclass would stumble over them
        _data: Array
        _family: Family
        # None for a root. For a view: its base, the root's trace when the view was last traced, and the view's own.
        _view: tuple[Tensor | None, Trace | None, Trace | None] | None
        # Few tensors have these, so they stay unset until they do.
        _gradient: Tensor | None
        _leaf: Leaf | None
        _is_inference: bool

        def __new__(cls, *args: object, device: DeviceLike = None) -> Self: ...

    else:
        __class__ = property(type, lambda x, cls: sys.modules["rushlight.core.instances"].set_class(x, cls))

    is_cuda = is_mps = is_xpu = False

    @property
    def device(self) -> attributes.device:
        """Where the tensor lives."""
        return META if isinstance(self._data, MetaArray) else CPU

    @property
    def is_cpu(self) -> bool:
        """Whether the tensor is on the CPU."""
        return self.device is CPU

    @property
    def is_meta(self) -> bool:
        """Whether the tensor is on the meta device, where it has no values."""
        return self.device is META

    @property
    def shape(self) -> Size:
        """The size of each dim."""
        return tuple.__new__(Size, self._data.shape)

    @property
    def ndim(self) -> int:
        """The number of dims."""
        return self._data.ndim

    @property
    def dtype(self) -> dtype:
        """The type of the elements."""
        return FROM_NUMPY[self._data.dtype]

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self._data.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes in all the elements."""
        return self._data.nbytes

    @property
    def _base(self) -> Tensor | None:
        return self._view[0] if self._view else None

    @property
    def _version(self) -> int:
        return storage_of(self).version

    @property
    def _cdata(self) -> int:
        return id(self)  # packages compare these to tell whether two tensors are one


def wrap(data: Array) -> Tensor:
    """A tensor that owns `data`."""
    tensor = new_owner(Tensor)
    tensor._data, tensor._family, tensor._view = data, SOLITARY, None
    return tensor


def beside(x: Tensor, constant: Array) -> Tensor:
    """A tensor of `constant` on the device of `x`."""
    return wrap(hollow(constant.shape, constant.dtype) if isinstance(x._data, MetaArray) else constant)


def new_root(data: Array, storage: Storage | None = None, trace: Trace | None = None) -> Tensor:
    """A tensor that starts a family."""
    tensor, family = _new(Tensor), _new(Family)  # `Family(...)` would cost a call, in every recorded operator
    family.root, family.storage, family.trace = data, storage, trace
    tensor._data, tensor._family, tensor._view = data, family, None
    if type(data) is not _ndarray:
        held(tensor)
    return tensor


def root_of(family: Family) -> Tensor:
    """A new handle on the root of a family."""
    tensor = _new(Tensor)
    tensor._data, tensor._family, tensor._view = family.root, family, None
    return held(tensor)


def view_of(x: Tensor, data: Array, trace: Trace | None = None) -> Tensor:
    """A tensor in the family of `x` over `data`, which lies in the same memory."""
    family = x._family
    if family is SOLITARY:
        family = x._family = Family(x._data)
    tensor = _new(Tensor)
    tensor._data, tensor._family = data, family
    base = None if x._view is None else x._view[0]
    tensor._view = (x if base is None else base, family.trace, trace)
    if type(data) is not _ndarray:
        held(tensor)
    return tensor


def held(x: Tensor) -> Tensor:
    """For a tensor that has been given another's array. If that is pending, this one too must get the real one."""
    if is_pending(x._data):
        x._data.hold(x)
    return x


def family_of(x: Tensor) -> Family:
    if x._family is SOLITARY:
        x._family = Family(x._data)
    return x._family


def storage_of(x: Tensor) -> Storage:
    if (storage := x._family.storage) is None:
        family = family_of(x)
        storage = family.storage = Storage(family.root) if family.trace is None else storage_of(family.trace[1])
    return storage


def repoint(x: Tensor, other: Tensor) -> Tensor:
    """Make the object `x` stand for what `other` does. Earlier views of `x` stay with their family."""
    view = other._view
    if view is not None and view[0] is x:
        view = (None, *view[1:])  # a tensor that held itself would wait for the garbage collector
    x._data, x._family, x._view = other._data, other._family, view
    return held(x)
