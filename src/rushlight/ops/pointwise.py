"""How an elementwise operator promotes, broadcasts and runs. The operators themselves are in the files beside this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, ParamSpec, TypeAlias, cast

import numpy as np

from .. import kernels
from ..core import dtypes
from ..core.arguments import as_number, broadcast, require_tensor
from ..core.dispatch import WIDE, ambient_anywhere, bind
from ..core.forms import Operator, deliver, inplace, named, require_no_partial_overlap
from ..core.primitive import MAP, POINTWISE, Compute, Kind, Primitive, Rule, primitive, quiet
from ..core.promotion import at_least_floating, common_dtype, wrap_number
from ..core.replay import fused, replayed
from ..core.tensor import SOLITARY, Array, Number, Tensor, storage_of, wrap
from ..kernels import Kernel
from ..kernels.generator import generated
from ..kernels.parts import ONE_CALL, in_parts

Operand: TypeAlias = Tensor | Number
Numbers: TypeAlias = Literal["both", "either", "second"]
_Rest = ParamSpec("_Rest")

# The dtype categories that an operator takes.
ANY = frozenset({dtypes.BOOLEAN, dtypes.INTEGER, dtypes.FLOATING, dtypes.COMPLEX})
NUMERIC, REAL = ANY - {dtypes.BOOLEAN}, ANY - {dtypes.COMPLEX}
INTEGRAL = frozenset({dtypes.BOOLEAN, dtypes.INTEGER})
INEXACT = ANY - INTEGRAL


class Pointwise(Primitive):
    """A map of `x`, and perhaps `y` and `z`, in one dtype, with a rule for each and a way to promote them.

    `floating` turns integers into the default dtype first. Without `widen`, half types are not computed in float32,
    so a number is rounded to the half type before it is compared. `numbers` says which operands need not be tensors.
    """

    def __init__(
        self, name: str, body: Compute, *partials: Rule, takes: frozenset[int] = ANY, floating: bool = False,
        widen: bool = True, numbers: Numbers = "either", compares: bool = False, kind: Kind = POINTWISE,
        jvp: Rule | None = None, kernel: Kernel | None = None,
    ) -> None:  # fmt: skip
        rules = dict(zip("xyz", partials))
        super().__init__(body, MAP, kind, name=name, widen=widen, jvp=jvp, kernel=kernel, **rules)  # type: ignore[arg-type]
        self.takes, self.floating, self.numbers, self.compares = takes, floating, numbers, compares
        self.small = ONE_CALL if isinstance(body, np.ufunc) else 0
        as_they_are = takes & INEXACT if floating else takes
        self.direct = frozenset(dtype for dtype in WIDE if dtypes.FROM_NUMPY[dtype]._category in as_they_are)

    def dtype_for(self, common: dtypes.dtype) -> dtypes.dtype:
        require_category(self.name, common, self.takes)
        return at_least_floating(common) if self.floating else common

    def dtype_for_operands(self, x: Operand, y: Operand) -> dtypes.dtype:
        return self.dtype_for(common_dtype(x, y))


def require_category(name: str, dtype: dtypes.dtype, takes: frozenset[int]) -> None:
    if dtype._category not in takes:
        raise NotImplementedError(f"{name}: not defined for {dtype}; convert the input with .to(dtype)")


def flat(grad: Tensor) -> Tensor:
    """The rule of a step function."""
    return grad.new_zeros(grad.shape)


@primitive(MAP, x=lambda grad: grad, ignored=flat)
def ignore_p(x: Array, ignored: Array) -> Array:
    return np.broadcast_arrays(x, ignored)[0].copy("K")


def with_zero_gradient(x: Tensor, *ignored: object) -> Tensor:
    """Keep `x` in the graph of tensors that it does not vary with, so that `backward` gives them zeros and no error."""
    for each in ignored:
        if isinstance(each, Tensor) and each.requires_grad:
            x = bind(ignore_p, x, each)
    return x


def no_rule(name: str, role: str) -> Rule:
    """The rule of an operand whose derivative has no closed form."""

    def refuse(grad: Tensor) -> Tensor:
        raise NotImplementedError(f"{name}: there is no derivative with respect to {role}; detach() it")

    return refuse


@replayed
def unary(op: Pointwise, x: Tensor, out: Tensor | None = None) -> Tensor:
    is_ready = isinstance(x, Tensor) and x._data.dtype in op.direct
    result = bind(op, x if is_ready else require_tensor(op.name, x).to(op.dtype_for(x.dtype)))
    return result if out is None else deliver_elementwise(op.name, result, out, x)


@replayed
def binary(op: Pointwise, x: Operand, y: Operand, out: Tensor | None = None) -> Tensor:
    """The fast entry comes first: a small plain tensor, and an operand that NumPy promotes as PyTorch does."""
    tensor, other = (x, y) if isinstance(x, Tensor) else (y, x)
    if (
        out is None
        and isinstance(tensor, Tensor)
        and (data := tensor._data).size < op.small
        and (plain := _plain_operand(op, tensor, other)) is not None
        and kernels.threshold > 1
        and (tensor is x or op.numbers == "both")
    ):
        try:
            data = quiet().run(op.body, data, plain) if tensor is x else quiet().run(op.body, plain, data)
        except (ValueError, OverflowError, MemoryError):
            pass  # the long way round wraps the number, or explains what is wrong
        else:
            return wrap(data if type(data) is np.ndarray else np.asarray(data))
    a, b = promote(op, x, y)
    if a._data.shape != b._data.shape:
        broadcast(op.name, a._data.shape, b._data.shape)
    return bind(op, a, b) if out is None else deliver_elementwise(op.name, bind(op, a, b), out, x, y)


@replayed
def nary(op: Pointwise, operands: Sequence[Tensor], *parameters: object, out: Tensor | None = None) -> Tensor:
    """The general form of `unary` and `binary`: any number of tensors, then parameters, which are not promoted."""
    broadcast(op.name, *[require_tensor(op.name, x, "each operand")._data.shape for x in operands])
    first, promoted = operands[0]._data.dtype, operands
    for x in operands:
        if x._data.dtype is not first or first not in op.direct:
            dtype = op.dtype_for(common_dtype(*operands))
            promoted = [each.to(dtype) for each in operands]
            break
    result = bind(op, *promoted, *parameters)
    return result if out is None else deliver_elementwise(op.name, result, out, *operands)


@fused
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


def _plain_operand(op: Pointwise, x: Tensor, y: object) -> Array | Number | None:
    """`y` as NumPy should get it beside `x`, if no level looks on and nothing needs promoting."""
    a = x._data
    if x._family.trace is not None or a.dtype not in op.direct or type(a) is not np.ndarray or ambient_anywhere:
        return None
    if type(y) is float:
        return y if a.dtype.kind in "fc" else None
    if isinstance(y, Tensor):
        b = y._data
        alike = type(b) is np.ndarray and a.dtype is b.dtype and (a.flags.c_contiguous or a.strides == b.strides)
        return b if alike and y._family.trace is None and b.size <= a.size else None
    if type(y) is not int or a.dtype.kind == "b":
        return None
    if 0 <= y <= 127 or (a.dtype.char in "lq" and a.itemsize == 8 and -(1 << 63) <= y < 1 << 63):
        return y
    return float(y) if a.dtype.kind == "f" and abs(y) < 1 << 53 else None  # PyTorch would wrap it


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
    if isinstance(y, Tensor) and type(x) in (float, int) and op.numbers != "second" and y._data.dtype.char in "fd":
        return as_tensor_of(op.name, x, op.dtype_for(y.dtype)), y
    if op.numbers == "second" or (op.numbers == "either" and not isinstance(y, Tensor)):
        require_tensor(op.name, x)
    x, y = as_operand(op.name, x), as_operand(op.name, y)
    dtype = op.dtype_for_operands(x, y)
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
    """`inplace` with a fast entry: the ufunc writes straight into a plain tensor, which is three times as quick."""
    general = inplace(operator)

    def in_place(self: Tensor, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> Tensor:
        data = self._data
        if (
            len(args) == 1
            and not kwargs
            and data.flags.forc
            and (other := _plain_operand(op, self, args[0])) is not None
        ):
            if self._family is not SOLITARY:
                require_no_partial_overlap(general.__name__, self, args[0])
            (storage := storage_of(self)).version += 1
            try:
                if data.size >= op.small and _can_share(data, other):
                    quiet().run(_update, cast(np.ufunc, op.body), data, other)
                else:
                    quiet().run(op.body, data, other, data)
            except (ValueError, OverflowError):
                storage.version -= 1  # NumPy refuses before it writes
            else:
                return self
        return general(self, *args, **kwargs)

    return named(in_place, general.__name__, general.__doc__ or "")


@generated
def _update(ufunc: np.ufunc, data: Array, other: Array | Number) -> Array:
    return in_parts(ufunc, data, other, out=data)


def _can_share(data: Array, other: Array | Number) -> bool:
    """Whether threads may each update a part of `data`, with no error on the way and no part reading another."""
    if not isinstance(other, np.ndarray):
        return data.dtype.kind == "f"
    return other.shape == data.shape[data.ndim - other.ndim :] and not np.may_share_memory(data, other)
