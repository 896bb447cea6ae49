"""Random tensors under random print options must read exactly as PyTorch's do."""

import math
import random

import numpy as np
import pytest
import torch

import rushlight

LIBRARIES = (rushlight, torch)
FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
SHAPES = [(), (1,), (5,), (37,), (1001,), (3, 4), (2, 25), (7, 6), (40, 30), (2, 3, 2), (11, 2, 50), (2, 1, 7, 2)]
EMPTY_SHAPES = [(0,), (0, 3), (2, 0, 4)]
OPTIONS = {
    "precision": [0, 1, 2, 8],
    "threshold": [0, 5, 20.0],
    "edgeitems": [0, 1, 2, 4],
    "linewidth": range(1, 130),
    "profile": ["default", "short", "full"],
    "sci_mode": [True, False],
}


@pytest.fixture(autouse=True)
def restore_defaults():
    yield
    for library in LIBRARIES:
        library.set_printoptions(profile="default")
        library.set_default_dtype(library.float32)


def floats(rng, shape):
    values = rng.choice([-1, 1], shape) * rng.uniform(1, rng.choice([2, 30, 3000]), shape)
    values = values * 10.0 ** rng.choice([-30, -5, -4, -2, 0, 0, 0, 1, 4, 7, 8, 20])
    if rng.random() < 0.4:
        values = np.round(values)
    special = rng.choice([0.0, -0.0, math.nan, math.inf, -math.inf], shape)
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.2, 0.95]), special, values)


def sample(rng, dtype, shape):
    if dtype in ("float16", "bfloat16"):  # from float64 PyTorch rounds twice, so the libraries would differ in a digit
        return floats(rng, shape).astype(np.float32)
    if dtype in FLOATS:
        return floats(rng, shape)
    if dtype.startswith("complex"):
        return np.stack([floats(rng, shape), floats(rng, shape)], -1).view(complex)[..., 0]
    if dtype == "bool":
        return np.asarray(rng.random(shape) < rng.choice([0.5, 1]))
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype) >> int(rng.integers(limits.bits)))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"])
def test_same_text(dtype):
    choices = random.Random(dtype)
    rng = np.random.default_rng(choices.getrandbits(32))
    for shape in SHAPES * 10 + EMPTY_SHAPES * 2:
        values = sample(rng, dtype, shape)
        options = {name: choices.choice(among) for name, among in OPTIONS.items() if choices.random() < 0.25}
        default = choices.choice(["float32", "float32", *FLOATS])
        texts = []
        for library in LIBRARIES:
            library.set_printoptions(profile="default")
            library.set_printoptions(**options)
            library.set_default_dtype(getattr(library, default))
            texts.append(repr(library.from_numpy(values).to(getattr(library, dtype))))
        assert texts[0] == texts[1], (shape, options, default)


@pytest.mark.parametrize("linewidth", range(20, 70))
def test_notes_wrap_at_the_same_width(linewidth):
    texts = []
    for library in LIBRARIES:
        library.set_printoptions(linewidth=linewidth)
        tensors = library.ones(0, 3, 100, dtype=library.int8), library.ones(2, 3, dtype=library.float16).T
        texts.append(repr(tensors))
    assert texts[0] == texts[1]
