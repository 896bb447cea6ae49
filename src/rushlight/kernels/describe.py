"""What a plan depends on in a call's arguments, found in compiled code. Python would take longer than the plan does."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from .native import board, jobs
from .native.code import I8, I32, I64, Pointer, Value, Variable, call, either, index, loop, repeating, scratch, when

_MOST = 128  # objects in the arguments
_WORDS = 512
_WORD = I64.itemsize
_SHAPE, _STRIDES, _DTYPE = 2, 3, 5  # fields of an array, after its data and its rank
_ARRAY, _FAMILY, _TRACE, _TENSOR, _NDARRAY, _FLOAT, _INT, _TUPLE, _LIST, _SLICE, _NONE = range(11)

Describe = Callable[..., tuple[Any, ...] | None]


def describer(tensor: object, array: np.ndarray, family: object, trace: object) -> Describe:
    """`describe(level, *arguments)`, from an example of a tensor and of what it holds.

    It gives `(key, *arrays)` for the tensors in nested tuples and lists. The key holds their shapes, strides and
    dtypes, and everything else by value. It gives None if a tensor has no NumPy array, or has a layer of any level but
    that one.
    """
    places = _place(tensor, array), _place(tensor, family), _place(family, trace)
    objects = type(tensor), np.ndarray, float, int, tuple, list, slice, None
    return jobs.builtin(_describe, np.array([*places, *map(id, objects)], np.int64))


def _place(owner: object, member: object) -> int:
    """Which word of an object is the slot that holds another."""
    return list((ctypes.c_int64 * (type(owner).__basicsize__ // _WORD)).from_address(id(owner))).index(id(member))


def _words(address: Value) -> Pointer:
    return Pointer.at(address, I64)


class _List:
    """One that stops growing when it is full, and is then too long to use."""

    def __init__(self, room: int) -> None:
        self.items, self.length, self.room = scratch(I64, room + 1), Variable(0), room

    def append(self, x: Value) -> None:
        self.items[self.length.value] = x
        self.length.value += (self.length.value < self.room).astype(I64)

    def as_tuple(self, first: Value) -> Value:
        """It takes over the reference to `first`."""
        made = call("PyTuple_New", I64, 1, self.length.value + 1)
        with when(made != 0):
            (items := _words(made) + tuple.__basicsize__ // _WORD)[0] = first
            for i in loop(0, self.length.value):
                call("Py_IncRef", None, 0, self.items[i])
                items[i + 1] = self.items[i]
        return made


def _describe(owner: Value, arguments: Value, count: Value) -> Value:
    known, level = board.data(owner, I64), _words(arguments)[0]
    waiting, arrays, others, words = _List(_MOST), _List(_MOST), _List(_MOST), _List(_WORDS)
    is_plain = Variable(count < _MOST)

    def visit_later(items: Pointer, length: Value) -> None:
        words.append(length)
        is_plain.value &= waiting.length.value + length < _MOST
        with when(is_plain.value):
            for i in loop(0, length):
                waiting.append(items[length - 1 - i])

    def is_a(kind: Value, base: int) -> Value:
        return call("PyType_IsSubtype", I32, 1, kind, known[base]) != 0

    def visit_tensor(x: Value) -> None:
        array, family = _words(x)[known[_ARRAY]], _words(x)[known[_FAMILY]]
        is_plain.value &= (array != 0) & (family != 0)
        with when(is_plain.value):
            with when((trace := _words(family)[known[_TRACE]]) != known[_NONE]):
                is_plain.value &= _words(trace)[tuple.__basicsize__ // _WORD] == level
            is_plain.value &= board.fields(array)[-1] == known[_NDARRAY]
        with when(is_plain.value):
            fields = board.fields(array)
            arrays.append(array)
            words.append(rank := (fields + 1).view(I32)[0].astype(I64))
            words.append(board.fields(fields[_DTYPE])[1])  # its kind, letter, byte order and number
            for dim in loop(0, rank):
                words.append(_words(fields[_SHAPE])[dim])
                words.append(_words(fields[_STRIDES])[dim])

    def visit_int(x: Value) -> None:
        words.append(call("PyLong_AsLongLongAndOverflow", I64, 1, x, overflow := scratch(I32, 1)))
        is_plain.value &= overflow[0] == 0

    visit_later(_words(arguments) + 1, count - 1)
    with repeating(lambda: is_plain.value & (waiting.length.value > 0)):
        waiting.length.value -= 1
        fields = board.fields(x := waiting.items[waiting.length.value])
        words.append(kind := fields[-1])
        cases: list[tuple[Callable[[], Value], Callable[[], None]]] = [
            (lambda: kind == known[_INT], lambda: visit_int(x)),
            (lambda: kind == known[_FLOAT], lambda: words.append(fields[0])),
            (lambda: x == known[_NONE], lambda: None),
            (lambda: is_a(kind, _TENSOR), lambda: visit_tensor(x)),
            (lambda: is_a(kind, _TUPLE), lambda: visit_later(_words(x) + tuple.__basicsize__ // _WORD, fields[0])),
            (lambda: kind == known[_LIST], lambda: visit_later(_words(fields[1]), fields[0])),
            (lambda: kind == known[_SLICE], lambda: visit_later(fields, index(3))),
        ]
        _first_of(cases, lambda: others.append(x))

    def described() -> list[Value]:
        text = call("PyBytes_FromStringAndSize", I64, 1, words.items.view(I8), words.length.value * _WORD)
        (key,) = either(text != 0, lambda: [others.as_tuple(text)], lambda: [text])
        return either(key != 0, lambda: [arrays.as_tuple(key)], lambda: [key])

    def nothing() -> list[Value]:
        call("Py_IncRef", None, 0, known[_NONE])
        return [known[_NONE]]

    fits = (words.length.value < _WORDS) & (arrays.length.value < _MOST) & (others.length.value < _MOST)
    return either(is_plain.value & fits, described, nothing)[0]


def _first_of(cases: list[tuple[Callable[[], Value], Callable[[], None]]], otherwise: Callable[[], None]) -> None:
    (test, then), *rest = cases
    either(test(), then, lambda: _first_of(rest, otherwise) if rest else otherwise())
