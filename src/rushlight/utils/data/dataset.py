"""Datasets, and the ways to join and split them."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar, cast

from ...core.attributes import CPU
from ...core.tensor import Tensor
from ...ops.generator import Generator, default_generator
from ...ops.random import randperm

__all__ = [
    "ChainDataset", "ConcatDataset", "Dataset", "IterableDataset", "StackDataset", "Subset", "TensorDataset",
    "random_split",
]  # fmt: skip

T_co = TypeVar("T_co", covariant=True)
Key = Any  # whatever a sampler yields and its dataset takes: usually an int


class Dataset(Generic[T_co]):
    """Samples by index. Define `__getitem__` and `__len__`, and `__getitems__` if a batch is quicker read at once."""

    def __getitem__(self, index: Key) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__; define one in the subclass")

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ConcatDataset([self, other])


class IterableDataset(Dataset[T_co], Iterable[T_co]):
    """A stream of samples. Define `__iter__`. Each worker runs its own copy, and `get_worker_info` tells which."""

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ChainDataset([self, other])


def length(dataset: object) -> int:
    return len(cast(Sized, dataset))


def samples_at(dataset: Dataset[T_co], indices: Sequence[Key]) -> list[T_co]:
    at_once = getattr(dataset, "__getitems__", None)
    return at_once(indices) if at_once else [dataset[index] for index in indices]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Tensors of one length, whose rows go together."""

    def __init__(self, *tensors: Tensor) -> None:
        if len(set(lengths := [len(x) for x in tensors])) > 1:
            raise AssertionError(f"TensorDataset: the tensors have {lengths} rows; give each a row for every sample")
        self.tensors = tensors

    def __getitem__(self, index: Key) -> tuple[Tensor, ...]:
        return tuple([x[index] for x in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])


class StackDataset(Dataset[tuple[object, ...] | dict[str, object]]):
    """Datasets of one length side by side. A sample is a tuple or, if they are passed by name, a dict."""

    def __init__(self, *args: Dataset[object], **kwargs: Dataset[object]) -> None:
        if bool(args) == bool(kwargs):
            raise ValueError("StackDataset: pass one or more datasets, either all by position or all by name")
        self.datasets, self._parts = args or kwargs, args or tuple(kwargs.values())
        if len(set(lengths := [length(part) for part in self._parts])) > 1:
            raise ValueError(f"StackDataset: the datasets have the lengths {lengths}; pass datasets of one length")

    def _joined(self, values: Iterable[object]) -> tuple[object, ...] | dict[str, object]:
        return dict(zip(self.datasets, values)) if isinstance(self.datasets, dict) else tuple(values)

    def __getitem__(self, index: Key) -> tuple[object, ...] | dict[str, object]:
        return self._joined(part[index] for part in self._parts)

    def __getitems__(self, indices: Sequence[Key]) -> list[tuple[object, ...] | dict[str, object]]:
        if type(self).__getitem__ is not StackDataset.__getitem__:
            return [self[index] for index in indices]
        return [self._joined(row) for row in zip(*[samples_at(part, indices) for part in self._parts], strict=True)]

    def __len__(self) -> int:
        return length(self._parts[0])


class ConcatDataset(Dataset[T_co]):
    """Indexed datasets, one after another."""

    def __init__(self, datasets: Iterable[Dataset[T_co]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or any(isinstance(each, IterableDataset) for each in self.datasets):
            raise AssertionError("ConcatDataset: pass one or more indexed datasets; ChainDataset joins iterable ones")
        self.cumulative_sizes = list(itertools.accumulate(map(length, self.datasets)))

    def __getitem__(self, idx: int) -> T_co:
        if not -len(self) <= idx < len(self):
            error = ValueError if idx < 0 else IndexError
            raise error(f"ConcatDataset: index {idx} is out of range; there are {len(self)} samples")
        idx %= len(self)
        part = bisect.bisect_right(self.cumulative_sizes, idx)
        return self.datasets[part][idx - self.cumulative_sizes[part - 1] if part else idx]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[T_co]):
    """Iterable datasets, one after another."""

    def __init__(self, datasets: Iterable[Dataset[T_co]]) -> None:
        self.datasets = datasets

    def __iter__(self) -> Iterator[T_co]:
        for each in self.datasets:
            if not isinstance(each, IterableDataset):
                raise AssertionError(f"ChainDataset: {type(each).__name__} is no IterableDataset; use ConcatDataset")
            yield from each

    def __len__(self) -> int:
        return sum(map(length, self.datasets))


class Subset(Dataset[T_co]):
    """The samples of a dataset at some indices."""

    def __init__(self, dataset: Dataset[T_co], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: Key) -> T_co:
        return self.dataset[[self.indices[i] for i in idx] if isinstance(idx, list) else self.indices[idx]]

    def __getitems__(self, indices: Sequence[int]) -> list[T_co]:
        if type(self).__getitem__ is not Subset.__getitem__:  # a subclass's own must not be passed by
            return [self[index] for index in indices]
        return samples_at(self.dataset, [self.indices[index] for index in indices])

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Dataset[T_co], lengths: Sequence[float], generator: Generator | None = default_generator
) -> list[Subset[T_co]]:
    """Deal a dataset at random into parts of given lengths, or of given fractions that add up to 1."""
    total, sizes = length(dataset), [int(each) for each in lengths]
    if math.isclose(sum(lengths), 1) and all(0 <= share <= 1 for share in lengths):
        sizes = [math.floor(total * share) for share in lengths]
        for extra in range(total - sum(sizes)):
            sizes[extra % len(sizes)] += 1
        if 0 in sizes:
            warnings.warn(f"random_split: part {sizes.index(0)} of {total} samples is empty", stacklevel=2)
    if sum(sizes) != total or min(sizes, default=0) < 0:
        raise ValueError(
            f"random_split: lengths is {list(lengths)}; pass counts that add up to {total}, or shares of 1"
        )
    order = cast(list[int], randperm(total, generator=generator, device=CPU).tolist())
    return [Subset(dataset, order[end - size : end]) for size, end in zip(sizes, itertools.accumulate(sizes))]
