"""Defining an operator, and giving it kernels and rules."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from ..core import dtypes
from ._namespaces import Supplied, enter, lookup, ops, remove
from ._operator import ANY_DEVICE, COMPOSITE, Kernel, OpOverload, OpOverloadPacket
from ._schema import Schema, infer_schema

__all__ = [
    "CustomOpDef", "Library", "custom_op", "define", "impl", "impl_abstract", "register_autocast", "register_autograd",
    "register_fake", "register_kernel", "register_vmap",
]  # fmt: skip

Named: TypeAlias = "str | OpOverload | OpOverloadPacket | CustomOpDef"
Devices = str | Sequence[str] | None
_KEYS = {"cpu": "CPU", "meta": "Meta", "default": ANY_DEVICE, f"{ANY_DEVICE}NonFunctional": ANY_DEVICE}


def _operator(op: Named) -> OpOverload:
    name = op._qualified_op_name if isinstance(op, OpOverloadPacket) else op if isinstance(op, str) else op._name
    if name.startswith("aten::"):
        raise NotImplementedError(f"library: {name} is built in and cannot be changed; use a TorchFunctionMode")
    if isinstance(getattr(ops, name.partition("::")[0]), Supplied):
        return OpOverload(name)  # nobody calls it: ours need none of the rules that a package gives its C++
    if (found := lookup(name)) is None:
        raise RuntimeError(f"library: the operator {name} does not exist; define it first")
    return found


def _now_or_as_decorator(register: Callable[[Kernel], object], function: Kernel | None) -> Kernel:
    def decorate(function: Kernel) -> Kernel:
        register(function)
        return function

    return decorate if function is None else decorate(function)


def define(qualname: str, schema: str, *, lib: Library | None = None, tags: object = ()) -> None:
    """Declare an operator, such as "mylib::sin" with "(Tensor x) -> Tensor". Tags are for PyTorch's compiler."""
    if lookup(qualname) is not None:
        raise RuntimeError(f"define: the operator {qualname} exists already; choose another name or overload")
    enter(op := OpOverload(qualname, Schema(qualname, schema)))
    if lib is not None:
        lib._defined.append(op)


def register_kernel(op: Named, device_types: Devices, func: Kernel | None = None, /, *, lib: object = None) -> Kernel:
    """Give an operator its function for some types of device, or with None for all."""
    names = ["default"] if device_types is None else [device_types] if isinstance(device_types, str) else device_types
    kernels = _operator(op).kernels
    return _now_or_as_decorator(lambda func: kernels.update({_KEYS.get(name, name): func for name in names}), func)


def impl(
    qualname: str | Library, types: str | Sequence[str], func: Kernel | str | None = None, *, lib: object = None
) -> Kernel:
    """`register_kernel`, which also takes dispatch keys. The older form is `impl(library, name, key)`."""
    if isinstance(qualname, Library):
        return _now_or_as_decorator(lambda kernel: qualname.impl(str(types), kernel, str(func or "")), None)
    assert not isinstance(func, str)
    return register_kernel(qualname, types, func)


def register_fake(
    op: Named, func: Kernel | None = None, /, *, lib: object = None, allow_override: bool = False
) -> Kernel:
    """Give an operator the function that works out its results on the meta device."""
    return register_kernel(op, "meta", func)


impl_abstract = register_fake


def register_autograd(
    op: Named, backward: Kernel, /, *, setup_context: Kernel | None = None, lib: object = None
) -> None:
    """Give an operator `backward(ctx, *grads)`, and `setup_context(ctx, inputs, output)` to save what that needs."""
    found = _operator(op)
    if found._schema is not None and found._schema.mutated:
        raise RuntimeError(f"register_autograd: {found.name()} writes to its inputs; define one that returns copies")
    found.backward, found.setup_context = backward, setup_context


def register_vmap(op: Named, func: Kernel | None = None, /, *, lib: object = None) -> Kernel:
    """Give an operator `func(info, in_dims, *args)`, which returns the result and its dims. Without it, vmap loops."""
    return _now_or_as_decorator(functools.partial(setattr, _operator(op), "vmap"), func)


def register_autocast(op: Named, device_type: str, cast_inputs: dtypes.dtype, /, *, lib: object = None) -> None:
    """Under autocast, convert the operator's floating inputs, and run it with autocast off."""
    if device_type == "cpu":
        _operator(op).cast_inputs = cast_inputs


class Library:
    """Defines the operators of one namespace, and gives them kernels by dispatch key."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f'Library: kind is {kind!r}; pass "DEF", "FRAGMENT" or "IMPL"')
        self.ns, self.kind, self.dispatch_key, self._defined = ns, kind, dispatch_key, list[OpOverload]()

    def _full(self, op: Named) -> Named:
        return f"{self.ns}::{op}" if isinstance(op, str) and "::" not in op else op

    def define(self, schema: str, alias_analysis: str = "", *, tags: object = ()) -> str:
        """Declare an operator, such as "sin(Tensor x) -> Tensor", and return its name."""
        name, bracket, rest = schema.partition("(")
        define(str(self._full(name.strip())), bracket + rest, lib=self)
        return name.strip().rpartition("::")[2]

    def impl(self, op_name: Named, fn: Kernel, dispatch_key: str = "", *, allow_override: bool = False) -> None:
        """Give an operator a kernel. With no key at all it is made of other operators, and needs no other rule."""
        register_kernel(self._full(op_name), dispatch_key or self.dispatch_key or COMPOSITE, fn)

    def _register_fake(self, op_name: str, fn: Kernel, _stacklevel: int = 1) -> None:
        register_fake(self._full(op_name), fn)

    def _destroy(self) -> None:
        while self._defined:
            remove(self._defined.pop())


class CustomOpDef:
    """What `custom_op` makes of a function. Call it as you would the function."""

    def __init__(self, name: str, schema: str, function: Kernel) -> None:
        functools.update_wrapper(self, function)
        self._name, self._opoverload = name, OpOverload(name, Schema(name, schema))
        enter(self._opoverload)  # over any earlier one, so that a notebook's cell can be run again

    def __call__(self, /, *args: object, **kwargs: object) -> Any:  # whatever the function returns
        return self._opoverload(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._name})>"

    def __deepcopy__(self, memo: object) -> CustomOpDef:
        return self

    register_kernel = register_kernel
    register_fake = register_fake
    register_autograd = register_autograd
    register_vmap = register_vmap
    register_autocast = register_autocast


def custom_op(
    name: str, fn: Kernel | None = None, /, *, mutates_args: str | Iterable[str], device_types: Devices = None,
    schema: str | None = None, tags: object = None,
) -> Any:  # fmt: skip
    """Make a function with annotations the operator "namespace::name", into which no transform looks."""

    def decorate(function: Kernel) -> CustomOpDef:
        op = CustomOpDef(name, schema or infer_schema(function, mutates_args=mutates_args), function)
        register_kernel(op, device_types, function)
        return op

    return decorate if fn is None else decorate(fn)
