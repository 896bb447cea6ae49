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
