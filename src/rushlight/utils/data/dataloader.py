"""`DataLoader`: a dataset, read in a sampler's order, in batches."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from multiprocessing.context import BaseContext
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from ...ops.generator import Generator
from ._fetch import Recipe, Signal, get_worker_info
from ._utils.collate import Sample, default_collate, default_convert
from .dataset import Dataset, IterableDataset, Key, length
from .sampler import BatchSampler, RandomSampler, Sampler, SequentialSampler, draw_seed

if TYPE_CHECKING:
    from ._pool import Pool

__all__ = [
    "BatchSampler", "DataLoader", "Dataset", "IterableDataset", "RandomSampler", "Sampler", "SequentialSampler",
    "default_collate", "default_convert", "get_worker_info",
]  # fmt: skip

T_co = TypeVar("T_co", covariant=True)
_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")


def _refuse(given: object, problem: str) -> None:
    if given:
        raise ValueError(f"DataLoader: {problem}")


class DataLoader(Generic[T_co]):
    """Iterate over a dataset in batches, which `collate_fn` makes from lists of samples.

    With `num_workers`, so many processes each work `prefetch_factor` batches ahead. The batches keep their order unless
    `in_order` is false, and `timeout` limits the wait for one. `batch_size=None` gives single samples. Pinning speeds
    up copies to a GPU, so `pin_memory` has nothing to do.

    >>> list(torch.utils.data.DataLoader(range(5), batch_size=3))
    [tensor([0, 1, 2]), tensor([3, 4])]
    """

    def __init__(
        self, dataset: Dataset[T_co], batch_size: int | None = 1, shuffle: bool | None = None,
        sampler: Iterable[Key] | None = None, batch_sampler: Iterable[list[Key]] | None = None, num_workers: int = 0,
        collate_fn: Callable[[Sample], Sample] | None = None, pin_memory: bool = False, drop_last: bool = False,
        timeout: float = 0, worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: BaseContext | str | None = None, generator: Generator | None = None, *,
        prefetch_factor: int | None = None, persistent_workers: bool = False, pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:  # fmt: skip
        _refuse(num_workers < 0 or timeout < 0, f"num_workers is {num_workers} and timeout {timeout}; pass 0 or more")
        _refuse(
            prefetch_factor is not None and prefetch_factor < 1, f"prefetch_factor is {prefetch_factor}; pass 1 or more"
        )
        _refuse(
            num_workers and sys.platform == "emscripten",
            f"num_workers is {num_workers}, but Pyodide cannot start processes; pass 0",
        )
        for_workers = prefetch_factor or persistent_workers or multiprocessing_context
        _refuse(
            for_workers and not num_workers,
            "prefetch_factor, persistent_workers and multiprocessing_context need num_workers",
        )
        is_ordered = bool(shuffle) or sampler is not None
        if isinstance(dataset, IterableDataset):
            _refuse(
                is_ordered or batch_sampler is not None,
                "an IterableDataset has its own order; drop shuffle and samplers",
            )
            sampler = _Endless()
        elif sampler is not None:
            _refuse(shuffle, "sampler and shuffle both set the order; pass one of them")
        else:
            sized = cast(Sized, dataset)
            sampler = RandomSampler(sized, generator=generator) if shuffle else SequentialSampler(sized)
        if batch_sampler is not None:
            _refuse(
                batch_size != 1 or is_ordered or drop_last,
                "with a batch_sampler, drop batch_size, shuffle, sampler and drop_last",
            )
            batch_size = None
        elif batch_size is None:
            _refuse(drop_last, "drop_last needs batches; pass a batch_size")
        else:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if isinstance(multiprocessing_context, str):
            import multiprocessing

            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)

        self.dataset, self.sampler, self.batch_sampler, self.generator = dataset, sampler, batch_sampler, generator
        self.batch_size, self.drop_last, self.in_order = batch_size, drop_last, in_order
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.num_workers, self.worker_init_fn, self.timeout = num_workers, worker_init_fn, timeout
        self.prefetch_factor = (prefetch_factor or 2) if num_workers else None
        self.persistent_workers, self.multiprocessing_context = persistent_workers, multiprocessing_context
        self.pin_memory, self.pin_memory_device = pin_memory, pin_memory_device
        self._pool: Pool | None = None

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED and "_pool" in vars(self):
            raise ValueError(f"DataLoader: {name} cannot change once the loader is made; make a new loader")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_pool": None}

    @property
    def _index_sampler(self) -> Iterable[Key]:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return length(self._index_sampler)
        return len(BatchSampler(self.dataset, self.batch_size or 1, self.drop_last))

    def __iter__(self) -> Iterator[Sample]:
        if self._pool is None or not self._pool.is_open:
            # In PyTorch's order, so that the default generator gives each of them the same numbers.
            keys, seed = iter(self._index_sampler), draw_seed(self.generator)
            recipe = Recipe(
                self.dataset, self.collate_fn, self.batch_sampler is not None, self.batch_size, self.drop_last
            )
            if not self.num_workers:
                if self.timeout:
                    raise AssertionError(
                        f"DataLoader: timeout is {self.timeout}, which needs workers; pass num_workers"
                    )
                fetch = recipe.start()
                return _SingleProcessDataLoaderIter(self, lambda: fetch(next(keys)))
            from ._pool import Pool

            pool = Pool(self, recipe, seed)
        else:
            pool = self._pool
        self._pool = pool if self.persistent_workers else None
        pool.begin(iter(self._index_sampler))
        return _MultiProcessingDataLoaderIter(self, pool.next_batch)


class _Endless(Sampler[None]):
    """Stands in for the indices of an iterable dataset."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class _BaseDataLoaderIter(Iterator[Sample]):
    """One pass. It is no generator, so that it can go on after a batch has raised."""

    def __init__(self, loader: Sized, next_batch: Callable[[], Sample]) -> None:
        self._loader, self._next_batch = loader, next_batch

    def __next__(self) -> Sample:
        if (batch := self._next_batch()) is Signal.EXHAUSTED:
            raise StopIteration
        return batch

    def __len__(self) -> int:
        return len(self._loader)


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    """A pass without workers. Packages tell the two apart by PyTorch's names."""


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """A pass with workers."""
