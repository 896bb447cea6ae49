"""Results that another thread may still be working on."""

from __future__ import annotations

import concurrent.futures
import itertools
import logging
import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeAlias, TypeVar

from .core.attributes import DeviceLike

__all__ = ["Future", "collect_all", "wait_all"]

_Value = TypeVar("_Value")
_Next = TypeVar("_Next")
_Step: TypeAlias = "Callable[[], list[_Step]]"  # it returns those that it has made due


class Future(Generic[_Value]):
    """A result or an error, which is set once. Callbacks run in the thread that sets it, or at once if it is there.

    >>> first = torch.futures.Future()
    >>> second = first.then(lambda done: done.value() + 1)
    >>> first.set_result(torch.ones(1))
    >>> second.wait()
    tensor([2.])
    """

    def __init__(self, *, devices: Sequence[DeviceLike] | None = None) -> None:
        if devices:
            raise ValueError(f"Future: devices is {devices}, but only GPUs are listed there; leave it out")
        self._outcome: concurrent.futures.Future[_Value] = concurrent.futures.Future()
        self._waiting: list[_Step] = []
        self._lock = threading.Lock()

    def done(self) -> bool:
        """Whether it has a result or an error."""
        return self._outcome.done()

    def wait(self) -> _Value:
        """The result, once it is there. An error is raised."""
        return self._outcome.result()

    def value(self) -> _Value:
        """`wait`, for one that is done."""
        if not self.done():
            raise RuntimeError("value: the future has no result yet; use wait()")
        return self.wait()

    def set_result(self, result: _Value) -> None:
        """Complete it."""
        _run(self._settle(self._outcome.set_result, result))

    def set_exception(self, result: Exception) -> None:
        """Complete it with an error."""
        if not isinstance(result, Exception):
            raise AssertionError(f"set_exception: got a {type(result).__name__}; pass an Exception")
        _run(self._settle(self._outcome.set_exception, result))

    def _settle(self, setter: Callable[[_Next], None], outcome: _Next) -> list[_Step]:
        with self._lock:
            if self.done():
                raise RuntimeError("Future: it has been completed already; make another")
            setter(outcome)
            due, self._waiting = self._waiting, []
        return due

    def _when_done(self, step: _Step) -> None:
        with self._lock:
            if not self.done():
                self._waiting.append(step)
                return
        _run([step])

    def add_done_callback(self, callback: Callable[[Future[_Value]], object]) -> None:
        """Call `callback(self)` when it is done. An error in that is logged."""

        def call() -> list[_Step]:
            callback(self)
            return []

        self._when_done(call)

    def then(self, callback: Callable[[Future[_Value]], _Next]) -> Future[_Next]:
        """The future of `callback(self)`. An error in that becomes a RuntimeError there."""
        following: Future[_Next] = Future()

        def follow() -> list[_Step]:
            try:
                result = callback(self)
            except Exception as error:
                failure = RuntimeError(f"then: the callback raised {type(error).__name__}: {error}")
                failure.__cause__ = error
                return following._settle(following._outcome.set_exception, failure)
            return following._settle(following._outcome.set_result, result)

        self._when_done(follow)
        return following


def _run(steps: list[_Step]) -> None:
    """In a loop, since a long chain of `then` would overrun the stack."""
    steps.reverse()
    while steps:
        try:
            steps += reversed(steps.pop()())
        except Exception:
            logging.getLogger(__name__).exception("Future: a callback raised")


def collect_all(futures: Sequence[Future[_Value]]) -> Future[list[Future[_Value]]]:
    """The future of the list, which is done when all of them are, or at the first error."""
    collected: Future[list[Future[_Value]]] = Future()
    listed, finished, lock = list(futures), itertools.count(1), threading.RLock()

    def count(done: Future[_Value]) -> None:
        with lock:
            if collected.done():
                return
            if (error := done._outcome.exception()) is not None:
                _run(collected._settle(collected._outcome.set_exception, error))
            elif next(finished) == len(listed):
                collected.set_result(listed)

    for each in listed:
        each.add_done_callback(count)
    if not listed:
        collected.set_result(listed)
    return collected


def wait_all(futures: Sequence[Future[_Value]]) -> list[_Value]:
    """The results of them all."""
    return [each.wait() for each in collect_all(futures).wait()]
