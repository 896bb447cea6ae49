"""Making one batch, which is the same in the main process and in a worker."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from ._utils.collate import Sample
from .dataset import Dataset, IterableDataset, Key, samples_at
from .sampler import BatchSampler


class Signal(enum.Enum):
    EXHAUSTED = enum.auto()  # comes in place of a batch when an iterable dataset has run out


@dataclass
class Recipe:
    """All that a worker needs of a loader."""

    dataset: Dataset[Sample]
    collate: Callable[[Sample], Sample]
    is_batched: bool
    batch_size: int | None
    drop_last: bool

    def start(self) -> Callable[[Key], Sample]:
        """Begin an epoch: a function from the indices of a batch, which a stream has no use for, to the batch."""
        dataset = self.dataset
        if not isinstance(dataset, IterableDataset):
            return lambda key: self.collate(samples_at(dataset, key) if self.is_batched else dataset[key])
        stream: Iterator[Sample] = iter(dataset)
        if self.batch_size is not None:
            stream = iter(BatchSampler(_Started(stream), self.batch_size, self.drop_last))
        return lambda _: raw if (raw := next(stream, Signal.EXHAUSTED)) is Signal.EXHAUSTED else self.collate(raw)


@dataclass
class _Started:
    """An iterator that is under way. A dataset that is its own iterator would rewind if it were asked again."""

    stream: Iterator[Sample]

    def __iter__(self) -> _Started:
        return self

    def __next__(self) -> Sample:
        return next(self.stream)


@dataclass(frozen=True)
class WorkerInfo:
    """Which worker this process is, and its own copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Dataset[Sample]

    current: ClassVar[WorkerInfo | None] = None


def get_worker_info() -> WorkerInfo | None:
    """In a loader's worker, its `id`, `num_workers`, `seed` and `dataset`. Elsewhere None."""
    return WorkerInfo.current
