"""Lists and dicts whose members a module registers."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Generic, Self, TypeVar, cast, overload

from ...core.tensor import Tensor
from ..parameter import Buffer, Parameter
from .module import Module

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

_Value = TypeVar("_Value")


def _position(container: Module, index: int, size: int, *, spare: int = 0) -> int:
    if not -size <= operator.index(index) < size + spare:
        raise IndexError(f"{type(container).__name__}: index {index} is out of range for a length of {size}")
    return operator.index(index) + size * bool(index < 0)


def _listed(container: Module, members: Iterable[_Value]) -> list[_Value]:
    if not isinstance(members, Iterable) or isinstance(members, Tensor):
        raise TypeError(f"{type(container).__name__}: got a {type(members).__name__}; pass a list or another iterable")
    return list(members)


def _pairs(container: Module, members: Mapping[str, _Value] | Iterable[tuple[str, _Value]]) -> dict[str, _Value]:
    given = _listed(container, members.items() if hasattr(members, "items") else members)
    try:
        return dict(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{type(container).__name__}: pass a dict, or pairs of a name and a value") from None


class _ModuleSequence(Module):
    """Children in order. They are named by their positions, unless they were given names."""

    def _like(self, members: list[tuple[str, Module]]) -> Self:
        raise NotImplementedError

    def _named(self) -> list[tuple[str, Module]]:
        return cast(list[tuple[str, Module]], list(self._modules.items()))

    def _renumber(self, members: list[Module]) -> None:
        self._modules.clear()
        self._modules.update({str(place): member for place, member in enumerate(members)})

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return cast(Iterator[Module], iter(self._modules.values()))

    @overload
    def __getitem__(self, idx: int) -> Module: ...
    @overload
    def __getitem__(self, idx: slice) -> Self: ...
    def __getitem__(self, idx: int | slice) -> Module:
        if isinstance(idx, slice):
            return self._like(self._named()[idx])
        return cast(Module, list(self._modules.values())[_position(self, idx, len(self._modules))])

    def __setitem__(self, idx: int, module: Module) -> None:
        setattr(self, list(self._modules)[_position(self, idx, len(self))], module)

    def __delitem__(self, idx: int | slice) -> None:
        members = list(self)
        del members[idx if isinstance(idx, slice) else _position(self, idx, len(self))]
        self._renumber(members)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        self.add_module(
            next(str(n) for n in itertools.count(len(self._modules)) if str(n) not in self._modules), module
        )
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end."""
        members = _listed(self, modules)
        for place, member in enumerate(members, len(self._modules)):
            self._check_kind(str(place), member, Module)
        for member in members:
            _ModuleSequence.append(self, member)  # a subclass may give `append` another meaning
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before a position, and renumber the children."""
        self._check_kind(str(index), module, Module)
        members = list(self)
        members.insert(_position(self, index, len(self), spare=1), module)
        self._renumber(members)
        return self

    def pop(self, key: int | slice) -> Module:
        """Remove and return a module or a slice, and renumber the children."""
        taken = self[key]
        del self[key]
        return taken

    def __iadd__(self, other: Iterable[Module]) -> Self:
        return self.extend(other)


class Sequential(_ModuleSequence):
    """Feeds each module's output to the next. It takes the modules, or one `OrderedDict` that names them.

    >>> torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU())[1]
    ReLU()
    """

    def __init__(self, *args: Module | OrderedDict[str, Module]) -> None:
        super().__init__()
        for name, module in args[0].items() if len(args) == 1 and isinstance(args[0], OrderedDict) else enumerate(args):
            self.add_module(str(name), cast(Module, module))

    def _like(self, members: list[tuple[str, Module]]) -> Self:
        return type(self)(OrderedDict(members))

    def forward(self, input: object) -> Any:  # whatever the last module returns
        for module in self:
            input = module(input)
        return input

    def __add__(self, other: Iterable[Module]) -> Sequential:
        if not isinstance(other, Sequential):
            raise ValueError(f"Sequential: cannot add a {type(other).__name__}; use append or extend")
        return Sequential(*self, *other)

    def __mul__(self, other: int) -> Sequential:
        if operator.index(other) <= 0:
            raise ValueError(f"Sequential: cannot repeat {other} times; pass a positive int")
        return Sequential(*list(self) * other)

    __rmul__ = __mul__

    def __imul__(self, other: int) -> Self:
        return self.extend(list(self * other)[len(self) :])


class ModuleList(_ModuleSequence):
    """A list of modules."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def _like(self, members: list[tuple[str, Module]]) -> Self:
        return type(self)([member for _, member in members])

    def _get_abs_string_index(self, idx: int) -> str:
        """The name of a member. Subclasses written for PyTorch call this."""
        return str(_position(self, idx, len(self)))

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_lines(self) -> list[str]:
        lines, first = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            lines.append(f"({first}): {text}" if count == 1 else f"({first}-{first + count - 1}): {count} x {text}")
            first += count
        return lines


