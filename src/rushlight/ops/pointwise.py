"""How an elementwise operator promotes, broadcasts and runs. The operators themselves are in the files beside this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, ParamSpec, TypeAlias

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import as_number, broadcast, require_tensor
from ..core.dispatch import bind
from ..core.forms import Operator, deliver, inplace, named, require_no_partial_overlap
from ..core.primitive import CONSTANT, POINTWISE, Compute, Kind, Primitive, Rule, is_row_major, primitive, quiet
from ..core.promotion import at_least_floating, common_dtype, wrap_number
from ..core.tensor import SOLITARY, Array, Number, Tensor, storage_of, wrap
from ..kernels.parts import PART, in_parts
from ..kernels.strides import inverse, memory_order

Operand: TypeAlias = Tensor | Number
Numbers: TypeAlias = Literal["both", "either", "second"]
_Rest = ParamSpec("_Rest")

# The dtype categories that an operator takes.
ANY = frozenset({dtypes.BOOLEAN, dtypes.INTEGER, dtypes.FLOATING, dtypes.COMPLEX})
NUMERIC, REAL = ANY - {dtypes.BOOLEAN}, ANY - {dtypes.COMPLEX}
INTEGRAL = frozenset({dtypes.BOOLEAN, dtypes.INTEGER})
INEXACT = ANY - INTEGRAL

_ONE_PASS = 0.25  # the cost at which an operator without a kernel goes to the threads just when they pay
_FLOAT32 = np.dtype(np.float32)


class Fused(NamedTuple):
    """An elementwise kernel: what NumPy's twin costs in passes over memory, and whether they give the same bits."""

    name: str
    cost: float
    exact: bool = False

    def before(self, twin: Compute) -> Compute:
        suits = kernels.repays if self.exact else kernels.wanted

        def compute(*args: Array | float) -> Array:
            size, dtype = 0, _FLOAT32
            for x in args:
                if isinstance(x, np.ndarray):
                    if x.dtype.char not in "feE":
                        return twin(*args)
                    size, dtype = max(size, x.size), x.dtype if x.itemsize == 2 else dtype
            if suits(size * self.cost):
                arrays = [arg if isinstance(arg, np.ndarray) else np.array(arg, _FLOAT32) for arg in args]
                result = kernels.elementwise.apply(self.name, *arrays, dtype=dtype)
                if result is None and not self.exact:  # a copy costs less than NumPy's passes
                    result = kernels.elementwise.apply(self.name, *[x.copy("K") for x in arrays], dtype=dtype)
                if result is not None:
                    return result
            return twin(*args)

        return compute


class Pointwise(Primitive):
    """An elementwise primitive: a function of `x`, and perhaps `y` and `z`, in one dtype, with a rule for each.

    `floating` turns integers into the default dtype first. Without `widen`, half types are not computed in float32,
    so a number is rounded to the half type before it is compared. `numbers` says which operands need not be tensors.
    `kernel` names a function of `kernels/elementwise.py` for large float32 and half operands.
    """

    def __init__(
        self, name: str, function: Compute, *partials: Rule, takes: frozenset[int] = ANY, floating: bool = False,
        widen: bool = True, numbers: Numbers = "either", kind: Kind = POINTWISE, jvp: Rule | None = None,
        kernel: Fused | None = None, compares: bool = False,
    ) -> None:  # fmt: skip
        rules = dict(zip("xyz", partials))
        super().__init__(function, kind if partials else CONSTANT, rules, name=name, widen=widen, jvp=jvp)
        self.takes, self.floating, self.widen, self.numbers = takes, floating, widen, numbers
        self.compares = compares
        self.cost = kernel.cost if kernel else _ONE_PASS
        general = on_all_threads(function, self.compute)
        self.compute = self._short_cut(kernel.before(general) if kernel else general)
        self.direct = _DIRECT_FLOATING if floating else _DIRECT  # dtypes on which the function can run as it is
        self.direct = frozenset(dtype for dtype in self.direct if dtypes.FROM_NUMPY[dtype]._category in takes)

    def _short_cut(self, general: Compute) -> Compute:
        function, cost = self.function, self.cost

        def compute(x: Array, *others: Array) -> Array:
            is_small = x.ndim and x.itemsize > 2 and x.size * cost < kernels.threshold
            if is_small and (x.flags.c_contiguous or not any(x.strides)):
                return function(x, *others)
            return general(x, *others)

        return compute

    def dtype_for(self, common: dtypes.dtype) -> dtypes.dtype:
        require_category(self.name, common, self.takes)
        return at_least_floating(common) if self.floating else common


