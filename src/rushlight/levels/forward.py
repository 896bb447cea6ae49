"""Forward mode. The payload of a layer is the tensor's tangent, or None for zero. Tangents are never written to."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from ..core.dispatch import Level, bind, recording_from, state, write
from ..core.precision import widened_all
from ..core.primitive import GENERAL, MULTILINEAR, POINTWISE, BoundRule, Primitive
from ..core.tensor import Tensor
from ..ops.create import full_p
from ..ops.window import overwritten, retaken
from .graph import Leaf, backpropagate, conform
from .reverse import Reverse

Tangents = Sequence[Tensor | None]


class Forward(Level[Tensor]):
    def apply(self, primitive: Primitive, args: Sequence[object]) -> Tensor:
        inner, given = self.peel_all(args)
        result = bind(primitive, *inner)
        tangents = [tangent if rule else None for tangent, rule in zip(given, primitive.rules_for(len(args)))]
        if self.running and result._data.dtype.kind not in "biu" and any(each is not None for each in tangents):
            pushed = _like(result, _push(primitive, tangents, inner, result))
            # The user may write to it, so `x + 1` must not hand on the very tangent of `x`.
            is_shared = not primitive.is_view and any(pushed is each for each in tangents)
            return self.box(result, pushed.clone() if is_shared else pushed)
        return self.box(result, None) if primitive.is_view else result

    def write(self, dest: Tensor, source: Tensor) -> None:
        (inner_dest, old), (inner_source, new) = self.peel(dest), self.peel(source)
        if not self.running or (old is None and new is None):
            write(inner_dest, inner_source)
            return
        root, tangent = self.adopt(dest)
        tangent = overwritten(
            dest, zeros_as(root) if tangent is None else tangent, zeros_as(source) if new is None else new
        )
        write(self.peel(dest)[0], inner_source)
        dest._family.trace = (self, root, tangent)

    def retrace(self, view: Tensor) -> Tensor:
        with recording_from(0):
            return retaken(view)


def zeros_as(x: Tensor) -> Tensor:
    """Zeros in the shape and dtype of `x`, with none of its layers."""
    return bind(full_p, x.device, x._data.shape, x.dtype, 0, None)


def _like(result: Tensor, tangent: Tensor) -> Tensor:
    tangent = conform(tangent, tangent._data.shape, result._data.dtype)
    return tangent if tangent._data.shape == result._data.shape else tangent.expand(result._data.shape).clone()


def _push(primitive: Primitive, tangents: Tangents, args: list[Tensor], result: Tensor) -> Tensor:
    """The tangent of a result, from the same rules that reverse mode uses."""
    if primitive.widens_rules and result.itemsize == 2:
        tangents, args, result = widened_all(tangents), widened_all(args), result.float()
    if primitive.jvp is not None:
        return primitive.jvp(tangents, result, *args)
    rules = primitive.rules_for(len(args))
    moving = [
        (place, tangent, rule)
        for place, (tangent, rule) in enumerate(zip(tangents, rules))
        if tangent is not None and rule
    ]
    if primitive.kind is GENERAL:
        return _transposed(moving, args, result)
    if primitive.kind is POINTWISE:
        terms = [rule.run(tangent, [*args, result], tangent.shape, place) for place, tangent, rule in moving]
    elif primitive.kind is MULTILINEAR:
        terms = [bind(primitive, *args[:place], tangent, *args[place + 1 :]) for place, tangent, _ in moving]
    else:  # linear in all its operands at once
        substitutes = [
            tangent if tangent is not None else zeros_as(arg) if arg is not None and rule else arg
            for arg, tangent, rule in zip(args, tangents, rules)
        ]
        terms = [bind(primitive, *substitutes)]
    return functools.reduce(operator.add, terms)


def _transposed(moving: list[tuple[int, Tensor, BoundRule]], args: list[Tensor], result: Tensor) -> Tensor:
    """A reverse rule is linear in the gradient. So its own reverse derivative, at any gradient, is the forward rule."""
    zeros, seeds = zeros_as(result), []
    leaf = Leaf(zeros)
    with Reverse() as level, recording_from(min(state.recording_from, level.rank)):
        probe = level.box(zeros, leaf)
        for place, tangent, rule in moving:
            pulled = rule.run(probe, [*args, result], tangent.shape, place)
            if (node := level.peel(conform(pulled, tangent.shape, tangent._data.dtype))[1]) is not None:
                seeds.append((node, tangent))
    return backpropagate(seeds, {leaf}, retain=False).get(leaf, zeros)
