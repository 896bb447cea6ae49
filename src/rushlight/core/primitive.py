"""Primitives: the few operations that touch arrays. Every other operator is composed of them.

A primitive is a NumPy function with a derivative rule for each differentiable operand:

    @primitive(LINEAR, x=lambda grad, diagonal: triu(grad, diagonal))
    def _triu(x: Array, diagonal: int) -> Array: ...

A rule is written with Tensor operators, so it can itself be differentiated and batched. After the gradient, its
parameters name what it needs, and only that is saved: any parameter of the function, `result`, or these facts about
its own operand: `input_shape`, and its `position` among the arguments.

An operand without a rule is a constant, also in the rules of the others.

A primitive must act on trailing dims and broadcast over leading ones, so pass dims as negative numbers. Then vmap
needs no rule for it. Where that cannot be, `batch` gets the operands with the mapped dim in front of each, or else
`batch=LOOP` runs the examples one by one.

A primitive has one result. One that computes several packs them into one array, for its operator to take apart.
"""

from __future__ import annotations

import contextvars
import enum
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final, Literal, TypeVar, cast

import numpy as np

from .. import kernels
from .tensor import Array, Shape, Tensor

if TYPE_CHECKING:
    from types import CodeType

_Value = TypeVar("_Value")
Rule = Callable[..., Tensor]
Compute = Callable[..., Array]
Source = int | slice | str  # where a rule's parameter lies among (*arguments, result), or the name of a fact

_FLOAT32 = np.dtype(np.float32)

# NumPy's floating-point warnings are off in this context. Entering a copy costs a tenth of `np.errstate`.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
quiet = _quiet.copy


class Kind(enum.Enum):
    """What a primitive's rules mean. One rule serves both reverse and forward mode."""

    CONSTANT = enum.auto()  # no derivative
    POINTWISE = enum.auto()  # a rule multiplies by a partial derivative, so it is the forward rule too
    LINEAR = enum.auto()  # a rule is the transpose; forward mode applies the primitive to the tangents
    VIEW = enum.auto()  # linear, and the result lies in the first operand's memory
    MULTILINEAR = enum.auto()  # linear in each operand: forward mode substitutes one tangent at a time
    GENERAL = enum.auto()  # a rule is the vector-Jacobian product; forward mode transposes it


CONSTANT, POINTWISE, LINEAR, VIEW, MULTILINEAR, GENERAL = Kind


LOOP: Final = "loop"  # the batch rule that is always right, and slow


class BoundRule:
    """A rule, and where the values that its parameters name are found."""

    def __init__(self, function: Rule, places: dict[str, Source]) -> None:
        self.function = function
        self.sources = [places.get(name, name) for name in parameters_of(function.__code__)[0][1:]]
        self.places = [source for source in self.sources if isinstance(source, int)]
        self.starred = next((source for source in self.sources if isinstance(source, slice)), None)
        self.reads_places_only = len(self.places) == len(self.sources)

    def run(self, grad: Tensor, values: Sequence[object], input_shape: Shape, position: int) -> Tensor:
        """`values` are the primitive's arguments and then its result."""
        if self.reads_places_only:
            return self.function(grad, *map(values.__getitem__, self.places))
        facts, found = {"input_shape": input_shape, "position": position}, []
        for source in self.sources:
            found.append(facts[source] if type(source) is str else values[source])  # type: ignore[index]
        return self.function(grad, *found)


