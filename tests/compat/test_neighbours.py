import copy

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import rushlight as torch

ARRAY = np.array([[[3.0, 0, 1], [0, 5, 4]]])


@pytest.mark.parametrize(
    "function",
    [
        np.sum, np.mean, np.max, np.min, np.std, np.var, np.prod, np.any, np.all, np.median, np.argmax, np.argwhere,
        np.nonzero, np.flatnonzero, np.where, np.squeeze, np.transpose, np.sort, np.argsort, np.cumsum, np.unique,
        np.size, np.shape, np.round, np.flip, np.linalg.norm, np.exp, lambda x: np.reshape(x, (3, 2), order="F"),
        lambda x: np.sum(x, axis=(0, 1), keepdims=True), lambda x: np.repeat(x, 2), lambda x: np.clip(x, 1, 3),
        lambda x: np.take(x, [0], axis=2), lambda x: np.moveaxis(x, 0, 2), lambda x: np.concatenate([x, ARRAY]),
        lambda x: np.average(ARRAY, weights=x),
    ],
)  # fmt: skip
def test_numpy_answers_as_for_an_array(function):
    np.testing.assert_array_equal(np.asarray(function(torch.tensor(ARRAY))), function(ARRAY), strict=True)


def test_numpy_keeps_a_history_or_refuses():
    x = torch.ones(1, 2, requires_grad=True)
    assert np.squeeze(x).requires_grad and np.shape(x) == (1, 2) and torch.is_tensor(np.transpose(x.detach()))
    with pytest.raises(RuntimeError, match="detach"):
        np.sum(x)


def test_dlpack_shares_memory_with_numpy():
    x, array = torch.zeros(2, 3), np.zeros((2, 3))
    np.from_dlpack(x.T)[2, 0] = 1
    torch.from_dlpack(array[:, ::2])[1, 1] = 2
    torch.from_dlpack(array, copy=True).fill_(9)
    assert (x.tolist(), array.tolist()) == ([[0, 0, 1], [0, 0, 0]], [[0, 0, 0], [0, 0, 2]])
    assert torch.tensor(type("Exporter", (), {"__dlpack__": array.__dlpack__})()).tolist() == array.tolist()
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x.requires_grad_())


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.bfloat16, torch.complex64])
def test_a_capsule_is_writable_and_is_used_once(dtype):
    x = torch.zeros(2, dtype=dtype)
    twin = torch.utils.dlpack.from_dlpack(capsule := torch.utils.dlpack.to_dlpack(x)).fill_(1)
    assert (twin.dtype, x.tolist()) == (dtype, [1, 1])
    with pytest.raises(RuntimeError, match="not yet used"):
        torch.from_dlpack(capsule)


def test_matplotlib():
    x, axes = torch.arange(6.0), Figure().subplots()
    assert axes.plot(x, x * 2)[0].get_xydata()[-1].tolist() == [5, 10]
    assert axes.scatter(x, x, c=x).get_offsets().shape == (6, 2)
    assert axes.hist(x, bins=2)[0].tolist() == [3, 3]
    assert [bar.get_height() for bar in axes.bar(x, x)] == x.tolist()
    assert axes.imshow(x.view(2, 3)).get_array().tolist() == x.view(2, 3).tolist()


def test_pandas():
    x = torch.arange(6).view(3, 2)
    assert pd.DataFrame(x).sum().tolist() == [6, 9]
    assert pd.DataFrame({"a": x[:, 0]})["a"].dtype == pd.Series(x[0]).dtype == np.int64


def test_deepcopy_keeps_memory_shared():
    x = torch.nn.Parameter(torch.zeros(2, 3))
    twin, column, data = copy.deepcopy([x, x.detach()[:, 1], x.data])
    column.fill_(1)
    assert twin.tolist() == data.tolist() == [[0, 1, 0], [0, 1, 0]] and not x.any()
    assert (type(twin), twin.requires_grad, column.storage_offset(), column.stride()) == (type(x), True, 1, (3,))


def test_weights_in_an_unaligned_file_come_out_aligned(tmp_path):
    (path := tmp_path / "weights").write_bytes(b"x" + np.float32([1, 2]).tobytes())
    weights = torch.asarray(torch.UntypedStorage.from_file(path, nbytes=9)[1:], dtype=torch.uint8).view(torch.float32)
    assert weights.tolist() == [1, 2] and weights.numpy().flags.aligned
