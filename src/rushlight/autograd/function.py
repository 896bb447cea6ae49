"""`Function`: an operator whose derivative the user writes.

Like a primitive, a call passes through the levels of its operands from the outside in. Each level peels its layer,
calls the function on what was inside, and wraps the outputs.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, cast

from ..core.dispatch import Level, is_recording, outermost, recording_from
from ..core.tensor import Tensor
from ..core.variant import Variant, unwrapped, variant_of
from ..levels.batch import Batch
from ..levels.forward import Forward, zeros_as
from ..levels.functional import Functional
from ..levels.reverse import TAPE, Reverse
from .calls import record_call
from .context import FunctionCtx, Values, among, as_result, as_tuple, is_differentiable, method_of
from .forward_ad import is_dual_level

__all__ = ["Function", "FunctionCtx", "once_differentiable"]

OutDims = int | None | tuple[int | None, ...]


class Function:
    """Subclass it with static methods `forward` and `backward`, and call `apply`.

    `forward` either takes `ctx` first, or leaves it to `setup_context(ctx, inputs, output)`. The `func` transforms
    need the second style; forward mode needs `jvp`; vmap needs `vmap` or `generate_vmap_rule = True`.

    >>> class Clip(torch.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         return x * 1
    ...     @staticmethod
    ...     def backward(ctx, grad):
    ...         return grad.where(grad < 1, 1)
    >>> x = torch.ones(1, requires_grad=True)
    >>> torch.autograd.grad(Clip.apply(x) * 5, x)
    (tensor([1.]),)
    """

    generate_vmap_rule: ClassVar[bool] = False
    # Their signatures are the subclass's own.
    forward: ClassVar[Callable[..., object]]
    setup_context: ClassVar[Callable[..., object]]
    backward: ClassVar[Callable[..., object]]
    jvp: ClassVar[Callable[..., object]]
    vmap: ClassVar[Callable[..., tuple[object, OutDims]]]

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise RuntimeError(f"{type(self).__name__}: a Function is not called; use {type(self).__name__}.apply(...)")

    @classmethod
    def apply(cls, *args: object, **kwargs: object) -> Any:  # whatever `forward` returns
        """Run `forward`, and record the call so that `backward` gives its gradient."""
        if kwargs or hasattr(cls, "setup_context"):
            context = () if hasattr(cls, "setup_context") else (None,)
            bound = inspect.signature(method_of(cls, "forward")).bind(*context, *args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError(f"{cls.__name__}.apply: {', '.join(bound.kwargs)} must be positional in forward")
            args = bound.args[len(context) :]
        return _call(cls, args)[0]


def once_differentiable(backward: Callable[..., object]) -> Callable[..., object]:
    """Decorate a `backward` that cannot itself be differentiated, so that trying to is an error."""

    class Once(Function):
        @staticmethod
        def forward(ctx: FunctionCtx, outer: FunctionCtx, *grads: object) -> object:
            return backward(outer, *grads)

        @staticmethod
        def backward(ctx: FunctionCtx, *grads: object) -> None:
            raise RuntimeError(f"{backward.__qualname__} is marked once_differentiable; it has no second derivative")

    return functools.wraps(backward)(lambda ctx, *grads: Once.apply(ctx, *grads))


def _call(function: type[Function], args: Values) -> tuple[object, FunctionCtx]:
    level = outermost(args)
    if level is None or level is TAPE:
        return _call_eagerly(function, args, args)
    if isinstance(level, Variant):
        for x in args:
            if isinstance(x, Tensor) and (variant := variant_of(x)) is not None and variant.kind != "sparse":
                raise NotImplementedError(
                    f"{function.__name__}: a Function takes no {variant.kind} tensor; {variant.way_out}"
                )
        return _call_eagerly(function, args, [unwrapped(x) if isinstance(x, Tensor) else x for x in args])
    inner, payloads = level.peel_all(args)
    if isinstance(level, Functional):
        result, ctx = _call(function, tuple(inner))
        return as_result([level.own(y) if isinstance(y, Tensor) else y for y in as_tuple(result)], result), ctx
    if not level.running or all(payload is None for payload in payloads):
        return _call(function, tuple(inner))
    if not hasattr(function, "setup_context") and not is_dual_level(level):
        raise RuntimeError(f"{function.__name__}: a func transform needs a Function with setup_context; move ctx there")
    if isinstance(level, Batch):
        return _call_batched(function, level, inner, payloads), FunctionCtx()
    result, ctx = _call(function, tuple(inner))
    if hasattr(function, "setup_context"):  # each level saves its own view of the inputs and outputs
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(payload is not None for payload in payloads)
        function.setup_context(ctx, tuple(inner), result)
    if ctx._dirty:
        raise NotImplementedError(f"{function.__name__}: mark_dirty does not work under a transform; return a copy")
    if isinstance(level, Forward):
        return _push_tangents(function, ctx, level, inner, payloads, result), ctx
    assert isinstance(level, Reverse)
    return record_call(function, ctx, level, inner, payloads, result) if level.records else result, ctx


def _call_eagerly(function: type[Function], args: Values, plain: Sequence[object]) -> tuple[object, FunctionCtx]:
    ctx, edges = FunctionCtx(), TAPE.peel_all(plain)[1]
    ctx.needs_input_grad = tuple(edge is not None for edge in edges)
    with recording_from(math.inf):
        if hasattr(function, "setup_context"):
            result = method_of(function, "forward")(*args)
            function.setup_context(ctx, args, result)
        else:
            result = method_of(function, "forward")(ctx, *args)
    return record_call(function, ctx, TAPE, args, edges, result) if is_recording() and any(edges) else result, ctx


def _push_tangents(
    function: type[Function], ctx: FunctionCtx, level: Level[Tensor], args: Sequence[object],
    tangents: Sequence[Tensor | None], result: object,
) -> object:  # fmt: skip
    given = [
        zeros_as(x) if tangent is None and isinstance(x, Tensor) and ctx._materialize else tangent
        for x, tangent in zip(args, tangents)
    ]
    ctx._unpack = lambda: ctx._for_forward
    try:
        outputs, pushed = as_tuple(result), as_tuple(method_of(function, "jvp")(ctx, *given))
    finally:
        ctx._unpack, ctx._for_forward = None, ()
    if len(pushed) != len(outputs):
        raise RuntimeError(f"{function.__name__}.jvp returned {len(pushed)} tangents; return {len(outputs)}, or None")
    wrapped = list(outputs)
    for slot, (y, tangent) in enumerate(zip(outputs, pushed)):
        if isinstance(y, Tensor) and isinstance(tangent, Tensor) and is_differentiable(ctx, y):
            if tangent.shape != y.shape:
                raise RuntimeError(f"{function.__name__}.jvp: give output {slot} a tangent of shape {list(y.shape)}")
            wrapped[slot] = level.box(y.clone() if among(y, args) else y, tangent.to(y.dtype))
    return as_result(wrapped, result)


class VmapInfo(NamedTuple):
    """What a Function's `vmap` learns of the transform."""

    batch_size: int
    randomness: str


def _call_batched(function: type[Function], level: Batch, args: Sequence[object], mapped: Sequence[object]) -> object:
    dims: OutDims = 0
    if function.generate_vmap_rule:
        result = _over_batch(function, level, mapped).apply(*args)
    elif hasattr(function, "vmap"):
        in_dims = tuple(0 if flag else None for flag in mapped)
        result, dims = function.vmap(VmapInfo(level.size, level.randomness), in_dims, *args)
    else:
        raise RuntimeError(f"vmap: {function.__name__} has no rule; define vmap, or set generate_vmap_rule = True")
    outputs = as_tuple(result)
    out_dims = dims if isinstance(dims, tuple) else (dims,) * len(outputs)
    wrapped = [
        y if d is None or not isinstance(y, Tensor) else level.batch(y.movedim(d, 0)) for y, d in zip(outputs, out_dims)
    ]
    return as_result(wrapped, result)


def _over_batch(function: type[Function], outer: Batch, mapped: Sequence[object]) -> type[Function]:
    """The Function on whole batches whose every method is the original one under vmap."""

    def wrapped(level: Batch, values: Sequence[object], flags: Sequence[object] | None = None) -> Values:
        flags = [True] * len(values) if flags is None else flags
        return tuple(level.batch(x) if flag and isinstance(x, Tensor) else x for x, flag in zip(values, flags))

    def unbatched(level: Batch, result: object) -> object:
        return as_result([level.unbatch(y) if isinstance(y, Tensor) else y for y in as_tuple(result)], result)

    def forward(*args: object) -> object:
        with Batch(outer.size, outer.randomness) as level:
            return unbatched(level, function.forward(*wrapped(level, args, mapped)))

    def setup_context(ctx: FunctionCtx, args: Values, result: object) -> None:
        with Batch(outer.size, outer.randomness) as level:
            function.setup_context(
                ctx, wrapped(level, args, mapped), as_result(wrapped(level, as_tuple(result)), result)
            )
            ctx._to_save, vars(ctx)["_backward_mapped"] = level.peel_all(ctx._to_save)
            ctx._for_forward, vars(ctx)["_jvp_mapped"] = level.peel_all(ctx._for_forward)
            ctx._constant = level.peel_all(ctx._constant)[0]

    def derivative(name: str, ctx: FunctionCtx, *vectors: object) -> object:
        with Batch(outer.size, outer.randomness) as level:
            saved = wrapped(level, ctx.saved_tensors, vars(ctx)[f"_{name}_mapped"])
            ctx._unpack = lambda: cast(Sequence[Tensor], saved)
            result = method_of(function, name)(ctx, *wrapped(level, vectors, mapped if name == "jvp" else None))
            if name == "jvp":
                return unbatched(level, result)
            grads = as_tuple(unbatched(level, result))
            return tuple(g.sum(0) if isinstance(g, Tensor) and not flag else g for g, flag in zip(grads, mapped))

    methods: dict[str, Callable[..., object]] = {"forward": forward, "setup_context": setup_context}
    methods |= {name: functools.partial(derivative, name) for name in ("backward", "jvp")}
    members = {name: staticmethod(method) for name, method in methods.items()}
    return type(function.__name__, (Function,), {**members, "generate_vmap_rule": True})
