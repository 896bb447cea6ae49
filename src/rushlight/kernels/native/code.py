"""A small language for kernels. Running a Python function on `Value`s writes the LLVM function that does the same.

    def double(x: Pointer, n: Value) -> None:
        for i in loop(0, n, 8):  # Python goes round once; the kernel as often as it must
            (x + i).store((x + i).load(8) * 2)

A value has a NumPy dtype, and one lane or several. Python's numbers take the dtype of the value beside them, and a
single lane spreads over the lanes beside it. Nothing else converts by itself, and no operation is reordered or fused.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

BOOL, I8, I16, I32, I64, F16, F32, F64 = map(np.dtype, ("?", "i1", "i2", "i4", "i8", "f2", "f4", "f8"))
Operand: TypeAlias = "Value | float"


class _Function:
    """The text that is being written."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.stack: list[str] = []
        self.declarations: set[str] = set()
        self.numbers = itertools.count()
        self.block = "entry"


_function = _Function()  # one at a time: `loading.build` holds a lock


def source(symbol: str, body: Callable[..., Value | None], *parameters: np.dtype | type[Value]) -> str:
    """The function that `body` writes. A parameter is an int64 `Value`, or a pointer to a dtype. It gives an int64."""
    global _function
    _function = _Function()
    given = [
        Pointer(f"%a{i}", each) if isinstance(each, np.dtype) else Value(f"%a{i}", I64)
        for i, each in enumerate(parameters)
    ]
    result = body(*given)
    write(f"ret {constant(0, I64) if result is None else result}")
    head = f"define i64 @{symbol}({', '.join(map(str, given))}) nounwind #0 {{\nentry:"
    tail = '}\nattributes #0 = {"min-legal-vector-width"="512" "prefer-vector-width"="512"}'
    weights = '!0 = !{!"branch_weights", i32 1000, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 1000}'
    return "\n".join([*sorted(_function.declarations), head, *_function.stack, *_function.lines, tail, weights])


def write(line: str) -> None:
    _function.lines.append(line)


def _named(instruction: str) -> str:
    write(f"{(name := f'%v{next(_function.numbers)}')} = {instruction}")
    return name


def emit(dtype: np.dtype, lanes: int, instruction: str) -> Value:
    """Any instruction of LLVM's. In an f-string a value spells its type and name."""
    return Value(_named(instruction), dtype, lanes)


def type_name(dtype: np.dtype, lanes: int = 1) -> str:
    """Half types are held as their bits: they are converted before anything is computed."""
    scalar = {"?": "i1", "f": "float", "d": "double"}.get(dtype.char) or f"i{8 * dtype.itemsize}"
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


def bits_of(dtype: np.dtype) -> np.dtype:
    """The signed integer that is as wide."""
    return np.dtype(f"i{dtype.itemsize}")


def mangled(dtype: np.dtype, lanes: int) -> str:
    """A type as the names of LLVM's intrinsics spell it."""
    scalar = f"f{8 * dtype.itemsize}" if dtype.char in "fd" else type_name(dtype)
    return scalar if lanes == 1 else f"v{lanes}{scalar}"


def _operator(floating: str, signed: str, unsigned: str = "", flipped: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Operand) -> Value:
        a, b = alike(other, self) if flipped else alike(self, other)
        name = floating if a.is_floating else signed if a.dtype.kind == "i" else unsigned or signed
        return emit(BOOL if "cmp" in name else a.dtype, a.lanes, f"{name} {a}, {b.name}")

    return apply


