"""The steps of drawing random numbers that NumPy takes one at a time, or cannot take."""

from __future__ import annotations

import numpy as np

from .jit import Array, helper
from .layout import at
from .threads import Loop, grain_for

_WORDS, _LAG = 624, 397  # of the Mersenne Twister


def words(twister: np.random.MT19937, count: int) -> Array:
    """`twister.random_raw(count)`, as uint32."""
    out = np.empty(count, np.uint32)
    with twister.lock:
        state = twister.state
        key, position = state["state"]["key"], state["state"]["pos"]
        _words(1, 1, key, int(position), out)
        state["state"]["pos"] = (position + count - 1) % _WORDS + 1
        twister.state = state
    return out


@helper
def _twisted(here: np.uint32, following: np.uint32, ahead: np.uint32) -> np.uint32:
    joined = np.uint32(here & 0x80000000 | following & 0x7FFFFFFF)
    return np.uint32(ahead ^ joined >> 1 ^ (0x9908B0DF if joined & 1 else 0))


@Loop
def _words(start: int, stop: int, key: Array, position: int, out: Array) -> None:
    done = 0
    while done < len(out):
        if position >= _WORDS:  # in three runs with no wrap-around, which vectorise
            for i in range(_WORDS - _LAG):
                key[at(i)] = _twisted(key[at(i)], key[at(i + 1)], key[at(i + _LAG)])
            for i in range(_WORDS - _LAG, _WORDS - 1):
                key[at(i)] = _twisted(key[at(i)], key[at(i + 1)], key[at(i + _LAG - _WORDS)])
            key[_WORDS - 1] = _twisted(key[_WORDS - 1], key[0], key[_LAG - 1])
            position = 0
        count = min(_WORDS - position, len(out) - done)
        for i in range(count):
            word = key[at(position + i)]
            word = np.uint32(word ^ word >> 11)
            word = np.uint32(word ^ word << 7 & 0x9D2C5680)
            word = np.uint32(word ^ word << 15 & 0xEFC60000)
            out[at(done + i)] = word ^ word >> 18
        done, position = done + count, position + count


def fractions(twister: np.random.MT19937, count: int, wide: bool) -> Array:
    """Numbers in [0, 1): a float32 from the low bits of each word, or a float64 from those of each pair."""
    out = np.empty(count, np.float64 if wide else np.float32)
    _fractions(count, grain_for(8), words(twister, count * (1 + wide)), out, 1 if wide else None)
    return out


@Loop
def _fractions(start: int, stop: int, words: Array, out: Array, wide: int | None) -> None:
    for i in range(start, stop):
        if wide is None:
            out[at(i)] = np.float32(np.int32(words[at(i)] & 0xFFFFFF)) * np.float32(2.0**-24)
        else:
            out[at(i)] = np.int32(words[at(2 * i)] & 0x1FFFFF) * 2.0**-21 + words[at(2 * i + 1)] * 2.0**-53


def shuffled(ahead: Array) -> Array:
    """The numbers up to `len(ahead)`, after each in turn has swapped with the one so far ahead, which must exist."""
    _shuffle(1, 1, order := np.arange(len(ahead) + 1), ahead.astype(np.int64))
    return order


@Loop
def _shuffle(start: int, stop: int, order: Array, ahead: Array) -> None:
    for i in range(len(ahead)):
        order[i], order[i + ahead[i]] = order[i + ahead[i]], order[i]