class Primitive:
    """A function on arrays, with what the transforms need to know about it.

    `widen` computes half types in float32 and rounds once. `jvp` replaces the derived forward rule: it gets one
    tangent or None for each argument, then the result, then the arguments.
    """

    def __init__(
        self, function: Compute, kind: Kind, rules: dict[str, Rule], *, name: str = "", widen: bool = False,
        jvp: Rule | None = None, batch: Rule | Literal["loop"] | None = None,
    ) -> None:  # fmt: skip
        self.name = name or function.__name__.lstrip("_")
        self.function, self.kind, self.rules, self.jvp, self.batch = function, kind, rules, jvp, batch
        self.widens_rules = widen and kind is GENERAL  # such a rule has several steps, and may count or add up
        self.compute = in_float32(self.name, function) if widen else function
        self.is_view = kind is VIEW
        if isinstance(function, np.ufunc):
            self.parameters, self.variadic, operands = ("x", "y")[: function.nin], False, function.nin
        else:
            self.parameters, self.variadic = parameters_of(function.__code__)
            operands = sum("Array" in function.__annotations__[parameter] for parameter in self.parameters)
        self.is_unary = operands == 1 and not self.variadic  # then the operand comes first
        self._bound: list[BoundRule | None] = []

    def rules_for(self, count: int) -> list[BoundRule | None]:
        """For each of so many arguments its rule, or None if nothing flows to it."""
        rules = self._bound or self._bind_rules()
        return rules + rules[-1:] * (count - len(rules)) if self.variadic else rules

    def _bind_rules(self) -> list[BoundRule | None]:
        places: dict[str, Source] = {name: place for place, name in [*enumerate(self.parameters), (-1, "result")]}
        if self.variadic:
            places[self.parameters[-1]] = slice(len(self.parameters) - 1, -1)
        self._bound = [rule and BoundRule(rule, places) for rule in map(self.rules.get, self.parameters)]
        return self._bound


def primitive(
    kind: Kind,
    *,
    name: str = "",
    widen: bool = False,
    jvp: Rule | None = None,
    batch: Rule | Literal["loop"] | None = None,
    **rules: Rule,
) -> Callable[[Compute], Primitive]:
    """Make a function a Primitive. Each rule is passed under the name of its operand."""
    return functools.partial(Primitive, kind=kind, rules=rules, name=name, widen=widen, jvp=jvp, batch=batch)


def parameters_of(code: CodeType) -> tuple[tuple[str, ...], bool]:
    """A function's positional parameters, and whether the last is starred."""
    variadic = bool(code.co_flags & 0x04)
    return code.co_varnames[: code.co_argcount + variadic], variadic


def is_half(dtype: np.dtype) -> bool:
    return dtype.itemsize == 2 and dtype.kind not in "iu"


def is_float8(dtype: np.dtype) -> bool:
    return dtype.itemsize == 1 and dtype.kind not in "biu"


def widened_all(values: Sequence[_Value]) -> list[_Value]:
    """Arguments for a rule, with the half tensors in float32."""
    return [cast(_Value, x.float()) if isinstance(x, Tensor) and is_half(x._data.dtype) else x for x in values]


def is_narrow(dtype: np.dtype) -> bool:
    """Whether it is a floating type with too few bits to add up or count in."""
    return dtype.itemsize <= 2 and dtype.kind not in "biu"


def converted(x: Array, dtype: np.dtype) -> Array:
    """`x.astype(dtype)`. NumPy converts half types one element at a time."""
    if x.size and x.dtype.char + dtype.char in ("ef", "fe", "Ef", "fE") and kernels.repays(4 * x.size):
        result = kernels.elementwise.apply("copy", x, dtype=dtype)
        if result is not None:
            return result
    return x.astype(dtype, "C" if is_row_major(x) else "K")  # "K" would make an expanded dim the fastest


def is_row_major(x: Array) -> bool:
    """Whether the dims that move through memory do so in order, gaps or not."""
    return x.flags.c_contiguous or (strides := [*filter(None, x.strides)]) == sorted(strides, reverse=True)


def in_float32(name: str, function: Compute) -> Compute:
    def compute(*args: object) -> Array:
        for arg in args:
            if type(arg) is np.ndarray and arg.itemsize <= 2 and is_narrow(half := arg.dtype):
                if is_float8(half):
                    raise NotImplementedError(f"{name}: torch.{half} only stores numbers; use .float() first")
                break
        else:
            return function(*args)
        result = function(*[converted(a, _FLOAT32) if type(a) is np.ndarray and a.dtype == half else a for a in args])
        return converted(np.asarray(result), half) if result.dtype == _FLOAT32 else result

    return compute
