import pickle

import pytest

import rushlight as rl


def test_size_is_a_tuple_that_stays_a_size():
    shape = rl.zeros(2, 3, 4).shape
    assert (shape, shape.numel(), hash(shape), repr(shape)) == ((2, 3, 4), 24, hash((2, 3, 4)), "torch.Size([2, 3, 4])")
    derived = [shape[1:], shape + (5,), (1,) + shape, shape[:1] * 2, pickle.loads(pickle.dumps(shape))]  # noqa: RUF005
    assert derived == [(3, 4), (2, 3, 4, 5), (1, 2, 3, 4), (2, 2), (2, 3, 4)]
    assert {type(size) for size in derived} == {rl.Size}
    with pytest.raises(TypeError):
        rl.Size([1.0])


def test_devices_can_be_named():
    assert {rl.zeros(1).device, rl.device("cpu"), rl.device(rl.device("cpu"))} == {rl.device("cpu")}
    assert rl.device("cuda", 1) == rl.device("cuda:1") == rl.device(1)
    assert repr(rl.device("cuda:1")) == "device(type='cuda', index=1)"


@pytest.mark.parametrize("text", ["gpu", "cpu:-1", "cpu:", ""])
def test_a_misspelled_device(text):
    with pytest.raises(RuntimeError, match="names no device"):
        rl.device(text)


@pytest.mark.parametrize("move", [rl.Tensor.cuda, lambda x: x.to("mps"), lambda x: rl.ones_like(x, device="cuda")])
def test_tensors_stay_on_the_cpu(move):
    with pytest.raises(RuntimeError, match="CPU alone"):
        move(rl.zeros(1))


def test_constants_survive_pickle():
    for constant in (rl.strided, rl.channels_last, rl.preserve_format):
        assert pickle.loads(pickle.dumps(constant)) is constant
