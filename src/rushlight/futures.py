"""Results that another thread may still be working on."""

from __future__ import annotations

import concurrent.futures
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from .core.attributes import DeviceLike

__all__ = ["Future", "collect_all", "wait_all"]

_Value = TypeVar("_Value")
_Next = TypeVar("_Next")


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
        self._complete(lambda: self._outcome.set_result(result))

    def set_exception(self, result: Exception) -> None:
        """Complete it with an error."""
        if not isinstance(result, Exception):
            raise AssertionError(f"set_exception: got a {type(result).__name__}; pass an Exception")
        self._complete(lambda: self._outcome.set_exception(result))

    def _complete(self, complete: Callable[[], None]) -> None:
        try:
            complete()
        except concurrent.futures.InvalidStateError:
            raise RuntimeError("Future: it has been completed already; make another") from None

    def add_done_callback(self, callback: Callable[[Future[_Value]], object]) -> None:
        """Call `callback(self)` when it is done. An error in that is logged."""
        self._outcome.add_done_callback(lambda _: callback(self))

    def then(self, callback: Callable[[Future[_Value]], _Next]) -> Future[_Next]:
        """The future of `callback(self)`. An error in that becomes a RuntimeError there."""
        following: Future[_Next] = Future()

        def follow(done: Future[_Value]) -> None:
            try:
                result = callback(done)
            except Exception as error:
                failure = RuntimeError(f"then: the callback raised {type(error).__name__}: {error}")
                failure.__cause__ = error
                following.set_exception(failure)
            else:
                following.set_result(result)

        self.add_done_callback(follow)
        return following


def collect_all(futures: Sequence[Future[_Value]]) -> Future[list[Future[_Value]]]:
    """The future of the list, which is done when all of them are, or at the first error."""
    collected: Future[list[Future[_Value]]] = Future()
    listed, finished, lock = list(futures), itertools.count(1), threading.RLock()

    def count(done: Future[_Value]) -> None:
        with lock:
            if collected.done():
                return
            if (error := done._outcome.exception()) is not None:
                collected._outcome.set_exception(error)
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
