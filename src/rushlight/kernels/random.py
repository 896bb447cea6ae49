"""The Mersenne Twister, a vector of words at a time; and the shuffle that follows from its numbers."""

from __future__ import annotations

import numpy as np

from .native import board, jobs
from .native.code import I64, Pointer, Value, Variable, least, loop, repeating, when

_WORDS, _LAG = 624, 397
_WORD = np.dtype(np.uint32)
_LANES = 16


def words(twister: np.random.MT19937, count: int) -> np.ndarray:
    """The generator's next words, which it then counts as drawn."""
    out = np.empty(count, _WORD)
    with twister.lock:
        state = twister.state
        key, position = state["state"]["key"], int(state["state"]["pos"])
        jobs.launcher(jobs.compiled(_words), 1, 1, (position, count))(key, out)
        state["state"]["pos"] = (position + count - 1) % _WORDS + 1
        twister.state = state
    return out


def _twist(key: Pointer, i: Value, following: int, ahead: int, lanes: int) -> None:
    joined = (key + i).load(lanes) & 0x80000000 | (key + i + following).load(lanes) & 0x7FFFFFFF
    (key + i).store((key + i + ahead).load(lanes) ^ joined >> 1 ^ -(joined & 1) & 0x9908B0DF)


def _tempered(word: Value) -> Value:
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


def _words(arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    key, out = board.data(arguments[0], _WORD), board.data(arguments[1], _WORD)
    position, done, total = Variable(table[0]), Variable(0), table[1]
    with repeating(lambda: done.value < total):
        with when(position.value >= _WORDS):
            stretches = (0, _WORDS - _LAG, 1, _LAG), (_WORDS - _LAG, _WORDS - 1, 1, _LAG - _WORDS)
            for first, end, following, ahead in *stretches, (_WORDS - 1, _WORDS, 1 - _WORDS, _LAG - _WORDS):
                whole = end - (end - first) % _LANES
                for low, high, lanes in (first, whole, _LANES), (whole, end, 1):
                    for i in loop(low, high, lanes):
                        _twist(key, i, following, ahead, lanes)
            position.value *= 0
        count = least(_WORDS - position.value, total - done.value)
        for low, high, lanes in (0, count & -_LANES, _LANES), (count & -_LANES, count, 1):  # type: ignore[assignment]
            for i in loop(low, high, lanes):
                (out + done.value + i).store(_tempered((key + position.value + i).load(lanes)))
        done.value += count
        position.value += count


def shuffled(ahead: np.ndarray) -> np.ndarray:
    order = np.arange(len(ahead) + 1, dtype=np.int64)
    jobs.launcher(jobs.compiled(_shuffle), 1, 1, [len(ahead)])(order, ahead.astype(np.int64))
    return order


def _shuffle(arguments: Pointer, table: Pointer, start: Value, stop: Value) -> None:
    order, ahead = board.data(arguments[0], I64), board.data(arguments[1], I64)
    for i in loop(0, table[0]):
        order[i], order[i + ahead[i]] = order[i + ahead[i]], order[i]
