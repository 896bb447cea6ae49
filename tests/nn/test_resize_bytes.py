"""uint8 images are resized in fixed point: along the rows first, and rounded to bytes after each pass."""

import pytest

import rushlight as torch
from rushlight.nn import functional as F

FILTERS = [("bilinear", False), ("bilinear", True), ("bicubic", False), ("bicubic", True), ("lanczos", True)]
each_filter = pytest.mark.parametrize(("mode", "antialias"), FILTERS)


def noise(*shape):
    return torch.randint(256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def test_weights_have_as_many_bits_as_an_int16_holds():
    x = torch.tensor([[[[0, 3]]]], dtype=torch.uint8)
    # The true values are 0, 0.5, 1, ..., but a sixth is 2731 / 2**14 and five sixths are 13653 / 2**14.
    assert F.interpolate(x, (1, 7), mode="bilinear", align_corners=True).flatten().tolist() == [0, 1, 1, 2, 2, 2, 3]


@each_filter
def test_one_pass_is_within_a_level_of_the_floating_result(mode, antialias):
    x = noise(2, 3, 5, 37)
    for width in (1, 8, 36, 90):
        exact = F.interpolate(x.double(), (5, width), mode=mode, antialias=antialias).clamp(0, 255)
        result = F.interpolate(x, (5, width), mode=mode, antialias=antialias)
        assert result.dtype is torch.uint8
        assert (result - exact).abs().max() < 0.55


@each_filter
def test_rows_are_resized_before_columns(mode, antialias):
    x, options = noise(1, 2, 9, 11), {"mode": mode, "antialias": antialias}
    stepwise = F.interpolate(F.interpolate(x, (9, 5), **options), (14, 5), **options)
    assert F.interpolate(x, (14, 5), **options).equal(stepwise)


@each_filter
def test_neither_layout_nor_batching_changes_a_pixel(mode, antialias):
    def resize(x):
        return F.interpolate(x, (77, 1), mode=mode, antialias=antialias)

    x = noise(2, 5, 300, 200)
    planes = torch.stack([resize(plane[None, None]) for plane in x.flatten(0, 1)]).view(2, 5, 77, 1)
    assert resize(x).equal(planes)
    assert resize(x.contiguous(memory_format=torch.channels_last)).equal(planes)
    assert torch.vmap(resize)(x[:, None])[:, 0].equal(planes)
    assert resize(x.to("meta")).shape == planes.shape
    assert resize(x[:0]).shape == (0, 5, 77, 1)


@pytest.mark.parametrize("size", [(40, 50), (700, 50), (40, 900), (700, 900), (600, 50), (600, 800)])
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_channels_last_stays(mode, size):
    x = noise(2, 600, 800, 3).movedim(-1, 1)
    expected = F.interpolate(x.contiguous(), size, mode=mode)
    for _ in range(3):  # the kernel waits until it is wanted again
        result = F.interpolate(x, size, mode=mode)
        assert result.is_contiguous(memory_format=torch.channels_last) and result.equal(expected)
        assert result.data_ptr() != x.data_ptr()
    assert F.interpolate(x.to("meta"), size, mode=mode).stride() == result.stride()
