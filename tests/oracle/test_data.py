"""Under one seed, loaders give PyTorch's batches and leave the default generator where PyTorch's do."""

import random

import numpy as np
import pytest
import torch

import rushlight

ITEMS = range(70)
LOADERS = {
    "shuffle": lambda d, lib: d.DataLoader(ITEMS, 8, True, drop_last=True),
    "generator": lambda d, lib: d.DataLoader(ITEMS, 8, True, generator=lib.Generator().manual_seed(3)),
    "replacement": lambda d, lib: d.DataLoader(ITEMS, 8, sampler=d.RandomSampler(ITEMS, True, 64)),
    "oversampled": lambda d, lib: d.DataLoader(ITEMS, 8, sampler=d.RandomSampler(ITEMS, num_samples=100)),
    "subset": lambda d, lib: d.DataLoader(ITEMS, 2, sampler=d.SubsetRandomSampler([5, 7, 9, 11])),
    "weighted": lambda d, lib: d.DataLoader(ITEMS, 8, sampler=d.WeightedRandomSampler(list(ITEMS), 20)),
    "distributed": lambda d, lib: d.DataLoader(ITEMS, 8, sampler=d.DistributedSampler(ITEMS, 3, 2, seed=4)),
    "split": lambda d, lib: d.DataLoader(d.random_split(ITEMS, [0.33, 0.33, 0.34])[1], 8, True),
    "workers": lambda d, lib: d.DataLoader(ITEMS, 8, True, num_workers=2, collate_fn=noisy(lib)),
    "persistent": lambda d, lib: d.DataLoader(
        ITEMS, 8, True, num_workers=2, persistent_workers=True, collate_fn=noisy(lib)
    ),
    "stream": lambda d, lib: d.DataLoader(uneven_stream(d), 2, num_workers=2),
}


def noisy(lib):
    return lambda batch: lib.tensor([*batch, lib.rand(()).item(), random.random(), np.random.rand()])


def uneven_stream(data):
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(range(3 + 8 * data.get_worker_info().id))

    return Stream()


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
@pytest.mark.parametrize("name", LOADERS)
def test_batches(name):
    def two_epochs(lib):
        lib.manual_seed(1)
        loader = LOADERS[name](lib.utils.data, lib)
        return [batch.tolist() for _ in range(2) for batch in loader], lib.rand(3).tolist()

    assert two_epochs(rushlight) == two_epochs(torch)
