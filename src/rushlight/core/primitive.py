"""Primitives: the few operations that touch arrays. Every other operator is composed of them.

A primitive is described once, and NumPy, the transforms, the meta device and the kernels all read that description:

    @primitive(OPAQUE, LINEAR, shape=same, x=lambda grad, dims: bind(flip_p, grad, dims))
    def flip_p(x: Array, dims: Shape) -> Array: ...

Its *body* is a NumPy function with one result. Arguments that are typed as arrays are *operands*. The others are
*parameters*: plain data, never functions. One that computes several results packs them into one array.

Each differentiable operand has a *rule*, written with Tensor operators, so that it can be differentiated and batched in
turn. After the gradient, a rule's parameters name what it needs, and only that is saved: any argument of the body,
`result`, or these facts about its own operand: `input_shape`, and its `position` among the arguments. An operand
without a rule is a constant, also in the rules of the others.

A body acts on trailing dims and broadcasts over leading ones, so dims are passed as negative numbers. Then vmap needs
no rule for it. Where that cannot be, `batch` gets the operands with the mapped dim in front of each, or else
`batch=LOOP` runs the examples one by one.
"""

from __future__ import annotations

import enum
import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import ClassVar, Final, Literal, cast

import numpy as np

from ..kernels import Kernel
from ..kernels.forking import holding_off_fork
from ..kernels.generator import Generated, largest
from ..kernels.parts import elementwise, in_parts, leading_order
from ..kernels.strides import joint_shape, reduced
from ..kernels.tracing import is_array
from ..kernels.tracing import quiet as quiet
from . import shapes
from .meta import MetaArray, hollow
from .precision import in_float32, narrow_dtype
from .tensor import Array, Shape, Tensor

Rule = Callable[..., Tensor]
Compute = Callable[..., Array]
Into = Callable[..., object]
ShapeRule = Compute | Literal["values"]
BatchRule = Rule | Literal["loop"]
Source = int | slice | str  # where a rule's parameter lies among (*arguments, result), or the name of a fact


class Structure(enum.Enum):
    """How the cells of a result follow from those of the operands."""

    MAP = enum.auto()  # each from the same cell of operands that broadcast
    REDUCTION = enum.auto()  # each from the cells along `dims`; it takes `keepdim` too
    VIEW = enum.auto()  # they are cells of the one operand
    GATHER = enum.auto()  # they are picked from, or put at, places that integer operands name
    CONTRACTION = enum.auto()  # each is a sum of products
    FACTORY = enum.auto()  # from no operand. It is bound to a device, then `shape`, `dtype` and other parameters
    DRAW = enum.auto()  # a factory of random numbers, whose next parameter is the generator
    OPAQUE = enum.auto()  # in any other way


class Kind(enum.Enum):
    """What a primitive's rules mean. One rule serves both reverse and forward mode."""

    POINTWISE = enum.auto()  # a rule multiplies by a partial derivative, so it is the forward rule too
    LINEAR = enum.auto()  # a rule is the transpose; forward mode applies the primitive to the tangents
    MULTILINEAR = enum.auto()  # linear in each operand: forward mode substitutes one tangent at a time
    GENERAL = enum.auto()  # a rule is the vector-Jacobian product; forward mode transposes it


MAP, REDUCTION, VIEW, GATHER, CONTRACTION, FACTORY, DRAW, OPAQUE = Structure
POINTWISE, LINEAR, MULTILINEAR, GENERAL = Kind
_USUAL_KIND = {MAP: POINTWISE, VIEW: LINEAR, GATHER: LINEAR, CONTRACTION: MULTILINEAR}

LOOP: Final = "loop"  # the batch rule that is always right, and slow
BY_VALUES: Final = "values"  # the shape rule of a primitive whose result's shape depends on its operands' values


