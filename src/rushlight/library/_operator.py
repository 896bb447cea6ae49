"""An operator of the user's: its kernels, and how a call chooses among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..amp import autocast, is_autocast_cpu_enabled
from ..autograd.context import FunctionCtx, as_tuple
from ..autograd.function import Function, OutDims, VmapInfo
from ..core import dtypes
from ..core.attributes import META
from ..core.autocasting import cast
from ..core.dispatch import is_recording, outermost
from ..core.overriding import Arguments, Keywords, active_modes, answer_of, overriders
from ..core.tensor import Tensor, storage_of
from ..func.trees import leaves, map_leaves, with_leaves
from ..ops.join import stack
from ._schema import Schema, fits

Kernel = Callable[..., Any]  # its signature is the schema's
COMPOSITE = "CompositeImplicitAutograd"  # the key of a kernel that is made of other operators, which transforms see
ANY_DEVICE = "CompositeExplicitAutograd"


class OpOverload:
    """What `torch.ops.namespace.name.overload` is."""

    def __init__(self, name: str, schema: Schema | None = None) -> None:
        self._name, self._schema = name, schema
        self.namespace, _, rest = name.partition("::")
        self.__name__ = rest if "." in rest else f"{rest}.default"
        self.kernels: dict[str, Kernel] = {}  # by PyTorch's dispatch key
        self.backward: Kernel | None = None
        self.setup_context: Kernel | None = None
        self.vmap: Kernel | None = None
        self.cast_inputs: dtypes.dtype | None = None

    def name(self) -> str:
        """Such as "namespace::name.overload"."""
        return self._name

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverload {self}>"

    def __deepcopy__(self, memo: object) -> OpOverload:
        return self

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if (takers := overriders((*args, *kwargs.values()))) or active_modes():
            return answer_of(self, takers, args, kwargs)
        args, kwargs = self.bound(args, kwargs)
        if is_autocast_cpu_enabled() and (self.cast_inputs or "AutocastCPU" in self.kernels):
            with autocast("cpu", enabled=False):
                given = [cast(value, self.cast_inputs) if self.cast_inputs else value for value in args]
                return self.kernels.get("AutocastCPU", self)(*given, **kwargs)
        tensors = _tensors((args, kwargs))
        own_rule = self.kernels.get("AutogradCPU") or self.kernels.get("Autograd")
        if own_rule and is_recording() and any(x.requires_grad for x in tensors):
            return own_rule(*args, **kwargs)
        if COMPOSITE in self.kernels and "CPU" not in self.kernels:
            return self.kernels[COMPOSITE](*args, **kwargs)
        if outermost(tensors) is None or (self._schema and self._schema.mutated):
            return self.compute(args, kwargs)
        return _through_transforms(self, args, kwargs)

    def bound(self, args: Arguments, kwargs: Keywords, exactly: bool = False) -> tuple[Arguments, Keywords]:
        """All the arguments, by position as far as the schema allows."""
        if self._schema is None:
            return args, kwargs
        try:
            bound = self._schema.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise RuntimeError(f"{self._name}: {error}; call it as {self._schema}") from None
        for name, value in bound.arguments.items():
            if not fits(value, wanted := self._schema.types[name], exactly):
                raise RuntimeError(f"{self._name}: {name} is a {type(value).__name__}; pass one of type {wanted}")
        bound.apply_defaults()
        return bound.args, bound.kwargs

    def written(self, args: Arguments, kwargs: Keywords) -> list[Tensor]:
        if self._schema is None or not self._schema.mutated:
            return []
        given = self._schema.signature.bind(*args, **kwargs).arguments
        return _tensors([given[name] for name in self._schema.mutated])

    def compute(self, args: Arguments, kwargs: Keywords) -> object:
        """Run the kernel for the device, on tensors without history."""
        on_meta = any(x is META or (isinstance(x, Tensor) and x.is_meta) for x in leaves((args, kwargs)))
        kernel = self.kernels.get("Meta") if on_meta else self.kernels.get("CPU") or self.kernels.get(ANY_DEVICE)
        if kernel is None and on_meta and self._schema and self._schema.text.endswith("-> ()"):
            return None
        if kernel is None:
            way_out = "register_fake" if on_meta else 'a kernel for "cpu"'
            raise NotImplementedError(f"{self._name}: has no kernel for this device; give it {way_out}")
        for x in self.written(args, kwargs):
            if x.requires_grad and is_recording():
                raise RuntimeError(f"{self._name}: writes to a tensor that requires grad; call it under no_grad()")
            storage_of(x).version += 1  # the kernel may write through NumPy
        if outermost(_tensors((args, kwargs))):
            args, kwargs = map_leaves(lambda x: x.detach() if isinstance(x, Tensor) else x, (args, kwargs))
        return kernel(*args, **kwargs)


def _tensors(tree: object) -> list[Tensor]:
    return [x for x in leaves(tree) if isinstance(x, Tensor)]


def _through_transforms(op: OpOverload, args: Arguments, kwargs: Keywords) -> object:
    """Call the operator as a Function. That takes and gives flat tuples, where an operator may have lists."""
    outline, shape_of_result = map_leaves(lambda _: None, args), list[object]()

    def flattened(result: object) -> tuple[object, ...]:
        shape_of_result[:] = [map_leaves(lambda _: None, result)]
        return tuple(leaves(result))

    def forward(*flat: object) -> tuple[object, ...]:
        return flattened(op.compute(with_leaves(outline, flat), kwargs))

    def setup_context(ctx: FunctionCtx, flat: Arguments, outputs: Arguments) -> None:
        ctx.needs_input_grad = with_leaves(outline, ctx.needs_input_grad)
        if op.setup_context is not None:
            given = {"inputs": with_leaves(outline, flat), "output": with_leaves(shape_of_result[0], outputs)}
            op.setup_context(ctx=ctx, **given, **{"keyword_only_inputs": kwargs} if kwargs else {})

    def backward(ctx: FunctionCtx, *grads: object) -> tuple[object, ...]:
        if op.backward is None:
            raise RuntimeError(f"{op.name()}: has no gradient; give it one with register_autograd")
        returned = as_tuple(op.backward(ctx, *as_tuple(with_leaves(shape_of_result[0], grads))))
        if len(returned) < len(outline):
            raise RuntimeError(f"{op.name()}: its backward gave {len(returned)} gradients; return {len(outline)}")
        return tuple(leaves([like if grad is None else grad for grad, like in zip(returned, outline)]))

    def vmap(info: VmapInfo, dims: tuple[int | None, ...], *flat: Any) -> tuple[object, OutDims]:
        if op.vmap is not None:
            result, out_dims = op.vmap(info, with_leaves(outline, dims), *with_leaves(outline, flat), **kwargs)
            return flattened(result), out_dims if isinstance(out_dims, int) else tuple(leaves(out_dims))
        examples = ([x if dim is None else x[i] for x, dim in zip(flat, dims)] for i in range(info.batch_size))
        results = [flattened(op(*with_leaves(outline, example), **kwargs)) for example in examples]
        return tuple(map(stack, zip(*results))), 0

    rules: list[Kernel] = [forward, setup_context, backward, vmap]
    methods = {rule.__name__: staticmethod(rule) for rule in rules}
    outputs = type(op.name(), (Function,), methods).apply(*leaves(args))  # type: ignore[attr-defined]
    return with_leaves(shape_of_result[0], outputs)


class OpOverloadPacket:
    """What `torch.ops.namespace.name` is. A call goes to the first overload that takes the arguments."""

    def __init__(self, name: str) -> None:
        self._qualified_op_name, self.__name__ = name, name.partition("::")[2]
        self._overloads: dict[str, OpOverload] = {}

    def overloads(self) -> list[str]:
        """The names of the overloads."""
        return list(self._overloads)

    def __getattr__(self, name: str) -> OpOverload:
        if name not in (overloads := vars(self).get("_overloads", {})):
            raise AttributeError(f"{self} has no overload {name!r}; it has {', '.join(overloads)}")
        return overloads[name]

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if (takers := overriders((*args, *kwargs.values()))) or active_modes():
            return answer_of(self, takers, args, kwargs)
        *others, last = overloads = self._overloads.values()
        fitting = (op for exactly in (True, False) for op in overloads if _takes(op, args, kwargs, exactly))
        return (next(fitting, last) if others else last)(*args, **kwargs)

    def __str__(self) -> str:
        return self._qualified_op_name.replace("::", ".")

    def __repr__(self) -> str:
        return f"<OpOverloadPacket {self}>"

    def __deepcopy__(self, memo: object) -> OpOverloadPacket:
        return self


def _takes(op: OpOverload, args: Arguments, kwargs: Keywords, exactly: bool) -> bool:
    try:
        op.bound(args, kwargs, exactly)
    except RuntimeError:
        return False
    return True
