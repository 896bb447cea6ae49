"""What must not depend on the width of NumPy's own integer, which is 32 bits under `python -m tests.pyodide`."""

import sys

import pytest

import rushlight as torch
from rushlight.nn import functional as F
from rushlight.nn.utils import rnn

WIDE = 1 << 32  # cut to 32 bits, it is 0


def test_positions_and_counts_are_int64():
    x = torch.tensor([2.0, 1, 2])
    packed = rnn.pack_sequence([x[:2], x], enforce_sorted=False)
    results = [
        *[x.to(dtype).bincount() for dtype in (torch.uint8, torch.int32, torch.int64)],
        *x.unique(return_inverse=True, return_counts=True)[1:],
        x.mode().indices,
        x.multinomial(4, replacement=True),
        F.max_pool1d(x[None], 2, return_indices=True)[1],
        *packed[1:],
        rnn.pad_packed_sequence(packed)[1],
    ]
    assert [result.dtype for result in results] == [torch.int64] * len(results)


def test_the_maxima_of_bags_with_offsets():
    weight = torch.tensor([[1.0], [3], [2]])
    assert F.embedding_bag(torch.arange(3), weight, torch.tensor([0, 2]), mode="max").tolist() == [[3], [2]]


@pytest.mark.parametrize("position", [WIDE, -WIDE])
def test_a_wide_index_is_out_of_bounds(position):
    x, at = torch.ones(2, 2), torch.tensor([position])
    for use in [
        lambda: x[at],
        lambda: x[:, at],
        lambda: x[at, at],
        lambda: x.__setitem__(at, 0),
        lambda: x.index_put_((at,), torch.tensor(1.0), accumulate=True),
    ]:
        with pytest.raises(IndexError, match=str(position)):
            use()
    assert x.all() and x.sum() == 4


def test_a_result_past_the_address_space_is_refused():
    with pytest.raises(torch.OutOfMemoryError):
        torch.repeat_interleave(torch.tensor([min(2 * sys.maxsize + 3, 1 << 62), 1]))
    with pytest.raises(torch.OutOfMemoryError):
        torch.tensor([sys.maxsize // 8 + 1]).bincount()
    with pytest.raises(RuntimeError, match="too many elements"):
        torch.ones(1).expand(sys.maxsize // 2)
    with pytest.raises(RuntimeError, match="too many cells"):
        torch.sparse_coo_tensor([[0]], [1.0], [sys.maxsize // 2])


def test_a_small_result_with_wide_coordinates():
    assert torch.triu_indices(2, WIDE + 1, WIDE).tolist() == [[0], [WIDE]]


def test_windows_whose_bounds_take_wide_products():
    x = torch.arange(60_000.0)[None, None]
    assert F.adaptive_avg_pool1d(x, 50_001)[0, 0, -1] == F.interpolate(x, 50_001, mode="area")[0, 0, -1] == 59_998.5


@pytest.mark.skipif(sys.platform != "emscripten", reason="other platforms have processes")
def test_workers_are_refused_on_pyodide():
    with pytest.raises(ValueError, match="cannot start processes"):
        torch.utils.data.DataLoader(range(3), num_workers=1)