def require_category(name: str, dtype: dtypes.dtype, takes: frozenset[int]) -> None:
    if dtype._category not in takes:
        raise NotImplementedError(f"{name}: not defined for {dtype}; convert the input with .to(dtype)")


def flat(grad: Tensor) -> Tensor:
    """The rule of a step function."""
    return grad.new_zeros(grad.shape)


@primitive(POINTWISE, x=lambda grad: grad, ignored=flat)
def _ignoring(x: Array, ignored: Array) -> Array:
    return np.broadcast_arrays(x, ignored)[0].copy("K")


def with_zero_gradient(x: Tensor, *ignored: object) -> Tensor:
    """Keep `x` in the graph of tensors that it does not vary with, so that `backward` gives them zeros and no error."""
    for each in ignored:
        if isinstance(each, Tensor) and each.requires_grad:
            x = bind(_ignoring, x, each)
    return x


def no_rule(name: str, role: str) -> Rule:
    """The rule of an operand whose derivative has no closed form."""

    def refuse(grad: Tensor) -> Tensor:
        raise NotImplementedError(f"{name}: there is no derivative with respect to {role}; detach() it")

    return refuse


_DIRECT_FLOATING = frozenset(map(np.dtype, "fdFD"))
_DIRECT = _DIRECT_FLOATING | frozenset(map(np.dtype, ("?", "u1", "i1", "i2", "i4", "i8")))
# The Python numbers that NumPy treats as PyTorch does beside each kind of array, or else refuses.
_WEAK = {"b": (bool,), "u": (int,), "i": (int,), "f": (float, int), "c": (float, int, complex)}


def on_all_threads(function: Compute, for_halves: Compute | None = None) -> Compute:
    """An elementwise function for any size. As in PyTorch, the result is laid out like the first full-size operand."""

    def compute(*args: object) -> Array:
        arrays = [arg for arg in args if type(arg) is np.ndarray]
        chosen = for_halves if for_halves and any(x.itemsize <= 2 for x in arrays) else function
        if all(map(is_row_major, arrays)):
            return in_parts(chosen, *args)
        shape = np.broadcast(*arrays).shape
        leader = next((x for x in arrays if x.shape == shape and any(x.strides)), None)
        if leader is None:
            return in_parts(chosen, *args)
        order = memory_order(shape, leader.strides)
        turned = {id(x): _along_memory(x[(None,) * (len(shape) - x.ndim)].transpose(order)) for x in arrays if x.ndim}
        result = in_parts(chosen, *[turned.get(id(arg), arg) for arg in args])
        return np.ascontiguousarray(result).transpose(inverse(order))

    return compute


def _along_memory(x: Array) -> Array:
    """A tiled copy is quicker than reading across the grain, which misses the cache at every element."""
    across = x.shape[-1] > 1 and x.strides[-1] >= 64 and x.itemsize in x.strides
    return kernels.copy.contiguous(x) if across and kernels.repays(x.size) else x


def unary(op: Pointwise, x: Tensor, out: Tensor | None = None) -> Tensor:
    if not isinstance(x, Tensor) or x._data.dtype not in op.direct:
        result = bind(op, require_tensor(op.name, x).to(op.dtype_for(x.dtype)))
    elif x._family.trace is None and out is None and x._data.size * op.cost < kernels.threshold:
        data = quiet().run(op.function, x._data)
        return wrap(data if type(data) is np.ndarray else np.asarray(data))
    else:
        result = bind(op, x)
    return result if out is None else deliver_elementwise(op.name, result, out, x)


