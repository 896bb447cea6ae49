"""A resized uint8 image has PyTorch's very pixels."""

import random

import numpy as np
import pytest
import torch

import rushlight

FILTERS = [
    *[(mode, antialias, corners) for mode in ("bilinear", "bicubic") for antialias in (0, 1) for corners in (0, 1)],
    ("lanczos", 1, 0),
]


@pytest.mark.parametrize(("mode", "antialias", "corners"), FILTERS)
def test_random_sizes(mode, antialias, corners):
    draw, rng = random.Random(0), np.random.default_rng(0)
    for _ in range(150):
        longest = draw.choice([6, 30, 200])
        height, width, *size = (draw.randint(4, longest) for _ in range(4))
        pixels = rng.integers(256, size=(2, height, width, draw.randint(1, 6)), dtype=np.uint8).transpose(0, 3, 1, 2)
        pixels = draw.choice([pixels, pixels.copy()])
        options = draw.choice([{"size": size}, {"scale_factor": draw.uniform(0.5, 2)}])
        options |= {"mode": mode, "antialias": bool(antialias), "align_corners": bool(corners)}
        ours, theirs = (t.nn.functional.interpolate(t.from_numpy(pixels), **options) for t in (rushlight, torch))
        np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), str(options), strict=True)


@pytest.mark.parametrize("size", [(4, 5), (20, 30), (4, 9), (8, 5), (8, 9)])
@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x.permute(0, 3, 1, 2),
        lambda x: x.permute(0, 3, 1, 2).contiguous(),
        lambda x: x.permute(0, 3, 1, 2)[..., 1:7, 1:7],
        lambda x: x[:1].permute(0, 3, 1, 2),
        lambda x: x[0].permute(2, 0, 1).unsqueeze(0),
    ],
)
def test_layout(arrange, mode, size):
    images = [arrange(t.zeros(2, 8, 9, 3, dtype=t.uint8)) for t in (rushlight, torch)]
    ours, theirs = (t.nn.functional.interpolate(x, size, mode=mode) for t, x in zip((rushlight, torch), images))
    assert ours.stride()[1:] == theirs.stride()[1:]