class Value:
    """What a register holds. `//` and `%` round towards zero, as in C. NaN compares as in Python."""

    __array_ufunc__ = None  # NumPy's numbers leave their arithmetic with it to it

    def __init__(self, name: str, dtype: np.dtype, lanes: int = 1) -> None:
        self.name, self.dtype, self.lanes, self.type = name, dtype, lanes, type_name(dtype, lanes)
        self.is_floating = dtype.char in "fd"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it is written; use `when` or `select`")

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", flipped=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", flipped=True)
    __floordiv__, __mod__ = _operator("", "sdiv", "udiv"), _operator("frem", "srem", "urem")
    __and__ = __rand__ = _operator("", "and")
    __or__ = __ror__ = _operator("", "or")
    __xor__ = _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "ashr", "lshr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt", "icmp ult"), _operator("fcmp ole", "icmp sle", "icmp ule")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt", "icmp ugt"), _operator("fcmp oge", "icmp sge", "icmp uge")
    __eq__, __ne__ = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")  # type: ignore[assignment]

    def __neg__(self) -> Value:
        return emit(self.dtype, self.lanes, f"fneg {self}") if self.is_floating else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return intrinsic("fabs", self) if self.is_floating else select(self < 0, -self, self)

    def __getitem__(self, lane: int | Value) -> Value:
        return self if self.lanes == 1 else emit(self.dtype, 1, f"extractelement {self}, {index(lane)}")

    def spread(self, lanes: int) -> Value:
        if self.lanes == lanes:
            return self
        if not self.name.startswith("%"):
            return Value(f"splat ({self})", self.dtype, lanes)
        return shuffle(vector([self], lanes), [0] * lanes)

    def view(self, dtype: np.dtype) -> Value:
        """The same bits as another dtype."""
        lanes = self.lanes * self.dtype.itemsize // dtype.itemsize
        return emit(dtype, lanes, f"bitcast {self} to {type_name(dtype, lanes)}")

    def astype(self, dtype: np.dtype) -> Value:
        """As NumPy converts."""
        old, lanes = self.dtype, self.lanes
        if old == dtype:
            return self
        if old.char in "eE":
            return _widened(self).astype(dtype)
        if dtype.char in "eE":
            return _narrowed(self, dtype)
        if dtype == BOOL:
            return self != 0
        if old == BOOL and dtype.char in "fd":
            return select(self, constant(1, dtype), 0)
        if dtype.char in "fd":
            how = {"i": "sitofp", "u": "uitofp"}.get(old.kind) or ("fpext" if dtype == F64 else "fptrunc")
            return emit(dtype, lanes, f"{how} {self} to {type_name(dtype, lanes)}")
        if self.is_floating:  # out of range it gives what the CPU gives, as C does
            whole = dtype if dtype.itemsize == 8 else I64 if dtype == np.uint32 else I32
            cut = emit(whole, lanes, f"fpto{'s' if whole.kind == 'i' else 'u'}i {self} to {type_name(whole, lanes)}")
            return emit(whole, lanes, f"freeze {cut}").astype(dtype)
        if old != BOOL and old.itemsize == dtype.itemsize:
            return Value(self.name, dtype, lanes)
        how = "trunc" if old.itemsize > dtype.itemsize else "sext" if old.kind == "i" else "zext"
        return emit(dtype, lanes, f"{how} {self} to {type_name(dtype, lanes)}")

    def any(self) -> Value:
        return self if self.lanes == 1 else call(f"llvm.vector.reduce.or.v{self.lanes}i1", BOOL, 1, self)


def _half_type(lanes: int) -> str:
    return "half" if lanes == 1 else f"<{lanes} x half>"


def _widened(x: Value) -> Value:
    if x.dtype != F16:  # a bfloat16 is the upper half of a float32
        return (x.view(np.dtype(np.uint16)).astype(I32) << 16).view(F32)
    half = _named(f"bitcast {x} to {_half_type(x.lanes)}")
    return emit(F32, x.lanes, f"fpext {_half_type(x.lanes)} {half} to {type_name(F32, x.lanes)}")


def _narrowed(x: Value, dtype: np.dtype) -> Value:
    single = x.astype(F32)
    bits = single.view(I32)
    if dtype != F16:
        to_even = bits + 0x7FFF + (bits >> 16 & 1)
        return (select(single != single, bits | 1 << 22, to_even) >> 16).astype(I16).view(dtype)
    if x.dtype == F64:  # rounding to an odd float32 first makes two roundings give what one would
        near = single.astype(F64)
        single = select((near < x) | (near > x), bits - (abs(near) > abs(x)).astype(I32) | 1, bits).view(F32)
    half = _named(f"fptrunc {single} to {_half_type(x.lanes)}")
    return emit(dtype, x.lanes, f"bitcast {_half_type(x.lanes)} {half} to {type_name(dtype, x.lanes)}")