class _Dict(Module, Generic[_Value]):
    """The methods of a dict, for a subclass that says where the members are kept."""

    def _members(self) -> dict[str, _Value]:
        raise NotImplementedError

    def __setitem__(self, key: str, value: _Value) -> None:
        raise NotImplementedError

    def __delitem__(self, key: str) -> None:
        raise NotImplementedError

    def __getitem__(self, key: str) -> _Value:
        return self._members()[key]

    def __len__(self) -> int:
        return len(self._members())

    def __iter__(self) -> Iterator[str]:
        return iter(self._members())

    def __contains__(self, key: str) -> bool:
        return key in self._members()

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._members().keys()

    def values(self) -> ValuesView[_Value]:
        """The members."""
        return self._members().values()

    def items(self) -> ItemsView[str, _Value]:
        """The names with their members."""
        return self._members().items()

    def pop(self, key: str) -> _Value:
        """Remove and return a member."""
        taken = self[key]
        del self[key]
        return taken

    def clear(self) -> None:
        """Remove every member."""
        for key in list(self):
            del self[key]


class ModuleDict(_Dict[Module]):
    """A dict of modules, in the order in which they were added."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def _members(self) -> dict[str, Module]:
        return cast(dict[str, Module], self._modules)

    def __setitem__(self, key: str, value: Module) -> None:
        self.add_module(key, value)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace several modules."""
        given = _pairs(self, modules)
        for key, module in given.items():
            self._check_new("_modules", key, module, Module)
        self._modules.update(given)


def _trainable(value: object) -> object:
    return Parameter(value) if isinstance(value, Tensor) and not isinstance(value, (Parameter, Buffer)) else value


def _described(members: Iterable[tuple[object, object]], type_of: Callable[[Tensor], object]) -> str:
    def describe(x: object) -> str:
        if not isinstance(x, Tensor):
            return f"Object of type: {type(x).__name__}"
        kind = "Parameter" if isinstance(x, Parameter) else "Tensor"
        return f"{kind} containing: [{type_of(x)} of size {'x'.join(map(str, x.shape))}]"

    return "\n".join(f"  ({key}): {describe(value)}" for key, value in members)


class ParameterList(Module):
    """A list of parameters. A plain tensor that is added becomes one."""

    def __init__(self, values: Iterable[object] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Parameter]:
        return (self[place] for place in range(len(self)))

    @overload
    def __getitem__(self, idx: int) -> Parameter: ...
    @overload
    def __getitem__(self, idx: slice) -> Self: ...
    def __getitem__(self, idx: int | slice) -> Parameter | Self:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        return getattr(self, str(_position(self, idx, len(self))))

    def __setitem__(self, idx: int, param: object) -> None:
        setattr(self, str(_position(self, idx, len(self))), _trainable(param))

    def append(self, value: object) -> Self:
        """Add a parameter at the end."""
        return self.extend([value])

    def extend(self, values: Iterable[object]) -> Self:
        """Add parameters at the end."""
        for value in list(map(_trainable, _listed(self, values))):
            setattr(self, str(self._size), value)
            self._size += 1
        return self

    __iadd__ = extend

    def extra_repr(self) -> str:
        return _described(enumerate(self), lambda x: x.dtype)


class ParameterDict(_Dict[Parameter]):
    """A dict of parameters. A plain tensor that is added becomes one."""

    def __init__(self, parameters: Mapping[str, object] | Iterable[tuple[str, object]] | None = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def _members(self) -> dict[str, Parameter]:
        return {key: getattr(self, key) for key in self._keys}

    def __getitem__(self, key: str) -> Parameter:
        return getattr(self, key) if key in self._keys else super().__getitem__(key)

    def __setitem__(self, key: str, value: object) -> None:
        setattr(self, key, _trainable(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def update(self, parameters: Mapping[str, object] | Iterable[tuple[str, object]]) -> None:
        """Add or replace several parameters. Those of a plain dict are added in the order of their names."""
        given = _pairs(self, parameters)
        unordered = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        for key in sorted(given) if unordered else given:
            self[key] = given[key]

    def get(self, key: str, default: object = None) -> object:
        """A member, or else `default`."""
        return self._members().get(key, default)

    def setdefault(self, key: str, default: object = None) -> Parameter:
        """A member, which is set to `default` first if it is missing."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Parameter]:
        """Remove and return the last name and its member."""
        key, _ = self._members().popitem()
        return key, self.pop(key)

    def copy(self) -> ParameterDict:
        """Another dict of the same parameters."""
        return ParameterDict(self.items())

    def fromkeys(self, keys: Iterable[str], default: object = None) -> ParameterDict:
        """A new dict with `default` under each name."""
        return ParameterDict((key, default) for key in keys)

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ror__(self, other: ParameterDict) -> ParameterDict:
        return other.copy().__ior__(self)

    def __ior__(self, other: ParameterDict) -> Self:
        self.update(other.items())
        return self

    def extra_repr(self) -> str:
        return _described(self.items(), lambda x: x.type())
