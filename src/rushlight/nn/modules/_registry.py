"""A module as a tree: registering parameters, buffers and children by assignment, and walking through them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ...core.tensor import Tensor
from ..parameter import Buffer, Parameter

if TYPE_CHECKING:
    from .module import Module

_Member = TypeVar("_Member", bound=Tensor)
_TABLES = ("_parameters", "_buffers", "_modules")
_NO_SCRIPT = ", as rushlight cannot write TorchScript; use save(model.state_dict(), path)"


def qualified(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Registry:
    """The tables keep PyTorch's private names, because libraries read them and pickled models hold them."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, or None to reserve its name."""
        self._check_new("_parameters", name, param, Parameter)
        if param is not None and not param.is_leaf:
            raise ValueError(f"{type(self).__name__}: parameter {name!r} has a history; compute it in forward instead")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not trained, such as a running mean. A `persistent` one is part of the state dict."""
        self._check_new("_buffers", name, tensor, Tensor)
        self._buffers[name] = tensor
        (self._non_persistent_buffers_set.discard if persistent else self._non_persistent_buffers_set.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._check_new("_modules", name, module, Registry)
        self._modules[name] = module

    register_module = add_module

    def _check_new(self, table: str, name: str, value: object, kind: type) -> None:
        owner = type(self).__name__
        if table not in vars(self):
            raise AttributeError(f"{owner}: cannot add {name!r} before Module.__init__() has run; call that first")
        if not isinstance(name, str):
            raise TypeError(f"{owner}: a name must be a string, not {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(
                f"{owner}: the name {name!r} is empty or has a dot, which separates the keys of a state dict"
            )
        if name not in vars(self)[table] and hasattr(self, name):
            raise KeyError(f"{owner}: attribute {name!r} already exists; delete it first, or pick another name")
        self._check_kind(name, value, kind)

    def _check_kind(self, name: str, value: object, kind: type) -> None:
        if value is not None and not isinstance(value, kind):
            wanted = "Module" if kind is Registry else kind.__name__
            raise TypeError(f"{type(self).__name__}: cannot assign {type(value).__name__} to {name!r}; pass a {wanted}")

    def __getattr__(self, name: str) -> Any:  # a checker cannot know what was registered
        own = self.__dict__
        for key in _TABLES:
            if key in own and name in (table := own[key]):
                return table[name]
        advice = _NO_SCRIPT if name in ("save", "save_to_buffer", "_save_for_lite_interpreter") else ""
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}{advice}", name=name, obj=self)

    def __setattr__(self, name: str, value: object) -> None:
        own = vars(self)
        if isinstance(value, Parameter) or name in own.get("_parameters", ()):
            self._check_kind(name, value, Parameter)
            self._vacate(name, "_parameters")
            self.register_parameter(name, cast(Parameter | None, value))
        elif isinstance(value, Registry) or name in own.get("_modules", ()):
            self._check_kind(name, value, Registry)
            self._vacate(name, "_modules")
            self._modules[name] = cast("Module | None", value)
        elif isinstance(value, Buffer) or name in own.get("_buffers", ()):
            self._check_kind(name, value, Tensor)
            persistent = value.persistent if isinstance(value, Buffer) else name not in self._non_persistent_buffers_set
            self._vacate(name, "_buffers")
            self.register_buffer(name, cast(Tensor | None, value), persistent)
        else:
            super().__setattr__(name, value)

    def _vacate(self, name: str, keep: str) -> None:
        """Drop a name from every table but one, where it keeps its place in the order."""
        own = vars(self)
        if keep not in own:
            raise AttributeError(f"{type(self).__name__}: call Module.__init__() before assigning {name!r}")
        for table in (own, *[own[each] for each in _TABLES if each != keep]):
            table.pop(name, None)
        self._non_persistent_buffers_set.discard(name)

    def __delattr__(self, name: str) -> None:
        for table in _TABLES:
            if name in vars(self)[table]:
                del vars(self)[table][name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        registered = [name for table in _TABLES for name in vars(self)[table] if not name[0].isdigit()]
        return sorted([*super().__dir__(), *registered])

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The direct children, each once, with their names."""
        seen: set[int] = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Module]:
        """The direct children, each once."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all its descendants, parents first, with their dotted names."""
        memo, module = set() if memo is None else memo, cast("Module", self)
        if module in memo:
            return
        if remove_duplicate:
            memo.add(module)
        yield prefix, module
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, qualified(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and all its descendants, parents first."""
        named = self.named_modules() if remove_duplicate else self.named_modules(remove_duplicate=False)
        return (module for _, module in named)

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, _Member | None]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, _Member]]:
        seen: dict[int, _Member] = {}
        once = remove_duplicate
        for path, module in self.named_modules(None, prefix, once) if recurse else [(prefix, cast("Module", self))]:
            for name, tensor in get_members_fn(module):
                if tensor is not None and not (once and id(tensor) in seen):
                    seen[id(tensor)] = tensor
                    yield qualified(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted names. A tied one comes once."""
        return self._named_members(lambda module: module._parameters.items(), prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, as an optimizer takes them."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted names."""
        return self._named_members(lambda module: module._buffers.items(), prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> Module:
        """The descendant with a dotted name."""
        module = self
        for name in target.split(".") if target else ():
            if not isinstance(module := getattr(module, name), Registry):
                raise AttributeError(f"get_submodule: {name!r} in {target!r} is no Module; see named_modules()")
        return cast("Module", module)

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted name. With `strict`, one must be there already."""
        if not target or not isinstance(module, Registry):
            raise ValueError(f"set_submodule: got {target!r} and a {type(module).__name__}; pass a name and a Module")
        path, _, name = target.rpartition(".")
        if strict or hasattr(self.get_submodule(path), name):
            self.get_submodule(target)
        setattr(self.get_submodule(path), name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with a dotted name."""
        path, _, name = target.rpartition(".")
        if not isinstance(found := getattr(self.get_submodule(path), name), Parameter):
            raise AttributeError(f"get_parameter: {target!r} is no Parameter; see named_parameters()")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with a dotted name."""
        path, _, name = target.rpartition(".")
        if name not in (owner := self.get_submodule(path))._buffers:
            raise AttributeError(f"get_buffer: {target!r} is no buffer; see named_buffers()")
        return getattr(owner, name)
