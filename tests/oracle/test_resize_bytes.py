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
