"""`Module`, the base of every layer and model."""

from __future__ import annotations

import functools
import textwrap
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, Self, TypeVar

from ...autograd.modes import no_grad
from ...core import attributes, dtypes
from ...core.attributes import CPU, DeviceLike
from ...core.hooks import RemovableHandle
from ...core.tensor import Tensor
from ...ops.copy import parse_to
from ...ops.like import empty_like
from ..parameter import Parameter, UninitializedTensorMixin
from . import _registry
from ._hooks import Everywhere, call_with_hooks, register
from ._state import _EXTRA_STATE_KEY_SUFFIX as _EXTRA_STATE_KEY_SUFFIX  # programs import these two from here
from ._state import Hooks, Stateful
from ._state import _IncompatibleKeys as _IncompatibleKeys
from ._upgrades import HOOK_TABLES, upgrade

__all__ = ["Module"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result", covariant=True)

_wrappers: dict[int, Callable[..., object]] = {}  # by the module's id, so that its attributes and pickles are unchanged


class _WithForward(Protocol[_Arguments, _Result]):
    """Lets a type checker give a call of a module the signature of its `forward`."""

    def forward(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result: ...


def _unimplemented(self: Module, *args: object, **kwargs: object) -> None:
    """What a call of the module computes. Call the module instead of this, so that its hooks run."""
    raise NotImplementedError(f"{type(self).__name__} has no forward method; define one in the subclass")


def _between_hooks(module: Module, /, *args: object, **kwargs: object) -> object:
    return call_with_hooks(module, args, kwargs)


class Module(Stateful):
    """A layer or a model. Assign parameters and other modules in `__init__`, compute in `forward`, and call it.

    >>> class Scale(torch.nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = torch.nn.Parameter(torch.tensor(2.0))
    ...     def forward(self, x):
    ...         return x * self.factor
    >>> Scale().state_dict()["factor"]
    tensor(2.)
    """

    training: bool
    call_super_init = False  # whether `__init__` goes on to the next base class
    forward: Callable[..., Any] = _unimplemented  # its signature is the subclass's own
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks

    def __init__(self, *args: object, **kwargs: object) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}: Module.__init__ takes no arguments; call super().__init__() bare")
        vars(self).update(training=True, _parameters={}, _buffers={}, _non_persistent_buffers_set=set(), _modules={})
        vars(self).update({table: OrderedDict() for table in HOOK_TABLES})
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        upgrade(self)

    def _call_with_hooks(self, *args: object, **kwargs: object) -> Any:
        if (
            self._forward_pre_hooks or self._forward_hooks or self._backward_pre_hooks or self._backward_hooks
            or Everywhere._forward_pre_hooks or Everywhere._forward_hooks or Everywhere._backward_pre_hooks
            or Everywhere._backward_hooks
        ):  # fmt: skip
            forward: Callable[..., object] = functools.partial(_between_hooks, self)
        else:
            forward = self.forward
        if _wrappers and id(self) in _wrappers:
            return _wrappers[id(self)](forward, *args, **kwargs)
        return forward(*args, **kwargs)

    if TYPE_CHECKING:

        def __call__(
            self: _WithForward[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
        ) -> _Result: ...

    else:
        __call__ = _call_with_hooks

    def register_forward_pre_hook(
        self, hook: Callable[..., object], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)`, or `hook(module, args, kwargs)`, before `forward`. It may return new arguments."""
        return register(self._forward_pre_hooks, hook, prepend, with_kwargs)

    def register_forward_hook(
        self,
        hook: Callable[..., object],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`, with `always_call` even if that raised.

        It may return a new output. `with_kwargs` passes the keyword arguments before the output.
        """
        return register(self._forward_hooks, hook, prepend, with_kwargs, always_call)

    def register_full_backward_pre_hook(self, hook: Callable[..., object], prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` before the backward pass enters the module. It may return new gradients."""
        return register(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Callable[..., object], prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` as the backward pass leaves. It may replace `grad_input`."""
        return register(self._backward_hooks, hook, prepend)

    register_backward_hook = register_full_backward_hook

    def train(self, mode: bool = True) -> Self:
        """Put this module and its descendants in training mode, which layers such as dropout and batch norm heed."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode is {mode!r}; pass True or False")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw all the parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or fill them with zeros."""
        for parameter in self.parameters():
            if (grad := parameter.grad) is not None:
                parameter.grad = None if set_to_none else (grad.detach() if grad.requires_grad else grad).zero_()

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every descendant and then on this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. On its device a parameter stays the same object, so optimizers follow."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for name, x in {**self._parameters, **self._buffers}.items():
            if isinstance(x, UninitializedTensorMixin):
                x._template = fn(x._template.detach()).requires_grad_(x.requires_grad)
            elif x is not None and name in self._buffers:
                self._buffers[name] = fn(x)
            elif x is not None:
                with no_grad():
                    if (converted := fn(x)) is not x:
                        grad = None if x.grad is None else fn(x.grad)
                        if converted.device is x.device:
                            x.data = converted
                        else:
                            x = converted if isinstance(converted, Parameter) else Parameter(converted, x.requires_grad)
                            self._parameters[name] = x
                        x.grad = grad
        return self

    def to(
        self, *target: dtypes.dtype | DeviceLike | Tensor | bool, dtype: dtypes.dtype | None = None,
        device: DeviceLike = None, non_blocking: bool = False, memory_format: attributes.memory_format | None = None,
    ) -> Self:  # fmt: skip
        """Move the parameters and buffers, and convert the floating ones. It takes the arguments of `Tensor.to`."""
        where, new, _ = parse_to(target, device, dtype)
        if new is not None and new._category < dtypes.FLOATING:
            raise TypeError(f"Module.to: parameters cannot be {new}; pass a floating or complex dtype")
        ndim = {attributes.channels_last: 4, attributes.channels_last_3d: 5, None: None}.get(memory_format)

        def convert(x: Tensor) -> Tensor:
            format = memory_format if ndim in (None, x.ndim) else None
            return x.to(where, new if x.dtype._category >= dtypes.FLOATING else None, memory_format=format)

        return self._apply(_keeping_ties(convert))

    def _cast_floating_state(self, dtype: dtypes.dtype) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def cpu(self) -> Self:
        """Move the parameters and buffers to the CPU."""
        return self.to(CPU)

    def cuda(self, device: DeviceLike = None) -> Self:
        """Raises: there is no GPU support."""
        return self.to("cuda")

    def share_memory(self) -> Self:
        """Move the parameters and buffers to memory that other processes can share."""
        for tensor in (*self.parameters(), *self.buffers()):
            tensor.share_memory_()
        return self

    def to_empty(self, *, device: DeviceLike, recurse: bool = True) -> Self:
        """Give every parameter and buffer uninitialised memory."""
        return self._apply(_keeping_ties(lambda x: empty_like(x, device=device)), recurse)

    def compile(self, *args: object, **kwargs: object) -> None:
        """`rushlight.compile` of this module, with the same options."""
        from ..._compile.compiled import compile

        compile(self, *args, **kwargs)

    def _wrap_calls(self, wrap: Callable[[Callable[..., object]], Callable[..., object]]) -> None:
        def call(forward: Callable[..., object], /, *args: object, **kwargs: object) -> object:
            return forward(*args, **kwargs)

        if id(self) not in _wrappers:
            weakref.finalize(self, _wrappers.pop, id(self))
        call.__qualname__ = type(self).__name__
        _wrappers[id(self)] = wrap(call)

    def extra_repr(self) -> str:
        """What `repr` shows between the parentheses, before the children."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        own, children = self.extra_repr().splitlines(), self._child_lines()
        if len(own) <= 1 and not children:
            return f"{self._get_name()}({''.join(own)})"
        body = textwrap.indent("\n".join(own + children), "  ")
        return f"{self._get_name()}(\n{body}\n)"

    # These come last, since their names hide the builtins from the annotations below them.

    def type(self, dst_type: dtypes.dtype | str) -> Self:
        """Convert every parameter and buffer, floating or not."""
        return self._apply(lambda x: x.type(dst_type))

    def half(self) -> Self:
        """Convert the floating parameters and buffers to float16."""
        return self._cast_floating_state(dtypes.float16)

    def bfloat16(self) -> Self:
        """Convert the floating parameters and buffers to bfloat16."""
        return self._cast_floating_state(dtypes.bfloat16)

    def double(self) -> Self:
        """Convert the floating parameters and buffers to float64."""
        return self._cast_floating_state(dtypes.float64)

    def float(self) -> Self:
        """Convert the floating parameters and buffers to float32."""
        return self._cast_floating_state(dtypes.float32)


def register_module_forward_pre_hook(hook: Callable[..., object]) -> RemovableHandle:
    """`register_forward_pre_hook` on every module."""
    return register(Everywhere._forward_pre_hooks, hook)


def register_module_forward_hook(
    hook: Callable[..., object], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`register_forward_hook` on every module."""
    return register(Everywhere._forward_hooks, hook, False, with_kwargs, always_call)


def register_module_full_backward_pre_hook(hook: Callable[..., object]) -> RemovableHandle:
    """`register_full_backward_pre_hook` on every module."""
    return register(Everywhere._backward_pre_hooks, hook)


def register_module_full_backward_hook(hook: Callable[..., object]) -> RemovableHandle:
    """`register_full_backward_hook` on every module."""
    return register(Everywhere._backward_hooks, hook)


register_module_backward_hook = register_module_full_backward_hook


# The registry's annotations name it, and `get_type_hints` of any module reads those.
vars(_registry)["Module"] = Module


def _keeping_ties(convert: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """A tensor that several modules share is moved once, so they share it on its new device too."""
    moved: dict[int, tuple[Tensor, Tensor]] = {}

    def once(x: Tensor) -> Tensor:
        if id(x) not in moved:
            if (new := convert(x)).device is x.device:
                return new
            moved[id(x)] = x, Parameter(new, x.requires_grad) if isinstance(x, Parameter) else new
        return moved[id(x)][1]

    return once
