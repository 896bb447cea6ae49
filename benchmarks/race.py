"""Check and time one case. Each contender has a process of its own, so that their thread pools never meet."""

import multiprocessing
import statistics
import time
import timeit
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import Any, Literal

import check
from suites import all_suites
from suites.case import Call, Case, Refused

RIVALS = ("numpy", "torch", "jax", "onnxruntime")
ROUNDS, BRIEF_ROUNDS = 7, 1
TURN_SECONDS = 0.04
BATCH_SECONDS = 0.002  # long enough to hide the cost of reading the clock
REST_SECONDS, BRIEF_REST_SECONDS = 0.12, 0.03  # lets the last contender's idle threads stop spinning


@dataclass(frozen=True)
class Result:
    state: Literal["timed", "refused", "unavailable", "failed"]
    seconds: dict[str, float] = field(default_factory=dict)
    why: str = ""

    def speedup(self, *rivals: str) -> float | None:
        """How many times faster rushlight is than the fastest of these rivals, if any of them ran."""
        times = [self.seconds[rival] for rival in rivals if rival in self.seconds]
        return min(times) / self.seconds["rushlight"] if times else None


class Race:
    def __init__(self, contenders: list[str], rounds: int | None, seed: int) -> None:
        self._contenders, self._rounds, self._seed = contenders, rounds, seed
        self._pipes: dict[str, Connection] = {}

    def run(self, case: Case) -> Result:
        names = [name for name in self._contenders if name in case.builders]
        agree = check.samples_agree if case.brief else check.arrays_agree
        count, rest = (BRIEF_ROUNDS, BRIEF_REST_SECONDS) if case.brief else (ROUNDS, REST_SECONDS)
        try:
            outputs = {name: self._ask(name, case.name) for name in reversed(names)}  # a rival may refuse the case
            for name in names:
                if name in RIVALS and not agree(outputs["rushlight"], outputs[name], case.tolerance):
                    return Result("failed", why=f"the result differs from {name}'s")
            rounds = [{name: self._ask(name, None, rest) for name in names} for _ in range(self._rounds or count)]
        except _Stopped as stopped:
            return stopped.args[0]
        # Ratios within a round outlast a drift in the machine's speed, so the others' times are built from them.
        base = statistics.median(times["rushlight"] for times in rounds)
        ratios = {name: statistics.median(times[name] / times["rushlight"] for times in rounds) for name in names}
        return Result("timed", {name: base * ratio for name, ratio in ratios.items()})

    def _ask(self, name: str, question: str | None, rest: float = 0) -> Any:
        if name not in self._pipes:
            context = multiprocessing.get_context("spawn")
            self._pipes[name], theirs = context.Pipe()
            context.Process(target=_serve, args=(theirs, name, self._seed), daemon=True).start()
            theirs.close()
        time.sleep(rest)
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


def _serve(pipe: Connection, name: str, seed: int) -> None:
    """Answer a case's name with its output, and None with a timing of that case."""
    cases = {case.name: case for suite in all_suites(seed).values() for case in suite}
    while True:
        try:
            question = pipe.recv()
        except (EOFError, KeyboardInterrupt):  # the run is over
            return
        try:
            if question is not None:
                call = cases[question].builders[name]()
                pipe.send((check.sample if cases[question].brief else check.arrays)(call()))
            else:
                pipe.send(_seconds_per_call(call))
        except Refused:
            pipe.send(Result("refused"))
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
