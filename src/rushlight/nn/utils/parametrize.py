"""Making a module's tensor a function of other tensors, which are trained in its place."""

from __future__ import annotations

import contextlib
import copy
import threading
from collections.abc import Iterator, Sequence
from typing import NoReturn, TypeVar

from ...autograd.modes import no_grad
from ...core.tensor import Tensor
from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter

__all__ = [
    "ParametrizationList", "cached", "is_parametrized", "register_parametrization", "remove_parametrizations",
    "transfer_parametrizations_and_params", "type_before_parametrizations",
]  # fmt: skip

_Module = TypeVar("_Module", bound=Module)


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """A block in which each parametrized tensor is computed only once."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _require_like(new: object, old: Tensor, source: str) -> None:
    if not isinstance(new, Tensor) or (new.shape, new.dtype) != (old.shape, old.dtype):
        found = f"{new.dtype} {list(new.shape)}" if isinstance(new, Tensor) else type(new).__name__
        raise ValueError(f"parametrize: {source} gave {found}; it must give a tensor of {old.dtype} {list(old.shape)}")


class ParametrizationList(ModuleList):
    """The chain of modules that computes one tensor. It holds their input as `original`, or `original0` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList: got no modules; pass at least one")
        super().__init__(modules)
        source: Tensor | Sequence[Tensor] = original.detach()
        for module in reversed(modules):
            with no_grad(), contextlib.suppress(NotImplementedError):
                source = module.right_inverse(source) if hasattr(module, "right_inverse") else source
        self.unsafe, self.is_tensor = unsafe, isinstance(source, Tensor)
        parts = [source] if isinstance(source, Tensor) else source
        if not isinstance(parts, Sequence) or not all(isinstance(part, Tensor) for part in parts):
            raise ValueError(f"parametrize: right_inverse gave {source!r}; return a tensor or a sequence of tensors")
        self.ntensors = len(parts)
        if not unsafe:
            _require_like(self._computed(parts), original, "the parametrization, which is not marked unsafe,")
        if isinstance(source, Tensor):
            original.data = source  # the same object, so that an optimizer goes on training it
            _register(self, "original", original)
        else:
            for number, part in enumerate(parts):
                is_trained = isinstance(original, Parameter)
                _register(self, f"original{number}", Parameter(part, original.requires_grad) if is_trained else part)

    def _originals(self) -> list[Tensor]:
        return [self.original] if self.is_tensor else [getattr(self, f"original{i}") for i in range(self.ntensors)]

    def _computed(self, inputs: Sequence[Tensor]) -> Tensor:
        for module in self:
            inputs = [module(*inputs)]
        return inputs[0]

    def forward(self) -> Tensor:
        return self._computed(self._originals())

    @no_grad()
    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the chain gives `value`."""
        for module in reversed(list(self)):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(
                    f"parametrize: cannot assign, as {type(module).__name__} has no right_inverse; add one"
                )
            value = module.right_inverse(value)
        parts = [value] if self.is_tensor else list(value)
        if len(parts) != self.ntensors:
            raise ValueError(f"parametrize: right_inverse gave {len(parts)} tensors; return {self.ntensors}")
        for original, part in zip(self._originals(), parts):
            _require_like(part, original, "right_inverse")
        for original, part in zip(self._originals(), parts):
            original.copy_(part)


def _refuse_pickling(self: Module) -> NoReturn:
    raise RuntimeError(f"{type(self).__name__}: a parametrized module cannot be pickled; save its state_dict()")


def _deep_copy(self: Module, memo: dict[int, object]) -> Module:
    twin = memo[id(self)] = object.__new__(type(self))
    vars(twin).update(copy.deepcopy(vars(self), memo))
    return twin


def _computed_attribute(name: str) -> property:
    def get(module: Module) -> Tensor:
        chain, values = module.parametrizations[name], {} if _cache.values is None else _cache.values
        if chain not in values:
            values[chain] = chain()
        return values[chain]

    return property(get, lambda module, value: module.parametrizations[name].right_inverse(value))


def _set_class(module: Module, plain: type[Module]) -> None:
    """A property lives in a class, so the module gets a new one: the old one may be shared with its copies."""
    members: dict[str, object] = {name: _computed_attribute(name) for name in module.parametrizations}
    members |= {"__getstate__": _refuse_pickling, "__deepcopy__": getattr(plain, "__deepcopy__", _deep_copy)}
    module.__class__ = type(f"Parametrized{plain.__name__}", (plain,), members) if module.parametrizations else plain


def register_parametrization(
    module: _Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _Module:
    """Make a parameter or buffer read as `parametrization(original)`. It must keep shape and dtype, unless `unsafe`.

    If the parametrization has a method `right_inverse`, that gives the first original, and lets the tensor be assigned.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        chain = module.parametrizations[tensor_name]
        if not unsafe:
            _require_like(parametrization(value := chain()), value, "the parametrization, which is not marked unsafe,")
        chain.append(parametrization)
        chain.unsafe |= unsafe
        return module
    if (original := module._parameters.get(tensor_name, module._buffers.get(tensor_name))) is None:
        raise ValueError(f"register_parametrization: {tensor_name!r} is no parameter or buffer; see named_parameters()")
    chain, plain = ParametrizationList([parametrization], original, unsafe), type_before_parametrizations(module)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    _set_class(module, plain)
    return module


def remove_parametrizations(module: _Module, tensor_name: str, leave_parametrized: bool = True) -> _Module:
    """Make a tensor plain again, with its present value or else with that of its original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"remove_parametrizations: {tensor_name!r} is not parametrized; check with is_parametrized")
    chain, plain = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if not chain.is_tensor and not leave_parametrized:
        raise ValueError(
            f"remove_parametrizations: {tensor_name!r} has several originals; pass leave_parametrized=True"
        )
    tensor = chain._originals()[0]
    if leave_parametrized:
        value = chain().detach()
        if chain.is_tensor:
            tensor.data = value
        else:
            tensor = Parameter(value, tensor.requires_grad) if isinstance(tensor, Parameter) else value
    del module.parametrizations[tensor_name]
    _set_class(module, plain)
    if not module.parametrizations:
        del module.parametrizations
    _register(module, tensor_name, tensor)
    return module


def transfer_parametrizations_and_params(
    from_module: Module, to_module: _Module, tensor_name: str | None = None
) -> _Module:
    """Let another module share the parametrizations and the originals of the named tensor, or else of all."""
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        chain = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(chain()))
        for parametrization in chain:
            register_parametrization(to_module, name, parametrization, unsafe=chain.unsafe)
        for key, original in (*chain._parameters.items(), *chain._buffers.items()):
            setattr(to_module.parametrizations[name], key, original)
    return to_module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the named tensor of a module, or else any of its own, is parametrized."""
    chains = getattr(module, "parametrizations", None)
    return isinstance(chains, ModuleDict) and (len(chains) > 0 if tensor_name is None else tensor_name in chains)


def type_before_parametrizations(module: Module) -> type[Module]:
    """The class that a module was made as."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)
