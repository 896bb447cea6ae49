import pytest
import torch

import rushlight


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "float32", "complex128"])
@pytest.mark.parametrize(("giver", "taker"), [(torch, rushlight), (rushlight, torch)])
@pytest.mark.parametrize("as_capsule", [False, True])
def test_memory_is_shared(giver, taker, dtype, as_capsule):
    base = giver.zeros(2, 3, dtype=getattr(giver, dtype))
    view = base.T[1:]
    taken = taker.from_dlpack(giver.to_dlpack(view) if as_capsule else view)
    taken[1, 0] = 1
    assert (taken.dtype, taken.stride(), taken.data_ptr()) == (getattr(taker, dtype), (1, 3), view.data_ptr())
    assert base.tolist() == [[0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("wrap", [torch.as_tensor, torch.nn.Parameter])
def test_a_tensor_of_pytorchs_overrides_no_operator(wrap):
    class Logged(rushlight.Tensor):
        pass

    ours, theirs = rushlight.ones(2).as_subclass(Logged), wrap(torch.ones(2))
    assert rushlight.from_dlpack(theirs.detach()).tolist() == [1, 1]
    with pytest.raises(TypeError):
        rushlight.add(ours, theirs)
