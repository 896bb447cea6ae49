"""Caches stay within their budget of bytes."""

import gc
import tracemalloc

import numpy as np

import rushlight as torch
from rushlight.kernels import memo
from rushlight.nn import functional as F


def test_results_are_kept_until_the_budget_is_spent(monkeypatch):
    monkeypatch.setattr(memo, "BUDGET", 10_000)
    zeros = memo.memoized(lambda size: [np.zeros(size, np.uint8)])
    memo.forget()
    first = zeros(3000)
    assert zeros(6000) is not zeros(6000)  # too large to keep
    assert zeros(3001) is zeros(3001)
    assert zeros(3000) is first
    zeros(3002)
    assert zeros(3000) is not first


def test_images_of_many_sizes(monkeypatch, on_kernels):
    def run(height):
        image = torch.ones(1, 1, height, 200, requires_grad=True)
        features = F.max_pool2d(F.conv2d(image, torch.ones(4, 1, 3, 3, requires_grad=True), padding=1), 2)
        F.interpolate(features.triu(), scale_factor=1.5, mode="bicubic").sum().backward()

    monkeypatch.setattr(memo, "BUDGET", 1 << 20)
    run(99)
    tracemalloc.start()
    for height in range(100, 140):
        run(height)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2 * memo.BUDGET