class BoundRule:
    """A rule, and where the values that its parameters name are found."""

    def __init__(self, function: Rule, places: dict[str, Source]) -> None:
        self.function = function
        self.sources = [places.get(name, name) for name in parameters_of(function)[0][1:]]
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
    """A function on arrays, with all that its readers need to know about it.

    shape   its shape rule: see `shapes.py`. Maps, reductions, views and factories have theirs already
    widen   compute half types in float32, and round once
    kernel  a hand-written twin of the body. Without one, the generator reads the body and writes what it can
    traced  the generator reads the body although there is a kernel, so that it can fuse with others
    small   with fewer elements than this in its operands, nothing is quicker than the body. A kernel may imply it
    into    `into(out, *args)` computes straight into `out`, which may be the first operand
    jvp     the forward rule, if it cannot be derived. It gets each argument's tangent, the result, then the arguments
    """

    all: ClassVar[list[Primitive]] = []

    def __init__(
        self, body: Compute, structure: Structure, kind: Kind | None = None, *, name: str = "",
        shape: ShapeRule | None = None, widen: bool = False, kernel: Kernel | None = None, into: Into | None = None,
        jvp: Rule | None = None, batch: BatchRule | None = None, small: int = 0, traced: bool = False,
        **rules: Rule,
    ) -> None:  # fmt: skip
        self.name = name or body.__name__.strip("_").removesuffix("_p")
        self.body, self.structure, self.kind = body, structure, kind or _USUAL_KIND.get(structure, GENERAL)
        self.shape, self.rules, self.jvp, self.batch = shape or self._usual_shape_rule(), rules, jvp, batch
        self.widen, self.kernel, self.into = widen, kernel, into
        if isinstance(body, np.ufunc):
            self.parameters, self.variadic, operands = ("x", "y")[: body.nin], False, body.nin
        else:
            self.parameters, self.variadic = parameters_of(body)
            operands = sum("Array" in body.__annotations__[parameter] for parameter in self.parameters)
        self.is_view = structure is VIEW
        self.is_unary = operands == 1 and not self.variadic  # then the operand comes first
        self.widens_rules = self.widen and self.kind is GENERAL  # such a rule has several steps, and may count
        self.small = small or (kernel.fewest if kernel else 0)
        is_traced = traced or structure is MAP or (structure in (REDUCTION, GATHER, OPAQUE) and kernel is None)
        self.is_traced = is_traced
        # Such a one only moves cells, or adds them in order.
        exact = not widen and structure is not REDUCTION and (structure is GATHER or self.kind is LINEAR)
        self._generated = Generated(self._in_numpy, self.name, self.cells, exact=exact).attempt if is_traced else None
        self._bound: list[BoundRule | None] = []
        self.all.append(self)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"

    def compute(self, *args: object) -> Array:
        """The result for NumPy arrays of any size, dtype and layout."""
        if self.kernel is not None and (result := self.kernel.attempt(*args)) is not None:
            return result
        if self._generated is not None and (result := self._generated(*args)) is not None:
            return result
        return holding_off_fork(self._in_numpy, *args)

    def _in_numpy(self, *args: object) -> Array:
        body = self.body
        if self.widen and narrow_dtype(args) is not None:
            body = functools.partial(in_float32, self.name, body if self.structure is MAP else self.compute)
            if self.is_unary and not self.rules and "dim" in self.parameters:  # a search: widen a few lines at a time
                return in_parts(body, *args, whole=-cast(int, args[self.parameters.index("dim")]))
        return elementwise(body, *args) if self.structure is MAP else body(*args)

    def cells(self, *args: object) -> int:
        """How large a call is. These two kinds of result can be far larger than any operand."""
        if self.structure is MAP:
            return math.prod(joint_shape({arg.shape for arg in args if is_array(arg)}))
        return max(largest(*args), self.shape(*args).size if self.structure is GATHER and callable(self.shape) else 0)

    def _usual_shape_rule(self) -> Compute:
        if self.structure in (GATHER, CONTRACTION, OPAQUE):
            raise TypeError(f"{self.name}: its structure does not say what shape it gives; pass shape=")
        if self.structure in (FACTORY, DRAW):
            return lambda shape, dtype, *others: hollow(shape, dtype._numpy)
        return self._mapped if self.structure is MAP else self._reduced if self.structure is REDUCTION else self.body

    def _mapped(self, *args: Array) -> Array:
        operands = [arg for arg in args if isinstance(arg, (np.ndarray, MetaArray))]
        shape = shapes.batch_shape(0, *operands)
        return hollow(shape, self._dtype_for(args), leading_order(shape, operands))

    def _reduced(self, *args: Array) -> Array:
        given = dict(zip(self.parameters, args))
        operands = [arg for arg in args if isinstance(arg, (np.ndarray, MetaArray))]
        shape = reduced(shapes.batch_shape(0, *operands), given["dims"], given.get("keepdim", False))  # type: ignore[arg-type]
        return hollow(shape, self._dtype_for(args))

    def _dtype_for(self, args: Sequence[object]) -> np.dtype:
        """The body knows best, so try it on one element."""
        ones = [np.ones((1,) * x.ndim, x.dtype) if isinstance(x, (np.ndarray, MetaArray)) else x for x in args]
        return np.asarray(in_float32(self.name, self.body, *ones) if self.widen else self.body(*ones)).dtype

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
    structure: Structure, kind: Kind | None = None, **traits: str | int | Kernel | Callable[..., object]
) -> Callable[[Compute], Primitive]:
    """`Primitive` as a decorator. Each rule is passed under the name of its operand."""
    return lambda body: Primitive(body, structure, kind, **traits)  # type: ignore[arg-type]


def parameters_of(function: Callable[..., object]) -> tuple[tuple[str, ...], bool]:
    """A function's positional parameters, and whether the last is starred."""
    code = inspect.unwrap(function).__code__
    variadic = bool(code.co_flags & 0x04)
    return code.co_varnames[: code.co_argcount + variadic], variadic
