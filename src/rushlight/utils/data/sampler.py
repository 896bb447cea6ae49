"""Samplers: the order in which a loader reads a dataset. The random ones draw just what PyTorch's do."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Generic, TypeVar, cast

from ...core import dtypes
from ...core.attributes import CPU
from ...core.tensor import Tensor
from ...ops.convert import as_tensor
from ...ops.create import empty
from ...ops.generator import Generator
from ...ops.random import randint, randperm
from ...ops.sampling import multinomial
from .dataset import length

__all__ = [
    "BatchSampler", "RandomSampler", "Sampler", "SequentialSampler", "SubsetRandomSampler", "WeightedRandomSampler",
]  # fmt: skip

T_co = TypeVar("T_co", covariant=True)


def draw_seed(generator: Generator | None) -> int:
    return int(empty((), dtype=dtypes.int64, device=CPU).random_(generator=generator))


def as_indices(x: Tensor) -> list[int]:
    return cast(list[int], x.tolist())


def _count(owner: object, role: str, value: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise ValueError(f"{type(owner).__name__}: {role} is {value!r}; it must be a positive integer")
    return value


def _flag(owner: object, role: str, value: bool, error: type[Exception] = ValueError) -> bool:
    if not isinstance(value, bool):
        raise error(f"{type(owner).__name__}: {role} is {value!r}; pass True or False")
    return value


class Sampler(Generic[T_co]):
    """The base of samplers. Define `__iter__`, which yields indices, and `__len__` if the loader is to have one."""

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__; define one in the subclass")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, by default as many as there are: from shuffles, or independent with `replacement`."""

    def __init__(
        self, data_source: Sized, replacement: bool = False, num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:  # fmt: skip
        self.data_source, self._num_samples, self.generator = data_source, num_samples, generator
        self.replacement = _flag(self, "replacement", replacement, TypeError)
        _count(self, "num_samples, by default the length of the dataset,", self.num_samples)

    @property
    def num_samples(self) -> int:
        """The indices in one pass."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.data_source), self.generator or Generator().manual_seed(draw_seed(None))
        chunk = 32 if self.replacement else size
        for left in range(self.num_samples, -1, -chunk):  # down to 0, for which PyTorch still shuffles
            if self.replacement:
                yield from as_indices(randint(size, (min(left, chunk),), generator=generator, device=CPU))
            else:
                yield from as_indices(randperm(size, generator=generator, device=CPU)[:left])

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """Given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        for position in as_indices(randperm(len(self), generator=self.generator, device=CPU)):
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight."""

    def __init__(
        self, weights: Sequence[float] | Tensor, num_samples: int, replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:  # fmt: skip
        self.num_samples = _count(self, "num_samples", num_samples)
        self.replacement, self.generator = _flag(self, "replacement", replacement), generator
        self.weights = as_tensor(weights, dtype=dtypes.float64, device=CPU)
        if self.weights.ndim != 1:
            raise ValueError(f"WeightedRandomSampler: weights has shape {list(self.weights.shape)}; pass a vector")

    def __iter__(self) -> Iterator[int]:
        yield from as_indices(multinomial(self.weights, self.num_samples, self.replacement, generator=self.generator))

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[T_co]]):
    """Another sampler's indices, in lists of `batch_size`. `drop_last` leaves out a last one that is shorter."""

    def __init__(self, sampler: Iterable[T_co], batch_size: int, drop_last: bool) -> None:
        self.sampler, self.batch_size = sampler, _count(self, "batch_size", batch_size)
        self.drop_last = _flag(self, "drop_last", drop_last)

    def __iter__(self) -> Iterator[list[T_co]]:
        indices = iter(self.sampler)
        while len(batch := list(itertools.islice(indices, self.batch_size))) == self.batch_size:
            yield batch
        if batch and not self.drop_last:
            yield batch

    def __len__(self) -> int:
        whole, rest = divmod(length(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)
