"""The compiled side of the threads: the board on which a caller posts a job, and the loop in which workers serve it.

A *job* is a function `failed = job(arguments, table, start, stop)` that does some units of work. `arguments` are the
Python objects of the call, and `table` holds numbers that were worked out beforehand.

The caller starts on the chunks at once, from the front. Workers take chunks from the back as they wake. Nobody waits
for a sleeping thread, so a hand-off costs about a microsecond, and a job finishes even if no worker ever comes: after
`fork`, during interpreter exit, or on a crowded machine.
"""

from __future__ import annotations

import sys

import numpy as np

from .. import tally
from .code import (
    BOOL,
    I8,
    I32,
    I64,
    Pointer,
    Value,
    Variable,
    call,
    either,
    emit,
    greatest,
    index,
    least,
    repeating,
    when,
    write,
)

# Fields of the board. UNCLAIMED packs the range of chunks that nobody has taken as `front << 32 | back`.
_UNCLAIMED, _FINISHED, _FAILED, _POSTED_TABLE, _POSTED_ARGUMENTS, _BUSY = range(6)
THREADS = 16  # on a cache line of its own, away from the fields that change

# Fields at the head of a table. A job with no BOARD is so short that it keeps the GIL.
JOB, UNITS, GRAIN, BOARD, TALLY, HEAD = range(6)

_LOOKS = 1 << 12  # how often a waiting thread looks at the board before it offers its core to others
_PATIENCE = 64  # how many such rounds an idle worker waits for another job before it sleeps: about 200 microseconds


def fields(address: Value, dtype: np.dtype = I64) -> Pointer:
    """What follows the header of a Python object: a float's value; an array's data, rank and shape."""
    return (Pointer.at(address, I8) + object.__basicsize__).view(dtype)


def data(address: Value, dtype: np.dtype) -> Pointer:
    """The first element of the NumPy array at this address."""
    return Pointer.at(fields(address)[0], dtype)


def _load(field: Pointer) -> Value:
    return emit(I64, 1, f"load atomic i64, {field} acquire, align 8")


def _store(field: Pointer, x: Value | int) -> None:
    write(f"store atomic {index(x)}, {field} release, align 8")


def _swap(field: Pointer, old: Value | int, new: Value | int) -> Value:
    """Whether the field had the old value, and so has the new one."""
    outcome = emit(I64, 1, f"cmpxchg {field}, {index(old)}, {index(new)} acq_rel acquire")
    return emit(BOOL, 1, f"extractvalue {{i64, i1}} {outcome.name}, 1")


def _look_again(looks: Variable) -> None:
    """Now and then let any other runnable thread, such as one of BLAS's, have this core."""
    looks.value += 1
    with when(looks.value % _LOOKS == 0):
        call("SwitchToThread" if sys.platform == "win32" else "sched_yield", I32, 1)


def _run(arguments: Value, table: Pointer, start: Value, stop: Value) -> Value:
    job = Pointer.at(table[JOB], I8)
    return emit(I64, 1, f"call i64 {job.name}({Pointer.at(arguments, I64)}, {table}, {start}, {stop})")


def _work(board: Pointer, is_caller: bool) -> Value:
    """Run chunks until none is left, and count them. Keeping to one end keeps the data in one core's cache."""
    done, seen = Variable(0), Variable(_load(board + _UNCLAIMED))
    with repeating(lambda: seen.value >> 32 < seen.value & 0xFFFFFFFF):
        front, back = seen.value >> 32, seen.value & 0xFFFFFFFF
        # Long stretches first, for the prefetcher, and single chunks last, so that the threads end together.
        count = greatest((back - front) // (board[THREADS] + 1), 1)
        with when(_swap(board + _UNCLAIMED, seen.value, seen.value + (count << 32 if is_caller else -count))):
            # The job cannot end before these chunks do, so its fields are safe to read now, and only now.
            table, first = data(_load(board + _POSTED_TABLE), I64), front if is_caller else back - count
            start, stop = first * table[GRAIN], least((first + count) * table[GRAIN], table[UNITS])
            with when(_run(_load(board + _POSTED_ARGUMENTS), table, start, stop) != 0):
                _store(board + _FAILED, 1)
            done.value += count
            if not is_caller:
                emit(I64, 1, f"atomicrmw add {board + _FINISHED}, {count} acq_rel")
        seen.value = _load(board + _UNCLAIMED)
    return done.value


def _share(board: Pointer, table: Value, arguments: Value, chunks: Value) -> Value:
    board[_POSTED_TABLE], board[_POSTED_ARGUMENTS], board[_FINISHED], board[_FAILED] = table, arguments, 0, 0
    _store(board + _UNCLAIMED, chunks)
    theirs, looks = chunks - _work(board, True), Variable(0)
    with repeating(lambda: _load(board + _FINISHED) < theirs):
        _look_again(looks)
    failed = board[_FAILED]
    _store(board + _BUSY, 0)
    return failed


def _count(words: Pointer) -> None:
    with when(words[tally.THREAD] != 0):  # noqa: SIM117 (the call is to be made only inside the first)
        with when(words[tally.THREAD] == call("PyThread_get_thread_ident", tally.WORD, 1)):
            words[tally.LAUNCHES] += 1


def launch(owner: Value, arguments: Value, count: Value) -> Value:
    """A builtin method of a table, in Python's fast calling convention. It says whether the job failed."""
    table = data(owner, I64)
    _count(Pointer.at(table[TALLY], tally.WORD))

    def alone() -> list[Value]:
        return [_run(arguments, table, index(0), table[UNITS])]

    def at_length() -> list[Value]:
        board, chunks = Pointer.at(table[BOARD], I64), (table[UNITS] + table[GRAIN] - 1) // table[GRAIN]
        thread = call("PyEval_SaveThread", I64, 1)
        (has_workers,) = either(chunks > 1, lambda: [_swap(board + _BUSY, 0, 1)], lambda: [chunks > 1])
        failed = either(has_workers, lambda: [_share(board, owner, arguments, chunks)], alone)
        call("PyEval_RestoreThread", None, 0, thread)
        return failed

    return call("PyBool_FromLong", I64, 1, *either(table[BOARD] == 0, alone, at_length))


def serve(board: Pointer, rank: Value) -> None:
    looks = Variable(0)
    with repeating(lambda: (looks.value < _PATIENCE * _LOOKS) & (rank < _load(board + THREADS))):
        with when(_work(board, False) > 0):
            looks.value = index(0)
        _look_again(looks)