def binary(op: Pointwise, x: Operand, y: Operand, out: Tensor | None = None) -> Tensor:
    if (
        out is None
        and isinstance(x, Tensor)
        and x._data.size * op.cost < kernels.threshold
        and (other := _direct_operand(op, x, y)) is not None
    ):
        try:
            data = quiet().run(op.function, x._data, other)
        except (ValueError, OverflowError, MemoryError):
            pass  # the long way round wraps the number, or explains what is wrong
        else:
            return wrap(data if type(data) is np.ndarray else np.asarray(data))
    a, b = promote(op, x, y)
    if a._data.shape != b._data.shape:
        broadcast(op.name, a._data.shape, b._data.shape)
    return bind(op, a, b) if out is None else deliver_elementwise(op.name, bind(op, a, b), out, x, y)


def nary(op: Pointwise, operands: Sequence[Tensor], *parameters: object, out: Tensor | None = None) -> Tensor:
    """The general form of `unary` and `binary`: any number of tensors, then parameters, which are not promoted."""
    first = require_tensor(op.name, operands[0])._data
    promoted, plain = operands, out is None and first.flags.c_contiguous and first.size * op.cost < kernels.threshold
    for x in operands:
        data = require_tensor(op.name, x, "each operand")._data
        if data.dtype is not first.dtype or data.shape != first.shape or data.dtype not in op.direct:
            dtype = op.dtype_for(_common_dtype_of(op.name, operands))
            promoted, plain = [each.to(dtype) for each in operands], False
            break
        plain = plain and x._family.trace is None
    if plain:
        return wrap(np.asarray(quiet().run(op.function, *[x._data for x in operands], *parameters)))
    result = bind(op, *promoted, *parameters)
    return result if out is None else deliver_elementwise(op.name, result, out, *operands)


def formula(
    name: str, function: Callable[..., Tensor], *operands: Tensor, takes: frozenset[int] = REAL, out: Tensor | None
) -> Tensor:
    """An elementwise operator that is composed of others. It runs in float32 or wider, and rounds once."""
    common = _common_dtype_of(name, operands)
    require_category(name, common, takes)
    dtype = at_least_floating(common)
    result = function(*[x.to(dtypes.float32 if dtype.itemsize == 2 else dtype) for x in operands])
    return deliver_elementwise(name, result.to(dtype) if dtype.itemsize == 2 else result, out, *operands)


def _common_dtype_of(name: str, operands: Sequence[Tensor]) -> dtypes.dtype:
    broadcast(name, *[require_tensor(name, x, "each operand")._data.shape for x in operands])
    return common_dtype(*operands)


def _direct_operand(op: Pointwise, x: Tensor, y: object) -> Array | Number | None:
    """`y` as NumPy should get it, if nothing is traced and nothing needs promoting."""
    a = x._data
    if x._family.trace is not None or a.dtype not in op.direct:
        return None
    if isinstance(y, Tensor):
        b = y._data
        alike = a.dtype is b.dtype and (a.flags.c_contiguous or a.strides == b.strides)
        return b if alike and y._family.trace is None else None
    if isinstance(y, int) and not 0 <= y <= 127 and (a.itemsize < 8 or not -(1 << 63) <= y < 1 << 63):
        return float(y) if a.dtype.kind == "f" and abs(y) < 1 << 53 else None  # PyTorch would wrap it
    return y if isinstance(y, (int, float, complex)) and type(y) in _WEAK[a.dtype.kind] else None


