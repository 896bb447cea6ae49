"""The sampler that gives each process of a distributed run its share of a dataset."""

from __future__ import annotations

from collections.abc import Iterator, Sized

from ...core.attributes import CPU
from ...distributed._groups import require_group
from ...ops.generator import Generator
from ...ops.random import randperm
from .sampler import Sampler, as_indices

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index, from `rank` on. Both default to those of the process group.

    The shares are made equal by repeating the first indices, or with `drop_last` by leaving out the last.
    """

    def __init__(
        self, dataset: Sized, num_replicas: int | None = None, rank: int | None = None, shuffle: bool = True,
        seed: int = 0, drop_last: bool = False,
    ) -> None:  # fmt: skip
        self.num_replicas = require_group("DistributedSampler", None).size() if num_replicas is None else num_replicas
        self.rank = require_group("DistributedSampler", None).rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"DistributedSampler: rank is {self.rank}; pass 0 to {self.num_replicas - 1}")
        self.dataset, self.shuffle, self.seed, self.drop_last, self.epoch = dataset, shuffle, seed, drop_last, 0
        whole, rest = divmod(len(dataset), self.num_replicas)
        self.num_samples = whole + (rest > 0 and not drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle. Call it in every process before each epoch, or all epochs have the same order."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.dataset), Generator().manual_seed(self.seed + self.epoch)
        order = as_indices(randperm(size, generator=generator, device=CPU)) if self.shuffle else range(size)
        return iter([order[place % size] for place in range(self.rank, self.total_size, self.num_replicas)])

    def __len__(self) -> int:
        return self.num_samples