def constant(number: float, dtype: np.dtype) -> Value:
    if dtype.char in "fd":
        return Value(f"0x{struct.pack('>d', float(dtype.type(number))).hex()}", dtype)
    if dtype == BOOL:
        return Value("true" if number else "false", dtype)
    whole, half = int(number), 1 << 8 * dtype.itemsize - 1
    if dtype.char in "eE":
        whole = int(np.array(number, dtype).view(I16))
    return Value(str((whole + half) % (2 * half) - half), dtype)


def index(number: int | Value) -> Value:
    return number if isinstance(number, Value) else constant(number, I64)


def alike(*operands: Operand) -> list[Value]:
    """The operands with the dtype of the first value among them, and all the lanes that any has."""
    values = [each for each in operands if isinstance(each, Value)]
    dtype, lanes = values[0].dtype, max([each.lanes for each in values])
    return [(each if isinstance(each, Value) else constant(each, dtype)).spread(lanes) for each in operands]


def select(mask: Value, a: Operand, b: Operand) -> Value:
    x, y = (each.spread(max(each.lanes, mask.lanes)) for each in alike(a, b))
    return emit(x.dtype, x.lanes, f"select {mask}, {x}, {y}")


def least(a: Operand, b: Operand) -> Value:
    """`b` unless `a` is less, so also if either is NaN."""
    x, y = alike(a, b)
    return select(x < y, x, y)


def greatest(a: Operand, b: Operand) -> Value:
    """`b` unless `a` is greater."""
    x, y = alike(a, b)
    return select(x > y, x, y)


def call(name: str, dtype: np.dtype | None, lanes: int, *args: Value | Pointer) -> Value:
    """A function of LLVM's, of C's library or of Python's. With no dtype it gives nothing."""
    returns = "void" if dtype is None else type_name(dtype, lanes)
    _function.declarations.add(f"declare {returns} @{name}({', '.join([arg.type for arg in args])})")
    instruction = f"call {returns} @{name}({', '.join(map(str, args))})"
    if dtype is None:
        write(instruction)
        return constant(0, I64)
    return emit(dtype, lanes, instruction)


def intrinsic(name: str, *operands: Operand) -> Value:
    """One of LLVM's whose operands and result are all alike, such as "sqrt", "floor" or "copysign"."""
    first, *others = alike(*operands)
    return call(f"llvm.{name}.{mangled(first.dtype, first.lanes)}", first.dtype, first.lanes, first, *others)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """`a * b + c`, rounded once."""
    return intrinsic("fma", a, b, c)


def vector(scalars: Sequence[Value], lanes: int = 0) -> Value:
    if (lanes := lanes or len(scalars)) == 1:
        return scalars[0]
    result = Value("poison", scalars[0].dtype, lanes)
    for lane, scalar in enumerate(scalars):
        result = emit(result.dtype, lanes, f"insertelement {result}, {scalar}, i64 {lane}")
    return result


def lane_numbers(dtype: np.dtype, lanes: int) -> Value:
    numbers = [constant(lane, dtype) for lane in range(lanes)]
    return numbers[0] if lanes == 1 else Value(f"<{', '.join(map(str, numbers))}>", dtype, lanes)


def shuffle(x: Value, lanes: Sequence[int], y: Value | None = None) -> Value:
    """Lanes picked from those of `x` and then `y`."""
    if len(lanes) == 1:
        return x[lanes[0]]
    picks = ", ".join([f"i32 {lane}" for lane in lanes])
    second = f"{x.type} poison" if y is None else y
    return emit(x.dtype, len(lanes), f"shufflevector {x}, {second}, <{len(lanes)} x i32> <{picks}>")


def fold(combine: Callable[[Value, Value], Value], x: Value) -> Value:
    """All the lanes combined into one, by halves."""
    while half := x.lanes // 2:
        x = combine(shuffle(x, range(half)), shuffle(x, range(half, 2 * half)))
    return x