def promote(op: Pointwise, x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    """Both operands as tensors of the dtype in which `op` runs."""
    if (
        isinstance(x, Tensor)
        and isinstance(y, Tensor)
        and x._data.dtype is y._data.dtype
        and x._data.dtype in op.direct
    ):
        return x, y
    if isinstance(x, Tensor) and type(y) in (float, int) and x._data.dtype.kind == "f" and x._data.dtype in op.direct:
        return x, as_tensor_of(op.name, y, x.dtype)
    if op.numbers == "second" or (op.numbers == "either" and not isinstance(y, Tensor)):
        require_tensor(op.name, x)
    x, y = as_operand(op.name, x), as_operand(op.name, y)
    dtype = op.dtype_for(common_dtype(x, y))
    if op.compares and dtype._category == dtypes.INTEGER:
        return exact_integer(op.name, x, dtype), exact_integer(op.name, y, dtype)
    if op.widen and dtype.is_floating_point and dtype.itemsize == 2:
        # A scalar beside a half tensor keeps its precision: 0.001 * 1e5 is 100, though 1e5 is no float16.
        if isinstance(x, Tensor) and x.dtype is dtype and not (isinstance(y, Tensor) and y.ndim):
            return x, as_tensor_of(op.name, y, dtypes.float32)
        if isinstance(y, Tensor) and y.dtype is dtype and not (isinstance(x, Tensor) and x.ndim):
            return as_tensor_of(op.name, x, dtypes.float32), y
    return as_tensor_of(op.name, x, dtype), as_tensor_of(op.name, y, dtype)


def as_operand(name: str, x: object) -> Operand:
    if isinstance(x, Tensor):
        return x
    if isinstance(x, (int, float, complex, np.generic)):
        return as_number(name, "an operand", x)
    raise TypeError(f"{name}: an operand must be a Tensor or a number, not {type(x).__name__}; use rushlight.as_tensor")


def as_tensor_of(name: str, x: Operand, dtype: dtypes.dtype) -> Tensor:
    if isinstance(x, Tensor):
        return x if x.dtype is dtype else x.to(dtype)
    return wrap(quiet().run(np.array, wrap_number(name, x, dtype), dtype._numpy))


def exact_integer(name: str, x: Operand, dtype: dtypes.dtype) -> Tensor:
    """An operand to compare in `dtype`, or a wider one if it would wrap around. NumPy compares any two exactly."""
    if isinstance(x, Tensor):
        return x
    fits = wrap_number(name, x, dtype) == x
    return as_tensor_of(name, x, dtype if fits else dtypes.int64 if x.real < 1 << 63 else dtypes.uint64)


def as_real(name: str, role: str, value: object) -> float:
    number = as_number(name, role, value)
    if isinstance(number, complex):
        raise TypeError(f"{name}: {role} is {number}; pass a real number")
    return float(number)


def deliver_elementwise(name: str, result: Tensor, out: Tensor | None, *operands: object) -> Tensor:
    """`deliver`, where `out` may be one of the operands, or have a higher dtype."""
    for operand in operands if out is not None else ():
        require_no_partial_overlap(name, require_tensor(name, out, "out"), operand)
    return deliver(name, result, out, cast=True)


def inplace_ufunc(operator: Operator[_Rest], op: Pointwise) -> Operator[_Rest]:
    """`inplace`, with a short cut: the ufunc writes straight into a plain tensor, which is three times as quick."""
    general = inplace(operator)

    def in_place(self: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        data = self._data
        if (
            len(args) == 1
            and not kwargs
            and data.flags.forc
            and (other := _direct_operand(op, self, args[0])) is not None
        ):
            if self._family is not SOLITARY:
                require_no_partial_overlap(general.__name__, self, args[0])
            (storage := storage_of(self)).version += 1
            try:
                if data.nbytes >= 2 * PART and _can_share(data, other):
                    quiet().run(in_parts, op.function, data, other, out=data)
                else:
                    quiet().run(op.function, data, other, data)
            except (ValueError, OverflowError):
                storage.version -= 1  # NumPy refuses before it writes
            else:
                return self
        return general(self, *args, **kwargs)

    return named(in_place, general.__name__, general.__doc__ or "")


def _can_share(data: Array, other: Array | Number) -> bool:
    """Whether threads may each update a part of `data`, with no error on the way and no part reading another."""
    if not isinstance(other, np.ndarray):
        return data.flags.c_contiguous and data.dtype.kind == "f"
    return data.flags.c_contiguous and other.shape == data.shape and not np.may_share_memory(data, other)
