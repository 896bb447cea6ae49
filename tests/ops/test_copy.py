import pytest

import rushlight as rl


@pytest.fixture
def images():
    return rl.arange(120.0).view(2, 3, 4, 5).contiguous(memory_format=rl.channels_last)


def test_channels_last_changes_only_the_strides(images):
    assert images.stride() == (60, 1, 15, 3)
    assert images.is_contiguous(memory_format=rl.channels_last)
    assert not images.is_contiguous()
    assert images.contiguous().view(-1).tolist() == list(range(120))
    assert rl.empty(2, 3, 4, 5, 6, memory_format=rl.channels_last_3d).stride() == (360, 1, 90, 18, 3)
    with pytest.raises(RuntimeError, match="4 dims"):
        images[0].contiguous(memory_format=rl.channels_last)


@pytest.mark.parametrize(
    "derive",
    [
        rl.clone,
        rl.zeros_like,
        rl.exp,
        rl.Tensor.double,
        lambda x: x + x.contiguous(),
        lambda x: x[:, :2].clone(),
        lambda x: rl.cat([x[:, :2], x], 1),
    ],
)
def test_channels_last_is_preserved(images, derive):
    assert derive(images).is_contiguous(memory_format=rl.channels_last)


def test_to_leaves_channels_last_when_asked(images):
    assert images.to(memory_format=rl.contiguous_format).is_contiguous()
    assert images[:, :2].to(memory_format=rl.contiguous_format).is_contiguous()


def test_to_copies_only_when_it_must():
    x = rl.ones(2)
    assert x.to(rl.float32) is x.to("cpu") is x.to(x) is x.float() is x.contiguous() is x
    assert x.to(rl.float32, copy=True).data_ptr() != x.data_ptr()


def test_a_clone_of_an_expanded_tensor_has_cells_of_its_own():
    clone = rl.zeros(2).expand(2, 2).clone()
    clone[0] = 1
    assert clone.tolist() == [[1, 1], [0, 0]]


def test_dropping_the_imaginary_part_warns():
    with pytest.warns(UserWarning, match="imaginary"):
        assert rl.tensor([1 + 2j]).float().tolist() == [1]
    assert rl.tensor([1j, 0]).bool().tolist() == [True, False]