class Pointer:
    """The address of an element, which need not be aligned. `+` counts elements."""

    type = "ptr"

    def __init__(self, name: str, dtype: np.dtype) -> None:
        self.name, self.dtype = name, dtype
        self.stored = I8 if dtype == BOOL else dtype  # a register's truth has one bit, and memory's eight

    def __str__(self) -> str:
        return f"ptr {self.name}"

    @staticmethod
    def at(address: Value, dtype: np.dtype) -> Pointer:
        return Pointer(_named(f"inttoptr {address} to ptr"), dtype)

    @property
    def address(self) -> Value:
        return emit(I64, 1, f"ptrtoint {self} to i64")

    def view(self, dtype: np.dtype) -> Pointer:
        return Pointer(self.name, dtype)

    def __add__(self, elements: int | Value) -> Pointer:
        return Pointer(_named(f"getelementptr {type_name(self.stored)}, {self}, {index(elements)}"), self.dtype)

    def load(self, lanes: int = 1) -> Value:
        return emit(self.stored, lanes, f"load {type_name(self.stored, lanes)}, {self}, align 1").astype(self.dtype)

    def store(self, x: Value) -> None:
        write(f"store {x.astype(self.stored)}, {self}, align 1")

    def __getitem__(self, i: int | Value) -> Value:
        return (self + i).load()

    def __setitem__(self, i: int | Value, x: Operand) -> None:
        (self + i).store(x if isinstance(x, Value) else constant(x, self.dtype))


def scratch(dtype: np.dtype, count: int) -> Pointer:
    """Uninitialised room on the stack, which lasts for the call."""
    pointer = Pointer(f"%v{next(_function.numbers)}", dtype)
    _function.stack.append(f"{pointer.name} = alloca [{count} x {type_name(pointer.stored)}], align 64")
    return pointer


class Variable:
    """A value that changes in a loop or a branch. LLVM keeps it in a register."""

    def __init__(self, first: Value | int) -> None:
        self._first, self._slot = index(first), f"%v{next(_function.numbers)}"
        _function.stack.append(f"{self._slot} = alloca {self._first.type}")
        self.value = self._first

    @property
    def value(self) -> Value:
        return emit(self._first.dtype, self._first.lanes, f"load {self._first.type}, ptr {self._slot}")

    @value.setter
    def value(self, x: Value) -> None:
        write(f"store {x.spread(self._first.lanes)}, ptr {self._slot}")


def _labels(count: int) -> list[str]:
    return [f"b{next(_function.numbers)}" for _ in range(count)]


def _start(label: str) -> None:
    write(f"{label}:")
    _function.block = label


def _branch(condition: Value, yes: str, no: str, likely: bool | None = None) -> None:
    write(f"br {condition}, label %{yes}, label %{no}{'' if likely is None else f', !prof !{int(not likely)}'}")
    _start(yes)


def _jump(label: str, then: str) -> None:
    write(f"br label %{label}")
    _start(then)


@contextlib.contextmanager
def when(condition: Value, likely: bool | None = None) -> Iterator[None]:
    yes, end = _labels(2)
    _branch(condition, yes, end, likely)
    yield
    _jump(end, end)


def either(
    condition: Value, then: Callable[[], Sequence[Value] | None], otherwise: Callable[[], Sequence[Value] | None],
    likely: bool | None = None,
) -> list[Value]:  # fmt: skip
    """The values, if any, that one of two functions gives. Only that one runs."""
    yes, no, end = _labels(3)
    _branch(condition, yes, no, likely)
    first, first_block = then() or (), _function.block
    _jump(end, no)
    second, second_block = otherwise() or (), _function.block
    _jump(end, end)
    return [
        emit(a.dtype, a.lanes, f"phi {a.type} [{a.name}, %{first_block}], [{b.name}, %{second_block}]")
        for a, b in zip(first, second, strict=True)
    ]


@contextlib.contextmanager
def repeating(condition: Callable[[], Value]) -> Iterator[None]:
    """A `while` loop."""
    head, body, end = _labels(3)
    _jump(head, head)
    _branch(condition(), body, end)
    yield
    _jump(head, end)


def loop(start: int | Value, stop: int | Value, step: int | Value = 1) -> Iterator[Value]:
    counter = Variable(start)
    with repeating(lambda: counter.value < stop):
        yield (i := counter.value)
        counter.value = i + step
