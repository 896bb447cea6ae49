"""Check and time one case. Each contender has a process of its own, so that their thread pools never meet."""

import multiprocessing
import statistics
import time
import timeit
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, Literal

import numpy as np
from suites import CASES
from suites.case import Call, Case

RIVALS = ("numpy", "torch", "jax")
TURN_SECONDS = 0.04
BATCH_SECONDS = 0.002  # long enough to hide the cost of reading the clock
REST_SECONDS = 0.12  # lets the last contender's idle threads stop spinning


@dataclass(frozen=True)
class Result:
    state: Literal["timed", "unavailable", "failed"]
    seconds: dict[str, float] = field(default_factory=dict)
    why: str = ""

    def speedup(self, *rivals: str) -> float | None:
        """How many times faster rushlight is than the fastest of these rivals, if any of them ran."""
        times = [self.seconds[rival] for rival in rivals if rival in self.seconds]
        return min(times) / self.seconds["rushlight"] if times else None


class Race:
    def __init__(self, contenders: list[str], rounds: int) -> None:
        self._contenders, self._rounds = contenders, rounds
        self._pipes: dict[str, Connection] = {}

    def run(self, case: Case) -> Result:
        names = [name for name in self._contenders if name in case.builders]
        try:
            ours = self._ask("rushlight", case.name)
            for name in names[1:]:
                theirs = self._ask(name, case.name)
                if name in RIVALS and not _agree(ours, theirs):
                    return Result("failed", why=f"the result differs from {name}'s")
            rounds = [{name: self._ask(name, None) for name in names} for _ in range(self._rounds)]
        except _Stopped as stopped:
            return stopped.args[0]
        # Ratios within a round outlast a drift in the machine's speed, so the others' times are built from them.
        base = statistics.median(times["rushlight"] for times in rounds)
        ratios = {name: statistics.median(times[name] / times["rushlight"] for times in rounds) for name in names}
        return Result("timed", {name: base * ratio for name, ratio in ratios.items()})

    def _ask(self, name: str, question: str | None) -> Any:
        if name not in self._pipes:
            context = multiprocessing.get_context("spawn")
            self._pipes[name], theirs = context.Pipe()
            context.Process(target=_serve, args=(theirs, name), daemon=True).start()
            theirs.close()
        time.sleep(REST_SECONDS)
        try:
            self._pipes[name].send(question)
            answer = self._pipes[name].recv()
        except (EOFError, ConnectionError):
            del self._pipes[name]
            answer = Result("failed", why=f"{name}'s process died")
        if isinstance(answer, Result):
            raise _Stopped(answer)
        return answer


class _Stopped(Exception):
    """A contender cannot run the case. The argument is the Result that says why."""


def _serve(pipe: Connection, name: str) -> None:
    """Answer a case's name with its output, and None with a timing of that case."""
    while True:
        try:
            question = pipe.recv()
        except (EOFError, KeyboardInterrupt):  # the run is over
            return
        try:
            if question is not None:
                call = CASES[question].builders[name]()
                pipe.send(_arrays(call()))
            else:
                pipe.send(_seconds_per_call(call))
        except Exception as error:
            absent = name == "rushlight" and isinstance(error, (AttributeError, NotImplementedError))
            pipe.send(Result("unavailable", why=str(error)) if absent else Result("failed", why=f"{name}: {error!r}"))


def _seconds_per_call(call: Call) -> float:
    timer = timeit.Timer(call, setup="import gc; gc.enable()")  # users pay for collections too
    first = timer.timeit(1)
    if first > 2 * TURN_SECONDS:
        return first
    batch = max(1, int(BATCH_SECONDS / max(timer.timeit(1), 1e-7)))
    times, end = [], time.perf_counter() + TURN_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        times.append(timer.timeit(batch) / batch)
    return statistics.median(times)


def _arrays(output: Any) -> list[np.ndarray]:
    if isinstance(output, (tuple, list)):
        return [array for part in output for array in _arrays(part)]
    if output is None:
        return []
    return [output.detach().numpy() if hasattr(output, "detach") else np.asarray(output)]


def _agree(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
    def same(got: np.ndarray, want: np.ndarray) -> bool:
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return False
        if np.array_equal(got, want):
            return True
        # Floats may be summed in another order.
        return want.dtype.kind == "f" and np.allclose(got, want, rtol=1e-3, atol=1e-3 * np.abs(want).mean())

    return len(ours) == len(theirs) and all(map(same, ours, theirs))
