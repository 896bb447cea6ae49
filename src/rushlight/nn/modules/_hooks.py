"""Hooks around a module's forward and backward passes."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, cast

from ...autograd.function import Function, FunctionCtx
from ...core.dispatch import is_recording
from ...core.hooks import RemovableHandle, add_hook
from ...core.tensor import Tensor

if TYPE_CHECKING:
    from ._state import Hooks
    from .module import Module

Values = tuple[object, ...]


@dataclass
class Configured:
    """A forward hook with its options."""

    hook: Callable[..., object]
    with_kwargs: bool = False
    always_call: bool = False

    def __call__(self, *args: object) -> object:
        return self.hook(*args)


class Everywhere:
    """The hooks on all modules, under the names that a module has for its own."""

    _forward_pre_hooks: ClassVar[Hooks] = OrderedDict()
    _forward_hooks: ClassVar[Hooks] = OrderedDict()
    _backward_pre_hooks: ClassVar[Hooks] = OrderedDict()
    _backward_hooks: ClassVar[Hooks] = OrderedDict()


def register(hooks: Hooks, hook: Callable[..., object], prepend: bool = False, *options: bool) -> RemovableHandle:
    handle = add_hook(hooks, Configured(hook, *options) if any(options) else hook)
    hooks.move_to_end(handle.id, last=not prepend)
    return handle


def _configured(*tables: Hooks) -> list[Configured]:
    return [hook if isinstance(hook, Configured) else Configured(hook) for table in tables for hook in table.values()]


def call_with_hooks(module: Module, args: Values, kwargs: dict[str, object]) -> object:
    after, result = _configured(Everywhere._forward_hooks, module._forward_hooks), None

    def run_after(hook: Configured) -> object:
        return hook(module, args, kwargs, result) if hook.with_kwargs else hook(module, args, result)

    try:
        for hook in _configured(Everywhere._forward_pre_hooks, module._forward_pre_hooks):
            if (new := hook(module, args, kwargs) if hook.with_kwargs else hook(module, args)) is None:
                continue
            if not hook.with_kwargs:
                args = new if isinstance(new, tuple) else (new,)
            elif isinstance(new, tuple) and len(new) == 2:
                args, kwargs = new
            else:
                raise RuntimeError(
                    f"{type(module).__name__}: a pre-hook with_kwargs must return (args, kwargs) or None"
                )
        watched = any(owner._backward_hooks or owner._backward_pre_hooks for owner in (module, Everywhere))
        watch = _BackwardHooks(module) if watched else None
        result = module.forward(*(watch.inputs(args) if watch else args), **kwargs)
        after = _configured(Everywhere._forward_hooks, module._forward_hooks)
        while after:
            if (new := run_after(after.pop(0))) is not None:
                result = new
    except Exception:
        for hook in after:
            with contextlib.suppress(Exception):  # the first error is the one to report
                if hook.always_call:
                    run_after(hook)
        raise
    return watch.outputs(result) if watch else result


class _Intercept(Function):
    """The identity. On the way back, a callback sees all the gradients at once, and may replace them."""

    generate_vmap_rule = True

    @staticmethod
    def forward(callback: Callable[[Values], Values], *tensors: Tensor) -> tuple[Tensor, ...]:
        return tensors

    @staticmethod
    def setup_context(ctx: FunctionCtx, inputs: Values, output: object) -> None:
        ctx.set_materialize_grads(False)
        vars(ctx)["callback"] = inputs[0]

    @staticmethod
    def backward(ctx: FunctionCtx, *grads: Tensor | None) -> Values:
        return None, *vars(ctx)["callback"](grads)


def _intercepted(values: Values, callback: Callable[[Values], Values]) -> Values | None:
    """`values`, so that `callback` gets a gradient or None for each. None if no gradient will come."""
    places = [place for place, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad]
    if not places or not is_recording():
        return None
    count = len(values)

    def for_all(grads: Values) -> Values:
        replaced = callback(tuple(map(dict(zip(places, grads)).get, range(count))))
        return tuple(replaced[place] for place in places)

    wrapped = dict(zip(places, _Intercept.apply(for_all, *[values[place] for place in places])))
    return tuple(wrapped.get(place, x) for place, x in enumerate(values))


class _BackwardHooks:
    """The backward hooks of one call. They fire at the inputs, or at the outputs if no input takes a gradient."""

    def __init__(self, module: Module) -> None:
        self.module, self.grad_outputs = module, Values()

    def inputs(self, args: Values) -> Values:
        watched = _intercepted(args, self._at_inputs)
        self.unwatched = (None,) * len(args) if watched is None else None
        return watched or args

    def outputs(self, result: object) -> object:
        watched = _intercepted(result if isinstance(result, tuple) else (result,), self._at_outputs)
        if watched is None or not isinstance(result, tuple):
            return result if watched is None else watched[0]
        return watched if type(result) is tuple else cast(Callable[..., object], type(result))(*watched)

    def _at_outputs(self, grads: Values) -> Values:
        hooks = _configured(Everywhere._backward_pre_hooks, self.module._backward_pre_hooks)
        self.grad_outputs = self._through(hooks, grads)
        if self.unwatched is not None:
            self._at_inputs(self.unwatched)
        return self.grad_outputs

    def _at_inputs(self, grads: Values) -> Values:
        hooks = _configured(Everywhere._backward_hooks, self.module._backward_hooks)
        return self._through(hooks, grads, self.grad_outputs)

    def _through(self, hooks: Sequence[Callable[..., object]], grads: Values, *more: Values) -> Values:
        for hook in hooks:
            if (new := hook(self.module, grads, *more)) is not None:
                if len(new := tuple(cast(Sequence[object], new))) != len(grads):
                    raise RuntimeError(f"a backward hook returned {len(new)} gradients; return {len(grads)}, or None")
                grads = new
        return grads
